"""Opening a pose model of any kind."""

from os import PathLike
from pathlib import Path

from echoform.learn.model_file import ModelFile
from echoform.pose.model import BUNDLED, PoseModel


def arch_of(path: str | PathLike[str] | None) -> str:
    return ModelFile.read(Path(path or BUNDLED), "pose").card.arch


def open_model(path: str | PathLike[str] | None = None) -> PoseModel:
    """A model file, or the bundled model. Only a `fast` one runs without PyTorch."""
    if (arch := arch_of(path)) not in ("paper", "teacher"):
        return PoseModel(path)
    from echoform.pose.rcnn.model import ImageModel, PaperModel

    return PaperModel(path) if arch == "paper" else ImageModel(path)
