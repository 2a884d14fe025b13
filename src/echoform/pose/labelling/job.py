"""Labelling one take."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from echoform.dsp.rig import Rig
from echoform.errors import EchoformError, MismatchError, blaming
from echoform.pose.features import FRAME_RATE
from echoform.pose.labelling.labeller import Labeller
from echoform.pose.labelling.offset import Offset, clock_offset
from echoform.pose.labelling.selection import as_coco, frames_to_label, sure_people, with_keypoints
from echoform.pose.labelling.video import Video
from echoform.pose.labels import People

VERSION = 1
LEAST_SCORE = 0.7
_SHOWN = 12


@dataclass(frozen=True)
class Labelling:
    coco: dict[str, Any]
    video: Video
    offset: Offset
    samples: dict[int, People]  # by the video's frame, for the preview
    warnings: list[str]

    @property
    def record(self) -> dict[str, Any]:
        return self.coco["info"]["pseudo_labels"]

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(self.coco, separators=(",", ":"), allow_nan=False), "ascii")


def _in_order(labellers: Sequence[Labeller]) -> list[Labeller]:
    """The one that gives the people, then perhaps one that lends them keypoints."""
    first, *others = sorted(labellers, key=lambda labeller: labeller.chart is None)
    if len(others) > 1 or (others and (not first.chart or others[0].chart)):
        remedy = "Give one, or one of body surfaces and one of keypoints."
        raise EchoformError("these sources of labels do not go together", remedy)
    return [first, *others]


def _found(
    labellers: list[Labeller], video: Video, frames: np.ndarray, least_score: float
) -> Iterator[People | None]:
    for found, *posed in zip(*(each.people(video, frames) for each in labellers), strict=True):
        people = sure_people(found, video.size, least_score)
        if people is not None and posed:
            people = with_keypoints(people, posed[0][posed[0].scores >= least_score])
        yield people


def label(
    rig: Rig,
    video: Video,
    labellers: Sequence[Labeller],
    offset: float | None = None,
    rate: float = FRAME_RATE,
    least_score: float = LEAST_SCORE,
    track: Callable[[np.ndarray], Iterable[int]] = iter,
    unvalidated: bool = False,
) -> Labelling:
    """`offset` is added to the video's times to give the capture's. Without it, it is found."""
    labellers, frames = _in_order(labellers), np.arange(len(video.time))
    for labeller in labellers:
        if labeller.simulated and not rig.simulated and not unvalidated:
            cause = "it has seen only the simulator's pictures, and this take is real"
            remedy = "Label with --download or a DensePose checkpoint, or add --unvalidated."
            raise MismatchError(cause, remedy, labeller.path)
        frames = np.intersect1d(frames, labeller.frames(video))
    with blaming(video.path):
        clock = clock_offset(rig, video, offset)
    time = video.time + clock.seconds
    frames = frames[frames_to_label(time[frames], rig.time, rate)]
    if not len(frames):
        cause = f"with an offset of {clock.seconds:g} s, no frame to label lies within the capture"
        raise MismatchError(cause, "The offset is added to the video's times.", video.path)

    images: list[dict[str, Any]] = []
    annotations, samples, categories = [], {}, []
    found, stride = _found(labellers, video, frames, least_score), 1
    for frame, people in zip(map(int, track(frames)), found, strict=True):
        if people is not None:
            if len(images) % stride == 0:
                samples[frame] = people
            if len(samples) == 2 * _SHOWN:  # how many frames will be kept is not known yet
                samples, stride = dict(list(samples.items())[::2]), 2 * stride
            own = as_coco(people, float(time[frame]), video.size, frame)
            images += own["images"]
            annotations += own["annotations"]
            categories = own["categories"]
    if not annotations:
        cause = f"no frame has people who all score {least_score:g} or more"
        remedy = "Lower --least-score. For an empty room, put `empty = true` in take.toml."
        raise EchoformError(cause, remedy, video.path)

    record = {
        "version": VERSION,
        "models": [labeller.record() for labeller in labellers],
        "video": video.path.name,
        "offset_seconds": round(clock.seconds, 4),
        "offset_from": clock.source,
        "least_score": least_score,
        "frames": len(images),
        "frames_with_nobody": len(images) - len({a["image_id"] for a in annotations}),
        "doubtful_frames": len(frames) - len(images),
        "people": len(annotations),
        "simulated": rig.simulated,
    }
    chart = labellers[0].chart
    coco = {
        "info": ({"uv_chart": chart} if chart else {}) | {"pseudo_labels": record},
        "images": images,
        "annotations": [a | {"id": number} for number, a in enumerate(annotations, 1)],
        "categories": categories,
    }
    shown = np.unique(np.linspace(0, len(samples) - 1, _SHOWN).round().astype(int))
    samples = dict(list(samples.items())[index] for index in shown)
    return Labelling(coco, video, clock, samples, _warnings(labellers, record, clock))


def _warnings(labellers: list[Labeller], record: dict[str, Any], clock: Offset) -> list[str]:
    warnings = [clock.note] if clock.note else []
    if any(labeller.simulated for labeller in labellers) and not record["simulated"]:
        warnings.append(
            "Unvalidated: this teacher has seen only the simulator's pictures, and the capture is "
            "not marked as simulated. On a real video its labels may mean nothing."
        )
    if not any(labeller.has_keypoints for labeller in labellers):
        warnings.append(
            "These labels have no keypoints, which the `fast` network needs. Add --keypoint-rcnn "
            "or keypoint results, or train with --arch paper --without keypoints."
        )
    if record["doubtful_frames"] > record["frames"]:
        warnings.append("Most frames were left out as doubtful. Look at the preview.")
    return warnings
