"""The paper's point-cloud models on plain point clouds, from any sensor."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
from torch import nn

from echoform.errors import EchoformError
from echoform.hands.architectures import Augmentation
from echoform.hands.decision import probabilities_of
from echoform.hands.learning import Labelled, Lesson, logits_of
from echoform.hands.paper.pillars import COLUMNS
from echoform.hands.paper.size import PaperSize
from echoform.hands.train import Plan, prepared
from echoform.learn.budget import Budget


def _padded(clouds: Sequence[np.ndarray], size: PaperSize) -> np.ndarray:
    if not len(clouds):
        raise EchoformError("there are no clouds", "Give one or more.")
    batch = np.zeros((len(clouds), max(map(len, clouds)), COLUMNS), np.float32)
    batch[..., 2] = -1  # behind the sensor, where a point counts for nothing
    for row, cloud in enumerate(map(np.asarray, clouds)):
        if cloud.ndim != 2 or not 3 <= cloud.shape[1] <= COLUMNS or not np.isfinite(cloud).all():
            remedy = "Give finite rows of x, y, z and up to two more values."
            raise EchoformError(f"cloud {row}, of shape {cloud.shape}, cannot be used", remedy)
        if not size.holds(cloud).any():
            remedy = "Centre x and y on zero, or set the size's `extent` and `depth`."
            raise EchoformError(f"cloud {row} has no point within the grid of pillars", remedy)
        batch[row, : len(cloud), : cloud.shape[1]] = cloud
    return batch


@dataclass(frozen=True)
class CloudClassifier:
    """A cloud is an array [point, 3 to 5]. Pillars stand on x and y, and reach along z.

    x and y have to lie within `size.extent / 2` of zero, and z from 0 to `size.depth`. All points
    there are used.
    """

    network: nn.Module
    size: PaperSize
    classes: list[str]

    @classmethod
    def train(
        cls,
        clouds: Sequence[np.ndarray],
        labels: Sequence[str],
        size: PaperSize,
        budget: Budget,
        arch: Literal["deformable", "pillar-cnn"] = "deformable",
        rotation: float = 0.0,
        seed: int = 0,
    ) -> CloudClassifier:
        """`rotation` is the standard deviation, in degrees, of random turns about z."""
        if len(clouds) != len(labels) or len(set(labels)) < 2:
            cause = f"there are {len(clouds)} clouds and {len(labels)} labels"
            raise EchoformError(cause, "Give one label a cloud, and two classes or more.")
        classes, targets = np.unique(labels, return_inverse=True)
        data = Labelled((_padded(clouds, size),), targets)
        lesson = Lesson(arch, data, None, Augmentation(rotation), seed)
        network = prepared(Plan(arch, size, seed=seed), lesson, classes.tolist())
        with TemporaryDirectory() as folder:
            lesson.teach(network, budget, Path(folder, "checkpoint"))
        return cls(network, size, classes.tolist())

    def probabilities(self, clouds: Sequence[np.ndarray]) -> np.ndarray:
        """[cloud, class]"""
        data = Labelled((_padded(clouds, self.size),), np.zeros(len(clouds), int))
        return probabilities_of(logits_of(self.network, data), 1.0)

    def predict(self, clouds: Sequence[np.ndarray]) -> list[str]:
        return [self.classes[best] for best in self.probabilities(clouds).argmax(1)]
