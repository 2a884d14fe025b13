"""What the default verifier learns from other people: its matcher and its threshold."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from echoform.errors import EchoformError, MismatchError
from echoform.face.gate import Frames
from echoform.face.matcher import Matcher
from echoform.face.metrics import people_needed, supported_rate
from echoform.face.people import (
    PROBE,
    Person,
    distinct_enrolments,
    folded,
    pairs_among,
    require_return_visits,
)
from echoform.threads import one_blas_thread

DEFAULT_FMR = 0.01
_MISTAKEN = 0.05  # the share of strangers who may be taken for one of the people


@dataclass(frozen=True)
class Calibration:
    matcher: Matcher
    threshold: float
    fmr: float  # that the threshold was set for
    fnmr: float  # of the same people at that threshold
    probe_frames: int  # of the shortest probe
    radio: dict[str, Any]
    simulated: bool
    people: dict[str, str]  # the fingerprint of each one's enrolment, by name
    pairs: int  # of those people who were tried against each other
    lookalike: float  # few strangers score above it against any of the people

    def __post_init__(self) -> None:
        if not (
            math.isfinite(self.threshold + self.lookalike)
            and self.probe_frames > 0
            and isinstance(self.people, dict)
        ):
            raise ValueError("the threshold, the probes' length or the people are unusable")

    def knows(self, marks: Iterable[str]) -> bool:
        """Whether one of these names and fingerprints is that of one of its people."""
        return not {*map(folded, self.people), *self.people.values()}.isdisjoint(map(folded, marks))

    def recognises(self, enrolment: Frames) -> bool:
        """Whether the face seems to be that of one of its people."""
        try:
            enrolment.require_like(self.radio, self.simulated, "the calibration")
        except MismatchError:
            return False
        return self.matcher.likeness_to_cohort(enrolment) > self.lookalike


def require_rate(fmr: float) -> None:
    if not 1e-12 <= fmr <= 0.5:
        remedy = "Give a fraction above 0 and up to 0.5, such as 0.01 for 1%."
        raise EchoformError(f"the false-match rate is {fmr:g}", remedy)


@one_blas_thread()
def calibrate(people: Sequence[Person], fmr: float = DEFAULT_FMR) -> Calibration:
    require_rate(fmr)
    require_return_visits(people)
    pairs = pairs_among(people)
    if supported_rate(pairs) > fmr * (1 + 1e-9):
        supported = np.ceil(supported_rate(pairs) * 1e6) / 1e6
        offer = f", or give --fmr {supported:g}" if supported <= 0.5 else ""
        apart = f", as only {pairs:,} pairs share a seat" * (pairs < math.comb(len(people), 2))
        raise EchoformError(
            f"a false-match rate of {100 * fmr:g}% needs {people_needed(fmr):,} other people, "
            f"and the {len(people):,} given support {100 * supported:.3g}%{apart}",
            f"Record more people{offer}.",
        )
    fingerprints = distinct_enrolments(people)
    (matcher, trials), first = Matcher.learn(people), people[0].read(PROBE)
    threshold = trials.safe_threshold(fmr)
    luckiest = np.where(trials.tried & ~trials.is_genuine, trials.scores, -np.inf).max(1)
    return Calibration(
        matcher,
        threshold,
        fmr,
        trials.curve.rates_at(threshold)[1],
        min(person.shortest_probe for person in people),
        first.radio,
        first.simulated,
        fingerprints,
        pairs,
        float(np.quantile(luckiest[np.isfinite(luckiest)], 1 - _MISTAKEN)),
    )
