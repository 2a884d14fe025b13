"""Live results equal `predict` on the same packets."""

from dataclasses import replace

import numpy as np
import pytest

from echoform import EchoformError
from echoform.live.tracking import Tracker
from echoform.pose import PoseModel, Scenario
from echoform.pose.labels import People
from echoform.pose.stream import PoseStream
from echoform.sim.wifi_radio import WifiRig


def streamed(model, capture, most=12, **options):
    stream = PoseStream(model, **options)
    edges = np.cumsum(np.random.default_rng(0).integers(1, most + 1, len(capture)))
    pieces = np.split(np.arange(len(capture)), edges[edges < len(capture)])
    frames = [frame for rows in pieces for frame in stream.push(capture.take(rows))]
    return frames + stream.push(capture.take(slice(0)), last=True)


def assert_equals_predict(model, capture, most=12):
    frames, expected = streamed(model, capture, most), model.predict(capture)
    found = People.join([frame.people for frame in frames])
    assert len(found) > 100
    np.testing.assert_array_equal(found.frame, expected.people.frame)
    np.testing.assert_allclose(found.keypoints, expected.people.keypoints, atol=0.02)
    np.testing.assert_allclose(found.scores, expected.people.scores, atol=1e-4)
    answered = [frame.number for frame in frames if frame.status == "ok"]
    assert answered == np.flatnonzero(expected.answered).tolist()


def after(capture, seconds, shift):
    return replace(capture, time=capture.time + shift * (capture.time > seconds))


def damaged(capture):
    csi, valid, time = capture.csi.copy(), capture.valid.copy(), capture.time.copy()
    csi[[150, 300]], valid[200:204, :, 2], csi[420, 3] = 0, False, np.nan
    time[250:500:25] += np.resize([900, -900], 10)
    return replace(capture, csi=csi, valid=valid, time=time)


TROUBLES = {
    "none": lambda c: c,
    "a late start": lambda c: after(c, -1, 0.437),
    "a very late start": lambda c: after(c, -1, 100.437),
    "a short gap": lambda c: c.take((c.time < 3) | (c.time > 3.33)),
    "a long gap": lambda c: after(c, 3, 75.05),
    "a clock reset": lambda c: after(c, 3, -2),
    "damaged packets": damaged,
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_stream_equals_predict(model, pair, trouble):
    assert_equals_predict(model, TROUBLES[trouble](pair), 3 if trouble != "none" else 300)


def test_a_frame_comes_with_the_first_packet_after_it(model, pair):
    stream, given = PoseStream(model), 0
    for row in range(300):
        given += len(stream.push(pair.take(slice(row, row + 1))))
        assert row < 120 or given == np.ceil(20 * pair.time[row])


def test_also_when_the_static_channel_changes_to_another_known_one(pair):
    model, turn = PoseModel(), np.exp(0.7j * np.arange(3)).astype("c8")
    references = model.front_end.references
    model.nodes = model.nodes.changed("1", references=np.r_[references, references * turn])
    csi = np.where((pair.time > 3)[:, None, None, None], pair.csi * turn, pair.csi)
    assert_equals_predict(model, replace(pair, csi=csi))


def test_nobody_is_reported_once_the_antennas_have_moved(model, pair):
    csi = np.where((pair.time > 3)[:, None, None, None], pair.csi * [1, -1, 1j], pair.csi)
    late = streamed(model, replace(pair, csi=csi))[125:]
    assert {(frame.status, len(frame.people)) for frame in late} == {("unknown static channel", 0)}


def test_a_stranger_who_starts_sending_is_passed_over(model, pair):
    senders = np.where((pair.time > 2) & (np.arange(len(pair)) % 7 == 0), "other", "own")
    mixed = replace(pair, fields=pair.fields | {"transmitter": senders})
    found = People.join([frame.people for frame in streamed(model, mixed)])
    expected = model.predict(mixed.select("own")).people
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.02)


def test_the_refusals_are_those_of_predict_and_come_before_any_frame(model, pair):
    elsewhere = Scenario(WifiRig.standard(3), (0, 0), 7).take(0)[0]
    refused = {
        "only on simulation": replace(pair, simulated=False),
        "3 x 2 antennas": replace(pair, csi=pair.csi[..., :2], valid=True),
        "packets a second": replace(pair, time=pair.time * 2),
        "another room": elsewhere,
    }
    for message, capture in refused.items():
        stream = PoseStream(model)
        with pytest.raises(EchoformError, match=message):
            for start in range(0, len(capture), 10):
                assert not stream.push(capture.take(slice(start, start + 10)))


def walker(x, height=200):
    return [x, 400 - height, x + 0.4 * height, 400]


def test_people_who_cross_keep_their_ids_in_any_order():
    tracker, rng = Tracker(), np.random.default_rng(0)
    for frame in range(100):
        boxes = np.array([walker(100 + 4 * frame), walker(500 - 4 * frame, 190)])
        order = rng.permutation(2) if frame else np.arange(2)
        order = order[order == 0] if 48 <= frame <= 52 else order  # one hides the other
        ids = tracker.follow(frame / 20, boxes[order] + rng.normal(0, 1.5, 4))
        assert ids == (order + 1).tolist()


def test_someone_else_gets_a_new_id():
    tracker = Tracker()
    places = {0: 100, 0.05: 500, 1: 110, 9: 110}
    ids = [tracker.follow(time, np.array([walker(x)])) for time, x in places.items()]
    assert ids == [[1], [2], [1], [3]] and tracker.follow(10, np.empty((0, 4))) == []
