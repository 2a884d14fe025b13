"""Labelled takes, lined up with the model's frames."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from echoform.capture import Capture, WifiCapture
from echoform.dsp.rig import Rig, by_node
from echoform.errors import EchoformError, MismatchError, blaming
from echoform.formats import read
from echoform.learn.marks import marks_of, row_hashes
from echoform.learn.takes import Take
from echoform.pose.clocks import read_rig
from echoform.pose.coco_reading import read_labels
from echoform.pose.features import FRAME_RATE, Frames
from echoform.pose.labels import Labels, People
from echoform.pose.matching import Roster
from echoform.pose.scene import Scene

HELD_OUT_FRAMES = 0.2  # under the paper's split by frame


def open_labels(path: Path) -> Labels:
    if path.suffix.lower() == ".json":
        return read_labels(path)
    scene, rows = Scene.read(path)
    return scene.labels(rows)


@dataclass(frozen=True)
class BriefLabels:
    """A take's labels without their dense part and pictures, which are too large to keep."""

    labels: Labels
    has_pictures: bool

    @classmethod
    def of(cls, take: Take) -> BriefLabels | None:
        if not (path := take.labels_path):
            return None
        labels = open_labels(path)
        return cls(replace(labels, dense=None, picture=None), labels.picture is not None)


def _read_unmixed(path: Path) -> Capture:
    """Commands on takes have no options to choose packets by."""
    capture = read(path)
    for own in by_node(capture).values():
        try:
            if isinstance(own, WifiCapture):
                own.require_unmixed()
        except MismatchError as error:
            remedy = "A receiver needs one WiFi link; `echoform convert` can pick one out."
            raise MismatchError(error.cause, remedy, path) from None
    return capture


@dataclass(frozen=True)
class Recording:
    take: Take
    rig: Rig

    @classmethod
    def read(cls, take: Take, roster: Roster | None = None) -> Recording:
        """With a `roster`, the receivers have to be its own, and get its names."""
        with blaming(take.signal_path):
            rig = read_rig(take, _read_unmixed)
            if len(resets := rig.first.clock_resets) and not take.info.empty:
                raise MismatchError(
                    f"its clock goes back after {resets[0]:.1f} s, so the labels' times are "
                    "ambiguous",
                    "Split the take there.",
                )
            return cls(take, roster.arranged(rig) if roster else rig)

    @cached_property
    def _node_hashes(self) -> list[np.ndarray]:
        """In an order that does not depend on the receivers' names."""
        hashes = (row_hashes(link.capture) for link in self.rig.links.values())
        return sorted(hashes, key=lambda own: own[0])

    @property
    def hashes(self) -> np.ndarray:
        """Of each packet."""
        return np.concatenate(self._node_hashes)

    @property
    def marks(self) -> list[str]:
        """What a model keeps. Any one receiver's capture is enough to know the take again."""
        *others, last = self._node_hashes
        return [mark for own in others for mark in marks_of(own)] + marks_of(
            last, self.take.info.event
        )

    def labels(self, size: tuple[int, int], brief: BriefLabels | None = None) -> Labels:
        """A take of the empty room needs no labels file; its pictures are then of this `size`."""
        if path := self.take.labels_path:
            labels = brief.labels if brief else open_labels(path)
        elif self.take.info.empty:
            time = np.arange(0, self.rig.end, 1 / FRAME_RATE)
            return Labels(time, size, People.nobody(), np.zeros(0), np.zeros(0, bool), time >= 0)
        else:
            remedy = "Add labels.json, or `empty = true` to take.toml if nobody was there."
            raise EchoformError("it has no labels", remedy, self.take.folder)
        if self.take.info.empty and len(labels.people):
            cause = "take.toml says that the room is empty, but the labels show people"
            raise MismatchError(cause, "Correct one of them.", self.take.folder)
        return labels

    def with_signal(self, labels: Labels, frames: Frames) -> tuple[Labels, Counter[str]]:
        """The labels for which there is a signal, and a count of everything left out."""
        frame = frame_numbers(labels)
        in_range = (frame >= 0) & (frame < len(frames.covered))
        heard = in_range & frames.covered.take(frame, mode="clip")
        if in_range.sum() < max(0.1 * len(heard), min(2, len(heard))):
            raise MismatchError(
                f"its labels run from {labels.time[0]:g} to {labels.time[-1]:g}, but its packets "
                f"from 0 to {self.rig.end:.1f} s",
                "Give each image's time in seconds from the capture's first packet.",
                self.take.folder,
            )
        if not heard.any():
            cause = "all its labels lie in gaps between packets"
            raise MismatchError(cause, "Look at it with `echoform inspect`.", self.take.folder)
        unheard = Counter({"labelled frames without a signal": int((~heard).sum())})
        return labels.only(np.flatnonzero(heard)), unheard + self.rig.skipped


def frame_numbers(labels: Labels) -> np.ndarray:
    """The model's frame nearest to each labelled one."""
    return np.rint(labels.time.clip(-1, 1e9) * FRAME_RATE).astype(int)


def held_out_frames(labels: Labels, hashes: np.ndarray) -> np.ndarray:
    """The random frames that the paper's protocol tests on; always the same for a take."""
    frame = frame_numbers(labels)
    draws = np.random.default_rng(hashes[0]).random(frame.max() + 1)
    return draws[frame] < HELD_OUT_FRAMES


def scale_between(size: tuple[int, int], other: tuple[int, int], take: Take) -> tuple[float, float]:
    """What turns pixels of pictures of `size` into those of `other`."""
    x, y = other[0] / size[0], other[1] / size[1]
    if abs(x / y - 1) > 0.02:
        cause = "pictures of {} x {} and of {} x {} have different shapes".format(*size, *other)
        raise MismatchError(cause, "A model draws the view of one camera.", take.folder)
    return x, y
