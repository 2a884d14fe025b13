"""Every source, over real pseudo-terminals, pipes and loopback sockets."""

import os
import socket
import termios
import threading
import time

import numpy as np
import pytest
from capture_writers import (
    MAC,
    WIFI_FILES,
    nexmon_datagram,
    noise,
    ruview_line,
)
from live_rig import (
    buffer_of,
    free_port,
    listening,
    numbered_capture,
    numbered_line,
    ruview_datagram,
    send,
    wait_for,
)

import echoform
from echoform import EchoformError
from echoform.formats.nexmon import NexmonParser
from echoform.formats.source import as_source
from echoform.live import receiver
from echoform.live.sources import open_source
from echoform.live.sources.replay import ReplaySource
from echoform.options import ReadOptions

OTHER_MAC = "02:00:00:00:00:02"


@pytest.mark.parametrize("dialect", ["tool", "esp-csi", "c6", "radar-base64"])
def test_a_serial_port_gives_what_its_log_would(board, dialect):
    file = WIFI_FILES[f"esp32 {dialect}"](20, 0)
    data = b"rst:0x1 (POWERON_RESET)\r\n\xff\x00\xfe\n" + file.data.replace(b"\n", b"\r\n")
    with listening(open_source(str(board.path))) as listener:
        for start in range(0, len(data), 777):
            board.print(data[start : start + 777])
            time.sleep(0.005)
        capture = listener.capture(20)
    np.testing.assert_array_equal(capture.csi, file.csi)
    np.testing.assert_allclose(capture.time, np.arange(20) / 100)
    assert not capture.simulated


def test_an_unplugged_board_is_reported_and_reconnected(board, impatient):
    with listening(open_source(f"esp32:{board.path},baud=115200")) as listener:
        board.print(numbered_line(0))
        listener.capture(1)
        board.unplug()
        listener.hears("dropped")
        board.plug_in()
        listener.hears("no packet for")
        board.print(numbered_line(1))
        assert listener.capture(2).fields["counter"].tolist() == [0, 1]
        listener.hears("is back")
    assert listener.receiver.drops == [1]


def test_a_board_that_fails_while_it_is_set_up_is_tried_again(board, impatient, monkeypatch):
    def fail_once(*arguments):
        monkeypatch.setattr(termios, "tcflush", flush)
        raise termios.error(5, "Input/output error")

    flush = termios.tcflush
    with listening(open_source(str(board.path))) as listener:
        monkeypatch.setattr(termios, "tcflush", fail_once)
        board.unplug()
        board.plug_in()
        wait_for(lambda: termios.tcflush is flush)
        wait_for(lambda: board.print(numbered_line(1), True) or listener.receiver.take())


def test_silence_is_explained(board, impatient):
    with listening(open_source(str(board.path), choice={"transmitter": OTHER_MAC})) as listener:
        board.print(numbered_line(0))
        assert MAC in listener.hears("no packet has transmitter")
        board.print(numbered_line(1) + numbered_line(2, size=256, mac=OTHER_MAC))
        capture = listener.capture(1)
    assert capture.transmitter.tolist() == [OTHER_MAC] and capture.time.tolist() == [0.02]


def test_a_port_has_one_reader(board):
    with (
        listening(open_source(str(board.path))),
        pytest.raises(EchoformError, match="no other program"),
        listening(open_source(str(board.path))),
    ):
        pass


def nexmon_packets(count):
    csi = noise((count, 64, 2, 2), 255)
    return csi, [
        nexmon_datagram(packet[:, core, stream], "bcm4339", number, core, stream)
        for number, packet in enumerate(csi)
        for core, stream in np.ndindex(2, 2)
    ]


def test_nexmon_datagrams_become_packets_at_their_arrival():
    port, (csi, datagrams) = free_port(), nexmon_packets(10)
    with listening(open_source(f"nexmon:{port}")) as listener:
        before = time.monotonic()
        send(port, [b"", b"something else", *datagrams[:20]])
        between = time.monotonic()
        send(port, datagrams[20:])
        capture = listener.capture(10)
    np.testing.assert_array_equal(capture.csi, csi)
    arrival = capture.clock_start + capture.time
    assert before - 0.05 < arrival[0] < between + 0.05 and between - 0.05 < arrival[5]
    assert capture.skipped == {"frame of other traffic than CSI": 2}


@pytest.mark.parametrize("step", [1, 3, 7])
def test_a_nexmon_packet_is_not_split_between_reads(step):
    parser, stamped = NexmonParser(), list(enumerate(nexmon_packets(6)[1]))
    batches = [parser.feed_datagrams(stamped[at : at + step]) for at in range(0, 24, step)]
    batches.append(parser.feed_datagrams([], last=True))
    assert np.concatenate([batch.clock for batch in batches]).tolist() == list(range(0, 24, 4))


def test_ruview_datagrams_give_what_its_recording_would(tmp_path):
    buffers = [buffer_of(n, size) for n, size in enumerate([128, 256, 128, 384])]
    (tmp_path / "log").write_bytes(b"".join(ruview_line(b, n, 3) for n, b in enumerate(buffers)))
    good, port = [ruview_datagram(b, 3, n) for n, b in enumerate(buffers)], free_port()
    with listening(open_source(f"ruview:127.0.0.1:{port}")) as listener:
        send(port, [b"\x02\x00\x11\xc5" + bytes(28), good[0][:-1], good[0][:9], *good])
        send(port, [ruview_datagram(buffers[0], 3, 4, flags=0x20)])
        capture = listener.capture(5)
    recorded = echoform.read(tmp_path / "log")
    np.testing.assert_array_equal(capture.csi[:4], recorded.csi)
    np.testing.assert_array_equal(capture.valid[:4], recorded.valid)
    assert capture.subcarriers[capture.valid[0, :, 0, 0] & ~capture.valid[4, :, 0, 0]] == [1]
    assert capture.radio.carrier == 2437e6 and set(capture.transmitter) == {"node3"}
    assert capture.fields["rssi_dbm"][0] == -48 and sum(capture.skipped.values()) == 3


def test_feitcsi_is_started_asked_again_and_stopped(impatient):
    file, port = WIFI_FILES["feitcsi"](4, 0), free_port()
    source = open_source(f"feitcsi:{port},frequency=5180,format=HT")
    with socket.socket(type=socket.SOCK_DGRAM) as tool:
        with listening(source) as listener:
            listener.hears("dropped")  # the tool is not running yet
            tool.bind(("127.0.0.1", port))
            tool.settimeout(30)
            while (request := tool.recvfrom(1024))[0] == b"stop":
                pass
            assert request[0] == b"feitcsi --mode measure --frequency 5180 --format HT"
            for record in file.records:
                tool.sendto(record, request[1])
            np.testing.assert_array_equal(listener.capture(4).csi, file.csi)
        assert tool.recv(1024) == b"stop"


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("nexmon", ("127.0.0.1", 5500)),
        ("ruview:", ("127.0.0.1", 5005)),
        ("feitcsi,format=HT", ("127.0.0.1", 8008)),
        ("ruview:6000", ("127.0.0.1", 6000)),
        ("nexmon:0.0.0.0", ("0.0.0.0", 5500)),
        ("nexmon:[::1]:9", ("::1", 9)),
        ("feitcsi:localhost:81", ("localhost", 81)),
    ],
)
def test_the_address_is_loopback_unless_one_is_named(name, address):
    assert open_source(name).address == address  # nothing is opened


@pytest.mark.parametrize(
    "name",
    ["", "missing.dat", "esp32", "esp32:p,baud=x", "nexmon:99999", "nexmon,a=b", "feitcsi,a=b c"],
)
def test_a_misspelt_source_is_refused_with_the_spellings(name):
    with pytest.raises(EchoformError, match="esp32:PORT"):
        open_source(name)


@pytest.mark.parametrize(
    "name", ["intel5300 with frames", "atheros big-endian marked", "nexmon bcm4358 pcapng"]
)
def test_a_pipe_gives_its_last_packet_without_waiting_for_another(tmp_path, name):
    file = WIFI_FILES[name](6, 0)
    os.mkfifo(tmp_path / "pipe")
    with (
        listening(open_source(str(tmp_path / "pipe"))) as listener,
        (tmp_path / "pipe").open("wb", buffering=0) as pipe,
    ):
        pipe.write(file.data[:40])
        time.sleep(0.05)
        pipe.write(file.data[40:])
        np.testing.assert_array_equal(listener.capture(6).csi, file.csi)


def test_a_pipe_of_something_else_is_refused(tmp_path, run):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[b"hello\n" * 99]).start()
    assert "known format" in run("record", tmp_path / "pipe", tmp_path / "a.h5", status=2)
    assert not (tmp_path / "a.h5").exists()


def test_a_followed_file_may_come_late_grow_and_be_replaced(tmp_path, impatient):
    log, file = tmp_path / "log.dat", WIFI_FILES["intel5300"](9, 0)
    with listening(open_source(f"follow:{log}")) as listener:
        listener.hears("no such file")
        with log.open("wb", buffering=0) as logger:
            logger.write(b"".join(file.records[:3]) + file.records[3][:50])
            listener.capture(3)
            logger.write(file.records[3][50:] + file.records[4])
            listener.capture(5)
        log.write_bytes(b"".join(file.records[5:7]))
        listener.capture(7)
        (tmp_path / "new").write_bytes(b"".join(file.records[7:]))
        (tmp_path / "new").replace(log)
        np.testing.assert_array_equal(listener.capture(9).csi, file.csi)
        listener.hears("emptied, replaced")


@pytest.mark.parametrize("from_now", [False, True])
def test_a_followed_file_is_read_from_its_start_or_from_now(tmp_path, from_now):
    log, file = tmp_path / "log.dat", WIFI_FILES["atheros"](8, 0)
    log.write_bytes(b"".join(file.records[:5]))
    expected = file.csi[5 * from_now :]
    with listening(open_source(f"follow:{log}", from_now=from_now)) as listener:
        with log.open("ab") as logger:
            logger.write(b"".join(file.records[5:]))
        np.testing.assert_array_equal(listener.capture(len(expected)).csi, expected)


def test_a_source_waits_while_too_many_bytes_are_not_taken(monkeypatch):
    capture = numbered_capture(0, 200)
    monkeypatch.setattr(receiver, "_MOST_BYTES", capture.csi.nbytes // 4)
    with listening(ReplaySource(as_source(capture), speed=np.inf)) as listener:
        time.sleep(0.2)
        held = sum(len(piece.capture) for _, piece in listener.receiver.take())
        assert held < 50 + 22  # and one piece
        assert listener.capture(200 - held).fields["counter"].tolist() == list(range(held, 200))


def test_a_replay_is_never_ahead_of_the_capture(tmp_path):
    (tmp_path / "log").write_bytes(WIFI_FILES["intel5300"](40, 0).data)
    source, start = open_source(str(tmp_path / "log"), ReadOptions(carrier=5.2e9)), time.monotonic()
    pieces = [(piece.capture, time.monotonic()) for piece in source.connect() if piece]
    assert all(now - start >= capture.time[-1] for capture, now in pieces)
    assert sum(len(capture) for capture, _ in pieces) == 40
    assert pieces[0][0].radio.carrier == 5.2e9
