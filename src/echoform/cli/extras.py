"""Naming the extra that a command needs, before it fails to import."""

from importlib.util import find_spec

from echoform.errors import EchoformError


def require_training(what: str, *more_modules: str) -> None:
    if not all(map(find_spec, ("torch", "accelerate", *more_modules))):
        remedy = 'Install the extra "train": in the checkout, run pip install ".[train]".'
        raise EchoformError(f"{what} needs PyTorch", remedy)


def require_camera(what: str) -> None:
    if not find_spec("av"):
        remedy = 'Install the extra "camera": in the checkout, run pip install ".[camera]".'
        raise EchoformError(f"{what} needs PyAV", remedy)
