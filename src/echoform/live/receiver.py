"""Keeping sources connected. Each has a thread, so that slow work elsewhere loses no packet."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Self

from echoform.errors import EchoformError
from echoform.live.sources.base import LiveSource, Piece, Pieces

SILENCE_SECONDS = 2.0
RETRY_SECONDS = 0.5
_WAIT_SECONDS = 0.03
_MOST_PIECES, _MOST_BYTES = 20_000, 256 << 20  # each about a minute of a source at its fastest

Tell = Callable[[str], object]


def reason_of(error: OSError) -> str:
    is_system_error = error.errno is not None and error.errno > 0
    return os.strerror(error.errno or 0) if is_system_error else error.strerror or str(error)


class Receiver:
    """A source that cannot be opened is an error. One that drops later is opened again."""

    def __init__(
        self,
        sources: Sequence[LiveSource],
        tell: Tell,
        depth: int | None = None,
        on_return: Callable[[LiveSource, list[LiveSource]], object] = lambda *_: None,
    ):
        """`tell` hears of drops and silences. A source waits while `depth` pieces are not taken.

        `on_return` gets a source that is back, and those that are still down. What it raises ends
        the reception before that source's first piece.
        """
        self._sources, self._tell, self._on_return = sources, tell, on_return
        self._waiting: list[tuple[int, Piece]] = []
        self._bytes, self._depth = 0, depth or _MOST_PIECES
        self._changed, self._stop = threading.Condition(), threading.Event()
        self._threads: list[threading.Thread] = []
        self._error: Exception | None = None
        self._down: list[LiveSource] = []
        self.drops = [0] * len(sources)

    def __enter__(self) -> Self:
        connections = [source.connect() for source in self._sources]
        for source, pieces in zip(self._sources, connections, strict=True):
            try:
                next(pieces)
            except OSError as error:
                for opened in connections:
                    opened.close()
                remedy = "Check its name, that you may use it, and that no other program does."
                cause = f"it cannot be opened ({reason_of(error)})"
                raise EchoformError(cause, remedy, source.name) from None
        for arguments in enumerate(connections):
            self._threads.append(threading.Thread(target=self._run, args=arguments, daemon=True))
            self._threads[-1].start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def stop(self) -> None:
        """What has been received can still be taken."""
        with self._changed:
            self._stop.set()
            self._changed.notify_all()
        for thread in self._threads:
            thread.join(SILENCE_SECONDS)

    @property
    def has_ended(self) -> bool:
        is_running = any(thread.is_alive() for thread in self._threads)
        return not (is_running or self._waiting or self._error)

    def take(self) -> list[tuple[int, Piece]]:
        """The pieces that are waiting, each with the number of its source."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting, _WAIT_SECONDS)
            if self._error and not self._waiting:
                raise self._error
            taken, self._waiting, self._bytes = self._waiting, [], 0
            self._changed.notify_all()
        return taken

    def _run(self, number: int, pieces: Pieces) -> None:
        source = self._sources[number]
        try:
            while not self._stop.is_set():
                try:
                    with closing(pieces):
                        return self._forward(number, pieces)
                except OSError as error:
                    if source not in self._down:
                        self._down.append(source)
                        self.drops[number] += 1
                        self._tell(f"{source.name} dropped ({reason_of(error)}). Reconnecting.")
                self._stop.wait(RETRY_SECONDS)
                pieces = source.connect()
        except Exception as error:
            self._error = error
            self._stop.set()

    def _forward(self, number: int, pieces: Pieces) -> None:
        source, heard, is_silent = self._sources[number], time.monotonic(), False
        for piece in pieces:
            if piece:
                if source in self._down:
                    self._on_return(source, [other for other in self._down if other is not source])
                    self._down.remove(source)
                    self._tell(f"{source.name} is back.")
                elif is_silent:
                    self._tell(f"{source.name} is sending.")
                self._put(number, piece)
                heard, is_silent = time.monotonic(), False
            elif not is_silent and time.monotonic() - heard > SILENCE_SECONDS:
                is_silent = True
                why = source.why_nothing()
                self._tell(f"{source.name}: no packet for {SILENCE_SECONDS:g} s. {why}")
            if self._stop.is_set():
                return

    def _put(self, number: int, piece: Piece) -> None:
        with self._changed:
            self._waiting.append((number, piece))
            self._bytes += piece.capture.samples.nbytes
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._has_room() or self._stop.is_set())

    def _has_room(self) -> bool:
        return len(self._waiting) < self._depth and self._bytes < _MOST_BYTES
