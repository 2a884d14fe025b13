"""Hand shapes."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from echoform.capture import Capture
from echoform.hands import HandModel
from echoform.live.tasks.base import Answer, Task


class HandsTask(Task):
    NAME, TAKES_SEVERAL = "hands", False

    def __init__(self, path: Path | None, unvalidated: bool):
        model = HandModel(path)
        self._stream = model.stream(unvalidated)
        self.warning = model.warning

    def push(self, captures: Mapping[str, Capture], last: bool = False) -> list[Answer]:
        results = self._stream.push(next(iter(captures.values())))
        self.unvalidated = self._stream.is_unvalidated
        return [
            Answer(
                time,
                describe=partial(
                    dict, label=answer.label, probabilities=answer.probabilities, frames_used=used
                ),
            )
            for time, answer, used in results
        ]

    def nothing(self) -> dict[str, Any]:
        return {"label": None, "probabilities": {}, "frames_used": 0}
