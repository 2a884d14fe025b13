import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import echoform
from echoform.errors import MismatchError
from echoform.formats import write
from echoform.formats.chirps import read_chirp_settings
from echoform.hands import HandModel
from echoform.hands.examples import Example
from echoform.hands.metrics import Scores
from echoform.hands.scenes import Scenario
from echoform.hands.simulate import simulate
from echoform.hands.sittings import Sitting


@pytest.fixture(scope="module")
def model():
    return HandModel()


def test_it_beats_its_controls_on_new_people(run, data, tmp_path):
    result = json.loads(run("hands", "evaluate", data, "--json", "--report", tmp_path / "r.html"))
    assert (result["split"], result["people"], result["scenes"]) == ("people", 3, 72)
    assert result["f1"] > 0.7 and result["false_alarm_rate"] < 0.1 and result["simulated"]
    assert all(control["f1"] < 0.35 for control in result["controls"].values())
    assert sum(result["confusion"]["palm"].values()) == 12
    assert "data:image/svg" in (tmp_path / "r.html").read_text()


def test_it_leaves_out_the_people_that_it_was_trained_on(run, tmp_path):
    list(simulate(Scenario(seed=100), tmp_path, 2))
    assert "has seen every take" in run("hands", "evaluate", tmp_path, status=2)


def test_scores_by_hand():
    truths = ["a", "a", "a", "b", "no hand", "no hand"]
    scores = Scores.of(truths, ["a", "b", "unsure", "b", "a", "unsure"])
    assert scores.f1_by_class == pytest.approx({"a": 1 / 2, "b": 2 / 3})
    assert (scores.f1, scores.precision, scores.recall) == pytest.approx((13 / 24, 7 / 8, 1 / 2))
    assert (scores.false_alarm_rate, scores.unsure_rate) == (0.5, 0.25)


def test_it_finds_the_hand(model, scenes):
    for scene in scenes:
        look = model.front_end.finder(model.front_end.frames(scene.capture))
        assert scene.distance is None or -0.08 < look.distance - scene.distance < 0.02


def test_receiver_errors_do_not_change_the_answer(model, scenes):
    beats = model.front_end.frames(scenes[1].capture)
    spectrum = np.fft.rfft(beats) * np.array([1.3j, 1 / 1.3, -1])[:, None]
    before, after = (model.answer(b).probabilities for b in (beats, np.fft.irfft(spectrum)))
    assert after == pytest.approx(before, abs=0.1)


def test_a_still_scene_is_no_hand(model, scenes):
    capture = scenes[0].capture
    assert model.predict(replace(capture, adc=capture.adc[[0] * 15])).label == "no hand"


def test_signals_that_would_give_a_made_up_answer_are_refused(model, scenes):
    capture = scenes[0].capture
    dead = capture.adc.copy()
    dead[:, 1] = 2048
    for changes, cause in [
        ({"adc": dead}, "row 1 is constant"),
        ({"adc": ((capture.adc - 1900.0) * 30 + 2048).clip(0, 4095)}, "clipped"),
        ({"adc": capture.adc / 4095}, "not counts"),
        ({"radio": replace(capture.radio, if_gain_db=33)}, "IF gain 33 dB, not 23"),
        ({"adc": capture.adc[:2], "time": [0, 0.1]}, "too few frames"),
    ]:
        with pytest.raises(echoform.EchoformError, match=cause):
            model.predict(replace(capture, **changes))


def test_a_hand_that_comes_and_goes(model, scenes):
    hand = scenes[9].capture
    noise = np.random.default_rng(0).normal(0, 1.35, (55, *hand.adc.shape[1:]))
    adc = hand.adc.mean((0, 2), keepdims=True) + noise
    adc[20:35] = hand.adc
    adc[35:41] = hand.adc[-2:-8:-1]
    capture = replace(hand, adc=adc, time=np.arange(55) / 10)
    prediction = model.predict(capture)
    assert prediction.label == scenes[9].label == "c"
    assert {answer.label for answer in prediction.answers} == {"no hand", "unsure", "c"}
    example = Example.of(capture, "c", Sitting(), model.front_end)
    assert example.taught[:9].sum() == 2  # of nine whole windows


def test_frames_one_by_one_give_the_same_answers(model, scenes):
    capture, stream = scenes[2].capture, model.stream()
    singly = [stream.push(capture.take(slice(n, n + 1)))[0][1] for n in range(len(capture))]
    assert singly == model.predict(capture).answers
    assert [answer.label for answer in singly[:2]] == ["unsure"] * 2


def test_frames_from_before_a_gap_are_not_used(model, scenes):
    capture = scenes[2].capture
    late = replace(capture, time=capture.time + 5 * (np.arange(15) >= 10))
    assert model.predict(late).frames_used.tolist() == [*range(1, 11), *range(1, 6)]


def test_predict_writes_each_format(run, data, tmp_path):
    names = [tmp_path / f"out.{suffix}" for suffix in ("json", "html", "gif")]
    capture = echoform.read(data / "seed8-person0000/scene00/capture.h5")
    write(capture.take(slice(4)), tmp_path / "<b>.h5")
    printed = run("hands", "predict", tmp_path / "<b>.h5", "--json", *(f"--out={n}" for n in names))
    stored = json.loads(names[0].read_text())
    assert json.loads(printed)["answer"] == stored["answers"][-1]["answer"]
    assert "&lt;b&gt;.h5" in names[1].read_text() and Image.open(names[2]).n_frames == 4
    assert "--force" in run(
        "hands", "predict", data / "seed8-person0000/scene00", "--out", names[0], status=2
    )


def test_a_real_capture_needs_unvalidated(run, scenes, tmp_path):
    write(replace(scenes[0].capture, simulated=False), path := tmp_path / "real.h5")
    assert "--unvalidated" in run("hands", "predict", path, status=2)
    assert json.loads(run("hands", "predict", path, "--unvalidated", "--json"))["unvalidated"]


def test_other_radars_are_refused_with_the_reason(run, model, scenes, real_data):
    capture = scenes[0].capture
    two = replace(capture, adc=capture.adc[:, 1:], radio=replace(capture.radio, receivers=(2, 3)))
    with pytest.raises(MismatchError, match=r"too few receivers \(2\)"):
        model.predict(two)
    for name, reason in [
        ("radar/ifx_2_reflectors", "samples a chirp 64, not 128"),
        ("radar/ifxdaq_3rx", "sweep 1 GHz, not 5"),
        ("wifi/intel5300/ap_3x2.dat", "not an FMCW"),
    ]:
        assert reason in run("hands", "predict", real_data / name, "--unvalidated", status=2)


def test_the_shipped_board_settings_match_the_model(run, model, tmp_path):
    run("hands", "config", tmp_path / "board.json")
    settings = read_chirp_settings(tmp_path / "board.json")
    model.require_radio(
        echoform.FmcwCapture(np.zeros((1, *settings.frame_shape)), [0], settings.radio)
    )
    assert (settings.frame_shape, model.radio.bandwidth) == ((3, 64, 128), 5e9)


def test_the_demo_runs_without_pytorch(tmp_path):
    code = "import sys; from echoform.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    command = [sys.executable, "-c", code, "demo", "hands", "--out", tmp_path, "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert result["beats_controls"]
    page = (tmp_path / "hands.html").read_text()
    assert (page.count("data:image/png"), page.count("data:image/svg")) == (1, 1)
