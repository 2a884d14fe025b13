"""MPJPE, PA-MPJPE and PCK, for one person or several. Unknown joints are NaN and not counted."""

from collections import defaultdict
from typing import NamedTuple, Self

import numpy as np

from echoform.pose.metrics import Scores
from echoform.pose.public.data_set import Skeleton

PCK_LEVELS = (10, 20, 30, 40, 50)  # percent of the reference length
MATCH = 0.5  # metres of mean joint error, beyond which an answer is not that person


class Answer(NamedTuple):
    joints: np.ndarray  # [frame, candidate, joint, dimension]
    shown: np.ndarray  # bool [frame, candidate]: those that are claimed to be people

    def at(self, frames: np.ndarray) -> Answer:
        return Answer(self.joints[frames], self.shown[frames])


def _known_mean(values: np.ndarray) -> np.ndarray:
    """Over the last axis. NaN where nothing is known."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, -1) / (~np.isnan(values)).sum(-1)


def joint_errors(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    offsets = found - true
    return np.sqrt(np.einsum("...d,...d->...", offsets, offsets))


def procrustes(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Poses [pose, joint, dimension] moved, turned and scaled onto the true ones. Not mirrored."""
    known = ~np.isnan(true[..., :1])
    found, true = found.astype(float), np.nan_to_num(true.astype(float))
    shares = known / known.sum(1, keepdims=True)
    centre = (true * shares).sum(1, keepdims=True)
    found = found - (found * shares).sum(1, keepdims=True)
    left, strengths, right = np.linalg.svd((found * known).swapaxes(1, 2) @ (true - centre))
    handedness = np.sign(np.linalg.det(left @ right))
    left[..., -1] *= handedness[:, None]
    strengths[:, -1] *= handedness
    scale = strengths.sum(1) / np.maximum((found**2 * known).sum((1, 2)), 1e-30)
    return scale[:, None, None] * found @ left @ right + centre


def closest_first(distances: np.ndarray) -> np.ndarray:
    """[frame, person]: the candidate of each, or -1, from distances [frame, person, candidate]."""
    left, chosen = (
        np.where(np.isnan(distances), np.inf, distances),
        np.full(distances.shape[:2], -1),
    )
    for _ in range(distances.shape[1]):
        flat = left.reshape(len(left), -1)
        frames = np.flatnonzero(np.isfinite(flat.min(1)))
        person, candidate = np.divmod(flat[frames].argmin(1), left.shape[2])
        chosen[frames, person] = candidate
        left[frames, person] = left[frames, :, candidate] = np.inf
    return chosen


class Evaluator:
    """Add each clip's answer, then ask for the scores."""

    def __init__(self, skeleton: Skeleton):
        self._skeleton = skeleton
        self._sums: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))

    def _count(self, name: str, values: np.ndarray) -> None:
        self._sums[name] += np.nansum(values, dtype=float), (~np.isnan(values)).sum()

    def add(self, true: np.ndarray, answer: Answer) -> Self:
        """`true` is [frame, person, joint, dimension]. With one slot, the answer is the person."""
        present = ~np.isnan(true).all((2, 3))
        chosen = np.where(present, 0, -1)
        if true.shape[1] > 1:
            chosen = self._match(true, present, answer)
        frame, person = np.nonzero(present)
        true, is_found = true[frame, person], chosen[frame, person] >= 0
        found = answer.joints[frame, chosen[frame, person]]
        errors = joint_errors(found, true)
        self._count("mpjpe", errors[is_found])
        self._count("pa_mpjpe", joint_errors(procrustes(found, true), true)[is_found])
        for ending, (one, other) in self._skeleton.references.items():
            length = joint_errors(true[:, one], true[:, other])[:, None]
            for level in PCK_LEVELS:
                is_right = (errors <= level / 100 * length) & is_found[:, None]
                self._count(f"pck{level}{ending}", is_right[~np.isnan(errors + length)])
        return self

    def _match(self, true: np.ndarray, present: np.ndarray, answer: Answer) -> np.ndarray:
        distances = _known_mean(joint_errors(answer.joints[:, None], true[:, :, None]))
        # Person-in-WiFi 3D's own figure: any candidate will do, and the others cost nothing.
        best = np.take_along_axis(distances, closest_first(distances)[..., None], 2)[..., 0]
        self._count("best_of_n_mpjpe", _known_mean(best))
        for people in range(1, true.shape[1] + 1):
            self._count(f"best_of_n_mpjpe_{people}", _known_mean(best)[present.sum(1) == people])

        is_eligible = answer.shown[:, None] & (distances <= MATCH)
        chosen = closest_first(np.where(is_eligible, distances, np.inf))
        hits, people, shown = (chosen >= 0).sum(), present.sum(), answer.shown.sum()
        self._sums["missed"] += people - hits, people
        self._sums["false_people"] += shown - hits, shown
        self._sums["f1"] += 2 * hits, people + shown
        return chosen

    def scores(self) -> Scores:
        """Errors in the labels' unit, and fractions. None where there was nothing to measure."""
        return {name: float(total / n) if n else None for name, (total, n) in self._sums.items()}


def shortfall(scores: Scores) -> float:
    """The figure that answers are ranked by. With several people, misses have to count."""
    return 1 - (scores["f1"] or 0) if "f1" in scores else scores["mpjpe"] or 0
