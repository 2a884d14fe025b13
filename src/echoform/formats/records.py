"""Finding records in a byte stream that may be cut, damaged or joined to another.

A format recognises its headers wherever they stand, so damage costs only the records that it
touches. A record is whole when the next header does not start inside it.
"""

from abc import abstractmethod

import numpy as np

from echoform.formats.packets import Batch, Parser
from echoform.options import ReadOptions

CUT_SHORT = "record cut short"
DAMAGED = "damaged stretch of bytes"
NOT_CSI = "record of another kind than CSI"

MAX_RECORD_BYTES = 4 << 20
_LONGEST_HEADER = 512


class RecordParser(Parser):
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
        data = self._pending + data
        buffer = np.frombuffer(data, np.uint8)
        starts, ends = self.locate(buffer)
        stop = len(buffer)
        if not last:
            # The last record waits for the next header, which may yet show that it was cut.
            if len(starts) and stop - starts[-1] < MAX_RECORD_BYTES + _LONGEST_HEADER:
                stop, starts, ends = int(starts[-1]), starts[:-1], ends[:-1]
            else:
                stop = stop - _LONGEST_HEADER if stop > MAX_RECORD_BYTES else 0
        gaps = np.append(starts, stop) - np.append(0, ends)
        whole = gaps[1:] >= 0
        self._count_losses(gaps, last)
        self._pending = data[stop:]
        return self.decode(buffer, starts[whole], ends[whole])

    def _count_losses(self, gaps: np.ndarray, last: bool) -> None:
        damaged = gaps > 0
        open_ended = bool(damaged[-1]) or (self._inside_damage and len(gaps) == 1)
        damaged[0] &= not self._inside_damage
        self.skip(CUT_SHORT, np.count_nonzero(gaps < 0))
        self.skip(DAMAGED, np.count_nonzero(damaged))
        self._inside_damage = open_ended and not last


def gather(buffer: np.ndarray, starts: np.ndarray, size: int) -> np.ndarray:
    """A copy of `size` bytes from each start: uint8 [start, byte]."""
    if not len(starts):
        return np.empty((0, size), np.uint8)
    return np.ndarray((len(buffer) - size + 1, size), np.uint8, buffer, strides=(1, 1))[starts]


def values_at(buffer: np.ndarray, starts: np.ndarray, dtype: np.dtype | str) -> np.ndarray:
    """The value or header that begins at each start."""
    dtype = np.dtype(dtype)
    return gather(buffer, starts, dtype.itemsize).view(dtype)[:, 0]


def find_byte(buffer: np.ndarray, value: int, offset: int, header_size: int) -> np.ndarray:
    """The starts of all complete headers that have `value` at `offset`."""
    return np.flatnonzero(buffer[offset : max(len(buffer) - header_size + 1, 0) + offset] == value)


def header_type(itemsize: int, **fields: tuple[int, str]) -> np.dtype:
    """A structured type from `name=(offset, format)`."""
    return np.dtype(
        {
            "names": list(fields),
            "offsets": [offset for offset, _ in fields.values()],
            "formats": [kind for _, kind in fields.values()],
            "itemsize": itemsize,
        }
    )
