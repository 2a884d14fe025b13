"""Box, keypoint and dense-pose average precision, as COCO and DensePose define them."""

from collections import defaultdict
from collections.abc import Callable
from typing import Self

import numpy as np

from echoform.pose.average_precision import Matches, assign, padded, tally
from echoform.pose.geodesics import OWN_GEODESICS, Geodesics
from echoform.pose.labels import DenseLabel, Labels, People, Surface, box_areas
from echoform.pose.similarity import (
    Kappa,
    box_iou,
    could_match,
    keypoint_similarity,
    mask_iou,
    point_similarities,
)

CONFIDENT = 0.3  # the score from which a detection is shown and counts as a person
WORKING_RATIO = 2.0  # box AP over the best control's: the least that counts as working
LEAST_WORKING_AP = 0.05  # below this, a ratio is one between two accidents
STANDARD_PIXELS = 640 * 480  # sizes are judged as if the picture were this large
_SIZES = {"box": (0, np.inf), "box_medium": (32**2, 96**2), "box_large": (96**2, np.inf)}

Scores = dict[str, float | None]
SurfacesOf = Callable[[People], list[Surface]]


def is_working(box_ap: float, control_box_ap: float) -> bool:
    return box_ap >= max(WORKING_RATIO * control_box_ap, LEAST_WORKING_AP)


class Evaluator:
    """Add each take's detections, then ask for the scores."""

    def __init__(self, surfaces_of: SurfacesOf | None = None, kappa: Kappa = "0.255"):
        self._surfaces_of, self._kappa = surfaces_of, kappa
        self._matches: defaultdict[str, list[Matches]] = defaultdict(list)
        self._false_person: list[np.ndarray] = []

    def add(self, labels: Labels, found: People, geodesics: Geodesics = OWN_GEODESICS) -> Self:
        """`found` is in the labels' frames and pixels, and its surfaces in the geodesics' chart."""
        found = found[np.lexsort((-found.scores, found.frame))]
        true, frames = labels.people, len(labels.time)
        scores = padded(found.frame, found.scores.astype(float), frames, np.nan)
        boxes, keypoints = (padded(found.frame, a, frames) for a in (found.boxes, found.keypoints))
        true_boxes, true_keypoints, areas, crowd, person = (
            padded(true.frame, values, frames)
            for values in (true.boxes, true.keypoints, labels.areas, labels.crowd, ~labels.crowd)
        )
        self._false_person.append((scores >= CONFIDENT).sum(1)[labels.empty] > 0)

        overlap = box_iou(boxes.astype(float), true_boxes.astype(float), crowd)
        scale = STANDARD_PIXELS / np.prod(labels.size)
        for name, (smallest, largest) in _SIZES.items():
            counted = person & (scale * areas >= smallest) & (scale * areas <= largest)
            excused = (scale * box_areas(boxes) < smallest) | (scale * box_areas(boxes) > largest)
            self._matches[name].append(
                tally(assign(overlap, counted, crowd), scores, counted, excused)
            )

        similarity = keypoint_similarity(keypoints, true_keypoints, true_boxes, areas)
        counted = person & true_keypoints[..., 2].any(-1)
        chosen = assign(similarity * (person | crowd)[:, None], counted, crowd)
        self._matches["keypoint"].append(tally(chosen, scores, counted, np.array(False)))

        if self._surfaces_of and labels.dense and labels.chart == geodesics.chart:
            self._add_dense(
                labels.dense, self._surfaces_of, geodesics, found, scores, overlap, crowd
            )
        return self

    def _add_dense(
        self,
        dense: Callable[[int], list[DenseLabel | None]],
        surfaces_of: SurfacesOf,
        geodesics: Geodesics,
        found: People,
        scores: np.ndarray,
        overlap: np.ndarray,
        crowd: np.ndarray,
    ) -> None:
        counted, gps, masks = np.zeros_like(crowd), np.zeros_like(overlap), np.zeros_like(overlap)
        for block in np.array_split(np.arange(len(scores)), len(scores) // 100 + 1):
            cells, truths = [], []
            for frame in block.tolist():
                boxes = found.boxes[found.rows_of(frame)]
                for slot, label in enumerate(dense(frame)):
                    if label:
                        counted[frame, slot] = True
                        near = np.flatnonzero(overlap[frame, :, slot])
                        for row in near[could_match(boxes[near], label)] if len(near) else ():
                            cells.append((frame, row, slot))
                            truths.append(label)
            where = tuple(np.array(cells, int).reshape(-1, 3).T)
            rows, which = np.unique(found.frame.searchsorted(where[0]) + where[1], False, True)
            drawn = surfaces_of(found[rows])
            pairs = [
                (drawn[n], found.boxes[rows[n]], t) for n, t in zip(which, truths, strict=True)
            ]
            gps[where] = point_similarities(pairs, self._kappa, geodesics)
            masks[where] = [mask_iou(surface, label.mask) for surface, _, label in pairs]

        for name, similarity in (("dp_gps", gps), ("dp_gpsm", np.sqrt(gps * masks))):
            chosen = assign(similarity, counted, crowd)
            matches = tally(chosen, scores, counted, counted.sum(1, keepdims=True) == 0)
            matches.ignored[:] |= _on_unlabelled(chosen[-1], overlap, counted, crowd)[
                ~np.isnan(scores)
            ]
            self._matches[name].append(matches)

    def merge(self, other: Evaluator) -> Self:
        for name, parts in other._matches.items():
            self._matches[name] += parts
        self._false_person += other._false_person
        return self

    def scores(self) -> Scores:
        """Fractions; None where the labels hold nothing to measure it on."""

        def precision(name: str) -> np.ndarray:
            parts = self._matches[name]
            return Matches.join(parts).precision() if parts else np.full(10, np.nan)

        scores: dict[str, float] = {}
        for name, key in [
            ("box", "box_ap{}"),
            ("keypoint", "keypoint_ap{}"),
            ("dp_gps", "dp_ap_gps{}"),
            ("dp_gpsm", "dp_ap_gpsm{}"),
        ]:
            at = precision(name)
            scores |= {key.format(""): at.mean(), key.format(50): at[0], key.format(75): at[5]}
        scores["box_apm"], scores["box_apl"] = (precision(n).mean() for n in list(_SIZES)[1:])
        alarms = np.concatenate([np.zeros(0), *self._false_person])
        scores["false_person_rate"] = alarms.mean() if len(alarms) else np.nan
        return {key: None if np.isnan(value) else float(value) for key, value in scores.items()}


def _on_unlabelled(
    chosen: np.ndarray, overlap: np.ndarray, counted: np.ndarray, crowd: np.ndarray
) -> np.ndarray:
    """DensePose's excuse for a detection whose box sits on a person without dense labels."""
    people = np.arange(counted.shape[1])
    taken, excused = (chosen[..., None] == people).any(1), np.zeros(chosen.shape, bool)
    for detection in range(chosen.shape[1]):
        near = overlap[:, detection] * (crowd | ~taken) * (chosen[:, detection, None] < 0)
        best = near.argmax(1)[:, None] == people
        excusing = best & (near >= 0.8) & ~counted
        excused[:, detection] = excusing.any(1)
        taken |= excusing
    return excused
