"""Splitting by take. Neighbouring frames are nearly equal, so splitting by frame would leak."""

from collections.abc import Sequence

import numpy as np

from echoform.errors import EchoformError


def split_takes(
    is_empty: Sequence[bool], share: float, most: int, seed: int
) -> tuple[list[int], list[int]]:
    """Indices of the takes to train on and to validate on. Both get takes with people."""
    order = np.random.default_rng(seed).permutation(len(is_empty)).tolist()
    occupied, empty = ([i for i in order if is_empty[i] == wanted] for wanted in (False, True))
    if len(occupied) < 2:
        raise EchoformError(
            f"it has {len(occupied)} takes with people in them",
            "Training needs at least two, because one is held out to check the model.",
        )
    count = min(max(round(share * len(occupied)), 1), most, len(occupied) - 1)
    held_out = {*occupied[:count], *empty[: len(empty) * count // len(occupied)]}
    return sorted(set(order) - held_out), sorted(held_out)
