"""The matrices in which PicoScenes keeps the CSI of a software radio."""

import re
from functools import lru_cache
from math import prod

import numpy as np

from echoform.formats.packets import Group, Tones, UnreadableError
from echoform.formats.source import split_parts

_MATRIX_HEADER = re.compile(rb"BBv[12].{5,33}?C(?:D@|F )[RC]", re.DOTALL)


def unpack(
    version: int, rows: np.ndarray, payload: np.ndarray, shape: tuple[int, ...], spacing: float
) -> list[Group]:
    """A software radio's index list and matrix. Version 7 puts the matrix first."""
    list_size = 2 * shape[0]
    matrix = payload[:, 0 if version >= 7 else list_size :]
    head = matrix[0, :64].tobytes()
    if len(head) < 5 or head[:4] not in (b"BBv1", b"BBv2") or not 1 <= head[4] <= 4:
        raise UnreadableError("unknown matrix format")
    size_type = np.dtype("<u4" if head[3:4] == b"1" else "<u8")
    start = 9 + head[4] * size_type.itemsize
    kind = {b"CD@": "<c16", b"CF ": "<c8"}.get(head[start - 4 : start - 1])
    if kind is None or len(head) < start:
        raise UnreadableError("unknown matrix format")
    sizes = (*np.frombuffer(head, size_type, head[4], 5).tolist(), 1, 1, 1)[:4]
    stop = start + prod(sizes) * np.dtype(kind).itemsize
    if sizes[:3] != shape or not sizes[3] or stop + list_size > payload.shape[1]:
        raise UnreadableError("matrix that does not fit its header")
    values = np.ascontiguousarray(matrix[:, start:stop]).view(kind)
    if head[start - 1 : start] == b"C":
        values = values.reshape(-1, *sizes[::-1]).transpose(0, 4, 3, 2, 1)
    parts = split_parts(values.reshape(-1, *sizes)[..., 0].transpose(0, 1, 3, 2))
    indices = payload[0, stop if version >= 7 else 0 :][:list_size].tobytes()
    return [Group(rows, parts, _listed(indices, spacing))]


def alike(version: int, payload: np.ndarray, tones: int) -> list[np.ndarray]:
    """The rows that agree in everything but their samples."""
    kinds: dict[tuple[bytes, bytes], list[int]] = {}
    for row, data in enumerate(map(bytes, payload)):
        start = 0 if version >= 7 else 2 * tones
        described = _MATRIX_HEADER.match(data, start)
        indices = data[-2 * tones :] if version >= 7 else data[:start]
        kinds.setdefault((described[0] if described else b"", indices), []).append(row)
    return list(map(np.array, kinds.values()))


@lru_cache(1024)
def _listed(raw: bytes, spacing: float) -> Tones:
    indices = np.frombuffer(raw, "<i2").astype(int)
    if (np.diff(indices) <= 0).any():
        raise UnreadableError("subcarrier indices out of order")
    return Tones(indices, True, spacing)
