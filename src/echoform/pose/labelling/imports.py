"""Results that other programs made from the video's frames."""

import base64
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from echoform.errors import EchoformError, FormatError, MismatchError
from echoform.pose.coco_reading import read_json
from echoform.pose.labelling.labeller import Labeller
from echoform.pose.labelling.video import Video
from echoform.pose.labels import People
from echoform.sim.body import KEYPOINTS
from echoform.sim.chart import OFFICIAL_CHART

_REMEDY = "Give a dump of apply_net.py, DensePose result JSON or COCO keypoint results."
_DUMPED_CLASSES = ("DensePoseChartResult", "DensePoseChartResultWithConfidences")
_VALUES = 3 * len(KEYPOINTS)
_OVERHANG = 0.25  # of the picture's side; boxes that reach farther out are of other pictures


@dataclass(frozen=True)
class _Found:
    box: np.ndarray  # by its corners
    score: float
    keypoints: np.ndarray | None
    iuv: Callable[[], np.ndarray] | None  # decoded only if its frame is used


_Images = dict[int, list[_Found]]


class _Result(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    image_id: int | str
    category_id: int = 1
    score: float
    bbox: tuple[float, float, float, float] | None = None
    keypoints: Annotated[list[float], Field(min_length=_VALUES, max_length=_VALUES)] | None = None
    uv_data: str | None = None
    uv_chart: str = OFFICIAL_CHART


def is_json(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(256).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] in (b"[", b"{")


def imported(path: Path, first_image: int | None = None, name: str | None = None) -> Labeller:
    """`first_image` is the number of the picture that is the video's first frame."""
    kind, chart, images = _read_json(path) if is_json(path) else _read_dump(path)
    everyone = [found for image in images.values() for found in image]
    if not everyone:
        raise FormatError("it holds no person", _REMEDY, path)
    numbers = np.array(sorted(images))
    step = int(np.gcd.reduce(np.diff(numbers), initial=0)) or 1
    if is_json(path):  # it leaves out pictures of nobody
        numbers = np.arange(numbers[0], numbers[-1] + 1, step) if np.ptp(numbers) < 1e7 else numbers

    def first(video: Video) -> int:
        return _first_image(numbers, step, len(video.time), first_image, path)

    def frames(video: Video) -> np.ndarray:
        boxes, size = np.array([found.box for found in everyone]), np.tile(video.size, 2)
        if (abs(boxes / size - 0.5) > 0.5 + _OVERHANG).any() or boxes.max() <= 2:
            cause = "its boxes are not in the pixels of the video, {} x {}".format(*video.size)
            raise MismatchError(cause, "Label the frames at their own size.", path)
        return numbers - first(video)

    def people(video: Video, frames: np.ndarray) -> Iterator[People]:
        for number in (frames + first(video)).tolist():
            try:
                yield _people(images.get(number, []))
            except (OSError, ValueError, AttributeError, Image.DecompressionBombError) as error:
                cause = f"picture {number} has an IUV map that cannot be read ({error})"
                raise FormatError(cause, _REMEDY, path) from None

    has_keypoints = any(found.keypoints is not None for found in everyone)
    return Labeller(kind, path, chart, has_keypoints, people, frames, name=name)


def _first_image(numbers: np.ndarray, step: int, count: int, given: int | None, path: Path) -> int:
    """Tools count from 0 or 1. Only numbers that span the video show that none was skipped."""
    low, high = numbers[0], numbers[-1]
    fitting = [n for n in ((0, 1) if given is None else (given,)) if n <= low and high < n + count]
    stated = f"its pictures are numbered {low} to {high}, and the video has {count} frames"
    if not fitting:
        remedy = "Number the video's own frames, with none repeated: see docs/labelling.md."
        raise MismatchError(stated, remedy, path)
    if given is None and (len(fitting) > 1 or high - low < count - 2 * step):
        remedy = "If they are numbers of its frames, give the first frame's as --first-image."
        raise EchoformError(stated, remedy, path)
    return fitting[0]


def _people(found: list[_Found]) -> People:
    if not found:
        return People.nobody()
    unseen, maps = np.zeros((len(KEYPOINTS), 3)), np.empty(len(found), object)
    for row, person in enumerate(found):
        maps[row] = person.iuv() if person.iuv else np.zeros((1, 1, 3), np.uint8)
        if maps[row][..., 0].max() > 24:
            raise ValueError("its first channel holds no body parts")
    return People(
        np.zeros(len(found), int),
        np.array([person.box for person in found]),
        np.array([unseen if p.keypoints is None else p.keypoints for p in found]),
        np.array([person.score for person in found]),
        maps if any(person.iuv for person in found) else None,
    )


def _number(image: int | str, path: Path) -> int:
    """A picture's id, or the last number in its file's name."""
    digits = re.findall(r"\d+", PureWindowsPath(str(image)).stem)
    if not digits or len(digits[-1]) > 15:
        cause = f"the picture {image!r} has no frame's number in its name"
        raise FormatError(cause, "Name them such as 000001.png.", path)
    return int(digits[-1])


def _read_json(path: Path) -> tuple[str, str | None, _Images]:
    results = read_json(path, list[_Result], _REMEDY)
    images: _Images = {}
    for result in results:
        found = images.setdefault(_number(result.image_id, path), [])
        if result.category_id != 1:
            continue
        keypoints = None if result.keypoints is None else np.reshape(result.keypoints, (-1, 3))
        if keypoints is not None and not keypoints[:, 2].any():  # COCO's tools ignore the flags
            keypoints[:, 2] = keypoints[:, :2].any(1)
        if (box := _box(result, keypoints)) is None:
            if keypoints is None:
                raise FormatError("a result has neither bbox nor keypoints", _REMEDY, path)
            continue
        iuv = partial(_from_png, result.uv_data) if result.uv_data else None
        found.append(_Found(box, result.score, keypoints, iuv))
    if len({result.image_id for result in results}) > len(images):
        raise FormatError("two pictures have the same number", "Import one take's.", path)
    charts = {result.uv_chart for result in results if result.uv_data}
    if len(charts) > 1:
        raise FormatError("its maps are in several UV charts", "Import one model's.", path)
    kind = "DensePose result JSON" if charts else "COCO keypoint results"
    return kind, min(charts, default=None), images


def _box(result: _Result, keypoints: np.ndarray | None) -> np.ndarray | None:
    """Keypoint results need have none. The keypoints' own is widened to take in head and feet."""
    if result.bbox:
        x, y, width, height = result.bbox
        return np.array([x, y, x + width, y + height])
    if keypoints is None or len(shown := keypoints[keypoints[:, 2] > 0, :2]) < 2:
        return None
    margin = 0.07 * np.ptp(shown, axis=0).max()
    return np.r_[shown.min(0) - margin, shown.max(0) + margin]


def _from_png(text: str) -> np.ndarray:
    return np.asarray(
        Image.open(io.BytesIO(base64.b64decode(text)), formats=["PNG"]).convert("RGB")
    )


def _from_tensors(result: Any) -> np.ndarray:
    uv = (255 * result.uv.numpy()).clip(0, 255)
    return np.dstack([result.labels.numpy(), *uv]).astype(np.uint8)


def _read_dump(path: Path) -> tuple[str, str | None, _Images]:
    """PyTorch builds only tensors, and empty stand-ins for DensePose's classes."""
    import torch

    module = "densepose.structures.chart_result"
    stand_ins: Any = [(type(name, (), {}), f"{module}.{name}") for name in _DUMPED_CLASSES]
    images: _Images = {}
    try:
        with torch.serialization.safe_globals(stand_ins), path.open("rb") as file:
            entries = torch.load(file, "cpu", weights_only=True)
        for entry in entries:
            boxes, scores = entry["pred_boxes_XYXY"].numpy(), entry["scores"].tolist()
            if not np.isfinite(boxes).all():
                raise ValueError
            people = zip(boxes, scores, entry.get("pred_densepose") or [], strict=True)
            images[_number(entry["file_name"], path)] = [
                _Found(box, score, None, partial(_from_tensors, maps))
                for box, score, maps in people
            ]
    except EchoformError:
        raise
    except Exception:  # damaged pickles raise errors of nearly every kind
        cause = "it is not JSON, nor a whole dump of a chart-based DensePose model by torch.save"
        raise FormatError(cause, _REMEDY, path) from None
    if len(images) < len(entries):
        raise FormatError("two pictures have the same number", "Import one take's.", path)
    return "DensePose apply_net.py dump", OFFICIAL_CHART, images
