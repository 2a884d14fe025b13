"""Rate, loss and gaps, gathered a piece at a time in constant memory."""

from dataclasses import dataclass

import numpy as np

from echoform.capture import Capture, WifiCapture
from echoform.formats.packets import by_kind

MOST_LINKS = 256  # beyond these, packets count towards the totals only
_BIN_EDGES = np.geomspace(1e-7, 1e7, 1600)  # s; 2% apart
_REGULAR_SHARE = 0.6  # of intervals within a quarter of the median, for a sender with a fixed rate
_MOST_ROWS_A_SLOT = 1.1
_SHORTEST_GAP = 0.1  # s
_LISTED_GAPS = 5
_LARGEST_COUNTER_STEP = 1000  # anything more is a restart, or another sender's number


@dataclass(frozen=True)
class Gap:
    start: float  # s
    duration: float  # s


class Timing:
    def __init__(self, known_period: float | None = None):
        self._known_period = known_period
        self.count = self.backward_steps = 0
        self.earliest, self.latest = np.inf, -np.inf
        self._last = np.empty(0)
        self._counts = np.zeros(len(_BIN_EDGES) + 1, int)  # forward intervals, by length
        self._totals = np.zeros(len(_BIN_EDGES) + 1)
        self._longest: list[Gap] = []

    def add(self, time: np.ndarray) -> None:
        if not len(time):
            return
        self.count += len(time)
        self.earliest, self.latest = min(self.earliest, time.min()), max(self.latest, time.max())
        time, self._last = np.append(self._last, time), time[-1:]
        steps = np.diff(time)
        self.backward_steps += int(np.count_nonzero(steps < 0))
        forward = steps[steps > 0]
        bins = np.searchsorted(_BIN_EDGES, forward)
        self._counts += np.bincount(bins, minlength=len(self._counts))
        self._totals += np.bincount(bins, forward, len(self._counts))
        longest = [Gap(float(time[i]), float(steps[i])) for i in np.argsort(-steps)[:_LISTED_GAPS]]
        self._longest = sorted(self._longest + longest, key=lambda g: -g.duration)[:_LISTED_GAPS]

    @property
    def duration(self) -> float:
        return float(max(self.latest - self.earliest, 0.0))

    @property
    def rate(self) -> float | None:
        """Rows a second over all the time in which the clock ran forward."""
        elapsed = self._totals.sum()
        return float((self.count - 1 - self.backward_steps) / elapsed) if elapsed else None

    @property
    def period(self) -> float | None:
        """The sender's fixed interval, if it has one."""
        if not self._counts.any():
            return None
        if self._known_period:
            return self._known_period
        near = np.abs(self._means / self._quantile(0.5) - 1) < 0.25
        if self._counts[near].sum() < _REGULAR_SHARE * self._counts.sum():
            return None
        period = float(self._totals[near].sum() / self._counts[near].sum())
        # More rows than slots means that other traffic fills in, and would hide any loss.
        return period if (self.rate or 0) * period < _MOST_ROWS_A_SLOT else None

    @property
    def loss(self) -> float | None:
        """The share of a fixed rate's slots that are empty."""
        if self.period is None:
            return None
        # Jitter makes the first count too high; rows that arrive late in a burst, the second.
        received = self.count - 1 - self.backward_steps
        by_span = round(self._totals.sum() / self.period) - received
        by_interval = self._counts @ np.maximum(np.round(self._means / self.period) - 1, 0)
        missing = max(min(by_span, by_interval), 0)
        return float(missing / (missing + received))

    @property
    def gap_threshold(self) -> float:
        return max(5 * self._quantile(0.75), _SHORTEST_GAP)

    @property
    def gap_count(self) -> int:
        return int(self._counts[self._means > self.gap_threshold].sum())

    @property
    def longest_gaps(self) -> list[Gap]:
        return [gap for gap in self._longest if gap.duration > self.gap_threshold][: self.gap_count]

    @property
    def _means(self) -> np.ndarray:
        return self._totals / np.maximum(self._counts, 1)

    def _quantile(self, share: float) -> float:
        running = np.cumsum(self._counts)
        return float(self._means[np.searchsorted(running, share * running[-1])])


class Numbering:
    """Loss from the numbers that packets carry."""

    def __init__(self) -> None:
        self._last = np.empty(0)
        self._steps = self._consecutive = self._missing = 0

    def add(self, numbers: np.ndarray) -> None:
        steps, self._last = np.diff(np.append(self._last, numbers)), numbers[-1:]
        self._steps += len(steps)
        self._consecutive += int(np.count_nonzero(steps == 1))
        self._missing += int((steps[(steps > 1) & (steps < _LARGEST_COUNTER_STEP)] - 1).sum())

    @property
    def loss(self) -> float | None:
        """None unless the numbers mostly count up by one."""
        if 2 * self._consecutive <= self._steps:
            return None
        return self._missing / (self._missing + self._steps + 1)


class Reception:
    """How steadily the rows of a capture came, in all and from each transmitter."""

    def __init__(self, like: Capture):
        self.timing = Timing(getattr(like.radio, "frame_period", None))
        self.transmitters: dict[str, Timing] = {}
        self._numbering = Numbering()

    def add(self, chunk: Capture) -> None:
        self.timing.add(chunk.time)
        if not isinstance(chunk, WifiCapture):
            return
        for name in ("counter", "sequence"):
            if name in chunk.fields:
                self._numbering.add(chunk.fields[name])
        for (name,), rows in by_kind(chunk.transmitter):
            if name and (name in self.transmitters or len(self.transmitters) < MOST_LINKS):
                if name not in self.transmitters:
                    self.transmitters[name] = Timing()
                self.transmitters[name].add(chunk.time[rows])

    @property
    def main_timing(self) -> Timing:
        """The busiest transmitter's: intervals between different senders mean nothing."""
        return max(self.transmitters.values(), key=lambda t: t.count, default=self.timing)

    @property
    def loss(self) -> tuple[float | None, str]:
        """The share lost, and how that is known."""
        if (period := self.main_timing.period) is not None:
            return self.main_timing.loss, f"of a steady {1 / period:,.1f} a second"
        if self._numbering.loss is not None:
            return self._numbering.loss, "by the packets' numbers"
        return None, "no steady rate or numbering to tell by"
