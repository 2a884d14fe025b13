"""Scoring a verifier on people whom it has never seen."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, Protocol

import numpy as np

from echoform.errors import EchoformError
from echoform.face.calibration import DEFAULT_FMR, calibrate, require_rate
from echoform.face.gate import Frames
from echoform.face.metrics import Trials, supported_rate
from echoform.face.people import (
    ATTACKS,
    BURSTS,
    ENROLMENT,
    PROBE,
    Person,
    distinct_enrolments,
    require_return_visits,
    takes_of,
)

ProtocolName = Literal["new-visit", "same-burst"]
_LEAST_PEOPLE = 8
_TEST_SHARE = 0.1  # of a burst's frames, as in the paper


class Scorer(Protocol):
    def scores(self, probes: Iterable[Frames], enrolments: Iterable[Frames]) -> np.ndarray:
        """[probe, enrolment]; higher is more alike."""


@dataclass(frozen=True)
class Evaluation:
    verifier: str
    protocol: ProtocolName
    simulated: bool
    trials: Trials
    conditions: dict[str, Trials]  # takes with other labels, against the same enrolments
    attacks: dict[str, np.ndarray]  # each imitation's score against the person imitated
    fmr: float  # that the threshold was set for
    threshold: float
    calibration_people: int  # none if the threshold was set on the test people themselves


def split_people(people: Sequence[Person]) -> tuple[Sequence[Person], Sequence[Person]]:
    """Those to calibrate on, and those to test on."""
    if len(people) < _LEAST_PEOPLE:
        remedy = f"It takes {_LEAST_PEOPLE} or more, because half of them are kept for calibration."
        raise EchoformError(f"it holds {len(people)} people", remedy)
    return people[: len(people) // 2], people[len(people) // 2 :]


def split_bursts(person: Person) -> tuple[Frames, Frames]:
    """Frames to enrol with, and a random tenth to test on."""
    if not person.count(BURSTS):
        remedy = f'The same-burst protocol needs a take with label = "{BURSTS}" of each person.'
        raise EchoformError(f"{person.name} has no bursts", remedy)
    frames = person.read(BURSTS)
    order = np.random.default_rng(int(frames.fingerprint, 16)).permutation(len(frames))
    count = round(_TEST_SHARE * len(frames))
    return frames.take(np.sort(order[count:])), frames.take(np.sort(order[:count]))


def same_burst(
    scorer: Scorer, people: Sequence[Person], on_take: Callable[[], None] = lambda: None
) -> Trials:
    """The paper's protocol: single frames from the sitting in which the person enrolled."""
    held_out = [split_bursts(person)[1] for person in people]
    probes = (frames.take(slice(i, i + 1)) for frames in held_out for i in range(len(frames)))
    enrolments = _announced((split_bursts(person)[0] for person in people), on_take)
    owners = np.repeat(np.arange(len(people)), [len(frames) for frames in held_out])
    return Trials(scorer.scores(probes, enrolments), owners)


def new_visit(
    scorer: Scorer, people: Sequence[Person], on_take: Callable[[], None] = lambda: None
) -> dict[str, Trials]:
    """The later takes of each label against everyone's enrolment."""
    require_return_visits(people)
    labels = sorted({label for person in people for label in person.takes} - {ENROLMENT, BURSTS})
    owners, takes = zip(*(takes_of(people, label) for label in labels), strict=True)
    scores = scorer.scores(chain(*takes), _announced(takes_of(people, ENROLMENT)[1], on_take))
    parts = np.split(scores, np.cumsum([len(own) for own in owners])[:-1])
    return dict(zip(labels, map(Trials, parts, owners), strict=True))


def evaluate(
    people: Sequence[Person],
    autoencoder: Scorer | None = None,
    protocol: ProtocolName = "new-visit",
    fmr: float = DEFAULT_FMR,
    on_take: Callable[[], None] = lambda: None,
) -> Evaluation:
    """Test the default verifier, or `autoencoder`, on the second half of the people."""
    require_rate(fmr)
    others, tested = split_people(people)
    # One person under two names would be calibrated and tested on, or be their own impostor.
    distinct_enrolments([person for person in people if person.count(ENROLMENT)])
    fmr, scorer, threshold = max(fmr, supported_rate(len(others))), autoencoder, None
    if scorer is None:
        calibration = calibrate(others, fmr)
        scorer = calibration.matcher
        threshold = calibration.threshold if protocol == "new-visit" else None
    if protocol == "new-visit":
        found = new_visit(scorer, tested, on_take)
    else:
        found = {PROBE: same_burst(scorer, tested, on_take)}
    trials = found.pop(PROBE)
    attacks = {label: found.pop(label).genuine for label in ATTACKS if label in found}
    return Evaluation(
        "default" if autoencoder is None else "autoencoder",
        protocol,
        tested[0].read(PROBE if protocol == "new-visit" else BURSTS).simulated,
        trials,
        found,
        attacks,
        fmr,
        trials.curve.threshold_for(fmr) if threshold is None else threshold,
        0 if threshold is None else len(others),
    )


def _announced(takes: Iterable[Frames], on_take: Callable[[], None]) -> Iterator[Frames]:
    for frames in takes:
        yield frames
        on_take()
