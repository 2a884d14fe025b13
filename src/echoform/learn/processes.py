"""The processes that `accelerate launch` or `torchrun` started; without those, just this one."""

from collections.abc import Sequence

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object


def processes() -> PartialState:
    # accelerate joins CPU processes only when it is told that there is nothing else.
    return PartialState(cpu=not torch.accelerator.is_available())


def agreed[Item](value: Item) -> Item:
    """The main process's value, in every process."""
    return broadcast_object_list([value])[0] if processes().num_processes > 1 else value


def own_share[Item](items: Sequence[Item]) -> Sequence[Item]:
    """Each item falls to exactly one process."""
    return items[processes().process_index :: processes().num_processes]


def own_batch_size(whole: int) -> int:
    return -(-whole // processes().num_processes)


def gathered[Item](value: Item) -> list[Item]:
    """Every process's value, in every process."""
    return gather_object([value])
