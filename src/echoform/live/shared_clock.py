"""What several sources send, on one clock. Zero is the first packet of any."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from echoform.capture import Capture
from echoform.joining import join
from echoform.live.clock import SETTLING_SECONDS, HostClock
from echoform.live.sources import LiveSource, Piece


class SharedClock:
    def __init__(self, sources: Sequence[LiveSource], has_video: bool = False):
        """A lone device keeps its exact steps, and a lone file or pipe its own clock."""
        is_shared = len(sources) > 1 or has_video
        self._sources, self._is_on_host = sources, is_shared or sources[0].is_device
        self._clocks = [HostClock(steered=is_shared) for _ in sources]
        self._waiting: defaultdict[int, list[Piece]] = defaultdict(list)
        self._settled: set[int] = set()
        self.zero = np.nan  # by `time.monotonic`, unless the source keeps its own clock
        self.start = np.nan  # the same moment, as the captures' `clock_start`

    def __call__(
        self, taken: Sequence[tuple[int, Piece]], last: bool = False
    ) -> list[tuple[int, Piece]]:
        """What can be timed by now, as one piece of each source, in the order of arrival."""
        for number, piece in taken:
            self._waiting[number].append(piece)
        # All wait while a new source's clock settles, so that no frame is given without it.
        starts = (self._waiting[n][0].arrival for n in self._waiting.keys() - self._settled)
        is_settling = time.monotonic() - max(starts, default=-np.inf) < SETTLING_SECONDS
        if not self._waiting or (is_settling and not last):
            return []
        waiting, self._waiting = self._waiting, defaultdict(list)
        self._settled.update(waiting)
        captures: dict[int, Any] = {n: join([p.capture for p in waiting[n]]) for n in waiting}
        timed = {n: self._timed(n, captures[n], waiting[n]) for n in waiting}
        if np.isnan(self.zero):
            self.zero = min(float(times[0]) for times, _ in timed.values())
            origin = time.time() - time.monotonic() if self._is_on_host else captures[0].clock_start
            self.start = origin + self.zero
        pieces = []
        for n, (times, fields) in timed.items():
            moved = replace(
                captures[n], time=times - self.zero, fields=fields, clock_start=self.start
            )
            pieces.append((n, Piece(moved, waiting[n][-1].arrival)))
        return sorted(pieces, key=lambda pair: pair[1].arrival)

    def _timed(
        self, number: int, capture: Capture, pieces: list[Piece]
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The rows' times on the clock of `zero`, and their fields."""
        if not self._is_on_host:
            return capture.time, capture.fields
        stamps = capture.clock_start + capture.time
        if self._sources[number].is_host_timed:
            return stamps, capture.fields
        arrival = np.repeat([p.arrival for p in pieces], [len(p.capture) for p in pieces])
        return self._clocks[number](capture.time, arrival), capture.fields | {"device_time": stamps}
