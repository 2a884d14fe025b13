"""Verifying one person again and again. Whatever cannot be judged is not accepted."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from echoform.capture import Capture, WifiCapture
from echoform.errors import EchoformError, MismatchError
from echoform.face import Store, Verifier
from echoform.joining import join
from echoform.live.tasks.base import OK, Answer, Task

ATTEMPT_SECONDS = 2.0  # a probe's length. Attempts do not overlap: each is an impostor's chance
_LONGEST_PAUSE = 0.5  # s; frames around a longer one may show two people
_MOST_FRAMES = 1000


class FaceTask(Task):
    NAME, TAKES_SEVERAL, PERIOD = "face", False, ATTEMPT_SECONDS

    def __init__(self, name: str, store: Path):
        self._name, self._store = name, Store(store)
        self._rows: list[Capture] = []
        self._has_tried = self._has_rejected = False
        self._loaded: tuple[object, Verifier] | None = None
        self.warning = self._verifier().warning

    def push(self, captures: Mapping[str, Capture], last: bool = False) -> list[Answer]:
        capture = next(iter(captures.values()))
        if isinstance(capture, WifiCapture):
            raise MismatchError("it is a WiFi source", "Faces need an 802.11ad or FMCW radar.")
        answers = []
        for row, time in enumerate(capture.time):
            if self._rows and not 0 <= time - self._rows[-1].time[0] <= _LONGEST_PAUSE:
                self._rows = []
                answers.append(self._refusal(time, "frames are missing"))
            if self._rows and (
                time - self._rows[0].time[0] >= ATTEMPT_SECONDS or len(self._rows) >= _MOST_FRAMES
            ):
                answers.append(self._attempt())
            self._rows.append(capture.take(np.array([row])))
        # A short remainder does not overturn the last whole attempt.
        if last and self._rows and not (self._has_tried and self._span() < 0.75 * ATTEMPT_SECONDS):
            answers.append(self._attempt())
        return answers

    def passes(self, last_line: Mapping[str, Any]) -> bool:
        """Were the last try enough, an impostor could go on until one passes, and stop there."""
        return bool(last_line.get("accepted")) and not self._has_rejected

    def nothing(self) -> dict[str, Any]:
        result = {"name": self._name, "accepted": False, "score": None, "threshold": None}
        return result | {"reason": "there is nothing to judge"}

    def about(self) -> dict[str, Any]:
        return {"name": self._name, "attempt_seconds": ATTEMPT_SECONDS}

    def _verifier(self) -> Verifier:
        """Loaded anew when the store changes: someone who is forgotten stops being accepted."""
        files = {path: path.stat() for path in self._store.folder.glob("[!.]*")}
        state = {path: (stat.st_ino, stat.st_mtime_ns) for path, stat in files.items()}
        if not self._loaded or self._loaded[0] != state:
            self._loaded = state, self._store.verifier(self._name)
        return self._loaded[1]

    def _span(self) -> float:
        return float(self._rows[-1].time[0] - self._rows[0].time[0])

    def _attempt(self) -> Answer:
        probe, self._rows, self._has_tried = join(self._rows), [], True
        verifier = self._verifier()
        try:
            result = self.nothing() | asdict(verifier.verify(probe))
        except MismatchError:
            raise
        except EchoformError as error:
            return self._refusal(probe.time[-1], error.cause)
        self._has_rejected |= not result["accepted"]
        return Answer(
            float(probe.time[-1]), OK, lambda: result, must_be_said=not result["accepted"]
        )

    def _refusal(self, time: float, reason: str) -> Answer:
        result = self.nothing() | {"reason": reason}
        return Answer(float(time), "cannot judge", lambda: result, must_be_said=True)
