"""Our evaluator against pycocotools, and against DensePose's formulas."""

from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from echoform.pose.coco import labels_as_coco
from echoform.pose.labels import DenseLabel, People, Surface, corners_to_coco
from echoform.pose.metrics import Evaluator
from echoform.pose.similarity import could_match, mask_iou, point_similarities
from echoform.pose.surface import surfaces_of
from echoform.sim.chart import geodesic, nearest_vertex


def sloppy(people, rng, pixels):
    """Misses, doubles and shifts, with random scores."""
    found = people[np.sort(rng.integers(len(people), size=3 * len(people) // 2))]
    shift = pixels * rng.random((len(found), 1)) * rng.normal(size=(len(found), 2))
    boxes = found.boxes + np.tile(shift, 2) + rng.uniform(0, 3, (len(found), 4)) * [-1, -1, 1, 1]
    keypoints = found.keypoints + np.c_[shift, np.zeros(len(found))][:, None]
    return People(found.frame, boxes, keypoints, rng.random(len(found)))


@pytest.mark.parametrize("seed", range(4))
def test_box_and_keypoint_ap_equal_pycocotools(crowd, seed):
    rng, labels = np.random.default_rng(seed), crowd[2]
    found = sloppy(labels.people, rng, 12)
    keypoints = labels.people.keypoints * (rng.random((len(labels.people), 1, 1)) > 0.1)
    labels = replace(
        labels,
        people=replace(labels.people, keypoints=keypoints.round(2)),
        areas=labels.areas * rng.uniform(0.1, 3, len(labels.areas)),
        crowd=rng.random(len(labels.areas)) < 0.1,
        dense=None,
    )
    truth = COCO()
    truth.dataset = labels_as_coco(labels)
    truth.createIndex()

    def reference(kind, values):
        rows = [
            {"image_id": int(frame), "category_id": 1, "score": score, kind: value.ravel().tolist()}
            for frame, score, value in zip(found.frame, found.scores, values, strict=True)
        ]
        evaluator = COCOeval(truth, truth.loadRes(rows), kind)
        evaluator.evaluate(), evaluator.accumulate(), evaluator.summarize()
        return evaluator.stats

    scores = Evaluator().add(labels, found).scores()
    boxes = [scores[f"box_ap{suffix}"] for suffix in ("", "50", "75", "m", "l")]
    points = [scores[f"keypoint_ap{suffix}"] for suffix in ("", "50", "75")]
    assert 0.1 < boxes[0] < 0.9
    assert boxes == pytest.approx(reference("bbox", corners_to_coco(found.boxes))[[0, 1, 2, 4, 5]])
    assert points == pytest.approx(reference("keypoints", found.keypoints)[:3], abs=1e-6)


@pytest.mark.parametrize(("kappa", "torso"), [("0.255", 0.255), ("part", 0.351)])
def test_gps_follows_its_formula(kappa, torso):
    iuv = np.array([[[2, 51, 51], [2, 204, 51], [0, 0, 0]]], np.uint8)
    points = np.array([[10.5, 20.5], [11.5, 20.5], [12.5, 20.5], [40, 20.5], [10.5, 20.5]])
    label = DenseLabel(points, np.array([2, 2, 2, 2, 0]), np.full((5, 2), 0.2), None)
    apart = geodesic(*nearest_vertex(np.array([2, 2]), np.array([[0.2, 0.2], [0.8, 0.2]])))
    assert apart > 0.1
    # Right, wrong, on the background and outside the box; the last point is not labelled.
    expected = (1 + np.exp(-(apart**2) / (2 * torso**2)) + 0 + 0) / 4
    pair = Surface((10, 20), iuv), np.array([10, 20, 13, 21]), label
    assert point_similarities([pair], kappa) == pytest.approx([expected])


def test_the_truth_scores_one_and_nobody_scores_zero(crowd):
    _, scene, labels = crowd
    labels = labels.only(np.arange(10))
    surfaces = [surface for frame in range(10) for surface in scene.surfaces(frame)]
    by_person = {k.tobytes(): s for k, s in zip(labels.people.keypoints, surfaces, strict=True)}
    exact = Evaluator(lambda people: [by_person[k.tobytes()] for k in people.keypoints])
    scores = exact.add(labels, labels.people).scores()
    nothing = Evaluator(surfaces_of).add(labels, People.nobody()).scores()
    for key in ("box_ap", "keypoint_ap", "dp_ap_gps", "dp_ap_gpsm"):
        assert (scores[key], nothing[key]) == (pytest.approx(1), 0)


def test_true_keypoints_decode_to_a_good_surface_and_mirrored_ones_do_not(crowd):
    labels = crowd[2].only(np.arange(0, 120, 4))
    mirrored = labels.people.keypoints[:, [0, *(n + (1 if n % 2 else -1) for n in range(1, 17))]]
    good, bad = (
        Evaluator(surfaces_of).add(labels, people).scores()["dp_ap_gps"]
        for people in (labels.people, replace(labels.people, keypoints=mirrored))
    )
    assert good > 0.5
    assert bad < good / 2


def test_pairs_that_are_skipped_could_not_have_matched(crowd):
    _, scene, labels = crowd
    rng, skipped = np.random.default_rng(0), 0
    for surface, label in zip(scene.surfaces(0), labels.dense(0), strict=True):
        height, width = surface.mask.shape
        for _ in range(60):  # the best that a box can do: the truth, cut to it
            left, top = rng.integers([width, height])
            piece = Surface(tuple(np.add(surface.origin, (left, top))), surface.iuv[top:, left:])
            box = np.r_[piece.origin, np.add(surface.origin, (width, height))].astype(float)
            if not could_match(box[None], label)[0]:
                gps = point_similarities([(piece, box, label)])[0]
                assert max(gps, np.sqrt(gps * mask_iou(piece, label.mask))) < 0.5
                skipped += 1
    assert skipped > 50


def test_false_people_are_counted_in_empty_frames_only(crowd):
    labels = crowd[2].only(np.arange(8))
    found = labels.people[labels.people.frame < 5]
    half_empty = replace(labels, empty=np.arange(8) >= 4)
    assert Evaluator().add(half_empty, found).scores()["false_person_rate"] == 0.25
    assert Evaluator().add(labels, found).scores()["false_person_rate"] is None
