"""The `echoform pose` commands that need PyTorch."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from echoform.cli import pose_public
from echoform.cli.arguments import Positive
from echoform.cli.extras import require_training
from echoform.errors import EchoformError

if TYPE_CHECKING:
    from echoform.pose.recipes import Recipe

Arch = Literal["fast", "paper", "teacher"]
Size = Literal["reduced", "full"]
Part = Literal["phase", "keypoints", "memory"]
Protocol = Literal["takes", "frames", "room"]

_OPTIONS_OF = {
    "fast": {"--portable", "--without memory"},
    "paper": {"--size", "--batch", "--teacher", "--without phase", "--without keypoints"},
    "teacher": {"--size", "--batch", "--without keypoints"},
}


def _recipe(
    arch: Arch,
    size: Size | None,
    without: list[Part],
    teacher: Path | None,
    batch: int | None,
    portable: bool,
) -> Recipe:
    from echoform.pose.recipes import Fast, Image, Paper

    options = {"--size": size, "--teacher": teacher, "--batch": batch, "--portable": portable}
    given = {name for name, value in options.items() if value} | {f"--without {p}" for p in without}
    if strays := sorted(given - _OPTIONS_OF[arch]):
        raise EchoformError(f"--arch {arch} has no {strays[0]}", "Leave it out, or change --arch.")
    if arch == "fast":
        return Fast(portable, "memory" not in without)
    if arch == "teacher":
        return Image(size or "reduced", "keypoints" not in without, batch)
    return Paper(
        size or "reduced", "phase" not in without, "keypoints" not in without, teacher, batch
    )


def train(
    data: Path,
    /,
    *,
    out: Path,
    arch: Arch = "fast",
    minutes: float = 10.0,
    steps: int | None = None,
    split: pose_public.AnySplit = "takes",
    protocol: pose_public.Actions | None = None,
    labels: pose_public.Joints | None = None,
    seed: int = 0,
    from_: Path | None = None,
    portable: bool = False,
    size: Size | None = None,
    teacher: Path | None = None,
    without: list[Part] | None = None,
    batch: Positive | None = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Train a model on labelled takes. After a kill or Ctrl-C, the same command resumes.

    Parameters
    ----------
    data
        The folder of takes, or of MM-Fi, Wi-Pose or Person-in-WiFi 3D.
    out
        The model file to write.
    arch
        The network: ours, the WiFi paper's RCNN, or that RCNN on the camera's pictures.
    minutes
        How long to train, apart from reading the takes.
    steps
        Train for this many steps instead, whatever the machine's speed.
    split
        Hold out whole takes, or random frames as the paper does, which leaks. MM-Fi has S1
        (random clips), S2 (new people, its default) and S3 (a new room). The other public sets
        have clips (every fifth) and official; their default never cuts a clip.
    protocol
        MM-Fi's actions: daily, rehabilitation, or all, the default.
    labels
        MM-Fi's joints: in the camera's pixels, or in metres, the default.
    seed
        Draws other starting weights and validation takes.
    from_
        Fine-tune this earlier model.
    portable
        Train the fast network on many rooms, so that `pose adapt` can move it to a new one.
    size
        Of the RCNN: reduced, the default, which learns on a CPU, or the paper's.
    teacher
        For the paper's transfer learning: a teacher model, or an official DensePose checkpoint.
    without
        Leave out a part of the network. Repeat the option for several.
    batch
        The RCNN's frames a step, over all processes: 16 at full size, else 32.
    force
        Replace the model file if it exists.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.cli.pose import print_evaluation
    from echoform.learn.budget import Budget

    budget = Budget(minutes, steps)
    recipe = _recipe(arch, size, without or [], teacher, batch, portable)
    require_training("training", "onnx", "torchvision")
    options = {"--arch": arch != "fast", "--portable": portable, "--without": without}
    if download := pose_public.find(data, options):
        pose_public.train(
            download, out, budget, (split, protocol, labels), seed, from_, force, json
        )
        return
    split = pose_public.split_of_takes(data, split, protocol=protocol, labels=labels)
    from echoform.cli.training_progress import training_progress
    from echoform.learn.processes import processes
    from echoform.pose.archs import open_model
    from echoform.pose.evaluate import evaluate_takes
    from echoform.pose.train import train

    if not processes().is_main_process:
        train(data, out, budget, split, seed, force, recipe=recipe, start=from_)
        return
    with training_progress() as (on_take, on_step):
        trained = train(data, out, budget, split, seed, force, on_take, on_step, recipe, from_)
    status = trained.status
    facts = {"training_takes": len(trained.training), "steps": status.step}
    if not json:
        kind = "" if arch == "fast" else f", at {size or 'reduced'} size"
        took = f"Steps: {status.step:,}, in {status.seconds / 60:.1f} minutes."
        wrote = f"Wrote {out}{kind}. Training takes: {facts['training_takes']:,}. {took}"
        output.say("\n".join([wrote, *trained.notes, ""]))
    evaluation = evaluate_takes(trained.validation, open_model(out), split, every=trained.every)
    print_evaluation(evaluation, json, model=out, training_notes=trained.notes, **facts)


def adapt(
    data: Path, /, *, model: Path, out: Path, force: bool = False, json: bool = False
) -> None:
    """Move a portable model to a new room, from a recording of that room when empty.

    Parameters
    ----------
    data
        A take of the empty room, with the positions in its take.toml, or a folder that has one.
    model
        A model that `pose train --portable` wrote.
    out
        The model file to write.
    force
        Replace the model file if it exists.
    json
        Print one JSON object.
    """
    from echoform.cli import output

    require_training("adapting a model", "onnx")
    from echoform.pose.adapt import adapt
    from echoform.pose.model import PoseModel

    takes = adapt(data, PoseModel(model), out, force)
    if json:
        output.print_json({"model": out, "empty_takes": [take.folder for take in takes]})
    else:
        output.say(f"Wrote {out}. Check it on labelled takes of this room with `pose evaluate`.")


def experiments(
    folder: Path,
    /,
    *,
    size: Size = "reduced",
    minutes: float = 3.0,
    takes: Positive = 150,
    test_takes: Positive = 20,
    seconds: float = 30.0,
    every: Positive = 10,
    protocol: list[Protocol] | None = None,
    only: list[str] | None = None,
    clock: Literal["wall", "cpu"] = "wall",
    json: bool = False,
) -> None:
    """Make the tables of "DensePose From WiFi" on simulated takes, with the fast model beside it.

    It simulates, trains and scores. Run it again to go on where it stopped.

    Parameters
    ----------
    folder
        Where the takes, the models and their scores are kept.
    size
        Of the paper's network and its teacher.
    minutes
        How long each model trains.
    takes
        To train on, in one room. As many again are spread over 15 other rooms.
    test_takes
        To score on.
    seconds
        The length of a take.
    every
        Score one in so many frames.
    protocol
        Only held-out takes, random frames or the new room. Repeat the option for several.
    only
        Only this run, such as takes-fast or room-portable. Repeat the option for several.
    clock
        Count the minutes in elapsed time, or in CPU time on a machine that is busy.
    json
        Print one JSON object.
    """
    from echoform.cli import output

    require_training("training", "onnx", "torchvision")
    from echoform.pose.experiment_tables import heading, tables
    from echoform.pose.experiments import PROTOCOLS, Experiments, Plan

    plan = Plan(
        size=size,
        minutes=minutes,
        takes=takes,
        test_takes=test_takes,
        seconds=seconds,
        every=every,
        clock=clock,
    )
    results = Experiments(folder, plan, output.warn).run(protocol or PROTOCOLS, only or ())
    if json:
        rows = {name: result.model_dump() for name, result in results.items()}
        output.print_json({"simulated": True, "plan": plan.model_dump(), "results": rows})
        return
    output.say(heading(plan))
    for title, table in tables(results).items():
        output.say(f"\n{title}\n")
        output.print_table(table.rows, table.header)
