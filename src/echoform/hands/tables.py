"""An evaluation as tables and as JSON."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from echoform.hands.evaluate import Evaluation
from echoform.view.report import Table, data_kind, percent

if TYPE_CHECKING:
    from echoform.hands.folds import Folds

_WEIGHTED = {"f1": "Weighted F1", "precision": "Weighted precision", "recall": "Weighted recall"}
_CONTROLS = {"commonest_class": "commonest class", "hand_gated_out": "hand gated out"}


def heading(evaluation: Evaluation) -> str:
    unseen = f"unseen people ({evaluation.people:,})"
    protocol = unseen if evaluation.split == "people" else "held-out takes"
    return (
        f"{data_kind(evaluation.takes, evaluation.simulated_takes)} data, {protocol}. "
        f"Scenes: {evaluation.scenes:,}. Frames for each: {evaluation.frames}."
    )


def as_table(evaluation: Evaluation) -> Table:
    scores, controls = evaluation.scores, list(evaluation.controls.values())
    columns, blank = [scores, *controls], [""] * len(controls)
    rows = [
        [title, *(percent(getattr(c, key)) for c in columns)] for key, title in _WEIGHTED.items()
    ]
    rows += [
        [f"F1 of {name}", *(percent(c.f1_by_class[name]) for c in columns)]
        for name in scores.f1_by_class
    ]
    rows += [
        ["Unsure about a hand", percent(scores.unsure_rate), *blank],
        ["F1 if made to name a shape", percent(evaluation.forced_f1), *blank],
        ["A shape where there is no hand", percent(scores.false_alarm_rate), *blank],
    ]
    return Table(
        rows, ["", "Model", *(f"Control: {_CONTROLS[name]}" for name in evaluation.controls)]
    )


def verdict(evaluation: Evaluation) -> str:
    if evaluation.scores.f1 is None:
        return "No scene has a hand, so only false alarms were measured."
    if evaluation.beats_controls:
        return "The model beats its controls."
    return "The model does NOT clearly beat its controls: these takes do not show that it works."


def as_json(evaluation: Evaluation) -> dict[str, Any]:
    fields = asdict(evaluation)
    fields["simulated"] = evaluation.simulated_takes > 0
    return fields.pop("scores") | fields | {"beats_controls": evaluation.beats_controls}


def folds_heading(folds: Folds) -> str:
    kind = data_kind(folds.takes, folds.simulated_takes)
    return f"{kind} data, {len(folds.scores)} stratified folds of {folds.takes:,} takes."


def folds_table(folds: Folds) -> Table:
    rows = []
    for key, title in _WEIGHTED.items():
        best = max(getattr(scores, key) for scores in folds.scores)
        control = sum(getattr(scores, key) for scores in folds.commonest_class) / len(folds.scores)
        rows.append([title, *map(percent, [*folds.spread(key), best, control])])
    return Table(rows, ["", "Mean", "Spread (SD)", "Best fold", "Control: commonest class"])


def folds_json(folds: Folds) -> dict[str, Any]:
    means = {key: folds.spread(key)[0] for key in _WEIGHTED}
    spreads = {f"{key}_sd": folds.spread(key)[1] for key in _WEIGHTED}
    return means | spreads | asdict(folds) | {"simulated": folds.simulated_takes > 0}
