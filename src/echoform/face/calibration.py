"""What the default verifier learns from other people: its matcher and its threshold."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from echoform.errors import EchoformError
from echoform.face.matcher import Matcher
from echoform.face.metrics import people_needed, supported_rate
from echoform.face.people import (
    PROBE,
    Person,
    distinct_enrolments,
    folded,
    require_return_visits,
    takes_of,
)

DEFAULT_FMR = 0.01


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

    def __post_init__(self) -> None:
        if not (
            math.isfinite(self.threshold)
            and self.probe_frames > 0
            and isinstance(self.people, dict)
        ):
            raise ValueError("the threshold, the probes' length or the people are unusable")

    def knows(self, name: str, fingerprints: Iterable[str]) -> bool:
        return folded(name) in map(folded, self.people) or any(
            fingerprint in self.people.values() for fingerprint in fingerprints
        )


def require_rate(fmr: float) -> None:
    if not 1e-12 <= fmr <= 0.5:
        remedy = "Give a fraction above 0 and up to 0.5, such as 0.01 for 1%."
        raise EchoformError(f"the false-match rate is {fmr:g}", remedy)


def calibrate(people: Sequence[Person], fmr: float = DEFAULT_FMR) -> Calibration:
    require_rate(fmr)
    if len(people) < people_needed(fmr):
        supported = np.ceil(supported_rate(len(people)) * 1e6) / 1e6
        offer = f", or give --fmr {supported:g}" if supported <= 0.5 else ""
        raise EchoformError(
            f"a false-match rate of {100 * fmr:g}% needs {people_needed(fmr):,} other people, "
            f"and the {len(people):,} given support {100 * supported:.3g}%",
            f"Record more people{offer}.",
        )
    require_return_visits(people)
    fingerprints = distinct_enrolments(people)
    (matcher, trials), first = Matcher.learn(people), people[0].read(PROBE)
    threshold = trials.safe_threshold(fmr)
    return Calibration(
        matcher,
        threshold,
        fmr,
        trials.curve.rates_at(threshold)[1],
        min(map(len, takes_of(people, PROBE)[1])),
        first.radio,
        first.simulated,
        fingerprints,
    )
