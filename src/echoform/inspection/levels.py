"""Signal levels, dead antennas and clipping, gathered a piece at a time."""

import numpy as np

from echoform.capture import Capture, FmcwCapture, WifiCapture, compact
from echoform.dsp.fmcw import range_spectrum
from echoform.formats.source import split_parts

DEAD_BELOW_DB, WEAK_BELOW_DB = 20.0, 14.0  # under the strongest antenna
_FRAMES_FOR_MIRRORING = 16
_CHANNEL_WIDTH = 20e6  # Hz
_EMPTY_BELOW_DB = 18.0  # under the strongest 20 MHz of the same packet


class Levels:
    def __init__(self, like: Capture):
        self.clipped = self.not_finite = self.narrow_packets = 0
        self._limits = _limits(like)
        self._power = np.zeros(like.samples.shape[1:])
        self._count = np.zeros(like.samples.shape[1:])
        self._axes = like.AXES[1:]
        self.is_mirrored = _is_mirrored(like)

    def add(self, chunk: Capture) -> None:
        samples = chunk.samples
        if not len(samples):
            return
        valid = compact(chunk.valid) if isinstance(chunk, WifiCapture) else np.ones((1,) * 4, bool)
        if not valid.all():
            samples = np.where(valid, samples, 0)
        parts = _real_parts(samples)
        low, high = parts.min(), parts.max()
        if not (np.isfinite(low) and np.isfinite(high)):
            finite = np.isfinite(samples)
            self.not_finite += finite.size - int(np.count_nonzero(finite))
            samples = np.where(finite, samples, 0)
            parts = _real_parts(samples)
        if self._limits and not self._limits[0] < low <= high < self._limits[1]:
            at_limit = (parts <= self._limits[0]) | (parts >= self._limits[1])
            self.clipped += int(np.count_nonzero(at_limit[..., 0] | at_limit[..., -1]))
        if isinstance(chunk, FmcwCapture):
            floats = samples.astype(np.result_type(samples, np.float32))
            parts = _real_parts(floats - floats.mean(axis=3, keepdims=True))
        if isinstance(chunk, WifiCapture):
            self.narrow_packets += _count_narrow(chunk, parts, valid)
        flat = parts.reshape(len(parts), -1)
        self._power += np.einsum("ij,ij->j", flat, flat).reshape(parts.shape[1:]).sum(axis=3)
        self._count += valid.sum(axis=0) * (len(samples) // len(valid))

    @property
    def clipping(self) -> float | None:
        """The share of samples at the radio's limit; None if it has no known one."""
        return self.clipped / max(self._count.sum(), 1) if self._limits else None

    @property
    def antennas_db(self) -> dict[str, float]:
        """Each antenna's mean power under the strongest on its side. Absent ones are left out."""
        levels: dict[str, float] = {}
        for side in ("rx", "tx"):
            if side not in self._axes:
                continue
            others = tuple(axis for axis, name in enumerate(self._axes) if name != side)
            count = self._count.sum(axis=others)
            power = self._power.sum(axis=others) / np.maximum(count, 1)
            with np.errstate(divide="ignore", invalid="ignore"):
                relative = 10 * np.log10(power / max(power.max(), 1e-300))
            levels |= {f"{side} {row}": float(relative[row]) for row in np.flatnonzero(count)}
        return levels

    @property
    def dead_antennas(self) -> list[str]:
        return [name for name, level in self.antennas_db.items() if level < -DEAD_BELOW_DB]

    @property
    def weak_antennas(self) -> list[str]:
        levels = self.antennas_db
        return [name for name in levels if -DEAD_BELOW_DB <= levels[name] < -WEAK_BELOW_DB]

    @property
    def blank_subcarriers(self) -> np.ndarray:
        """WiFi: the columns between the outermost live ones that are valid, yet always zero."""
        live = self._power.sum(axis=(1, 2)) > 0
        inside = np.maximum.accumulate(live) & np.maximum.accumulate(live[::-1])[::-1]
        return np.flatnonzero(inside & ~live & self._count.any(axis=(1, 2)))

    @property
    def is_silent(self) -> bool:
        return not self._power.any()


def _real_parts(samples: np.ndarray) -> np.ndarray:
    return split_parts(samples) if np.iscomplexobj(samples) else samples[..., None]


def _limits(capture: Capture) -> tuple[float, float] | None:
    if isinstance(capture, WifiCapture) and capture.radio.full_scale:
        return -capture.radio.full_scale, capture.radio.full_scale
    return capture.radio.adc_limits if isinstance(capture, FmcwCapture) else None


def _count_narrow(capture: WifiCapture, parts: np.ndarray, valid: np.ndarray) -> int:
    """Nexmon reports the whole channel that it listens to, even for a frame that fills less."""
    channel = capture.subcarriers * capture.radio.subcarrier_spacing // _CHANNEL_WIDTH
    if (capture.radio.bandwidth or np.inf) <= _CHANNEL_WIDTH or np.ptp(channel) < 1:
        return 0
    edges = np.flatnonzero(np.diff(channel, prepend=-np.inf))
    power = np.add.reduceat(np.einsum("psrtc,psrtc->ps", parts, parts), edges, axis=1)
    per_subcarrier = np.broadcast_to(valid.sum(axis=(2, 3)), (len(valid), len(channel)))
    count = np.add.reduceat(per_subcarrier, edges, axis=1)
    mean = power / np.maximum(count, 1)
    empty = (count > 0) & (mean < mean.max(axis=1, keepdims=True) / 10 ** (_EMPTY_BELOW_DB / 10))
    return int(np.count_nonzero(empty.any(axis=1)))


def _is_mirrored(capture: Capture) -> bool:
    """Echoes fade with range, so a far quarter much stronger than the near one is suspect."""
    if not isinstance(capture, FmcwCapture) or not np.iscomplexobj(capture.adc):
        return False
    power = (np.abs(range_spectrum(capture.adc[:_FRAMES_FOR_MIRRORING])) ** 2).sum(axis=(0, 1, 2))
    quarter = len(power) // 4
    return bool(power[len(power) - quarter :].sum() > 4 * power[1 : quarter + 1].sum())
