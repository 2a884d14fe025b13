"""Reading many binary records at once with NumPy."""

from functools import reduce
from typing import TypeVar

import numpy as np

Count = TypeVar("Count", int, np.ndarray)
CACHE_BYTES = 1 << 18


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
    places, reach = max(len(buffer) - size + 1, 0), max(offset for offset, _ in wanted)
    values, bits = {value for _, value in wanted}, np.empty(-(-places // 8), np.uint8)
    for start in range(0, places, CACHE_BYTES):
        count = min(CACHE_BYTES, places - start)
        window = buffer[start : start + count + reach]
        tests = {value: _matches(window, value) for value in values}
        matches = reduce(np.logical_and, (tests[v][at : at + count] for at, v in wanted))
        bits[start // 8 : (start + count + 7) // 8] = np.packbits(matches, bitorder="little")
    # Matches are rare, so it is faster to look for them eight at a time.
    eights = (bits != 0).nonzero()[0]
    within = np.unpackbits(bits[eights], bitorder="little").view(bool).nonzero()[0]
    return 8 * eights[within >> 3] + (within & 7)


def _matches(window: np.ndarray, value: int | range) -> np.ndarray:
    if isinstance(value, int):
        return window == value
    return (window - np.uint8(value.start) if value.start else window) < len(value)


def bit_fields(streams: np.ndarray, first_bits: np.ndarray, width: int) -> np.ndarray:
    """[stream, field] of 16 or 32 bits from little-endian bit streams. Fields must not overlap."""
    words = streams.view(f"<u{width // 8}")
    columns, offsets = np.divmod(first_bits, width)
    fields = np.empty((len(words), len(columns)), words.dtype)
    # No two fields start in one word, so whole streams can be shifted before any field is picked.
    runs = cache_sized(words)
    down = np.zeros(words[runs[0]].shape, words.dtype)
    down[:, columns] = offsets
    down = down.ravel()
    up = 1 << width - down  # multiplying is faster than shifting
    for rows in runs:
        flat = words[rows].ravel()
        aligned = flat >> down[: len(flat)]
        aligned[:-1] |= flat[1:] * up[: len(flat) - 1]
        take_columns(aligned.reshape(-1, words.shape[1]), columns, fields[rows])
    return fields


def take_columns(table: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    table.take(columns, axis=1, out=out, mode="wrap")  # the default mode fills a copy of `out`


def cache_sized(array: np.ndarray) -> list[slice]:
    """Runs of rows short enough that several steps over them stay in the processor's cache."""
    step = max(1, CACHE_BYTES // max(array[:1].nbytes, 1))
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
