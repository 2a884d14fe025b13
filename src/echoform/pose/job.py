"""What training has in common for every pose network: the order, the takes and the model file."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from echoform.errors import MismatchError, blaming
from echoform.files import writing
from echoform.learn.budget import Budget, Status
from echoform.learn.model_file import Card, ModelFile
from echoform.learn.processes import gathered, own_share, processes
from echoform.learn.takes import Take
from echoform.pose.controls import mean_pose
from echoform.pose.examples import scale_between
from echoform.pose.metrics import Evaluator, Scores
from echoform.pose.model import PoseModel, Settings, Split
from echoform.pose.nodes import Nodes
from echoform.pose.rooms import limit_around
from echoform.pose.survey import Survey
from echoform.pose.training_set import InputOf, Sample, TrainingSet

USUAL_MARGIN = 0.04  # where there are no dense labels to choose one on


@dataclass(frozen=True)
class Trained:
    card: Card
    status: Status
    training: list[Take]
    validation: list[Take]  # those that the model file can be scored on
    notes: list[str]
    every: int = 1  # a slow network was validated on one in so many frames


@dataclass(frozen=True)
class Job:
    data: Path
    out: Path
    budget: Budget
    split: Split
    seed: int
    force: bool
    on_take: Callable[[int], None]
    on_step: Callable[[Status], None]

    @property
    def checkpoint(self) -> Path:
        return self.out.with_name(f"{self.out.name}.checkpoint")

    @property
    def scratch(self) -> Path:
        """Beside the model, because the system's temporary folder may be in memory."""
        return next(folder for folder in self.out.absolute().parents if folder.exists())

    def generator(self, first_step: int) -> np.random.Generator:
        """For the batches of this process."""
        return np.random.default_rng([self.seed, first_step, processes().process_index])

    def survey(self, start: PoseModel | None) -> Survey:
        """With a model to start from, in its terms."""
        survey = Survey.of(self.data, self.seed, self.scratch)
        if not start:
            return survey
        scale_between(survey.picture, start.settings.picture, survey.first)
        return survey.after(start)

    def load(
        self,
        survey: Survey,
        nodes: Nodes,
        input_of: InputOf,
        earlier: Sequence[PoseModel],
    ) -> TrainingSet:
        """`earlier` are the models that this one starts or learns from."""
        for model in earlier:
            if model.settings.split != self.split:
                cause = f"it was trained with --split {model.settings.split}"
                raise MismatchError(cause, "Use the same, or scores would leak.", model.path)
        data = TrainingSet.load(survey, nodes, input_of, self.split, self.scratch, self.on_take)
        for model in earlier if self.split == "takes" else ():
            with blaming(model.path):
                data = data.after(model.card)
        return data

    def identity(self, data: TrainingSet, *settings: object, files: Sequence[Path] = ()) -> str:
        digests = [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]
        return data.identity(*settings, self.split, self.seed, *digests)

    def card(
        self,
        data: TrainingSet,
        status: Status,
        scores: Scores,
        sample: Sample,
        earlier: Sequence[PoseModel],
        *,
        arch: str,
        network: dict[str, Any],
        chart: str,
        margin: float = USUAL_MARGIN,
    ) -> Card:
        """`scores` are those on the `sample` of validation frames."""
        people = data.sample_of_people()
        shown = people.keypoints[..., 2:] > 0
        mean_keypoints = (people.keypoints * shown).sum(0) / np.maximum(shown.sum(0), 1)
        examples = data.training + data.validation
        settings = Settings(
            picture=data.picture,
            network=network,
            margin=margin,
            farthest_static=[
                limit_around([e.where[name] for e in examples if name in e.where], node.radio)
                for name, node in data.nodes.items()
            ],
            mean_box=people.boxes.mean(0).tolist(),
            mean_keypoints=mean_keypoints.tolist(),
            split=self.split,
            seed=self.seed,
            steps=status.step,
            minutes=status.seconds / 60,
            history=status.history,
        )
        settings.mean_pose_box_ap = _mean_pose_box_ap(settings, sample)
        cards = [model.card for model in earlier]
        return Card(
            task="pose",
            arch=arch,
            settings=settings.model_dump(),
            radio=data.nodes.radios(),
            chart=chart,
            training_takes=_union(
                [e.marks for e in data.training], *(card.training_takes for card in cards)
            ),
            validation_takes=_union(
                [e.marks for e in data.validation], *(card.validation_takes for card in cards)
            ),
            simulated=all(e.simulated for e in data.training if len(e.people))
            and all(card.simulated for card in cards if card.arch == arch),
            scores=scores,
        )

    def write(self, file: ModelFile) -> None:
        if processes().is_main_process:
            with writing(self.out, self.force) as draft:
                file.write(draft)
            self.checkpoint.unlink(missing_ok=True)

    def finish(
        self, file: ModelFile, data: TrainingSet, status: Status, room: int | None = None
    ) -> Trained:
        """Write the model. If it serves only one of the rooms, `room` says which."""
        self.write(file)
        validation = [e.take for e in data.validation if room in (None, e.room)]
        training = [example.take for example in data.training]
        return Trained(file.card, status, training, validation, list(data.notes()))


def scores_of_all(evaluator: Evaluator) -> Scores:
    """Over the frames that all processes have added to theirs."""
    return reduce(Evaluator.merge, gathered(evaluator)).scores()


def _mean_pose_box_ap(settings: Settings, sample: Sample) -> float:
    evaluator = Evaluator()
    for example, labels in own_share(sample):
        scale = scale_between(settings.picture, labels.size, example.take)
        evaluator.add(labels, mean_pose(settings, len(labels.time)).scaled(*scale))
    return scores_of_all(evaluator)["box_ap"] or 0.0


def _union(*takes: list[list[str]]) -> list[list[str]]:
    return list({tuple(marks): marks for some in takes for marks in some}.values())
