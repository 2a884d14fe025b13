"""Writing files so that they appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from echoform.errors import EchoformError


def refuse_existing(path: Path, force: bool) -> None:
    if path.exists() and not force:
        raise EchoformError("it exists already", "Choose another name, or add --force.", path)


@contextmanager
def writing(path: Path, force: bool = False) -> Iterator[Path]:
    """Yield a hidden path to write a file or folder to, and rename it to `path` on success."""
    refuse_existing(path, force)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{os.getpid()}-{path.name}")
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            shutil.rmtree(path)
        draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)
