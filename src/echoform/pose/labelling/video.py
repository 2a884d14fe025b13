"""A take's video: its pictures, upright, and the times that the file gives them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from echoform.errors import EchoformError, FormatError
from echoform.files import writing
from echoform.formats.stored import CLOCK_TAG

SUFFIXES = (".mkv", ".mp4", ".mov", ".avi", ".webm")
_THUMBNAIL = 160, 120
_NOISE = 4  # grey levels that a thumbnail's pixel may change by without anything moving
_TICK = Fraction(1, 1000)
_REMEDY = "Give the video as the camera wrote it."


def video_in(folder: Path) -> Path:
    found = sorted(p for p in folder.glob("[!.]*") if p.suffix.lower() in SUFFIXES)
    if len(found) != 1:
        names = ", ".join(path.name for path in found) or "none"
        cause = f"labelling needs one video, and this take has {names}"
        raise EchoformError(cause, "Name it with --video.", folder)
    return found[0]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with av.open(f"file:{path}") as container:  # never a URL
            if not container.streams.video:
                raise FormatError("it holds no video", _REMEDY, path)
            yield container
    except av.FFmpegError as error:
        raise FormatError(f"it is no readable video ({error.strerror})", _REMEDY, path) from None


def _upright(frame: Any) -> np.ndarray:
    """Phones store pictures as the sensor lies, and note the turn."""
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90))


def _change(before: np.ndarray, after: np.ndarray) -> float:
    """How much of the picture changed, apart from exposure and noise."""
    gain = np.median((after[::4, ::4] + 1) / (before[::4, ::4] + 1))
    return float((abs(after - gain * before) - _NOISE).clip(0).mean())


@dataclass(frozen=True)
class Video:
    path: Path
    time: np.ndarray  # [frame], seconds on the file's own clock
    change: np.ndarray  # [frame - 1], from each frame to the next
    size: tuple[int, int]
    clock_start: float | None  # of the capture that it was recorded with

    @classmethod
    def scan(cls, path: Path) -> Video:
        time, change, before, size = [], [], None, (0, 0)
        with _opened(path) as container:
            tag = container.metadata.get(CLOCK_TAG)
            shrink = av.video.reformatter.VideoReformatter().reformat
            for frame in container.decode(video=0):
                thumbnail = shrink(frame, *_THUMBNAIL, "gray", interpolation="AREA")
                small = thumbnail.to_ndarray().astype(np.float32)
                if before is None:
                    height, width, _ = _upright(frame).shape
                    size, stored = (width, height), (frame.width, frame.height)
                elif (frame.width, frame.height) != stored:
                    raise FormatError("its pictures change size", "Split it there.", path)
                else:
                    change.append(_change(before, small))
                time.append(np.nan if frame.time is None else frame.time)
                before = small
        if len(time) < 2:
            raise FormatError("it has fewer than two frames", _REMEDY, path)
        if not (np.diff(time) >= 0).all() or time[0] == time[-1]:
            raise FormatError("its frames have no times, or times that go back", _REMEDY, path)
        try:
            return cls(path, np.array(time), np.array(change), size, float(tag) if tag else None)
        except ValueError:
            raise FormatError(f"its tag {CLOCK_TAG} is no number", _REMEDY, path) from None

    def pictures(self, frames: np.ndarray) -> Iterator[np.ndarray]:
        """These frames, which ascend, as RGB uint8 [y, x, 3]."""
        wanted = set(frames.tolist())
        with _opened(self.path) as container:
            decoded = zip(
                range(max(wanted, default=-1) + 1), container.decode(video=0), strict=False
            )
            yield from (_upright(frame) for number, frame in decoded if number in wanted)


def write_video(
    path: Path, times: np.ndarray, pictures: Iterable[np.ndarray], clock_start: float | None = None
) -> None:
    """H.264 in Matroska. With `clock_start` it says, as `record` does, whose clock it shares."""
    with writing(path, force=True) as draft, av.open(f"file:{draft}", "w", "matroska") as file:
        if clock_start is not None:
            file.metadata[CLOCK_TAG] = repr(clock_start)
        stream = file.add_stream("libx264", 20, {"preset": "ultrafast", "crf": "20"})
        codec = stream.codec_context
        codec.pix_fmt, codec.time_base = "yuv420p", _TICK
        convert = av.video.reformatter.VideoReformatter().reformat
        for time, picture in zip(times, pictures, strict=True):
            frame = convert(av.VideoFrame.from_ndarray(picture, "rgb24"), format="yuv420p")
            if not codec.is_open:
                codec.width, codec.height = frame.width, frame.height
            frame.pts, frame.time_base = round(time / _TICK), _TICK
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
