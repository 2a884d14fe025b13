"""Motion capture in BVH files, carried over to our skeleton."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from echoform.errors import EchoformError, FormatError
from echoform.sim.actions import RATE
from echoform.sim.skeleton import (
    BODY_JOINTS,
    HANGING_BONES,
    JOINT,
    PARENT_OF,
    SIDES,
    Poses,
    rotation_between,
)

# Joint names of CMU, MotionBuilder, Mixamo, Daz and Poser skeletons, the best first.
_TRUNK_NAMES = {
    "pelvis": ["hips", "hip", "pelvis"],
    "spine": ["spine", "abdomen", "lowerback"],
    "chest": ["spine2", "chest", "spine1"],
    "neck": ["neck1", "neck"],
    "head": ["head"],
}
_LIMB_NAMES = {
    "collar": ["collar", "shoulder", "clavicle"],
    "shoulder": ["arm", "shldr", "upperarm", "uparm", "shoulder"],
    "elbow": ["forearm", "lowerarm", "lowarm", "elbow"],
    "wrist": ["hand", "wrist"],
    "hip": ["upleg", "thigh", "upperleg", "hip"],
    "knee": ["leg", "shin", "lowerleg", "lowleg", "knee"],
    "ankle": ["foot", "ankle"],
}
_NAMES = _TRUNK_NAMES | {
    f"{side}_{joint}": [n for name in names for s in (side, side[0]) for n in (s + name, name + s)]
    for side in SIDES
    for joint, names in _LIMB_NAMES.items()
}
# All in leg lengths, of about 0.8 m.
_GLITCH = 0.4  # a joint that moves further in a thirtieth of a second has jumped
_WIDEST_PIECE = 2.5
_STANDING_SLACK = 0.1  # feet that hover less than this are on the floor
_SHORTEST, _LONGEST = 0.8, 12.0  # seconds a piece


@dataclass
class _Joint:
    name: str
    parent: int
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    channels: list[str] = field(default_factory=list)


def _parse(text: str) -> tuple[list[_Joint], np.ndarray, float]:
    """The joints, the channel values [frame, channel] and the seconds between frames."""
    hierarchy, frame_time, numbers = re.split(
        r"Frame\s+Time\s*:\s*(\S+)", text, maxsplit=1, flags=re.I
    )
    joints: list[_Joint] = []
    open_joints, words = [-1], iter(re.findall(r"[{}]|[^\s{}]+", hierarchy))
    for word in map(str.upper, words):
        if word in ("ROOT", "JOINT", "END"):
            name = "".join(iter(words.__next__, "{"))
            joints.append(_Joint(re.sub(r"^.*:|[\W_]", "", name).casefold(), open_joints[-1]))
            open_joints.append(len(joints) - 1)
        elif word == "OFFSET":
            joints[-1].offset = np.array([next(words) for _ in range(3)], float)
        elif word == "CHANNELS":
            joints[-1].channels = [next(words).upper() for _ in range(int(next(words)))]
        elif word == "}":
            open_joints.pop()
    width = sum(len(joint.channels) for joint in joints)
    rows = [line.split() for line in numbers.splitlines() if line.strip()]
    values = np.array(rows if len(rows[-1]) == width else rows[:-1], float)  # it may be cut short
    if (
        values.shape[1:] != (width,)
        or not np.isfinite(values).all()
        or not 1e-4 < float(frame_time) <= 1
    ):
        raise ValueError(f"it needs rows of {width} finite numbers, at least one a second")
    return joints, values, float(frame_time)


def _forward(joints: list[_Joint], values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """World rotations [joint, frame, 3, 3] and positions [joint, frame, 3]."""
    rotations: list[np.ndarray] = []
    positions: list[np.ndarray] = []
    columns = iter(values.T)
    for joint in joints:
        turn, shift = (
            np.tile(np.eye(3), (len(values), 1, 1)),
            np.tile(joint.offset, (len(values), 1)),
        )
        for channel in joint.channels:
            axis, column = "XYZ".index(channel[0]), next(columns)
            if channel.endswith("POSITION"):
                shift[:, axis] = column
            else:
                turn = (
                    turn @ Rotation.from_rotvec(np.outer(column, np.eye(3)[axis]), True).as_matrix()
                )
        if joint.parent >= 0:
            shift = positions[joint.parent] + (rotations[joint.parent] @ shift[..., None])[..., 0]
            turn = rotations[joint.parent] @ turn
        rotations.append(turn)
        positions.append(shift)
    return np.array(rotations), np.array(positions)


def _nearest_axis(direction: np.ndarray) -> np.ndarray:
    axis = abs(direction).argmax()
    return np.sign(direction[axis]) * np.eye(3)[axis]


def read_bvh(path: Path) -> list[Poses]:
    """Smooth pieces that fit on the floor, at RATE, in leg lengths; height is the clearance.

    The motion is cut wherever it jumps, which also drops a T-pose in the first frame.
    """
    try:
        joints, values, frame_time = _parse(path.read_text("utf-8-sig"))
        rotations, positions = _forward(joints, values)
    except (ValueError, IndexError, StopIteration) as error:
        raise FormatError(
            f"it is not a whole BVH file ({error})", "Export it again.", path
        ) from None
    names = [joint.name for joint in joints]
    ours = {j: next((names.index(n) for n in _NAMES[j] if n in names), None) for j in BODY_JOINTS}
    if ours["left_collar"] == ours["left_shoulder"]:  # "shoulder" was the upper arm
        ours["left_collar"] = ours["right_collar"] = None
    if missing := [j for bone in HANGING_BONES for j in bone if ours[j] is None]:
        remedy = "Use the joint names of CMU, Mixamo, MotionBuilder or Daz."
        raise FormatError(f"it has no joint for the {missing[0].replace('_', ' ')}", remedy, path)
    source: dict[str | None, int] = {None: 0}
    for joint, index in ours.items():
        source[joint] = source[PARENT_OF[joint]] if index is None else index

    rest: list[np.ndarray] = []
    for node in joints:
        rest.append(node.offset + (rest[node.parent] if node.parent >= 0 else 0))
    at = {joint: rest[source[joint]] for joint in BODY_JOINTS}
    up = _nearest_axis(at["left_shoulder"] - at["left_ankle"])
    left = _nearest_axis(at["left_hip"] - at["right_hip"])
    axes = np.array([left, np.cross(up, left), up])
    leg = np.linalg.norm(
        np.diff([at[f"left_{j}"] for j in ("hip", "knee", "ankle")], axis=0), axis=1
    ).sum()
    if not leg or not np.linalg.det(axes):
        raise FormatError("its rest pose is not a standing person", "Export it in a T-pose.", path)

    # Turn our hanging limbs to where this skeleton's rest pose has them.
    to_rest = np.tile(np.eye(3), (len(BODY_JOINTS), 1, 1))
    for upper, lower in HANGING_BONES:
        turn = rotation_between(np.array([0, 0, -1.0]), axes @ (at[lower] - at[upper]))
        to_rest[[JOINT[upper], JOINT[lower]]] = turn
    chosen = [source[joint] for joint in BODY_JOINTS]
    matrices = axes @ rotations[chosen].swapaxes(0, 1) @ axes.T @ to_rest
    quaternions = (
        Rotation.from_matrix(matrices.reshape(-1, 3, 3)).as_quat().reshape(len(values), -1, 4)
    )
    points = positions[chosen].swapaxes(0, 1) @ axes.T / leg
    lowest = points[..., 2].min(1)
    pelvis = points[:, [JOINT["left_hip"], JOINT["right_hip"]]].mean(1)
    pelvis[:, 2] = np.maximum(lowest - np.median(lowest) - _STANDING_SLACK, 0)
    steps = np.linalg.norm(np.diff(points, axis=0), axis=-1).max(1, initial=0)
    jumps = np.flatnonzero(steps > _GLITCH * max(1, 30 * frame_time)) + 1
    return _pieces(Poses(pelvis, quaternions), set(jumps), frame_time)


def _pieces(poses: Poses, jumps: set[int], frame_time: float) -> list[Poses]:
    pieces, start = [], 0
    for frame in range(1, len(poses) + 1):
        if (
            frame == len(poses)
            or frame in jumps
            or (frame - start) * frame_time > _LONGEST
            or np.linalg.norm(poses.position[frame, :2] - poses.position[start, :2]) > _WIDEST_PIECE
        ):
            if (frame - start) * frame_time >= _SHORTEST:
                pieces.append(
                    poses.interpolate(np.arange(start, frame - 1, 1 / (RATE * frame_time)))
                )
            start = frame
    return pieces


def read_clips(source: Path) -> list[Poses]:
    """Every piece of a BVH file, or of all those in and under a folder."""
    found = sorted(source.rglob("[!.]*.[bB][vV][hH]")) if source.is_dir() else [source]
    clips = [piece for path in found for piece in read_bvh(path)]
    if not clips:
        raise EchoformError(
            f"it holds no BVH motion that runs smoothly for {_SHORTEST} s",
            "Give longer clips.",
            source,
        )
    return clips
