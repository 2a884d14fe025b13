"""labels.json as people write it, and DensePose's result format."""

import base64
import copy
import io
import json

import numpy as np
import pytest
from PIL import Image

from echoform.errors import FormatError
from echoform.pose.coco import labels_as_coco, results
from echoform.pose.coco_reading import read_labels
from echoform.pose.metrics import Evaluator
from echoform.pose.surface import surfaces_of


@pytest.fixture(scope="module")
def labels(crowd):
    return crowd[2].only(np.arange(0, 120, 20))


@pytest.fixture(scope="module")
def clean(labels):
    return labels_as_coco(labels)


@pytest.fixture
def read(tmp_path, clean):
    def read(edit=lambda file: None, encoding="utf-8"):
        file = copy.deepcopy(clean)
        edit(file)
        (tmp_path / "labels.json").write_text(json.dumps(file, indent=1), encoding, newline="\r\n")
        return read_labels(tmp_path / "labels.json")

    return read


def test_labels_score_the_same_after_a_round_trip(labels, read):
    before, after = (
        Evaluator(surfaces_of).add(x, labels.people).scores() for x in (labels, read())
    )
    assert before["dp_ap_gpsm"] > 0.3
    assert after == pytest.approx(before, abs=1e-3)


def with_a_chair(file):
    file["categories"].insert(0, {"id": 62, "name": "chair"})
    file["annotations"].append({"image_id": 0, "category_id": 62, "bbox": [1, 1, 9, 9]})


def with_keypoints_reversed(file):
    file["categories"][0]["keypoints"].reverse()
    for person in file["annotations"]:
        person["keypoints"] = np.reshape(person["keypoints"], (-1, 3))[::-1].ravel().tolist()


def with_numbers_as_text(file):
    for image in file["images"]:
        image.update(id=str(image["id"]), time=str(image["time"]))


def with_whole_numbers_as_floats(file):
    for person in file["annotations"]:
        person.update(image_id=float(person["image_id"]), category_id=1.0)


@pytest.mark.parametrize(
    "saved",
    [
        {"encoding": "utf-8-sig"},
        {"encoding": "utf-16"},
        {"edit": lambda file: file["images"].reverse()},
        {"edit": lambda file: file.pop("categories")},
        {"edit": with_a_chair},
        {"edit": with_keypoints_reversed},
        {"edit": with_numbers_as_text},
        {"edit": with_whole_numbers_as_floats},
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, saved):
    expected, found = read(), read(**saved)
    np.testing.assert_array_equal(found.time, expected.time)
    for name, column in vars(expected.people).items():
        np.testing.assert_array_equal(getattr(found.people, name), column)


def with_boxes(convert):
    def edit(file):
        for person in file["annotations"]:
            person["bbox"] = convert(*person["bbox"])

    return edit


def test_a_detectors_doubts_are_not_labels(read):
    def edit(file):
        file["annotations"][0].update(keypoints=[0, 0, 0.01] + [9, 9, 0.8] * 16, area=1)
        file["annotations"][1]["bbox"][2] = 0

    labels = read(edit)
    assert (labels.people.keypoints[0, :, 2] > 0).tolist() == [False] + [True] * 16
    assert labels.areas[0] > 100
    assert np.flatnonzero(labels.crowd).tolist() == [1]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (with_boxes(lambda x, y, w, h: [x, y, x + w, y + h]), "two corners"),
        (with_boxes(lambda x, y, w, h: [x / 640, y / 480, w / 640, h / 480]), "not fractions"),
        (lambda file: [image.update(time=0) for image in file["images"]], "same time"),
        (lambda file: file["annotations"][0].update(category_id=0), "category 0"),
        (lambda file: file["images"][2].pop("time"), "images.2.time"),
        (lambda file: file["images"][2].update(time=float("nan")), "finite"),
        (lambda file: file["images"][2].update(id=1), "same id"),
        (lambda file: file["images"][2].update(width=320), "differ in size"),
        (lambda file: file["images"].pop(0), "not listed"),
        (lambda file: file["annotations"][0].update(keypoints=[0] * 54), "17"),
        (lambda file: file["annotations"][0].update(bbox=[5, 5, -3, 3]), "negative"),
        (lambda file: file["annotations"][0]["dp_U"].pop(), "differ in length"),
        (dict.clear, "images"),
    ],
)
def test_bad_labels_are_refused_with_their_cause(read, edit, cause):
    with pytest.raises(FormatError, match=cause):
        read(edit)


def test_the_official_chart_is_never_scored_as_ours(labels, read):
    scores = Evaluator(surfaces_of).add(read(lambda file: file.pop("info")), labels.people).scores()
    assert (scores["box_ap"], scores["dp_ap_gps"]) == (pytest.approx(1), None)


def decoded(entry):
    return np.array(Image.open(io.BytesIO(base64.b64decode(entry["uv_data"]))))


def test_results_hold_the_surface_at_the_size_of_the_box(labels):
    surfaces = surfaces_of(labels.people)
    for entry, surface in zip(results(labels.people, surfaces), surfaces, strict=True):
        np.testing.assert_array_equal(decoded(entry), surface.iuv)
        assert entry["uv_shape"] == [3, int(entry["bbox"][3]), int(entry["bbox"][2])]


def test_results_have_the_layout_of_denseposes_own(labels, real_data):
    theirs = json.loads((real_data / "densepose/example_results.json").read_text())[0]
    ours = next(results(labels.people, surfaces_of(labels.people)))
    assert set(theirs) <= set(ours)
    for entry in (theirs, ours):
        assert [3, *decoded(entry).shape[:2]] == entry["uv_shape"]
        assert decoded(entry)[..., 0].max() == 24
