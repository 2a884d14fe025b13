"""Running a task on sources without ever falling behind them."""

import math
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from threading import Event
from typing import Any

from echoform.dsp.rig import by_node
from echoform.errors import EchoformError, MismatchError
from echoform.live.health import SILENCE_SECONDS, Health, rounded
from echoform.live.monitor import Monitor
from echoform.live.receiver import Receiver, Tell
from echoform.live.shared_clock import SharedClock
from echoform.live.sources.base import LiveSource, Piece, joined
from echoform.live.tasks.base import NO_SIGNAL, OK, WAITING, Task

STALE_SECONDS = 0.25  # since a frame's last packet came; an older one is dropped
_FRESH_SECONDS = 0.05  # of packets that a model sees when it is too slow for all
_LONGEST_CATCHING_UP = 5.0  # s of packets that the model still sees
_MEASURING_SECONDS, _WAITING_FOR_A_FRAME = 0.1, 0.06
_PIECES_AHEAD = 2  # that are read from a file or a pipe, which can wait

Line = dict[str, Any]


class Session:
    def __init__(
        self,
        sources: LiveSource | Sequence[LiveSource],
        task: Task,
        tell: Tell,
        every_frame: bool = False,
        on_measure: Callable[[Session], object] = id,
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
        self._clock, self.health = SharedClock(sources), Health()
        self._statuses: Mapping[str, str] = {}
        self.delay: float | None = None  # s, of the last frame
        self.dropped_frames = self.dropped_rows = 0
        self._heard = self._spoke = -math.inf
        self._debt = 0.0  # s that the model has lost while it was catching up

    def lines(self, stop: Event, seconds: float = math.inf) -> Generator[Line]:
        """One a frame, and one a second while the source is silent."""
        health, measured = self.health, -math.inf
        with self._receiver as receiver:
            self._heard = self._spoke = started = time.monotonic()
            while not (stop.is_set() or time.monotonic() - started > seconds):
                has_ended = receiver.has_ended
                if pieces := self._take(has_ended):
                    health.note(pieces)
                    yield from self._answer(pieces)
                elif has_ended:
                    if health.like is not None:
                        end = Piece(health.like.take(slice(0)), self._heard, health.shown)
                        yield from self._answer([end], True)
                    break
                if not (pieces and self._is_stale(self._heard)):
                    yield from self._fill_silence()
                # Best just after a frame, where it holds no other up.
                tick, since = divmod(time.monotonic(), _MEASURING_SECONDS)
                has_spoken = self._spoke >= tick * _MEASURING_SECONDS
                if tick > measured and (has_spoken or since > _WAITING_FOR_A_FRAME):
                    measured = tick
                    health.measure()
                    self._on_measure(self)
        if not health.latest:
            raise EchoformError("no packet came", self._sources[0].why_nothing(), self.name)

    @property
    def is_silent(self) -> bool:
        return not self.health.latest or time.monotonic() - self._heard > SILENCE_SECONDS

    def state(self) -> Line:
        """What every line has beside its result."""
        health = self.health
        several = {
            name: {"status": self._status_of(name)} | health.reception(name)
            for name in sorted(health.latest)
            if len(health.latest) > 1
        }
        return {
            "motion": rounded(health.monitor.motion, 3),
            **health.reception(health.shown),
            **({"receivers": several} if several else {}),
            "delay": rounded(self.delay, 4),
            "dropped_frames": self.dropped_frames,
            "dropped_packets": self.dropped_rows,
            "simulated": health.like is not None and health.like.simulated,
            "unvalidated": self.task.unvalidated,
        }

    def _status_of(self, name: str) -> str:
        if self._is_stale(self.health.latest[name].arrival, SILENCE_SECONDS):
            return NO_SIGNAL
        if self.task.NAME is None:
            return OK
        return self._statuses.get(name, "not used" if self._statuses else WAITING)

    def _take(self, last: bool) -> list[Piece]:
        """Each of one named receiver. A lone source keeps its own times."""
        taken = self._receiver.take()
        return [
            Piece(capture, piece.arrival, node)
            for number, piece in (self._clock(taken, last) if len(self._sources) > 1 else taken)
            for node, capture in by_node({piece.node or str(number + 1): piece.capture}).items()
        ]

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
        answers = self.task.push(joined(pieces), last)
        if is_behind and not first:
            self._debt = max(self._debt + time.monotonic() - began - covered, 0)
        if answers and self._every_frame:
            self.health.measure()  # the capture's time may run far ahead of the computer's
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
        patience = SILENCE_SECONDS + (0 if self.is_silent else self.task.PERIOD)
        if time.monotonic() - self._spoke > patience:
            self.delay = None
            if self.is_silent:
                self.health.monitor = Monitor()
            yield from self._say(
                None, NO_SIGNAL if self.is_silent else WAITING, self.task.nothing()
            )

    def _say(self, moment: float | None, status: str, result: dict[str, Any]) -> Iterator[Line]:
        yield {"time": moment, "task": self.task.NAME, "status": status} | result | self.state()
        self._spoke = time.monotonic()  # only now: waiting for the reader is not silence
