"""The paper's verifier (section IV): an autoencoder for each person, which needs PyTorch.

The paper does not say what goes in. Here it is each frame's powers, at one level, up to one. With
magnitudes, the noise of the empty taps makes most of the owner's error.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor, nn

from echoform.dsp.vectors import unit
from echoform.errors import EchoformError
from echoform.face.gate import Frames
from echoform.learn.budget import Budget
from echoform.learn.loop import fit

_BATCH = 48
_PEAK = 8.0  # times a frame's RMS; it becomes one
_INPUT_GAIN, _HIDDEN_GAIN = 4.0, 8.0


class Network(nn.Module):
    def __init__(self, mean: Tensor, width: int, layers: int):
        super().__init__()
        sizes = [len(mean), *[width] * layers, len(mean)]
        self.layers = nn.ModuleList(nn.Linear(*ends) for ends in pairwise(sizes))
        self.mean = nn.Buffer(mean)
        for start in self.layers[-1].parameters():  # it starts out giving the mean frame
            nn.init.zeros_(start)

    def errors(self, frames: Tensor) -> Tensor:
        """Equation 3, which is a sum though the paper calls it a mean."""
        # Centring and scaling each layer's input could be folded into its weights and bias.
        # It only makes training converge sooner.
        values = _INPUT_GAIN * (frames - self.mean)
        for layer in self.layers[:-1]:
            values = _HIDDEN_GAIN * (layer(values).sigmoid() - 0.5)
        output = (self.layers[-1](values) + self.mean.logit(1e-3)).sigmoid()
        return (output - frames).square().sum(1)

    def forward(self, frames: Tensor) -> Tensor:
        return self.errors(frames).mean()


@dataclass(frozen=True)
class _Reconstruction:
    frames: Tensor

    def batches(self, first_step: int) -> Iterator[Sequence[Tensor]]:
        for step in count(first_step):
            yield [self.frames[np.random.default_rng(step).permutation(len(self.frames))[:_BATCH]]]

    def validate(self, learner: Network) -> float:
        return -float(learner(self.frames[:: len(self.frames) // _BATCH + 1]))


@dataclass(frozen=True)
class Autoencoder:
    layers: int = 2  # hidden ones
    width: int = 64
    antennas: int | None = None  # use only the first so many, to send and to receive
    steps: int = 150

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not 1 <= value <= 100_000:
                raise EchoformError(f"--{name} is {value}", "Give 1 to 100,000.")

    def inputs(self, frames: Frames) -> Tensor:
        taps = frames.taps[:, : self.antennas, : self.antennas].reshape(len(frames), -1)
        powers = unit(unit(np.abs(taps)) ** 2)
        return torch.from_numpy(np.minimum(powers * (powers.shape[1] ** 0.5 / _PEAK), 1))

    def train(self, frames: Frames) -> Network:
        inputs = self.inputs(frames)
        torch.manual_seed(0)
        network = Network(inputs.mean(0), self.width, self.layers)
        with TemporaryDirectory() as folder:
            checkpoint, budget = Path(folder, "checkpoint"), Budget(steps=self.steps)
            trained, _ = fit(network, _Reconstruction(inputs), budget, checkpoint, "")
        return trained.requires_grad_(False)

    def scores(
        self, probes: Iterable[Frames], enrolments: Iterable[Frames], tried: np.ndarray
    ) -> np.ndarray:
        """Minus each probe's mean error, so that higher is more alike."""
        inputs, scores = [self.inputs(frames) for frames in probes], np.full(tried.shape, np.nan)
        for column, network in enumerate(map(self.train, enrolments)):
            rows = np.flatnonzero(tried[:, column])
            lengths = np.array([len(inputs[row]) for row in rows])
            batches = torch.cat([inputs[row] for row in rows]).split(32)
            errors = torch.cat([network.errors(batch) for batch in batches]).numpy()
            scores[rows, column] = -np.add.reduceat(errors, lengths.cumsum() - lengths) / lengths
        return scores
