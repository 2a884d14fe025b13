"""A device's times on the computer's clock, `time.monotonic`.

A device stamps its packets finely, but its clock has an origin and a rate of its own, and starts
again when it reboots. Arrival is on the right clock, but late by a varying amount. So the
device's steps are kept, and the offset comes from the packets that were least late.
"""

from collections import deque

import numpy as np

from echoform.dsp.link import REORDERING

SETTLING_SECONDS = 0.3  # of rows for the first call, since the offset is hard to change later
_LEAP = 1.0  # s by which the device's clock may outrun arrival before it counts as reset
_MEMORY = 10.0  # s
_FASTEST_STEERING = 300e-6  # crystals differ by tens of parts in a million


class HostClock:
    def __init__(self, steered: bool):
        """If `steered`, the offset follows the device's drift. Otherwise its steps stay exact."""
        self._steered = steered
        self._offsets: deque[float] = deque(maxlen=2)  # that before the last reset, and the present
        self._least_lags: deque[tuple[float, float]] = deque()  # ascending, with their moments
        self._last: tuple[float, float] | None = None  # a row's time and arrival

    def __call__(self, time: np.ndarray, arrival: np.ndarray) -> np.ndarray:
        last_time, last_arrival = self._last or (time[0], arrival[0])
        steps = time - np.concatenate([[last_time], time[:-1]])
        waits = arrival - np.concatenate([[last_arrival], arrival[:-1]])
        is_reset = (steps < -REORDERING) | (steps - waits > _LEAP)
        is_reset[0] |= self._last is None
        edges = sorted({0, *is_reset.nonzero()[0].tolist(), len(time)})
        mapped = np.empty(len(time))
        for rows in map(slice, edges[:-1], edges[1:], strict=True):
            lag = float((arrival[rows] - time[rows]).min())
            if is_reset[rows.start]:
                self._anchor(lag)
            mapped[rows] = time[rows] + self._offsets[-1]
            if self._steered:
                span = 0.0 if is_reset[rows.start] else steps[rows].clip(0, _LEAP).sum()
                change = self._steer(lag, arrival[rows][-1], span)
                count = rows.stop - rows.start
                mapped[rows] += np.arange(1, count + 1) * (change / count)
        self._last = time[-1], arrival[-1]
        return mapped

    def _anchor(self, lag: float) -> None:
        # After one damaged stamp, the clock goes on as before.
        known = [offset for offset in self._offsets if abs(lag - offset) < _LEAP / 2]
        self._offsets.append(known[-1] if known else lag)
        self._least_lags.clear()

    def _steer(self, lag: float, now: float, span: float) -> float:
        while self._least_lags and self._least_lags[-1][1] >= lag:
            self._least_lags.pop()
        self._least_lags.append((now, lag))
        while self._least_lags[0][0] < now - _MEMORY:
            self._least_lags.popleft()
        error, most = self._least_lags[0][1] - self._offsets[-1], _FASTEST_STEERING * span
        change = min(max(error, -most), most)
        self._offsets[-1] += change
        return change
