"""Takes with a capture from each of several receivers."""

import json
import shutil
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import echoform
from echoform import EchoformError
from echoform.dsp.align import align, static_channel
from echoform.dsp.rig import Rig
from echoform.formats.esp32_buffers import starts_at_dc
from echoform.learn.budget import Budget
from echoform.learn.takes import Take
from echoform.pose import PoseModel, Scenario, evaluate, examples, on_one_clock, read_rig
from echoform.pose.installation import Installation
from echoform.pose.labelling.offset import radio_motion
from echoform.pose.matching import Roster
from echoform.pose.radio import RadioKind
from echoform.pose.survey import Survey
from echoform.pose.train import train
from echoform.sim.wifi_radio import WifiRig


def looks(model, captures):
    return model.signal(on_one_clock(captures)).frames.looks


def own_log(capture, start, drift):
    """As a board would stamp it: from `start`, by a crystal of its own, with 20 us of error."""
    kept = capture.take(capture.time >= start)
    time = (1 + drift) * kept.time + np.random.default_rng(len(kept)).normal(0, 20e-6, len(kept))
    return replace(kept, time=time - time[0], clock_start=10 * start, simulated=False), kept.time[0]


def write_take(folder, captures, settings=""):
    folder.mkdir(exist_ok=True)
    for name, capture in captures.items():
        echoform.write(capture, folder / name)
    (folder / "take.toml").write_text(settings)
    return Take.open(folder)


@pytest.fixture
def data(rig_takes, tmp_path):
    return shutil.copytree(rig_takes, tmp_path / "data")


def swap(take, first, second):
    paths = [take / f"capture-{number}.h5" for number in (first, 0, second)]
    for old, new in ((0, 1), (2, 0), (1, 2)):
        paths[old].rename(paths[new])


def test_all_rigs_see_the_same_people_and_one_link_is_the_first_node():
    rigs = map(WifiRig.named, ("esp32", "esp32x4", "3x3"))
    captures, scenes = zip(
        *(Scenario(rig, seconds=1).take_of_nodes(0) for rig in rigs), strict=True
    )
    (one,), (first, *others), (array,) = captures
    assert all(np.array_equal(scene.position, scenes[0].position) for scene in scenes)
    assert np.array_equal(one.csi, first.csi) and len(others) == 3
    assert (one.csi.shape[1:], array.csi.shape[1:]) == ((114, 1, 1), (30, 3, 3))


def test_the_simulated_esp32_is_like_a_real_one(real_data, four):
    real = echoform.read(real_data / "wifi/esp32/espcsi_quoted_ht40.csv")
    made = Rig.of(real).first.capture, four[0]
    assert np.array_equal(*(capture.subcarriers for capture in made))
    rates = [len(capture) / capture.time[-1] for capture in made]
    assert rates[1] == pytest.approx(rates[0], rel=0.1)


def test_any_phase_gain_and_delay_of_each_node_and_packet_change_nothing(rig_model, four):
    rng, turned = np.random.default_rng(0), []
    for capture in four:
        phase, slope, gain = rng.uniform(-1, 1, (3, len(capture), 1))
        factor = 2**gain * np.exp(1j * (np.pi * phase + 0.1 * slope * capture.subcarriers))
        turned.append(replace(capture, csi=capture.csi * factor[..., None, None].astype("c8")))
    expected = looks(rig_model, four)
    assert abs(expected).max() > 1
    np.testing.assert_allclose(looks(rig_model, turned), expected, atol=2e-3)


def test_one_antenna_keeps_what_the_unknown_gain_phase_and_delay_leave_of_an_echo(rig_model):
    """No method can see the part of an echo that looks like those three."""
    rig, front_end, rng = WifiRig.named("esp32"), rig_model.front_end, np.random.default_rng(0)
    static, indices = front_end.references[0].ravel(), front_end.subcarriers
    direct = align(rig.channel.static_paths[:1], front_end.references[0], indices, False).ravel()
    delays = rng.uniform(0, 30e-9, (200, 1))  # paths up to 9 m longer than the direct one
    echoes = (
        0.03 * direct * np.exp(2j * np.pi * (rng.random((200, 1)) - delays * rig.channel.offsets))
    )
    hidden = np.linalg.qr(
        np.array([static, 1j * static, 1j * indices * static], "c16").view(float).T
    )[0]
    parts = echoes.astype("c16").view(float)
    visible = np.sum(parts**2) - np.sum((parts @ hidden) ** 2)
    components = front_end.components((static + echoes)[..., None, None], 0)
    kept = np.sum(abs(components / np.linalg.norm(front_end.basis, axis=0)) ** 2)
    assert 0.9 < kept / visible < 1.1
    assert front_end.basis.shape[1] < 8  # and they are not drowned among components of noise


@pytest.mark.parametrize("order", [(1, 0, 2, 3), (3, 2, 1, 0)])
def test_nodes_are_told_apart_by_their_static_channels(rig_model, four, order):
    expected = looks(rig_model, four)
    assert np.array_equal(looks(rig_model, [four[n] for n in order]), expected)
    renamed = {f"board {n}": four[n] for n in order}
    assert "'board 1' is '2'" in rig_model.predict(renamed).rig.notes[0]


def test_real_boards_are_never_taken_for_each_other(real_data):
    """Each board's still room is the model's, and someone moves in its capture."""

    def read(path):
        values = np.load(path)["csi_data"][:600]
        csi = values[:, 1::2] + 1j * values[:, ::2]
        csi = np.fft.fftshift(csi, 1) if starts_at_dc(values, 64).mean() > 0.5 else csi
        used = np.r_[-26:-1, 2:27]
        return echoform.WifiCapture(csi[:, used + 32, None, None], np.arange(600) / 100, used)

    still, moving = (
        list(map(read, sorted((real_data / "wifi-motion" / kind).iterdir())))
        for kind in ("baseline", "movement")
    )
    statics = [static_channel(c.csi, c.subcarriers, False)[None] for c in still]
    links, found = list(Rig.of(moving).links.values()), []
    radios = dict.fromkeys("12", RadioKind.of(links[0]))
    for a, b in combinations(range(10), 2):
        roster = Roster(radios, {"1": statics[a], "2": statics[b]}, "the model", "")
        try:
            found.append(roster.pairs(Rig({"b": links[b], "a": links[a]})))
        except EchoformError as error:
            assert "do not tell which" in str(error)
    assert len(found) > 20 and all(pairs == {"1": "a", "2": "b"} for pairs in found)


def test_nodes_that_look_alike_go_by_name_or_are_refused(rig_model, four):
    roster = rig_model.roster
    roster = replace(roster, references=roster.references | {"3": roster.references["2"]})
    assert roster.pairs(Rig.of(four)) == {name: name for name in "1234"}
    with pytest.raises(EchoformError, match="do not tell which"):
        roster.pairs(Rig.of(dict(zip("abcd", four, strict=True))))


def test_one_node_may_be_silent_and_two_leave_no_signal(rig_model, four):
    late, gone = four[1].take(four[1].time > 2), four[2].take(four[2].time < 1)
    prediction = rig_model.predict([four[0], late, gone, four[3]])
    time = prediction.time
    assert (
        prediction.covered[(time > 0.1) & (time < 1)].all() and prediction.covered[time > 2.1].all()
    )
    assert not prediction.covered[(time > 1.15) & (time < 2)].any()
    assert not rig_model.predict({"1": four[0], "2": four[1], "4": four[3]}).heard["3"].any()
    brief = rig_model.predict([*four[:3], four[3].take(slice(1))])
    assert "too few packets" in brief.rig.notes[0] and brief.covered[5:].all()


def moved(capture):
    return replace(
        capture, csi=capture.csi * (1 + 0.5 * np.exp(0.15j * capture.subcarriers))[:, None, None]
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: c[0], "it has 1 receiver, but the model has 4"),
        (lambda c: c[:2], "one may be missing"),
        (lambda c: [*c, moved(c[0])], "it has 5 receivers"),
        (lambda c: [*c[:3], c[0].take(slice(5, None))], "same packets"),
        (lambda c: [*c[:3], moved(c[3])], "receiver '4': its static channel is far"),
        (
            lambda c: [*c[:3], replace(c[3], subcarriers=c[3].subcarriers * 2)],
            "'4': it has 114 sub",
        ),
        (lambda c: [*c[:3], replace(c[3], time=c[3].time % 4)], "'4': its clock goes back"),
        (lambda c: [replace(n, simulated=False, clock_start=2e9) for n in c], "only on simulation"),
        (lambda c: Scenario(WifiRig.named("esp32x4", 1), seconds=6).take_of_nodes(0)[0], "room"),
    ],
)
def test_a_rig_that_does_not_fit_is_refused(rig_model, four, change, cause):
    with pytest.raises(EchoformError, match=cause):
        rig_model.predict(change(four))


def test_logs_without_a_common_clock_are_aligned_by_their_packet_times(four, tmp_path):
    logs, starts = zip(
        *map(own_log, four, (1.3, 0.2, 4.2, 0.6), (0, 4e-5, -2e-5, 0), strict=True), strict=True
    )
    rig = read_rig(write_take(tmp_path, {f"{n}.h5": log for n, log in enumerate(logs)}))
    found = [link.capture.time[0] for link in rig.links.values()]
    # The simulated cables add up to 5 ms, which packet times do not show.
    np.testing.assert_allclose(found, np.array(starts) - min(starts), atol=6e-3)
    assert "found from the packet times" in rig.notes[0]


def test_a_real_senders_rhythm_gives_the_offset_and_its_reverse_none(real_data):
    real = Rig.of(
        echoform.read(real_data / "wifi/esp32/tool_header_one_bad_line.csv")
    ).first.capture
    rng = np.random.default_rng(0)
    first, second = (real.take(rng.random(len(real)) < 0.7) for _ in range(2))
    second, start = own_log(replace(second, csi=2 * second.csi), 2.5, 4e-5)
    found = on_one_clock([first, second]).links["2"].capture.time[0]
    assert found == pytest.approx(start - first.time[0], abs=1e-3)
    with pytest.raises(EchoformError, match="no single offset"):
        on_one_clock([first, replace(second, time=second.time[-1] - second.time[::-1])])


def test_an_even_beat_needs_given_offsets(four, tmp_path):
    first, second = (replace(c, time=c.time.round(2), simulated=False) for c in four[:2])
    take = write_take(tmp_path, {"a.h5": first, "b.h5": second})
    with pytest.raises(EchoformError, match=r"share no clock.*\[offsets\]"):
        read_rig(take)
    rig = read_rig(write_take(tmp_path, {}, '[offsets]\n"b.h5" = 1.5'))
    assert [link.capture.time[0] for link in rig.links.values()] == [0, second.time[0] + 1.5]
    with pytest.raises(EchoformError, match=r"offset for 'c\.h5'"):
        read_rig(write_take(tmp_path, {}, '[offsets]\n"c.h5" = 1.5'))


def test_the_nodes_motion_together_outlasts_each_node(four):
    halves = [four[0].take(four[0].time < 3.5), four[3].take(four[3].time > 3)]
    links = Rig.of(halves).links.values()
    together = radio_motion(*links)
    assert together.covered.mean() > 0.95 and np.ptp(together.time) > 6.8
    for own in map(radio_motion, links):
        assert (
            np.corrcoef(own.level, np.interp(own.time, together.time, together.level))[0, 1] > 0.7
        )


def test_a_filmed_rig_is_labelled_also_where_its_first_node_is_silent(run, tmp_path):
    run("pose", "simulate", tmp_path, "--rig", "esp32x4", "--takes", 1, "--seconds", 1, "--video")
    (take,) = tmp_path.iterdir()
    people = examples.open_labels(take / "labels.h5").people
    results = [
        {"image_id": int(frame), "score": 0.9, "keypoints": points.ravel().tolist()}
        for frame, points in zip(people.frame, people.keypoints, strict=True)
    ]
    (tmp_path / "results.json").write_text(json.dumps(results))
    first = echoform.read(take / "capture-1.h5")
    echoform.write(first.take(first.time < 0.5), take / "capture-1.h5", force=True)
    options = "--results", tmp_path / "results.json", "--first-image", 0, "--force", "--json"
    record = json.loads(run("pose", "label", take, *options))
    assert (record["frames"], record["offset_from"]) == (20, "recording")


def test_predict_takes_the_folder(run, rig_model, data, tmp_path):
    take = sorted(data.iterdir())[0]
    swap(take, 2, 3)
    options = "--model", rig_model.path, "--json", "--out", tmp_path / "a.gif"
    summary = json.loads(run("pose", "predict", take, *options))
    assert "'3' is '2'" in summary["notes"][0] and len(summary["frames_by_receiver"]) == 4
    assert "the model has 1 receiver" in run("pose", "predict", take, status=2)


def test_training_sorts_swapped_nodes_and_reads_labels_once(rig_model, data, tmp_path, monkeypatch):
    takes = sorted(data.iterdir())
    swap(takes[3], 1, 4)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # other processes would not be counted
    opened, open_labels = [], examples.open_labels
    monkeypatch.setattr(examples, "open_labels", lambda p: opened.append(p) or open_labels(p))
    trained = train(data, tmp_path / "m", Budget(steps=1), start=rig_model.path)
    assert len(opened) == len(takes)
    assert any(takes[3].name in note and "'4' is '1'" in note for note in trained.notes)
    assert len(trained.card.training_takes) == len(rig_model.card.training_takes)
    for name, node in PoseModel(tmp_path / "m").nodes.items():
        known = rig_model.nodes[name].front_end.references
        np.testing.assert_allclose(node.front_end.references, known, atol=1e-3)


def test_nodes_may_be_different_radios(tmp_path):
    for index in range(3):
        folder = Scenario(seconds=2).write(index, tmp_path)
        slow = Scenario(replace(WifiRig.named("esp32"), rate=30), seconds=2).take(index)[0]
        echoform.write(slow, folder / "z.h5")
    survey = Survey.of(tmp_path, 0)
    installation = Installation.fit(survey)
    rig = examples.Recording.read(survey.takes[2], survey.rosters["0"]).rig
    frames, columns = installation(rig, 0), installation.nodes.columns
    power = abs(frames.looks.view("c8")).sum(0)
    assert power[:, columns["capture"]].all() and power[:7, columns["z"]].all()
    assert not power[7:, columns["z"]].any()  # Doppler shifts beyond half its rate
    assert installation.drift_directions().shape == (1, 8, installation.nodes.components)


def test_a_take_is_known_again_by_any_of_its_nodes(rig_model, data, monkeypatch):
    for number, take in enumerate(sorted(data.iterdir())):
        (take / "take.toml").unlink()
        (take / f"capture-{number % 4 + 1}.h5").unlink()
    Scenario(WifiRig.named("esp32x4"), seconds=3, seed=41).write(0, data)
    runs, answer = [], PoseModel.answer
    monkeypatch.setattr(PoseModel, "answer", lambda *given: runs.append(1) or answer(*given))
    evaluation = evaluate.evaluate(data, rig_model, every=10)
    assert (evaluation.takes, evaluation.seen_takes, len(runs)) == (1, 10, 1)


@pytest.mark.parametrize("option", [("--arch", "paper"), ("--portable",)])
def test_what_takes_one_receiver_says_so(run, rig_takes, tmp_path, option):
    message = run("pose", "train", rig_takes, "--out", tmp_path / "m", *option, status=2)
    assert f"4 receivers, and {' '.join(option)} takes one" in " ".join(message.split())
