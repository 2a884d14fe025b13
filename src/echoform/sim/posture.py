"""Anatomical angles, in degrees, and the poses that they make."""

import numpy as np

from echoform.sim.skeleton import BODY_JOINTS, JOINT, PARENTS, SIDES

_TRUNK = ("lean", "tilt", "bend", "sway", "twist", "nod", "look")
_PAIRED = ("raise", "spread", "roll", "elbow", "hip", "straddle", "knee", "ankle")
ANGLES = (*_TRUNK, *(f"{side}_{name}" for side in SIDES for name in _PAIRED))
ANGLE = {name: index for index, name in enumerate(ANGLES)}

_X, _Y, _Z = range(3)
# For each joint, its turns in order: angle, axis, share of that angle.
_TURNS = {
    "pelvis": [("lean", _X, 1.0), ("tilt", _Y, 1.0)],
    "spine": [("bend", _X, 0.55), ("sway", _Y, 0.5), ("twist", _Z, 0.4)],
    "chest": [("bend", _X, 0.45), ("sway", _Y, 0.5), ("twist", _Z, 0.6)],
    "neck": [("look", _Z, 0.5), ("nod", _X, 0.5)],
    "head": [("look", _Z, 0.5), ("nod", _X, 0.5)],
}
for _side, _out in zip(SIDES, (1.0, -1.0), strict=True):
    for _joint, _turns in {
        "collar": [("spread", _Y, -0.15 * _out)],
        "shoulder": [("raise", _X, -1.0), ("spread", _Y, -0.85 * _out), ("roll", _Z, _out)],
        "elbow": [("elbow", _X, -1.0)],
        "wrist": [],
        "hip": [("hip", _X, -1.0), ("straddle", _Y, -_out)],
        "knee": [("knee", _X, 1.0)],
        "ankle": [("ankle", _X, -1.0)],
    }.items():
        _TURNS[f"{_side}_{_joint}"] = [(f"{_side}_{a}", axis, share) for a, axis, share in _turns]


def posture(base: np.ndarray | None = None, /, **degrees: float) -> np.ndarray:
    """`base` with some angles set. A paired angle without a side sets both sides."""
    angles = np.zeros(len(ANGLES)) if base is None else base.copy()
    for name, value in degrees.items():
        for sided in [f"{side}_{name}" for side in SIDES] if name in _PAIRED else [name]:
            angles[ANGLE[sided]] = value
    return angles


def _turned(quaternions: np.ndarray, axis: int, radians: np.ndarray) -> np.ndarray:
    """Each orientation, [4, frame], turned further about one of its own axes."""
    cos, sin = np.cos(radians / 2), np.sin(radians / 2)
    second, third = (axis + 1) % 3, (axis + 2) % 3
    turned = cos * quaternions
    turned[axis] += sin * quaternions[3]
    turned[second] += sin * quaternions[third]
    turned[third] -= sin * quaternions[second]
    turned[3] -= sin * quaternions[axis]
    return turned


def orientations(angles: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """World quaternions [frame, joint, 4] for `angles` [frame, angle] and a heading in radians."""
    radians = np.radians(angles.T)
    facing = _turned(np.outer([0, 0, 0, 1.0], np.ones(len(angles))), _Z, heading)
    world: list[np.ndarray] = []
    for joint in BODY_JOINTS:
        orientation = world[PARENTS[JOINT[joint]]] if world else facing
        for angle, axis, share in _TURNS[joint]:
            orientation = _turned(orientation, axis, share * radians[ANGLE[angle]])
        world.append(orientation)
    return np.array(world).transpose(2, 0, 1)


def reach_ahead(angles: np.ndarray, leg_length: float) -> np.ndarray:
    """How far pelvis and head lie ahead of the feet: [frame, 2], metres."""
    lean, bend = np.radians(angles[:, [ANGLE["lean"], ANGLE["bend"]]].T)
    hip, knee = (
        np.radians(angles[:, [ANGLE[f"{side}_{name}"] for side in SIDES]].mean(1))
        for name in ("hip", "knee")
    )
    pelvis = -leg_length / 2 * (np.sin(hip - lean) + np.sin(hip - lean - knee))
    return np.stack([pelvis, pelvis + 0.85 * leg_length * np.sin(lean + 0.7 * bend)], axis=1)
