"""MATLAB files: version 5 through SciPy, and version 7.3, which is HDF5 with reversed axes."""

from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from echoform.capture import Capture
from echoform.errors import FormatError
from echoform.formats import stored
from echoform.formats.mat5_check import check_tags
from echoform.formats.source import Source, as_source, join_parts, require_room, split_parts

MAGIC = b"MATLAB "
MAGIC_73 = b"MATLAB 7.3"
LARGEST_VERSION_5 = 100 << 20  # bytes; more tools read it, but it cannot be written in pieces
_CLASSES = {"float64": "double", "float32": "single", "bool": "logical"}
_NOT_ARRAYS = ("cell", "object", "sparse", "function", "opaque", "unknown")


class Version5Variable:
    def __init__(self, path: Path, name: str, shape: tuple[int, ...]):
        self._path, self._name, self.shape = path, name, shape

    @cached_property
    def values(self) -> np.ndarray:
        from scipy.io import loadmat

        require_room(prod(self.shape) * 8)
        return loadmat(self._path, variable_names=[self._name], appendmat=False)[self._name]

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    def __getitem__(self, index: Any) -> np.ndarray:
        values = self.values[index]
        return np.strings.rstrip(values) if values.dtype.kind == "U" else values


class Version73Variable:
    """A dataset with its axes as MATLAB shows them."""

    def __init__(self, dataset: Any):
        self._dataset = dataset
        self._is_text = dataset.attrs.get("MATLAB_class") == b"char"
        self.shape = dataset.shape[:0:-1] if self._is_text else dataset.shape[::-1]
        self.dtype = self._decode(np.zeros((1, 1), dataset.dtype)).dtype

    def __getitem__(self, index: Any) -> np.ndarray:
        index = index if isinstance(index, tuple) else (index,)
        index += (slice(None),) * (self._dataset.ndim - len(index))
        return self._decode(self._dataset[index[::-1]].T)

    def _decode(self, values: np.ndarray) -> np.ndarray:
        if self._is_text:
            codes = np.ascontiguousarray(values, np.uint32)
            return np.strings.rstrip(codes.view(f"U{codes.shape[-1]}")[..., 0])
        if values.dtype.names == ("real", "imag"):
            return join_parts(np.stack([values["real"], values["imag"]], axis=-1))
        return values


def open_mat(path: Path, head: bytes) -> tuple[str | None, dict[str, stored.Array]]:
    """The header, if echoform wrote the file, and the variables. A struct's fields are `a/b`."""
    arrays: dict[str, Any] = {}
    if head.startswith(MAGIC_73):
        from echoform.formats import hdf5

        for name, dataset in hdf5.open_arrays(path)[1].items():
            if not name.startswith("#"):
                arrays[name] = Version73Variable(dataset)
    else:
        from scipy.io import whosmat

        check_tags(path)
        for name, shape, kind in whosmat(path, appendmat=False):
            variable = Version5Variable(path, name, shape)
            if kind == "struct" and prod(shape) == 1:
                struct = variable.values.ravel()[0]
                arrays |= {f"{name}/{key}": struct[key] for key in struct.dtype.names or ()}
            elif kind not in _NOT_ARRAYS:
                arrays[name] = variable
    header = arrays.pop(stored.HEADER_NAME, None)
    return None if header is None else str(header[:][0]), arrays


def write_mat(capture: Capture | Source, path: Path) -> None:
    source = as_source(capture)
    if not len(source):
        raise FormatError("a MAT file cannot hold a capture without rows", "Write .h5 or .npz.")
    first = next(source.chunks())
    fixed = {stored.HEADER_NAME: np.array([stored.header_of(first)]), **stored.fixed_arrays(first)}
    row_bytes = sum(values[:1].nbytes for values in stored.growing_arrays(first).values())
    if row_bytes * len(source) > LARGEST_VERSION_5:
        _write_version_73(source, fixed, path)
        return
    from scipy.io import savemat

    pieces = [stored.growing_arrays(chunk) for chunk in source.chunks()]
    whole = {name: np.concatenate([p.pop(name) for p in pieces]) for name in list(pieces[0])}
    padded = {k: _pad_text(v) if v.dtype.kind == "U" else v for k, v in whole.items()}
    savemat(path, fixed | padded, appendmat=False, oned_as="column")


def _write_version_73(source: Source, fixed: dict[str, np.ndarray], path: Path) -> None:
    import h5py

    def put(name: str, values: np.ndarray, start: int, length: int) -> None:
        kind, values = _encode(values)
        if name not in file:
            chunk_rows = min(length, max(1, (1 << 20) // values[:1].nbytes))
            shape = values.shape[:0:-1]
            file.create_dataset(name, (*shape, length), values.dtype, chunks=(*shape, chunk_rows))
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
            if kind in ("logical", "char"):
                file[name].attrs["MATLAB_int_decode"] = np.int32(values.itemsize)
        file[name][..., start : start + len(values)] = values.T

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in fixed.items():
            put(name, values, 0, len(values))
        start = 0
        for chunk in source.chunks():
            for name, values in stored.growing_arrays(chunk).items():
                put(name, values, start, len(source))
            start += len(chunk)
    with path.open("r+b") as raw:
        text = MAGIC_73 + b" MAT-file, Platform: echoform, HDF5 schema 1.00 ."
        raw.write(text.ljust(116) + bytes(8) + b"\x00\x02IM")


def _pad_text(values: np.ndarray) -> np.ndarray:
    return np.strings.ljust(values, max(values.itemsize // 4, 1))


def _encode(values: np.ndarray) -> tuple[str, np.ndarray]:
    """MATLAB's class, and the values as it stores them, with at least two axes."""
    if values.dtype.kind == "U":
        return "char", _pad_text(values)[:, None].view(np.uint32).astype(np.uint16)
    values = values[:, None] if values.ndim == 1 else values
    part = values.real.dtype
    if values.dtype.kind == "c":
        values = split_parts(values).view([("real", part), ("imag", part)])[..., 0]
    return _CLASSES.get(part.name, part.name), values.astype(
        np.uint8
    ) if part.kind == "b" else values
