"""Giving people the same id from frame to frame."""

import numpy as np
from scipy.optimize import linear_sum_assignment

_MEMORY_SECONDS = 2.0  # someone who is missed for longer comes back with a new id
# Distances between boxes, in their diagonals: the most from one frame to the next, and a second.
_JITTER, _PACE = 0.5, 0.5
_ABSENCE = 1.0  # the distance that being missed for a second counts as
_SMOOTHING = 0.3  # the newest frame's share in the velocity
_LONGEST_COASTING = 0.5  # s


class Tracker:
    """Pairs each box with where a known person should be by now. It does not recognise anyone."""

    def __init__(self) -> None:
        self._ids, self._seen, self._next_id = np.empty(0, int), np.empty(0), 1
        self._boxes, self._velocities = np.empty((0, 4)), np.empty((0, 2))

    def follow(self, time: float, boxes: np.ndarray) -> list[int]:
        """The id of each box [person, (left, top, right, bottom)]."""
        ages = time - self._seen
        drift = self._velocities * np.minimum(ages, _LONGEST_COASTING)[:, None]
        misses = boxes[:, None] - self._boxes - np.tile(drift, 2)
        sizes = np.maximum(_diagonals(boxes)[:, None], _diagonals(self._boxes)) + 1e-9
        apart = np.linalg.norm(misses, axis=-1) / np.sqrt(2) / sizes
        is_possible = (apart <= _JITTER + _PACE * ages) & (ages <= _MEMORY_SECONDS)
        # Who was seen a moment ago goes before a double that came and went.
        found, known = linear_sum_assignment(
            np.where(is_possible, apart + _ABSENCE * ages**0.5, 1e6)
        )
        found, known = (rows[is_possible[found, known]] for rows in (found, known))

        ids, velocities = np.zeros(len(boxes), int), np.zeros((len(boxes), 2))
        steps = (boxes[found] - self._boxes[known]).reshape(-1, 2, 2).mean(1)
        change = steps / np.maximum(ages[known, None], 1e-3) - self._velocities[known]
        ids[found], velocities[found] = (
            self._ids[known],
            self._velocities[known] + _SMOOTHING * change,
        )
        new = len(boxes) - len(found)
        ids[ids == 0], self._next_id = self._next_id + np.arange(new), self._next_id + new

        missed = ages <= _MEMORY_SECONDS
        missed[known] = False
        self._ids = np.append(ids, self._ids[missed])
        self._seen = np.append(np.full(len(ids), time), self._seen[missed])
        self._boxes = np.vstack([boxes, self._boxes[missed]])
        self._velocities = np.vstack([velocities, self._velocities[missed]])
        return ids.tolist()


def _diagonals(boxes: np.ndarray) -> np.ndarray:
    return np.hypot(*(boxes[:, 2:] - boxes[:, :2]).T)
