"""An ESP32 that prints CSI to a serial port."""

import sys
import time

import serial

from echoform.errors import EchoformError
from echoform.formats.stream import PacketStream
from echoform.live.sources.base import GATHER_SECONDS, IDLE_SECONDS, ParsingSource, Pieces

DEFAULT_BAUD = 921_600
BY_ID = "/dev/serial/by-id/"  # elsewhere, a port goes to whichever board is plugged in next
_MOST_BYTES = 1 << 16  # parsed at once
_INSIDE_A_LINE = b'0123456789abcdef:.,- "[]'

if sys.platform == "win32":
    _TerminalError = serial.SerialException
else:
    from termios import error as _TerminalError  # no OSError, and pyserial lets it through


class SerialSource(ParsingSource):
    stream: PacketStream

    def __init__(self, port: str, baud: int, stream: PacketStream):
        self._port, self._baud, self.stream = port, baud, stream
        self.keeps_its_board = port.startswith(BY_ID)
        self.advice = (
            f"Check that the firmware prints CSI_DATA lines at {baud} baud, "
            "and that its sender is on."
        )

    def connect(self) -> Pieces:
        parser = self.stream.parser
        try:
            # Two readers of one port would each get a part of every line.
            port = serial.Serial(self._port, self._baud, timeout=IDLE_SECONDS, exclusive=True)
        except (ValueError, OverflowError) as error:
            raise EchoformError(str(error), "Give the firmware's baud rate.", self.name) from None
        except _TerminalError as error:  # the board went away again while it was being set up
            raise OSError(*error.args) from None
        with port:
            yield None
            is_opening = True
            try:
                while True:
                    data = port.read(1)
                    while (waiting := port.in_waiting) and len(data) < _MOST_BYTES:
                        data += port.read(waiting)
                    arrival = time.monotonic()
                    if is_opening:  # the line that was under way is no damage
                        data = data.lstrip(_INSIDE_A_LINE)
                        is_opening = not data
                    yield self.piece(parser.feed(data), arrival) if data else None
                    if data and len(data) < _MOST_BYTES:
                        time.sleep(GATHER_SECONDS)
            except OSError:
                yield self.piece(parser.feed(b"", last=True), time.monotonic())
                raise
