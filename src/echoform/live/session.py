"""Running a task on sources without ever falling behind them."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from threading import Event
from typing import Any

from echoform.capture import Capture
from echoform.errors import EchoformError, MismatchError
from echoform.joining import join
from echoform.live.meter import Meter
from echoform.live.monitor import Monitor
from echoform.live.receiver import Receiver, Tell
from echoform.live.shared_clock import SharedClock
from echoform.live.sources import LiveSource, Piece
from echoform.live.tasks.base import NO_SIGNAL, OK, WAITING, Task

STALE_SECONDS = 0.25  # since a frame's last packet came; an older one is dropped
_FRESH_SECONDS = 0.05  # of packets that a model sees when it is too slow for all
_LONGEST_CATCHING_UP = 5.0  # s of packets that the model still sees
_SILENCE_SECONDS = 1.0
_MEASURING_SECONDS = 0.1
_PIECES_AHEAD = 2  # that are read from a file or a pipe, which can wait

Line = dict[str, Any]


class Session:
    def __init__(
        self,
        sources: LiveSource | Sequence[LiveSource],
        task: Task,
        tell: Tell,
        every_frame: bool = False,
        on_measure: Callable[["Session"], object] = id,
    ):
        """With `every_frame` nothing is dropped, and a file or a pipe waits instead."""
        self._sources = sources = [sources] if isinstance(sources, LiveSource) else sources
        self.name = ", ".join(source.name for source in sources)
        self.task, self._every_frame, self._on_measure = task, every_frame, on_measure
        if sum(source.receivers for source in sources) > 1 and not task.TAKES_SEVERAL:
            raise MismatchError(f"{task.NAME} takes one receiver", "Name one source.", self.name)
        can_wait = len(sources) == 1 and not sources[0].is_device
        if every_frame and not can_wait:
            raise EchoformError("a radio cannot wait", "Leave out --every-frame.", self.name)
        self._receiver = Receiver(sources, tell, _PIECES_AHEAD if can_wait else None)
        self._clock, self.monitor = SharedClock(sources), Monitor()
        self._meters: defaultdict[str, Meter] = defaultdict(Meter)
        self._latest: dict[str, Piece] = {}  # of each receiver
        self.shown = ""  # the receiver whose signal, motion, rate and loss stand for all
        self._statuses: Mapping[str, str] = {}
        self.like: Capture | None = None  # the last piece, for its radio
        self.delay: float | None = None  # s, of the last frame
        self.dropped_frames = self.dropped_rows = 0
        self._unmeasured: list[Piece] = []
        self._heard = self._measured = self._spoke = -math.inf
        self._debt = 0.0  # s that the model has lost while it was catching up

    def lines(self, stop: Event, seconds: float = math.inf) -> Generator[Line, None, None]:
        """One a frame, and one a second while the source is silent."""
        with self._receiver as receiver:
            self._heard = self._measured = self._spoke = started = time.monotonic()
            while not (stop.is_set() or time.monotonic() - started > seconds):
                has_ended = receiver.has_ended
                if pieces := self._clock(receiver.take(), has_ended):
                    self._note(pieces)
                    yield from self._answer(pieces)
                elif has_ended:
                    if self.like is not None:
                        end = Piece(self.like.take(slice(0)), self._heard, self.shown)
                        yield from self._answer([end], True)
                    break
                if not (pieces and self._is_stale(self._heard)):
                    yield from self._fill_silence()
                if time.monotonic() // _MEASURING_SECONDS > self._measured // _MEASURING_SECONDS:
                    self._measure()
        if self.like is None:
            raise EchoformError("no packet came", self._sources[0].why_nothing(), self.name)

    @property
    def is_silent(self) -> bool:
        return self.like is None or time.monotonic() - self._heard > _SILENCE_SECONDS

    def health(self) -> dict[str, Any]:
        several = {
            name: {"status": self._status_of(name)} | self._reception(name)
            for name in sorted(self._latest)
            if len(self._latest) > 1
        }
        return {
            "motion": _rounded(self.monitor.motion, 3),
            **self._reception(self.shown),
            **({"receivers": several} if several else {}),
            "delay": _rounded(self.delay, 4),
            "dropped_frames": self.dropped_frames,
            "dropped_packets": self.dropped_rows,
            "simulated": self.like is not None and self.like.simulated,
            "unvalidated": self.task.unvalidated,
        }

    def _reception(self, name: str) -> dict[str, float | None]:
        meter = self._meters[name]
        return {"rate": _rounded(meter.rate(time.monotonic()), 1), "loss": _rounded(meter.loss, 4)}

    def _status_of(self, name: str) -> str:
        if self._is_stale(self._latest[name].arrival, _SILENCE_SECONDS):
            return NO_SIGNAL
        if self.task.NAME is None:
            return OK
        return self._statuses.get(name, "not used" if self._statuses else WAITING)

    def _note(self, pieces: list[Piece]) -> None:
        self._unmeasured += pieces
        self._latest |= {piece.node: piece for piece in pieces}
        shown = self._latest.get(self.shown)
        if not shown or pieces[-1].arrival - shown.arrival > _SILENCE_SECONDS:
            self.shown, self.monitor = pieces[0].node, Monitor()
        self.like = self._latest[self.shown].capture

    def _is_stale(self, arrival: float, seconds: float = STALE_SECONDS) -> bool:
        return not self._every_frame and time.monotonic() - arrival > seconds

    def _answer(self, pieces: list[Piece], last: bool = False) -> Iterator[Line]:
        """The model still sees stale packets, unless they are what it is too slow for."""
        is_behind, began = self._is_stale(pieces[0].arrival), time.monotonic()
        has_present = last or not self._is_stale(pieces[-1].arrival)
        self._debt *= is_behind
        oldest = _FRESH_SECONDS if self._debt > STALE_SECONDS else _LONGEST_CATCHING_UP
        droppable = pieces[:-1] if has_present else pieces
        first = sum(self._is_stale(piece.arrival, oldest) for piece in droppable)
        self.dropped_rows += sum(len(piece.capture) for piece in pieces[:first])
        covered, self._heard = pieces[-1].arrival - self._heard, pieces[-1].arrival
        if not (pieces := pieces[first:]):
            return
        answers = self.task.push(_joined(pieces), last)
        if is_behind and not first:
            self._debt = max(self._debt + time.monotonic() - began - covered, 0)
        if answers and self._every_frame and self.task.NAME is None:
            self._measure()  # the motion is all that these frames hold
        for answer in answers:
            completing = (p for p in pieces if (p.capture.time[-1:] >= answer.time).any())
            arrival = next(completing, pieces[0]).arrival
            is_newest = has_present and answer is answers[-1]
            is_stale = not is_newest and (is_behind or self._is_stale(arrival))
            if is_stale and not answer.must_be_said:
                self.dropped_frames += 1
                continue
            result, self._statuses = answer.describe(), answer.receivers
            self.delay = time.monotonic() - arrival
            yield from self._say(round(answer.time, 6), answer.status, result)

    def _fill_silence(self) -> Iterator[Line]:
        """So that nobody goes on believing the last result."""
        patience = _SILENCE_SECONDS + (0 if self.is_silent else self.task.PERIOD)
        if time.monotonic() - self._spoke > patience:
            self.delay = None
            self.monitor = Monitor() if self.is_silent else self.monitor
            yield from self._say(
                None, NO_SIGNAL if self.is_silent else WAITING, self.task.nothing()
            )

    def _say(self, moment: float | None, status: str, result: dict[str, Any]) -> Iterator[Line]:
        yield {"time": moment, "task": self.task.NAME, "status": status} | result | self.health()
        self._spoke = time.monotonic()  # only now: waiting for the reader is not silence

    def _measure(self) -> None:
        pieces, self._unmeasured, self._measured = self._unmeasured, [], time.monotonic()
        for name, capture in _joined(pieces).items():
            self._meters[name].add(capture, self._latest[name].arrival)
            if name == self.shown:
                self.monitor.add(capture)
        self._on_measure(self)


def _joined(pieces: list[Piece]) -> dict[str, Capture]:
    names = dict.fromkeys(piece.node for piece in pieces)
    return {name: join([p.capture for p in pieces if p.node == name]) for name in names}


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(float(value), digits)
