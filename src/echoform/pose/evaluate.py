"""Scoring a model on takes that it was not trained on, beside the controls."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path

from echoform.errors import MismatchError, blaming
from echoform.learn.takes import Take, find_takes
from echoform.parallel import map_on_cores
from echoform.pose import controls
from echoform.pose.geodesics import OWN_GEODESICS, Geodesics
from echoform.pose.labels import Labels, People
from echoform.pose.metrics import LEAST_WORKING_AP, Evaluator, Scores, is_working
from echoform.pose.model import PoseModel, Split
from echoform.pose.similarity import Kappa
from echoform.pose.surface import surfaces_of
from echoform.pose.trials import Trial, trials_of
from echoform.sim.chart import CHART
from echoform.threads import one_blas_thread

_FEW_TAKES = 4


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    controls: dict[str, Scores]
    split: Split
    takes: int
    frames: int
    simulated_takes: int
    seen_takes: int  # left out, because the model was trained or validated on them
    notes: list[str]

    @property
    def best_control(self) -> float:
        return max(scores["box_ap"] or 0 for scores in self.controls.values())

    @property
    def beats_controls(self) -> bool:
        return is_working(self.scores["box_ap"] or 0, self.best_control)

    @property
    def verdict(self) -> str:
        figures = f"box AP {self.scores['box_ap']:.1%} against {self.best_control:.1%}"
        if self.beats_controls:
            return f"The model beats the controls: {figures}."
        return (
            f"The model does NOT beat the controls: {figures}, and working takes twice the best "
            f"control and at least {LEAST_WORKING_AP:.0%}. Do not trust what it draws."
        )


def evaluate(
    data: Path,
    model: PoseModel | None = None,
    split: Split = "takes",
    kappa: Kappa = "0.255",
    on_take: Callable[[int], None] = lambda takes: None,
    every: int = 1,
    geodesics: Geodesics = OWN_GEODESICS,
) -> Evaluation:
    """Score one in `every` frames of the takes in `data`.

    `on_take` is called for each take, with the number of takes. Dense labels are scored if they,
    the model and the `geodesics` have the same chart.
    """
    takes = find_takes(data)
    with blaming(data):
        return evaluate_takes(takes, model or PoseModel(), split, kappa, on_take, every, geodesics)


def evaluate_takes(
    takes: list[Take],
    model: PoseModel,
    split: Split = "takes",
    kappa: Kappa = "0.255",
    on_take: Callable[[int], None] = lambda takes: None,
    every: int = 1,
    geodesics: Geodesics = OWN_GEODESICS,
) -> Evaluation:
    if split == "frames" and model.settings.split != "frames":
        remedy = "Train with --split frames, or leave that option out."
        raise MismatchError("its training held out no frames", remedy, model.path)
    trials, seen, notes = trials_of(takes, model, split, every)
    is_occupied = [not trial.labels.crowd.all() for trial in trials]
    if not any(is_occupied):
        remedy = "Add takes with people that the model was not trained on."
        raise MismatchError("nobody is in the takes to be scored", remedy)

    jobs = []
    for trial, index in zip(trials, controls.other_takes(is_occupied), strict=True):
        other, frames = trials[index], len(trial.labels.time)
        answers = {
            "model": trial.answer(trial),
            "mean_pose": controls.mean_pose(model.settings, frames).scaled(*trial.scale),
            "other_take": trial.answer(other, trial.length // 2 if other is trial else 0),
        }
        if trial.training_labels:
            answers["nearest_label"] = controls.nearest_label(
                trial.training_labels, trial.labels.time
            )
        jobs.append((trial.labels, answers))
    scored, chart = [], model.card.chart or CHART
    score = partial(_score, model.settings.margin, kappa, geodesics, chart)
    for evaluators in map_on_cores(score, jobs):
        scored.append(evaluators)
        on_take(len(jobs))
    scores = {
        name: reduce(Evaluator.merge, (evaluators[name] for evaluators in scored)).scores()
        for name in scored[0]
    }
    if sum(is_occupied) <= _FEW_TAKES:
        notes.append(
            f"Takes with people: {sum(is_occupied)}. With so few, chance moves each score."
        )
    if sum(is_occupied) == 1:
        notes.append("With one take of people, the other signal is its own, half a take later.")
    return Evaluation(
        scores.pop("model"),
        scores,
        split,
        len(trials),
        sum(len(trial.labels.time) for trial in trials),
        sum(trial.simulated for trial in trials),
        seen,
        notes + _cautions(trials, model, geodesics),
    )


@one_blas_thread()
def _score(
    margin: float,
    kappa: Kappa,
    geodesics: Geodesics,
    chart: str,
    job: tuple[Labels, dict[str, People]],
) -> dict[str, Evaluator]:
    labels, answers = job
    evaluators = {}
    for name in answers:
        # Controls without a model's maps get a body fitted to their keypoints, in our chart.
        is_in_chart = geodesics.chart == (chart if name in ("model", "other_take") else CHART)
        drawing = partial(surfaces_of, margin=margin) if is_in_chart else None
        evaluators[name] = Evaluator(drawing, kappa)
    for piece, frames in labels.pieces():
        for name, evaluator in evaluators.items():
            evaluator.add(piece, answers[name].rearranged(frames), geodesics)
    return evaluators


def _cautions(trials: list[Trial], model: PoseModel, geodesics: Geodesics) -> list[str]:
    notes = []
    if model.card.simulated and not all(trial.simulated for trial in trials):
        notes.append("The model was trained only on simulation, and there are real takes here.")
    if strange := sum(not trial.is_known_room for trial in trials):
        notes.append(
            f"Takes with a static channel that the model does not know: {strange}. They are "
            "scored, but `predict` would refuse them in part or whole."
        )
    if short := sum(trial.lacks_a_receiver for trial in trials):
        notes.append(f"Takes that lack one of the model's receivers: {short}.")
    charts = {trial.labels.chart for trial in trials} - {None}
    if charts - {model.card.chart}:
        notes.append("Dense labels in another UV chart than the model's are not scored.")
    if model.card.chart in charts and model.card.chart != geodesics.chart:
        notes.append(
            f"Dense labels in the chart {model.card.chart!r} are not scored. DensePose's chart "
            "needs --geodesics, and ours needs that left out."
        )
    left_out = sum((trial.left_out for trial in trials), Counter[str]())
    return notes + [f"Left out: {reason} ({count:,})." for reason, count in left_out.items()]
