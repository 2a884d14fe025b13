"""A capture as a header and named arrays: what echoform's HDF5, NPZ and MAT files all hold."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from math import prod
from typing import Any, Protocol

import numpy as np

from echoform.capture import (
    Capture,
    CirCapture,
    CirRadio,
    FmcwCapture,
    FmcwRadio,
    WifiCapture,
    WifiRadio,
)
from echoform.errors import FormatError
from echoform.formats.source import SlicedSource, join_parts

# In a video, this tag equals the `clock_start` of the capture that it was recorded with.
CLOCK_TAG = "ECHOFORM_CLOCK_START"
VERSION = 1
HEADER_NAME, UPDATES_NAME = "echoform", "echoform_updates"
_KINDS: dict[str, tuple[Any, Any]] = {
    WifiCapture.KIND: (WifiCapture, WifiRadio),
    FmcwCapture.KIND: (FmcwCapture, FmcwRadio),
    CirCapture.KIND: (CirCapture, CirRadio),
}


class Array(Protocol):
    """An array that may still be on disk."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, index: Any, /) -> np.ndarray: ...


def header_of(capture: Capture) -> str:
    """JSON with everything but the arrays."""
    header = {
        "version": VERSION,
        "kind": capture.KIND,
        "axes": capture.AXES,
        "radio": asdict(capture.radio),
        "simulated": capture.simulated,
        "clock_start": capture.clock_start,
        "skipped": capture.skipped,
        "notes": capture.notes,
        "shape": capture.samples.shape[1:],
        "fields": {name: values.shape[1:] for name, values in capture.fields.items()},
    }
    return json.dumps(header, default=lambda number: number.tolist())


def fixed_arrays(capture: Capture) -> dict[str, np.ndarray]:
    return {"subcarriers": capture.subcarriers} if isinstance(capture, WifiCapture) else {}


def growing_arrays(capture: Capture) -> dict[str, np.ndarray]:
    """The arrays with one entry a row. Time is last, so a row with a time is complete."""
    for name in capture.fields:
        if not (name.isascii() and name.isidentifier() and name[0] != "_") or name in (
            HEADER_NAME,
            UPDATES_NAME,
            "subcarriers",
            *capture.row_arrays(),
        ):
            raise FormatError(f"a field named {name!r} cannot be stored", "Rename it.")
    return capture.fields | capture.row_arrays()


def open_stored(
    format: str, header_text: str, arrays: Mapping[str, Array], carrier: float | None
) -> SlicedSource:
    header = json.loads(header_text)
    if header["version"] != VERSION:
        raise FormatError(
            f"it is an echoform capture of version {header['version']}, "
            f"and this echoform reads version {VERSION}",
            "Upgrade echoform.",
        )
    capture_type, radio_type = _KINDS[header["kind"]]
    radio = radio_type(
        **{k: tuple(v) if isinstance(v, list) else v for k, v in header["radio"].items()}
    )
    if capture_type is WifiCapture and radio.carrier is None and "carrier" not in header["fields"]:
        radio = replace(radio, carrier=carrier)
    shape = tuple(header["shape"])
    field_shapes = {name: tuple(sizes) for name, sizes in header["fields"].items()}
    samples = arrays[capture_type.SAMPLES]
    row_bytes = sum(
        prod(arrays[name].shape[1:]) * arrays[name].dtype.itemsize for name in field_shapes
    ) + prod(samples.shape[1:4]) * max(samples.dtype.itemsize, 8)

    def rows_of(name: str, rows: slice, row_shape: tuple[int, ...]) -> np.ndarray:
        values = arrays[name][rows]
        if name == capture_type.SAMPLES and values.ndim == 5:
            values = join_parts(values)
        if values.dtype.kind == "S":
            width = f"U{values.dtype.itemsize}"
            is_ascii = values.tobytes().isascii()  # then the cast is many times faster
            values = (values if is_ascii else np.strings.decode(values, "utf-8")).astype(width)
        # MATLAB drops trailing axes of length one, and gives a vector two axes.
        return np.ascontiguousarray(values).reshape(rows.stop - rows.start, *row_shape)

    def load(rows: slice) -> Capture:
        wifi = {}
        if capture_type is WifiCapture:
            wifi["subcarriers"] = arrays["subcarriers"][: shape[0] + 1].ravel()
            if "valid" in arrays:
                wifi["valid"] = rows_of("valid", rows, shape)
        return capture_type(
            rows_of(capture_type.SAMPLES, rows, shape),
            rows_of("time", rows, ()),
            radio=radio,
            skipped={str(reason): int(count) for reason, count in header["skipped"].items()},
            simulated=bool(header["simulated"]),
            fields={name: rows_of(name, rows, sizes) for name, sizes in field_shapes.items()},
            clock_start=float(header["clock_start"]),
            notes=tuple(map(str, header["notes"])),
            **wifi,
        )

    return SlicedSource(format, arrays["time"].shape[0], row_bytes, load)
