"""An opened capture, which can be read whole or a piece at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from echoform.capture import Capture
from echoform.errors import FormatError

CHUNK_BYTES = 16 << 20
MAX_ROW_BYTES = 64 << 20
MAX_READ_BYTES = 16 << 30


class Source(ABC):
    """Every chunk has the axes, radio and counts of the whole file, and its clock."""

    format: str

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def chunks(self) -> Iterator[Capture]:
        """Consecutive pieces of bounded size. There is at least one."""

    @abstractmethod
    def read(self) -> Capture: ...

    def part_type(self) -> np.dtype:
        """The smallest type that holds the real and imaginary part of every complex sample."""
        return np.result_type(*{smallest_part_type(chunk.samples) for chunk in self.chunks()})


class SlicedSource(Source):
    """A capture whose rows can be loaded in any order."""

    def __init__(self, format: str, length: int, row_bytes: int, load: Callable[[slice], Capture]):
        self.format, self._length, self._row_bytes, self._load = format, length, row_bytes, load
        self._step = rows_per_chunk(row_bytes)

    def __len__(self) -> int:
        return self._length

    def chunks(self) -> Iterator[Capture]:
        for start in range(0, max(self._length, 1), self._step):
            yield self._load(slice(start, min(start + self._step, self._length)))

    def read(self) -> Capture:
        require_room(self._length * self._row_bytes)
        return self._load(slice(0, self._length))


def as_source(capture: Capture | Source) -> Source:
    if isinstance(capture, Source):
        return capture
    return SlicedSource("memory", len(capture), capture.samples[:1].nbytes, capture.take)


def rows_per_chunk(row_bytes: int) -> int:
    if row_bytes > MAX_ROW_BYTES:
        raise FormatError(
            f"one packet or frame would take {row_bytes:,} bytes, "
            f"and the limit is {MAX_ROW_BYTES >> 20} MiB",
            "Check the settings or the axis order.",
        )
    return max(1, CHUNK_BYTES // max(row_bytes, 256))


def require_room(size: int) -> None:
    if size > MAX_READ_BYTES:
        raise FormatError(
            f"its samples would take {size / 2**30:,.1f} GiB of memory, "
            f"and the limit is {MAX_READ_BYTES >> 30} GiB",
            "Go through it in pieces with `echoform.open_capture(path).chunks()`.",
        )


def split_parts(samples: np.ndarray) -> np.ndarray:
    """Complex samples as real ones with a last axis of (real, imaginary)."""
    return np.ascontiguousarray(samples)[..., None].view(samples.real.dtype)


def join_parts(parts: np.ndarray) -> np.ndarray:
    floats = np.ascontiguousarray(parts, np.result_type(parts, np.float32))
    return floats.view(np.result_type(floats, np.complex64))[..., 0]


def smallest_part_type(samples: np.ndarray) -> np.dtype:
    parts = split_parts(samples)
    with np.errstate(invalid="ignore", over="ignore"):
        for candidate in (np.int8, np.int16):
            if np.array_equal(parts.astype(candidate), parts) and parts.dtype == np.float32:
                return np.dtype(candidate)
    return parts.dtype
