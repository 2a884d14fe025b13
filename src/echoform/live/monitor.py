"""The last second of the signal: how much moves, and a column for each of the page's pictures."""

from dataclasses import dataclass, replace

import numpy as np

from echoform.capture import LINK_FIELDS, SPEED_OF_LIGHT, Capture, FmcwCapture, WifiCapture
from echoform.dsp.align import align
from echoform.dsp.fmcw import range_spectrum
from echoform.dsp.motion import doppler_spectrogram, motion_trace
from echoform.formats.packets import by_kind
from echoform.joining import join

_WIFI_SECONDS, _RADAR_SECONDS, _DOPPLER_SECONDS = 1.0, 0.5, 0.4
_MOST_PACKETS, _MOST_FRAMES, _MOST_BINS, _MOST_ANTENNAS = 200, 32, 64, 16
_MOST_KEPT = 10_000  # rows, should the clock stand still
_DOPPLERS = np.linspace(-30.0, 30.0, 61)  # Hz
_NOISE = 3e-3  # of an empty room's Doppler power, times the packets in a window
_LEAKAGE_BINS = 3


@dataclass(frozen=True)
class Column:
    title: str
    ends: tuple[str, str]  # what the first and the last value stand for
    decibels: np.ndarray
    limits: tuple[float, float]


class Monitor:
    def __init__(self) -> None:
        self._recent: Capture | None = None
        self._shown: Capture | None = None
        self._echoes = np.empty(0)  # [frame, antenna, range bin]
        self._echo_times, self._spacing = np.empty(0), 0.0
        self._limits = (0, 0)
        self.motion: float | None = None  # from 0 to 1

    def add(self, capture: Capture) -> None:
        if isinstance(capture, WifiCapture):
            self._add_packets(capture)
        else:
            self._add_frames(capture.take(slice(-_MOST_FRAMES, None)))

    def columns(self) -> list[Column]:
        if isinstance(self._shown, WifiCapture):
            return [_amplitude(self._shown), _doppler(self._shown)]
        if not len(self._echoes):
            return []
        ends = "0 m", f"{self._spacing * (self._echoes.shape[-1] - 1):.2f} m"
        still, moving = (abs(self._echoes[-1]) ** 2).mean(0), self._echoes.var(0).mean(0)
        peak = still.max() + 1e-30
        return [
            Column("Echo by range", ends, _decibels(still / peak), self._limits),
            Column("Moving echo by range", ends, _decibels(moving / peak), self._limits),
        ]

    def _add_packets(self, capture: WifiCapture) -> None:
        recent = join([capture] if self._recent is None else [self._recent, capture])
        recent = recent.take(_last(recent.time, _WIFI_SECONDS, _MOST_KEPT))
        assert isinstance(recent, WifiCapture)
        # Packets of different senders or modes show different channels: take the busiest link.
        keys = [recent.fields[name] for name in LINK_FIELDS if name in recent.fields]
        rows = (
            max((rows for _, rows in by_kind(*keys)), key=len) if keys else np.arange(len(recent))
        )
        shown = recent.take(rows[:: -(-len(rows) // _MOST_PACKETS)])
        used = np.flatnonzero(shown.valid.any((0, 2, 3)))
        if len(used):
            used = used[:: -(-len(used) // _MOST_BINS)]
            valid = shown.valid[:, used] & np.isfinite(shown.csi[:, used])
            csi = np.where(valid, shown.csi[:, used], 0)
            shown = replace(shown, csi=csi, valid=valid, subcarriers=shown.subcarriers[used])
        _, scores = motion_trace(shown.csi, shown.time, shown.valid, 2 * _WIFI_SECONDS)
        self._recent, self._shown = recent, shown
        self.motion = float(np.clip(scores[0], 0, 1)) if len(scores) else None

    def _add_frames(self, capture: Capture) -> None:
        if isinstance(capture, FmcwCapture):
            echoes, self._spacing = range_spectrum(capture.adc[:, :, 0]), capture.range_resolution
        else:
            echoes = capture.samples.reshape(len(capture), -1, capture.samples.shape[-1])
            self._spacing = SPEED_OF_LIGHT / (2 * capture.radio.sample_rate)
        echoes = np.nan_to_num(echoes[:, :: -(-echoes.shape[1] // _MOST_ANTENNAS)])
        echoes = np.concatenate([self._echoes, echoes]) if len(self._echoes) else echoes
        times = np.append(self._echo_times, capture.time)
        rows = _last(times, _RADAR_SECONDS, _MOST_FRAMES)
        self._echoes, self._echo_times = echoes[rows], times[rows]
        has_leakage = isinstance(capture, FmcwCapture)
        self._limits = (-58, -18) if has_leakage else (-35, 0)  # leakage outshines any echo
        beyond = self._echoes[..., _LEAKAGE_BINS * has_leakage :]
        share = beyond.var(0).sum() / ((abs(beyond) ** 2).mean(0).sum() + 1e-30)
        self.motion = float(share) if len(beyond) > 1 else None


def _last(time: np.ndarray, seconds: float, most: int) -> np.ndarray:
    return np.flatnonzero(abs(time - time[-1]) < seconds)[-most:]


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.nan_to_num(power) + 1e-12)


def _amplitude(capture: WifiCapture) -> Column:
    """Of the strongest antenna pair: an average of several would flatten the fading."""
    power = abs(capture.csi.reshape(*capture.csi.shape[:2], -1)) ** 2
    power = power[-3:, :, power.sum((0, 1)).argmax()].mean(0)
    ends = str(capture.subcarriers[0]), f"{capture.subcarriers[-1]:+}"
    return Column(
        "Amplitude by subcarrier", ends, _decibels(power / (power.mean() + 1e-30)), (-10, 6)
    )


def _doppler(capture: WifiCapture) -> Column:
    carried = np.count_nonzero(capture.csi, axis=(1, 2, 3))
    is_recent = capture.time > capture.time[-1] - _DOPPLER_SECONDS
    chosen = capture.take(is_recent & (carried > carried.max() / 2))
    power = np.zeros(len(_DOPPLERS))
    if len(chosen) > 1:
        jumps = capture.radio.quarter_turn_jumps
        aligned = align(chosen.csi, chosen.csi[len(chosen) // 2], chosen.subcarriers, jumps)
        middle = capture.time[-1:] - _DOPPLER_SECONDS / 2
        (power,) = doppler_spectrogram(aligned, chosen.time, middle, _DOPPLERS, _DOPPLER_SECONDS)
        # Beyond half the packet rate there are only mirror images.
        power = (
            power * len(chosen) / _NOISE * (abs(_DOPPLERS) <= len(chosen) / _DOPPLER_SECONDS / 2)
        )
    return Column("Doppler", ("\N{MINUS SIGN}30 Hz", "+30 Hz"), _decibels(power), (0, 28))
