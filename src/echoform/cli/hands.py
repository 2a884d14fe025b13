"""`echoform hands`."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import App

from echoform.cli.arguments import DEFAULT_READING, Reading
from echoform.errors import EchoformError

if TYPE_CHECKING:
    from echoform.hands.evaluate import Evaluation

app = App(name="hands", help="Hand shapes from a 60 GHz radar.")
app.command("echoform.cli.hands_training:train", name="train", help="Train a model on recordings.")
app.command(
    "echoform.cli.hands_training:crossvalidate",
    name="crossvalidate",
    help="Run the paper's five-fold protocol.",
)


@app.command
def config(out: Path, /, *, force: bool = False, json: bool = False) -> None:
    """Write the BGT60TR13C settings that the bundled model was made for.

    Parameters
    ----------
    out
        The .json file, for Infineon's Radar Fusion GUI, ifxdaq or SDK.
    force
        Replace it if it exists.
    json
        Print one JSON object.
    """
    from echoform import files
    from echoform.cli import output
    from echoform.sim.fmcw_board import CONFIG

    files.check_output(out, force, (".json",), "Name a .json file.")
    with files.writing(out, force) as draft:
        draft.write_bytes(CONFIG.read_bytes())
    output.print_json({"out": out}) if json else output.say(f"Wrote {out}")


@app.command
def simulate(
    data: Path,
    /,
    *,
    scenes: int = 1200,
    seed: int = 0,
    like: Path | None = None,
    force: bool = False,
    json: bool = False,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Add simulated scenes to a data set: five shapes and no hand, 24 scenes a person.

    Parameters
    ----------
    data
        The folder of takes. A scene takes 0.75 MB.
    scenes
        How many to make, of 1.5 s each.
    seed
        Draws other people, hands and noise.
    like
        Take the chirp and the background from this recording, which shows no hand.
    force
        Replace people of the same name.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.errors import blaming
    from echoform.formats import open_chosen
    from echoform.hands.scenes import Scenario
    from echoform.hands.simulate import simulate
    from echoform.learn.takes import capture_at
    from echoform.sim.fmcw_board import Board

    if not like and reading != DEFAULT_READING:
        raise EchoformError("options for reading a capture need --like", "Name the capture.")
    board = Board.standard()
    if like:
        with blaming(like):
            board = Board.like(open_chosen(capture_at(like), reading, {}).read())
    people = 0
    with output.progress() as progress:
        task = progress.add_task("Simulating", total=scenes)
        for count in simulate(Scenario(board, seed), data, scenes, force):
            progress.advance(task, count)
            people += 1
    if json:
        output.print_json({"data": data, "scenes": scenes, "people": people, "simulated": True})
    else:
        output.say(f"Simulated in {data}. Scenes: {scenes:,}. People: {people:,}.")


@app.command
def evaluate(
    data: Path,
    /,
    *,
    model: Path | None = None,
    split: Literal["people", "takes"] | None = None,
    frames: int | None = None,
    report: Path | None = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Score a model on recordings that it was not trained on, beside the controls.

    Parameters
    ----------
    data
        The folder of recordings.
    model
        A model file, instead of the bundled model.
    split
        Score only people new to the model, or all new takes. The first if there are such people.
    frames
        How many frames an answer uses. Without it 1.5 s, or one for the paper's models.
    report
        A .html file to write, with the confusion matrix.
    force
        Replace the report if it exists.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.files import check_report
    from echoform.hands import HandModel, reports
    from echoform.hands.evaluate import evaluate

    if report:
        check_report(report, force)
    with output.progress() as progress:
        task = progress.add_task("Scoring", total=None)
        evaluation = evaluate(
            data,
            HandModel(model),
            split,
            frames,
            lambda n: progress.update(task, total=n, advance=1),
        )
    if report:
        reports.write_evaluation(evaluation, report, force)
    print_evaluation(evaluation, json, report)


@app.command
def predict(
    capture: Path,
    /,
    *,
    model: Path | None = None,
    out: list[Path] | None = None,
    frames: int | None = None,
    unvalidated: bool = False,
    force: bool = False,
    json: bool = False,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Name the hand shape at each frame of a recording, or say "no hand" or "unsure".

    Parameters
    ----------
    capture
        An Infineon recording's folder, another FMCW capture, or a take's folder.
    model
        A model file, instead of the bundled model.
    out
        A .json, .gif or .html file to write. Repeat the option for several.
    frames
        How many frames an answer uses. Without it 1.5 s, or one for the paper's models.
    unvalidated
        Run a model that was trained only on simulation on a real capture, and mark the results.
    force
        Replace files that exist.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.errors import blaming
    from echoform.formats import open_chosen
    from echoform.hands import HandModel, reports
    from echoform.learn.takes import capture_at

    out = list(dict.fromkeys(out or []))
    for path in out:
        reports.check_output(path, force)
    opened = HandModel(model)
    opened.frames_for(frames)
    with output.progress() as progress:
        progress.add_task("Predicting", total=None)
        with blaming(capture):
            source = open_chosen(capture_at(capture), reading, {})
            prediction = opened.predict(source.chunks(), unvalidated, frames)
        reports.write_prediction(prediction, source, opened, capture.resolve().name, out, force)
    if prediction.unvalidated:
        output.warn(reports.UNVALIDATED)
    if opened.warning:
        output.warn(opened.warning)
    if json:
        output.print_json(reports.summary(prediction) | {"out": out})
        return
    table = reports.summary_table(prediction)
    output.say(f"Answer: {prediction.label}\n")
    output.print_table(table.rows, table.header)
    if out:
        output.say(f"\nWrote {', '.join(map(str, out))}")


def demo(out: Path, seed: int, force: bool, json: bool) -> None:
    from echoform.cli import output
    from echoform.hands.demo import REPORT_NAME, demo

    with output.progress() as progress:
        progress.add_task("Simulating, answering and scoring", total=None)
        evaluation = demo(out, seed, force)
    print_evaluation(evaluation, json, out / REPORT_NAME)


def print_evaluation(
    evaluation: Evaluation, json: bool, report: Path | None = None, **more: object
) -> None:
    from echoform.cli import output
    from echoform.hands import tables

    if json:
        output.print_json(tables.as_json(evaluation) | {"report": report} | more)
        return
    table = tables.as_table(evaluation)
    output.say(f"{tables.heading(evaluation)}\n")
    output.print_table(table.rows, table.header)
    wrote = ["", f"Wrote {report}"] if report else []
    output.say("\n".join(["", tables.verdict(evaluation), *evaluation.notes, *wrote]))
