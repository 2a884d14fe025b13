"""Holding out people or, where that cannot be done, takes."""

from collections import Counter
from collections.abc import Hashable, Sequence, Set

import numpy as np

from echoform.errors import EchoformError
from echoform.hands.classes import NO_HAND
from echoform.hands.model import Split
from echoform.hands.sittings import Sitting

_SHARE, _MOST = 0.15, 2400


def require_classes(labels: Sequence[str], takes_each: int) -> None:
    counts = Counter(labels)
    if len(counts) < 2:
        raise EchoformError("it has fewer than two classes", "Give each class its own folder.")
    if rare := [label for label, count in counts.items() if count < takes_each]:
        remedy = f"Each class needs {takes_each}, because some are held out to check the model."
        raise EchoformError(f"it has too few takes of {', '.join(map(repr, rare))}", remedy)


def _held_out(
    labels: Sequence[str], groups: Sequence[Hashable], kept: Set[int], rng: np.random.Generator
) -> list[int]:
    """Whole groups with some takes of every shape, or nothing if there are none to spare."""
    members: dict[Hashable, list[int]] = {}
    for index, group in enumerate(groups):
        members.setdefault(group, []).append(index)
    free = [takes for takes in members.values() if kept.isdisjoint(takes)]
    counts, share = Counter(labels), min(_SHARE, _MOST / len(labels))
    held, held_out = Counter[str](), list[int]()
    for takes in (free[n] for n in rng.permutation(len(free))):
        own = Counter(labels[index] for index in takes)
        is_wanted = any(held[label] < max(round(share * counts[label]), 1) for label in own)
        if is_wanted and all(held[label] + n <= counts[label] / 2 for label, n in own.items()):
            held, held_out = held + own, held_out + takes
    return sorted(held_out) if set(counts) - set(held) <= {NO_HAND} else []


def held_out_takes(
    labels: Sequence[str],
    sittings: Sequence[Sitting],
    split: Split | None,
    seed: int,
    learnt: Set[int] = frozenset(),
) -> tuple[Split, list[int]]:
    """By person if that can be done, and otherwise by take, with each event kept together.

    At least half of each class is left to train on, and so are the takes `learnt` before.
    """
    if seed < 0:
        raise EchoformError(f"the seed is {seed}", "Give zero or more.")
    require_classes(labels, 2)
    rng, people = np.random.default_rng(seed), [(s.subject or "").casefold() for s in sittings]
    nameless = {index for index, name in enumerate(people) if not name}
    are_named = all(labels[index] == NO_HAND for index in nameless)  # an empty room needs no name
    if (
        split != "takes"
        and are_named
        and (held := _held_out(labels, people, learnt | nameless, rng))
    ):
        return "people", held
    if split == "people":
        remedy = (
            "Name each take's `subject` in take.toml, and record a second person in all shapes."
        )
        raise EchoformError("it cannot be split by person", remedy)
    events = [sitting.event or index for index, sitting in enumerate(sittings)]
    if not (held := _held_out(labels, events, learnt, rng)):
        remedy = "Add takes of each shape that are new to the model, and of another `event`."
        raise EchoformError("no takes can be held out to check the model", remedy)
    return "takes", held
