"""The pages and files that hand commands write."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from echoform import files
from echoform.capture import FmcwCapture
from echoform.formats.source import Source
from echoform.hands.model import HandModel, Prediction
from echoform.view.report import Picture, Report, Section, Table, figure_svg, percent

if TYPE_CHECKING:
    from echoform.hands.evaluate import Evaluation

SIMULATED = "Everything on this page is simulated. It says nothing about accuracy on real hands."
UNVALIDATED = (
    "Unvalidated: the model was trained only on simulation, and this capture is real. "
    "Do not take the answer for a measurement."
)
CLOUD = "seen from above; louder cells are darker and larger, and noise is grey"
_CONTROLS = (
    "The controls show what can be scored without the hand: always naming the commonest shape of "
    "the training set, and making the model name a shape after the hand's range is cut out."
)


def scores_section(evaluation: Evaluation) -> Section:
    from echoform.hands import pictures, tables  # slow imports, which `predict` does not need

    matrix = Picture(
        figure_svg(pictures.confusion_figure(evaluation.confusion)), "Confusion, in scenes."
    )
    texts = [tables.verdict(evaluation), _CONTROLS, *evaluation.notes]
    return Section(
        "Scores", [tables.heading(evaluation), tables.as_table(evaluation), *texts, matrix]
    )


def write_evaluation(evaluation: Evaluation, path: Path, force: bool) -> None:
    warning = SIMULATED if evaluation.simulated_takes == evaluation.takes else None
    with files.writing(path, force) as draft:
        Report("Hand shapes from radar", [scores_section(evaluation)], warning).write(draft)


def summary(prediction: Prediction) -> dict[str, Any]:
    time, answers = prediction.time, prediction.answers
    spans = [
        {"answer": answers[span[0]].label, "from": time[span[0]], "to": time[span[-1]]}
        for span in prediction.spans
    ]
    return {
        "answer": prediction.label,
        "counts": dict(prediction.counts.most_common()),
        "frames": len(prediction.time),
        "spans": spans,
        "unvalidated": prediction.unvalidated,
    }


def summary_table(prediction: Prediction) -> Table:
    counts = prediction.counts
    rows = [[name, f"{n:,}", percent(n / counts.total())] for name, n in counts.most_common()]
    return Table(rows, ["Answer", "Frames", "Share"])


def check_output(path: Path, force: bool) -> None:
    files.check_output(
        path, force, (".json", ".gif", ".html", ".htm"), "Name a .json, .gif or .html file."
    )


def _as_json(prediction: Prediction) -> str:
    rows = zip(
        prediction.time.tolist(), prediction.answers, prediction.frames_used.tolist(), strict=True
    )
    answers = [
        {"time": time, "answer": a.label, "probabilities": a.probabilities, "frames_used": used}
        for time, a, used in rows
    ]
    return json.dumps({"version": 1, **summary(prediction), "answers": answers})


def _as_page(prediction: Prediction, capture: FmcwCapture, model: HandModel, name: str) -> Report:
    from echoform.hands import pictures

    frame = prediction.main_frame
    signal = pictures.signal_figure(prediction, frame, capture, model.radio.antennas)
    timeline = pictures.timeline_figure(prediction.time, prediction.answers)
    caption = f"At {prediction.time[frame]:.1f} s: range and speed, and the point cloud {CLOUD}."
    blocks: list[Table | Picture] = [
        summary_table(prediction),
        Picture(figure_svg(timeline), "The answer at each frame."),
        Picture(figure_svg(signal), caption),
    ]
    warning = UNVALIDATED if prediction.unvalidated else SIMULATED if capture.simulated else None
    return Report(
        f"Hand shapes in {name}", [Section(f"Answer: {prediction.label}", blocks)], warning
    )


def write_prediction(
    prediction: Prediction,
    source: Source,
    model: HandModel,
    name: str,
    paths: Sequence[Path],
    force: bool,
) -> None:
    read = cache(lambda: model.require_radio(source.read()))  # only pictures need it whole
    for path in paths:
        with files.writing(path, force) as draft:
            if path.suffix.lower() == ".json":
                draft.write_text(_as_json(prediction), "utf-8")
            elif path.suffix.lower() == ".gif":
                from echoform.hands.animation import animate

                draft.write_bytes(animate(prediction, read(), model))
            else:
                _as_page(prediction, read(), model, name).write(draft)
