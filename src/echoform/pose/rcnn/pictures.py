"""Pictures as the detector takes them."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

# detectron2's mean colour, as RGB. It does not divide; its weights are scaled when loaded.
_MEAN, SPREAD = (123.675, 116.28, 103.53), 64


def fitted(size: tuple[int, int], canvas: tuple[int, int]) -> tuple[int, int]:
    """The largest size of this shape that the canvas holds."""
    scale = min(canvas[0] / size[0], canvas[1] / size[1])
    return max(int(size[0] * scale + 0.5), 1), max(int(size[1] * scale + 0.5), 1)


def scale_to(size: tuple[int, int], canvas: tuple[int, int]) -> tuple[float, float]:
    width, height = fitted(size, canvas)
    return width / size[0], height / size[1]


def as_images(pictures: Sequence[np.ndarray], canvas: tuple[int, int]) -> Tensor:
    """[picture, 3, y, x], each in the canvas's top left, from RGB uint8 [y, x, 3]."""
    images = []
    for picture in map(Image.fromarray, pictures):
        width, height = fitted(picture.size, canvas)
        resized = np.array(picture.resize((width, height), Image.Resampling.BILINEAR))
        image = (torch.from_numpy(resized) - torch.tensor(_MEAN)) / SPREAD
        images.append(F.pad(image, (0, 0, 0, canvas[0] - width, 0, canvas[1] - height)))
    return torch.stack(images).permute(0, 3, 1, 2)
