"""Nexmon, RuView and FeitCSI over UDP."""

import select
import socket
import struct
import sys
import time
from collections.abc import Mapping
from contextlib import suppress

from echoform.formats.packets import DatagramParser
from echoform.formats.stream import PacketStream
from echoform.live.sources.base import GATHER_SECONDS, IDLE_SECONDS, ParsingSource, Pieces

_BUFFER_BYTES = 8 << 20  # the system may grant less
_LARGEST_DATAGRAM, _MOST_AT_ONCE = 65535, 1024
_SO_TIMESTAMP, _TIMEVAL = 29, struct.Struct("ll")  # Linux's; Python has no names for them
_FEITCSI_SILENCE = 5.0  # s, after which it is asked again


class UdpSource(ParsingSource):
    """Listens. These datagrams hold no clock, so a packet's time is that of its arrival."""

    is_host_timed = True

    def __init__(self, host: str, port: int, parser: DatagramParser, choice: Mapping[str, object]):
        self.address, self._parser = (host, port), parser
        self.stream = PacketStream(parser, choice)
        self.has_nodes = parser.FORMAT == "ruview"
        self.advice = f"Check that the sender aims at {host}:{port}, and the firewall."
        if host == "127.0.0.1":
            self.advice = (
                "It listens to this computer only. To hear the network, name an address: "
                f"{parser.FORMAT}:0.0.0.0:{port}."
            )

    def connect(self) -> Pieces:
        udp, address = self._socket()
        with udp:
            udp.bind(address)
            yield from self._listen(udp, float("inf"))

    def _socket(self) -> tuple[socket.socket, tuple[object, ...]]:
        family, *_, address = socket.getaddrinfo(*self.address, type=socket.SOCK_DGRAM)[0]
        udp = socket.socket(family, socket.SOCK_DGRAM)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        if sys.platform == "linux":
            udp.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
        return udp, address

    def _listen(self, udp: socket.socket, longest_silence: float) -> Pieces:
        yield None
        heard, newest, is_settled = time.monotonic(), 0, True
        while time.monotonic() - heard < longest_silence:
            datagrams: list[tuple[int, bytes]] = []
            wait, until = IDLE_SECONDS, None
            while len(datagrams) < _MOST_AT_ONCE and select.select([udp], [], [], wait)[0]:
                arrival, payload = _receive(udp)
                newest = max(newest, arrival)  # setting the computer's clock must not reorder them
                datagrams.append((newest, payload))
                until = until or time.monotonic() + GATHER_SECONDS
                wait, heard = max(until - time.monotonic(), 0), newest / 1e9
            if datagrams or not is_settled:
                is_settled = not datagrams
                yield self.piece(self._parser.feed_datagrams(datagrams, last=is_settled), heard)
            else:
                yield None
        raise TimeoutError(f"no answer for {longest_silence:g} s")


class FeitCsiSource(UdpSource):
    """`feitcsi --udp-socket` takes a command line, and sends records to whoever gave it."""

    is_host_timed = False

    def __init__(
        self,
        host: str,
        port: int,
        parser: DatagramParser,
        choice: Mapping[str, object],
        settings: Mapping[str, str],
    ):
        super().__init__(host, port, parser, choice)
        options = (f"--{name} {value}" for name, value in {"mode": "measure", **settings}.items())
        self._command = " ".join(["feitcsi", *options]).encode()
        self.advice = f"Check that `feitcsi --udp-socket` runs on {host}, and hears packets."

    def connect(self) -> Pieces:
        udp, address = self._socket()
        with udp:
            udp.connect(address)  # from now on, nobody else is heard
            udp.send(self._command)
            try:
                yield from self._listen(udp, _FEITCSI_SILENCE)
            finally:
                with suppress(OSError):
                    udp.send(b"stop")


def _receive(udp: socket.socket) -> tuple[int, bytes]:
    """A datagram, and when it came by `time.monotonic_ns`."""
    if sys.platform != "linux":
        payload = udp.recv(_LARGEST_DATAGRAM)
        return time.monotonic_ns(), payload
    # The kernel's stamp does not depend on when this thread gets its turn.
    payload, ((*_, stamp),), *_ = udp.recvmsg(_LARGEST_DATAGRAM, socket.CMSG_SPACE(_TIMEVAL.size))
    seconds, microseconds = _TIMEVAL.unpack(stamp)
    age = time.time_ns() - seconds * 10**9 - microseconds * 1000
    return time.monotonic_ns() - max(age, 0), payload
