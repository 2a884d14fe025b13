"""Captures: what every reader returns and every model consumes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from echoform.errors import EchoformError, MismatchError

SPEED_OF_LIGHT = 299_792_458.0  # m/s

# Packets that differ in one of these fields describe different channels.
LINK_FIELDS = ("transmitter", "carrier", "bandwidth", "mode")


def _require_positive(radio: object, *names: str) -> None:
    for name in names:
        value = getattr(radio, name)
        if value is not None and not 0 < value < np.inf:
            raise EchoformError(f"the radio's {name} is {value}", "It has to be above zero.")


@dataclass(frozen=True)
class WifiRadio:
    """What a capture records about its radio. None stands for unknown, or for mixed."""

    device: str | None = None
    carrier: float | None = None  # Hz
    bandwidth: float | None = None  # Hz
    subcarrier_spacing: float = 312.5e3  # Hz
    quarter_turn_jumps: bool = False  # each receive chain's phase jumps by multiples of pi/2
    full_scale: float | None = None  # the largest real or imaginary part that it can report

    def __post_init__(self) -> None:
        _require_positive(self, "carrier", "bandwidth", "subcarrier_spacing", "full_scale")


@dataclass(frozen=True)
class FmcwRadio:
    """A linear chirp and the antennas that take part."""

    start_frequency: float  # Hz
    slope: float  # Hz/s
    sample_rate: float  # Hz
    chirp_period: float  # s, between two chirps of the same transmitter
    frame_period: float | None = None  # s
    adc_delay: float = 0.0  # s, from the start of the ramp to the first sample
    receivers: tuple[int, ...] = ()  # the board's numbers, from 1, in row order
    transmitters: tuple[int, ...] = (1,)  # in firing order
    device: str | None = None
    adc_limits: tuple[float, float] | None = None  # the lowest and highest possible count
    if_gain_db: float | None = None
    tx_power_level: int | None = None  # on the vendor's scale
    high_pass: float | None = None  # Hz, the corners of the filters before the ADC
    low_pass: float | None = None

    def __post_init__(self) -> None:
        _require_positive(self, "start_frequency", "sample_rate", "chirp_period", "frame_period")
        if not 0 < abs(self.slope) < np.inf:
            raise EchoformError(f"the chirp's slope is {self.slope}", "A chirp has to sweep.")


@dataclass(frozen=True)
class CirRadio:
    """A radio that measures impulse responses. The defaults are those of 802.11ad, channel 2."""

    carrier: float = 60.48e9  # Hz
    sample_rate: float = 1.76e9  # taps a second
    device: str | None = None

    def __post_init__(self) -> None:
        _require_positive(self, "carrier", "sample_rate")


@dataclass(eq=False, kw_only=True)
class Capture:
    """What all captures share. A row is a packet or a frame."""

    KIND: ClassVar[str]
    SAMPLES: ClassVar[str]  # the name of the attribute that holds them
    AXES: ClassVar[tuple[str, ...]]

    fields: dict[str, np.ndarray] = field(default_factory=dict)  # header values, one a row
    clock_start: float = 0.0  # s, what the recorder's clock read at time zero
    notes: tuple[str, ...] = ()  # what the reader had to assume

    def __post_init__(self) -> None:
        self.time: np.ndarray = np.asarray(self.time, np.float64)
        self.radio: Any
        self.skipped: dict[str, int]
        self.simulated: bool
        shape = self.samples.shape
        if len(shape) != 4 or 0 in shape[1:] or self.samples.dtype.kind not in "iufc":
            raise EchoformError(
                f"{self.SAMPLES} has shape {shape} and type {self.samples.dtype}",
                f"It has to hold numbers on the axes {', '.join(self.AXES)}.",
            )
        self.fields = {name: np.asarray(values) for name, values in self.fields.items()}
        for name, values in {"time": self.time, **self.fields}.items():
            if values.shape[:1] != shape[:1] or (name == "time" and values.ndim != 1):
                raise EchoformError(
                    f"{name} has shape {values.shape}, but there are {shape[0]} {self.AXES[0]}s",
                    f"Give one value a {self.AXES[0]}.",
                )
        if not np.isfinite(self.time).all():
            raise EchoformError("time holds NaN or infinity", "Give each row a time in seconds.")

    def __len__(self) -> int:
        return len(self.time)

    @property
    def samples(self) -> np.ndarray:
        return getattr(self, self.SAMPLES)

    def row_arrays(self) -> dict[str, np.ndarray]:
        """The attributes, other than `fields`, that have one entry a row."""
        return {self.SAMPLES: self.samples, "time": self.time}

    def take(self, rows: slice | np.ndarray) -> Self:
        """The given rows, with their times unchanged."""
        arrays: dict[str, Any] = {name: array[rows] for name, array in self.row_arrays().items()}
        return replace(self, **arrays, fields={k: v[rows] for k, v in self.fields.items()})


@dataclass(eq=False)
class WifiCapture(Capture):
    """Channel state information as recorded: unscaled and in file order."""

    KIND = "wifi"
    SAMPLES = "csi"
    AXES = ("packet", "subcarrier", "rx", "tx")

    csi: np.ndarray  # complex64 [packet, subcarrier, rx, tx]
    time: np.ndarray  # float64 [packet], seconds from the first packet
    subcarriers: np.ndarray  # int [subcarrier], true indices, ascending
    radio: WifiRadio = WifiRadio()
    valid: np.ndarray = None  # type: ignore[assignment]  # bool, shaped like csi; default all
    skipped: dict[str, int] = field(default_factory=dict)  # records left out, by reason
    simulated: bool = False

    def __post_init__(self) -> None:
        self.csi = np.asarray(self.csi)
        super().__post_init__()
        self.csi = self.csi.astype(np.result_type(self.csi, np.complex64), copy=False)
        indices = np.asarray(self.subcarriers)
        if (
            indices.shape != self.csi.shape[1:2]
            or indices.dtype.kind not in "iuf"
            or not (np.abs(indices) < 2**31).all()
            or (indices % 1).any()
            or (indices[1:] <= indices[:-1]).any()
        ):
            raise EchoformError(
                f"the subcarrier indices do not fit csi of shape {self.csi.shape}",
                f"Give {self.csi.shape[1]} whole numbers in ascending order.",
            )
        self.subcarriers = indices.astype(np.int64, copy=False)
        valid = np.asarray(True if self.valid is None else self.valid, bool)
        if valid.shape != self.csi.shape:
            if valid.ndim not in (0, 4) or any(
                size not in (1, full)
                for size, full in zip(valid.shape, self.csi.shape, strict=False)
            ):
                raise EchoformError(
                    f"valid has shape {valid.shape}", f"Give it csi's shape, {self.csi.shape}."
                )
            valid = np.broadcast_to(valid, self.csi.shape)
        self.valid = valid

    def row_arrays(self) -> dict[str, np.ndarray]:
        return {"valid": self.valid, **super().row_arrays()}

    @property
    def transmitter(self) -> np.ndarray:
        """Each packet's sender; empty where the format does not record it."""
        return self.fields.get("transmitter", np.broadcast_to("", len(self)))

    @property
    def antennas(self) -> np.ndarray:
        """How many antennas each packet carried, as text: "3x2" is 3 rx by 2 tx."""
        pairs = np.asarray(compact(self.valid).any(axis=1))
        pairs = np.broadcast_to(pairs, (len(pairs), *self.csi.shape[2:]))
        rx, tx = pairs.any(axis=2).sum(axis=1), pairs.any(axis=1).sum(axis=1)
        codes, which = np.unique(rx << 32 | tx, return_inverse=True)
        names = np.array([f"{code >> 32}x{code & 0xFFFFFFFF}" for code in codes], str)
        return np.broadcast_to(names[which], len(self))

    def choices(self, name: str) -> Counter[Any]:
        """The number of packets with each value of a link field or of "antennas"."""
        labels = self._labels(name)
        if len(labels) and (labels == labels[0]).all():  # sorting text is slow
            return Counter({labels[0].item(): len(labels)})
        values, counts = np.unique(labels, return_counts=True)
        return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))

    def matching(self, wanted: Mapping[str, Any]) -> np.ndarray:
        """Which packets have all the wanted values. None matches everything."""
        rows = np.ones(len(self), bool)
        for name, value in wanted.items():
            if isinstance(value, str):
                labels = self._labels(name)
                rows &= np.isin(labels, [x for x in self.choices(name) if _same_name(x, value)])
            elif value is not None:
                rows &= np.isclose(self._labels(name), value, rtol=1e-6)
        return rows

    def select(
        self,
        transmitter: str | None = None,
        bandwidth: float | None = None,
        *,
        carrier: float | None = None,
        mode: str | None = None,
        antennas: str | None = None,
    ) -> WifiCapture:
        """The matching packets, on the subcarriers that they carry. Times are unchanged."""
        wanted = {
            "transmitter": transmitter,
            "carrier": carrier,
            "bandwidth": bandwidth,
            "mode": mode,
            "antennas": antennas,
        }
        rows = self.matching(wanted)
        if len(self) and not rows.any():
            raise no_match(wanted, {name: self.choices(name) for name in wanted})
        chosen = self if rows.all() else self.take(rows)
        channels = {name: chosen.choices(name) for name in ("carrier", "bandwidth")}
        return chosen.narrowed(np.asarray(compact(chosen.valid).any(axis=0)), channels)

    def narrowed(self, used: np.ndarray, channels: Mapping[str, Counter[Any]]) -> WifiCapture:
        """On the subcarriers that `used` marks, up to its last antennas, with the radio updated."""
        shared: dict[str, Any] = {k: min(v) or None for k, v in channels.items() if len(v) == 1}
        radio = replace(self.radio, **shared)
        if used.all() or not used.any():
            return replace(self, radio=radio)
        subcarrier, rx, tx = np.nonzero(np.broadcast_to(used, self.csi.shape[1:]))
        keep = np.s_[:, np.unique(subcarrier), : rx.max() + 1, : tx.max() + 1]
        return replace(
            self,
            csi=np.ascontiguousarray(self.csi[keep]),
            valid=self.valid[keep],
            subcarriers=self.subcarriers[keep[1]],
            radio=radio,
        )

    def require_unmixed(self) -> None:
        """Refuse packets from several transmitters, channels, bandwidths or modes."""
        for name in LINK_FIELDS:
            if name in self.fields and len(choices := self.choices(name)) > 1:
                raise MismatchError(
                    f"the capture mixes {name}s: {describe_choices(choices)}",
                    advise_choice(name, choices),
                )

    def _labels(self, name: str) -> np.ndarray:
        if name == "antennas":
            return self.antennas
        unknown = getattr(self.radio, name) or 0.0 if name in ("carrier", "bandwidth") else ""
        return self.fields.get(name, np.broadcast_to(unknown, len(self)))


@dataclass(eq=False)
class FmcwCapture(Capture):
    """Raw counts of an FMCW radar. Row `slot * receivers + receiver` is one virtual antenna."""

    KIND = "fmcw"
    SAMPLES = "adc"
    AXES = ("frame", "rx", "chirp", "sample")

    adc: np.ndarray  # real or complex [frame, rx, chirp, sample]
    time: np.ndarray  # float64 [frame], seconds from the first frame
    radio: FmcwRadio
    skipped: dict[str, int] = field(default_factory=dict)
    simulated: bool = False

    def __post_init__(self) -> None:
        self.adc = np.asarray(self.adc)
        super().__post_init__()
        receivers, transmitters = len(self.radio.receivers), len(self.radio.transmitters)
        if receivers and receivers * transmitters != self.adc.shape[1]:
            raise MismatchError(
                f"adc has {self.adc.shape[1]} antenna rows, but the radio has "
                f"{receivers} receivers and {transmitters} transmitters",
                "Give the settings that it was recorded with.",
            )

    @property
    def bandwidth(self) -> float:
        """Hz swept while the ADC samples."""
        return abs(self.radio.slope) * self.adc.shape[3] / self.radio.sample_rate

    @property
    def carrier(self) -> float:
        """Hz, halfway through the samples."""
        middle = self.radio.adc_delay + self.adc.shape[3] / self.radio.sample_rate / 2
        return abs(self.radio.start_frequency + self.radio.slope * middle)

    @property
    def range_resolution(self) -> float:
        """Metres a range bin."""
        return SPEED_OF_LIGHT / (2 * self.bandwidth)

    @property
    def max_speed(self) -> float:
        """m/s; anything faster aliases."""
        return SPEED_OF_LIGHT / (4 * self.carrier * self.radio.chirp_period)


@dataclass(eq=False)
class CirCapture(Capture):
    """Channel impulse responses, as 802.11ad radios measure them."""

    KIND = "cir"
    SAMPLES = "cir"
    AXES = ("frame", "tx", "rx", "tap")

    cir: np.ndarray  # complex [frame, tx, rx, tap]
    time: np.ndarray  # float64 [frame], seconds from the first frame
    radio: CirRadio = CirRadio()
    skipped: dict[str, int] = field(default_factory=dict)
    simulated: bool = False

    def __post_init__(self) -> None:
        self.cir = np.asarray(self.cir)
        super().__post_init__()
        self.cir = self.cir.astype(np.result_type(self.cir, np.complex64), copy=False)


def compact(array: np.ndarray) -> np.ndarray:
    """Undo broadcasting: axes that only repeat their values shrink to length one."""
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


def _same_name(label: str, wanted: str) -> bool:
    return label.casefold() == wanted.casefold()


def spell(value: str | float) -> str:
    if not value:
        return "unknown"
    return value if isinstance(value, str) else f"{value / 1e6:g} MHz"


def describe_choices(choices: Counter[Any], most: int = 8) -> str:
    listed = [
        f"{spell(value)} ({count:,} packet{'s' * (count != 1)})"
        for value, count in choices.most_common(most)
    ]
    return ", ".join(listed) + (f" and {len(choices) - most} more" if len(choices) > most else "")


def describe_skipped(skipped: Mapping[str, int]) -> str:
    return "; ".join(f"{reason} ({count:,})" for reason, count in skipped.items())


def advise_choice(name: str, choices: Counter[Any]) -> str:
    value = max(choices, key=lambda value: (bool(value), choices[value]))
    spelt = value if isinstance(value, str) else f"{value / 1e6:g}e6"
    return f"Choose one, for example with `--{name} {spelt}`."


def no_match(wanted: Mapping[str, Any], choices: Mapping[str, Counter[Any]]) -> MismatchError:
    asked = {name: value for name, value in wanted.items() if value is not None}
    held = "; ".join(f"{name} {describe_choices(choices[name])}" for name in asked)
    return MismatchError(
        "no packet has " + " and ".join(f"{name} {spell(value)}" for name, value in asked.items()),
        f"The capture has {held}.",
    )
