"""WiFi-DensePose RCNN: the translator and the detector. Without a translator, the image model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from echoform.pose.labels import People
from echoform.pose.rcnn.detector import Detector, Features
from echoform.pose.rcnn.losses import Targets, transfer_loss
from echoform.pose.rcnn.pictures import as_images, scale_to
from echoform.pose.rcnn.presets import DetectorSize, TranslatorSize
from echoform.pose.rcnn.translator import Translator

_PIXELS_AT_ONCE = 400_000


class Size(BaseModel, frozen=True):
    detector: DetectorSize
    translator: TranslatorSize | None


class Rcnn(nn.Module):
    def __init__(self, size: Size):
        super().__init__()
        self.size, self.canvas = size, size.detector.canvas
        self.translator = Translator(size.translator, self.canvas) if size.translator else None
        self.detector = Detector(size.detector)

    def _images(self, inputs: Tensor) -> Tensor:
        return self.translator(inputs.float()) if self.translator else inputs

    def losses(self, inputs: Tensor, people: Targets, taught: Features) -> dict[str, Tensor]:
        """`inputs` are looks, or images for the image model. `taught` is the teacher's pyramid."""
        images = self._images(inputs)
        features = self.detector.features(images)
        losses = self.detector.losses(images, features, people)
        return losses | ({"transfer": transfer_loss(features, taught)} if taught else {})

    @torch.no_grad()
    def people(
        self, input_of: Callable[[int], np.ndarray], frames: np.ndarray, size: tuple[int, int]
    ) -> People:
        """Who is in these frames, which ascend, in pixels of pictures of `size`.

        A frame's input is its looks or, for the image model, its picture.
        """
        count = max(_PIXELS_AT_ONCE // (self.canvas[0] * self.canvas[1]), 1)
        device, parts = next(self.parameters()).device, [People.nobody()]
        for start in range(0, len(frames), count):
            some = frames[start : start + count]
            arrays = [input_of(frame) for frame in some]
            inputs = (
                torch.from_numpy(np.stack(arrays))
                if self.translator
                else as_images(arrays, self.canvas)
            )
            images = self._images(inputs.to(device))
            found = self.detector.people(images, scale_to(size, self.canvas), size)
            parts.append(replace(found, frame=some[found.frame]))
        return People.join(parts)
