"""Data sets on disk: a folder of takes, each with a capture, labels and an optional take.toml."""

import os
import tomllib
import unicodedata
from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated

import tomli_w
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    FiniteFloat,
    ValidationError,
)

from echoform.capture import Capture
from echoform.errors import EchoformError, FormatError, MismatchError, first_problem
from echoform.files import text_of
from echoform.formats import OUTPUT_SUFFIXES, infineon, read
from echoform.formats.detect import find_format
from echoform.options import ReadOptions

INFO_NAME = "take.toml"
LABEL_NAMES = ("labels.json", "labels.h5")
# Files that people keep beside a capture.
_NOT_CAPTURES = {".toml", ".md", ".png", ".jpg", ".jpeg", ".gif", ".html", ".json", ".db", ".ini"}
_NOT_CAPTURES |= {".mp4", ".mov", ".avi", ".mkv", ".webm", ".bak", ".pdf", ".sigmf-data"}

Point = tuple[float, float, float]
Name = Annotated[
    str,
    BeforeValidator(lambda name: str(name) if isinstance(name, date) else name),
    AfterValidator(lambda name: unicodedata.normalize("NFC", " ".join(name.split()))),
]


class CameraPose(BaseModel):
    model_config = ConfigDict(extra="forbid")
    position: Point
    forward: Point
    field_of_view_degrees: float


class TakeInfo(BaseModel):
    """The contents of take.toml."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    subject: Name | None = None
    room: Name | None = None
    event: Name | None = None  # shared by takes that show the same motion of the same people
    visit: Name | None = None
    seat: Name | None = None  # a name for the distance and angle at which a face was recorded
    label: Name | None = None
    notes: str | None = None
    empty: bool = False  # a recording of the empty room
    capture: str | None = None  # its file name, where the folder holds several files
    offsets: dict[str, FiniteFloat] | None = None  # by file name: seconds to add to its times
    tx_antennas: list[Point] | None = None
    rx_antennas: list[Point] | None = None
    camera: CameraPose | None = None

    def write(self, folder: Path) -> None:
        (folder / INFO_NAME).write_text(
            tomli_w.dumps(self.model_dump(exclude_defaults=True)), "utf-8"
        )


def _own_files(folder: Path) -> dict[str, Path]:
    """Labels and take.toml, whatever their case: Windows and macOS do not keep it."""
    names = (INFO_NAME, *LABEL_NAMES)
    return {path.name.lower(): path for path in folder.iterdir() if path.name.lower() in names}


def _other_files(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir())
        if path.is_file()
        and not path.name.startswith(".")
        and path.name.lower() not in LABEL_NAMES
        and path.suffix.lower() not in _NOT_CAPTURES
    ]


def _is_capture(path: Path) -> bool:
    try:
        find_format(path, ReadOptions())
    except FormatError:
        return False
    return True


@dataclass(frozen=True)
class Take:
    folder: Path
    info: TakeInfo

    @classmethod
    def open(cls, folder: Path) -> Take:
        path = _own_files(folder).get(INFO_NAME)
        try:
            settings = tomllib.loads(text_of(path.read_bytes())) if path else {}
            return cls(folder, TakeInfo(**settings))
        except ValidationError as error:
            known = ", ".join(TakeInfo.model_fields)
            raise FormatError(first_problem(error), f"The settings are {known}.", path) from None
        except ValueError as error:
            raise FormatError(f"it is not TOML in UTF-8: {error}", "Correct it.", path) from None

    @property
    def labels_path(self) -> Path | None:
        files = _own_files(self.folder)
        return next((files[name] for name in LABEL_NAMES if name in files), None)

    @property
    def capture_path(self) -> Path:
        if self.info.capture:
            return self.folder / self.info.capture
        found = _other_files(self.folder)
        if len(found) > 1:
            found = list(filter(_is_capture, found)) or found
        if len(found) != 1:
            names = ", ".join(path.name for path in found) or "none"
            raise MismatchError(
                f"a take needs one capture, and this one has {names}",
                f'Name it in {INFO_NAME}: capture = "FILE".',
                self.folder,
            )
        return found[0]

    def captures(self) -> list[Path]:
        """All that lie in this folder itself. A file that is named like one may be damaged."""
        folder = self.folder
        if self.info.capture:
            return [self.capture_path]
        if (folder / infineon.SAMPLES).is_file():
            return [folder]
        if (folder / "meta.json").is_file() and any(folder.glob(f"*/{infineon.SAMPLES}")):
            return []  # an Infineon recording: its capture lies one folder down
        files = _other_files(folder)
        return [
            file for file in files if file.suffix.lower() in OUTPUT_SUFFIXES or _is_capture(file)
        ]

    def node_paths(self) -> dict[str, Path]:
        """A capture for each receiver, by a name that is the same in every take."""
        if len(paths := self.captures()) < 2:
            return {"1": self.capture_path}
        endings = [path.stem.rpartition("-")[2] for path in paths]  # as `record` numbers them
        for names in (endings, [path.stem for path in paths]):
            if len(set(names)) == len(paths):
                return dict(zip(names, paths, strict=True))
        return {path.name: path for path in paths}

    @property
    def signal_path(self) -> Path:
        """What an error about the signal names: the capture, or the folder of several."""
        first, *others = self.node_paths().values()
        return self.folder if others else first

    def read(self) -> Capture:
        return read(self.capture_path)


def rig_at(path: Path) -> Take | None:
    """The take, if `path` is the folder of one with several receivers."""
    take = Take.open(path) if path.is_dir() else None
    return take if take and len(take.captures()) > 1 else None


def capture_at(path: Path) -> Path:
    """The capture that a take's folder holds. Any other path is its own."""
    if not path.is_dir():
        return path
    take = Take.open(path)
    if len(found := take.captures()) == 1:
        return found[0]
    return path if not found and any(path.rglob(infineon.SAMPLES)) else take.capture_path


def folders_under(data: Path, passed_over: Container[str] = ()) -> Iterator[tuple[Path, list[str]]]:
    """Each once, through links too, with the names of its files. Nothing hidden is among them."""
    visited = set()
    for name, below, files in os.walk(data, followlinks=True):
        folder = Path(name)
        is_new = folder.resolve() not in visited
        visited.add(folder.resolve())
        below[:] = sorted(
            n for n in below if is_new and n[0] != "." and n.lower() not in passed_over
        )
        if is_new:
            yield folder, sorted(name for name in files if name[0] != ".")


def find_takes(data: Path) -> list[Take]:
    """Every folder in or under `data` that has labels or a take.toml."""
    if not data.is_dir():
        raise EchoformError("there is no such folder", "Give a folder of takes.", data)
    takes, unlabelled = [], []
    for folder, _ in folders_under(data):
        if _own_files(folder):
            takes.append(Take.open(folder))
        elif folder != data and any(map(_is_capture, _other_files(folder))):
            unlabelled.append(folder)
    if not takes:
        raise EchoformError(
            "it holds no takes", "A take is a folder with a capture and its labels.json.", data
        )
    inside_takes = {take.folder for take in takes}
    for folder in unlabelled:
        if inside_takes.isdisjoint(folder.parents):
            remedy = f"Add labels.json, or {INFO_NAME} with `empty = true`, or move it elsewhere."
            raise EchoformError("it has a capture but no labels", remedy, folder)
    return takes
