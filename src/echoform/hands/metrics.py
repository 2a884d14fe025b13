"""Scores of answers: F1 over the shapes, and false alarms apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from echoform.hands.classes import NO_HAND, UNSURE


@dataclass(frozen=True)
class Scores:
    """Over the scenes with a hand, where "no hand" and "unsure" are misses. None lacks scenes."""

    f1: float | None  # these three are weighted by each shape's scenes
    precision: float | None
    recall: float | None
    f1_by_class: dict[str, float]
    unsure_rate: float | None
    false_alarm_rate: float | None  # the share of scenes without a hand that got a shape

    @classmethod
    def of(cls, truths: Sequence[str], answers: Sequence[str]) -> Scores:
        truth, answer = np.array(truths, object), np.array(answers, object)
        has_hand, is_unsure = truth != NO_HAND, answer == UNSURE
        alarms = ((answer != NO_HAND) & ~is_unsure)[~has_hand]
        false_alarm_rate = float(alarms.mean()) if len(alarms) else None
        if not (shapes := list(dict.fromkeys(truth[has_hand]))):
            return cls(None, None, None, {}, None, false_alarm_rate)
        precision, recall, f1, scenes = precision_recall_fscore_support(
            truth[has_hand], answer[has_hand], labels=shapes, average=None, zero_division=0
        )
        means = np.average([f1, precision, recall], axis=1, weights=scenes).tolist()
        by_class = dict(zip(shapes, f1.tolist(), strict=True))
        return cls(
            means[0],
            means[1],
            means[2],
            by_class,
            is_unsure[has_hand].mean().item(),
            false_alarm_rate,
        )


def confusion(truths: Sequence[str], answers: Sequence[str]) -> dict[str, dict[str, int]]:
    """Counts by truth, then by answer. The shapes come first."""
    names = dict.fromkeys([*truths, *answers, NO_HAND, UNSURE])
    columns = sorted(names, key=lambda name: (name == UNSURE, name == NO_HAND))
    counts = {truth: dict.fromkeys(columns, 0) for truth in columns if truth in set(truths)}
    for truth, answer in zip(truths, answers, strict=True):
        counts[truth][answer] += 1
    return counts
