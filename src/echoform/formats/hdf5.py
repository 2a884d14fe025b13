"""Echoform's own capture file, and the arrays in other HDF5 files."""

from pathlib import Path

import h5py
import numpy as np

from echoform.capture import Capture, compact
from echoform.errors import FormatError
from echoform.formats import stored
from echoform.formats.source import Source, as_source, split_parts

_STORAGE_CHUNK_BYTES = 256 << 10
_MAX_TEXT_BYTES = 32
_SWMR_WRITER_FLAG = 4


class Writer:
    """Appends rows to a new file. Every dataset is made first, so `file.swmr_mode` may be set."""

    def __init__(self, file: h5py.File, like: Capture, part_type: np.dtype, expected_rows: int):
        self.file, self._part_type, self._length = file, part_type, 0
        file.attrs[stored.HEADER_NAME] = stored.header_of(like)
        file.update(stored.fixed_arrays(like))
        for name, values in self._encode(like.take(slice(0))).items():
            row_shape = values.shape[1:]
            fitting = _STORAGE_CHUNK_BYTES // (int(np.prod(row_shape)) * values.itemsize)
            file.create_dataset(
                name,
                (0, *row_shape),
                values.dtype,
                maxshape=(None, *row_shape),
                chunks=(max(1, min(fitting, expected_rows)), *row_shape),
                fillvalue=True if name == "valid" else None,
                # Rows are written once, and a cache would only copy them.
                rdcc_nbytes=1,
            )

    def append(self, chunk: Capture) -> None:
        start, self._length = self._length, self._length + len(chunk)
        for name, values in self._encode(chunk).items():
            dataset = self.file[name]
            dataset.resize(self._length, axis=0)
            if name != "valid" or not compact(values).all():  # unwritten rows take no space
                dataset[start:] = values
            if self.file.swmr_mode:
                dataset.flush()

    def _encode(self, chunk: Capture) -> dict[str, np.ndarray]:
        arrays = stored.growing_arrays(chunk)
        if np.iscomplexobj(chunk.samples):
            arrays[chunk.SAMPLES] = split_parts(chunk.samples).astype(self._part_type, copy=False)
        return {name: _as_bytes(name, values) for name, values in arrays.items()}


def write(capture: Capture | Source, path: Path) -> None:
    """Write to `path` itself; wrap it in `echoform.files.writing` to make that atomic."""
    source = as_source(capture)
    with h5py.File(path, "w", libver=("v110", "v110")) as file:
        writer = None
        for chunk in source.chunks():
            if writer is None:
                is_complex = np.iscomplexobj(chunk.samples)
                part_type = source.part_type() if is_complex else chunk.samples.dtype
                writer = Writer(file, chunk, part_type, len(source))
            writer.append(chunk)


def open_arrays(path: Path) -> tuple[str | None, dict[str, stored.Array]]:
    """The header, if echoform wrote the file, and the datasets, which keep the file open."""
    with path.open("rb") as raw:
        superblock = raw.read(12)
    # SWMR mode opens a file that is still being written, but would not notice one that was cut.
    is_growing = superblock[8:9] == b"\3" and bool(superblock[11] & _SWMR_WRITER_FLAG)
    file = h5py.File(path, "r", swmr=is_growing, rdcc_nbytes=0)
    header = file.attrs.get(stored.HEADER_NAME)
    arrays = datasets(file)
    if header is not None and "valid" in arrays and not arrays["valid"].id.get_storage_size():
        del arrays["valid"]
    return header, arrays


def datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    """Every dataset whose values are in this file: links to other files are not followed."""
    found = {}

    def visit(name: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and item.shape and not (item.external or item.is_virtual):
            found[name] = item

    file.visititems(visit)
    return found


def _as_bytes(name: str, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "U":
        return values
    if len(values) > 1 and (values == values[0]).all():
        return np.repeat(_as_bytes(name, values[:1]), len(values), axis=0)
    names, which = np.unique(values, return_inverse=True)
    encoded = np.strings.encode(names, "utf-8")
    if (np.strings.str_len(encoded) > _MAX_TEXT_BYTES).any():
        raise FormatError(f"a {name} is longer than {_MAX_TEXT_BYTES} bytes", "Shorten it.")
    return encoded.astype(f"S{_MAX_TEXT_BYTES}")[which]
