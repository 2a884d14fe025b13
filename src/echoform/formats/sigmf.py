"""SigMF recordings of 802.11ad or 802.11ay preambles, correlated into impulse responses."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from echoform.capture import CirCapture, CirRadio
from echoform.dsp import golay
from echoform.errors import EchoformError, FormatError
from echoform.formats.records import CUT_SHORT
from echoform.formats.source import CHUNK_BYTES, SlicedSource
from echoform.options import ReadOptions

FORMAT = "sigmf"
TRANSMITTERS = "echoform:transmitters"
_META, _DATA = ".sigmf-meta", ".sigmf-data"
_LENGTHS = {golay.CHIP_RATE * channels: 128 * channels for channels in (1, 2, 4)}


def belongs_to_recording(path: Path) -> bool:
    """SigMF's samples have no header, and its specification fixes the files' names."""
    return path.name.endswith((_META, _DATA, ".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"))


def open_recording(path: Path, options: ReadOptions) -> SlicedSource:
    with _as_format_error():
        recording = _open(path)
        receivers, count = int(recording.num_channels), int(recording.sample_count)
        rate = float(recording.get_global_field("core:sample_rate") or 0)
        segments = recording.get_captures() or [{"core:sample_start": 0}]
        carriers = {segment.get("core:frequency") for segment in segments} - {None}
        device = recording.get_global_field("core:hw")
        radio = CirRadio(
            float(min(carriers, default=options.carrier or CirRadio.carrier)),
            rate or golay.CHIP_RATE,
            None if device is None else str(device),
        )
        bounds = np.array([segment["core:sample_start"] for segment in segments], int)
        clocks = _segment_clocks(segments, bounds / radio.sample_rate)
    transmitters = options.transmitters or recording.get_global_field(TRANSMITTERS, 1)
    length = next((n for chips, n in _LENGTHS.items() if abs(rate / chips - 1) < 1e-4), None)
    if length is None or not recording.is_complex_data:
        found = f"{rate / 1e9:g} GS/s" if rate else "an unstated rate"
        raise FormatError(
            f"it holds {recording.get_global_field('core:datatype')} samples at {found}",
            "Echoform needs I/Q at one sample a chip: 1.76, 3.52 or 7.04 GS/s.",
        )
    if len(carriers) > 1:
        raise FormatError("its carrier changes", "Save each carrier as a recording of its own.")
    if not isinstance(transmitters, int) or transmitters < 1:
        raise FormatError(f"{TRANSMITTERS} is {transmitters!r}", "Give a whole number from 1.")

    def samples(start: int, stop: int) -> np.ndarray:
        return recording.read_samples(start, min(stop, count) - start).reshape(-1, receivers).T

    # Pieces overlap by two preambles, and each keeps the packets that begin in its own part.
    margin = 2 * (golay.STF_BLOCKS + golay.CEF_BLOCKS) * length
    step, packets = max(CHUNK_BYTES // 8 // receivers, 4 * margin), []
    for start in range(0, count, step):
        first = max(start - margin, 0)
        starts = first + golay.find_packets(samples(first, start + step + margin), length)
        packets += starts[(start <= starts) & (starts < start + step)].tolist()
    frames, spare = divmod(len(packets), transmitters)
    if not frames:
        raise FormatError(
            f"it holds {len(packets)} whole 802.11ad preambles, and a frame needs {transmitters}",
            "Check the recording's level, its datatype and the order of I and Q.",
        )
    turns = np.reshape(packets[: frames * transmitters], (frames, transmitters))
    _require_even_turns(turns, bool(spare))
    segment = np.maximum(np.searchsorted(bounds, turns[:, 0], "right") - 1, 0)
    time = clocks[segment] + (turns[:, 0] - bounds[segment]) / rate
    time = np.arange(frames) / options.rate if options.rate else time - time[0]
    assumed = f"It does not record its carrier. Assumed {radio.carrier / 1e9:g} GHz."

    def load(rows: slice) -> CirCapture:
        cir = [
            golay.impulse_response(samples(start, start + golay.CEF_BLOCKS * length), 0, length)
            for start in turns[rows].ravel().tolist()
        ]
        return CirCapture(
            np.reshape(cir, (-1, transmitters, receivers, length)),
            time[rows],
            radio,
            {CUT_SHORT: 1} if spare else {},
            notes=() if carriers or options.carrier else (assumed,),
        )

    return SlicedSource(FORMAT, frames, 8 * transmitters * receivers * length, load)


def _open(path: Path) -> Any:
    import sigmf  # its schema checker is slow to import

    if not path.name.endswith((_META, _DATA)):
        return sigmf.fromarchive(path)
    meta = path.with_suffix(_META)
    metadata = json.loads(meta.read_bytes())
    data = sigmf.sigmffile.get_dataset_filename_from_metadata(meta, metadata)
    if data is None:
        raise FormatError(f"its {_DATA} file is missing", "Keep the two files side by side.")
    return sigmf.SigMFFile(metadata, data)


@contextmanager
def _as_format_error() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except EchoformError, FileNotFoundError:
        raise
    except Exception as error:  # the package lets errors of many types through
        detail = str(error).partition("\n")[0]
        cause = f"this SigMF recording is cut short or damaged ({detail})"
        raise FormatError(cause, "Copy or save it again.") from error


def _segment_clocks(segments: list[dict[str, Any]], running: np.ndarray) -> np.ndarray:
    """Seconds at the start of each segment: a radar records in bursts, with gaps between."""
    if not all("core:datetime" in segment for segment in segments):
        return running
    stamps = np.array([segment["core:datetime"].rstrip("Z") for segment in segments], "M8[ns]")
    return (stamps - stamps[0]) / np.timedelta64(1, "s")


def _require_even_turns(turns: np.ndarray, has_spare: bool) -> None:
    """After a lost packet, every later one would be given to the wrong transmitter."""
    within, between = np.diff(turns), turns[1:, 0] - turns[:-1, -1]
    # Frames may come when they like, unless a packet is left over as well.
    suspects = (within, between) if has_spare else (within,)
    if any(gaps.size and gaps.max() > 1.5 * gaps.min() for gaps in suspects):
        raise FormatError(
            f"its packets do not come in even runs of {turns.shape[1]}",
            "One may be lost. Check --transmitters, or record again.",
        )
