"""The paper's protocol: stratified folds of the scenes with a hand, without augmentation."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.model_selection import StratifiedKFold

from echoform.errors import EchoformError, blaming
from echoform.hands.architectures import Augmentation
from echoform.hands.classes import NO_HAND
from echoform.hands.decision import Decision
from echoform.hands.examples import ExampleSet
from echoform.hands.learning import Lesson, logits_of
from echoform.hands.metrics import Scores
from echoform.hands.recordings import find_recordings
from echoform.hands.sittings import sitting_notes
from echoform.hands.splits import require_classes
from echoform.hands.train import Plan, answers_to, labelled, learnt_before, prepared

_NONE = Augmentation(reverse=False)
_SAME_PEOPLE = "As in the paper, the folds share their people: expect less on someone new."


@dataclass(frozen=True)
class Folds:
    scores: list[Scores]
    commonest_class: list[Scores]  # the control
    takes: int
    simulated_takes: int
    notes: list[str]

    def spread(self, name: str) -> tuple[float, float]:
        """The mean and standard deviation of a score such as "f1"."""
        values = [getattr(scores, name) for scores in self.scores]
        return float(np.mean(values)), float(np.std(values, ddof=1))


def cross_validate(
    data: Path, plan: Plan, folds: int = 5, on_fold: Callable[[], None] = lambda: None
) -> Folds:
    """Each fold trains for the plan's whole budget, and its last weights are scored."""
    if folds < 2 or plan.seed < 0:
        raise EchoformError("it takes two folds or more, and a seed of zero or more", "Give those.")
    recordings = [r for r in find_recordings(data) if r.label != NO_HAND]
    labels = [recording.label for recording in recordings]
    with blaming(data):
        require_classes(labels, folds)
    examples = ExampleSet.read(recordings, *plan.network).examples
    if learnt_before(plan, examples):
        raise EchoformError(
            "the model to start from has learnt some of its takes", "Use others.", data
        )
    classes, scores, controls = list(dict.fromkeys(labels)), [], []
    splitter = StratifiedKFold(folds, shuffle=True, random_state=plan.seed % 2**32)
    for rows in splitter.split(labels, labels):
        training, test = ([examples[row] for row in part] for part in rows)
        lesson = Lesson(plan.network[0], labelled(training, classes), None, _NONE, plan.seed)
        network = prepared(plan, lesson, classes)
        with TemporaryDirectory() as folder:
            lesson.teach(network, plan.budget, Path(folder, "checkpoint"))
        logits = logits_of(network, labelled(test, classes, scored=True))
        truths, answers = answers_to(test, logits, Decision(classes=classes))
        commonest = classes[np.bincount(lesson.training.targets).argmax()]
        scores.append(Scores.of(truths, answers))
        controls.append(Scores.of(truths, [commonest] * len(truths)))
        on_fold()
    simulated = sum(example.simulated for example in examples)
    notes = sitting_notes(labels, [e.sitting for e in examples], simulated < len(examples))
    return Folds(scores, controls, len(examples), simulated, [*notes, _SAME_PEOPLE])
