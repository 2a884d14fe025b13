"""Splitting by take. Neighbouring frames are nearly equal, so splitting by frame would leak."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from echoform.errors import EchoformError
from echoform.learn.takes import Take


def split_takes(
    takes: Sequence[Take], is_empty: Sequence[bool], share: float, most: int, seed: int
) -> tuple[list[int], list[int]]:
    """Indices of the takes to train on and to validate on. Both get takes with people.

    Takes of one event stay together, and every room keeps a take to train on.
    """
    if seed < 0:
        raise EchoformError(f"the seed is {seed}", "Give zero or more.")
    by_event: dict[object, list[int]] = {}
    for index, take in enumerate(takes):
        by_event.setdefault(take.info.event or index, []).append(index)
    events = list(by_event.values())
    events = [events[n] for n in np.random.default_rng(seed).permutation(len(events))]
    occupied, empty = (
        [event for event in events if all(is_empty[i] for i in event) == wanted]
        for wanted in (False, True)
    )
    if len(occupied) < 2:
        raise EchoformError(
            "it has fewer than two takes with people in them",
            "Training needs two, because one is held out to check the model.",
        )
    count = min(max(round(share * len(occupied)), 1), most, len(occupied) - 1)
    left, held_out = Counter(take.info.room for take in takes), list[int]()
    for group, wanted in ((occupied, count), (empty, len(empty) * count // len(occupied))):
        for event in group:
            rooms = Counter(takes[i].info.room for i in event)
            if wanted and all(left[room] > number for room, number in rooms.items()):
                left, wanted = left - rooms, wanted - 1
                held_out += event
        if not held_out:
            remedy = "Add a second take to a room, so that one can be held out to check the model."
            raise EchoformError("each room has only one take", remedy)
    return sorted(set(range(len(takes))) - set(held_out)), sorted(held_out)
