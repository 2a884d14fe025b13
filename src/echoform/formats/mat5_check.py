"""Checking the tags of a version 5 MAT file, which SciPy trusts: a wrong one crashes Python."""

import struct
import zlib
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import BinaryIO

_HEADER_BYTES = 128
_SHAPE_TYPE, _MATRIX, _COMPRESSED = 5, 14, 15
_NUMBER_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_ARRAY_CLASSES, _SPARSE_CLASS = {4, *range(6, 16)}, 5
_COMPLEX_FLAG = 0x800
_PIECE_BYTES = 1 << 14


def check_tags(path: Path) -> None:
    """Raises ValueError, or zlib's or struct's error, for a damaged file."""
    with path.open("rb") as file:
        order = "<" if file.read(_HEADER_BYTES).endswith(b"IM") else ">"
        for kind, start, size in _elements(file, order, _HEADER_BYTES, path.stat().st_size):
            if kind == _COMPRESSED:
                _check_checksum(file, size)
            else:
                _check_matrix(file, order, start, size)


def _elements(file: BinaryIO, order: str, at: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Type, start and size of each element."""
    while at < end:
        file.seek(at)
        kind, size = struct.unpack(order + "II", file.read(8))
        start = at + 8
        if kind >> 16:  # a small element shares eight bytes with its tag
            kind, size, start = kind & 0xFFFF, kind >> 16, at + 4
        if start + size > end:
            raise ValueError(f"the element at byte {at:,} claims {size:,} bytes")
        yield kind, start, size
        at = start + size + (0 if kind == _COMPRESSED else (at - start - size) % 8)


def _check_matrix(file: BinaryIO, order: str, start: int, size: int) -> None:
    if not size:
        return
    file.seek(start + 8)
    (flags,) = struct.unpack(order + "I", file.read(4))
    kinds = []
    for kind, inner_start, inner_size in _elements(file, order, start, start + size):
        kinds.append(kind)
        if len(kinds) == 2 and kind == _SHAPE_TYPE and flags & 0xFF != _SPARSE_CLASS:
            file.seek(inner_start)
            shape = struct.unpack(f"{order}{inner_size // 4}i", file.read(min(inner_size, 256)))
            if prod(shape) > size:  # SciPy makes room for cells and text before it reads them
                raise ValueError(f"the array at byte {start:,} claims the shape {shape}")
        elif kind == _MATRIX:
            _check_matrix(file, order, inner_start, inner_size)
    allowed, count = _NUMBER_TYPES | {_MATRIX}, len(kinds)
    if flags & 0xFF in (*_ARRAY_CLASSES, _SPARSE_CLASS):
        # Flags, shape, name and real part; perhaps an imaginary part, and sparse indices.
        count = 4 + bool(flags & _COMPLEX_FLAG) + 2 * (flags & 0xFF == _SPARSE_CLASS)
        allowed = _NUMBER_TYPES
    if len(kinds) != count or not allowed.issuperset(kinds):
        raise ValueError(f"the array at byte {start:,} has the wrong parts")


def _check_checksum(file: BinaryIO, size: int) -> None:
    inflater = zlib.decompressobj()
    for done in range(0, size, _PIECE_BYTES):
        inflater.decompress(file.read(min(_PIECE_BYTES, size - done)))
