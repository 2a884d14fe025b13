"""What `live` needs of a task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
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
    receivers: Mapping[str, str] = field(default_factory=dict)  # the status of each, if known
    must_be_said: bool = False  # even when stale, because it overturns the answer before


class Task:
    """This one has no model. Its frames only carry the motion."""

    NAME: ClassVar[str | None] = None
    TAKES_SEVERAL = True  # receivers
    PERIOD = 0.5  # s that two frames may lie apart
    unvalidated = False  # a model that knows only simulations is running on a real source
    warning: str | None = None
    _tick = np.nan
    _nodes: frozenset[str] = frozenset()

    def push(self, captures: Mapping[str, Capture], last: bool = False) -> list[Answer]:
        """The frames that these rows, by receiver, complete. With `last`, all that are left."""
        self._nodes = self._nodes.union(captures)
        time = max((c.time for c in captures.values()), key=lambda t: t.max(initial=-np.inf))
        if len(self._nodes) > 1:  # frames follow whichever is furthest
            time = time[~(time * _FRAMES_A_SECOND // 1 < self._tick)]
        ticks = np.append(self._tick, time * _FRAMES_A_SECOND // 1)
        self._tick = ticks[-1]
        return list(map(Answer, time[ticks[1:] != ticks[:-1]].tolist()))

    def passes(self, last_line: Mapping[str, Any]) -> bool:
        """The verdict on a whole session."""
        return True

    def nothing(self) -> dict[str, Any]:
        """The result while there is no answer."""
        return {}

    def about(self) -> dict[str, Any]:
        """What the page needs to draw the results."""
        return {}
