"""The default verifier. It adds two scores that fail for different reasons.

A face is a handful of glints, and their sum changes with a third of a degree of nodding. The
speckle score asks whether each frame of the probe occurs somewhere in the enrolment's sweep. The
glint score averages the speckle away, and compares what is left: where the glints lie and how
bright they are.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from echoform.face.gate import Frames, spread, unit
from echoform.face.metrics import Trials
from echoform.face.people import ENROLMENT, PROBE, Person, takes_of
from echoform.face.projection import Projection

_MOST_ENROLMENT_FRAMES, MOST_PROBE_FRAMES = 400, 33
_SEARCH_FRAMES = 6  # of a probe, to find the head's shift with
_PEOPLE_FOR_PROJECTION = 60
_SHIFTS_LEARNT_FROM = 6
_FOLDS = 6
_ROOT, _SHRINKAGE, _GLINT_WEIGHT = 0.15, 1.0, 2.0


@dataclass(frozen=True)
class Signature:
    """A take, ready to be compared."""

    speckle: np.ndarray  # unit vectors [shift, frame, feature]; the first shift is none
    glints: np.ndarray

    @classmethod
    def of(cls, speckle: np.ndarray) -> Self:
        return cls(speckle, _glints(speckle[0]))


def _glints(speckle: np.ndarray) -> np.ndarray:
    """A root of the frames' covariance, which gives the faint glints a say."""
    powers, axes = np.linalg.eigh(speckle.T @ speckle.conj() / len(speckle))
    root = (axes * np.maximum(powers, 0) ** _ROOT) @ axes.conj().T
    return (root.real + root.imag).ravel()  # loses nothing, since it is Hermitian


def speckle_score(probe: Signature, enrolled: Signature) -> float:
    """The mean of -log(1 - c^2), where c is a frame's best correlation with an enrolled one."""

    def evidence(squares: np.ndarray) -> np.ndarray:
        return -np.log(1.001 - squares)

    sweep, stride = enrolled.speckle[0].conj().T, max(probe.speckle.shape[1] // _SEARCH_FRAMES, 1)
    some = probe.speckle[:, stride // 2 :: stride]
    best = np.abs(some.reshape(-1, len(sweep)) @ sweep).max(1).reshape(len(some), -1)
    squares = np.abs(probe.speckle[evidence(best**2).sum(1).argmax()] @ sweep) ** 2
    # Two faces with one bright glint in the same place match at every pose, which proves little.
    return float(evidence(squares.max(1)).mean() - 2 * evidence(squares.mean()))


@dataclass(frozen=True)
class _Example:
    """The glints of one of the people who are learnt from."""

    enrolled: np.ndarray
    shifted: list[np.ndarray]  # as if they had enrolled a little to one side
    probes: list[np.ndarray]


@dataclass(frozen=True)
class Matcher:
    projection: Projection
    centres: np.ndarray  # the cohort's mean glints, of enrolments and of probes
    metric: np.ndarray  # shrinks the ways in which one person's glints vary between visits

    @classmethod
    def learn(cls, people: Sequence[Person]) -> tuple[Self, Trials]:
        """A matcher, and the people's own trials, each scored as if both were strangers to it."""
        sample = [people[index] for index in spread(len(people), _PEOPLE_FOR_PROJECTION)]
        projection = Projection.learn(
            (person.read(PROBE) for person in sample), people[0].virtual_antennas
        )
        owners, takes = takes_of(people, PROBE)
        probes = [Signature.of(projection(frames, MOST_PROBE_FRAMES)) for frames in takes]
        rng, enrolled, examples = np.random.default_rng(0), [], []
        for index, frames in enumerate(takes_of(people, ENROLMENT)[1]):
            shifts = np.r_[0, rng.integers(len(projection.shifts), size=_SHIFTS_LEARNT_FROM)]
            enrolled.append(Signature.of(projection(frames, _MOST_ENROLMENT_FRAMES, shifts)))
            shifted = [_glints(speckle) for speckle in enrolled[-1].speckle[1:]]
            own = [probes[at].glints for at in np.flatnonzero(owners == index)]
            examples.append(_Example(enrolled[-1].glints, shifted, own))

        # The metric favours those it was fitted to, and a threshold set on them would be wrong.
        folds, glints = np.arange(len(people)) % _FOLDS, np.zeros((len(probes), len(people)))
        for pair in combinations(np.unique(folds), 2):
            held_out = np.isin(folds, pair)
            blind = cls._fit(projection, [examples[at] for at in np.flatnonzero(~held_out)])
            block = np.ix_(held_out[owners], held_out)
            glints[block] = blind.glint_scores(probes, enrolled)[block]
        scores = speckle_scores(probes, enrolled) + glints
        return cls._fit(projection, examples), Trials(scores, owners)

    @classmethod
    def _fit(cls, projection: Projection, examples: Sequence[_Example]) -> Self:
        enrolled = np.mean([example.enrolled for example in examples], axis=0)
        probed = np.mean([glints for example in examples for glints in example.probes], axis=0)
        changes = np.vstack(
            [np.vstack([x.shifted, x.probes - probed + enrolled]) - x.enrolled for x in examples]
        )
        covariance = changes.T @ changes / len(changes)
        covariance += _SHRINKAGE * covariance.diagonal().mean() * np.eye(len(covariance))
        metric = np.linalg.inv(np.linalg.cholesky(covariance))
        return cls(projection, np.array([enrolled, probed]), metric)

    def arrays(self) -> dict[str, np.ndarray]:
        return vars(self.projection) | {"centres": self.centres, "metric": self.metric}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        projection = Projection(arrays["beams"], arrays["shifts"])
        return cls(projection, arrays["centres"], arrays["metric"])

    def enrolment(self, frames: Frames) -> Signature:
        return Signature.of(self.projection(frames, _MOST_ENROLMENT_FRAMES, slice(1)))

    def probe(self, frames: Frames) -> Signature:
        return Signature.of(self.projection(frames, MOST_PROBE_FRAMES))

    def glint_scores(
        self, probes: Sequence[Signature], enrolled: Sequence[Signature]
    ) -> np.ndarray:
        """Weighted cosines between the ways in which each differs from the cohort."""
        columns, rows = (
            unit((np.array([signature.glints for signature in group]) - centre) @ self.metric.T)
            for group, centre in zip((enrolled, probes), self.centres, strict=True)
        )
        return _GLINT_WEIGHT * (rows @ columns.T)

    def compare(self, probes: Sequence[Signature], enrolled: Sequence[Signature]) -> np.ndarray:
        return speckle_scores(probes, enrolled) + self.glint_scores(probes, enrolled)

    def scores(self, probes: Iterable[Frames], enrolments: Iterable[Frames]) -> np.ndarray:
        """[probe, enrolment]; higher is more alike."""
        return self.compare(list(map(self.probe, probes)), list(map(self.enrolment, enrolments)))


def speckle_scores(probes: Sequence[Signature], enrolled: Sequence[Signature]) -> np.ndarray:
    return np.array([[speckle_score(probe, sweep) for sweep in enrolled] for probe in probes])
