"""The training loop, on a problem small enough to know the answer."""

import pytest
import torch
from torch import nn

from echoform.learn.budget import Budget
from echoform.learn.loop import fit
from echoform.learn.optimiser import Paced


class Sgd(Paced, torch.optim.SGD):
    pass


class Learner(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(1)

    def forward(self, x):
        return ((self.norm(x) - 2) ** 2).mean()


class Task:
    def batches(self, first_step):
        generator = torch.Generator().manual_seed(first_step)
        while True:
            yield [5 + 3 * torch.randn(256, 1, generator=generator)]

    def validate(self, learner):
        return -learner(next(self.batches(0))[0]).item()


def test_batch_norm_statistics_reach_the_trained_network(tmp_path):
    learner = Learner()
    optimiser = Sgd(learner.parameters(), lr=0.1)
    trained, _ = fit(learner, Task(), Budget(steps=100), tmp_path / "c", "", optimiser=optimiser)
    assert trained.norm.running_mean.item() == pytest.approx(5, abs=0.3)
    assert trained.norm.running_var.item() == pytest.approx(9, abs=1)
    assert trained.norm.bias.item() == pytest.approx(2, abs=0.05)


def test_the_pace_scales_the_optimisers_own_rate(tmp_path):
    learner, rates = Learner(), []
    optimiser = Sgd(learner.parameters(), lr=0.1)

    def report(status):
        rates.append(optimiser.param_groups[0]["lr"])

    budget = Budget(steps=4)
    fit(learner, Task(), budget, tmp_path / "c", "", report, optimiser, lambda s: 1 - s.share)
    assert rates == pytest.approx([0.1, 0.075, 0.05, 0.025])
