"""Labels as COCO or DensePose-COCO, and predictions as DensePose result JSON."""

import base64
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as run_lengths

from echoform.pose.labels import DenseLabel, Labels, People, Surface, corners_to_coco
from echoform.sim.body import KEYPOINTS
from echoform.sim.chart import CHART


def _person(box: np.ndarray, keypoints: np.ndarray) -> dict[str, Any]:
    return {
        "category_id": 1,
        "bbox": corners_to_coco(box.astype(float)).round(2).tolist(),
        "keypoints": keypoints.astype(float).round(2).ravel().tolist(),
    }


def labels_as_coco(labels: Labels) -> dict[str, Any]:
    """The inverse of `coco_reading.read_labels`."""
    width, height = labels.size
    annotations: list[dict[str, Any]] = []
    for frame in range(len(labels.time)):
        people = labels.people.at(frame)
        dense = labels.dense(frame) if labels.dense else [None] * len(people)
        for box, keypoints, label in zip(people.boxes, people.keypoints, dense, strict=True):
            row = len(annotations)
            annotation = {"id": row + 1, "image_id": frame, **_person(box, keypoints)}
            annotation |= {"area": float(labels.areas[row]), "iscrowd": int(labels.crowd[row])}
            annotation["num_keypoints"] = int(np.count_nonzero(keypoints[:, 2]))
            annotations.append(
                annotation | (_dense_fields(label, box, labels.size) if label else {})
            )
    return {
        "info": {"uv_chart": labels.chart} if labels.chart else {},
        "images": [
            {"id": frame, "time": float(time), "width": width, "height": height}
            for frame, time in enumerate(labels.time)
        ],
        "annotations": annotations,
        "categories": [{"id": 1, "name": "person", "keypoints": list(KEYPOINTS)}],
    }


def _dense_fields(label: DenseLabel, box: np.ndarray, size: tuple[int, int]) -> dict[str, Any]:
    x, y = (255 * (label.points - box[:2]) / (box[2:] - box[:2])).round(2).T.tolist()
    u, v = label.uv.round(4).T.tolist()
    fields = {"dp_x": x, "dp_y": y, "dp_I": label.parts.tolist(), "dp_U": u, "dp_V": v}
    if label.mask:
        picture = Image.new("L", size)
        picture.paste(Image.fromarray(label.mask.mask.astype(np.uint8)), label.mask.origin)
        encoded = run_lengths.encode(np.asfortranarray(picture))
        fields["segmentation"] = {"size": encoded["size"], "counts": encoded["counts"].decode()}
    return fields


def results(
    people: People, surfaces: list[Surface], chart: str = CHART
) -> Iterator[dict[str, Any]]:
    """Entries of DensePose's result format, with keypoints."""
    for row, surface in enumerate(surfaces):
        png = io.BytesIO()
        Image.fromarray(surface.iuv).save(png, "PNG", compress_level=1)
        yield {
            "image_id": int(people.frame[row]),
            **_person(people.boxes[row], people.keypoints[row]),
            "score": round(float(people.scores[row]), 4),
            "uv_chart": chart,
            "uv_shape": [3, *surface.iuv.shape[:2]],
            "uv_data": base64.b64encode(png.getvalue()).decode(),
        }
