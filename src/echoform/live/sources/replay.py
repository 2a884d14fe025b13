"""Any capture, at its own speed."""

import time

import numpy as np

from echoform.errors import EchoformError
from echoform.formats.source import Source
from echoform.live.sources.base import GATHER_SECONDS, IDLE_SECONDS, LiveSource, Piece, Pieces

_LONGEST_PAUSE = 5.0  # s; a damaged clock may leap by an hour
_LONGEST_PIECE = 0.2  # s of the capture


class ReplaySource(LiveSource):
    is_device = False
    advice = "The capture has a gap here."

    def __init__(self, source: Source, speed: float = 1.0):
        if not speed > 0:
            raise EchoformError(f"the speed is {speed}", "It has to be above zero.")
        self._source, self._speed = source, speed

    def connect(self) -> Pieces:
        len(self._source)  # reads through the file, and refuses it if it holds nothing
        yield None
        start, played, previous = 0.0, 0.0, None
        for chunk in filter(len, self._source.chunks()):
            steps = np.diff(chunk.time, prepend=chunk.time[0] if previous is None else previous)
            elapsed = played + np.cumsum(steps.clip(0, _LONGEST_PAUSE))
            played, previous, start = elapsed[-1], chunk.time[-1], start or time.monotonic()
            due, first = start + elapsed / self._speed, 0
            while first < len(chunk):
                now = time.monotonic()
                if due[first] > now:
                    time.sleep(min(max(due[first] - now, GATHER_SECONDS), IDLE_SECONDS))
                    yield None
                    continue
                most = elapsed.searchsorted(elapsed[first] + _LONGEST_PIECE, "right")
                stop = min(due.searchsorted(now, "right"), most)
                arrival = now if np.isinf(self._speed) else due[stop - 1]
                yield Piece(chunk.take(slice(first, stop)), float(arrival))
                first = stop
