"""Recording folders of Infineon's Radar Fusion GUI and ifxdaq."""

import json
import os
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from math import prod
from pathlib import Path

import numpy as np

from echoform.capture import FmcwCapture, FmcwRadio
from echoform.errors import FormatError
from echoform.formats.chirps import read_chirp_settings
from echoform.formats.npy import open_npy
from echoform.formats.records import CUT_SHORT
from echoform.formats.source import SlicedSource
from echoform.options import ReadOptions

FORMAT = "infineon"
SAMPLES = "radar.npy"
_COMPANIONS = (
    "config.json",
    "meta.json",
    "format.version",
    "radar_timestamp.csv",
    "temperature.npy",
    "temperature_timestamp.csv",
)
_MOST_FOLDERS_SEARCHED = 2000


def belongs_to_recording(path: Path) -> bool:
    if path.name == SAMPLES:
        return path.with_name("config.json").is_file()
    return path.name in _COMPANIONS and (
        path.with_name(SAMPLES).is_file() or any(path.parent.glob(f"*/{SAMPLES}"))
    )


def open_recording(path: Path, options: ReadOptions) -> SlicedSource:
    folder = _sensor_folder(path if path.is_dir() else path.parent)
    _check_version(folder)
    config = options.config or folder / "config.json"
    if not Path(config).exists():
        raise FormatError(
            "it lacks config.json", "Name the radar's settings with --config.", folder
        )
    settings = read_chirp_settings(config)
    array = open_npy(folder / SAMPLES)
    if len(array.shape) != 4 or array.dtype.kind not in "iuf" or not prod(array.shape):
        raise FormatError(
            f"{SAMPLES} holds {array.dtype} of shape {array.shape}",
            "It has to hold at least one whole frame, on the axes frame, rx, chirp, sample.",
        )
    radio = _with_sensor_details(settings.radio_for(array.shape[1:]), folder, array.dtype)
    clock, notes = _clock(folder, array.shape[0], radio)

    def load(rows: slice) -> FmcwCapture:
        return FmcwCapture(
            array[rows],
            clock[rows] - clock[0],
            radio,
            {CUT_SHORT: array.missing_rows} if array.missing_rows else {},
            clock_start=float(clock[0]),
            notes=settings.notes + notes,
        )

    return SlicedSource(FORMAT, len(clock), prod(array.shape[1:]) * array.dtype.itemsize, load)


def _sensor_folder(top: Path) -> Path:
    if (top / SAMPLES).is_file():
        return top
    walk = os.walk(top)
    found = sorted(
        Path(at) for at, _, files in islice(walk, _MOST_FOLDERS_SEARCHED) if SAMPLES in files
    )
    if next(walk, None):
        raise FormatError(
            f"it has more than {_MOST_FOLDERS_SEARCHED:,} folders to search",
            "Name the recording's own.",
        )
    if not found:
        raise FormatError(
            f"it is a folder without an Infineon recording ({SAMPLES})", "Name the capture file."
        )
    if len(found) > 1:
        names = ", ".join(str(folder.relative_to(top)) for folder in found[:8])
        raise FormatError(f"it holds {len(found)} recordings: {names}", "Name one of them.")
    return found[0]


def _check_version(folder: Path) -> None:
    with suppress(FileNotFoundError):
        version = (folder / "format.version").read_text("utf-8-sig", "replace").strip()
        if not version.startswith("1."):
            raise FormatError(
                f"its format version is {version[:20]!r}, and echoform knows version 1",
                f"Read {SAMPLES} as a plain array, with --axes and --config.",
            )


def _with_sensor_details(radio: FmcwRadio, folder: Path, sample_type: np.dtype) -> FmcwRadio:
    """The sensor's own meta.json. The one above it names the user and host, and is left alone."""
    bits, device = 12, radio.device
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, OverflowError):
        meta = json.loads((folder / "meta.json").read_bytes())
        device, bits = f"Infineon {meta['description']}", min(int(meta["adc_resolution"]), 32)
    limits = None if sample_type.kind == "f" else (0, 2**bits - 1)
    return replace(radio, device=device, adc_limits=limits)


def _clock(folder: Path, frames: int, radio: FmcwRadio) -> tuple[np.ndarray, tuple[str, ...]]:
    nominal = np.arange(frames) * (radio.frame_period or 0.0)
    path = folder / "radar_timestamp.csv"
    if not path.exists():
        return nominal, ()
    with suppress(ValueError):
        seconds = np.array(path.read_text("utf-8-sig").split()[:frames], float)
        if len(seconds) == frames and (np.abs(seconds) < 2**32).all():
            return seconds, ()
    return nominal, (f"{path.name} lacks a time for each frame; times follow the frame period.",)
