"""The errors that echoform raises for input it cannot use."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class EchoformError(Exception):
    """Input that cannot be used. The message holds the file, the cause and the remedy."""

    def __init__(self, cause: str, remedy: str = "", path: str | PathLike[str] | None = None):
        super().__init__(cause, remedy, path)
        self.cause, self.remedy, self.path = cause, remedy, path

    def __str__(self) -> str:
        where = f"{self.path}: " if self.path is not None else ""
        return f"{where}{self.cause}. {self.remedy}".rstrip()


class FormatError(EchoformError):
    """A file is not what it has to be."""


class MismatchError(EchoformError):
    """Inputs are fine on their own but do not belong together."""


@contextmanager
def blaming(path: str | PathLike[str]) -> Iterator[None]:
    """Name `path` in errors that do not yet name a file."""
    try:
        yield
    except EchoformError as error:
        error.path = error.path or path
        raise


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    return f"{where}: {problem['msg']}" if where else problem["msg"]
