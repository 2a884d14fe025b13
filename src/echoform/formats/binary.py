"""Reading many binary records at once with NumPy."""

from functools import reduce

import numpy as np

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
    values, step = {value for _, value in wanted}, 4 * CACHE_BYTES
    found = [np.empty(0, int)]
    for start in range(0, places, step):
        count = min(step, places - start)
        tests = {v: _matches(buffer[start : start + count + reach], v) for v in values}
        *others, last = (tests[v][at : at + count] for at, v in wanted)
        # Matches are rare, so it is faster to look for them eight at a time.
        words = np.empty(-(-count // 8), np.uint64)
        words[-1] = 0
        np.logical_and(reduce(np.logical_and, others), last, out=words.view(bool)[:count])
        eights = (words != 0).nonzero()[0]
        within = words.take(eights).view(bool).nonzero()[0]
        found.append(start + 8 * eights.take(within >> 3) + (within & 7))
        del tests, others, last, words  # so that the next ones take their place in the cache
    return np.concatenate(found)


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
    shifts = np.zeros(words.shape[1], words.dtype)
    shifts[columns] = offsets
    down = np.tile(shifts, len(words[runs[0]]))
    up = np.tile(1 << width - shifts, len(words[runs[0]]))  # multiplying is faster than shifting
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


def swap_parts(parts: np.ndarray) -> np.ndarray:
    """Turns contiguous integer (imaginary, real) pairs into (real, imaginary), in place."""
    pairs, bits = parts.view(f"u{2 * parts.itemsize}"), 8 * parts.itemsize
    for rows in cache_sized(pairs):
        block = pairs[rows]
        second = block >> bits
        block <<= bits
        block |= second
    return parts


def mac_names(addresses: np.ndarray) -> np.ndarray:
    """Rows of six bytes as text."""
    if len(addresses) > 1 and addresses.tobytes() == addresses[0].tobytes() * len(addresses):
        return mac_names(addresses[:1]).repeat(len(addresses))
    digits = np.frombuffer("0123456789abcdef".encode("utf-32-le"), "<u4")
    text = np.full((len(addresses), 17), ord(":"), "<u4")
    text[:, 0::3], text[:, 1::3] = digits[addresses >> 4], digits[addresses & 15]
    return text.view("<U17")[:, 0]
