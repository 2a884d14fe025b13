"""Irregular packets on an even time grid. Short losses are bridged; long gaps are marked."""

from dataclasses import dataclass

import numpy as np

from echoform.errors import EchoformError

MAX_SAMPLES = 50_000_000
_MOST_BEATS_A_PACKET = 4  # a finer beat is the tick of the clock, not the sender


def _steps(time: np.ndarray) -> np.ndarray:
    """The times between packets, without the pauses."""
    steps = np.diff(time)
    steps = steps[steps > 0]
    if not len(steps):
        raise EchoformError(
            "its packets have no usable times: there is only one, or the clock stands still",
            "Record again, for longer or with a running clock.",
        )
    return steps[steps <= 10 * np.quantile(steps, 0.95, method="lower")]


def beat(time: np.ndarray) -> float | None:
    """The period of a sender that keeps one: most steps are whole multiples of it."""
    steps, fits = _steps(time), {}
    for period in np.quantile(steps, [0.1, 0.2, 0.3, 0.5, 0.7], method="lower"):
        for _ in range(3):
            period = steps[np.rint(steps / period) == 1].mean()
        beats = np.rint(steps / period)
        if steps.mean() < _MOST_BEATS_A_PACKET * period:
            fit = np.mean(np.cos(2 * np.pi * steps / period) * (beats > 0))
            fits[fit] = float(steps.sum() / beats.sum())
    return fits[max(fits)] if max(fits, default=0) > 0.4 else None


def packet_rate(time: np.ndarray) -> float:
    """Packets a second that the sender aims for. Without a beat, the mean rate of bursts."""
    steps = _steps(time)
    return 1 / (beat(time) or float(steps.sum() / np.sum(steps > 0.1 * steps.mean())))


def longest_bridge(rate: float) -> float:
    """Seconds without a packet beyond which there is a gap."""
    return max(0.1, min(4.5 / rate, 1.0), 1.5 / rate)


@dataclass(frozen=True)
class Grid:
    """Sample k lies at `start + k / rate`. Samples in a gap are zero and not `covered`."""

    start: float
    rate: float
    values: np.ndarray  # [sample, ...]
    covered: np.ndarray  # bool [sample]

    @property
    def time(self) -> np.ndarray:
        return self.start + np.arange(len(self.values)) / self.rate


def resample(time: np.ndarray, values: np.ndarray, rate: float | None = None) -> Grid:
    """Interpolate between neighbouring packets. `time` ascends; clean the phase first."""
    rate = rate or packet_rate(time)
    count = int((time[-1] - time[0]) * rate + 1e-6) + 1
    if count > min(MAX_SAMPLES, 1000 * len(time)):
        raise EchoformError(
            f"its {len(time):,} packets are spread over {time[-1] - time[0]:,.0f} s",
            "Check the capture's clock, or split it where it pauses.",
        )
    return resample_from(float(time[0]), count, time, values, rate)


def resample_from(
    start: float, count: int, time: np.ndarray, values: np.ndarray, rate: float
) -> Grid:
    """So many samples from `start`, which is not before the first packet."""
    ticks = start + np.arange(count) / rate
    before = np.searchsorted(time, ticks + 1e-9, "right") - 1
    after = np.minimum(before + 1, len(time) - 1)
    span, since = time[after] - time[before], ticks - time[before]
    covered = (span <= longest_bridge(rate)) | (since < 1e-6)
    share = since / np.maximum(span, 1e-9) * (span > 0)
    shape = (-1, *[1] * (values.ndim - 1))
    early, late = (
        (covered * part).astype(np.float32).reshape(shape) for part in (1 - share, share)
    )
    return Grid(start, rate, early * values[before] + late * values[after], covered)
