"""The offset between the clocks of video and CSI, from when things move in each."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import correlate, correlation_lags, find_peaks

from echoform.dsp.align import align, static_channel
from echoform.dsp.grid import Grid, resample
from echoform.dsp.link import Link
from echoform.dsp.rig import Rig
from echoform.errors import MismatchError
from echoform.pose.labelling.video import Video

RATE = 100  # samples a second of both traces
_STRIDE = 8  # samples over which the channel's change is taken
_COMPONENTS, _MOST_CHANNELS = 12, 300
_FASTEST, _SLOWEST = 0.03, 0.8  # s: widths of the smoothing, and of the trend that is taken out
_LONGEST_FRAME, _LONGEST_VIDEO = 0.5, 86_400.0  # s
_LONGEST_DELAY = 1.0  # s, of a camera that was recorded on the capture's clock
# A peak has to pass all of these.
_LEAST_EVIDENCE = 2.8  # correlation times the root of the seconds compared
_LEAST_BREADTH = 2.8  # about the root of the number of seconds that support it
_MOST_RIVAL = 0.8  # the next peak's share of its height
_MOST_DOUBT = 0.04  # s: how far it moves in nine of ten resamplings of the seconds
_REACH, _RESAMPLINGS = 30, 300  # samples to either side that it may move by


@dataclass(frozen=True)
class Trace:
    """Motion over time, in which a small movement counts nearly as much as a large one."""

    time: np.ndarray
    level: np.ndarray  # zero in gaps
    covered: np.ndarray

    @classmethod
    def of(cls, time: np.ndarray, amount: np.ndarray, covered: np.ndarray) -> Trace:
        def mean(values: np.ndarray, seconds: float) -> np.ndarray:
            total, weight = gaussian_filter1d([values * covered, 1.0 * covered], seconds * RATE)
            return total / np.maximum(weight, 1e-9)

        level = np.log(mean(amount, _FASTEST) + 1e-12)
        level = (level - mean(level, _SLOWEST)).round(6) * covered
        level /= np.sqrt(mean(level**2, 1.0) + 0.3 * np.mean(level**2) + 1e-12)
        return cls(time, level, covered)


def radio_motion(*links: Link) -> Trace:
    """Of several receivers on one clock, the mean over those that are heard."""
    grids = list(map(_change, links))
    start = min(grid.start for grid in grids)
    firsts = [round((grid.start - start) * RATE) for grid in grids]
    length = max(first + len(grid.values) for first, grid in zip(firsts, grids, strict=True))
    total, heard = np.zeros((2, length))
    for first, grid in zip(firsts, grids, strict=True):
        total[first : first + len(grid.values)] += grid.values * grid.covered
        heard[first : first + len(grid.values)] += grid.covered
    return Trace.of(start + np.arange(length) / RATE, total / heard.clip(1), heard > 0)


def _change(link: Link) -> Grid:
    capture = link.capture
    settings = capture.subcarriers, capture.radio.quarter_turn_jumps
    csi = align(capture.csi, static_channel(capture.csi, *settings), *settings)
    channels = csi[:, :: csi[0].size // _MOST_CHANNELS + 1].reshape(len(csi), -1)
    channels -= channels.mean(0)
    # Bodies change the channel in a few directions, and noise in all.
    directions = np.linalg.eigh(channels.conj().T @ channels)[1]
    count = min(_COMPONENTS, len(directions) // 20 + 1)
    grid = resample(capture.time, channels @ directions[:, -count:], RATE)
    change = (abs(grid.values[_STRIDE:] - grid.values[:-_STRIDE]) ** 2).sum(1)
    covered = grid.covered[_STRIDE:] & grid.covered[:-_STRIDE]
    return Grid(grid.start + _STRIDE / 2 / RATE, RATE, change, covered)


def camera_motion(video: Video) -> Trace:
    steps, time = np.diff(video.time), np.arange(video.time[0], video.time[-1], 1 / RATE)
    speed = video.change / np.maximum(steps, np.median(steps) / 2 + 1e-6)
    speed = np.interp(time, video.time[1:] - steps / 2, speed)
    covered = steps[video.time.searchsorted(time, "right").clip(1, len(steps)) - 1] < _LONGEST_FRAME
    return Trace.of(time, speed + 0.1 * np.quantile(speed, 0.75) + 0.01, covered)


@dataclass(frozen=True)
class Comparison:
    radio: Trace
    camera: Trace
    lags: np.ndarray  # samples by which the radio's trace is later
    agreement: np.ndarray  # at each: the correlation times the root of the seconds compared

    @classmethod
    def of(cls, radio: Trace, camera: Trace) -> Comparison:
        """At every offset at which half of the shorter one overlaps the other."""
        heard, seen = 1.0 * radio.covered, 1.0 * camera.covered
        overlap = correlate(heard, seen).clip(0)
        power = correlate(radio.level**2, seen) * correlate(heard, camera.level**2)
        correlation = correlate(radio.level, camera.level) / np.sqrt(power.clip(1))
        agreement = correlation * np.sqrt(overlap / RATE)
        tried = np.flatnonzero(overlap >= overlap.max() / 2)
        rows = slice(tried[0], tried[-1] + 1)
        return cls(radio, camera, correlation_lags(len(heard), len(seen))[rows], agreement[rows])

    @property
    def offsets(self) -> np.ndarray:
        return self.lags / RATE + self.radio.time[0] - self.camera.time[0]

    @property
    def best(self) -> float:
        return float(self.offsets[self.agreement.argmax()])

    def _by_second(self) -> np.ndarray:
        """[second, lag around the best]: what each adds to the correlation."""
        level, lag = self.camera.level, self.lags[self.agreement.argmax()]
        padded = np.pad(self.radio.level, len(level) + _REACH)
        starts = len(level) + lag + np.arange(2 * _REACH + 1)
        seconds = np.arange(0, len(level), RATE)
        return np.column_stack(
            [np.add.reduceat(level * padded[s : s + len(level)], seconds) for s in starts]
        )

    def objection(self) -> str | None:
        """Why the best offset cannot be trusted."""
        height, support = self.agreement.max(), self._by_second()
        if height < _LEAST_EVIDENCE:
            return "motion in the video and in the CSI does not agree well enough at any offset"
        if support[:, _REACH].sum() < _LEAST_BREADTH * np.linalg.norm(support[:, _REACH]):
            return "there is too little motion"
        peaks = find_peaks(np.pad(self.agreement, 1), _MOST_RIVAL * height, distance=RATE // 10)[0]
        if len(peaks) > 1:
            return "the motion repeats itself, so several offsets fit"
        draws = np.random.default_rng(0).poisson(size=(_RESAMPLINGS, len(support)))
        doubt = np.quantile(abs((draws @ support).argmax(1) - _REACH), 0.9) / RATE
        return f"the motion fixes it only to {1000 * doubt:.0f} ms" if doubt > _MOST_DOUBT else None


@dataclass(frozen=True)
class Offset:
    seconds: float  # added to the video's times, it gives the capture's
    source: Literal["motion", "recording", "given"]
    comparison: Comparison | None
    note: str | None = None


def clock_offset(rig: Rig, video: Video, given: float | None = None) -> Offset:
    """Refuses unless the user, the motion or the recording itself settles it."""
    comparison, objection = None, "the video or the capture is too short, or longer than a day"
    if 1 <= np.ptp(video.time) <= _LONGEST_VIDEO and np.ptp(rig.time) >= 1:
        comparison = Comparison.of(radio_motion(*rig.links.values()), camera_motion(video))
        objection = comparison.objection() or ""
    found = comparison.best if comparison and not objection else None
    if given is not None:
        is_off = found is not None and abs(found - given) > 0.1
        note = f"The motion points to an offset of {found:+.2f} s instead." if is_off else None
        return Offset(given, "given", comparison, note)
    stated = video.clock_start
    is_shared = stated is not None and abs(stated - rig.first.capture.clock_start) < 1e-3
    if found is not None:
        if is_shared and abs(found) > _LONGEST_DELAY:
            cause = f"it was recorded on the capture's clock, but its motion is {found:+.2f} s off"
            raise MismatchError(cause, "If one of the two was cut, give --offset.")
        return Offset(found, "motion", comparison)
    if is_shared:
        note = f"The camera's own delay was not measured and stays in the labels: {objection}."
        return Offset(0.0, "recording", comparison, note)
    raise MismatchError(
        f"its clock offset from the capture cannot be found: {objection}",
        "Check that the two belong together. Record two minutes with starts and stops, or give "
        "--offset.",
    )
