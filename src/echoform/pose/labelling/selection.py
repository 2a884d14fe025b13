"""From what the labellers found in a frame to its label."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from echoform.pose.coco import labels_as_coco
from echoform.pose.coco_reading import LEAST_CONFIDENCE
from echoform.pose.features import FRAME_RATE
from echoform.pose.labels import Labels, People, box_areas
from echoform.pose.scene import scored_points
from echoform.pose.similarity import box_iou
from echoform.pose.surface import surfaces_of

_DOUBTFUL = 0.5  # of the least score: from there on, somebody may be there
_SAME_PERSON = 0.3  # overlap of boxes


def frames_to_label(time: np.ndarray, packet_times: np.ndarray, rate: float) -> np.ndarray:
    """Of frames at `time`, those nearest to the model's, `rate` a second, within the capture."""
    inside = np.flatnonzero((time >= packet_times[0]) & (time <= packet_times[-1]))
    period = max(round(FRAME_RATE / rate), 1) / FRAME_RATE
    ticks = np.rint(time[inside] / period)
    order = np.lexsort((abs(time[inside] - ticks * period), ticks))
    return inside[order[np.unique(ticks[order], return_index=True)[1]]]


def sure_people(found: People, size: tuple[int, int], least_score: float) -> People | None:
    """None if somebody else may be there: labelled as absent, they would be learnt as absent."""
    shown = found.boxes.clip(0, np.tile(size, 2))
    found = found[(shown[:, 2:] - shown[:, :2] >= 1).all(1)]
    sure = found[found.scores >= least_score]
    unsure = found[(found.scores < least_score) & (found.scores >= _DOUBTFUL * least_score)]
    is_known = box_iou(unsure.boxes, sure.boxes).max(1, initial=0) >= _SAME_PERSON
    return sure if is_known.all() else None


def with_keypoints(people: People, posed: People) -> People:
    """Each person gets the keypoints of the box in `posed` that is theirs, if there is one."""
    overlap, keypoints = box_iou(people.boxes, posed.boxes), np.zeros_like(people.keypoints)
    for own, other in zip(*linear_sum_assignment(overlap, maximize=True), strict=True):
        if overlap[own, other] >= _SAME_PERSON:
            keypoints[own] = posed.keypoints[other]
    return replace(people, keypoints=keypoints)


def as_coco(people: People, time: float, size: tuple[int, int], frame: int) -> dict[str, Any]:
    """One frame's labels, which hold points and outlines and so are far smaller than its maps."""
    x, y, confidence = np.moveaxis(people.keypoints, -1, 0)
    shown = (confidence >= LEAST_CONFIDENCE) & (x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1])
    people = replace(people, keypoints=np.stack([x * shown, y * shown, 2 * shown], -1))
    areas, dense = box_areas(people.boxes), [None] * len(people)
    if people.maps is not None:
        surfaces = surfaces_of(people)
        areas = np.array([s.mask.sum() or area for s, area in zip(surfaces, areas, strict=True)])
        dense = [scored_points(s) if s.mask.any() else None for s in surfaces]  # type: ignore[misc]
    flags = np.zeros(len(people), bool), np.array([not len(people)])
    labels = Labels(
        np.array([round(time, 4)]), size, people, areas, *flags, dense=lambda _: [*dense]
    )
    coco = labels_as_coco(labels)
    coco["images"][0]["id"] = frame
    for annotation, score in zip(coco["annotations"], people.scores.tolist(), strict=True):
        annotation |= {"image_id": frame, "score": round(score, 4)}
    return coco
