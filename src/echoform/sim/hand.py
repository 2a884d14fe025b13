"""The body's right hand and forearm, with three joints a finger. A left hand is its mirror.

The palm's middle is the origin. It faces -y, the fingers point up +z, and the thumb is at +x.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

from echoform.dsp.vectors import unit
from echoform.sim.body import Body, Skin, asset
from echoform.sim.relief import smoothing
from echoform.sim.skeleton import JOINT

FINGERS = ("index", "middle", "ring", "little")
_THUMB, _WRIST = JOINT["right_thumb1"], JOINT["right_wrist"]
_PALM_LENGTH = 0.105  # m from the wrist to the middle knuckle, for a hand of size 1
_TIP_CURL = 8.0  # degrees in the mesh's last finger joints, which have no bone to measure

# Degrees: the spread towards the thumb, then the curl of each joint.
_STRAIGHT = [(7, 3, 3, 3), (0, 3, 3, 3), (-6, 3, 3, 3), (-14, 3, 3, 3)]
_CLOSED = [(0, 80, 95, 60)] * 4
_ARCHED = [(0, 35, 45, 25)] * 4
# The thumb's three bones, as directions.
_OUT = [(0.75, -0.3, 0.6), (0.75, -0.15, 0.65), (0.85, 0.0, 0.5)]
_WIDE = [(0.85, -0.3, 0.4), (0.92, -0.1, 0.35), (1.0, 0.05, 0.15)]
_ACROSS = [(0.45, -0.58, 0.68), (-0.3, -0.58, 0.75), (-0.9, -0.2, 0.35)]
_OPPOSED = [(0.4, -0.85, 0.3), (0.1, -0.95, 0.25), (-0.1, -0.85, 0.5)]
SHAPES = {
    "palm": (_STRAIGHT, _OUT),
    "fist": (_CLOSED, _ACROSS),
    "finger": ([(2, 3, 3, 3), *_CLOSED[1:]], _ACROSS),
    "c": (_ARCHED, _OPPOSED),
    "yolo": ([*_CLOSED[:3], (-25, 3, 3, 3)], _WIDE),
}
JOINT_ANGLES = (5, 4)  # the shape of the deviations from one of these: thumb, then `FINGERS`


@cache
def _mesh() -> tuple[np.ndarray, np.ndarray, sparse.csr_array, np.ndarray]:
    """The body's vertices that belong, their weights, and the smoothing with its faces."""
    weights = Body(fingers=True).weights
    on_hand = weights[:, [_WRIST, *range(_THUMB, _THUMB + 15)]]
    belongs = on_hand.sum(1) + weights[:, JOINT["right_elbow"]] > 0.6
    faces = asset("faces")[belongs[asset("faces")].all(1)]
    used, faces = np.unique(faces, return_inverse=True)
    own = np.c_[1 - on_hand.sum(1), on_hand][used]  # forearm, wrist, fingers
    return used, own, *smoothing(faces.reshape(-1, 3), len(used))


def _turns(degrees: np.ndarray) -> np.ndarray:
    """Matrices [..., 3, 3] from rotation vectors [..., 3]."""
    flat = Rotation.from_rotvec(np.reshape(degrees, (-1, 3)), degrees=True).as_matrix()
    return flat.reshape(*np.shape(degrees), 3)


def _aims(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The smallest rotations that turn each direction `start` into `end`."""
    axis = np.cross(start, end)
    angle = np.arctan2(np.linalg.norm(axis, axis=-1), (start * end).sum(-1))
    return _turns(unit(axis) * np.degrees(angle)[..., None])


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # [vertex, 3]
    faces: np.ndarray
    wrist: np.ndarray  # [3]
    forearm: np.ndarray  # [3], the direction from the wrist to the elbow


class Hand:
    """One person's hand. `size` scales it against an average adult's."""

    def __init__(self, body: Body, size: float = 1.0):
        wrist, knuckles = body.joints[_WRIST], body.joints[_THUMB + 3 : _THUMB + 15 : 3]
        up = unit(knuckles[1] - wrist)
        back = unit(np.cross(up, knuckles[0] - knuckles[3]))
        scale = size * _PALM_LENGTH / np.linalg.norm(knuckles[1] - wrist)
        middle = wrist + 0.6 * (knuckles[1] - wrist)
        axes = np.stack([np.cross(back, up), back, up], axis=1) * scale
        used, weights, _, _ = _mesh()
        self._skin = Skin.bind((body.vertices[used] - middle) @ axes, weights)
        joints = (body.joints - middle) @ axes
        self._wrist, self._joints = joints[_WRIST], joints[_THUMB : _THUMB + 15].reshape(5, 3, 3)
        self._forearm = unit(joints[JOINT["right_elbow"]] - self._wrist)
        bones = unit(np.diff(self._joints, axis=1))
        self._bones = np.concatenate([bones, bones[:, 1:]], axis=1)  # [digit, bone, 3]

    def _finger_turns(self, angles: np.ndarray) -> np.ndarray:
        """[finger, bone, 3, 3] from the rest pose, for `angles` [finger, 4]."""
        x, y, z = self._bones[1:].transpose(2, 0, 1)
        rest_curl = np.degrees(np.arctan2(-y, np.hypot(x, z))) + np.array([0, 0, _TIP_CURL])
        rest_spread = np.degrees(np.arctan2(x.sum(1), z.sum(1)))
        upright = _turns(np.outer(-rest_spread, [0, 1, 0]))[:, None]
        curl = _turns((angles[:, 1:].cumsum(1) - rest_curl)[..., None] * [1, 0, 0])
        return _turns(np.outer(angles[:, 0], [0, 1, 0]))[:, None] @ curl @ upright

    def _thumb_turns(self, directions: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """[bone, 3, 3]. Each bone follows the one before, so that the skin does not twist."""
        turns, turn = [], np.eye(3)
        for bone, direction in zip(self._bones[0], unit(directions), strict=True):
            turn = _aims(turn @ bone, direction) @ turn
            turns.append(turn)
        lift = _turns(deviations[0] * np.array([1, 0, 0]))
        return lift @ _turns(np.outer(deviations[1:].cumsum(), [0, 1, 0])) @ turns

    def pose(self, shape: str, deviations: np.ndarray, forearm: np.ndarray) -> Mesh:
        """One of `SHAPES` with `deviations` in degrees, and the direction towards the elbow."""
        fingers, thumb = SHAPES[shape]
        # Neighbouring fingers leave room for only a third as much spread.
        fingers_at = fingers + deviations[1:] * [1 / 3, 1, 1, 1]
        thumb_turns = self._thumb_turns(np.array(thumb), deviations[0])
        turns = np.concatenate([thumb_turns[None], self._finger_turns(fingers_at)])
        bones = np.einsum("dbij,dbj->dbi", turns[:, :2], np.diff(self._joints, axis=1))
        places = np.concatenate([self._joints[:, :1], bones], axis=1).cumsum(1)
        arm = _aims(self._forearm, unit(forearm))
        turns = np.concatenate([[arm, np.eye(3)], turns.reshape(-1, 3, 3)])
        before, after = (
            np.vstack([self._wrist, self._wrist, at.reshape(-1, 3)])
            for at in (self._joints, places)
        )
        shifts = after - np.einsum("jab,jb->ja", turns, before)
        transforms = np.concatenate([turns, shifts[..., None]], axis=2).swapaxes(0, 1)
        coarse = self._skin.pose(transforms[None].astype(np.float32))[0]
        _, _, smooth, faces = _mesh()
        return Mesh(smooth @ coarse.T, faces, self._wrist, unit(forearm))
