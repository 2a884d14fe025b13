import json
import os
import signal
import subprocess
import threading
import time
from contextlib import nullcontext
from dataclasses import replace
from fractions import Fraction

import av
import h5py
import numpy as np
import pytest
from capture_writers import WIFI_FILES, esp32_line
from live_rig import (
    Board,
    Command,
    buffer_of,
    free_port,
    numbered_capture,
    numbered_line,
    ruview_datagram,
    send,
    wait_for,
)

import echoform
from echoform.live import growing_file
from echoform.live.camera import Camera
from echoform.live.growing_file import GrowingFile
from echoform.live.recorder import Recorder
from echoform.live.sources import open_source, serial_port


def assert_same(found, expected):
    np.testing.assert_equal(vars(found), vars(expected))


class Recording:
    """A recorder in a thread."""

    def __init__(self, names, out, **options):
        self.said, self.error, self._stop = [], None, threading.Event()
        self.recorder = Recorder(
            [open_source(str(n)) for n in names], out, self.said.append, **options
        )
        self._thread = threading.Thread(target=self._run)

    def _run(self):
        try:
            self.recorder.run(self._stop)
        except echoform.EchoformError as error:
            self.error = error

    def __enter__(self):
        self._thread.start()
        wait_for(lambda: self.said)
        return self

    def __exit__(self, *error):
        self._stop.set()
        self._thread.join()

    def holds(self, rows):
        wait_for(lambda: sum(track.meter.rows for track in self.recorder.tracks) >= rows)


def record_through_a_pipe(data, folder, run):
    os.mkfifo(folder / "pipe")
    threading.Thread(target=(folder / "pipe").write_bytes, args=[data]).start()
    run("record", folder / "pipe", folder / "out.h5")
    (folder / "log").write_bytes(data)
    assert_same(echoform.read(folder / "out.h5"), echoform.read(folder / "log"))


@pytest.mark.parametrize(
    "name", ["intel5300", "atheros marked", "nexmon bcm4366c0", "feitcsi", "picoscenes ax200"]
)
def test_a_pipe_is_recorded_as_its_file_reads(name, tmp_path, run):
    record_through_a_pipe(WIFI_FILES[name](60, 0).data[:-9], tmp_path, run)


def test_so_is_every_real_capture(real_data, tmp_path, run):
    paths = [p for p in sorted((real_data / "wifi").glob("*/*")) if p.parent.name != "LICENSES"]
    assert len(paths) >= 30
    for path in paths:
        (tmp_path / path.name).mkdir()
        record_through_a_pipe(path.read_bytes(), tmp_path / path.name, run)


def test_standard_input_with_progress_and_ctrl_c(tmp_path):
    out = tmp_path / "take" / "capture.h5"
    with Command("record", "-", out, "--json", stdin=subprocess.PIPE) as command:
        command.process.stdin.buffer.writelines(numbered_line(n) for n in range(100) if n % 10 != 5)
        command.process.stdin.flush()
        assert "10.1% lost" in command.says(r"90 packets .* lost")
        assert len(echoform.read(out)) == 90  # while it is being written
        command.process.send_signal(signal.SIGINT)
        assert command.finish() == 0
        (facts,) = command.line()["captures"]
    assert facts["packets"] == 90 and facts["loss"] == pytest.approx(0.1, abs=0.01)
    with h5py.File(out) as file:  # closed in good order, so it needs no SWMR
        assert file["csi"].dtype == np.int8


def test_packets_of_a_new_shape_are_kept(board, tmp_path):
    stages = [
        [numbered_line(n) for n in range(5)],
        [numbered_line(5, size=384, secondary=1, wide=1), b"CSI_DATA,7,[1\n", numbered_line(6)],
        [esp32_line(300 * buffer_of(0), 70_000, number=7)],  # no longer fits a byte
    ]
    with Recording([board.path], tmp_path / "out.h5") as recording:
        for lines, total in zip(stages, (5, 7, 8), strict=True):
            board.print(b"".join(lines))
            recording.holds(total)
    (tmp_path / "log").write_bytes(b"".join(map(b"".join, stages)))
    found, expected = echoform.read(tmp_path / "out.h5"), echoform.read(tmp_path / "log")
    np.testing.assert_allclose(found.fields.pop("device_time"), expected.time, atol=1e-9)
    np.testing.assert_allclose(found.time, expected.time, atol=1e-8)
    assert_same(replace(found, time=expected.time, clock_start=0.0), expected)
    assert not list(tmp_path.glob(".draft*"))


def test_a_long_file_is_widened_a_little_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(growing_file, "_COPYING_SECONDS", 0)
    monkeypatch.setattr(echoform.formats.source, "CHUNK_BYTES", 100_000)
    widths = [30] * 10 + [31] * 2 + [32] * 10
    file = GrowingFile(tmp_path / "a.h5", numbered_capture(0, 0), False)
    for step, width in enumerate(widths):
        file.append(numbered_capture(20 * step, 20, width))
        assert bool(list(tmp_path.glob(".draft*"))) == (10 <= step < 17)
    file.close()
    capture = echoform.read(tmp_path / "a.h5")
    assert capture.valid[:, :, 0, 0].sum(1).tolist() == np.repeat(widths, 20).tolist()
    np.testing.assert_array_equal(capture.csi[:, 0, 0, 0], np.arange(440) % 100)


def test_several_boards_and_nodes_share_one_clock(tmp_path):
    boards, port, sent = [Board(tmp_path / name) for name in "ab"], free_port(), []
    names = [*(board.path for board in boards), f"ruview:{port}"]
    with Recording(names, tmp_path / "take.h5") as recording:
        for n in range(90):
            sent.append(time.time())
            since = round((sent[-1] - sent[0]) * 1e6)
            boards[0].print(numbered_line(n, 77_000_000 + since))
            send(port, [ruview_datagram(buffer_of(n), 4, n)])
            if n >= 70:  # these two come late
                boards[1].print(numbered_line(n, 2**32 - 800_000 + since))
                send(port, [ruview_datagram(buffer_of(n), 9, n)])
            time.sleep(0.012)
        recording.holds(220)
    written = sorted(path.name for path in tmp_path.glob("*.h5"))
    assert written == ["take-1.h5", "take-2.h5", "take-3-node4.h5", "take-3-node9.h5"]
    captures = [echoform.read(tmp_path / name) for name in written]
    assert [len(capture) for capture in captures] == [90, 20, 90, 20]
    assert len({capture.clock_start for capture in captures}) == 1
    assert min(capture.time[0] for capture in captures) == 0
    for capture in captures:
        true = np.array(sent)[capture.fields["counter"].astype(int)]
        assert abs(np.median(capture.clock_start + capture.time - true)) < 0.05


@pytest.mark.parametrize(("unplugged", "by_id"), [(2, False), (2, True), (1, False)])
def test_boards_that_may_have_changed_ports_never_mix(
    tmp_path, impatient, monkeypatch, unplugged, by_id
):
    if by_id:
        monkeypatch.setattr(serial_port, "BY_ID", str(tmp_path))
    boards, may_be_swapped = [Board(tmp_path / name) for name in "ab"], unplugged > 1 and not by_id
    with Recording([board.path for board in boards], tmp_path / "take.h5") as recording:
        for board in boards:
            board.print(numbered_line(0))
        recording.holds(2)
        for board in boards[:unplugged]:
            board.unplug()
        wait_for(lambda: sum(recording.recorder.receiver.drops) == unplugged)
        for board in boards[:unplugged]:
            board.plug_in()
        wait_for(
            lambda: (
                boards[0].print(numbered_line(1), True)
                or recording.error
                or "is back" in "".join(recording.said)
            )
        )
    assert ("may now be the other board" in str(recording.error)) == may_be_swapped
    assert (len(echoform.read(tmp_path / "take-1.h5")) == 1) == may_be_swapped


def test_video_frames_keep_their_times_on_the_captures_clock(board, tmp_path):
    ticks = np.cumsum(np.random.default_rng(0).integers(20, 70, 200))  # a webcam in poor light
    with av.open(tmp_path / "webcam.mkv", "w") as film:
        stream = film.add_stream("ffv1", width=64, height=48, time_base=Fraction(1, 1000))
        for number, tick in enumerate(ticks):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64), number, "u1"), "gray")
            frame.pts, frame.time_base = int(tick), stream.time_base
            film.mux(stream.encode(frame))
    started, video = time.time(), str(tmp_path / "webcam.mkv")
    with Recording([board.path], tmp_path / "take.h5", video=video) as recording:
        opened = time.time()
        time.sleep(0.4)
        board.print(numbered_line(0))
        wait_for(lambda: recording.recorder.camera.frames > 20)
    with av.open(tmp_path / "take.mkv") as film:
        frames = [(f.time, f.to_ndarray(format="gray").mean()) for f in film.decode(video=0)]
        clock_start = float(film.metadata["ECHOFORM_CLOCK_START"])
    times, levels = np.array(frames).T
    first = round(np.median(levels - np.arange(len(levels))))
    began = times - (ticks[first:][: len(times)] - ticks[0]) / 1000
    assert first > 3 and times[0] < 0.08 and np.ptp(began) < 0.003
    assert started < clock_start + began[0] < opened + 0.2
    assert clock_start == echoform.read(tmp_path / "take.h5").clock_start


class Webcam:
    """Eighteen frames, 30 ms apart, on a clock that starts anew with each opening."""

    def __init__(self, then=int):
        self.openings, self._then = [], then

    def decode(self, video):
        self.openings.append(time.monotonic())
        time.sleep(0.15)  # the first frames wait for the opening to end
        for number in range(18):
            time.sleep(max(self.openings[-1] + 0.03 * number - time.monotonic(), 0))
            frame = av.VideoFrame(64, 48, "yuyv422")
            frame.pts, frame.time_base = 30 * number, Fraction(1, 1000)
            yield frame
        self._then()


def test_a_webcam_that_drops_is_opened_again_on_the_same_clock(tmp_path, monkeypatch):
    webcam, said, start = Webcam(), [], time.monotonic()
    monkeypatch.setattr(Camera, "_open", lambda _: nullcontext(webcam))
    with Camera("webcam", tmp_path / "a.mkv", said.append) as camera:
        camera.start_clock(start, 0.0)
        wait_for(lambda: camera.frames > 18)
    with av.open(tmp_path / "a.mkv") as film:
        times = [frame.time for frame in film.decode(video=0)]
    assert start + times[18] == pytest.approx(webcam.openings[1], abs=0.1)
    assert "dropped" in said[0] and "is back" in said[1]


def test_a_webcam_that_hangs_is_reported(board, tmp_path, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(Camera, "_open", lambda _: nullcontext(Webcam(released.wait)))
    monkeypatch.setattr("echoform.live.camera.SILENCE_SECONDS", 0.3)
    with Recording([board.path], tmp_path / "take.h5", video="webcam") as recording:
        board.print(numbered_line(0))
        wait_for(lambda: any("no frame for" in text for text in recording.said))
        released.set()


def test_a_replay_keeps_its_mark_and_stops_on_time(pair, pair_path, tmp_path, run):
    result = json.loads(run("record", pair_path, tmp_path / "a.h5", "--seconds", 0.3, "--json"))
    assert_same(echoform.read(tmp_path / "a.h5"), pair.take(pair.time < 0.3))
    assert result["captures"][0]["simulated"]


def test_no_source_is_replaced_by_its_own_recording(pair_path, tmp_path, run):
    own, film = tmp_path / "take-2.h5", tmp_path / "film.mkv"
    own.write_bytes(pair_path.read_bytes())
    film.write_text("precious")
    for arguments in (
        [pair_path, own, tmp_path / "take.h5"],
        [tmp_path, own],  # a take's folder
        [f"follow:{own}", own],
        [own, tmp_path / "film.h5", "--video", film],
    ):
        assert "a source itself" in run("record", *arguments, "--force", "--seconds", 0.1, status=2)
    assert own.read_bytes() == pair_path.read_bytes() and film.read_text() == "precious"


def test_refusals_lose_nothing(pair_path, tmp_path, run):
    for name in ("old.h5", "nodes-node2.h5", "film.mkv"):
        (tmp_path / name).write_text("precious")
    udp = f"ruview:{free_port()}"
    refusals = [
        ("exists already", udp, tmp_path / "old.h5"),
        ("exists already", udp, tmp_path / "nodes.h5"),
        ("exists already", udp, tmp_path / "film.h5", "--video", tmp_path / "none"),
        ("no video", udp, tmp_path / "new.h5", "--video", tmp_path / "none"),
        ("Name a .h5", udp, tmp_path / "new.npz"),
        ("a source itself", pair_path, pair_path, "--force"),
        ("needs a source", tmp_path / "new.h5"),
        ("cannot be opened", f"esp32:{tmp_path}/none", tmp_path / "old.h5", "--force"),
        ("this computer only", udp, tmp_path / "old.h5", "--force", "--seconds", 0.01),
    ]
    for message, *arguments in refusals:
        assert message in run("record", *arguments, status=2)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"] * 3
