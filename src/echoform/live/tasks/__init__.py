"""Each task's model, as `live` runs it."""

from pathlib import Path

from echoform.live.tasks.base import Answer, Task

__all__ = ["Answer", "Task", "open_model"]


def open_model(name: str, unvalidated: bool, least_score: float) -> Task:
    """A model file of any task, or "pose" or "hands" for the bundled model."""
    from echoform.live.tasks.pose import PoseTask

    return PoseTask(None if name == "pose" else Path(name), unvalidated, least_score)
