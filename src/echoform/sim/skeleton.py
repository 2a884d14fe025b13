"""The body's joints, and poses as one rotation a joint.

The body frame has Z up, the face towards -Y and the subject's left towards +X. A rotation is
the joint's orientation in the world, measured from standing upright with hanging arms.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

SIDES = ("left", "right")
_ARM = ("collar", "shoulder", "elbow", "wrist")
_LEG = ("hip", "knee", "ankle")


def _chain(root: str | None, names: list[str]) -> dict[str, str | None]:
    return dict(zip(names, [root, *names[:-1]], strict=True))


PARENT_OF = _chain(None, ["pelvis", "spine", "chest", "neck", "head"])
for _side in SIDES:
    PARENT_OF |= _chain("chest", [f"{_side}_{joint}" for joint in _ARM])
    PARENT_OF |= _chain("pelvis", [f"{_side}_{joint}" for joint in _LEG])
BODY_JOINTS = tuple(PARENT_OF)
for _side in SIDES:
    for _finger in ("thumb", "index", "middle", "ring", "little"):
        PARENT_OF |= _chain(f"{_side}_wrist", [f"{_side}_{_finger}{n}" for n in (1, 2, 3)])
JOINTS = tuple(PARENT_OF)  # BODY_JOINTS come first, so a pose may stop before the fingers
JOINT = {name: index for index, name in enumerate(JOINTS)}
PARENTS = tuple(-1 if parent is None else JOINT[parent] for parent in PARENT_OF.values())

# Each limb bone that hangs straight down when standing, by the joints at its ends.
HANGING_BONES = tuple(
    (f"{side}_{upper}", f"{side}_{lower}")
    for side in SIDES
    for upper, lower in [
        ("shoulder", "elbow"),
        ("elbow", "wrist"),
        ("hip", "knee"),
        ("knee", "ankle"),
    ]
)


def rotation_between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The smallest rotation matrix that turns the direction `start` into `end`."""
    return Rotation.align_vectors([end], [start])[0].as_matrix()


@dataclass(frozen=True)
class Poses:
    position: np.ndarray  # [frame, 3] of the pelvis, metres
    quaternions: np.ndarray  # [frame, joint, 4], scalar last

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, frames: slice | np.ndarray) -> Poses:
        return Poses(self.position[frames], self.quaternions[frames])

    @classmethod
    def join(cls, parts: list[Poses]) -> Poses:
        return cls(
            np.concatenate([part.position for part in parts]),
            np.concatenate([part.quaternions for part in parts]),
        )

    @property
    def matrices(self) -> np.ndarray:
        flat = Rotation.from_quat(self.quaternions.reshape(-1, 4)).as_matrix()
        return flat.reshape(*self.quaternions.shape[:2], 3, 3)

    def interpolate(self, frames: np.ndarray) -> Poses:
        """Poses at fractional frame numbers."""
        before = np.clip(np.floor(frames).astype(int), 0, max(len(self) - 2, 0))
        start, end = self[before], self[np.minimum(before + 1, len(self) - 1)]
        share = np.clip(frames - before, 0, 1)[:, None]
        # q and -q are the same rotation; blend towards the nearer one.
        nearer = np.sign(np.einsum("fjq,fjq->fj", start.quaternions, end.quaternions))[..., None]
        blend = start.quaternions + share[..., None] * (
            nearer * end.quaternions - start.quaternions
        )
        return Poses(
            start.position + share * (end.position - start.position),
            blend / np.sqrt(np.einsum("fjq,fjq->fj", blend, blend))[..., None],
        )
