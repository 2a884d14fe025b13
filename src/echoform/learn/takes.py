"""Data sets on disk: a folder of takes, each with a capture, labels and an optional take.toml."""

import hashlib
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tomli_w
from pydantic import BaseModel, ConfigDict, ValidationError

from echoform.capture import Capture
from echoform.errors import EchoformError, FormatError, MismatchError
from echoform.formats import read

INFO_NAME = "take.toml"
LABEL_NAMES = ("labels.json", "labels.h5")
# Files that people keep beside a capture.
_NOT_CAPTURES = {".toml", ".md", ".png", ".jpg", ".jpeg", ".gif", ".html", ".json", ".db", ".ini"}
_NOT_CAPTURES |= {".mp4", ".mov", ".avi", ".mkv", ".webm", ".bak", ".pdf"}

Point = tuple[float, float, float]


class CameraPose(BaseModel):
    model_config = ConfigDict(extra="forbid")
    position: Point
    forward: Point
    field_of_view_degrees: float


class TakeInfo(BaseModel):
    """The contents of take.toml."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    subject: str | None = None
    room: str | None = None
    visit: str | None = None
    label: str | None = None
    notes: str | None = None
    empty: bool = False  # a recording of the empty room
    capture: str | None = None  # its file name, where the folder holds several files
    tx_antennas: list[Point] | None = None
    rx_antennas: list[Point] | None = None
    camera: CameraPose | None = None

    def write(self, folder: Path) -> None:
        (folder / INFO_NAME).write_text(
            tomli_w.dumps(self.model_dump(exclude_defaults=True)), "utf-8"
        )


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    return f"{where}: {problem['msg']}" if where else problem["msg"]


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Name `path` in errors that do not yet name a file."""
    try:
        yield
    except EchoformError as error:
        error.path = error.path or path
        raise


def _captures_in(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir())
        if path.is_file()
        and not path.name.startswith(".")
        and path.name not in LABEL_NAMES
        and path.suffix.lower() not in _NOT_CAPTURES
        and path.stem.lower() not in ("readme", "notes")
    ]


@dataclass(frozen=True)
class Take:
    folder: Path
    info: TakeInfo

    @classmethod
    def open(cls, folder: Path) -> "Take":
        path = folder / INFO_NAME
        try:
            settings = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
            return cls(folder, TakeInfo(**settings))
        except ValidationError as error:
            known = ", ".join(TakeInfo.model_fields)
            raise FormatError(first_problem(error), f"The settings are {known}.", path) from None
        except ValueError as error:
            raise FormatError(f"it is not TOML in UTF-8: {error}", "Correct it.", path) from None

    @property
    def capture_path(self) -> Path:
        if self.info.capture:
            return self.folder / self.info.capture
        found = _captures_in(self.folder)
        if len(found) != 1:
            names = ", ".join(path.name for path in found) or "none"
            raise MismatchError(
                f"a take needs one capture, and this one has {names}",
                f'Name it in {INFO_NAME}: capture = "FILE".',
                self.folder,
            )
        return found[0]

    def read(self) -> Capture:
        return read(self.capture_path)


def find_takes(data: Path) -> list[Take]:
    """Every folder in or under `data` that has labels or a take.toml."""
    if not data.is_dir():
        raise EchoformError("there is no such folder", "Give a folder of takes.", data)
    marks = (path for name in (INFO_NAME, *LABEL_NAMES) for path in data.rglob(name))
    folders = {
        path.parent
        for path in marks
        if not any(part.startswith(".") for part in path.relative_to(data).parts)
    }
    if not folders:
        raise EchoformError(
            "it holds no takes", "A take is a folder with a capture and its labels.json.", data
        )
    parents = {folder.parent for folder in folders - {data}}
    for beside in sorted(
        {path for parent in parents for path in parent.iterdir()} - folders - parents
    ):
        if beside.is_dir() and not beside.name.startswith(".") and _captures_in(beside):
            remedy = f"Add labels.json, or {INFO_NAME} with `empty = true`, or move it elsewhere."
            raise EchoformError("it lies among takes but has no labels", remedy, beside)
    return [Take.open(folder) for folder in sorted(folders)]


def fingerprint(capture: Capture) -> str:
    """Recognises a take again after it was renamed, converted or cut short."""
    first = np.ascontiguousarray(capture.samples[:16], np.complex64) + 0  # -0.0 becomes 0.0
    return hashlib.blake2b(first.tobytes(), digest_size=8).hexdigest()
