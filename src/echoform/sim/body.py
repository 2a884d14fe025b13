"""A skinned human body: one mesh, seen as a surface by the camera and as facets by the radio."""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

import numpy as np
from scipy import sparse

from echoform.sim.skeleton import (
    BODY_JOINTS,
    HANGING_BONES,
    JOINT,
    JOINTS,
    PARENTS,
    SIDES,
    Poses,
    rotation_between,
)

KEYPOINTS = (
    "nose",
    *(
        f"{side}_{name}"
        for name in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in SIDES
    ),
)
FACETS_PER_PATCH = 64
PATCHES_PER_BLOB = 4


@cache
def asset(name: str) -> np.ndarray:
    """One array of the body asset, which scripts/build_body.py makes."""
    with (files("echoform") / "assets/body.npz").open("rb") as file, np.load(file) as arrays:
        array = arrays[name]
    return array.astype(
        {"float16": np.float32, "uint16": np.int32}.get(array.dtype.name, array.dtype)
    )


def area_vectors(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Each triangle's outward normal times its area."""
    first, second, third = vertices[faces.T]
    return np.cross(second - first, third - first) / 2


@cache
def _weights(name: str, joint_count: int) -> np.ndarray:
    """Skinning weights for the first joints only; the others follow their parents."""
    weights = asset(name).copy()
    for joint in range(len(JOINTS) - 1, joint_count - 1, -1):
        weights[:, PARENTS[joint]] += weights[:, joint]
    weights = weights[:, :joint_count]
    return weights / weights.sum(1, keepdims=True)


@dataclass(frozen=True)
class Skin:
    """Points or directions that follow the joints by linear blend skinning."""

    basis: np.ndarray  # [joint * 4, point]: weight times homogeneous rest position

    @classmethod
    def bind(cls, rest: np.ndarray, weights: np.ndarray, directions: bool = False) -> Skin:
        homogeneous = np.vstack([rest.T, np.full(len(rest), 0.0 if directions else 1.0)])
        basis = weights.T[:, None] * homogeneous
        return cls(np.ascontiguousarray(basis.reshape(-1, len(rest)), np.float32))

    def pose(self, transforms: np.ndarray) -> np.ndarray:
        """[frame, 3, point] from `Body.transforms`; all frames are one matrix product."""
        flat = transforms.reshape(-1, len(self.basis)) @ self.basis
        return flat.reshape(len(transforms), 3, self.basis.shape[1])


class Body:
    """One person. `build` counts standard deviations along the ways in which adults differ."""

    def __init__(self, build: np.ndarray | None = None, fingers: bool = False):
        builds = asset("builds")
        self.build = np.zeros(len(builds)) if build is None else np.asarray(build)
        self.joint_count = len(JOINTS if fingers else BODY_JOINTS)
        points = asset("points") + np.tensordot(self.build.astype(np.float32), builds, 1)
        self.vertices, self.joints, self.rest_keypoints = np.split(
            points, [-len(KEYPOINTS) - len(JOINTS), -len(KEYPOINTS)]
        )
        self.weights = _weights("weights", self.joint_count)

    @classmethod
    def random(cls, rng: np.random.Generator, fingers: bool = False) -> Body:
        return cls(rng.standard_normal(len(asset("builds"))).clip(-2.3, 2.3), fingers)

    @property
    def height(self) -> float:
        return float(np.ptp(self.vertices[:, 2]))

    @property
    def leg_length(self) -> float:
        leg = self.joints[[JOINT["left_hip"], JOINT["left_knee"], JOINT["left_ankle"]]]
        return float(np.linalg.norm(np.diff(leg, axis=0), axis=1).sum())

    @cached_property
    def _to_upright(self) -> np.ndarray:
        """Per joint, the turn from the mesh's spread-limbed rest pose to standing upright."""
        turns = np.tile(np.eye(3), (len(JOINTS), 1, 1))
        for upper, lower in HANGING_BONES:
            bone = self.joints[JOINT[lower]] - self.joints[JOINT[upper]]
            turns[JOINT[upper]] = rotation_between(bone, np.array([0.0, 0.0, -1.0]))
        for joint, name in enumerate(JOINTS):
            if name.endswith("wrist") or name not in BODY_JOINTS:
                turns[joint] = turns[PARENTS[joint]]
        return turns[: self.joint_count]

    def transforms(self, poses: Poses) -> np.ndarray:
        """[frame, 3, joint, 4]: the rigid map of each joint from the rest pose to the world."""
        rotations = poses.matrices @ self._to_upright
        shifts = np.empty((len(poses), self.joint_count, 3))
        shifts[:, 0] = poses.position - rotations[:, 0] @ self.joints[0]
        for joint in range(1, self.joint_count):
            parent = PARENTS[joint]
            bend = rotations[:, parent] - rotations[:, joint]
            shifts[:, joint] = shifts[:, parent] + bend @ self.joints[joint]
        stacked = np.concatenate([rotations, shifts[..., None]], axis=-1)
        return np.ascontiguousarray(stacked.swapaxes(1, 2), np.float32)

    def skin_of(self, vertices: np.ndarray | slice) -> Skin:
        return Skin.bind(self.vertices[vertices], self.weights[vertices])

    @cached_property
    def surface(self) -> Skin:
        """The vertices of the mesh that carries the UV chart."""
        return self.skin_of(asset("surface_vertices"))

    @cached_property
    def keypoints(self) -> Skin:
        return Skin.bind(self.rest_keypoints, _weights("keypoint_weights", self.joint_count))

    @cached_property
    def facets(self) -> tuple[Skin, Skin]:
        """Centres and area vectors of near-flat pieces about 3 cm wide, for scattering."""
        faces, facet = asset("faces"), asset("facet_of_face")
        normals = area_vectors(self.vertices, faces)
        areas = np.linalg.norm(normals, axis=1)
        share = np.repeat(areas / np.bincount(facet, areas)[facet] / 3, 3)
        average = sparse.csr_array((share, (np.repeat(facet, 3), faces.ravel())))
        weights = average @ self.weights
        summed = np.stack([np.bincount(facet, axis) for axis in normals.T], axis=1)
        return Skin.bind(average @ self.vertices, weights), Skin.bind(summed, weights, True)

    def on_floor(self, poses: Poses) -> Poses:
        """Raise each pose until the height it gives is that of the body's lowest point."""
        # The first surface vertices are spread evenly over the whole body.
        sparse_skin = self.skin_of(asset("surface_vertices")[:600])
        lowest = sparse_skin.pose(self.transforms(poses))[:, 2].min(1)
        rise = np.outer(poses.position[:, 2] - lowest, [0, 0, 1])
        return Poses(poses.position + rise, poses.quaternions)
