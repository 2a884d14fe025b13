"""Scoring a verifier on people whom it has never seen."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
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
    pairs_among,
    require_return_visits,
    same_seat,
    seats_of,
    takes_of,
)
from echoform.learn.marks import as_hashes
from echoform.threads import one_blas_thread

ProtocolName = Literal["new-visit", "same-burst"]
_LEAST_PEOPLE = 8
_TEST_SHARE = 0.1  # of a burst's frames, as in the paper


class Scorer(Protocol):
    def scores(
        self, probes: Iterable[Frames], enrolments: Iterable[Frames], tried: np.ndarray
    ) -> np.ndarray:
        """[probe, enrolment]; higher is more alike, and NaN is not `tried`."""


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
    seats: dict[str, Trials] = field(default_factory=dict)  # the parts of `trials`, if several


def split_people(people: Sequence[Person]) -> tuple[Sequence[Person], Sequence[Person]]:
    """Those to calibrate on, and those to test on."""
    if len(people) < _LEAST_PEOPLE:
        remedy = f"It takes {_LEAST_PEOPLE} or more, because half of them are kept for calibration."
        raise EchoformError(f"it holds {len(people)} people", remedy)
    return people[: len(people) // 2], people[len(people) // 2 :]


def split_bursts(person: Person) -> tuple[Frames, list[Frames]]:
    """The frames of all bursts to enrol with, and a random tenth of each take to test on."""
    if not person.count(BURSTS):
        remedy = f'The same-burst protocol needs a take with label = "{BURSTS}" of each person.'
        raise EchoformError(f"{person.name} has no bursts", remedy)
    kept, held_out = [], []
    for frames in takes_of([person], BURSTS)[1]:
        (seed,) = as_hashes([frames.fingerprint])
        order = np.random.default_rng(seed).permutation(len(frames))
        count = round(_TEST_SHARE * len(frames))
        kept.append(frames.take(np.sort(order[count:])))
        held_out.append(frames.take(np.sort(order[:count])))
    taps, excerpt = np.vstack([x.taps for x in kept]), np.vstack([x.excerpt for x in kept])
    return replace(kept[0], taps=taps, excerpt=excerpt), held_out


def same_burst(
    scorer: Scorer, people: Sequence[Person], on_take: Callable[[], None] = lambda: None
) -> tuple[Trials, list[str | None]]:
    """The paper's protocol: single frames of the enrolment's sitting. Also each frame's seat."""
    owners, seats, probes = [], [], []
    for owner, person in enumerate(people):
        for seat, frames in zip(person.seats(BURSTS), split_bursts(person)[1], strict=True):
            owners += [owner] * len(frames)
            seats += [seat] * len(frames)
            probes += [frames.take(slice(i, i + 1)) for i in range(len(frames))]
    enrolments = _announced((split_bursts(person)[0] for person in people), on_take)
    scores = scorer.scores(probes, enrolments, same_seat(seats, people, BURSTS))
    return Trials(scores, np.array(owners)), seats


def new_visit(
    scorer: Scorer, people: Sequence[Person], on_take: Callable[[], None] = lambda: None
) -> dict[str, Trials]:
    """The later takes of each label against everyone's enrolment."""
    require_return_visits(people)
    labels = sorted({label for person in people for label in person.takes} - {ENROLMENT, BURSTS})
    owners, takes = zip(*(takes_of(people, label) for label in labels), strict=True)
    tried = same_seat([seat for label in labels for seat in seats_of(people, label)], people)
    enrolments = _announced(takes_of(people, ENROLMENT)[1], on_take)
    scores = scorer.scores(chain(*takes), enrolments, tried)
    parts = np.split(scores, np.cumsum([len(own) for own in owners])[:-1])
    return dict(zip(labels, map(Trials, parts, owners, strict=True), strict=True))


@one_blas_thread()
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
    scorer, threshold = autoencoder, None
    if scorer is None:
        fmr = max(fmr, min(supported_rate(pairs_among(others)), 0.5))
        calibration = calibrate(others, fmr)
        scorer = calibration.matcher
        threshold = calibration.threshold if protocol == "new-visit" else None
    if protocol == "new-visit":
        found, seats = new_visit(scorer, tested, on_take), seats_of(tested, PROBE)
        trials = found.pop(PROBE)
    else:
        found, (trials, seats) = {}, same_burst(scorer, tested, on_take)
    if not trials.pairs:
        remedy = "Record each person in the seats of others too, where they are the impostor."
        raise EchoformError("no two of the test people share a seat", remedy)
    if threshold is None:
        fmr = max(fmr, supported_rate(trials.pairs))
    names = sorted(set(filter(None, seats)))
    parts = {name: trials.take(np.array(seats) == name) for name in names if len(names) > 1}
    attacks = {label: found.pop(label).genuine for label in ATTACKS if label in found}
    return Evaluation(
        "default" if autoencoder is None else "autoencoder",
        protocol,
        tested[0].read(PROBE if protocol == "new-visit" else BURSTS).simulated,
        trials,
        _measurable(found),
        attacks,
        fmr,
        trials.curve.threshold_for(fmr) if threshold is None else threshold,
        0 if threshold is None else len(others),
        _measurable(parts),
    )


def _measurable(parts: dict[str, Trials]) -> dict[str, Trials]:
    return {name: trials for name, trials in parts.items() if trials.people and trials.pairs}


def _announced(takes: Iterable[Frames], on_take: Callable[[], None]) -> Iterator[Frames]:
    for frames in takes:
        yield frames
        on_take()
