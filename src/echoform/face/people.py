"""A data set as people, each with an enrolment and later takes."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from echoform.capture import Capture
from echoform.errors import EchoformError, MismatchError, blaming
from echoform.face.gate import Frames, gate
from echoform.face.metrics import count_pairs
from echoform.formats import open_chosen
from echoform.formats.source import Source
from echoform.learn.marks import fingerprint_of
from echoform.learn.takes import INFO_NAME, Take, capture_at, find_takes
from echoform.options import ReadOptions

# The labels in take.toml. A take without one is a probe.
ENROLMENT, PROBE, BURSTS = "enrolment", "probe", "bursts"
LOOSE, STILL = "loose", "still"
PLATE, REPLICA = ATTACKS = ("plate", "replica")
LEAST_ENROLMENT_FRAMES, LEAST_PROBE_FRAMES = 80, 16

_AS_RECORDED = ReadOptions()


@dataclass(frozen=True)
class Person:
    name: str
    takes: dict[str, list[Take]]  # by label
    source: _Source

    def read(self, label: str, index: int = 0) -> Frames:
        least = {ENROLMENT: LEAST_ENROLMENT_FRAMES}.get(label, LEAST_PROBE_FRAMES)
        return self.source.read(self.takes[label][index], least)

    @cached_property
    def fingerprint(self) -> str:
        """Of their enrolment."""
        return fingerprint_of(self.source.open(self.takes[ENROLMENT][0]).read())

    @property
    def shortest_probe(self) -> int:
        return min(len(self.source.open(take)) for take in self.takes[PROBE])

    def count(self, label: str) -> int:
        return len(self.takes.get(label, ()))

    def seats(self, label: str) -> list[str | None]:
        return [take.info.seat or None for take in self.takes.get(label, ())]

    def sat_in(self, seat: str | None, label: str) -> bool:
        """Whether a take with this label is from `seat`. An unnamed seat could be any."""
        return any(None in (seat, own) or seat == own for own in self.seats(label))

    @property
    def virtual_antennas(self) -> np.ndarray | None:
        """[pair, 3]: the sum of each pair's positions, if take.toml gives them."""
        take = self.takes[ENROLMENT][0]
        tx, rx = take.info.tx_antennas, take.info.rx_antennas
        if not (tx and rx):
            return None
        sums = (np.array(tx)[:, None] + rx).reshape(-1, 3)
        if len(sums) != self.read(ENROLMENT).taps[0, ..., 0].size or not np.isfinite(sums).all():
            cause = f"its {len(tx)} x {len(rx)} antenna positions do not fit the capture"
            raise MismatchError(cause, "Correct or remove them.", take.folder / INFO_NAME)
        return sums - sums.mean(0)


@dataclass
class _Source:
    """Reads takes, and sees that all are from one radio."""

    options: ReadOptions
    first: tuple[dict[str, object], bool, str] | None = None

    def open(self, take: Take) -> Source:
        return open_chosen(capture_at(take.capture_path), self.options, {})

    def read(self, take: Take, least_frames: int) -> Frames:
        with blaming(take.folder):
            frames = gate(self.open(take).read(), least_frames)
            self.first = self.first or (frames.radio, frames.simulated, str(take.folder))
            frames.require_like(*self.first)
        return frames


def folded(name: str) -> str:
    """The same for names that differ only in case or Unicode form."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())


def read_capture(path: Path, options: ReadOptions) -> Capture:
    """From a capture's own path, or from its take's folder."""
    return open_chosen(capture_at(path), options, {}).read()


def subject_of(path: Path) -> str | None:
    """Who was recorded, if `path` is a take's folder or its capture."""
    for folder in (path, path.parent):
        with suppress(EchoformError, OSError):  # the folder may be no take at all
            take = Take.open(folder)
            if take.info.subject and path in (folder, take.capture_path):
                return take.info.subject
    return None


def find_people(data: Path, options: ReadOptions = _AS_RECORDED) -> list[Person]:
    """Everyone in the folder of takes `data`, in the order of their names."""
    found: dict[str, dict[str, list[Take]]] = defaultdict(dict)
    spellings: dict[str, str] = {}
    for take in find_takes(data):
        if not take.info.subject:
            remedy = f'Add subject = "NAME" to its {INFO_NAME}.'
            raise EchoformError("it does not say who was recorded", remedy, take.folder)
        name = take.info.subject
        if (first := spellings.setdefault(folded(name), name)) != name:
            remedy = "Spell one person's name alike in every take, and give others their own."
            raise EchoformError(
                f"its subject is {name}, and another's {first}", remedy, take.folder
            )
        label = (take.info.label or PROBE).strip().lower().replace("enrollment", ENROLMENT)
        found[name].setdefault(label, []).append(take)
    source = _Source(options)
    return [Person(name, takes, source) for name, takes in sorted(found.items())]


def takes_of(people: Sequence[Person], label: str) -> tuple[np.ndarray, Iterator[Frames]]:
    """The owner of each take with this label, and the takes, read one at a time."""
    listed = [(at, i) for at, person in enumerate(people) for i in range(person.count(label))]
    return np.array([at for at, _ in listed], int), (people[at].read(label, i) for at, i in listed)


def seats_of(people: Sequence[Person], label: str) -> list[str | None]:
    return [seat for person in people for seat in person.seats(label)]


def same_seat(
    seats: Sequence[str | None], people: Sequence[Person], label: str = ENROLMENT
) -> np.ndarray:
    """[take, person]: whom to try takes from `seats` against.

    In another seat, the distance or the angle would give an impostor away.
    """
    rows = {seat: [person.sat_in(seat, label) for person in people] for seat in set(seats)}
    return np.array([rows[seat] for seat in seats], bool).reshape(len(seats), len(people))


def pairs_among(people: Sequence[Person]) -> int:
    """Those of whom one has a probe from the seat in which the other enrolled."""
    return count_pairs(same_seat(seats_of(people, PROBE), people), takes_of(people, PROBE)[0])


def distinct_enrolments(people: Sequence[Person]) -> dict[str, str]:
    """The fingerprint of each one's enrolment, by name, if no two are the same."""
    names: dict[str, str] = {}
    for person in people:
        first = names.setdefault(person.fingerprint, person.name)
        if first != person.name:
            cause = f"{first} and {person.name} have the same enrolment"
            raise EchoformError(cause, "Remove the copy.")
    return {name: fingerprint for fingerprint, name in names.items()}


def require_return_visits(people: Sequence[Person]) -> None:
    for person in people:
        if person.count(ENROLMENT) != 1 or not person.count(PROBE):
            raise EchoformError(
                f"{person.name} has {person.count(ENROLMENT)} enrolments and "
                f"{person.count(PROBE)} probes",
                f'Each person needs one take with label = "{ENROLMENT}" in its {INFO_NAME}, and '
                "at least one from another visit.",
            )
        if not person.sat_in(seat := person.seats(ENROLMENT)[0], PROBE):
            cause = f"{person.name} has no probe from the seat in which they enrolled, {seat}"
            raise EchoformError(cause, f"Record one there, or correct `seat` in {INFO_NAME}.")
        visit = person.takes[ENROLMENT][0].info.visit
        for probe in person.takes[PROBE]:
            if visit is not None and probe.info.visit == visit:
                raise EchoformError(
                    "it is a probe from the visit on which the person enrolled",
                    "That flatters any verifier. Give it another label, or record on a new visit.",
                    probe.folder,
                )
