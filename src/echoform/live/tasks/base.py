"""What `live` needs of a task."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from echoform.capture import Capture

OK, NO_SIGNAL, WAITING = "ok", "no signal", "waiting"
_FRAMES_A_SECOND = 10  # without a model


@dataclass(frozen=True)
class Answer:
    time: float  # s, on the source's clock
    status: str = OK
    describe: Callable[[], dict[str, Any]] = dict  # not called for a frame that is dropped


class Task:
    """This one has no model. Its frames only carry the motion."""

    NAME: ClassVar[str | None] = None
    PERIOD = 0.5  # s that two frames may lie apart
    unvalidated = False  # a model that knows only simulations is running on a real source
    warning: str | None = None
    _tick = np.nan

    def push(self, capture: Capture, last: bool = False) -> list[Answer]:
        """The frames that these rows complete. With `last`, all that are left."""
        ticks = np.append(self._tick, capture.time * _FRAMES_A_SECOND // 1)
        self._tick = ticks[-1]
        return [Answer(time) for time in capture.time[ticks[1:] != ticks[:-1]].tolist()]

    def nothing(self) -> dict[str, Any]:
        """The result while there is no answer."""
        return {}

    def about(self) -> dict[str, Any]:
        """What the page needs to draw the results."""
        return {}
