"""`echoform pose train` and `evaluate` on the public data sets."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from echoform.errors import EchoformError

if TYPE_CHECKING:
    from echoform.learn.budget import Budget
    from echoform.pose.public.download import Download
    from echoform.pose.public.evaluate import Evaluation

AnySplit = Literal["takes", "frames", "clips", "official", "S1", "S2", "S3"]
Actions = Literal["P1", "P2", "P3"]
Joints = Literal["2d", "3d"]


def find(data: Path, options_for_takes: Mapping[str, object]) -> Download | None:
    """The public set in `data`, if there is one. It has no use for those options."""
    from echoform.pose.public.download import find_download

    download = find_download(data)
    if download and (given := [name for name, value in options_for_takes.items() if value]):
        cause = f"{given[0]} is for takes, and this is {download.data_set.NAME}"
        raise EchoformError(cause, "Leave it out.", data)
    return download


def split_of_takes(data: Path, split: AnySplit, **options: object) -> Literal["takes", "frames"]:
    """Where there is no public set, the `options` for those are refused."""
    given = [f"--{name}" for name, value in options.items() if value]
    if not given and (split == "takes" or split == "frames"):
        return split
    raise EchoformError(
        f"{given[0] if given else f'--split {split}'} is for a public data set, and none is there",
        "Leave it out, or name the folder of MM-Fi, Wi-Pose or Person-in-WiFi 3D.",
        data,
    )


def train(
    download: Download,
    out: Path,
    budget: Budget,
    asked: tuple[AnySplit, Actions | None, Joints | None],
    seed: int,
    start: Path | None,
    force: bool,
    json: bool,
) -> None:
    from echoform.cli import output
    from echoform.cli.training_progress import training_progress
    from echoform.pose.job import Job
    from echoform.pose.public.data_set import Choice
    from echoform.pose.public.train import train

    choice = Choice(_named(asked[0]), *asked[1:])
    with training_progress() as (on_clip, on_step):
        job = Job(download.folder, out, budget, "takes", seed, force, on_clip, on_step)
        if not (trained := train(download, job, choice, start)):
            return
    steps, minutes = trained.status.step, trained.status.seconds / 60
    if not json:
        wrote = f"Wrote {out}. Training clips: {trained.clips:,}."
        lines = [f"{wrote} Steps: {steps:,}, in {minutes:.1f} minutes.", *trained.notes]
        output.say("\n".join([*lines, "`echoform pose evaluate` scores it on the test side.", ""]))
    facts = {"training_clips": trained.clips, "steps": steps, "training_notes": trained.notes}
    _print(trained.validation, json, model=out, **facts)


def evaluate(
    download: Download, model: Path | None, split: AnySplit, protocol: Actions | None, json: bool
) -> None:
    from echoform.cli import output
    from echoform.pose.public.evaluate import evaluate

    if not model:
        cause = f"it is {download.data_set.NAME}, whose radio the bundled model does not know"
        remedy = "Run `echoform pose train` on it, and give that model with --model."
        raise EchoformError(cause, remedy, download.folder)
    with output.progress() as progress:
        task = progress.add_task("Scoring", total=None)

        def on_clip(clips: int) -> None:
            progress.update(task, total=clips, advance=1)

        evaluation = evaluate(download, model, _named(split), protocol, on_clip)
    _print(evaluation, json)


def _named(split: AnySplit) -> str | None:
    """The commands' default, whole takes, stands for each set's own."""
    return None if split == "takes" else split


def _print(evaluation: Evaluation, json: bool, **more: object) -> None:
    from echoform.cli import output
    from echoform.pose.public import tables

    if json:
        output.print_json(tables.as_json(evaluation) | more)
        return
    output.say(f"{tables.heading(evaluation)}\n")
    output.print_table(**vars(tables.as_table(evaluation)))
    findings = [tables.verdict(evaluation), *tables.leaks(evaluation), *evaluation.notes]
    output.say("\n".join(["", *findings, "", *tables.legend(evaluation)]))
