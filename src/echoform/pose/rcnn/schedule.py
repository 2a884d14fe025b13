"""The optimiser and learning rates of section 4.3."""

import torch
from torch import nn

from echoform.learn.budget import Status
from echoform.learn.optimiser import Paced

ITERATIONS, _WARM_UP, _PLATEAU = 145_000, 2000, 48_000
_FIRST_RATE, _PEAK_RATE = 1e-5, 1e-3


class Sgd(Paced, torch.optim.SGD):
    """With detectron2's momentum and weight decay; the paper names none."""

    longest_gradient = 35.0

    def __init__(self, network: nn.Module):
        super().__init__(network.parameters(), _PEAK_RATE, momentum=0.9, weight_decay=1e-4)


def warm_up_and_steps(status: Status) -> float:
    """The paper's schedule, stretched over the budget: 145,000 steps give it exactly."""
    iteration = round(status.share * ITERATIONS)
    if iteration < _WARM_UP:
        return (_FIRST_RATE + (_PEAK_RATE - _FIRST_RATE) * iteration / _WARM_UP) / _PEAK_RATE
    return 0.1 ** (iteration // _PLATEAU)
