"""An HDF5 capture that can be read after every append, whatever becomes of its writer.

In SWMR mode, HDF5 orders its writes so that the file is never inconsistent. It cannot add or
reshape a dataset then, so packets with more antennas or subcarriers move to a wider copy.
"""

import errno
import os
import shutil
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from echoform.capture import Capture
from echoform.files import writing
from echoform.formats import hdf5, stored
from echoform.formats.source import Source, smallest_part_type
from echoform.joining import on_axes_of, same_axes

RESERVE_BYTES = 8 << 20  # left free, so that the file can be closed in good order
_ROWS_A_CHUNK = 512
_COPYING_SECONDS = 0.1  # in each append


class GrowingFile:
    """Writing raises an `OSError` when the disk is full. What was appended before stays."""

    def __init__(self, path: Path, first: Capture, force: bool):
        self.path = path
        self._writer: hdf5.Writer | None = None
        self._like, self._part_type = first.take(slice(0)), _part_type(first, np.dtype(np.int8))
        self._copy: Generator[bool] | None = None
        self._backlog: list[Capture] = []  # since the copy was begun
        with self._draft(force) as writer:
            writer.append(first)
        self._open()

    def append(self, chunk: Capture) -> None:
        """The axes of `chunk` hold those of all earlier ones."""
        self._require_room(2 * chunk.samples.nbytes)
        part_type = _part_type(chunk, self._part_type)
        if part_type != self._part_type or not same_axes(chunk, self._like):
            self._stop_copying()
            self._copy = self._widen()
        self._like, self._part_type = chunk.take(slice(0)), part_type
        if not self._copy:
            self._write(chunk)
            return
        # Until the copy has caught up, the old file gets the packets that it can hold.
        self._backlog.append(chunk)
        if _part_type(chunk, self._file_part_type) == self._file_part_type:
            self._write(on_axes_of(chunk, self._file_like))
        until = time.monotonic() + _COPYING_SECONDS
        while next(self._copy, False) and time.monotonic() < until:
            pass

    def rename(self, path: Path) -> None:
        self.close()
        self.path = self.path.replace(path)
        self._open()

    def close(self) -> None:
        try:
            while self._writer and self._copy and next(self._copy, False):
                pass
        finally:
            self._stop_copying()
            self._close_file()

    def _write(self, chunk: Capture) -> None:
        writer, self._writer = self._writer, None
        if writer:
            with _giving_up_on_failure(writer.file):
                writer.update(chunk)
                writer.append(chunk)
        self._writer = writer

    def _open(self) -> None:
        # Straight into SWMR mode: a file that is open for plain writing does not survive a kill.
        access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
        access.set_libver_bounds(h5py.h5f.LIBVER_V110, h5py.h5f.LIBVER_V110)
        access.set_cache(0, 1, 0, 1.0)  # rows are written once
        flags = h5py.h5f.ACC_RDWR | h5py.h5f.ACC_SWMR_WRITE
        file = h5py.File(h5py.h5f.open(os.fsencode(self.path), flags, access))
        self._writer = hdf5.Writer(file, self._like, self._part_type, _ROWS_A_CHUNK)
        self._file_like, self._file_part_type = self._like, self._part_type
        self._earlier: Source | None = None

    def _close_file(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            _close(writer.file)

    @contextmanager
    def _draft(self, force: bool) -> Iterator[hdf5.Writer]:
        with writing(self.path, force) as draft:
            self._require_room(0)
            file = hdf5.create(draft)
            try:
                with _giving_up_on_failure(file):
                    writer = hdf5.Writer(file, self._like, self._part_type, _ROWS_A_CHUNK)
                    writer.allow_updates()
                    yield writer
            except GeneratorExit:  # a copy that is no longer wanted
                _close(file)
                raise
            _close(file)
            self._close_file()

    def _widen(self) -> Generator[bool]:
        if self._earlier is None and self._writer:
            file = self._writer.file
            header = hdf5.header_of(file) or ""
            self._earlier = stored.open_stored("hdf5", header, hdf5.datasets(file), None)
        return self._copying(self._earlier)

    def _copying(self, earlier: Source | None) -> Generator[bool]:
        with self._draft(force=True) as writer:
            for chunk in earlier.chunks() if earlier else ():
                self._require_room(2 * chunk.samples.nbytes)
                writer.append(on_axes_of(chunk, self._like))
                yield True
            for chunk in self._backlog:
                writer.append(on_axes_of(chunk, self._like))
            writer.update(self._like)
        self._copy, self._backlog = None, []
        self._open()

    def _stop_copying(self) -> None:
        copy, self._copy = self._copy, None
        if copy:
            copy.close()

    def _require_room(self, size: int) -> None:
        if shutil.disk_usage(self.path.parent).free < size + RESERVE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def _part_type(chunk: Capture, least: np.dtype) -> np.dtype:
    if not np.iscomplexobj(chunk.samples):
        return chunk.samples.dtype
    is_wide = (getattr(chunk.radio, "full_scale", None) or 0) > 127
    return np.result_type(least, smallest_part_type(chunk.samples), np.int16 if is_wide else least)


def _close(file: h5py.File) -> None:
    with _giving_up_on_failure(file):
        file.flush()
    file.close()


@contextmanager
def _giving_up_on_failure(file: h5py.File) -> Iterator[None]:
    """After a failed write, HDF5 would still describe the rows that it lost. So the file is left
    as a kill would leave it, and whatever else HDF5 has to say goes nowhere."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        with Path(os.devnull).open("r+b") as nowhere:
            os.dup2(nowhere.fileno(), file.id.get_vfd_handle())
        h5py.h5i.inc_ref(file.id)  # never close it: that would fail, and then crash
        raise OSError(getattr(error, "errno", None) or errno.EIO, str(error)) from None
