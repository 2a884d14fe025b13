"""Rate and loss, lately."""

from collections import deque

from echoform.capture import Capture
from echoform.inspection.timing import Reception

_RATE_SECONDS, _LOSS_SECONDS = 2.0, 5.0


class Meter:
    def __init__(self) -> None:
        self._counts: deque[tuple[float, int]] = deque()  # arrival, and rows up to then
        self._receptions: deque[tuple[float, Reception]] = deque(maxlen=2)  # with their starts
        self.rows = 0
        self.loss: float | None = None  # as `inspect` defines it, over the last 5 to 10 s

    def add(self, capture: Capture, arrival: float) -> None:
        self.rows += len(capture)
        self._counts.append((arrival, self.rows))
        while len(self._counts) > 2 and self._counts[1][0] <= arrival - _RATE_SECONDS:
            self._counts.popleft()
        if not self._receptions or arrival - self._receptions[-1][0] > _LOSS_SECONDS:
            self._receptions.append((arrival, Reception(capture)))
        for _, reception in self._receptions:
            reception.add(capture)
        self.loss = self._receptions[0][1].loss[0]

    def rate(self, now: float) -> float | None:
        """Rows a second, by their arrival."""
        if self._counts and now - self._counts[-1][0] > _RATE_SECONDS:
            return 0.0
        if len(self._counts) < 2:
            return None
        (first, before), (last, rows) = self._counts[0], self._counts[-1]
        return (rows - before) / (last - first) if last > first else None
