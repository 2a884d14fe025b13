"""What the page is told about a session."""

import time
from typing import Any

import numpy as np

from echoform.capture import Capture
from echoform.live.monitor import Column
from echoform.live.server import PageServer
from echoform.live.session import Line, Session


class View:
    def __init__(self, server: PageServer):
        self._server = server

    def introduce(self, session: Session) -> None:
        task = session.task
        about = {"source": session.name, "task": task.NAME, "warning": task.warning}
        self._server.publish("about", about | task.about())

    def frame(self, line: Line) -> None:
        self._server.publish("frame", line | {"sent": time.time()})

    def notice(self, text: str) -> None:
        self._server.publish("notice", {"text": text, "sent": time.time()})

    def signal(self, session: Session) -> None:
        if self._server.viewers:
            health, state = session.health, session.state()
            columns = [] if session.is_silent else list(map(_as_levels, health.monitor.columns()))
            radio = {} if health.like is None else _describe(health.like)
            if receivers := state.get("receivers"):
                states = ", ".join(f"{name} {own['status']}" for name, own in receivers.items())
                radio["radio"] += f", from receiver {health.shown}. Receivers: {states}"
            signal = {"columns": columns, "is_silent": session.is_silent, "clock": time.monotonic()}
            self._server.publish("signal", state | radio | signal)


def _as_levels(column: Column) -> dict[str, Any]:
    levels = np.interp(np.nan_to_num(column.decibels), column.limits, (0, 255)).astype(int)
    return {"title": column.title, "ends": column.ends, "levels": levels.tolist()}


def _describe(like: Capture) -> dict[str, str]:
    sizes = zip(like.samples.shape[1:], like.AXES[1:], strict=True)
    shape = ", ".join(f"{size} {axis}{'s' * (len(axis) > 2 and size > 1)}" for size, axis in sizes)
    return {"radio": ": ".join(filter(None, [like.radio.device, shape])), "row": like.AXES[0]}
