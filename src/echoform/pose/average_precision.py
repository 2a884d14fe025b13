"""COCO's average precision over any similarity, for all frames at once.

Frames are padded to the same number of people, so that matching is a few array operations.
"""

from dataclasses import dataclass

import numpy as np

THRESHOLDS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)


def padded(frame: np.ndarray, values: np.ndarray, frames: int, fill: float = 0) -> np.ndarray:
    """Rows ordered by frame as [frame, slot, ...]."""
    slot = np.arange(len(frame)) - frame.searchsorted(frame)
    out = np.full((frames, slot.max(initial=0) + 1, *values.shape[1:]), fill, values.dtype)
    out[frame, slot] = values
    return out


@dataclass(frozen=True)
class Matches:
    """The fate of each detection at each threshold."""

    scores: np.ndarray  # [detection]
    hit: np.ndarray  # bool [threshold, detection]
    ignored: np.ndarray  # bool [threshold, detection]
    people: int  # who should have been found

    @classmethod
    def join(cls, parts: list[Matches]) -> Matches:
        arrays = (
            np.concatenate([getattr(part, name) for part in parts], axis=-1)
            for name in ("scores", "hit", "ignored")
        )
        scores, hit, ignored = arrays
        return cls(scores, hit, ignored, sum(part.people for part in parts))

    def precision(self) -> np.ndarray:
        """Average precision at each threshold; NaN when there was nobody to find."""
        if not self.people:
            return np.full(len(THRESHOLDS), np.nan)
        order = np.argsort(-self.scores, kind="stable")
        averages = []
        for hit, ignored in zip(self.hit[:, order], self.ignored[:, order], strict=True):
            found = np.cumsum(hit[~ignored])
            precision = np.r_[found / np.arange(1, len(found) + 1), 0]
            best_later = np.maximum.accumulate(precision[::-1])[::-1]
            averages.append(best_later[np.searchsorted(found / self.people, _RECALLS)].mean())
        return np.array(averages)


def assign(similarity: np.ndarray, counted: np.ndarray, crowd: np.ndarray) -> np.ndarray:
    """The person each detection takes, or -1: int [threshold, frame, detection].

    `similarity` is [frame, detection, person], best score first. Detections prefer people who
    are `counted` [frame, person]; only a `crowd` can be taken twice.
    """
    frames, detections, people = similarity.shape
    taken = np.zeros((len(THRESHOLDS), frames, people), bool)
    chosen = np.empty((len(THRESHOLDS), frames, detections), int)
    for detection in range(detections):
        near = similarity[:, detection]
        free = (near >= THRESHOLDS[:, None, None]) & (crowd | ~taken)
        # Of equally good people the reference takes the last.
        best = people - 1 - np.where(free, near + 2 * counted, -1)[..., ::-1].argmax(-1)
        chosen[..., detection] = np.where(free.any(-1), best, -1)
        taken |= chosen[..., detection, None] == np.arange(people)
    return chosen


def tally(
    chosen: np.ndarray, scores: np.ndarray, counted: np.ndarray, excused: np.ndarray
) -> Matches:
    """`scores` [frame, detection] is NaN in padding; `excused` detections may stay unmatched."""
    hit = np.take_along_axis(counted[None], np.maximum(chosen, 0), -1) & (chosen >= 0)
    ignored = np.where(chosen >= 0, ~hit, excused)
    real = ~np.isnan(scores)
    return Matches(scores[real], hit[:, real], ignored[:, real], int(counted.sum()))
