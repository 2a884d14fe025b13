"""Enrolling and verifying: a folder of templates and a calibration, for its owner's eyes only."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from echoform.capture import Capture
from echoform.errors import EchoformError, FormatError
from echoform.face.calibration import DEFAULT_FMR, Calibration, calibrate
from echoform.face.copies import CopyFinder, count_distinct
from echoform.face.gate import Frames, gate
from echoform.face.matcher import MOST_PROBE_FRAMES, Matcher
from echoform.face.people import (
    LEAST_ENROLMENT_FRAMES,
    LEAST_PROBE_FRAMES,
    Person,
    folded,
    require_return_visits,
)
from echoform.files import writing
from echoform.formats.source import join_parts, split_parts
from echoform.learn.model_file import Card, ModelFile
from echoform.threads import one_blas_thread

VERSION = 3  # of the arrays and settings in a template or a calibration
_NAME = re.compile(r"\w([\w .'@+-]{0,58}[\w.])?")
_SUFFIX = ".template"
_MOST_COMPARED = 400  # frames of an enrolment


@dataclass(frozen=True)
class Decision:
    accepted: bool
    score: float
    threshold: float
    reason: str


def _distinct(capture: Capture, least_frames: int, compared: int = _MOST_COMPARED) -> Frames:
    """The gated frames, if enough of them are not repeats."""
    frames = gate(capture, least_frames)
    if (distinct := count_distinct(frames, compared)) < least_frames:
        cause = f"only {distinct} of its frames differ, and at least {least_frames} have to"
        raise EchoformError(cause, "Record again, and move your head as you do.")
    return frames


class Verifier:
    """One person's template, loaded."""

    def __init__(
        self, name: str, template: Frames, calibration: Calibration, marks: Sequence[str] = ()
    ):
        template.require_like(calibration.radio, calibration.simulated, "the calibration")
        self.name, self.calibration, self._template = name, calibration, template
        self._enrolled = calibration.matcher.enrolment(template)
        self._copies = CopyFinder(template)
        self.is_among_calibration = calibration.knows([name, template.fingerprint, *marks])

    @property
    def warning(self) -> str | None:
        if not self.is_among_calibration:
            return None
        return f"{self.name} is among the calibration's people. Calibrate again, with --force."

    @one_blas_thread()
    def verify(self, capture: Capture) -> Decision:
        """Raises an `EchoformError` for a capture that cannot be judged."""
        calibration, matcher = self.calibration, self.calibration.matcher
        # Impostors are luckier with fewer frames than the threshold was set on.
        least = max(LEAST_PROBE_FRAMES, min(calibration.probe_frames * 3 // 4, 30))
        frames = _distinct(capture, least, MOST_PROBE_FRAMES)  # the frames that are scored
        frames.require_like(calibration.radio, calibration.simulated, "the calibration")
        frames.require_like(self._template.radio, self._template.simulated, "the template")
        score = float(matcher.compare([matcher.probe(frames)], [self._enrolled])[0, 0])
        threshold = calibration.threshold
        if self._copies.is_copied_in(frames, MOST_PROBE_FRAMES):
            return Decision(False, score, threshold, "it holds a copy of an enrolment frame")
        if score >= threshold:
            return Decision(True, score, threshold, "the score reaches the threshold")
        return Decision(False, score, threshold, "the score is below the threshold")


class Store:
    def __init__(self, folder: str | Path):
        try:
            self.folder = Path(folder).expanduser()
        except RuntimeError:
            raise EchoformError("there is no such home", "Give the full path.", folder) from None
        self.calibration_path = self.folder / "calibration.safetensors"

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob(f"[!.]*{_SUFFIX}"))

    @one_blas_thread()
    def enrol(
        self, name: str, capture: Capture, force: bool = False, subject: str | None = None
    ) -> Frames:
        """`subject` is the person's name in a folder of takes, if they have another there."""
        path = self._path(name)
        if path.exists() and not force:
            remedy = "Add --force to replace the template."
            raise EchoformError(f"{path.stem} is enrolled already", remedy, self.folder)
        frames = _distinct(capture, LEAST_ENROLMENT_FRAMES)
        if (calibration := self.calibration()) is not None:
            frames.require_like(calibration.radio, calibration.simulated, "the store's calibration")
        arrays = {"taps": frames.taps, "excerpt": frames.excerpt}
        # The calibration may have learnt from an enrolment that this one replaces.
        marks = {*self._marks(name), subject or name} - {frames.fingerprint}
        settings = {"fingerprint": frames.fingerprint, "marks": sorted(marks)}
        self._write(path, "template", frames, settings, arrays, force)
        return frames

    def template(self, name: str) -> Frames:
        path = self._path(name)
        if not path.exists():
            remedy = "See `echoform face list`, or enrol them."
            raise EchoformError(f"{path.stem} is not enrolled", remedy, self.folder)
        with _reading(path, "template", "Enrol again, with --force.") as (card, arrays):
            fingerprint = card.settings["fingerprint"]
            return Frames(
                arrays["taps"], arrays["excerpt"], card.radio, card.simulated, fingerprint
            )

    def calibrate(
        self, people: Sequence[Person], fmr: float = DEFAULT_FMR, force: bool = False
    ) -> Calibration:
        """Calibrate on those of `people` who are not enrolled."""
        if self.calibration_path.exists() and not force:
            remedy = "Add --force to replace the calibration."
            raise EchoformError("it is calibrated already", remedy, self.folder)
        require_return_visits(people)
        enrolled = {
            folded(mark)
            for name in self.names()
            for mark in (name, self.template(name).fingerprint, *self._marks(name))
        }
        if enrolled:
            people = [
                person
                for person in people
                if folded(person.name) not in enrolled and person.fingerprint not in enrolled
            ]
        made = calibrate(people, fmr)
        kept = "threshold", "fmr", "fnmr", "probe_frames", "people", "pairs", "lookalike"
        settings, arrays = {key: vars(made)[key] for key in kept}, made.matcher.arrays()
        self._write(self.calibration_path, "calibration", made, settings, arrays, force)
        return made

    def calibration(self) -> Calibration | None:
        if not self.calibration_path.exists():
            return None
        remedy = "Calibrate again, with --force."
        with _reading(self.calibration_path, "calibration", remedy) as (card, arrays):
            matcher = Matcher.from_arrays(arrays, len(card.settings["people"]))
            return Calibration(matcher, radio=card.radio, simulated=card.simulated, **card.settings)

    def verifier(self, name: str) -> Verifier:
        template, calibration = self.template(name), self.calibration()
        if calibration is None:
            remedy = "Run `echoform face calibrate` on recordings of other people."
            raise EchoformError("it has no calibration, so nobody is accepted", remedy, self.folder)
        try:
            return Verifier(self._path(name).stem, template, calibration, self._marks(name))
        except EchoformError as error:
            error.path = self._path(name)
            raise

    def forget(self, name: str) -> list[Path]:
        """Delete the template, and the calibration too if it learnt from this person."""
        path = self._path(name)
        doomed = [path]
        try:
            calibration = self.calibration()
            if calibration and (
                calibration.knows([path.stem, *self._marks(name)])
                or (path.exists() and calibration.recognises(self.template(name)))
            ):
                doomed.append(self.calibration_path)
        except FormatError:  # nobody can tell whether it learnt from them
            doomed += [self.calibration_path] * path.exists()
        # A write that was killed leaves its draft behind.
        doomed += [
            draft
            for draft in self.folder.glob(".draft-*")
            if folded(draft.name.split("-", 2)[-1])
            in (folded(path.name), self.calibration_path.name)
        ]
        doomed = [file for file in doomed if file.exists()]
        if not doomed:
            raise EchoformError(f"it holds nothing of {path.stem}", "Check the name.", self.folder)
        for file in reversed(doomed):  # the template last, since it tells what else has to go
            file.unlink()
        return doomed

    def _marks(self, name: str) -> list[str]:
        """The person's other names, and the fingerprints of their enrolments, past and present."""
        path = self._path(name)
        with suppress(FormatError, FileNotFoundError), _reading(path, "template", "") as (card, _):
            return [str(mark) for mark in (card.settings["fingerprint"], *card.settings["marks"])]
        return []

    def _path(self, name: str) -> Path:
        name = unicodedata.normalize("NFC", name)
        # Many scripts write their vowels as marks, which a regular expression's \w leaves out.
        letters = "".join("a" if unicodedata.category(c)[0] == "M" else c for c in name)
        if not _NAME.fullmatch(letters):
            raise EchoformError(
                f"{name!r} cannot be a name",
                "Use up to 60 letters, digits, spaces and _.'@+-, with a letter or digit first.",
            )
        # Some file systems ignore case, so every store does.
        if name not in (names := self.names()):
            name = next((known for known in names if folded(known) == folded(name)), name)
        return self.folder / f"{name}{_SUFFIX}"

    def _write(
        self,
        path: Path,
        kind: str,
        origin: Frames | Calibration,
        settings: dict[str, Any],
        arrays: dict[str, np.ndarray],
        force: bool,
    ) -> None:
        card = Card(
            task="face",
            arch=kind,
            settings={"version": VERSION, **settings},
            radio=origin.radio,
            training_takes=[],
            validation_takes=[],
            simulated=origin.simulated,
            scores={},
        )
        stored = dict(
            (f"complex/{name}", split_parts(array))
            if np.iscomplexobj(array)
            else (f"real/{name}", array)
            for name, array in arrays.items()
        )
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        with writing(path, force) as draft:
            draft.touch(0o600, exist_ok=False)  # private before it holds anything
            ModelFile(card, stored, b"").write(draft)


@contextmanager
def _reading(path: Path, kind: str, remedy: str) -> Iterator[tuple[Card, dict[str, np.ndarray]]]:
    try:
        file = ModelFile.read(path, "face")
        version = file.card.settings.pop("version")
        if file.card.arch != kind or version != VERSION:
            raise FormatError(f"it is a {file.card.arch} of version {version}")
        if not all(np.isfinite(array).all() for array in file.arrays.values()):
            raise ValueError
        arrays = {name: join_parts(parts) for name, parts in file.group("complex").items()}
        yield file.card, arrays | file.group("real")
    except EchoformError as error:
        raise FormatError(error.cause, remedy, path) from None
    except KeyError, TypeError, ValueError:
        raise FormatError(f"it is not a whole {kind}", remedy, path) from None
