"""Training a hand model and writing its file."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import nn

from echoform.errors import EchoformError, blaming
from echoform.files import check_model_output, writing
from echoform.hands.architectures import Augmentation, build, take_over, to_onnx
from echoform.hands.classes import NO_HAND
from echoform.hands.decision import Decision, least_to_be_sure, probabilities_of
from echoform.hands.examples import Example, ExampleSet, person_mark
from echoform.hands.finder import FARTHEST
from echoform.hands.inputs import Arch, FrontEnd, joined
from echoform.hands.learning import Labelled, Lesson, logits_of
from echoform.hands.metrics import Scores
from echoform.hands.model import HandModel, Settings, Split
from echoform.hands.paper.size import PaperSize
from echoform.hands.recordings import Recording, find_recordings
from echoform.hands.sittings import sitting_notes
from echoform.hands.splits import held_out_takes, require_classes
from echoform.learn.budget import Budget, Status
from echoform.learn.export import weight_arrays
from echoform.learn.marks import Register, as_hashes, event_hashes
from echoform.learn.model_file import Card, ModelFile
from echoform.learn.processes import processes


@dataclass(frozen=True)
class Plan:
    arch: Arch = "fast"
    size: PaperSize = field(default_factory=PaperSize)  # of the paper's models
    budget: Budget = field(default_factory=lambda: Budget(minutes=2))
    augmentation: Augmentation = field(default_factory=Augmentation)
    start: HandModel | None = None  # fine-tune this model, whose arch and size then hold
    split: Split | None = None  # by person where that can be done
    seed: int = 0

    def __post_init__(self) -> None:
        # Each would draw the same batches, and all would write the one file.
        if processes().num_processes > 1:
            raise EchoformError(
                "hand models train in one process", "Start it without torchrun or accelerate."
            )

    @property
    def network(self) -> tuple[Arch, PaperSize | None]:
        if self.start:
            return self.start.front_end.arch, self.start.front_end.size
        return self.arch, None if self.arch == "fast" else self.size


@dataclass(frozen=True)
class Trained:
    card: Card
    status: Status
    split: Split
    held_out: list[int]  # among the examples
    notes: list[str]


def labelled(examples: Sequence[Example], classes: list[str], scored: bool = False) -> Labelled:
    """The samples to learn from, or those to score."""
    rows = [e.scored if scored else np.flatnonzero(e.taught) for e in examples]
    picked = list(zip(examples, rows, strict=True))
    return Labelled(
        joined([tuple(array[own] for array in example.samples) for example, own in picked]),
        np.repeat([classes.index(e.label) for e in examples], list(map(len, rows))),
    )


def answers_to(
    examples: Sequence[Example], logits: np.ndarray, decision: Decision
) -> tuple[list[str], list[str]]:
    """The truth and the answer for each scored sample."""
    samples = [(example, row) for example in examples for row in example.scored]
    answers = [
        decision(own, example.found[row], example.steady[row]).label
        for own, (example, row) in zip(logits, samples, strict=True)
    ]
    return [example.label for example, _ in samples], answers


def learnt_before(plan: Plan, examples: Sequence[Example]) -> set[int]:
    """The examples that the model to start from was trained on."""
    seen = Register(plan.start.card.training_takes if plan.start else [])
    marks = (as_hashes(example.marks) for example in examples)
    named = (event_hashes(example.sitting.subject) for example in examples)
    return {n for n, own in enumerate(zip(marks, named, strict=True)) if seen.find(np.r_[own])}


def prepared(plan: Plan, lesson: Lesson, classes: list[str]) -> nn.Module:
    """The network before its first step."""
    if unseen := set(range(len(classes))) - set(lesson.training.targets):
        raise EchoformError(
            f"no hand is held within {FARTHEST:g} m in the takes of {classes[min(unseen)]!r}",
            "Hold the hand nearer. A class without a hand has to be named no_hand.",
        )
    torch.manual_seed(plan.seed % 2**63)
    network = build(*plan.network, len(classes))
    lesson.prime(network)
    if plan.start:
        take_over(network, plan.start.file.group("weights"), plan.start.classes, classes)
    return network


def _calibrated(
    front_end: FrontEnd, classes: list[str], logits: np.ndarray, targets: np.ndarray
) -> Decision:
    def surprise(temperature: float) -> float:
        chances = probabilities_of(logits, temperature)[np.arange(len(targets)), targets]
        return -np.log(chances + 1e-12).mean()

    # Never below one: a few lucky validation takes must not make a model bold.
    temperature = minimize_scalar(surprise, bounds=(1, 30), method="bounded").x
    sure_from = 0.0 if front_end.size else least_to_be_sure(len(classes))
    return Decision(classes=classes, temperature=temperature, sure_from=sure_from)


def _identity(plan: Plan, lesson: Lesson, classes: list[str]) -> str:
    """Changes with anything that a checkpoint's weights depend on."""
    start = plan.start and hashlib.sha256(plan.start.path.read_bytes()).hexdigest()
    digest = hashlib.sha256(
        repr((plan.network, plan.augmentation, plan.seed, start, classes)).encode()
    )
    for array in (lesson.training.targets, *lesson.training.samples):
        digest.update(array.data)
    return digest.hexdigest()


def _distinct_marks(examples: Sequence[Example]) -> list[list[str]]:
    return [list(marks) for marks in dict.fromkeys(tuple(example.marks) for example in examples)]


def _notes(data: ExampleSet, classes: list[str], split: Split) -> list[str]:
    labels, sittings = zip(*((e.label, e.sitting) for e in data.examples), strict=True)
    notes = sitting_notes(labels, sittings, not all(e.simulated for e in data.examples))
    if NO_HAND not in classes:
        notes.append("There is no class no_hand, so a face or an arm will get a shape. Record one.")
    if skipped := sum(not e.taught[e.scored].all() for e in data.examples):
        notes.append(f"Takes with parts left out, where no hand seems to be held: {skipped:,}.")
    if split == "takes":
        notes.append("Takes were held out, not people: expect less on someone new.")
    return notes


def train_on_examples(
    data: ExampleSet,
    out: Path,
    plan: Plan,
    force: bool = False,
    on_step: Callable[[Status], None] = lambda status: None,
) -> Trained:
    examples, front_end = data.examples, data.front_end
    labels, sittings = [e.label for e in examples], [e.sitting for e in examples]
    learnt = learnt_before(plan, examples)
    split, held_out = held_out_takes(labels, sittings, plan.split, plan.seed, learnt)
    classes = sorted(dict.fromkeys(labels), key=lambda label: label == NO_HAND)
    validation = [examples[index] for index in held_out]
    training = [examples[index] for index in np.delete(np.arange(len(examples)), held_out)]
    checks = labelled(validation, classes, scored=True)
    lesson = Lesson(
        front_end.arch, labelled(training, classes), checks, plan.augmentation, plan.seed
    )
    network, checkpoint = prepared(plan, lesson, classes), out.with_name(f"{out.name}.checkpoint")
    status = lesson.teach(
        network, plan.budget, checkpoint, _identity(plan, lesson, classes), on_step
    )

    logits = logits_of(network, checks)
    decision = _calibrated(front_end, classes, logits, checks.targets)
    scores, start = Scores.of(*answers_to(validation, logits, decision)), plan.start
    shapes = Counter(e.label for e in training for _ in e.scored if e.label != NO_HAND)
    people = {person_mark(e.sitting.subject) for e in training if e.sitting.subject}
    settings = Settings(
        decision=decision,
        size=front_end.size,
        commonest=shapes.most_common(1)[0][0],
        people=sorted(people.union(start.settings.people if start else [])),
        saw_nameless=any(not e.sitting.subject and e.label != NO_HAND for e in training)
        or bool(start and start.settings.saw_nameless),
        split=split,
        seed=plan.seed,
        steps=status.step,
        minutes=status.seconds / 60,
    )
    card = Card(
        task="hands",
        arch=front_end.arch,
        settings=settings.model_dump(),
        radio=front_end.radio.model_dump(),
        training_takes=_distinct_marks(training) + (start.card.training_takes if start else []),
        validation_takes=_distinct_marks(validation)
        + (start.card.validation_takes if start else []),
        # Real backgrounds alone teach nothing about real hands.
        simulated=all(e.simulated for e in training if e.label != NO_HAND)
        and (not start or start.card.simulated),
        scores={"f1": scores.f1, "false_alarm_rate": scores.false_alarm_rate},
    )
    graph = to_onnx(network, lesson.training.samples)
    with writing(out, force) as draft:
        ModelFile(card, weight_arrays(network), graph).write(draft)
    checkpoint.unlink(missing_ok=True)
    return Trained(card, status, split, held_out, _notes(data, classes, split))


def train(
    data: Path,
    out: Path,
    plan: Plan | None = None,
    force: bool = False,
    on_take: Callable[[int], None] = lambda takes: None,
    on_step: Callable[[Status], None] = lambda status: None,
) -> tuple[Trained, list[Recording]]:
    """Train on the recordings in `data` and write the model. Also gives those held out.

    Run it again to resume after a kill.
    """
    check_model_output(out, force)
    plan, recordings = plan or Plan(), find_recordings(data)
    with blaming(data):
        require_classes([recording.label for recording in recordings], 2)
        examples = ExampleSet.read(recordings, *plan.network, on_take)
        trained = train_on_examples(examples, out, plan, force, on_step)
    return trained, [recordings[index] for index in trained.held_out]
