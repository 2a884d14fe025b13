"""People, with ids."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from echoform.capture import Capture
from echoform.errors import MismatchError
from echoform.live.tasks.base import Answer, Task
from echoform.live.tracking import Tracker
from echoform.pose import coco
from echoform.pose.archs import arch_of
from echoform.pose.features import FRAME_RATE
from echoform.pose.labels import People
from echoform.pose.metrics import CONFIDENT
from echoform.pose.model import PoseModel
from echoform.pose.stream import PoseFrame, PoseStream
from echoform.pose.surface import surfaces_of

_NOT_LIVE = {
    "paper": "its phase filters need packets from after each frame, so `pose predict` runs it on "
    "whole captures",
    "teacher": "it reads pictures, not captures",
}


class PoseTask(Task):
    NAME = "pose"

    def __init__(self, path: Path | None, unvalidated: bool, least_score: float | None):
        if reason := _NOT_LIVE.get(arch := arch_of(path)):
            remedy = "Train with --arch fast."
            raise MismatchError(f"a model of --arch {arch} cannot run live: {reason}", remedy, path)
        model = PoseModel(path)
        self._settings, self._tracker = model.settings, Tracker()
        least_score = CONFIDENT if least_score is None else least_score
        self._stream = PoseStream(model, unvalidated, least_score)
        self.warning = model.warning
        # The first drawing loads the body and the compiled code, which no frame has time for.
        points = np.ones((1, len(model.settings.mean_keypoints), 3), np.float32)
        points[..., :2] = np.array(model.settings.mean_keypoints)[:, :2]
        boxes = np.array([model.settings.mean_box], np.float32)
        self._entries(People(np.zeros(1, int), boxes, points, np.ones(1)))

    def push(self, captures: Mapping[str, Capture], last: bool = False) -> list[Answer]:
        answers = []
        for frame in self._stream.push(captures, last):
            time = frame.number / FRAME_RATE
            ids = self._tracker.follow(time, frame.people.boxes)
            receivers = {name: frame.receivers[node] for name, node in self._stream.names.items()}
            describe = partial(self._describe, frame, ids)
            answers.append(Answer(time, frame.status, describe, receivers))
        self.unvalidated = self._stream.unvalidated
        return answers

    def nothing(self) -> dict[str, Any]:
        return {"frame": None, "image_size": self._settings.picture, "people": []}

    def about(self) -> dict[str, Any]:
        return {"image_size": self._settings.picture}

    def _describe(self, frame: PoseFrame, ids: list[int]) -> dict[str, Any]:
        entries = zip(ids, self._entries(frame.people), strict=True)
        people = [{"id": number} | entry for number, entry in entries]
        return self.nothing() | {"frame": frame.number, "people": people}

    def _entries(self, people: People) -> list[dict[str, Any]]:
        return list(coco.results(people, surfaces_of(people, self._settings.margin)))
