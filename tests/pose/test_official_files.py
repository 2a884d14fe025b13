"""DensePose's checkpoints and geodesic tables, in files of their layout that the tests write."""

import json
import os
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat

from echoform.errors import FormatError
from echoform.pose.coco import labels_as_coco
from echoform.pose.examples import open_labels
from echoform.pose.geodesics import OfficialGeodesics
from echoform.pose.metrics import Evaluator
from echoform.pose.pickles import read_entry
from echoform.pose.rcnn import official
from echoform.pose.rcnn.teacher import Teacher
from echoform.pose.surface import surfaces_of
from echoform.sim.body import asset

NARROW = {"widths": (4, 4, 4, 4), "pyramid": 4, "box_width": 4, "head_width": 4}


def detectron2_weights(is_deep, is_legacy):
    """Its names and shapes, at a width of four. All are zero but the variances."""
    weights = {"proposal_generator.anchor_generator.cell_anchors.0": np.zeros((3, 4))}

    def layer(name, *shape, outputs=None):
        weights[f"{name}.weight"] = np.zeros(shape, np.float32)
        if "bottom_up" not in name:
            weights[f"{name}.bias"] = np.zeros(outputs or shape[0], np.float32)
            return
        for kind in ("weight", "bias", "running_mean", "running_var"):
            weights[f"{name}.norm.{kind}"] = np.full(shape[0], kind == "running_var", np.float32)

    layer("backbone.bottom_up.stem.conv1", 4, 3, 7, 7)
    for stage, blocks in enumerate([3, 4, 23 if is_deep else 6, 3], 2):
        layer(f"backbone.bottom_up.res{stage}.0.shortcut", 16, 4 if stage == 2 else 16, 1, 1)
        for block in range(blocks):
            name = f"backbone.bottom_up.res{stage}.{block}"
            layer(f"{name}.conv1", 4, 4 if (stage, block) == (2, 0) else 16, 1, 1)
            layer(f"{name}.conv2", 4, 4, 3, 3)
            layer(f"{name}.conv3", 16, 4, 1, 1)
        layer(f"backbone.fpn_lateral{stage}", 4, 16, 1, 1)
        layer(f"backbone.fpn_output{stage}", 4, 4, 3, 3)
    for name, outputs, side in [
        ("conv", 4, 3),
        ("objectness_logits", 3, 1),
        ("anchor_deltas", 12, 1),
    ]:
        layer(f"proposal_generator.rpn_head.{name}", outputs, 4, side, side)
    layer("roi_heads.box_head.fc1", 4, 4 * 7 * 7)
    layer("roi_heads.box_head.fc2", 4, 4)
    layer("roi_heads.box_predictor.cls_score", 2, 4)
    layer("roi_heads.box_predictor.bbox_pred", 4, 4)
    for index in range(1, 9):
        layer(f"roi_heads.densepose_head.body_conv_fcn{index}", 4, 4, 3, 3)
    for name, count in [
        ("ann_index", 15 if is_legacy else 2),
        ("index_uv", 25),
        ("u", 25),
        ("v", 25),
    ]:
        layer(f"roi_heads.densepose_predictor.{name}_lowres", 4, count, 4, 4, outputs=count)
    if not is_legacy:
        for name in ("p2.0", "p3.0", "p4.0", "p4.2", "p5.0", "p5.2", "p5.4"):
            layer(f"roi_heads.decoder.{name}", 4, 4, 3, 3)
        layer("roi_heads.decoder.predictor", 4, 4, 1, 1)
    return weights


@pytest.fixture
def narrow(monkeypatch):
    size, changes = official.official_size, NARROW | {"canvas": (96, 64), "most_people": 3}
    monkeypatch.setattr(official, "official_size", lambda *a: size(*a).model_copy(update=changes))


@pytest.mark.parametrize(("is_deep", "is_legacy"), [(False, True), (True, False)])
def test_a_checkpoints_layers_keep_their_meaning(narrow, tmp_path, is_deep, is_legacy):
    weights = detectron2_weights(is_deep, is_legacy)
    weights["roi_heads.box_predictor.cls_score.bias"][0] = np.log(9)  # the person comes first
    for name, channel, bias in [
        ("ann_index", 1, 1),
        ("index_uv", 7, 1),
        ("u", 7, 0.3),
        ("v", 7, 2),
    ]:
        weights[f"roi_heads.densepose_predictor.{name}_lowres.bias"][channel] = bias
    (tmp_path / "model.pkl").write_bytes(pickle.dumps({"model": weights, "__author__": "x"}, 2))
    teacher = Teacher.open(tmp_path / "model.pkl")
    people = teacher.people([np.zeros((90, 60, 3), np.uint8)])
    assert (teacher.chart, teacher.has_keypoints) == ("densepose", False)
    assert people.scores == pytest.approx([0.9] * 3)
    assert (surfaces_of(people)[0].iuv == [7, 76, 255]).all()


def test_a_checkpoint_of_another_network_is_refused(narrow, tmp_path):
    weights = detectron2_weights(False, False) | {"roi_heads.densepose_head.ASPP.w": np.zeros(1)}
    (tmp_path / "model.pkl").write_bytes(pickle.dumps({"model": weights}))
    with pytest.raises(FormatError, match="another network"):
        Teacher.open(tmp_path / "model.pkl")


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_arrays_are_read_as_pickle_would(tmp_path, protocol):
    arrays = {"a": np.arange(6.0).reshape(2, 3).T, "b": np.arange(3, dtype=">i2"), "c": np.int8(4)}
    (tmp_path / "p").write_bytes(pickle.dumps({"model": arrays}, protocol))
    np.testing.assert_equal(read_entry(tmp_path / "p", "model", ""), arrays)


def test_nothing_in_a_pickle_is_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    whole = pickle.dumps({"model": {"a": np.zeros(99)}})
    for content in (
        pickle.dumps({"model": MakesFolder()}),
        pickle.dumps({"model": {"a": np.array([None])}}),
        whole[:-200],
        b"",
    ):
        (tmp_path / "model.pkl").write_bytes(content)
        with pytest.raises(FormatError, match="not a whole pickle of arrays"):
            Teacher.open(tmp_path / "model.pkl")
    assert not (tmp_path / "made").exists()


@pytest.fixture
def geodesics(tmp_path):
    """Our own mesh, in the official files."""
    u, v = asset("surface_uv").reshape(-1, 2).T
    parts, metres = np.repeat(asset("surface_parts"), 3), asset("geodesics_cm").T / 100
    savemat(tmp_path / "SMPL_subdiv.mat", {"U_subdiv": u, "V_subdiv": v, "Part_ID_subdiv": parts})
    savemat(tmp_path / "SMPL_SUBDIV_TRANSFORM.mat", {"index": asset("surface_faces").ravel() + 1})
    triangle = metres[np.tril_indices(len(metres), -1)][:, None]
    (tmp_path / "Pdist_matrix.pkl").write_bytes(pickle.dumps({"Pdist_matrix": triangle}))
    return tmp_path


def test_our_mesh_in_the_official_tables_gives_our_scores(crowd, geodesics):
    ours = crowd[2].only(np.arange(0, 100, 10))
    theirs, tables = replace(ours, chart="densepose"), OfficialGeodesics.read(geodesics)
    expected = Evaluator(surfaces_of).add(ours, ours.people).scores()
    assert 0.1 < expected["dp_ap_gps"] < 1
    assert Evaluator(surfaces_of).add(theirs, ours.people, tables).scores() == pytest.approx(
        expected
    )
    assert Evaluator(surfaces_of).add(ours, ours.people, tables).scores()["dp_ap_gps"] is None

    (geodesics / "Pdist_matrix.pkl").write_bytes(pickle.dumps({"Pdist_matrix": np.zeros(99)}))
    with pytest.raises(FormatError, match="do not fit"):
        OfficialGeodesics.read(geodesics)


def test_a_model_keeps_the_chart_of_its_labels(run, short_takes, geodesics):
    data, model = geodesics / "data", geodesics / "model"
    for take in sorted(short_takes.iterdir())[:2]:
        shutil.copytree(take, data / take.name, ignore=shutil.ignore_patterns("labels.h5"))
        coco = labels_as_coco(open_labels(take / "labels.h5").only(np.arange(1, 20, 4)))
        (data / take.name / "labels.json").write_text(json.dumps(coco | {"info": {}}))
    train = "pose", "train", data, "--out", model, "--steps", 1, "--batch", 2, "--arch"
    assert "no camera pictures" in run(*train, "teacher", status=2)
    without = json.loads(run(*train, "paper", "--without", "keypoints", "--json"))
    assert without["dp_ap_gps"] is None and "--geodesics" in without["notes"][-1]
    options = "--model", model, "--geodesics", geodesics, "--every", 8, "--json"
    scored = json.loads(run("pose", "evaluate", data, *options))
    assert scored["frames"] == 3 and scored["dp_ap_gps"] is not None
    assert scored["controls"]["mean_pose"]["dp_ap_gps"] is None
    out = geodesics / "a.json"
    run("pose", "predict", take, "--model", model, "--out", out, "--least-score", 0)
    assert json.loads(out.read_text())[0]["uv_chart"] == "densepose"
