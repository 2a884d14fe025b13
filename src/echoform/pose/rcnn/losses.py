"""The losses of section 3.5, apart from the boxes', which are torchvision's."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.models.detection.roi_heads import keypointrcnn_loss

from echoform.pose.rcnn.backbone import LEVELS
from echoform.pose.rcnn.heads import Maps

WEIGHTS = {"class": 1.0, "box": 1.0, "densepose": 0.6, "keypoints": 0.3, "transfer": 0.1}
# Within the DensePose loss. U and V are averaged over points, where detectron2 sums them.
_COARSE, _PARTS, _UV = 2.0, 1.0, 10.0


class Targets(NamedTuple):
    """The people of a batch, in the canvas's pixels."""

    picture: Tensor  # int [person], ascending: which of the batch each is in
    boxes: Tensor  # [person, 4]
    keypoints: Tensor  # [person, 17, 3]
    points: Tensor  # [person, point, 5]: x, y, part, U and V. Part 0 pads
    masks: Tensor  # [person, y, x] over the box; all zero where there is none

    def rows(self, index: Tensor) -> Targets:
        return Targets(*(column[index] for column in self))


def total(losses: dict[str, Tensor]) -> Tensor:
    return torch.stack([WEIGHTS[name] * loss for name, loss in losses.items()]).sum()


def _within(boxes: Tensor, points: Tensor) -> Tensor:
    """Points [box, point, 2] from -1 to 1 across each box."""
    low, high = boxes[:, None, :2], boxes[:, None, 2:]
    return (2 * points - low - high) / (high - low)


def _read(maps: Tensor, at: Tensor, padding: str = "border") -> Tensor:
    """[box, channel, point]"""
    return F.grid_sample(maps, at[:, :, None], padding_mode=padding, align_corners=False)[..., 0]


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.expand_as(values).sum().clamp(min=1)


def densepose_loss(maps: Maps, boxes: Tensor, people: Targets) -> Tensor:
    """`maps` lie over `boxes`, each of which was proposed for the same row of `people`."""
    side = maps.coarse.shape[-1]
    steps = (torch.arange(side, device=boxes.device) + 0.5) / side
    shares = torch.cartesian_prod(steps, steps).flip(1)
    pixels = boxes[:, None, :2] + shares * (boxes[:, None, 2:] - boxes[:, None, :2])
    inside = _read(people.masks[:, None], _within(people.boxes, pixels), "zeros")[:, 0] > 0.5
    coarse = F.cross_entropy(maps.coarse.flatten(2), inside.long(), reduction="none")

    at, part = _within(boxes, people.points[..., :2]), people.points[..., 2].long()
    counted = (part > 0) & (at.abs() <= 1).all(-1)
    parts = F.cross_entropy(_read(maps.parts, at), part, reduction="none")
    uv = torch.stack([_read(m, at).gather(1, part[:, None])[:, 0] for m in (maps.u, maps.v)], -1)
    misses = F.smooth_l1_loss(uv, people.points[..., 3:], reduction="none").sum(-1)
    has_mask = people.masks.flatten(1).any(1, keepdim=True)
    return _COARSE * _mean(coarse, has_mask) + _mean(_PARTS * parts + _UV * misses, counted)


def keypoint_loss(logits: Tensor, boxes: Tensor, people: Targets) -> Tensor:
    rows = torch.arange(len(boxes), device=boxes.device)
    return keypointrcnn_loss(logits.contiguous(), [boxes], [people.keypoints], [rows])


def transfer_loss(student: dict[str, Tensor], teacher: dict[str, Tensor]) -> Tensor:
    """Equation 3."""
    return torch.stack([F.mse_loss(student[level], teacher[level]) for level in LEVELS]).sum()
