"""What a public data set has to say about itself: its radio, skeletons, files and splits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from echoform.errors import EchoformError, FormatError
from echoform.formats.stored import Array

Variables = Mapping[str, Array]  # of one MAT file
CLIP_SPLITS = {"clips": "every fifth clip", "official": "the download's two folders"}


@dataclass(frozen=True)
class Skeleton:
    joints: tuple[str, ...]
    dimensions: int
    torso: tuple[int, int]  # the left shoulder and the right hip: the reference length of PCK
    dt_pose: tuple[int, int] | None = None  # the reference in DT-Pose's code, where it differs

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.joints), self.dimensions

    @property
    def unit(self) -> str:
        return "m" if self.dimensions == 3 else "px"

    @property
    def references(self) -> dict[str, tuple[int, int]]:
        """By the ending of their scores' names."""
        return {"": self.torso} | ({"_dt_pose": self.dt_pose} if self.dt_pose else {})


@dataclass(frozen=True)
class Radio:
    subcarriers: np.ndarray
    rate: float  # packets a second
    has_phase: bool = True
    quarter_turns: bool = False
    gain_per_antenna: bool = False  # each receive antenna has a gain control of its own


class Frame(NamedTuple):
    number: int
    path: str
    in_test_folder: bool = False


@dataclass(frozen=True)
class Clip:
    """One recording, or some of its frames, in order."""

    name: str
    number: int
    frames: list[Frame]
    room: str | None = None
    person: str | None = None

    def only(self, frames: Iterable[Frame]) -> Clip:
        return replace(self, frames=list(frames))


@dataclass(frozen=True)
class Choice:
    """Which part of a data set is used, and how. None stands for the default."""

    split: str | None = None
    protocol: str | None = None
    labels: str | None = None


class DataSet(ABC):
    """In each table of choices, the first is the default."""

    NAME: ClassVar[str]
    FRAMES: ClassVar[int]  # in a whole download
    RADIO: ClassVar[Radio]
    SKELETONS: ClassVar[dict[str, Skeleton]]
    SPLITS: ClassVar[dict[str, str]] = CLIP_SPLITS
    PROTOCOLS: ClassVar[dict[str, tuple[int, ...]]] = {}
    SPLITS_BY_PERSON: ClassVar[tuple[str, ...]] = ()
    MOST_PEOPLE: ClassVar[int] = 1

    @abstractmethod
    def clips_in(self, folder: Path, names: list[str]) -> list[Clip]:
        """Those whose CSI files lie in `folder`, which holds files of these `names`."""

    @abstractmethod
    def csi(self, variables: Variables) -> np.ndarray:
        """Linear, [packet, node, subcarrier, rx, tx]. Nodes share no clock."""

    @abstractmethod
    def labeller(self, labels: str) -> Callable[[Frame, Variables], np.ndarray]:
        """For the frames of one clip. It gives [person, joint, dimension], NaN where unknown."""

    def is_test(self, clip: Clip, frame: Frame, choice: Choice) -> bool:
        return frame.in_test_folder if choice.split == "official" else clip.number % 5 == 0

    def default_split(self, clips: list[Clip]) -> str:
        return next(iter(self.SPLITS))

    def settle(self, choice: Choice, clips: list[Clip]) -> Choice:
        """With the defaults filled in."""
        offers: dict[str, Iterable[str]]
        offers = {"split": self.SPLITS, "protocol": self.PROTOCOLS, "labels": self.SKELETONS}
        for option, offered in offers.items():
            if (value := getattr(choice, option)) and value not in offered:
                remedy = f"Choose from {', '.join(offered)}." if offered else "Leave it out."
                raise EchoformError(f"{self.NAME} has no --{option} {value}", remedy)
        return Choice(
            choice.split or self.default_split(clips),
            choice.protocol or next(iter(self.PROTOCOLS), None),
            choice.labels or next(iter(self.SKELETONS)),
        )

    def skeleton(self, choice: Choice) -> Skeleton:
        return self.SKELETONS[choice.labels or ""]

    def sides(self, clips: list[Clip], choice: Choice) -> tuple[list[Clip], list[Clip]]:
        """The training side and the test side. A clip that the split cuts up is on both."""
        if choice.protocol:
            clips = [clip for clip in clips if clip.number in self.PROTOCOLS[choice.protocol]]
        training, test = (
            [c.only(f for f in c.frames if self.is_test(c, f, choice) == side) for c in clips]
            for side in (False, True)
        )
        return [clip for clip in training if clip.frames], [clip for clip in test if clip.frames]


def variable(variables: Variables, shapes: Mapping[str, tuple[int, ...]]) -> np.ndarray:
    """The first of these that a file has. A vector may be a row or a column."""
    for name, shape in shapes.items():
        if name in variables:
            found = variables[name].shape
            if found != shape and not (len(shape) == 1 and prod(found) == max(found) == shape[0]):
                raise FormatError(f"{name} has shape {found} instead of {shape}")
            return np.reshape(variables[name][()], shape)
    raise FormatError(f"there is no variable {' or '.join(shapes)}")


def read_joints(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """A label file: any number of poses of this shape."""
    if not path.is_file():
        raise FormatError("the label file is missing", path=path)
    try:
        joints = np.load(path).astype(np.float32)
    except ValueError, EOFError:
        raise FormatError("the label file is empty or damaged", path=path) from None
    if joints.shape[-2:] != shape:
        raise FormatError(f"poses have shape {joints.shape[-2:]} instead of {shape}", path=path)
    return joints.reshape(-1, *shape)
