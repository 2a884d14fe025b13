"""Finding records in a byte stream that may be cut, damaged or joined to another.

A format recognises its headers wherever they stand, so damage costs only the records that it
touches. A record is whole when the next header does not start inside it.
"""

from abc import abstractmethod
from collections.abc import Callable
from io import BufferedReader

import numpy as np

from echoform.formats.packets import Batch, Parser
from echoform.options import ReadOptions

CUT_SHORT = "record cut short"
DAMAGED = "damaged stretch of bytes"
NOT_CSI = "record of another kind than CSI"

MAX_RECORD_BYTES = 4 << 20
_LONGEST_HEADER = 512
_MOST_FILLERS_IN_A_ROW = 64
_LONGEST_FILLER = 8192


class RecordParser(Parser):
    ONE_RECORD_A_PACKET = True

    def __init__(self, options: ReadOptions | None = None):
        super().__init__(options)
        self._pending = b""
        self._inside_damage = False

    @abstractmethod
    def locate(self, buffer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Start and claimed end of each record whose header is sound, in order."""

    @abstractmethod
    def decode(self, buffer: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Batch:
        """The packets in these whole records."""

    def feed(self, data: bytes, last: bool = False) -> Batch:
        return self._parse(np.frombuffer(self._pending + data, np.uint8), last)

    def feed_from(self, file: BufferedReader, size: int, last: bool) -> Batch:
        """Reads in behind the bytes that were held back, which saves a copy to join them."""
        held = len(self._pending)
        buffer = np.empty(held + size, np.uint8)
        buffer.data[:held] = self._pending
        return self._parse(buffer[: held + file.readinto(buffer.data[held:])], last)

    def pause(self) -> Batch:
        _, ends = self.locate(np.frombuffer(self._pending, np.uint8))
        is_whole = len(ends) and ends[-1] == len(self._pending)
        return self.feed(b"", last=True) if is_whole else Batch()

    def _parse(self, buffer: np.ndarray, last: bool) -> Batch:
        starts, ends = self.locate(buffer)
        stop = len(buffer)
        last |= self.is_live and self.ONE_RECORD_A_PACKET and ends[-1:].tolist() == [stop]
        if not last:
            if len(starts) and stop - starts[-1] < MAX_RECORD_BYTES + _LONGEST_HEADER:
                held = self.first_unsettled(buffer, starts)
                stop, starts, ends = int(starts[held]), starts[:held], ends[:held]
            else:
                stop = stop - _LONGEST_HEADER if stop > MAX_RECORD_BYTES else 0
        gaps = np.append(starts, stop) - np.append(0, ends)
        whole = gaps[1:] >= 0
        self._count_losses(gaps, last)
        self._pending = buffer[stop:].tobytes()
        return self.decode(buffer, starts[whole], ends[whole])

    def first_unsettled(self, buffer: np.ndarray, starts: np.ndarray) -> int:
        """The last record waits for the next header, which may yet show that it was cut."""
        return len(starts) - 1

    def _count_losses(self, gaps: np.ndarray, last: bool) -> None:
        damaged = gaps > 0
        open_ended = bool(damaged[-1]) or (self._inside_damage and len(gaps) == 1)
        damaged[0] &= not self._inside_damage
        self.skip(CUT_SHORT, np.count_nonzero(gaps < 0))
        self.skip(DAMAGED, np.count_nonzero(damaged))
        self._inside_damage = open_ended and not last


def add_fillers(
    buffer: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    filler_sizes: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Add the records without CSI, whose headers are too plain to search for everywhere.

    `filler_sizes(buffer, places)` is zero where none starts. They count where they touch another.
    """
    limits = np.append(starts, len(buffer))
    reached = np.append(0, ends)
    latest = np.full(len(limits), -1)  # the last filler found before each limit
    found = []  # places and sizes
    following = np.flatnonzero(reached < limits)
    for _ in range(_MOST_FILLERS_IN_A_ROW):
        if not len(following):
            break
        at = reached[following]
        sizes = filler_sizes(buffer, at)
        following, at, sizes = following[sizes > 0], at[sizes > 0], sizes[sizes > 0]
        found.append((at, sizes))
        latest[following], reached[following] = at, at + sizes
        following = following[at + sizes < limits[following]]

    # A log that was appended to a cut one may begin with a filler inside the cut record.
    origins = np.append(0, starts[:-1] + 1)
    for row in np.flatnonzero(reached[:-1] != starts):
        at = np.arange(max(origins[row], starts[row] - _LONGEST_FILLER), starts[row])
        at = at[at + filler_sizes(buffer, at) == starts[row]][:1]
        found.append((at, starts[row] - at))
    if not found:
        return starts, ends
    fillers, sizes = map(np.concatenate, zip(*found, strict=True))
    usual, hidden = np.bincount(sizes, minlength=1).argmax(), fillers[:0]
    if usual > 1:  # where the cut took just as many bytes as that filler has, no gap shows
        at = starts - usual
        at = at[(at >= 0) & (at != latest[:-1])]
        hidden = at[filler_sizes(buffer, at) == usual]
    starts = np.concatenate([starts, fillers, hidden])
    first = in_order(starts)
    return starts[first], np.concatenate([ends, fillers + sizes, hidden + usual])[first]


def in_order(starts: np.ndarray) -> np.ndarray:
    """The first index of each distinct start, by position. It is quick on sorted runs."""
    order = np.argsort(starts, kind="stable")
    is_new, ascending = np.ones(len(order), bool), starts.take(order)
    is_new[1:] = ascending[1:] != ascending[:-1]
    return order if is_new.all() else order[is_new]
