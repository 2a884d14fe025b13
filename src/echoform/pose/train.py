"""Training a pose model."""

from collections.abc import Callable
from pathlib import Path

import torch

from echoform.errors import blaming
from echoform.files import check_model_output
from echoform.learn.budget import Budget, Status
from echoform.pose.fast_training import train_fast
from echoform.pose.job import Job, Trained
from echoform.pose.model import Split
from echoform.pose.recipes import Fast, Recipe


def train(
    data: Path,
    out: Path,
    budget: Budget | None = None,
    split: Split = "takes",
    seed: int = 0,
    force: bool = False,
    on_take: Callable[[int], None] = lambda takes: None,
    on_step: Callable[[Status], None] = lambda status: None,
    recipe: Recipe | None = None,
    start: Path | None = None,
) -> Trained:
    """Train on the takes in `data` and write the model. Run it again to resume after a kill.

    `start` is an earlier model of the same kind to fine-tune, whose network is kept as it is.
    """
    check_model_output(out, force)
    job = Job(data, out, budget or Budget(), split, seed, force, on_take, on_step)
    recipe = recipe or Fast()
    torch.manual_seed(seed % 2**63)
    with blaming(data):
        if isinstance(recipe, Fast):
            return train_fast(job, recipe, start)
        from echoform.pose.rcnn.training import train_rcnn  # torchvision is slow to import

        return train_rcnn(job, recipe, start)
