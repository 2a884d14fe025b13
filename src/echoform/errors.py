"""The errors that echoform raises for input it cannot use."""

from os import PathLike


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
