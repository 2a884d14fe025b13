"""How alike a detection and a labelled person are: box overlap, OKS and GPS."""

from typing import Literal

import numpy as np

from echoform.pose.geodesics import OWN_GEODESICS, Geodesics
from echoform.pose.labels import DenseLabel, Surface, box_areas
from echoform.sim.chart import COARSE_PART

Kappa = Literal["0.255", "part"]
# DensePose's mean geodesic distance within each coarse part, in metres.
PART_KAPPAS = np.array(
    [np.nan, 0.351, *np.repeat([0.107, 0.126, 0.237, 0.173, 0.142, 0.128], 2), 0.150]
)
# COCO's spread of human labels for each keypoint.
KEYPOINT_SIGMAS = (
    np.array([0.26, *np.repeat([0.25, 0.35, 0.79, 0.72, 0.62, 1.07, 0.87, 0.89], 2)]) / 10
)


def box_iou(found: np.ndarray, true: np.ndarray, crowd: np.ndarray | bool = False) -> np.ndarray:
    """[..., found, true]. Against a crowd, the share of the detection that lies inside it."""
    found, true = found[..., :, None, :], true[..., None, :, :]
    sides = np.minimum(found[..., 2:], true[..., 2:]) - np.maximum(found[..., :2], true[..., :2])
    shared = np.maximum(sides, 0).prod(-1)
    rest = np.where(np.atleast_1d(crowd)[..., None, :], 0, box_areas(true) - shared)
    return shared / np.maximum(box_areas(found) + rest, 1e-12)


def keypoint_similarity(
    found: np.ndarray, true: np.ndarray, true_boxes: np.ndarray, true_areas: np.ndarray
) -> np.ndarray:
    """OKS [frame, found, true], from keypoints [frame, person, 17, 3]."""
    points, true = found[:, :, None, :, :2], true[:, None]
    labelled = true[..., 2] > 0
    has_any = np.any(labelled, -1, keepdims=True)
    # Without keypoints, COCO measures the distance to a box three times the size.
    low, high = true_boxes[:, None, :, None, :2], true_boxes[:, None, :, None, 2:]
    nearby = np.clip(points, 2 * low - high, 2 * high - low)
    squared = ((points - np.where(has_any[..., None], true[..., :2], nearby)) ** 2).sum(-1)
    spread = 8 * KEYPOINT_SIGMAS**2 * (true_areas[:, None, :, None] + np.spacing(1))
    weights = labelled | ~has_any
    return (np.exp(-squared / spread) * weights).sum(-1) / weights.sum(-1)


def could_match(boxes: np.ndarray, label: DenseLabel) -> np.ndarray:
    """Whether each box holds enough of a person for GPS or GPSm to reach one half at all."""
    points = label.points[label.parts > 0]
    held = (points > boxes[:, None, :2] - 1) & (points < boxes[:, None, 2:] + 1)
    share = held.all(-1).sum(1) / max(len(points), 1)
    possible = share >= 0.5
    if label.mask is None:
        return possible
    for row in np.flatnonzero(~possible & (share >= 0.25)):
        left, top, right, bottom = (boxes[row] - np.tile(label.mask.origin, 2)).clip(0).astype(int)
        inside = label.mask.mask[max(top - 1, 0) : bottom + 2, max(left - 1, 0) : right + 2]
        possible[row] = share[row] * inside.sum() >= 0.25 * label.mask.mask.sum()
    return possible


def point_similarities(
    pairs: list[tuple[Surface, np.ndarray, DenseLabel]],
    kappa: Kappa = "0.255",
    geodesics: Geodesics = OWN_GEODESICS,
) -> np.ndarray:
    """GPS of each pair: a detection's surface, its box, and a label."""
    if not pairs:
        return np.zeros(0)
    seen = []
    for surface, box, label in pairs:
        # Truncation towards zero, as in the reference: the first row and column count twice.
        x, y = (label.points - box[:2]).astype(int).T
        inside = (x >= 0) & (y >= 0) & (x < surface.iuv.shape[1]) & (y < surface.iuv.shape[0])
        seen.append(surface.iuv[y * inside, x * inside] * inside[:, None])
    iuv = np.concatenate(seen)
    parts = np.concatenate([label.parts for _, _, label in pairs])
    uv = np.concatenate([label.uv for _, _, label in pairs])
    pair = np.repeat(np.arange(len(pairs)), [len(points) for points in seen])
    on_body = (parts > 0) & (iuv[:, 0] > 0)
    distances = geodesics.metres(
        geodesics.vertex(parts[on_body], uv[on_body]),
        geodesics.vertex(iuv[on_body, 0], iuv[on_body, 1:] / 255),
    )
    kappas = PART_KAPPAS[COARSE_PART[parts[on_body]]] if kappa == "part" else float(kappa)
    total = np.bincount(pair[on_body], np.exp(-(distances**2) / (2 * kappas**2)), len(pairs))
    return total / np.maximum(np.bincount(pair, parts > 0, len(pairs)), 1)


def mask_iou(first: Surface, second: Surface | None) -> float:
    if second is None:
        return 0.0
    origins = np.array([first.origin, second.origin])[:, ::-1]
    low, high = origins.max(0), (origins + np.array([first.mask.shape, second.mask.shape])).min(0)
    if (high <= low).any():
        return 0.0
    a, b = (
        surface.mask[tuple(map(slice, low - origin, high - origin, strict=True))]
        for surface, origin in zip((first, second), origins, strict=True)
    )
    shared = np.count_nonzero(a & b)
    union = np.count_nonzero(first.mask) + np.count_nonzero(second.mask) - shared
    return float(shared / union) if union else 0.0
