"""Each task's model, as `live` runs it."""

from pathlib import Path

from echoform.errors import MismatchError
from echoform.learn.model_file import ModelFile
from echoform.live.tasks.base import Answer, Task

__all__ = ["Answer", "Task", "open_model"]

_TASKS = ("pose", "hands")


def open_model(name: str, unvalidated: bool, least_score: float | None = None) -> Task:
    """A model file of either task, or "pose" or "hands" for the bundled model."""
    path = None if name in _TASKS else Path(name)
    if (_task_of(path) if path else name) == "pose":
        from echoform.live.tasks.pose import PoseTask

        return PoseTask(path, unvalidated, least_score)
    from echoform.live.tasks.hands import HandsTask

    return HandsTask(path, unvalidated)


def _task_of(path: Path) -> str:
    for task in _TASKS:
        try:
            return ModelFile.read(path, task).card.task
        except MismatchError as error:
            cause = error.cause
    raise MismatchError(cause, "Give a pose or hands model. For a face, use --face NAME.", path)
