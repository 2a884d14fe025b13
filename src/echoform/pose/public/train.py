"""Training on a public data set, from scratch or from an earlier model of it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.cluster.vq import kmeans2
from torch import Tensor, nn

from echoform.errors import EchoformError, FormatError, blaming
from echoform.files import check_model_output
from echoform.learn.budget import Status
from echoform.learn.export import weight_arrays
from echoform.learn.loop import fit
from echoform.learn.model_file import Card, ModelFile
from echoform.learn.optimiser import Muon
from echoform.learn.processes import own_batch_size, processes
from echoform.pose.job import Job
from echoform.pose.metrics import Scores
from echoform.pose.model import PUBLIC_ARCH
from echoform.pose.public.controls import EVERYONE, mean_poses
from echoform.pose.public.data_set import Choice, DataSet, Skeleton
from echoform.pose.public.download import Download
from echoform.pose.public.evaluate import Evaluation, score
from echoform.pose.public.examples import Example
from echoform.pose.public.metrics import Evaluator, shortfall
from echoform.pose.public.model import PublicModel, Settings, decide
from echoform.pose.public.network import JointNetwork, Size
from echoform.pose.public.training_side import TrainingSide

CANDIDATES = 100  # as many as Person-in-WiFi 3D's own model offers to its best-of-N score
_WINDOWS_A_BATCH, _WINDOW = 16, 48  # frames
_DRIFT = 0.3  # of the steady look between sittings, against its spread in training
_LEAST_SCORES = (0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
_USUAL_LEAST_SCORE = 0.3
_FINE_TUNING_RATES = 3e-3, 8e-4


@dataclass(frozen=True)
class Trained:
    status: Status
    clips: int  # trained on
    notes: list[str]
    validation: Evaluation


class _Learner(nn.Module):
    def __init__(self, network: JointNetwork):
        super().__init__()
        self.network = network

    def forward(self, looks: Tensor, true: Tensor) -> Tensor:
        looks, steady = looks.float(), looks[:, :, :, 0].float()
        drift = _DRIFT * torch.randn_like(steady[:, :1]) / self.network.trunk.scale[:, 0]
        looks[:, :, :, 0] += drift * steady.any(-1, keepdim=True)
        return self.network.loss(looks, true)


@dataclass(frozen=True)
class _Task:
    job: Job
    data: TrainingSide
    skeleton: Skeleton

    def batches(self, first_step: int) -> Iterator[list[Tensor]]:
        rng, examples = self.job.generator(first_step), self.data.training
        ends = np.cumsum([len(example.steps) for example in examples])
        count, first = own_batch_size(_WINDOWS_A_BATCH), examples[0]
        window = min(_WINDOW, max(len(example.looks) for example in examples))
        while True:
            looks = np.zeros((count, window, *first.looks.shape[1:]), np.float16)
            true = np.full((count, window, *first.joints.shape[1:]), np.nan, np.float32)
            for row, frame in enumerate(rng.integers(ends[-1], size=count)):
                example = examples[index := ends.searchsorted(frame, "right")]
                start = example.steps[frame - ends[index]] - rng.integers(window)
                start = max(min(start, len(example.looks) - window), 0)
                piece = example.looks[start : start + window]
                inside = slice(*example.steps.searchsorted([start, start + window]))
                looks[row, : len(piece)] = piece
                true[row, example.steps[inside] - start] = example.joints[inside]
            yield [torch.from_numpy(looks), torch.from_numpy(true)]

    @torch.no_grad()
    def scores(self, network: JointNetwork, least_scores: tuple[float, ...]) -> dict[float, Scores]:
        evaluators = {least: Evaluator(self.skeleton) for least in least_scores}
        for example in self.data.validation:
            looks = torch.tensor(example.looks, device=network.anchors.device).float()
            joints, scores = (part.cpu().numpy()[example.steps] for part in network(looks))
            for least, evaluator in evaluators.items():
                evaluator.add(example.joints, decide(joints, scores, least))
        return {least: evaluator.scores() for least, evaluator in evaluators.items()}

    def validate(self, learner: _Learner) -> float:
        (scores,) = self.scores(learner.network, (_USUAL_LEAST_SCORE,)).values()
        # F1 does not see how exact the people are that it finds.
        return (scores["pck50"] or 0) * ("f1" in scores) - shortfall(scores)


def _primed(examples: list[Example], mean: np.ndarray, several: bool, seed: int) -> JointNetwork:
    some = examples[:: len(examples) // 200 + 1]
    looks = np.concatenate([e.looks[e.steps[::8]] for e in some]).astype(np.float32)
    offsets = np.concatenate([e.joints.reshape(-1, *mean.shape) for e in some]) - mean
    offsets = offsets[~np.isnan(offsets).all((1, 2))]
    places = np.zeros((1, mean.shape[1]))
    if several:
        rng = np.random.default_rng(seed)
        points = np.nanmean(offsets[rng.integers(len(offsets), size=20 * CANDIDATES)], 1)
        points = points + rng.normal(0, 0.1, points.shape)
        places = kmeans2(points, CANDIDATES, minit="++", seed=rng)[0]
    nodes, count, values = looks.shape[1:]
    network = JointNetwork(Size(nodes, count, values // 2, len(places), *mean.shape))
    network.anchors[:] = torch.from_numpy(mean + places[:, None])
    network.spread.fill_(max(float(np.sqrt(np.nanmean(offsets**2))), 1e-3))
    network.trunk.scale[..., 0] = torch.from_numpy((np.mean(looks**2, (0, 3)) + 1e-8) ** -0.5)
    return network


def _take_over(network: JointNetwork, start: PublicModel, choice: Choice) -> None:
    """All its weights or, for another skeleton, all but those that describe a pose."""
    weights = {name: torch.tensor(array) for name, array in start.file.group("weights").items()}
    try:
        if start.settings.choice.labels != choice.labels:
            own = network.state_dict()
            weights = {name: weights[name] if "trunk." in name else own[name] for name in own}
        network.load_state_dict(weights)
    except KeyError, RuntimeError:
        raise FormatError("its weights are damaged", "Copy it again.", start.path) from None


def _card(
    data_set: DataSet,
    data: TrainingSide,
    settings: Settings,
    scores: Scores,
    start: PublicModel | None,
) -> Card:
    """A fine-tuned model has also seen all that the earlier one saw."""
    training, validation = (
        [marks for example in examples for marks in example.marks(data_set)]
        for examples in (data.training, data.validation)
    )
    fields, simulated = settings.model_dump(), all(e.simulated for e in data.training)
    if start:
        training += [marks for marks in start.card.training_takes if marks not in training]
        validation += [marks for marks in start.card.validation_takes if marks not in validation]
        fields |= {k: sorted({*fields[k], *start.card.settings[k]}) for k in ("people", "rooms")}
        simulated &= start.card.simulated
    return Card(
        task="pose",
        arch=PUBLIC_ARCH,
        settings=fields,
        radio={"data_set": data_set.NAME},
        training_takes=training,
        validation_takes=validation,
        simulated=simulated,
        scores=scores,
    )


def train(
    download: Download, job: Job, choice: Choice, start_path: Path | None = None
) -> Trained | None:
    """Train on the training side and write the model. Run it again to resume after a kill.

    With several processes, only the main one returns something.
    """
    check_model_output(job.out, job.force)
    if job.seed < 0:
        raise EchoformError(f"the seed is {job.seed}", "Give zero or more.")
    data_set = download.data_set
    start = PublicModel(start_path, data_set) if start_path else None
    if start:
        earlier = vars(start.settings.choice)
        choice = Choice(**{name: value or earlier[name] for name, value in vars(choice).items()})
    choice = data_set.settle(choice, download.clips)
    with blaming(download.folder):
        data = TrainingSide.read(download, choice, job.seed, start, job.scratch, job.on_take)

    torch.manual_seed(job.seed % 2**63)
    means, several = mean_poses(data.training), data_set.MOST_PEOPLE > 1
    network = _primed(data.training, means[EVERYONE], several, job.seed)
    if start:
        _take_over(network, start, choice)
    marks = [m for example in data.training for m in example.marks(data_set)]
    run = repr((choice, job.seed, network.size, marks)).encode()
    identity = hashlib.sha256(run + (start.path.read_bytes() if start else b"")).hexdigest()

    learner, task = _Learner(network), _Task(job, data, data_set.skeleton(choice))
    optimiser = Muon(learner, *_FINE_TUNING_RATES) if start else Muon(learner)
    _, status = fit(learner, task, job.budget, job.checkpoint, identity, job.on_step, optimiser)
    if not processes().is_main_process:
        return None

    tried = task.scores(network, _LEAST_SCORES if several else (0.0,))
    least_score = min(tried, key=lambda least: shortfall(tried[least]))
    clips = [example.clip for example in data.training + data.validation]
    settings = Settings(
        data_set=data_set.NAME,
        choice=choice,
        network=network.size._asdict(),
        least_score=least_score,
        people=sorted({clip.person for clip in clips if clip.person}),
        rooms=sorted({clip.room for clip in clips if clip.room}),
        seed=job.seed,
        steps=status.step,
        minutes=status.seconds / 60,
        history=status.history,
    )
    card = _card(data_set, data, settings, tried[least_score], start)
    arrays = weight_arrays(network)
    arrays |= {f"mean_pose/{name}": mean for name, mean in means.items()} | data.front_end.arrays()
    job.write(ModelFile(card, arrays, network.to_onnx()))
    scored = score(PublicModel(job.out, data_set), data.validation, choice, "validation", {})
    assert scored
    return Trained(status, len(data.training), data.notes, scored)
