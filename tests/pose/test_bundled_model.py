"""The bundled model on takes that it has never seen."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import echoform
from echoform.dsp.align import distances
from echoform.errors import EchoformError
from echoform.pose import PoseModel, Scenario
from echoform.pose.model import BUNDLED
from echoform.pose.rooms import FAR
from echoform.sim.wifi_radio import WifiRig


@pytest.fixture(scope="module")
def model():
    return PoseModel()


@pytest.fixture(scope="module")
def capture(crowd):
    return echoform.read(crowd[0] / "capture.h5")


def test_the_demo_beats_its_controls_without_pytorch(tmp_path):
    script = "import sys; from echoform.cli import main; exit(main() or 'torch' in sys.modules)"
    command = [sys.executable, "-c", script, "demo", "--out", tmp_path, "--seed", "11", "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert result["simulated"] and result["beats_controls"]
    assert result["box_ap"] > 0.3 and result["dp_ap_gps"] > 0.1
    assert set(result["controls"]) == {"mean_pose", "other_take"}
    with Image.open(result["gif"]) as gif:
        assert gif.n_frames >= 200
    page = (tmp_path / "pose.html").read_text()
    assert "data:image/gif" in page and "simulated" in page and "http://" not in page
    assert BUNDLED.stat().st_size < 15e6


def test_later_packets_change_nothing(model, capture):
    whole = model.predict(capture).people
    early = model.predict(capture.take(capture.time <= 3.02)).people
    assert len(early) > 50
    np.testing.assert_allclose(early.keypoints, whole[whole.frame <= 60].keypoints, atol=0.05)


def test_gain_and_phase_change_nothing(model, capture):
    turns = np.exp(7j * np.random.default_rng(0).random((len(capture), 1, 1, 1)))
    first, second = (
        model.predict(c).people for c in (capture, replace(capture, csi=capture.csi * turns / 50))
    )
    np.testing.assert_allclose(first.boxes, second.boxes, atol=0.5)


def test_nobody_is_drawn_in_an_empty_room(model):
    takes = (Scenario(people=(0, 0), seconds=10, seed=8).take(index)[0] for index in range(5))
    assert sum(len(model.predict(take).people) for take in takes) <= 10  # of 1,000 frames


def test_nobody_is_drawn_in_a_gap(model, capture):
    prediction = model.predict(capture.take((capture.time < 2) | (capture.time > 4)))
    times = prediction.time[prediction.people.frame]
    assert not ((times > 2.15) & (times < 4)).any()
    assert (times > 4).any()


def test_nobody_is_drawn_once_the_antennas_have_moved(model):
    here, there = (Scenario(WifiRig.standard(room), seconds=10).take(0)[0] for room in (0, 1))
    csi = np.where(here.time[:, None, None, None] < 5, here.csi, there.csi)
    prediction = model.predict(replace(here, csi=csi))
    assert not prediction.strange[:100].any() and prediction.strange[161:].all()
    assert prediction.people.frame.max() < 161


def test_people_who_block_the_link_are_not_another_room(model):
    blocked, known = Scenario(people=(3, 3), seconds=2, seed=5).take(10)[0], model.front_end
    assert distances(blocked.csi, known.references[0], known.subcarriers, True).min() > FAR
    prediction = model.predict(blocked)
    assert not prediction.strange.any() and len(prediction.people) > 60


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: replace(c, simulated=False), "trained only on simulation"),
        (lambda c: replace(c, csi=c.csi[..., :2], valid=None), "3 x 2 antennas"),
        (lambda c: replace(c, subcarriers=c.subcarriers // 2), "from -29 to 29"),
        (lambda c: replace(c, radio=replace(c.radio, carrier=5.32e9)), "5.32 GHz"),
        (lambda c: c.take(slice(0, None, 4)), "packets a second"),
        (lambda c: replace(c, csi=c.csi[:, :, ::-1]), "static channel"),
        (lambda c: replace(c, csi=0 * c.csi), "no packet holds a signal"),
        (lambda c: Scenario(WifiRig.standard(1), seconds=2).take(0)[0], "another room"),
    ],
)
def test_a_capture_that_does_not_fit_is_refused(model, capture, change, cause):
    with pytest.raises(EchoformError, match=cause):
        model.predict(change(capture))


@pytest.mark.parametrize("size", [0, 100, 200_000])
def test_a_cut_model_file_is_named(run, crowd, tmp_path, size):
    (tmp_path / "cut").write_bytes(BUNDLED.read_bytes()[:size])
    message = run("pose", "evaluate", crowd[0], "--model", tmp_path / "cut", status=2)
    assert "cut: it is not a whole echoform model" in message


def test_predict_writes_all_three_outputs_and_overwrites_none(run, capture, tmp_path):
    source = tmp_path / "<b>my take.h5"
    echoform.write(capture.take(capture.time < 2), source)
    outputs = [x for name in ("a.json", "a.gif", "a.html") for x in ("--out", tmp_path / name)]
    summary = json.loads(run("pose", "predict", source, *outputs, "--json"))
    people = sum(int(count) * frames for count, frames in summary["frames_by_people"].items())
    assert len(json.loads((tmp_path / "a.json").read_text())) == people > 0
    assert "&lt;b&gt;my take" in (tmp_path / "a.html").read_text()
    assert "exists already" in run("pose", "predict", source, *outputs, status=2)
