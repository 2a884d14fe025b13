"""The pose networks that can be trained, and their options."""

from dataclasses import dataclass
from pathlib import Path

from echoform.pose.rcnn.presets import SizeName


@dataclass(frozen=True)
class Fast:
    portable: bool = False  # learn what rooms have in common, to be adapted to new ones
    memory: bool = True  # without it, a frame sees only the paper's five packets


@dataclass(frozen=True)
class Paper:
    size: SizeName = "reduced"
    phase: bool = True
    keypoints: bool = True
    teacher: Path | None = None  # for transfer learning
    batch: int | None = None  # frames a step, instead of the preset's


@dataclass(frozen=True)
class Image:
    """The paper's RCNN on the camera's pictures: the teacher."""

    size: SizeName = "reduced"
    keypoints: bool = True
    batch: int | None = None


Recipe = Fast | Paper | Image
