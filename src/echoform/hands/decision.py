"""From a network's output to an answer."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from echoform.hands.classes import NO_HAND, UNSURE


@dataclass(frozen=True)
class Answer:
    label: str  # a shape, "no hand" or "unsure"
    probabilities: dict[str, float]  # of each of the model's classes
    likeliest_shape: str  # if there has to be one

    @property
    def is_shape(self) -> bool:
        return self.label not in (NO_HAND, UNSURE)


def probabilities_of(logits: np.ndarray, temperature: float) -> np.ndarray:
    odds = np.exp((logits - logits.max(-1, keepdims=True)).astype(float) / temperature)
    return odds / odds.sum(-1, keepdims=True)


def least_to_be_sure(classes: int) -> float:
    """Three tenths of the way from chance to certainty: 42% with six classes."""
    return 0.3 + 0.7 / classes


class Decision(BaseModel):
    classes: list[str]
    temperature: float = 1.0  # makes the probabilities true on the validation takes
    sure_from: float = 0.0  # below this probability, the answer is "unsure"

    def __call__(self, logits: np.ndarray, found: bool = True, steady: bool = True) -> Answer:
        """`found` and `steady` are those of `echoform.hands.finder.Look`."""
        chances = probabilities_of(logits, self.temperature).tolist()
        by_class = dict(zip(self.classes, chances, strict=True))
        ranked = sorted(by_class, key=by_class.__getitem__, reverse=True)
        shape = next(name for name in ranked if name != NO_HAND)
        if not found:
            return Answer(NO_HAND, dict.fromkeys(self.classes, 0.0) | {NO_HAND: 1.0}, shape)
        is_sure = max(chances) >= self.sure_from and (steady or ranked[0] == NO_HAND)
        return Answer(ranked[0] if is_sure else UNSURE, by_class, shape)
