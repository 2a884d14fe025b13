"""A commodity WiFi card: when its packets come, and what it does to the channel it measures."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from echoform.capture import WifiCapture, WifiRadio
from echoform.dsp.align import align, static_channel
from echoform.dsp.link import Link
from echoform.formats import plans
from echoform.sim.room import Room
from echoform.sim.wifi_channel import WifiChannel

CHANNEL_6 = 2.437e9
RigName = Literal["3x3", "esp32", "esp32x4"]


@dataclass(frozen=True)
class Impairments:
    snr_db: float = 27.0  # against the empty room's mean power
    loss: float = 0.02
    jitter: float = 0.7e-3  # s, standard deviation of a packet's time
    timing_offset: float = 50e-9  # s, the largest error of packet detection
    gain_step_db: float = 1.0  # gain control moves in steps and overshoots by about one
    drift_db: float = 0.3  # standard deviation an antenna, between takes
    drift_degrees: float = 3.0
    level: float = 28.0  # RMS magnitude that gain control aims for, in counts
    full_scale: int = 127
    own_loss: float = 0.0  # on top of `loss`, which all receivers share
    latency: float = 0.0  # s, the most that a further receiver's cable adds to its times


# Most real ESP32 captures are timed to within 20 ns. At 40 MHz, a serial port of 921600 baud has
# room for only 70 of their lines a second.
_ESP32 = Impairments(timing_offset=20e-9, own_loss=0.3, latency=5e-3)


@dataclass(frozen=True)
class WifiRig:
    """A room, and the radio installed in it."""

    name: str  # tells rooms apart in a data set
    channel: WifiChannel
    radio: WifiRadio
    subcarriers: np.ndarray
    static: np.ndarray  # complex [subcarrier, rx, tx], before the chains' offsets
    chains: np.ndarray  # complex [rx, tx]: the unknown phase of each pair of chains
    intervals: np.ndarray | None = None  # a real capture's steps between packets, in seconds
    impairments: Impairments = field(default_factory=Impairments)
    rate: float = 100.0
    others: tuple[WifiRig, ...] = ()  # further receivers that hear the same sender

    @classmethod
    def named(cls, name: RigName, room_number: int = 0) -> WifiRig:
        if name == "3x3":
            return cls.standard(room_number)
        radio = WifiRadio("ESP32", CHANNEL_6, 40e6)
        first, *others = (
            replace(
                cls.install(room_number, radio, plans.USED["HT", 40], 1, 1, node),
                impairments=_ESP32,
            )
            for node in range(4 if name == "esp32x4" else 1)
        )
        return replace(first, name=f"{first.name}-{name}", others=tuple(others))

    @property
    def nodes(self) -> tuple[WifiRig, ...]:
        return self, *self.others

    @classmethod
    def standard(cls, room_number: int = 0) -> WifiRig:
        """The Intel 5300 with 3 x 3 antennas at 2.4 GHz and 40 MHz."""
        radio = WifiRadio("Intel 5300", CHANNEL_6, 40e6, quarter_turn_jumps=True)
        return cls.install(room_number, radio, np.arange(-58, 59, 4), 3, 3)

    @classmethod
    def install(
        cls,
        room_number: int,
        radio: WifiRadio,
        subcarriers: np.ndarray,
        rx: int,
        tx: int,
        node: int = 0,
    ) -> WifiRig:
        carrier, offsets = radio.carrier or CHANNEL_6, subcarriers * radio.subcarrier_spacing
        room = Room.numbered(room_number)
        room = replace(room, receiver=room.node_places[node])
        channel = WifiChannel(room, carrier, offsets, rx, tx)
        rng = np.random.default_rng([room_number, 2])
        chains = np.outer(*(np.exp(2j * np.pi * rng.random(count)) for count in (rx, tx)))
        radio = replace(radio, carrier=carrier, full_scale=Impairments.full_scale)
        return cls(str(room_number), channel, radio, subcarriers, channel.static, chains)

    @classmethod
    def like(cls, link: Link, room_number: int = 0) -> WifiRig:
        """The radio, packet timing and static channel of a real capture, in a made-up room."""
        capture, radio = link.capture, link.capture.radio
        rig = cls.install(room_number, radio, capture.subcarriers, *capture.csi.shape[2:])
        real = static_channel(capture.csi, capture.subcarriers, radio.quarter_turn_jumps)
        # Take the real channel's strongest path for the direct one, so that people shadow it.
        direct = rig.channel.static_paths[0]
        real = align(
            real.reshape(1, len(real), -1, 1),
            direct.reshape(len(real), -1, 1),
            capture.subcarriers,
            False,
        ).reshape(real.shape)
        left, _, right = np.linalg.svd((real * direct.conj()).sum(0))
        chains = np.exp(1j * np.angle(np.outer(left[:, 0], right[0])))
        static = real / chains * _rms(rig.static)
        name = f"{rig.name}-like-{zlib.crc32(capture.csi[0].tobytes()):08x}"
        return replace(
            rig,
            name=name,
            static=static,
            chains=chains,
            intervals=np.diff(capture.time),
            rate=link.rate,
        )

    def packet_times(self, seconds: float, rng: np.random.Generator) -> np.ndarray:
        if self.intervals is None:
            times = np.arange(int(seconds * self.rate) + 2) / self.rate
            times = np.sort(times + rng.normal(0, self.impairments.jitter, len(times)))
            times = times[(rng.random(len(times)) >= self.impairments.loss) | (times == times[0])]
        else:
            cycle = np.roll(self.intervals, rng.integers(len(self.intervals)))
            times = np.r_[0, np.cumsum(np.tile(cycle, int(seconds / cycle.sum()) + 1))]
        times = np.round(times - times[0], 6)
        return times[times <= seconds]

    def hear(
        self, disturbances: list[np.ndarray], times: np.ndarray, rng: np.random.Generator
    ) -> list[WifiCapture]:
        """What each node records, on one clock, of the packets that were sent at `times`."""
        captures = []
        for node, disturbance in zip(self.nodes, disturbances, strict=True):
            capture, faults = node.measure(disturbance, times, rng), node.impairments
            if faults.own_loss:
                is_first = (times == 0) & (node is self)  # it starts the clock
                capture = capture.take((rng.random(len(times)) >= faults.own_loss) | is_first)
            if node is not self:
                late = rng.uniform(0, faults.latency)
                capture = replace(capture, time=np.round(capture.time + late, 6))
            captures.append(capture)
        return captures

    def measure(
        self, disturbance: np.ndarray, times: np.ndarray, rng: np.random.Generator
    ) -> WifiCapture:
        """What the card reports when people add `disturbance` [packet, subcarrier, rx, tx]."""
        faults, (packets, _, rx, tx) = self.impairments, disturbance.shape

        def drift(count: int) -> np.ndarray:
            phase = np.radians(rng.normal(0, faults.drift_degrees, count))
            return 10 ** (rng.normal(0, faults.drift_db, count) / 20) * np.exp(1j * phase)

        chains = self.chains * np.outer(drift(rx), drift(tx)) / _rms(self.static)
        csi = (disturbance + self.static.astype(np.complex64)) * chains.astype(np.complex64)
        noise = rng.standard_normal((*csi.shape, 2), np.float32).view(np.complex64)[..., 0]
        csi += noise * np.float32(10 ** (-faults.snr_db / 20) / np.sqrt(2))

        delay = rng.uniform(-faults.timing_offset, faults.timing_offset, (packets, 1))
        cycles = rng.random((packets, 1)) - delay * self.channel.offsets
        turns = rng.integers(4 if self.radio.quarter_turn_jumps else 1, size=(packets, 1, rx))
        level_db = 20 * np.log10(_rms(csi, axis=(1, 2, 3))) / faults.gain_step_db
        level_db = np.rint(level_db + rng.normal(0, 0.7, packets)) * faults.gain_step_db
        gain = faults.level * 10 ** (-level_db / 20)
        factor = (gain[:, None] * np.exp(2j * np.pi * cycles))[..., None] * 1j**turns
        csi = np.ascontiguousarray(csi * factor.astype(np.complex64)[..., None])
        counts = np.rint(csi.view(np.float32)).clip(-faults.full_scale - 1, faults.full_scale)
        return WifiCapture(
            counts.view(np.complex64), times, self.subcarriers, self.radio, simulated=True
        )


def _rms(values: np.ndarray, axis: tuple[int, ...] | None = None) -> np.ndarray:
    return np.sqrt(np.mean(values.real**2 + values.imag**2, axis=axis))
