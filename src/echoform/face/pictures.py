"""The DET plot, the scores behind it, and the report that holds them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from echoform.face import tables
from echoform.face.evaluate import Evaluation
from echoform.face.metrics import Trials, supported_rate
from echoform.face.people import PROBE
from echoform.files import writing
from echoform.view.report import Picture, Report, Section, figure_svg

_SIMULATED = "Everything on this page is simulated. It says nothing about real faces."
_TICKS = np.array([0.01, 0.1, 1, 5, 20, 50, 80]) / 100


def draw_det(axes: Axes, curves: Mapping[str, Trials]) -> None:
    """On normal-deviate axes, and only as far as the trials can show."""
    floors = {name: min(supported_rate(trials.pairs), 0.5) for name, trials in curves.items()}
    least_fnmr = 0.5 / max(len(trials.genuine) for trials in curves.values())
    for name, trials in curves.items():
        curve = trials.curve
        fmr, fnmr = curve.fmr.clip(1e-9, 0.999), curve.fnmr.clip(least_fnmr, 0.999)
        shown = slice(np.count_nonzero(fmr >= floors[name]))
        fmr, fnmr = np.r_[fmr[shown], floors[name]], np.r_[fnmr[shown], fnmr[shown][-1]]
        axes.plot(ndtri(fmr), ndtri(fnmr))
    axes.axline((0, 0), slope=1, color="0.6", linestyle=":")
    labels = [f"{100 * tick:g}%" for tick in _TICKS]
    axes.set_xticks(ndtri(_TICKS), labels)
    axes.set_yticks(ndtri(_TICKS), labels)
    axes.set(xlim=ndtri([min(floors.values()), 0.9]), ylim=(ndtri(least_fnmr) - 0.1, ndtri(0.95)))
    axes.set(xlabel="False-match rate", ylabel="False non-match rate")
    axes.grid(color="0.9")
    # The names are the user's text: none is a formula, or hidden for its leading underscore.
    names = [*curves, "equal errors"]
    legend = axes.legend(axes.lines, [""] * len(names), fontsize="small", loc="upper right")
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)


def _draw_scores(axes: Axes, evaluation: Evaluation) -> None:
    trials = evaluation.trials
    groups = {"other people": trials.impostor, "the owner": trials.genuine, **evaluation.attacks}
    bins = np.histogram_bin_edges(np.concatenate(list(groups.values())), 40).tolist()
    for index, (name, scores) in enumerate(groups.items()):
        weights = np.full(len(scores), 100 / len(scores))
        style: Any = {"alpha": 0.6} if index < 2 else {"histtype": "step"}
        axes.hist(scores, bins, weights=weights, label=name, **style)
    axes.axvline(evaluation.threshold, color="black", linestyle="--", label="threshold")
    axes.set(xlabel="Score", ylabel="Share of the group (%)")
    axes.legend(fontsize="small")


def write_report(
    evaluation: Evaluation,
    result: dict[str, Any],
    path: Path,
    force: bool,
    first: Sequence[Section] = (),
) -> None:
    figure = Figure((10, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    draw_det(left, {PROBE: evaluation.trials, **evaluation.conditions})
    _draw_scores(right, evaluation)
    caption = (
        "Left: each threshold trades one error for the other, and lower left is better. A curve "
        "on the floor has no false non-matches there. Right: the scores behind the probes' curve."
    )
    table, picture = tables.as_table(result), Picture(figure_svg(figure), caption)
    rates = Section("Error rates", [tables.heading(result), table, *tables.notes(result), picture])
    warning = _SIMULATED if evaluation.simulated else None
    with writing(path, force) as draft:
        Report("Face verification at 60 GHz", [*first, rates], warning).write(draft)
