"""From the name of a source, such as `esp32:/dev/ttyUSB0`, to the source."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from echoform.errors import EchoformError
from echoform.formats import open_chosen
from echoform.formats.esp32 import Esp32Parser
from echoform.formats.feitcsi import FeitCsiParser
from echoform.formats.nexmon import NexmonParser
from echoform.formats.ruview import RuViewParser
from echoform.formats.stream import PacketStream
from echoform.live.sources.base import LiveSource, Piece
from echoform.live.sources.logs import FollowedSource, PipeSource
from echoform.live.sources.replay import ReplaySource
from echoform.live.sources.serial_port import DEFAULT_BAUD, SerialSource
from echoform.live.sources.udp import FeitCsiSource, UdpSource
from echoform.options import ReadOptions

__all__ = ["LiveSource", "Piece", "open_source", "refuse_repeats"]

LOOPBACK = "127.0.0.1"
_PORTS = {"nexmon": 5500, "ruview": 5005, "feitcsi": 8008}
_KINDS = ("esp32", *_PORTS, "follow", "infineon")
_SPELLINGS = (
    "A source is a capture's path, esp32:PORT[,baud=N], nexmon[:HOST][:PORT], "
    "ruview[:HOST][:PORT], feitcsi[:HOST][:PORT][,NAME=VALUE...], infineon[:UUID], follow:FILE, "
    "or - for standard input."
)
_ADDRESS = re.compile(
    r"(?:(?:\[([0-9a-fA-F:.]+)\]|(?!\d+$)([\w-]{1,63}(?:\.[\w-]{1,63})*))(?::|$))?(\d{1,5})?",
    re.ASCII,
)


def open_source(
    name: str,
    options: ReadOptions | None = None,
    choice: Mapping[str, Any] | None = None,
    *,
    speed: float = 1.0,
    from_now: bool = True,
) -> LiveSource:
    """Nothing is connected yet.

    `choice` holds the arguments of `WifiCapture.select`, and `speed` is that of a replay. With
    `from_now`, what a followed file holds already is passed over.
    """
    options, choice = options or ReadOptions(), choice or {}
    kind, path = re.split("[:,]", name)[0], Path(name)
    source: LiveSource
    if name == "-" or path.is_fifo():
        source = PipeSource(None if name == "-" else path, options, choice)
    elif path.is_char_device():
        source = SerialSource(name, DEFAULT_BAUD, PacketStream(Esp32Parser(options), choice))
    elif kind == "follow" and (file := name.partition(":")[2]):
        path = Path(file).expanduser()
        source = FollowedSource(path, options, choice, from_now)
    elif kind in _KINDS:
        source = _device(name, options, choice)
    elif name and path.exists():
        path = _capture_in(path)
        source = ReplaySource(open_chosen(path, options, choice), speed)
    else:
        raise EchoformError("there is no such file or source", _SPELLINGS, name)
    if speed != 1 and not isinstance(source, ReplaySource):
        raise EchoformError("only a capture that is replayed has a speed", "Leave out --speed.")
    source.name = "standard input" if name == "-" else name
    source.file = path if path.is_file() else None
    return source


def refuse_repeats(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise EchoformError("a source is named twice", "Name each one once.")


def _capture_in(path: Path) -> Path:
    if not path.is_dir():
        return path
    from echoform.learn.takes import capture_at  # slow to import

    return capture_at(path)


def _device(name: str, options: ReadOptions, choice: Mapping[str, Any]) -> LiveSource:
    head, *pairs = name.split(",")
    kind, _, place = head.partition(":")
    settings = dict(pair.partition("=")[::2] for pair in pairs)
    allowed = {"esp32": r"baud=[1-9]\d{0,8}", "feitcsi": r"[a-z][a-z-]*=[\w.:+-]+"}.get(kind)
    if unknown := [pair for pair in pairs if not (allowed and re.fullmatch(allowed, pair))]:
        raise EchoformError(f"{unknown[0]!r} is not a setting of {kind}", _SPELLINGS, name)
    if kind == "infineon":
        if any(value is not None for value in choice.values()):
            raise EchoformError("it is a radar", "Only WiFi packets can be chosen among.", name)
        from echoform.live.sources.infineon import InfineonSource  # slow to import

        return InfineonSource(place or None, options.config)
    if kind == "esp32" and place:
        baud = int(settings.get("baud", DEFAULT_BAUD))
        return SerialSource(place, baud, PacketStream(Esp32Parser(options), choice))
    address = _ADDRESS.fullmatch(place)
    if kind not in _PORTS or not address or not 0 < int(address[3] or 1) < 2**16:
        raise EchoformError("it does not name a port, an address or a file", _SPELLINGS, name)
    host, port = address[1] or address[2] or LOOPBACK, int(address[3] or _PORTS[kind])
    if kind == "feitcsi":
        return FeitCsiSource(host, port, FeitCsiParser(options), choice, settings)
    parser = NexmonParser(options) if kind == "nexmon" else RuViewParser(options)
    return UdpSource(host, port, parser, choice)
