"""Stand-ins for radios, on pseudo-terminals and loopback sockets, and a browser."""

import itertools
import json
import os
import pty
import queue
import re
import shutil
import socket
import struct
import subprocess
import sys
import threading
import time
import tty
from contextlib import contextmanager, suppress

import numpy as np
from capture_writers import esp32_line

from echoform import WifiCapture
from echoform.joining import join
from echoform.live.growing_file import GrowingFile
from echoform.live.receiver import Receiver

PATIENCE = 60.0  # s; only a failing test waits this long
ECHOFORM = [sys.executable, "-c", "import sys; from echoform.cli import main; sys.exit(main())"]


def wait_for(condition):
    until = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < until, "it never happened"
        time.sleep(0.01)
    return result


def free_port():
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        return udp.getsockname()[1]


def send(port, datagrams):
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        for datagram in datagrams:
            udp.sendto(datagram, ("127.0.0.1", port))


def ruview_datagram(values, node, sequence, flags=0):
    header = (0xC5110001, node, 1, len(values) // 2, 2437, sequence, -48, -93, 0, flags)
    return struct.pack("<IBBHIIbbBB", *header) + np.asarray(values).astype(np.int8).tobytes()


def buffer_of(number, size=128):
    """An ESP32's buffer in which every used subcarrier holds a number from 1 to 100."""
    values = np.full((size // 128, 64, 2), number % 100 + 1)
    values[:, [0, *range(29, 36)]] = 0
    return values.ravel()


def wide_buffer(packet, subcarriers):
    """An ESP32's at 40 MHz: the legacy field, then the wide one from DC."""
    pairs = np.ones((192, 2))
    pairs[[0, 1, 2, 3, 4, 5, 32, *range(59, 66), *range(123, 134), 191]] = 0
    pairs[64 + subcarriers % 128] = np.column_stack([packet.imag, packet.real])
    return pairs.ravel()


def numbered_line(number, clock_us=None, size=128, **options):
    clock_us = 10_000 * number if clock_us is None else clock_us
    return esp32_line(buffer_of(number, size), clock_us, number=number, **options)


class Board:
    """A serial device at `path`, which can be unplugged and plugged in again."""

    def __init__(self, path):
        self.path = path
        self.plug_in()

    def plug_in(self):
        self._master, self._slave = pty.openpty()
        tty.setraw(self._slave)
        self.path.symlink_to(os.ttyname(self._slave))

    def unplug(self):
        self.path.unlink()
        os.close(self._master)
        os.close(self._slave)

    def print(self, data, may_drop=False):
        """A real board does not wait for a port that nobody has opened yet."""
        os.set_blocking(self._master, not may_drop)
        with suppress(BlockingIOError):
            while data:
                data = data[os.write(self._master, data) :]


class Listener:
    """A source that is being received, and what has been said about it."""

    def __init__(self, receiver, said):
        self.receiver, self.said, self._pieces = receiver, said, []

    def capture(self, rows):
        def has_enough():
            self._pieces += [piece.capture for _, piece in self.receiver.take()]
            return sum(map(len, self._pieces)) >= rows

        wait_for(has_enough)
        return join(self._pieces)

    def hears(self, words):
        return wait_for(lambda: [text for text in self.said if words in text])[0]


@contextmanager
def listening(source):
    said = []
    with Receiver([source], said.append) as receiver:
        yield Listener(receiver, said)


class Command:
    """echoform in a process of its own."""

    def __init__(self, *arguments, prefix=ECHOFORM, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([*prefix, *map(str, arguments)], **pipes | options)
        self.said, self._lines = [], queue.Queue()
        self._readers = [self._read(self.process.stderr, self.said.append)]
        if self.process.stdout:
            self._readers.append(self._read(self.process.stdout, self._lines.put))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()

    def says(self, pattern):
        return wait_for(lambda: re.search(pattern, "".join(self.said)))[0]

    @property
    def address(self):
        return self.says(r"http://\S+/")

    def line(self):
        return json.loads(self._lines.get(timeout=PATIENCE))

    def finish(self):
        status = self.process.wait(PATIENCE)
        for reader in self._readers:
            reader.join()
        return status

    def _read(self, stream, keep):
        def read():
            with stream:
                for line in stream:
                    keep(line)

        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        return reader


def find_browser():
    paths = shutil.which("chromium"), shutil.which("chromedriver")
    return paths if all(paths) else None


def open_browser():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location, driver = find_browser()
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync window-size=1360,900"
    for flag in [*flags.split(), *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def run_command(arguments):
    """For a process of `multiprocessing`, which starts much faster than a `Command`."""
    from echoform.cli import main

    sys.exit(main(list(map(str, arguments))))


def numbered_capture(start, count, subcarriers=30):
    """Packet n holds n % 100 everywhere, and stands at n / 100 s."""
    numbers = np.arange(start, start + count)
    csi = np.broadcast_to(numbers[:, None, None, None] % 100, (count, subcarriers, 3, 3))
    fields = {"counter": numbers}
    skipped = {"damaged line": start}
    return WifiCapture(
        csi.astype("c8"), numbers / 100, np.arange(subcarriers), skipped=skipped, fields=fields
    )


def append_for_ever(path, written):
    """Flat out, and with more subcarriers now and then, so that a kill lands inside a write."""
    file = GrowingFile(path, numbered_capture(0, 50), force=False)
    for step in itertools.count(1):
        file.append(numbered_capture(50 * step, 50, 30 + min(step // 4, 3)))
        written.value = 50 * (step + 1)
