"""Reading and writing captures."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from echoform import files
from echoform.capture import Capture
from echoform.errors import FormatError, blaming
from echoform.formats import detect, mat, npy
from echoform.formats.selection import select
from echoform.formats.source import Source
from echoform.options import ReadOptions

OUTPUT_SUFFIXES = (".h5", ".hdf5", ".npz", ".mat")


def read(path: str | PathLike[str], **options: Any) -> Any:
    """Read a whole capture: a `WifiCapture`, an `FmcwCapture` or a `CirCapture`.

    The format is found from the content. The options are those of `echoform.options.ReadOptions`.
    """
    return open_capture(path, **options).read()


def open_capture(path: str | PathLike[str], **options: Any) -> Source:
    """Open a capture of any size, to go through its `chunks()`."""
    return CaptureFile(Path(path), ReadOptions(**options))


def open_chosen(path: Path, options: ReadOptions, choice: Mapping[str, Any]) -> Source:
    """The packets that `WifiCapture.select(**choice)` keeps, at `options.carrier` if given."""
    return CaptureFile(path, options, {**choice, "carrier": options.carrier})


def write(capture: Capture | Source, path: str | PathLike[str], force: bool = False) -> None:
    """Write HDF5, NPZ or MAT, as the name says. The file appears whole or not at all."""
    from echoform.formats import hdf5  # h5py is slow to import

    path = Path(path)
    check_output(path, force)
    writer = {".npz": npy.write_npz, ".mat": mat.write_mat}.get(path.suffix.lower(), hdf5.write)
    with files.writing(path, force) as draft:
        writer(capture, draft)


def check_output(path: Path, force: bool) -> None:
    files.check_output(path, force, OUTPUT_SUFFIXES, "Name a .h5, .npz or .mat file.")


class CaptureFile(Source):
    """A source whose errors name its file."""

    def __init__(self, path: Path, options: ReadOptions, choice: Mapping[str, Any] | None = None):
        self._path, self.format = path, ""
        with self._blamed():
            self.format = options.format or detect.find_format(path, options)
            self._source = detect.open_source(path, self.format, options)
            self._source = select(self._source, choice or {})

    def __len__(self) -> int:
        with self._blamed():
            return len(self._source)

    def chunks(self) -> Iterator[Capture]:
        with self._blamed():
            yield from self._source.chunks()

    def read(self) -> Capture:
        with self._blamed():
            return self._source.read()

    def part_type(self) -> np.dtype:
        with self._blamed():
            return self._source.part_type()

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            with blaming(self._path):
                yield
        except MemoryError as error:
            remedy = "Go through it in pieces with `echoform.open_capture(path).chunks()`."
            raise FormatError("it does not fit in memory", remedy, self._path) from error
        except Exception as error:
            if isinstance(error, OSError) and error.filename:
                raise FormatError(str(error.strerror), "Check the path.", error.filename) from error
            if self.format not in (*detect.CONTAINERS, "infineon"):
                raise
            # h5py, zipfile, NumPy and SciPy raise errors of many types on a damaged file.
            cause = f"this {self.format} file is cut short or damaged ({error})"
            raise FormatError(cause, "Copy or save it again.", self._path) from error
