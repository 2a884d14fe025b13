"""How each receiver of a session is doing, and the signal of one that is sending."""

import time
from collections import defaultdict

from echoform.capture import Capture
from echoform.live.meter import Meter
from echoform.live.monitor import Monitor
from echoform.live.sources.base import Piece, joined

SILENCE_SECONDS = 1.0


class Health:
    def __init__(self) -> None:
        self.latest: dict[str, Piece] = {}  # of each receiver
        self.shown = ""  # the receiver whose signal, motion, rate and loss stand for all
        self.monitor = Monitor()
        self._meters: defaultdict[str, Meter] = defaultdict(Meter)
        self._unmeasured: list[Piece] = []

    @property
    def like(self) -> Capture | None:
        """The shown receiver's last piece, for its radio."""
        return self.latest[self.shown].capture if self.latest else None

    def note(self, pieces: list[Piece]) -> None:
        """This is cheap. The work waits for `measure`."""
        self._unmeasured += pieces
        self.latest |= {piece.node: piece for piece in pieces}
        shown = self.latest.get(self.shown)
        if not shown or pieces[-1].arrival - shown.arrival > SILENCE_SECONDS:
            self.shown, self.monitor = pieces[0].node, Monitor()

    def measure(self) -> None:
        pieces, self._unmeasured = self._unmeasured, []
        for name, capture in joined(pieces).items():
            self._meters[name].add(capture, self.latest[name].arrival)
            if name == self.shown:
                self.monitor.add(capture)

    def reception(self, name: str) -> dict[str, float | None]:
        meter = self._meters[name]
        return {"rate": rounded(meter.rate(time.monotonic()), 1), "loss": rounded(meter.loss, 4)}


def rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(float(value), digits)
