"""Holding out people or, where that cannot be done, takes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from echoform.errors import EchoformError
from echoform.hands.classes import NO_HAND
from echoform.hands.model import Split

_SHARE, _MOST = 0.15, 2400


def require_classes(labels: Sequence[str], takes_each: int) -> None:
    counts = Counter(labels)
    if len(counts) < 2:
        raise EchoformError("it has fewer than two classes", "Give each class its own folder.")
    if rare := [label for label, count in counts.items() if count < takes_each]:
        remedy = f"Each class needs {takes_each}, because some are held out to check the model."
        raise EchoformError(f"it has too few takes of {', '.join(map(repr, rare))}", remedy)


def _people_held_out(
    labels: Sequence[str], subjects: Sequence[str | None], rng: np.random.Generator
) -> list[int]:
    by_person: dict[str | None, list[int]] = {}
    for index, subject in enumerate(subjects):
        by_person.setdefault(subject and subject.casefold(), []).append(index)
    nameless = by_person.pop(None, [])  # an empty room needs no name
    if any(labels[index] != NO_HAND for index in nameless):
        return []
    people, left, held_out = list(by_person.values()), Counter(labels), list[int]()
    for person in rng.permutation(len(people)):
        own = Counter(labels[index] for index in people[person])
        is_wanted = len(held_out) < min(_SHARE * len(labels), _MOST)
        if is_wanted and all(left[label] > count for label, count in own.items()):
            left, held_out = left - own, held_out + people[person]
    return held_out if any(labels[index] != NO_HAND for index in held_out) else []


def held_out_takes(
    labels: Sequence[str], subjects: Sequence[str | None], split: Split | None, seed: int
) -> tuple[Split, list[int]]:
    """By person if every class is then left to train on, and otherwise by take."""
    if seed < 0:
        raise EchoformError(f"the seed is {seed}", "Give zero or more.")
    require_classes(labels, 2)
    rng = np.random.default_rng(seed)
    if split != "takes" and (held_out := _people_held_out(labels, subjects, rng)):
        return "people", sorted(held_out)
    if split == "people":
        remedy = "Name the `subject` of each take in take.toml, and record a second person."
        raise EchoformError("it cannot be split by person", remedy)
    share, held_out = min(_SHARE, _MOST / len(labels)), []
    for label in dict.fromkeys(labels):
        takes = rng.permutation([index for index, own in enumerate(labels) if own == label])
        held_out += takes[: max(round(share * len(takes)), 1)].tolist()
    return "takes", sorted(held_out)
