"""`echoform hands train` and `crossvalidate`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter, validators

from echoform.cli.extras import require_training
from echoform.errors import EchoformError

if TYPE_CHECKING:
    from echoform.hands.train import Plan


@dataclass(frozen=True, kw_only=True)
class NetworkChoice:
    """The network to train.

    Parameters
    ----------
    arch
        Our network (the default), or one of the paper's three.
    size
        For the paper's networks: its own size (the default), or one that learns on a CPU.
    voxel
        The width of a pillar in metres.
    queries
        The transformer's queries.
    layers
        The transformer's encoder layers, and as many decoder layers.
    start
        Fine-tune this model file, or the bundled model with `--from bundled`.
    """

    arch: Literal["fast", "vgg", "pillar-cnn", "deformable"] | None = None
    size: Literal["paper", "reduced"] | None = None
    voxel: float | None = None
    queries: int | None = None
    layers: int | None = None
    start: Annotated[str | None, Parameter(name="--from")] = None


Network = Annotated[NetworkChoice, Parameter(name="*", group="Network")]
_FAST = NetworkChoice()
_APPLIES_TO = {
    "size": ("vgg", "pillar-cnn", "deformable"),
    "voxel": ("pillar-cnn", "deformable"),
    "queries": ("deformable",),
    "layers": ("deformable",),
}


def _plan(network: NetworkChoice, minutes: float, steps: int | None, seed: int) -> Plan:
    from pydantic import ValidationError

    from echoform.errors import first_problem
    from echoform.hands import HandModel
    from echoform.hands.paper.size import SIZES, PaperSize
    from echoform.learn.budget import Budget

    budget = Budget(minutes, steps)
    given = {name: value for name in _APPLIES_TO if (value := getattr(network, name)) is not None}
    if network.start and (given or network.arch):
        raise EchoformError("--from takes the network as it is", "Leave its other settings out.")
    for name in given:
        if network.arch not in _APPLIES_TO[name]:
            raise EchoformError(
                f"--{name} needs --arch {' or '.join(_APPLIES_TO[name])}", "Add it."
            )
    try:
        size = PaperSize(**SIZES[given.pop("size", "paper")].model_dump() | given)
    except ValidationError as error:
        raise EchoformError(first_problem(error), "Give another value.") from None
    start = (
        HandModel(None if network.start == "bundled" else network.start) if network.start else None
    )
    require_training("training", "onnx", "torchvision")
    from echoform.hands.train import Plan

    return Plan(network.arch or "fast", size, budget, start=start, seed=seed)


def train(
    data: Path,
    /,
    *,
    out: Path,
    minutes: float = 2.0,
    steps: int | None = None,
    rotate: Annotated[float, Parameter(validator=validators.Number(gte=0, lte=180))] = 0.0,
    mirror: bool = False,
    split: Literal["people", "takes"] | None = None,
    seed: int = 0,
    force: bool = False,
    json: bool = False,
    network: Network = _FAST,
) -> None:
    """Train a model on recordings, a folder a class. After a kill, the same command resumes.

    Parameters
    ----------
    data
        The folder of recordings.
    out
        The model file to write.
    minutes
        How long to train, apart from reading the recordings.
    steps
        Train for this many steps instead, whatever the machine's speed.
    rotate
        Turn each example about the line of sight, by this standard deviation in degrees.
    mirror
        Also learn each example's mirror image. Not for classes such as left and right.
    split
        Hold out people or takes. Without it, people where that can be done.
    seed
        Draws other starting weights and validation takes.
    force
        Replace the model file if it exists.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.cli.hands import print_evaluation
    from echoform.cli.training_progress import training_progress

    plan = _plan(network, minutes, steps, seed)
    from echoform.hands import HandModel
    from echoform.hands.architectures import Augmentation
    from echoform.hands.evaluate import evaluate_recordings
    from echoform.hands.train import train

    plan = replace(plan, augmentation=Augmentation(rotate, mirror), split=split)
    with training_progress() as (on_take, on_step):
        trained, held_out = train(data, out, plan, force, on_take, on_step)
    model, status = HandModel(out), trained.status
    if not json:
        took = f"Steps: {status.step:,}, in {status.seconds / 60:.1f} minutes."
        wrote = f"Wrote {out}. Classes: {', '.join(model.classes)}. {took}"
        output.say("\n".join([wrote, *trained.notes, ""]))
    evaluation = evaluate_recordings(held_out, model, validation_split=trained.split)
    facts = {"classes": model.classes, "steps": status.step, "training_notes": trained.notes}
    print_evaluation(evaluation, json, None, model=out, **facts)


def crossvalidate(
    data: Path,
    /,
    *,
    folds: int = 5,
    minutes: float = 0.5,
    steps: int | None = None,
    seed: int = 0,
    json: bool = False,
    network: Network = _FAST,
) -> None:
    """Train and score on stratified folds of the takes with a hand, without augmentation.

    Parameters
    ----------
    data
        The folder of recordings.
    folds
        How many.
    minutes
        How long to train on each.
    steps
        Train for this many steps instead, whatever the machine's speed.
    seed
        Draws other folds and starting weights.
    json
        Print one JSON object.
    """
    from echoform.cli import output

    plan = _plan(network, minutes, steps, seed)
    from echoform.hands import tables
    from echoform.hands.folds import cross_validate

    with output.progress() as progress:
        task = progress.add_task("Training each fold", total=folds)
        result = cross_validate(data, plan, folds, lambda: progress.advance(task))
    if json:
        output.print_json(tables.folds_json(result))
        return
    table = tables.folds_table(result)
    output.say(f"{tables.folds_heading(result)}\n")
    output.print_table(table.rows, table.header)
    output.say("\n".join(["", *result.notes]))
