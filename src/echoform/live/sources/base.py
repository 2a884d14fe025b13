"""What every source is."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

from echoform.capture import Capture
from echoform.formats.packets import Batch
from echoform.formats.stream import PacketStream
from echoform.joining import join

# Parsing costs the same for one packet as for dozens, so sources gather them for a moment.
GATHER_SECONDS = 0.004
IDLE_SECONDS = 0.02  # of silence, after which no packet is held back for the next one


@dataclass(frozen=True)
class Piece:
    capture: Capture  # at least one row; its axes hold those of the source's earlier pieces
    arrival: float  # when the last row came, by `time.monotonic`
    node: str = ""  # the receiver, where a source has several


Pieces = Generator[Piece | None]


def joined(pieces: list[Piece]) -> dict[str, Capture]:
    """By receiver."""
    names = dict.fromkeys(piece.node for piece in pieces)
    return {name: join([p.capture for p in pieces if p.node == name]) for name in names}


class LiveSource(ABC):
    name = ""  # as the user spelt it
    file: Path | None = None  # that it reads
    advice = ""  # for when nothing comes
    is_device = True  # it sends in real time; a file or a pipe may be faster, and can wait
    is_host_timed = False  # `clock_start + time` is already `time.monotonic`
    receivers = 1  # that it is known to have before it is opened
    has_nodes = False  # its transmitters stand for receivers, which are recorded apart

    @abstractmethod
    def connect(self) -> Pieces:
        """None once it is open, then pieces, and None whenever it has waited in vain.

        It raises an `OSError` when the source drops, and can then be called again.
        """

    def why_nothing(self) -> str:
        return self.advice

    def skipped(self) -> dict[str, int]:
        """The records left out so far, if there may be more than the last piece has counted."""
        return {}


class ParsingSource(LiveSource):
    stream: PacketStream | None = None

    def piece(self, batch: Batch, arrival: float) -> Piece | None:
        capture = self.stream.capture(batch) if self.stream else None
        return None if capture is None else Piece(capture, arrival)

    def why_nothing(self) -> str:
        return (self.stream and self.stream.why_nothing()) or self.advice

    def skipped(self) -> dict[str, int]:
        return dict(self.stream.parser.skipped) if self.stream else {}
