"""After `kill -9` or a full disk, a recording opens as it is."""

import multiprocessing
import resource
import shutil
import subprocess
import sys
import time

import av
import numpy as np
import pytest
from capture_writers import WIFI_FILES
from live_rig import Board, Command, append_for_ever, numbered_line, run_command, wait_for

import echoform


@pytest.fixture(scope="module")
def processes():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["echoform.cli.record", "echoform.live.recorder", "av"])
    return context


def assert_numbered(capture, first):
    numbers = first + np.arange(len(capture))
    np.testing.assert_array_equal(capture.fields["counter"], numbers)
    np.testing.assert_allclose(capture.time, (numbers - first) / 100, atol=1e-3)
    return numbers


def test_twenty_killed_recorders_lose_under_a_second(processes, tmp_path):
    """They start in turn, and each is killed up to 1.3 s after its file has appeared."""
    lives, sent, running, killed = np.random.default_rng(0).integers(1, 14, 20), [], {}, {}
    while len(killed) < 20:
        assert len(sent) < 30_000
        if (n := len(running) + len(killed)) < 20 and len(running) < 3 and len(sent) % 30 == 0:
            board = Board(tmp_path / f"tty{n}")
            command = ["record", board.path, tmp_path / f"{n}.h5"]
            running[n] = board, processes.Process(target=run_command, args=[command], daemon=True)
            running[n][1].start()
        lines = b"".join(numbered_line(len(sent) + row) for row in range(10))
        sent += [time.monotonic()] * 10
        for n, (board, recorder) in list(running.items()):
            board.print(lines, may_drop=True)
            lives[n] -= (tmp_path / f"{n}.h5").exists()
            if not lives[n]:
                recorder.kill()
                killed[n] = sent[-1]
                recorder.join()
                assert recorder.exitcode == -9
                running.pop(n)[0].unplug()
        time.sleep(0.1)
    for n, moment in killed.items():
        capture = echoform.read(tmp_path / f"{n}.h5")
        numbers = assert_numbered(capture, int(capture.fields["counter"][0]))
        np.testing.assert_array_equal(capture.csi[:, 10, 0, 0], (numbers % 100 + 1) * (1 + 1j))
        assert moment - sent[numbers[-1]] < 1


def test_a_kill_in_the_middle_of_a_write_keeps_every_earlier_one(processes, tmp_path):
    for attempt, pause in enumerate(np.random.default_rng(0).uniform(0, 0.12, 25)):
        path, written = tmp_path / f"{attempt}.h5", processes.RawValue("q")
        writer = processes.Process(target=append_for_ever, args=[path, written], daemon=True)
        writer.start()
        wait_for(lambda written=written: written.value)
        time.sleep(pause)
        writer.kill()
        writer.join()
        capture = echoform.read(path)
        assert written.value <= len(capture) <= written.value + 50
        np.testing.assert_array_equal(capture.csi[:, 29, 2, 2], assert_numbered(capture, 0) % 100)
        assert capture.valid[:, :30].all() and capture.skipped["damaged line"] >= len(capture) - 50


def test_a_killed_recorder_leaves_its_video_too(processes, pair_path, tmp_path):
    with av.open(tmp_path / "webcam.mkv", "w") as film:
        stream = film.add_stream("ffv1", 25, width=64, height=48)
        for _ in range(500):
            film.mux(stream.encode(av.VideoFrame.from_ndarray(np.ones((48, 64), "u1"), "gray")))
    out, arguments = tmp_path / "take.h5", ["--video", tmp_path / "webcam.mkv"]
    recorder = processes.Process(target=run_command, args=[["record", pair_path, out, *arguments]])
    recorder.start()
    wait_for(out.exists)
    time.sleep(1.5)
    recorder.kill()
    killed = time.time()
    recorder.join()
    with av.open(tmp_path / "take.mkv") as film:
        *_, last = (frame.time for frame in film.decode(video=0))
    assert 0 < killed - (echoform.read(out).clock_start + last) < 1


@pytest.fixture(scope="module")
def log():
    file = WIFI_FILES["feitcsi"](500, 0)
    return file.data * 20, np.tile(file.csi, (20, 1, 1, 1))  # 18 MB of samples


def record_until_it_fails(log, out, prefix, **options):
    """Returns the message. The log comes slowly enough to be written in several steps."""
    with Command("record", "-", out, prefix=prefix, stdin=subprocess.PIPE, **options) as command:
        with pytest.raises(BrokenPipeError), command.process.stdin.buffer as pipe:
            for start in range(0, len(log), 300_000):
                pipe.write(log[start : start + 300_000])
                time.sleep(0.05 if start else 0.7)
        assert command.finish() == 2
    assert "Traceback" not in "".join(command.said) and "HDF5" not in "".join(command.said)
    return command.said[-1]


def assert_kept(path, message, csi):
    capture = echoform.read(path)
    assert len(capture) > 100 and f"Kept {len(capture):,} packets" in message
    np.testing.assert_array_equal(capture.csi, csi[: len(capture)])


SCRIPT = "import sys; from echoform.cli import main; {}; sys.exit(main())"
UNGUARDED = "from echoform.live import growing_file as g; g.RESERVE_BYTES = -2**40"


@pytest.mark.parametrize(("size", "change"), [("12m", "pass"), ("3m", UNGUARDED)])
def test_a_full_disk(log, tmp_path, size, change):
    """Unguarded, it is as if another program had taken the last of the room."""
    (disk := tmp_path / "disk").mkdir()
    mount = f'mount -t tmpfs -o size={size} disk "$0"'
    if not shutil.which("unshare") or subprocess.call(["unshare", "-rm", "sh", "-c", mount, disk]):
        pytest.skip("a small disk needs a mount namespace of its own")
    script = f'{mount}; "$@"; status=$?; cp "$0/a.h5" "$0/.."; exit $status'
    python = [sys.executable, "-c", SCRIPT.format(change)]
    prefix = ["unshare", "-rm", "sh", "-c", script, disk, *python]
    message = record_until_it_fails(log[0], disk / "a.h5", prefix)
    assert "No space left" in message
    assert_kept(tmp_path / "a.h5", message, log[1])


def test_a_limit_on_the_files_size(log, tmp_path):
    limit = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, (3_000_000,) * 2)"
    prefix = [sys.executable, "-c", SCRIPT.format(limit)]
    message = record_until_it_fails(log[0], tmp_path / "a.h5", prefix)
    assert "File too large" in message
    assert_kept(tmp_path / "a.h5", message, log[1])
