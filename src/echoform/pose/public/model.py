"""A model of a public data set's joints, run without PyTorch."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel

from echoform.errors import FormatError, MismatchError, blaming
from echoform.learn.marks import Register
from echoform.learn.model_file import ModelFile
from echoform.pose.model import PUBLIC_ARCH
from echoform.pose.public.data_set import Choice, DataSet
from echoform.pose.public.download import DATA_SETS
from echoform.pose.public.examples import Example
from echoform.pose.public.features import FrontEnd
from echoform.pose.public.metrics import Answer, joint_errors

_PERSONAL_SPACE = 0.5  # metres; candidates whose centres are closer are one person


class Settings(BaseModel):
    """The part of a model's card that is particular to the public sets."""

    data_set: str
    choice: Choice
    network: dict[str, int]
    least_score: float  # from which a candidate is a person, chosen on the validation clips
    people: list[str]  # whom and where it has seen, in training or validation
    rooms: list[str]
    seed: int
    steps: int
    minutes: float
    history: list[tuple[int, float]]


def decide(joints: np.ndarray, scores: np.ndarray, least_score: float) -> Answer:
    """The confident candidates, each the best of its neighbours. A lone one is always shown."""
    if scores.shape[1] == 1:
        return Answer(joints, np.ones(scores.shape, bool))
    centres, frames = joints.mean(2), np.arange(len(scores))
    left, shown = scores >= least_score, np.zeros(scores.shape, bool)
    while left.any():
        best = np.where(left, scores, -1).argmax(1)
        shown[frames, best] |= left[frames, best]
        left &= joint_errors(centres, centres[frames, best, None]) >= _PERSONAL_SPACE
    return Answer(joints, shown)


class PublicModel:
    def __init__(self, path: Path, data_set: DataSet):
        """Open a model that was trained on `data_set`."""
        self.path, self.file = path, ModelFile.read(path, "pose")
        self.card = self.file.card
        remedy = "Train one on this set with `echoform pose train DATA --out MODEL`."
        if self.card.arch != PUBLIC_ARCH:
            cause = f"it is a model for takes, which knows neither {data_set.NAME}'s radio nor its"
            raise MismatchError(f"{cause} skeleton", remedy, path)
        try:
            self.settings = Settings(**self.card.settings)
            self.data_set = DATA_SETS[self.settings.data_set]
            self.skeleton = self.data_set.skeleton(self.settings.choice)
            arrays = {k: v.view(np.complex64) for k, v in self.file.group("front_end").items()}
            self.front_end = FrontEnd(self.data_set.RADIO, **arrays)
            self.mean_poses = self.file.group("mean_pose")
            self.anchors = self.file.arrays["weights/anchors"]
        except ValueError, TypeError, KeyError:
            raise FormatError("its settings are damaged", "Copy it again.", path) from None
        if self.data_set.NAME != data_set.NAME:
            cause = f"it is a model for {self.data_set.NAME}, and the data is {data_set.NAME}"
            raise MismatchError(cause, remedy, path)
        self.seen = Register(self.card.training_takes + self.card.validation_takes)
        with blaming(path):
            self._session = self.file.session()

    def answer(self, example: Example) -> Answer:
        joints, scores = self._session.run(None, {"looks": example.looks.astype(np.float32)})
        return decide(joints[example.steps], scores[example.steps], self.settings.least_score)
