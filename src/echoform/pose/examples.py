"""Labelled takes, lined up with the model's frames."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echoform.dsp.link import Link, steady_link
from echoform.errors import EchoformError, MismatchError
from echoform.learn.marks import row_hashes
from echoform.learn.takes import Take, blaming
from echoform.pose.coco import read_labels
from echoform.pose.features import FRAME_RATE, Frames
from echoform.pose.labels import Labels, People
from echoform.pose.scene import Scene

HELD_OUT_FRAMES = 0.2  # under the paper's split by frame


def open_labels(path: Path) -> Labels:
    if path.suffix.lower() == ".json":
        return read_labels(path)
    scene, rows = Scene.read(path)
    return scene.labels(rows)


@dataclass(frozen=True)
class Recording:
    take: Take
    link: Link
    hashes: np.ndarray  # of each packet

    @classmethod
    def read(cls, take: Take) -> "Recording":
        with blaming(take.capture_path):
            capture = take.read()
            try:
                link = steady_link(capture)
            except MismatchError as error:
                remedy = "A take needs one WiFi link; `echoform convert` can pick one out."
                raise MismatchError(error.cause, remedy) from None
            if len(link.clock_resets) and not take.info.empty:
                raise MismatchError(
                    f"its clock goes back after {link.clock_resets[0]:.1f} s, so the labels' "
                    "times are ambiguous",
                    "Split the take there.",
                )
        return cls(take, link, row_hashes(link.capture))

    def labels(self, size: tuple[int, int]) -> Labels:
        """A take of the empty room needs no labels file; its pictures are then of this `size`."""
        if path := self.take.labels_path:
            labels = open_labels(path)
        elif self.take.info.empty:
            time = np.arange(0, self.link.capture.time[-1], 1 / FRAME_RATE)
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
                f"from 0 to {self.link.capture.time[-1]:.1f} s",
                "Give each image's time in seconds from the capture's first packet.",
                self.take.folder,
            )
        if not heard.any():
            cause = "all its labels lie in gaps between packets"
            raise MismatchError(cause, "Look at it with `echoform inspect`.", self.take.folder)
        unheard = Counter({"labelled frames without a signal": int((~heard).sum())})
        return labels.only(np.flatnonzero(heard)), unheard + Counter(self.link.capture.skipped)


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
