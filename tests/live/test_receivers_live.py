"""Several receivers, live."""

import json
import shutil
import time
from dataclasses import replace
from threading import Event, Thread

import numpy as np
import pytest
from capture_writers import esp32_line
from live_rig import Board, free_port, numbered_line, ruview_datagram, send, wide_buffer

import echoform
from echoform import EchoformError
from echoform.dsp.rig import Rig
from echoform.joining import join
from echoform.learn.model_file import ModelFile
from echoform.live.session import Session
from echoform.live.sources import open_source
from echoform.live.tasks import Task
from echoform.live.tasks.pose import PoseTask
from echoform.pose.labels import People
from echoform.pose.model import BUNDLED, PoseModel
from echoform.pose.stream import PoseStream

LEAST = 0.03  # the model is hardly trained


def streamed(model, captures, step=0.07):
    stream, frames = PoseStream(model, least_score=LEAST), []
    ticks = {name: capture.time // step for name, capture in captures.items()}
    for tick in np.unique(np.concatenate(list(ticks.values()))):
        due = {
            name: c.take(ticks[name] == tick) for name, c in captures.items() if tick in ticks[name]
        }
        frames += stream.push(due)
    return frames, stream.push({name: c.take(slice(0)) for name, c in captures.items()}, last=True)


def outside(capture, start, stop):
    return capture.take((capture.time < start) | (capture.time > stop))


TROUBLES = {
    "other order": lambda c: c[::-1],
    "late starts": lambda c: [outside(c[0], 0, 0.4), c[1], outside(c[2], 0, 2.52), c[3]],
    "two late": lambda c: [c[0], outside(c[1], 0, 1.7), outside(c[2], 0, 2.52), c[3]],
    "silences": lambda c: [c[0], outside(c[1], 2, 3.5), c[2], outside(c[3], 3, 4.4)],
    "gone for good": lambda c: [outside(c[0], 2, 99), *c[1:]],
    "sender pauses": lambda c: [replace(n, time=n.time + 9 * (n.time > 3)) for n in c],
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_stream_equals_predict(rig_model, four, trouble):
    captures = dict(zip("1234", TROUBLES[trouble](four), strict=True))
    frames, rest = streamed(rig_model, captures)
    assert len(rest) <= 2  # so a silent node holds nothing up
    frames, expected = frames + rest, rig_model.predict(captures, least_score=LEAST)
    found = People.join([frame.people for frame in frames])
    assert len(found) > 50
    np.testing.assert_array_equal(found.frame, expected.people.frame)
    np.testing.assert_allclose(found.scores, expected.people.scores, atol=1e-4)
    assert [f.number for f in frames if f.status == "ok"] == np.flatnonzero(
        expected.answered
    ).tolist()
    for name, heard in expected.heard.items():
        assert sum(frame.receivers[name] == "ok" for frame in frames) == heard.sum()


def test_boards_that_come_back_on_each_others_ports_are_known_again(rig_model, four):
    paused = TROUBLES["sender pauses"](four)
    swapped = [
        join([before.take(before.time < 5), after.take(after.time > 5)])
        for before, after in zip(paused, [paused[1], paused[0], *paused[2:]], strict=True)
    ]
    frames, rest = streamed(rig_model, dict(zip("1234", swapped, strict=True)), 0.1)
    found = People.join([frame.people for frame in frames + rest])
    expected = rig_model.predict(paused, least_score=LEAST).people
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-4)


def test_too_few_receivers_are_refused(rig_model, four):
    with pytest.raises(EchoformError, match="it has 2 receivers"):
        streamed(rig_model, {"1": four[0], "2": four[1]}, 0.5)


def test_a_take_is_replayed_as_predict_sees_it(run, rig_model, four, tmp_path):
    for number, capture in enumerate(TROUBLES["silences"](four)[::-1], 1):
        echoform.write(capture.take(capture.time < 5), tmp_path / f"capture-{number}.h5")
    options = "--model", rig_model.path, "--least-score", 0.08
    run("pose", "predict", tmp_path, *options, "--out", tmp_path / "out.json")
    expected = [entry["score"] for entry in json.loads((tmp_path / "out.json").read_text())]
    lines = list(map(json.loads, run("live", tmp_path, *options, "--speed", "inf").splitlines()))
    scores = [person["score"] for line in lines for person in line["people"]]
    assert len(expected) > 10 and scores == pytest.approx(expected, abs=2e-3)
    (line,) = (line for line in lines if line["frame"] == 50)
    assert line["status"] == "ok" and line["receivers"]["3"]["status"] == "no signal"


class Keeping(PoseTask):
    """It keeps the packets, with the times that they got on arrival."""

    def __init__(self, path):
        super().__init__(path, unvalidated=True, least_score=LEAST)
        self.pieces, self.frames = {}, []

    def push(self, captures, last=False):
        for name, capture in captures.items():
            self.pieces.setdefault(name, []).append(capture)
        self.frames += self._stream.push(captures, last)
        return []


@pytest.mark.parametrize("kind", ["esp32", "ruview"])
def test_boards_and_nodes_give_what_predict_would(rig_model, four, tmp_path, kind):
    file = ModelFile.read(rig_model.path, "pose")
    for radio in (file.card.radio, *file.card.radio["others"]):
        radio |= {"has_beat": False, "carrier": None}  # a busy machine sends unevenly
    file.write(tmp_path / "model")
    boards, port = [Board(tmp_path / f"tty{n}") for n in range(4)], free_port()
    names = [f"esp32:{b.path}" for b in boards] if kind == "esp32" else [f"ruview:{port}"]
    packets = []
    for node, capture in enumerate(four[::-1]):
        for number, moment in enumerate(capture.time[capture.time < 5.5]):
            values = wide_buffer(capture.csi[number, :, 0, 0], capture.subcarriers)
            stamp = round(1e6 * (moment + 100 * node))  # each board has a clock of its own
            line = esp32_line(values, stamp, number=number, secondary=1, wide=1)
            packets.append((moment, node, line, ruview_datagram(values, node + 1, number)))

    def transmit():
        start = time.monotonic() + 0.3
        for moment, node, line, datagram in sorted(packets):
            time.sleep(max(start + moment - time.monotonic(), 0))
            boards[node].print(line) if kind == "esp32" else send(port, [datagram])
        time.sleep(0.5)
        stop.set()

    task, stop = Keeping(tmp_path / "model"), Event()
    lines = Session(list(map(open_source, names)), task, print).lines(stop)
    next(lines)  # the sources are open
    Thread(target=transmit, daemon=True).start()
    list(lines)
    for board in boards:
        board.unplug()

    heard = Rig.of({name: join(pieces) for name, pieces in task.pieces.items()})
    assert np.ptp([link.capture.time[-1] for link in heard.links.values()]) < 0.2
    expected = PoseModel(tmp_path / "model").predict(heard, True, LEAST).people
    found = People.join([frame.people for frame in task.frames])
    assert len(task.frames) > 100
    np.testing.assert_allclose(found.scores, expected.scores[: len(found)], atol=1e-4)


def test_without_a_model_each_receiver_is_shown(tmp_path):
    boards, stop = [Board(tmp_path / f"tty{n}") for n in range(2)], Event()
    lines = Session([open_source(str(board.path)) for board in boards], Task(), print).lines(stop)
    assert next(lines)["status"] == "no signal"

    def transmit():
        start = time.monotonic()
        for number in range(250):
            time.sleep(max(start + number / 100 - time.monotonic(), 0))
            for board in boards[number > 70 :]:
                board.print(numbered_line(number))
        stop.set()

    Thread(target=transmit, daemon=True).start()
    lines = [line for line in lines if line["time"] is not None]
    for board in boards:
        board.unplug()
    assert (np.diff([line["time"] for line in lines]) > 0).all()
    assert [own["status"] for own in lines[-1]["receivers"].values()] == ["no signal", "ok"]


def test_what_cannot_be_live_says_why(run, rig_takes, pair_path, tmp_path):
    take = next(rig_takes.iterdir())
    for sources in ([take], [f"ruview:{free_port()}", f"nexmon:{free_port()}"]):
        assert "hands takes one receiver" in run("live", *sources, "--model", "hands", status=2)
    copy = shutil.copy(pair_path, tmp_path / "copy.h5")
    assert "one folder" in run("live", pair_path, copy, status=2)
    file = ModelFile.read(BUNDLED, "pose")
    file.card.arch = "paper"
    file.write(tmp_path / "paper")
    assert "after each frame" in run("live", pair_path, "--model", tmp_path / "paper", status=2)
