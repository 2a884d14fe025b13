"""Endless runs of consecutive frames, from which the `fast` model's batches are made.

Only the choice of takes is made on the CPU. A batch is put together on the training device, which
would otherwise wait for it.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from echoform.learn.rows import Rows
from echoform.pose.average_precision import padded
from echoform.pose.detect import STREAMS
from echoform.pose.examples import frame_numbers, scale_between
from echoform.pose.installation import Installation
from echoform.pose.training_set import Example, TrainingSet

_DRIFT = np.array([0.035, 0.052])  # an antenna's gain and phase between takes: 0.3 dB, 3 degrees
_SUMMED = 0.6  # the share of runs that add up takes, if some take has several people
_OTHER_SIDE = [0, *(n + 1 if n % 2 else n - 1 for n in range(1, 17))]  # of each keypoint
_NO_TAKE = -1


class Batch(NamedTuple):
    looks: Tensor  # [step, stream, look, 2 * component]
    layouts: Tensor  # [stream, number]
    targets: Tensor  # [step, stream, person, 55]: box and keypoints, or zeros
    labelled: Tensor  # bool [step, stream]
    continues: Tensor  # bool [stream]: its run began in an earlier batch


def _label_numbers(example: Example) -> np.ndarray:
    """For each frame; -1 where it has no usable label."""
    label_of, usable = np.full(len(example.frames.covered), -1), example.usable
    label_of[frame_numbers(example.labels)[usable]] = usable
    return label_of


def _targets(example: Example, label_of: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """[frame * person, 55]"""
    people = example.labels.people.rearranged(label_of)
    people = people.scaled(*scale_between(example.labels.size, size, example.take))
    rows = np.hstack([people.boxes, people.keypoints.reshape(-1, 51)]).astype(np.float32)
    return padded(people.frame, rows, len(label_of)).reshape(-1, 55)


def _mirrored_targets(targets: Tensor, width: int) -> Tensor:
    boxes = targets[..., [2, 1, 0, 3]]
    keypoints = targets[..., 4:].unflatten(-1, (-1, 3))[..., _OTHER_SIDE, :]
    boxes[..., ::2] = (width - boxes[..., ::2]) * boxes.any(-1, keepdim=True)
    keypoints[..., 0] = (width - keypoints[..., 0]) * (keypoints[..., 2] > 0)
    return torch.cat([boxes, keypoints.flatten(-2)], -1)


def _turned(values: Tensor, matrix: Tensor) -> Tensor:
    """Interleaved complex components times a matrix."""
    return (values.view(torch.complex64) @ matrix).view(torch.float32)


class Runs:
    """Scattering is close to linear, so the sum of several people's takes is a take of them all."""

    def __init__(
        self, data: TrainingSet, installation: Installation, scratch: Path, device: torch.device
    ):
        takes, self._device, self._width = data.training, device, data.picture[0]
        numbers = list(map(_label_numbers, takes))
        targets = (_targets(e, own, data.picture) for e, own in zip(takes, numbers, strict=True))
        self._targets = Rows(targets, scratch, device)
        self._labelled = Rows((own >= 0 for own in numbers), scratch, device)
        self._looks = Rows((example.frames.looks for example in takes), scratch, device)
        self._people = self._targets.lengths // self._looks.lengths.clip(1)  # the most at once
        self._odds = np.cumsum([(own >= 0).sum() for own in numbers])
        self._drifts, self._layouts = installation.drift_directions(), installation.layouts
        self._mirror = installation.mirror()
        self._rooms = np.array([example.room for example in takes])
        self._is_occupied = np.array([len(example.people) > 0 for example in takes])
        occupied = np.flatnonzero(self._is_occupied)
        self._occupied = occupied[self._rooms[occupied].argsort(kind="stable")]

    def _choose(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """[run, take]: of one room, with no more people, together, than the fullest take has."""
        most = self._people.max()
        chosen = np.full((count, most), _NO_TAKE)
        chosen[:, 0] = self._odds.searchsorted(rng.integers(self._odds[-1], size=count), "right")
        summed = np.flatnonzero(self._is_occupied[chosen[:, 0]] & (rng.random(count) < _SUMMED))
        if most > 1:
            wanted, rooms = rng.integers(2, most + 1, len(summed)), self._rooms[chosen[summed, 0]]
            first, last = self._rooms[self._occupied].searchsorted([rooms, rooms + 1])
            for picks in self._occupied[rng.integers(first, last, (2 * most, len(summed)))]:
                so_far = chosen[summed]
                fits = self._people[so_far].sum(1) + self._people[picks] <= wanted
                fits &= (so_far != picks[:, None]).all(1)
                chosen[summed[fits], (so_far[fits] != _NO_TAKE).sum(1)] = picks[fits]
        return chosen

    def batches(self, streams: int, steps: int, rng: np.random.Generator) -> Iterator[Batch]:
        """Each stream goes on with its run for a few batches, and then starts another."""
        span, left, mirrored = STREAMS * steps, np.zeros(streams, int), np.zeros(streams, bool)
        takes, starts = np.zeros((2, streams, self._people.max()), int)
        drifts = np.zeros((streams, self._drifts.shape[2]), np.complex64)
        while True:
            new = left == 0
            count = int(new.sum())
            chosen = takes[new] = self._choose(count, rng)
            lengths = self._looks.lengths[np.where(chosen == _NO_TAKE, chosen[:, :1], chosen)]
            left[new] = np.minimum(rng.integers(3, 13, count), (lengths.min(1) // span).clip(1))
            starts[new] = rng.integers((lengths - left[new, None] * span).clip(0) + STREAMS)
            gains = rng.normal(0, _DRIFT, (count, 1, self._drifts.shape[1], 2)) @ [1, 1j]
            drifts[new] = (gains @ self._drifts[self._rooms[chosen[:, 0]]])[:, 0]
            mirrored[new] = rng.random(count) < (0.5 if self._mirror else 0)

            looks, targets, labelled = self._sums(takes, starts, steps)
            looks[:, :, 0] += self._tensor(drifts.view(np.float32))
            layouts = self._layouts[self._rooms[takes[:, 0]]]
            if self._mirror:
                rows = self._tensor(np.flatnonzero(mirrored))
                looks[:, rows] = _turned(looks[:, rows], self._tensor(self._mirror[0]))
                targets[:, rows] = _mirrored_targets(targets[:, rows], self._width)
                layouts[mirrored] = self._mirror[1][self._rooms[takes[mirrored, 0]]]
            yield Batch(looks, self._tensor(layouts), targets, labelled, self._tensor(~new))
            starts += span
            left -= 1

    def _sums(self, takes: np.ndarray, starts: np.ndarray, steps: int) -> tuple[Tensor, ...]:
        """The looks, targets and labelled frames of `takes` [stream, take] added up."""
        strides = np.full_like(takes, STREAMS)
        looks = self._looks.read(takes, starts, strides, steps).sum(2, dtype=torch.float32)
        labelled = self._labelled.read(takes, starts, strides, steps)
        labelled = (labelled | self._tensor(takes == _NO_TAKE)).all(2)

        # Each take's people fill the places after those of the takes before it.
        filled, places = self._people[takes].cumsum(1), np.arange(takes.shape[1])
        column = (filled[:, None] <= places[:, None]).sum(2).clip(0, places[-1])
        takes, starts, filled = (np.take_along_axis(a, column, 1) for a in (takes, starts, filled))
        people = self._people[takes]
        firsts = (starts + 1) * people - filled + places
        targets = self._targets.read(takes, firsts, STREAMS * people, steps)
        return looks, targets * labelled[..., None, None], labelled

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)
