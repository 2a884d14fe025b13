"""Data sets of hand shapes on disk: a folder a class, or takes with a `label` in take.toml."""

import json
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from echoform.capture import Capture
from echoform.errors import EchoformError
from echoform.formats import read
from echoform.hands.classes import NO_HAND, UNSURE, class_name
from echoform.learn.takes import INFO_NAME, Take, TakeInfo

_LAYOUT = f'Use DATA/CLASS/RECORDING, or write label = "CLASS" in a {INFO_NAME} beside or above it.'
_YEAR_2001 = 1e9  # s; a clock that reads less counts from power-on


@dataclass(frozen=True)
class Recording:
    path: Path
    label: str
    info: TakeInfo

    def read(self) -> Capture:
        return read(self.path)

    def started(self, capture: Capture) -> float | None:
        """Unix time, where the capture or Infineon's meta.json tells it."""
        if capture.clock_start > _YEAR_2001:
            return capture.clock_start
        with suppress(OSError, ValueError, KeyError, TypeError):
            meta = json.loads((self.path.parent / "meta.json").read_bytes())
            return datetime.fromisoformat(meta["date_captured"]).timestamp()
        return None


def _names_a_class(name: str) -> bool:
    return name.casefold() in ("palm", "fist", "finger", "yolo") or class_name(name) == NO_HAND


def _label(info: TakeInfo, names: tuple[str, ...], path: Path, alone: bool) -> str:
    """`names` are the folders above it that no take.toml describes."""
    if info.label or info.empty:
        return class_name(info.label or NO_HAND)
    # Below the class there may be the recording's own folder, and Infineon's for the sensor.
    deepest = 1 + alone + (path.is_dir() and path.name.startswith("Radar"))
    if not 1 <= len(names) <= deepest or any(map(_names_a_class, set(names[1:]) - {names[0]})):
        raise EchoformError("its folders do not tell its class", _LAYOUT, path)
    return class_name(unicodedata.normalize("NFC", names[0].strip()))


def _plain(name: str | None) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", name or ""))).casefold()


def _walk(
    folder: Path, above: TakeInfo, names: tuple[str, ...], visited: set[Path]
) -> Iterator[Recording]:
    """A take.toml holds for all below it."""
    is_top = not visited
    visited.add(folder.resolve())
    take = Take.open(folder)
    own = take.info.model_dump(exclude_unset=True, exclude={"capture"})
    if own.get("empty"):
        own.setdefault("label", None)
    info, captures = above.model_copy(update=own), take.captures()
    # The folder of one person or visit is not a class.
    is_group = _plain(folder.name) in {_plain(take.info.subject), _plain(take.info.visit)} - {""}
    below = names if is_top or is_group else (*names, folder.name)
    for path in captures:
        yield Recording(path, _label(info, below, path, len(captures) == 1), info)
    for child in sorted(folder.iterdir()):
        is_hidden = child.name.startswith((".", "__MACOSX"))
        if child.is_dir() and not is_hidden and child.resolve() not in visited:
            yield from _walk(child, info, below, visited)


def find_recordings(data: Path) -> list[Recording]:
    if not data.is_dir():
        raise EchoformError("there is no such folder", "Give a folder of recordings.", data)
    if not (recordings := list(_walk(data, TakeInfo(), (), set()))):
        raise EchoformError("it holds no recordings", _LAYOUT, data)
    spellings: dict[str, str] = {}
    for recording in recordings:
        label = recording.label
        if label.casefold() == UNSURE:
            raise EchoformError(f"its class is {label!r}, an answer", "Rename it.", recording.path)
        if (other := spellings.setdefault(label.casefold(), label)) != label:
            cause = f"its class is {label!r}, and that of another recording {other!r}"
            raise EchoformError(cause, "Spell them alike, or tell them apart.", recording.path)
    return recordings
