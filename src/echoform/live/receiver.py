"""Keeping sources connected. Each has a thread, so that slow work elsewhere loses no packet."""

import os
import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Self

from echoform.errors import EchoformError
from echoform.live.sources.base import LiveSource, Piece, Pieces

SILENCE_SECONDS = 2.0
RETRY_SECONDS = 0.5
_WAIT_SECONDS = 0.03
_DEEP = 20_000  # pieces: over a minute of a source at its fastest

Tell = Callable[[str], object]


def reason_of(error: OSError) -> str:
    is_system_error = error.errno is not None and error.errno > 0
    return os.strerror(error.errno or 0) if is_system_error else error.strerror or str(error)


class Receiver:
    """A source that cannot be opened is an error. One that drops later is opened again."""

    def __init__(self, sources: Sequence[LiveSource], tell: Tell, depth: int | None = None):
        """`tell` hears of drops and silences. A source waits while `depth` pieces are not taken."""
        self._sources, self._tell = sources, tell
        self._queue: queue.Queue[tuple[int, Piece] | Exception] = queue.Queue(depth or _DEEP)
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._error: Exception | None = None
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
        self._stop.set()
        for thread in self._threads:
            thread.join(SILENCE_SECONDS)

    @property
    def has_ended(self) -> bool:
        is_running = any(thread.is_alive() for thread in self._threads)
        return not is_running and self._queue.empty() and self._error is None

    def take(self) -> list[tuple[int, Piece]]:
        """The pieces that are waiting, each with the number of its source."""
        if self._error:
            raise self._error
        taken = []
        with suppress(queue.Empty):
            for _ in range(max(self._queue.qsize(), 1)):
                item = self._queue.get(timeout=_WAIT_SECONDS)
                if isinstance(item, Exception):  # raised next time, after the pieces before it
                    self._error = item
                    break
                taken.append(item)
        return taken

    def _run(self, number: int, pieces: Pieces) -> None:
        source, is_down = self._sources[number], False
        try:
            while not self._stop.is_set():
                try:
                    with closing(pieces):
                        for _ in self._forward(number, pieces):
                            if is_down:
                                self._tell(f"{source.name} is back.")
                            is_down = False
                    return
                except OSError as error:
                    if not is_down:
                        self.drops[number] += 1
                        self._tell(f"{source.name} dropped ({reason_of(error)}). Reconnecting.")
                    is_down = True
                self._stop.wait(RETRY_SECONDS)
                pieces = source.connect()
        except Exception as error:
            self._put(error)

    def _forward(self, number: int, pieces: Pieces) -> Pieces:
        source, heard, is_silent = self._sources[number], time.monotonic(), False
        for piece in pieces:
            if piece:
                self._put((number, piece))
                if is_silent:
                    self._tell(f"{source.name} is sending.")
                heard, is_silent = time.monotonic(), False
                yield piece
            elif not is_silent and time.monotonic() - heard > SILENCE_SECONDS:
                is_silent = True
                why = source.why_nothing()
                self._tell(f"{source.name}: no packet for {SILENCE_SECONDS:g} s. {why}")
            if self._stop.is_set():
                return

    def _put(self, item: tuple[int, Piece] | Exception) -> None:
        while True:
            with suppress(queue.Full):
                return self._queue.put(item, timeout=_WAIT_SECONDS)
            if self._stop.is_set():
                return None
