"""From the network's anchors to people."""

from collections.abc import Callable, Sequence

import numpy as np

from echoform.pose.features import Frames
from echoform.pose.labels import People
from echoform.pose.similarity import box_iou

# The network steps ten times a second, which halves the cost of training. Even and odd frames
# run as two streams with a memory each.
STREAMS = 2
LEAST_SCORE = 0.03
_MOST_PEOPLE = 8
_SAME_PERSON, _SAME_BOX = 0.5, 0.55  # overlaps from which anchors are dropped, and averaged
_FRAMES_AT_ONCE = 200

Network = Callable[[np.ndarray, np.ndarray, np.ndarray], Sequence[np.ndarray]]


def detect(network: Network, width: int, frames: Frames, size: tuple[int, int]) -> People:
    """Run through the frames in order. Nobody is reported in a gap."""
    state: Sequence[np.ndarray] = [np.zeros((1, STREAMS, width), np.float32)] * 2
    parts = []
    for start in range(0, len(frames.looks), _FRAMES_AT_ONCE):
        looks = frames.looks[start : start + _FRAMES_AT_ONCE].astype(np.float32, copy=False)
        covered = frames.covered[start : start + _FRAMES_AT_ONCE]
        looks = np.pad(looks, [(0, len(looks) % STREAMS), (0, 0), (0, 0)])
        scores, boxes, keypoints, *state = network(
            looks.reshape(-1, STREAMS, *looks.shape[1:]), *state
        )
        count = len(covered)
        boxes = boxes[:count].clip(0, np.tile(size, 2).astype(np.float32))
        shown = covered[:, None] & (boxes[..., 2:] - boxes[..., :2] >= 1).all(-1)
        found = _merge(scores[:count] * shown, boxes, keypoints[:count])
        parts.append(People(found.frame + start, found.boxes, found.keypoints, found.scores))
    return People.join(parts)


def _merge(scores: np.ndarray, boxes: np.ndarray, keypoints: np.ndarray) -> People:
    """Take the best anchor, average in those that agree with it, drop its neighbours, repeat."""
    frames, people = np.arange(len(scores)), []
    for _ in range(_MOST_PEOPLE):
        best = scores.argmax(1)
        overlap = box_iou(boxes[frames, best, None], boxes)[:, 0]
        weights = scores**2 * (overlap > _SAME_BOX)
        weights = (weights / (weights.sum(1, keepdims=True) + 1e-20))[:, None]
        points = weights @ keypoints.reshape(*scores.shape, -1)
        people.append((scores[frames, best], (weights @ boxes)[:, 0], points[:, 0]))
        scores = scores * (overlap <= _SAME_PERSON)
    scores, boxes, points = (np.stack(column, 1) for column in zip(*people, strict=True))
    kept = scores >= LEAST_SCORE
    points = points[kept].reshape(-1, *keypoints.shape[2:])
    flagged = np.concatenate([points, np.ones_like(points[..., :1])], -1)
    return People(kept.nonzero()[0], boxes[kept], flagged, scores[kept])
