"""Training the `fast` pose model, from scratch or from an earlier one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from echoform.errors import MismatchError
from echoform.learn.budget import Status
from echoform.learn.loop import fit
from echoform.learn.model_file import ModelFile
from echoform.learn.optimiser import Muon, fast_type
from echoform.learn.processes import agreed, own_batch_size, own_share, processes
from echoform.pose import objective
from echoform.pose.detect import detect
from echoform.pose.examples import frame_numbers, scale_between
from echoform.pose.fast_file import installed, network_of
from echoform.pose.installation import Installation
from echoform.pose.job import USUAL_MARGIN, Job, Trained, scores_of_all
from echoform.pose.labels import Labels, People
from echoform.pose.metrics import Evaluator, Scores
from echoform.pose.model import PoseModel
from echoform.pose.network import FastNetwork, Size, State
from echoform.pose.rcnn.inputs import PACKETS
from echoform.pose.recipes import Fast
from echoform.pose.runs import Batch, Runs
from echoform.pose.surface import surfaces_of
from echoform.pose.survey import Survey
from echoform.pose.training_set import Example, Sample, TrainingSet
from echoform.sim.chart import CHART

_STREAMS_A_BATCH, _STEPS_A_BATCH = 64, 24
_MARGINS = (0.02, 0.04, 0.06)
_MARGIN_FRAMES = 1200
_FINE_TUNING_RATES = 1.5e-3, 4e-4


class _Learner(nn.Module):
    """The network with its loss, and the memory that each stream carries between batches."""

    def __init__(self, network: FastNetwork):
        super().__init__()
        self.network = network
        self.state: State | None = None

    def forward(
        self,
        looks: Tensor,
        layouts: Tensor,
        targets: Tensor,
        labelled: Tensor,
        continues: Tensor,
    ) -> Tensor:
        keep = continues[:, None]
        state = self.state and (self.state[0] * keep, self.state[1] * keep)
        scene, (hidden, cell) = self.network.scene(looks, state, layouts)
        self.state = hidden.detach(), cell.detach()
        return objective.loss(self.network, scene, targets.flatten(0, 1), labelled.flatten())


@dataclass(frozen=True)
class _Task:
    job: Job
    data: TrainingSet
    installation: Installation

    def batches(self, first_step: int) -> Iterator[Batch]:
        runs = Runs(self.data, self.installation, self.job.scratch, processes().device)
        streams = own_batch_size(_STREAMS_A_BATCH)
        return runs.batches(streams, _STEPS_A_BATCH, self.job.generator(first_step))

    def people(self, network: FastNetwork, example: Example, labels: Labels) -> People:
        """What the network finds in an example, in the frames and pixels of `labels`."""

        def run(*arrays: np.ndarray) -> list[np.ndarray]:
            device = network.anchors.device
            tensors = (torch.from_numpy(array).to(device) for array in arrays)
            is_fast = fast_type(device) == torch.bfloat16
            with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, is_fast):
                return [tensor.float().cpu().numpy() for tensor in network(*tensors)]

        network.install(self.installation.layouts[example.room])
        found = detect(run, network.size.width, example.frames, self.data.picture)
        scale = scale_between(self.data.picture, labels.size, example.take)
        return found.rearranged(frame_numbers(labels)).scaled(*scale)

    def validate(self, learner: _Learner) -> float:
        evaluator = Evaluator()
        for example in own_share(self.data.validation):
            evaluator.add(example.labels, self.people(learner.network, example, example.labels))
        scores = scores_of_all(evaluator)
        return (scores["box_ap"] or 0) + (scores["keypoint_ap"] or 0)

    def best_margin(self, network: FastNetwork, sample: Sample) -> tuple[float, Scores]:
        """Chosen by GPSm, which unlike GPS does not reward painting the whole box."""
        evaluators = {margin: Evaluator(partial(surfaces_of, margin=margin)) for margin in _MARGINS}
        for example, labels in own_share(sample):
            found = self.people(network, example, labels)
            for evaluator in evaluators.values():
                evaluator.add(labels, found)
        scores = {margin: scores_of_all(evaluator) for margin, evaluator in evaluators.items()}
        margin = max(_MARGINS, key=lambda m: (scores[m]["dp_ap_gpsm"] or 0, m == USUAL_MARGIN))
        return margin, scores[margin]


def _installation(survey: Survey, recipe: Fast, start: PoseModel | None) -> Installation:
    if start:
        if recipe != Fast():
            cause = "a model that is fine-tuned keeps its network"
            raise MismatchError(cause, "Leave out --portable and --without.", start.path)
        return Installation.of(start, list(survey.rooms.values()), survey.static_channels()[0])
    installation = Installation.fit(survey, recipe.portable)
    if recipe.memory:
        return installation
    filters = np.fft.fft(np.eye(PACKETS, dtype=np.complex64), norm="forward")
    return installation.with_filters(filters)


def _primed_network(data: TrainingSet, installation: Installation, recipe: Fast) -> FastNetwork:
    size = Size(
        looks=installation.nodes.looks,
        components=installation.nodes.components,
        layout=installation.layouts.shape[1],
        remembers=recipe.memory,
    )
    network, some_takes = FastNetwork(size), data.training[:: len(data.training) // 200 + 1]
    looks = np.concatenate([example.frames.looks[::10] for example in some_takes])
    objective.prime(network, data.sample_of_people(), looks)
    return network


@torch.no_grad()
def _meet_halfway(tuned: FastNetwork, earlier: FastNetwork, task: _Task, status: Status) -> None:
    """Take the mean of both networks if it validates better: it knows the takes of both."""
    for old, new in zip(earlier.parameters(), tuned.parameters(), strict=True):
        old.lerp_(new, 0.5)
    if agreed(task.validate(_Learner(earlier.eval()))) > (status.best or 0):
        tuned.load_state_dict(earlier.state_dict())


def train_fast(job: Job, recipe: Fast, start_path: Path | None) -> Trained:
    start = PoseModel(start_path) if start_path else None
    survey, earlier = job.survey(start), [start] if start else []
    installation = agreed(_installation(survey, recipe, start))
    data = job.load(survey, installation.nodes, installation, earlier)
    data.require_keypoints("Label COCO's 17.")
    # Now, so that damaged labels cost no training.
    sample = data.validation_sample(data.validation_stride(_MARGIN_FRAMES))
    network = network_of(start) if start else _primed_network(data, installation, recipe)

    learner, task = _Learner(network), _Task(job, data, installation)
    identity = job.identity(data, network.size, files=[model.path for model in earlier])
    optimiser = Muon(learner, *_FINE_TUNING_RATES) if start else Muon(learner)
    _, status = fit(learner, task, job.budget, job.checkpoint, identity, job.on_step, optimiser)
    if start:
        _meet_halfway(network, network_of(start), task, status)

    margin, scores = task.best_margin(network, sample)
    size = network.size.model_dump()
    card = job.card(
        data, status, scores, sample, earlier, arch="fast", network=size, chart=CHART, margin=margin
    )
    room = next(example.room for example in data.validation if len(example.people))
    file = ModelFile(card, *installed(network, installation, room))
    if not installation.is_portable:
        return job.finish(file, data, status)
    trained = job.finish(file, data, status, room)
    name = list(survey.rooms)[room]
    trained.notes.append(f"It is installed in room {name!r}. `pose adapt` moves it to another.")
    return trained
