"""Reading many binary records at once with NumPy."""

from functools import reduce
from typing import TypeVar

import numpy as np

Count = TypeVar("Count", int, np.ndarray)
_CACHE_BYTES = 1 << 19


def gather(buffer: np.ndarray, starts: np.ndarray, size: int) -> np.ndarray:
    """A copy of `size` bytes from each start: uint8 [start, byte]."""
    return values_at(buffer, starts, f"V{size}").view(np.uint8).reshape(len(starts), size)


def values_at(buffer: np.ndarray, starts: np.ndarray, dtype: np.dtype | str) -> np.ndarray:
    """A copy of the value or header that begins at each start."""
    dtype = np.dtype(dtype)
    places = max(len(buffer) - dtype.itemsize + 1, 0)
    return np.ndarray(places, f"V{dtype.itemsize}", buffer, strides=(1,))[starts].view(dtype)


def find_headers(buffer: np.ndarray, size: int, *wanted: tuple[int, int | range]) -> np.ndarray:
    """Where a complete header could start that has these (offset, byte or range of bytes)."""
    found = [np.empty(0, int)]
    places, reach = len(buffer) - size + 1, max(offset for offset, _ in wanted)
    for start in range(0, places, _CACHE_BYTES):
        count = min(_CACHE_BYTES, places - start)
        window = buffer[start : start + count + reach]
        tests = {value: _matches(window, value) for value in {value for _, value in wanted}}
        matches = reduce(np.logical_and, (tests[v][at : at + count] for at, v in wanted))
        # Matches are rare, so it is faster to look for them eight at a time.
        eights = (np.pad(matches, (0, -count % 8)) if count % 8 else matches).view(np.uint64)
        hits = (eights != 0).nonzero()[0]
        within = eights[hits].view(bool).nonzero()[0]
        found.append(start + 8 * hits[within >> 3] + (within & 7))
    return np.concatenate(found)


def _matches(window: np.ndarray, value: int | range) -> np.ndarray:
    if isinstance(value, int):
        return window == value
    return (window - np.uint8(value.start) if value.start else window) < len(value)


def bit_fields(streams: np.ndarray, first_bits: np.ndarray, width: int) -> np.ndarray:
    """[stream, field] from little-endian bit streams. Bits above `width` are arbitrary."""
    word = np.dtype("<u8" if width > 25 else "<u4")
    count, size = streams.shape
    words = np.ndarray((count, size - word.itemsize + 1), word, streams, strides=(size, 1))
    first_bytes = np.minimum(first_bits // 8, size - word.itemsize)
    shifts = (first_bits - 8 * first_bytes).astype(word)
    fields = np.empty((count, len(first_bits)), "<u4" if width > 16 else "<u2")
    for rows in cache_sized(fields):
        picked = words[rows, first_bytes]
        picked >>= shifts
        fields[rows] = picked
    return fields


def cache_sized(array: np.ndarray) -> list[slice]:
    """Runs of rows short enough that several steps over them stay in the processor's cache."""
    step = max(1, _CACHE_BYTES // max(array[:1].nbytes, 1))
    return [slice(start, start + step) for start in range(0, len(array), step)]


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
