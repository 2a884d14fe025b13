"""What the `fast` network is asked to learn, from boxes and keypoints alone."""

import warnings

import numpy as np
import torch
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn import functional as F

from echoform.pose.labels import People
from echoform.pose.network import BELOW_HEAD, FastNetwork, box_frame, likeness
from echoform.sim.body import KEYPOINTS

_ANCHORS_A_PERSON = 3
_FAR = 1e9


def _places(boxes: Tensor) -> Tensor:
    """Where people stand. A box's lower edge tells the range, and moves less than its middle."""
    return torch.stack([(boxes[..., 0] + boxes[..., 2]) / 2, 1.5 * boxes[..., 3]], -1)


def _in_box(boxes: Tensor, keypoints: Tensor) -> Tensor:
    centres, diagonals = box_frame(boxes)
    return (keypoints[..., :2] - centres) / diagonals


def _groups(points: Tensor, count: int) -> Tensor:
    """A k-means group for each point. With few distinct points some groups stay empty."""
    means = KMeans(min(count, len(points)), max_iter=15, random_state=0)
    # On several threads its sums come in any order.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1, "openmp"):
        return torch.from_numpy(means.fit_predict(points.numpy()))


def prime(network: FastNetwork, people: People, looks: np.ndarray) -> None:
    """Set the network's input scale, anchors and postures from a sample of the training set."""
    network.scale[:, 0] = (
        torch.from_numpy(np.mean(looks.astype(float) ** 2, (0, 2)) + 1e-12) ** -0.5
    )
    boxes, keypoints = (
        torch.tensor(a, dtype=torch.float32) for a in (people.boxes, people.keypoints)
    )
    groups = _groups(_places(boxes), len(network.anchors))
    typical = torch.stack([boxes[groups == group].median(0).values for group in groups.unique()])
    network.anchors[:] = typical[torch.arange(len(network.anchors)) % len(typical)]

    shapes, shown = _in_box(boxes, keypoints), keypoints[..., 2:] > 0
    mean = (shapes * shown).sum(0) / shown.sum(0).clamp(min=1)
    shapes = torch.where(shown, shapes, mean)[shown.any(1)[:, 0]]
    groups = _groups(shapes.flatten(1), len(network.postures))
    typical = torch.stack([shapes[groups == group].mean(0) for group in groups.unique()])
    network.postures[:] = typical[torch.arange(len(network.postures)) % len(typical)]
    network.alike[:] = likeness(network.postures[:, None] - network.postures)


def _claims(anchors: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Frame, anchor and person of each claim. Of two who want an anchor, the nearer wins."""
    distances = torch.cdist(_places(boxes), _places(anchors)[None])
    nearest, which = distances.topk(_ANCHORS_A_PERSON, largest=False)
    nearest[..., 0] *= 0.01  # everyone keeps their own, unless it is also someone else's own
    bids = torch.full_like(distances, _FAR).scatter(-1, which, nearest)
    best, person = bids.masked_fill(boxes[..., 2:3] <= boxes[..., :1], _FAR).min(1)
    frame, anchor = (best < _FAR).nonzero().T
    return frame, anchor, person[frame, anchor]


def _paired_iou(first: Tensor, second: Tensor) -> Tensor:
    low, high = (
        torch.maximum(first[:, :2], second[:, :2]),
        torch.minimum(first[:, 2:], second[:, 2:]),
    )
    shared, one, other = (
        sides.clamp(min=0).prod(1)
        for sides in (high - low, first[:, 2:] - first[:, :2], second[:, 2:] - second[:, :2])
    )
    return shared / (one + other - shared)


def loss(network: FastNetwork, scene: Tensor, targets: Tensor, labelled: Tensor) -> Tensor:
    """`targets` [frame, person, 4 + 17 * 3] is zero where there is nobody."""
    frame, anchor, person = _claims(network.anchors, targets[..., :4])
    true_boxes, true_points = targets[frame, person].split([4, 3 * len(KEYPOINTS)], -1)
    true_points = true_points.view(-1, len(KEYPOINTS), 3)
    shown = (true_points[..., 2] > 0).float()
    guess = network.people_at(scene, frame, anchor)
    height = network.anchors[anchor, 3] - network.anchors[anchor, 1]
    centres, diagonals = box_frame(true_boxes)

    overlap = _paired_iou(guess.boxes, true_boxes)
    box_loss = 2 * (guess.boxes - true_boxes).abs().sum(1) / height + 1 - overlap
    misses = (guess.mean_keypoints - true_points[..., :2] + centres).abs().sum(-1)
    mean_loss = 6 * (misses * shown).mean(1) / height
    # This loss levels off, so that a wrong posture does not drag the right ones towards the mean.
    offsets = (guess.keypoints - true_points[..., :2]) / diagonals
    misses = shown * (1 - 1 / (1 + (offsets**2).sum(-1) / 0.05**2))
    point_loss = 2 * misses[:, BELOW_HEAD].mean(1) + 0.6 * misses[:, : BELOW_HEAD.start].mean(1)
    with torch.no_grad(), torch.autocast(scene.device.type, enabled=False):
        shape, postures = _in_box(true_boxes, true_points), network.postures
        # Squared distances to all postures over the labelled keypoints, up to a constant.
        apart = shown @ (postures**2).sum(-1).T
        apart -= 2 * (shape * shown[..., None]).flatten(1) @ postures.flatten(1).T
        # A score promises both a good box and a good posture, so that sorting serves both.
        quality = overlap.new_zeros(len(scene), len(network.anchors))
        quality[frame, anchor] = overlap * (0.6 + 0.4 * likeness(offsets))
    odds = (-apart / 0.02).softmax(1)
    posture_loss = F.cross_entropy(guess.posture_logits, odds, reduction="none") * shown.amax(1)
    score_loss = F.binary_cross_entropy_with_logits(network.score(scene), quality, reduction="none")
    each = box_loss + mean_loss + point_loss + 0.9 * posture_loss
    return (each.sum() + score_loss[labelled].sum()) / max(len(frame), len(scene))
