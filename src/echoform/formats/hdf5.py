"""Echoform's own capture file, and the arrays in other HDF5 files."""

import json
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
_UPDATED = ("radio", "skipped", "notes")


class Writer:
    """Appends rows to a file. Every dataset is made first, so the file may be in SWMR mode."""

    def __init__(self, file: h5py.File, like: Capture, part_type: np.dtype, expected_rows: int):
        """Lays out a new file, or goes on with one that was laid out like this."""
        self.file, self._part_type = file, part_type
        # They stay open: closing one writes, and HDF5 does not survive a close that fails.
        self._datasets = datasets(file)
        if not self._datasets:
            self._lay_out(like, expected_rows)
        self._length = len(self._datasets["time"])
        self._header = json.loads(header_of(file) or "")

    def _lay_out(self, like: Capture, expected_rows: int) -> None:
        self.file.attrs[stored.HEADER_NAME] = stored.header_of(like)
        for name, values in stored.fixed_arrays(like).items():
            self._datasets[name] = self.file.create_dataset(name, data=values)
        for name, values in self._encode(like.take(slice(0))).items():
            row_shape = values.shape[1:]
            fitting = _STORAGE_CHUNK_BYTES // (int(np.prod(row_shape)) * values.itemsize)
            self._datasets[name] = self.file.create_dataset(
                name,
                (0, *row_shape),
                values.dtype,
                maxshape=(None, *row_shape),
                chunks=(max(1, min(fitting, expected_rows)), *row_shape),
                fillvalue=True if name == "valid" else None,
            )

    def append(self, chunk: Capture) -> None:
        start, self._length = self._length, self._length + len(chunk)
        for name, values in self._encode(chunk).items():
            dataset = self._datasets[name]
            dataset.resize(self._length, axis=0)
            if name != "valid" or not compact(values).all():  # unwritten rows take no space
                dataset[start:] = values
            if self.file.swmr_mode:
                dataset.flush()

    def allow_updates(self) -> None:
        self._datasets[stored.UPDATES_NAME] = self.file.create_dataset(
            stored.UPDATES_NAME, (0,), "u1", maxshape=(None,), chunks=(4096,)
        )

    def update(self, like: Capture) -> None:
        """Add what has changed in the header. SWMR cannot rewrite the attribute itself."""
        header = json.loads(stored.header_of(like))
        if changed := {key: header[key] for key in _UPDATED if header[key] != self._header[key]}:
            self._header |= changed
            line, dataset = f"{json.dumps(changed)}\n".encode(), self._datasets[stored.UPDATES_NAME]
            dataset.resize(len(dataset) + len(line), axis=0)
            dataset[-len(line) :] = np.frombuffer(line, np.uint8)
            dataset.flush()

    def _encode(self, chunk: Capture) -> dict[str, np.ndarray]:
        arrays = stored.growing_arrays(chunk)
        if np.iscomplexobj(chunk.samples):
            arrays[chunk.SAMPLES] = split_parts(chunk.samples).astype(self._part_type, copy=False)
        return {name: _as_bytes(name, values) for name, values in arrays.items()}


def create(path: Path) -> h5py.File:
    # Rows are written once, and a cache would only copy them.
    return h5py.File(path, "w", libver=("v110", "v110"), rdcc_nbytes=0)


def write(capture: Capture | Source, path: Path) -> None:
    """Write to `path` itself; wrap it in `echoform.files.writing` to make that atomic."""
    source = as_source(capture)
    with create(path) as file:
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
    # While a file grows, a dataset keeps the length at which it was opened. Time is the shortest.
    first = {"time": file["time"]} if is_growing and stored.HEADER_NAME in file.attrs else {}
    header, arrays = header_of(file), datasets(file) | first
    if header is not None and "valid" in arrays and not arrays["valid"].id.get_storage_size():
        del arrays["valid"]
    return header, arrays


def header_of(file: h5py.File) -> str | None:
    """With the updates that a recording has added."""
    text = file.attrs.get(stored.HEADER_NAME)
    if text is None or stored.UPDATES_NAME not in file:
        return text
    header = json.loads(text)
    for line in datasets(file)[stored.UPDATES_NAME][:].tobytes().splitlines():
        header |= json.loads(line)
    return json.dumps(header)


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
