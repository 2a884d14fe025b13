"""How long to train, and how far training has come."""

import time
from dataclasses import dataclass, field
from typing import Literal

from echoform.errors import EchoformError


@dataclass
class Status:
    step: int = 0
    seconds: float = 0.0  # spent on training, over all attempts
    share: float = 0.0  # of the budget
    loss: float = 0.0  # a running mean
    best: float | None = None  # validation score
    resumed_at: int | None = None
    history: list[tuple[int, float]] = field(default_factory=list)  # each validation's step, score


@dataclass(frozen=True)
class Budget:
    """Minutes of training or, for a run that repeats on any machine, a number of steps."""

    minutes: float = 10.0
    steps: int | None = None
    checkpoint_seconds: float = 15.0
    clock: Literal["wall", "cpu"] = "wall"  # CPU time is fair to runs on a busy machine

    def __post_init__(self) -> None:
        if not 0 < self.minutes < float("inf") or (self.steps is not None and self.steps < 1):
            raise EchoformError(
                "the training budget is not above zero", "Give more minutes or steps."
            )

    def now(self) -> float:
        return time.process_time() if self.clock == "cpu" else time.monotonic()

    def share_used(self, status: Status) -> float:
        return min(
            status.step / self.steps if self.steps else status.seconds / 60 / self.minutes, 1
        )
