"""Reading labels.json: COCO or DensePose-COCO in which every image has a `time`."""

import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pycocotools import mask as run_lengths
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from scipy.ndimage import zoom

from echoform.errors import FormatError, first_problem
from echoform.pose.labels import DenseLabel, Labels, People, Surface, box_areas
from echoform.sim.body import KEYPOINTS
from echoform.sim.chart import OFFICIAL_CHART

_MAX_SIDE = 16384
LEAST_CONFIDENCE = 0.2  # detectors put theirs where COCO has the visibility
_Side = Annotated[int, Field(gt=0, le=_MAX_SIDE)]
_Pixel = Annotated[float, Field(ge=-_MAX_SIDE, le=_MAX_SIDE)]
# A data frame with an empty cell writes 1 as 1.0.
_Id = Annotated[str, BeforeValidator(lambda v: f"{v:.17g}" if isinstance(v, float) else v)]


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class _Image(_Record):
    id: int | str
    time: float
    width: _Side
    height: _Side


class _Category(_Record):
    id: _Id
    name: str
    keypoints: list[str] = []


class _Annotation(_Record):
    image_id: int | str
    category_id: _Id | None = None
    bbox: tuple[_Pixel, _Pixel, _Pixel, _Pixel]
    area: float | None = None
    iscrowd: bool = False
    keypoints: list[float] | None = None
    segmentation: Any = None
    dp_x: list[float] = []
    dp_y: list[float] = []
    dp_I: list[Annotated[int, Field(ge=0, le=24)]] = []
    dp_U: list[float] = []
    dp_V: list[float] = []
    dp_masks: Any = None

    @model_validator(mode="after")
    def _lengths_agree(self) -> _Annotation:
        if self.keypoints and len(self.keypoints) != 3 * len(KEYPOINTS):
            raise ValueError(f"it has {len(self.keypoints)} keypoint values, not COCO's 17 x 3")
        if len({len(v) for v in (self.dp_x, self.dp_y, self.dp_I, self.dp_U, self.dp_V)}) > 1:
            raise ValueError("dp_x, dp_y, dp_I, dp_U and dp_V differ in length")
        if min(self.bbox[2:]) < 0:
            raise ValueError("its bbox has a negative size; it has to be x, y, width, height")
        return self


class _Info(_Record):
    uv_chart: str = OFFICIAL_CHART


class _File(_Record):
    info: _Info | None = None
    images: Annotated[list[_Image], Field(min_length=1)]
    annotations: list[_Annotation] = []
    categories: list[_Category] = []


def read_json[Parsed](path: Path, kind: type[Parsed], remedy: str) -> Parsed:
    try:
        return TypeAdapter(kind).validate_python(json.loads(path.read_bytes()))
    except ValidationError as error:
        raise FormatError(first_problem(error), remedy, path) from None
    except (ValueError, RecursionError) as error:
        raise FormatError(f"it is not JSON: {error}", remedy, path) from None


def read_labels(path: Path) -> Labels:
    remedy = "It has to be COCO JSON with a time for each image: see docs/datasets.md."
    file = read_json(path, _File, remedy)
    images = sorted(file.images, key=lambda image: image.time)
    frame_of = {str(image.id): frame for frame, image in enumerate(images)}
    sizes = {(image.width, image.height) for image in images}
    if len(frame_of) < len(images):
        raise FormatError("two images have the same id", "Give each its own.", path)
    if len(sizes) > 1:
        raise FormatError("its images differ in size", "Use one camera setting a take.", path)
    if len({image.time for image in images}) <= len(images) / 2:
        remedy = "Give each image's time in seconds, with fractions."
        raise FormatError("most of its images have the same time as another", remedy, path)
    people = _people(file, path)
    if strays := [a.image_id for a in people if str(a.image_id) not in frame_of]:
        raise FormatError(f"image {strays[0]} has an annotation but is not listed", remedy, path)
    people.sort(key=lambda a: frame_of[str(a.image_id)])

    frame = np.array([frame_of[str(a.image_id)] for a in people], int)
    boxes = np.array([a.bbox for a in people], float).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    keypoints = np.array([a.keypoints or [0.0] * 3 * len(KEYPOINTS) for a in people])
    keypoints = keypoints.reshape(-1, len(KEYPOINTS), 3)
    keypoints[keypoints[..., 2] < LEAST_CONFIDENCE] = 0
    rows = People(frame, boxes, keypoints, np.ones(len(people)))
    _check_units(rows, path)
    given_areas = np.array([a.area or 0 for a in people])
    size, has_dense = sizes.pop(), any(a.dp_x for a in people)

    def dense(index: int) -> list[DenseLabel | None]:
        try:
            return [_dense_label(a, size) for a in people[rows.rows_of(index)]]
        except (KeyError, TypeError, ValueError, IndexError) as error:
            cause = f"image {images[index].id} has a mask that cannot be decoded: {error}"
            raise FormatError(cause, "Masks are COCO polygons or run lengths.", path) from None

    return Labels(
        np.array([image.time for image in images]),
        size,
        rows,
        np.where(given_areas > 1, given_areas, box_areas(boxes)),
        crowd=np.array([a.iscrowd for a in people], bool) | (box_areas(boxes) == 0),
        empty=np.bincount(frame, minlength=len(images)) == 0,
        chart=(file.info or _Info()).uv_chart if has_dense else None,
        dense=dense if has_dense else None,
    )


def _check_units(people: People, path: Path) -> None:
    sides = people.boxes[:, 2:] - people.boxes[:, :2]
    if len(people) and sides.max() <= 1:
        raise FormatError("no box is larger than a pixel", "Give pixels, not fractions.", path)
    # Read as a size, a far corner puts the keypoints all in the box's top left.
    shown = people.keypoints[..., 2:] > 0
    posed = shown.sum((1, 2)) > 4
    reach = (people.keypoints[..., :2] * shown).max(1, initial=0)
    as_corners = (abs(reach - sides) < abs(reach - people.boxes[:, 2:])).all(1)
    if posed.any() and as_corners[posed].mean() > 0.9:
        cause = "going by the keypoints, its boxes are given by two corners"
        raise FormatError(cause, "Give x, y, width and height.", path)


def _people(file: _File, path: Path) -> list[_Annotation]:
    """Detectors also label chairs and dogs."""
    if not file.categories:
        return list(file.annotations)
    named = [c for c in file.categories if c.name.strip().casefold() == "person"]
    if not named and len(file.categories) > 1:
        raise FormatError('none of its categories is named "person"', "Rename one.", path)
    person = (named or file.categories)[0]
    names = [name.strip().casefold().replace(" ", "_") for name in person.keypoints]
    if sorted(names) == sorted(KEYPOINTS) and tuple(names) != KEYPOINTS:
        for annotation in file.annotations:
            if annotation.keypoints:
                points = np.reshape(annotation.keypoints, (-1, 3))
                annotation.keypoints = points[[names.index(k) for k in KEYPOINTS]].ravel().tolist()
    listed = {None, *(category.id for category in file.categories)}
    if unknown := {a.category_id for a in file.annotations} - listed:
        raise FormatError(f"category {unknown.pop()} is used but not listed", "Correct it.", path)
    return [a for a in file.annotations if a.category_id in (None, person.id)]


def _decode(mask: Any, width: int, height: int) -> np.ndarray:
    if isinstance(mask, list):
        mask = run_lengths.merge(run_lengths.frPyObjects(mask, height, width))
    elif max(mask["size"]) > _MAX_SIDE:
        raise ValueError("it is too large")
    elif isinstance(mask["counts"], list):
        mask = run_lengths.frPyObjects(mask, *mask["size"])
    return run_lengths.decode(mask)


def _dense_label(person: _Annotation, size: tuple[int, int]) -> DenseLabel | None:
    if not person.dp_x:
        return None
    x, y, width, height = person.bbox
    mask = None
    if person.dp_masks:
        parts = person.dp_masks if isinstance(person.dp_masks, list) else [person.dp_masks]
        union = np.max([_decode(part, 256, 256) for part in parts if part], axis=0).astype(float)
        scale = max(height, 1) / union.shape[0], max(width, 1) / union.shape[1]
        resized = zoom(union, scale, order=1, prefilter=False)[
            : int(y + height) - int(y), : int(x + width) - int(x)
        ]
        mask = Surface((int(x), int(y)), (resized > 0.5).astype(np.uint8)[..., None])
    elif person.segmentation:
        mask = Surface((0, 0), _decode(person.segmentation, *size)[..., None])
    points = np.column_stack([person.dp_x, person.dp_y]) * [width, height] / 255 + [x, y]
    return DenseLabel(
        points, np.array(person.dp_I), np.column_stack([person.dp_U, person.dp_V]), mask
    )
