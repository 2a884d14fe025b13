"""Training the `fast` pose model."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from echoform.errors import EchoformError
from echoform.files import refuse_existing, writing
from echoform.learn.budget import Budget, Status
from echoform.learn.loop import fit
from echoform.learn.model_file import Card, ModelFile
from echoform.learn.takes import Take
from echoform.pose import objective
from echoform.pose.detect import STREAMS, detect
from echoform.pose.examples import Recording, frame_numbers, scale_between
from echoform.pose.labels import Labels, People
from echoform.pose.metrics import Evaluator, Scores
from echoform.pose.model import Settings, Split
from echoform.pose.network import FastNetwork, Size, State
from echoform.pose.rooms import limit_around
from echoform.pose.surface import surfaces_of
from echoform.pose.training_set import Example, TrainingSet
from echoform.sim.chart import CHART

_STREAMS_A_BATCH, _STEPS_A_BATCH = 64, 24
_MARGINS = (0.02, 0.04, 0.06)
_USUAL_MARGIN = 0.04  # where there are no dense labels to choose one on
_PRIMING_PEOPLE, _MARGIN_FRAMES = 20_000, 1200


@dataclass(frozen=True)
class Trained:
    card: Card
    status: Status
    validation: list[Take]
    notes: list[str]


def _people(network: FastNetwork, example: Example, picture: tuple[int, int]) -> People:
    """What the network finds in an example, in the frames and pixels of its labels."""

    def run(*arrays: np.ndarray) -> list[np.ndarray]:
        tensors = (torch.from_numpy(array).to(network.anchors.device) for array in arrays)
        with torch.no_grad():
            return [tensor.cpu().numpy() for tensor in network(*tensors)]

    found = detect(run, network.size.width, example.frames, picture)
    scale = scale_between(picture, example.labels.size, example.take)
    return found.rearranged(frame_numbers(example.labels)).scaled(*scale)


class _Learner(nn.Module):
    """The network with its loss, and the memory that each stream carries between batches."""

    def __init__(self, network: FastNetwork):
        super().__init__()
        self.network = network
        self.state: State | None = None

    def forward(
        self, looks: Tensor, drift: Tensor, targets: Tensor, labelled: Tensor, continues: Tensor
    ) -> Tensor:
        summed = looks.float().sum(1).transpose(0, 1).contiguous()
        summed[:, :, 0] += drift
        keep = continues[:, None]
        state = self.state and (self.state[0] * keep, self.state[1] * keep)
        scene, (hidden, cell) = self.network.scene(summed, state)
        self.state = hidden.detach(), cell.detach()
        by_frame = (tensor.transpose(0, 1).flatten(0, 1) for tensor in (targets, labelled))
        return objective.loss(self.network, scene, *by_frame)


@dataclass(frozen=True)
class _Task:
    data: TrainingSet
    seed: int

    def batches(self, first_step: int) -> Iterator[list[Tensor]]:
        stream = self.data.runs(_STEPS_A_BATCH, np.random.default_rng([self.seed, first_step]))
        for items in zip(*(stream() for _ in range(_STREAMS_A_BATCH)), strict=True):
            yield [torch.from_numpy(np.stack(column)) for column in zip(*items, strict=True)]

    def validate(self, learner: _Learner) -> float:
        evaluator = Evaluator()
        for example in self.data.validation:
            evaluator.add(example.labels, _people(learner.network, example, self.data.picture))
        scores = evaluator.scores()
        return (scores["box_ap"] or 0) + (scores["keypoint_ap"] or 0)


def _sample_of_people(data: TrainingSet) -> People:
    everyone = [(e.people, e) for e in data.training]
    stride = sum(len(people) for people, _ in everyone) // _PRIMING_PEOPLE + 1
    return People.join(
        [
            people[::stride].scaled(*scale_between(e.labels.size, data.picture, e.take))
            for people, e in everyone
        ]
    )


def _validation_sample(data: TrainingSet) -> list[tuple[np.ndarray, Labels]]:
    """Some frames of each validation take, and their labels with the dense part decoded."""
    stride = sum(len(e.labels.time) for e in data.validation) // _MARGIN_FRAMES + 1
    sample = []
    for example in data.validation:
        frames = np.arange(0, len(example.labels.time), stride)
        labels = Recording.read(example.take).labels(data.picture)
        labels = labels.only(labels.time.searchsorted(example.labels.time[frames]))
        if labels.dense:
            labels = replace(labels, dense=list(map(labels.dense, range(len(frames)))).__getitem__)
        sample.append((frames, labels))
    return sample


def _best_margin(
    network: FastNetwork, data: TrainingSet, sample: list[tuple[np.ndarray, Labels]]
) -> tuple[float, Scores]:
    """Chosen by GPSm, which unlike GPS does not reward painting the whole box."""
    evaluators = {margin: Evaluator(partial(surfaces_of, margin=margin)) for margin in _MARGINS}
    for example, (frames, labels) in zip(data.validation, sample, strict=True):
        found = _people(network, example, data.picture).rearranged(frames)
        for evaluator in evaluators.values():
            evaluator.add(labels, found)
    scores = {margin: evaluator.scores() for margin, evaluator in evaluators.items()}
    margin = max(_MARGINS, key=lambda m: (scores[m]["dp_ap_gpsm"] or 0, m == _USUAL_MARGIN))
    return margin, scores[margin]


def _identity(data: TrainingSet, *settings: object) -> str:
    """Changes with anything that a checkpoint's weights depend on."""
    digest = hashlib.sha256(repr(settings).encode())
    for example in data.training + data.validation:
        labels = example.labels
        for array in (example.hashes, [example.room], labels.time, *vars(example.people).values()):
            digest.update(np.asarray(array).tobytes())
    return digest.hexdigest()


def train(
    data: Path,
    out: Path,
    budget: Budget | None = None,
    split: Split = "takes",
    seed: int = 0,
    force: bool = False,
    on_take: Callable[[int], None] = lambda takes: None,
    on_step: Callable[[Status], None] = lambda status: None,
) -> Trained:
    """Train on the takes in `data` and write the model. Run it again to resume after a kill."""
    if out.is_dir():
        raise EchoformError("it is a folder", "Name the model's file.", out)
    refuse_existing(out, force)
    loaded = TrainingSet.load(data, split, seed, on_take)
    examples, front_end = loaded.training + loaded.validation, loaded.front_end
    sample = _validation_sample(loaded)  # now, so that damaged labels cost no training
    torch.manual_seed(seed % 2**63)
    size = Size(looks=len(front_end.filters), components=front_end.basis.shape[1])
    network, people = FastNetwork(size), _sample_of_people(loaded)
    some_takes = loaded.training[:: len(loaded.training) // 200 + 1]
    objective.prime(network, people, np.concatenate([e.frames.looks[::10] for e in some_takes]))

    checkpoint = out.with_name(f"{out.name}.checkpoint")
    learner, status = fit(
        _Learner(network),
        _Task(loaded, seed),
        budget or Budget(),
        checkpoint,
        _identity(loaded, size, split, seed),
        on_step,
    )
    network = learner.network

    margin, scores = _best_margin(network, loaded, sample)
    shown = people.keypoints[..., 2:] > 0
    settings = Settings(
        picture=loaded.picture,
        network=size.model_dump(),
        margin=margin,
        farthest_static=limit_around([example.where for example in examples]),
        mean_box=people.boxes.mean(0).tolist(),
        mean_keypoints=((people.keypoints * shown).sum(0) / np.maximum(shown.sum(0), 1)).tolist(),
        split=split,
        seed=seed,
        steps=status.step,
        minutes=status.seconds / 60,
    )
    card = Card(
        task="pose",
        arch="fast",
        settings=settings.model_dump(),
        radio=loaded.radio.model_dump(),
        chart=CHART,
        training_takes=[example.marks for example in loaded.training],
        validation_takes=[example.marks for example in loaded.validation],
        simulated=all(e.simulated for e in loaded.training if len(e.people)),
        scores=scores,
    )
    # The graph holds the weights in full; these are for further training, and half will do.
    arrays = {
        f"weights/{name}": t.detach().half().numpy() for name, t in network.named_parameters()
    }
    arrays |= {f"weights/{name}": t.numpy() for name, t in network.named_buffers()}
    for name in ("references", "basis", "filters"):
        arrays[f"front_end/{name}"] = np.ascontiguousarray(
            getattr(front_end, name), np.complex64
        ).view(np.float32)
    with writing(out, force) as draft:
        ModelFile(card, arrays, network.to_onnx(STREAMS)).write(draft)
    checkpoint.unlink(missing_ok=True)
    validation = [example.take for example in loaded.validation]
    return Trained(card, status, validation, list(loaded.notes()))
