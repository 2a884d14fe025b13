"""The image teacher: pictures in, people out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from echoform.errors import EchoformError
from echoform.pose.labels import People
from echoform.pose.rcnn.detector import Detector
from echoform.pose.rcnn.model import ImageModel, best_device
from echoform.pose.rcnn.official import read_checkpoint
from echoform.pose.rcnn.pictures import as_images, fitted, scale_to
from echoform.sim.chart import CHART, OFFICIAL_CHART


@dataclass(frozen=True)
class Teacher:
    path: Path
    detector: Detector
    model: ImageModel | None  # an official checkpoint has no card

    @classmethod
    def open(cls, path: str | PathLike[str]) -> Teacher:
        """A file that `pose train --arch teacher` wrote, or an official DensePose checkpoint."""
        path = Path(path)
        with path.open("rb") as file:
            is_ours = file.read(10)[8:] == b'{"'  # safetensors: a length, then JSON
        model = ImageModel(path) if is_ours else None
        detector = model.network.detector if model else read_checkpoint(path).to(best_device())
        return cls(path, detector.requires_grad_(False), model)

    @property
    def chart(self) -> str:
        return (self.model.card.chart or CHART) if self.model else OFFICIAL_CHART

    @property
    def has_keypoints(self) -> bool:
        """Without them, as with the official checkpoints, every keypoint is unlabelled."""
        return self.detector.size.keypoints

    @property
    def simulated(self) -> bool:
        """It has seen only the simulator's pictures, so expect nothing of it on real ones."""
        return bool(self.model and self.model.card.simulated)

    def people(self, pictures: Iterable[np.ndarray]) -> People:
        """Everyone who scores 0.05 or more in RGB uint8 pictures [y, x, 3], in their pixels.

        `frame` counts the pictures. `echoform.pose.surface.surfaces_of` gives the IUV maps.
        """
        device, parts = next(self.detector.parameters()).device, [People.nobody()]
        short, long = sorted(self.detector.size.canvas)
        for frame, picture in enumerate(pictures):
            if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
                cause = f"picture {frame} is {picture.dtype} {list(picture.shape)}"
                raise EchoformError(cause, "Give RGB as uint8 [y, x, 3].")
            size = picture.shape[1], picture.shape[0]
            canvas = fitted(size, (long, short) if size[0] >= size[1] else (short, long))
            images = as_images([picture], canvas).to(device)
            found = self.detector.people(images, scale_to(size, canvas), size)
            parts.append(replace(found, frame=found.frame + frame))
        return People.join(parts)
