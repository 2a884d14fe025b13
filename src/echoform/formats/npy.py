"""NumPy's .npy and .npz files, read and written a piece at a time. Nothing is unpickled."""

import shutil
import zipfile
from contextlib import ExitStack
from io import BytesIO
from math import prod
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from echoform.capture import Capture
from echoform.errors import FormatError
from echoform.formats import stored
from echoform.formats.source import CHUNK_BYTES, Source, as_source, require_room

MAGIC = b"\x93NUMPY"
_MOST_HEADER_BYTES = 16 << 10
_MOST_DEFLATED = 1100  # deflate cannot shrink anything by more


class NpyArray:
    """An array on disk. If the file was cut, `shape` counts only the whole rows."""

    def __init__(self, file: IO[bytes], size: int, path: Path | None = None):
        self._file, self._path = file, path
        self.shape, self._fortran, self.dtype = _read_header(file)
        self._offset = self._file.tell()
        self._row_bytes = prod(self.shape[1:]) * self.dtype.itemsize
        self._whole: np.ndarray | None = None
        self.missing_rows = 0
        if self.dtype.hasobject:
            return
        needed, present = prod(self.shape) * self.dtype.itemsize, size - self._offset
        if min(self.shape, default=0) < 0 or (
            needed > present and (self._fortran or not self.shape)
        ):
            raise FormatError(
                f"an array of shape {self.shape} needs {needed:,} bytes, and {present:,} are there",
                "Copy or save the file again.",
            )
        if needed > present:
            rows = present // self._row_bytes
            self.missing_rows, self.shape = self.shape[0] - rows, (rows, *self.shape[1:])

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def __getitem__(self, index: Any) -> np.ndarray:
        if self.dtype.hasobject:
            raise FormatError("it holds pickled objects", "Save plain arrays of numbers instead.")
        first, *rest = index if isinstance(index, tuple) and index else (index,)
        if self.shape and not self._fortran and all(part == slice(None) for part in rest):
            start, stop, _ = (first if isinstance(first, slice) else slice(None)).indices(
                self.shape[0]
            )
            return self._load(start, (stop - start, *self.shape[1:]))
        if self._path and self.shape and prod(self.shape):
            # A fresh mapping each time, so that what has been read does not stay in memory.
            order: Any = "F" if self._fortran else "C"
            return np.array(
                np.memmap(self._path, self.dtype, "r", self._offset, self.shape, order)[index]
            )
        if self._whole is None:
            self._whole = (
                self._load(0, self.shape[::-1]).T if self._fortran else self._load(0, self.shape)
            )
        return self._whole[index]

    def _load(self, first_row: int, shape: tuple[int, ...]) -> np.ndarray:
        size = prod(shape) * self.dtype.itemsize
        require_room(size)
        raw = np.empty(size, np.uint8)
        self._file.seek(self._offset + first_row * self._row_bytes)
        for start in range(0, size, CHUNK_BYTES):
            piece = raw[start : start + CHUNK_BYTES]
            if self._file.readinto(piece) != len(piece):  # type: ignore[attr-defined]
                raise FormatError("an array in it is cut short", "Copy or save the file again.")
        return raw.view(self.dtype).reshape(shape)


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    major, minor = npy_format.read_magic(file)
    if not 1 <= major <= 3:
        raise FormatError(
            f"its .npy version is {major}.{minor}, and echoform knows 1 to 3", "Save it again."
        )
    # NumPy sets aside as many bytes as the header claims, so it gets to see only a bounded copy.
    start, head = file.tell(), BytesIO(file.read(_MOST_HEADER_BYTES))
    read = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
    header = read(head)
    file.seek(start + head.tell())
    return header


def open_npy(path: Path) -> NpyArray:
    return NpyArray(path.open("rb"), path.stat().st_size, path)


def open_npz(path: Path) -> tuple[str | None, dict[str, stored.Array]]:
    """The header, if echoform wrote the file, and the arrays."""
    with zipfile.ZipFile(path) as archive:  # an open member keeps the file open
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        if not members:
            remedy = "Unpack it first. If it is a spreadsheet, save it as CSV."
            raise FormatError("it is a zip archive without arrays", remedy)
        most = path.stat().st_size * _MOST_DEFLATED
        arrays: dict[str, stored.Array] = {
            member.filename.removesuffix(".npy"): NpyArray(
                archive.open(member), min(member.file_size, most)
            )
            for member in members
        }
    header = arrays.pop(stored.HEADER_NAME, None)
    return None if header is None else str(header[()]), arrays


def write_npz(capture: Capture | Source, path: Path) -> None:
    source = as_source(capture)
    with zipfile.ZipFile(path, "w") as archive, ExitStack() as stack:
        # An archive takes one member at a time, so the smaller arrays wait in temporary files.
        outputs: dict[str, IO[bytes]] = {}
        for chunk in source.chunks():
            arrays = stored.growing_arrays(chunk)
            if not outputs:
                fixed = {stored.HEADER_NAME: np.array(stored.header_of(chunk))}
                for name, values in (fixed | stored.fixed_arrays(chunk)).items():
                    with archive.open(f"{name}.npy", "w") as member:
                        np.save(member, values)
                for name, values in arrays.items():
                    outputs[name] = (
                        stack.enter_context(archive.open(f"{name}.npy", "w", force_zip64=True))
                        if name == chunk.SAMPLES
                        else stack.enter_context(TemporaryFile(dir=path.parent))
                    )
                    shape = (len(source), *values.shape[1:])
                    header = {"descr": values.dtype.str, "fortran_order": False, "shape": shape}
                    npy_format.write_array_header_1_0(outputs[name], header)
            for name, values in arrays.items():
                outputs[name].write(values.tobytes())
        outputs.pop(chunk.SAMPLES).close()
        for name, waiting in outputs.items():
            waiting.seek(0)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                shutil.copyfileobj(waiting, member)
