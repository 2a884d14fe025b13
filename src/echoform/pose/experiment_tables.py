"""The results of the experiments, laid out like the paper's tables."""

from echoform.pose.controls import TITLES
from echoform.pose.experiments import CONVERGED, Plan, Result
from echoform.pose.metrics import Scores
from echoform.pose.tables import percent
from echoform.view.report import Table

_PROTOCOLS = {
    "takes": "Held-out takes in one room",
    "frames": "Random frames of 16 rooms, which leaks",
    "room": "A new room, after training on 15 others",
}
_MODELS = {
    "amplitude": "Paper: amplitude only",
    "phase": "+ phase",
    "keypoints": "+ keypoints",
    "transfer": "+ transfer (final)",
    "image": "Image model",
    "brief": "fast, five packets",
    "fast": "fast",
    "portable": "fast, portable",
    "tuned": "+ fine-tuning",
}
_BOXES = {"AP": "", "AP50": "50", "AP75": "75", "APm": "m", "APl": "l"}
_KINDS = {
    "boxes": {title: f"box_ap{end}" for title, end in _BOXES.items()},
    "dpAP": {
        f"{kind}{at}": f"dp_ap_{kind.lower()}{at}"
        for kind in ("GPS", "GPSm")
        for at in ("", "50", "75")
    },
}


def heading(plan: Plan) -> str:
    return (
        f"Simulated data. The paper's network is at {plan.size} size. Each model had "
        f"{plan.minutes:g} minutes ({plan.clock} time) on about {plan.takes:,} takes of "
        f"{plan.seconds:g} s. It has converged at {CONVERGED:.0%} of its best validation score. "
        "Each control is the best over the models."
    )


def _best_controls(results: list[Result]) -> dict[str, Scores]:
    return {
        f"Control: {TITLES[name]}": {
            key: max(result.controls[name][key] or 0 for result in results) for key in scores
        }
        for name, scores in results[0].controls.items()
    }


def tables(results: dict[str, Result]) -> dict[str, Table]:
    """By title: for each protocol that has results, one of boxes and one of dense pose."""
    made = {}
    for protocol, title in _PROTOCOLS.items():
        names = {label: f"{protocol}-{model}" for model, label in _MODELS.items()}
        if not (rows := {label: results[n] for label, n in names.items() if n in results}):
            continue
        scores = {label: result.scores for label, result in rows.items()}
        scores |= _best_controls(list(rows.values()))
        for kind, keys in _KINDS.items():
            header = ["", *keys]
            cells = [
                [label, *(percent(s[k]) for k in keys.values())] for label, s in scores.items()
            ]
            if kind == "boxes":
                header += ["False person", "Steps", "Converged"]
                for row in cells:
                    row.append(percent(scores[row[0]]["false_person_rate"]))
                    run = rows.get(row[0])
                    row += [f"{run.steps:,}", f"{run.steps_to_converge:,}"] if run else ["", ""]
            made[f"{title}: {kind}"] = Table(cells, header)
    return made
