import json
import os
import shutil
import signal
import subprocess
import time
from dataclasses import replace
from threading import Event, Thread

import numpy as np
import pytest
from intel_writer import intel_bytes
from live_rig import Command, numbered_capture, numbered_line

import echoform
from echoform.cli import main
from echoform.face import Scenario, Store
from echoform.face.people import find_people
from echoform.face.simulate import simulate
from echoform.formats.source import as_source
from echoform.hands.model import BUNDLED, HandModel
from echoform.hands.scenes import Scenario as HandsScenario
from echoform.joining import join
from echoform.live.monitor import Monitor
from echoform.live.session import Session
from echoform.live.sources import open_source
from echoform.live.sources.replay import ReplaySource
from echoform.live.tasks import Task
from echoform.live.tasks.face import FaceTask
from echoform.pose import Scenario as PoseScenario


def lines_of(printed):
    return [line for line in map(json.loads, printed.splitlines()) if line["time"] is not None]


def test_an_intel_log_on_standard_input_gives_the_entries_of_predict(pair, tmp_path, run):
    log, out = tmp_path / "log.dat", tmp_path / "poses.json"
    log.write_bytes(intel_bytes(pair.take(pair.time < 4)))
    assert "--unvalidated" in run("live", log, "--model", "pose", "--speed", "inf", status=2)
    run("pose", "predict", log, "--unvalidated", "--out", out)
    options = "--model", "pose", "--unvalidated", "--every-frame"
    with log.open("rb") as file, Command("live", "-", *options, stdin=file) as command:
        assert command.finish() == 0 and command.says("Unvalidated")
        lines = [command.line()]
        while lines[-1]["frame"] != 79:
            lines.append(command.line())
    lines = [line for line in lines if line["time"] is not None]
    assert [line["frame"] for line in lines] == list(range(80))
    assert all(line["unvalidated"] and not line["simulated"] for line in lines)
    people = [person for line in lines for person in line["people"]]
    for person, entry in zip(people, json.loads(out.read_text()), strict=True):
        assert (person["image_id"], person["uv_chart"]) == (entry["image_id"], entry["uv_chart"])
        np.testing.assert_allclose(person["keypoints"], entry["keypoints"], atol=0.03)
    assert len({person["id"] for line in lines[30:] for person in line["people"]}) == 2


def test_without_a_model_it_tells_motion_from_an_empty_room(pair_path, tmp_path, run):
    empty = PoseScenario(people=(0, 0), seconds=8).take(0)[0]
    echoform.write(empty, tmp_path / "empty.h5")
    still, moving = (
        lines_of(run("live", path, "--speed", "inf")) for path in (tmp_path / "empty.h5", pair_path)
    )
    assert len(still) == len(moving) == 80 and "people" not in moving[0]
    assert max(line["motion"] for line in still[10:]) < 0.1
    assert max(line["motion"] for line in moving[10:]) > 0.3
    assert moving[-1]["loss"] == pytest.approx(0.02, abs=0.015) and moving[-1]["simulated"]


def test_the_motion_keeps_up_with_a_fast_replay(pair_path, run):
    lines = lines_of(run("live", pair_path, "--model", "pose", "--speed", "inf"))
    seconds = np.reshape([line["motion"] for line in lines[40:160]], (-1, 20))
    assert min(len(set(second)) for second in seconds) >= 3


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_real_capture_has_pictures(real_data):
    paths = [path for path in real_data.glob("wifi/*/*") if path.parent.name != "LICENSES"]
    for path in [*paths, real_data / "radar/ifx_2_reflectors"]:
        capture, monitor = echoform.read(path), Monitor()
        for rows in np.array_split(np.arange(len(capture)), min(len(capture), 3)):
            monitor.add(capture.take(rows))
            first, second = monitor.columns()
            assert np.isfinite(second.decibels).all() and np.ptp(first.decibels) > 0.5, path


def test_a_silent_board_gives_no_signal_and_never_data(board):
    with Command("live", board.path) as command:
        assert command.line()["status"] == "no signal"
        board.print(b"".join(map(numbered_line, range(30))))
        while (line := command.line())["status"] != "ok":
            pass
        while (line := command.line())["status"] == "ok":
            pass
        assert (line["status"], line["motion"], line["simulated"]) == ("no signal", None, False)
        command.process.send_signal(signal.SIGTERM)
        assert command.finish() == 0


def test_a_reader_that_leaves_ends_it_quietly(pair_path):
    with subprocess.Popen(["head", "-1"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as head:
        with Command("live", pair_path, stdout=head.stdin) as command:
            assert command.finish() == 0 and "Error" not in "".join(command.said)
        assert json.loads(head.stdout.readline())["task"] is None


class Counting(Task):
    def __init__(self, seconds_a_row=0.0):
        self.rows, self._cost = 0, seconds_a_row

    def push(self, captures, last=False):
        self.rows += len(captures["1"])
        time.sleep(self._cost * len(captures["1"]))
        return super().push(captures, last)


def replaying(task):
    return Session(ReplaySource(as_source(numbered_capture(0, 200))), task, print)


def test_a_slow_reader_gets_fewer_frames_and_the_model_every_packet():
    session, times = replaying(task := Counting()), []
    for line in session.lines(Event()):
        times.append(line["time"])
        time.sleep(0.5)
    assert len(times) + session.dropped_frames == 20 and len(times) < 9 and times[-1] > 1
    assert (task.rows, session.dropped_rows) == (200, 0)


def test_a_stale_answer_that_overturns_the_last_is_still_said():
    class Refusing(Task):
        def push(self, captures, last=False):
            answers = super().push(captures, last)
            return [replace(answer, must_be_said=answer.time < 0.35) for answer in answers]

    session, times = replaying(Refusing()), []
    for line in session.lines(Event()):
        times.append(line["time"])
        time.sleep(0.7 if len(times) == 1 else 0)
    assert np.allclose(times[:4], [0, 0.1, 0.2, 0.3], atol=0.02) and session.dropped_frames


def test_asking_for_help_in_place_of_a_name_is_no_acceptance(capsys):
    assert main(["live", "source", "--face", "-h"]) == 2
    assert "nobody was verified" in capsys.readouterr().err
    assert main(["live", "-h"]) == main(["record", "source", "-h"]) == 0


def test_a_pipe_does_not_hide_that_its_reader_is_slow(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    lines = [numbered_line(n, 1000 * n) for n in range(2000)]

    def log():
        with (tmp_path / "pipe").open("wb", buffering=0) as pipe:
            start = time.monotonic()
            for n in range(0, 2000, 20):
                time.sleep(max(start + n / 1000 - time.monotonic(), 0))
                pipe.write(b"".join(lines[n : n + 20]))

    Thread(target=log).start()
    session = Session(open_source(str(tmp_path / "pipe")), Task(), print)
    assert len([time.sleep(0.5) for _ in session.lines(Event())]) < 9  # of 20 frames


def test_a_slow_model_loses_packets_and_goes_on_answering():
    session = replaying(task := Counting(0.03))  # three times too slow
    times = [line["time"] for line in session.lines(Event())]
    assert task.rows + session.dropped_rows == 200 and session.dropped_rows > 50
    assert len(times) >= 3


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("not a whole echoform model", ["--model", __file__]),
        ("above zero", ["--speed", 0]),
        ("above zero", ["--seconds", -1]),
        ("<= 1", ["--least-score", 2]),
        ("another --port", ["--port", 99999]),
        ("no packet has transmitter", ["--transmitter", "nobody"]),
    ],
)
def test_bad_options_are_explained(pair_path, run, message, options):
    assert message in run("live", pair_path, *options, status=2)


def test_hand_shapes_equal_predict(tmp_path, run):
    first, second = (scene.capture for scene in HandsScenario(seed=7).scenes(0, 2))
    capture = join([first, replace(second, time=second.time + 1.5)])
    echoform.write(capture, tmp_path / "hands.h5")
    echoform.write(replace(capture, simulated=False), tmp_path / "real.h5")
    lines = lines_of(run("live", tmp_path / "hands.h5", "--model", BUNDLED, "--speed", "inf"))
    expected = HandModel().predict(capture).answers
    assert [line["label"] for line in lines] == [answer.label for answer in expected]
    for line, answer in zip(lines, expected, strict=True):
        assert line["probabilities"] == pytest.approx(answer.probabilities, abs=1e-3)
    real = "live", tmp_path / "real.h5", "--model", "hands", "--speed", "inf"
    assert "--unvalidated" in run(*real, status=2)
    assert all(line["unvalidated"] for line in lines_of(run(*real, "--unvalidated")))


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    """A store in which "owner" is enrolled, and the probes of the owner and of a stranger."""
    folder = tmp_path_factory.mktemp("faces")
    scenario = Scenario(seed=3, distance=0.3, degrees=0, visits=1, bursts="none")
    list(simulate(scenario, folder / "data", 10))
    people, store = find_people(folder / "data"), Store(folder / "store")
    store.calibrate(people[:8], 0.2)
    store.enrol("owner", people[8].takes["enrolment"][0].read())
    return store, *(person.takes["probe"][0] for person in people[8:])


def test_a_face_is_judged_as_verify_would(faces, run, capsys):
    store, owner, stranger = faces
    options = ["--face", "owner", "--store", str(store.folder), "--speed", "inf"]
    (line,) = lines_of(run("live", owner.folder, *options))
    assert line["accepted"] and line["score"] == store.verifier("owner").verify(owner.read()).score
    assert echoform.cli.main(["live", str(stranger.folder), *options]) == 1
    assert [line["accepted"] for line in lines_of(capsys.readouterr().out)] == [False]


def test_a_try_that_passes_does_not_undo_a_rejection(faces, tmp_path, capsys):
    store, owner, stranger = faces[0], faces[1].read(), faces[2].read()
    options = ["--face", "owner", "--store", str(store.folder), "--speed", "inf"]
    unjudged = replace(owner, cir=owner.cir * 0)
    for first, status in [(stranger, 1), (unjudged, 0)]:
        capture = join([first, replace(owner, time=owner.time + 2)])
        echoform.write(capture, tmp_path / "tries.h5", force=True)
        assert main(["live", str(tmp_path / "tries.h5"), *options]) == status
        assert [line["accepted"] for line in lines_of(capsys.readouterr().out)] == [False, True]


def test_a_face_fails_closed(faces, pair, tmp_path):
    store, probe = Store(shutil.copytree(faces[0].folder, tmp_path / "store")), faces[1].read()

    def results(capture, task=None):
        answers = (task or FaceTask("owner", store.folder)).push({"1": capture}, last=True)
        return [answer.describe()["accepted"] for answer in answers]

    assert results(probe) == [True]
    assert results(probe.take(slice(9))) == [False]
    assert results(replace(probe, cir=probe.cir * 0)) == [False]
    assert results(replace(probe, time=probe.time + (probe.time > 1))) == [False, False]
    longer = join([probe, replace(probe, time=probe.time + 2).take(slice(5))])
    assert results(longer) == [True]
    for message, capture in {"real": replace(probe, simulated=False), "WiFi": pair}.items():
        with pytest.raises(echoform.EchoformError, match=message):
            results(capture)
    running = FaceTask("owner", store.folder)
    assert running.nothing()["accepted"] is False
    store.forget("owner")
    with pytest.raises(echoform.EchoformError, match="not enrolled"):
        results(probe, running)
