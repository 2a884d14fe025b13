"""The default verifier. It adds two scores that fail for different reasons.

A face is a handful of glints, and their sum changes with a third of a degree of nodding. The
speckle score asks whether frames of the probe occur somewhere in the enrolment's sweep. The
glint score averages the speckle away, and compares what is left: where the glints lie and how
bright they are.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from echoform.dsp.vectors import unit
from echoform.face.gate import Frames, spread
from echoform.face.metrics import Trials
from echoform.face.people import ENROLMENT, PROBE, Person, same_seat, seats_of, takes_of
from echoform.face.projection import Projection

_MOST_ENROLMENT_FRAMES, MOST_PROBE_FRAMES = 400, 33
_SEARCH_FRAMES = 6  # of a probe, to find the head's shift with
_PEOPLE_FOR_PROJECTION = 60
_SHIFTS_LEARNT_FROM = 6
_FOLDS = 6
_ROOT, _SHRINKAGE = 0.1, 0.5
_SWEEP_SHRINKAGE = 0.6
_BEST_SHARE = 0.25  # of a probe's frames; the rest may lie outside the enrolment's sweep
_GLINT_WEIGHT = 2.7
_NEAREST_SHARE = 0.1  # of the cohort
_PIECES = 5  # of an enrolment, each as long as a probe


@dataclass(frozen=True)
class Signature:
    """A probe, ready to be compared."""

    turned: np.ndarray  # [frame * turn, beam, tap]: each frame, and as if at angles around it
    samples: np.ndarray  # unit vectors [shift, frame, feature] of a few frames
    glints: np.ndarray


@dataclass(frozen=True)
class Sweep:
    """An enrolment, ready to be compared."""

    speckle: np.ndarray  # unit vectors [frame, feature]
    whitening: np.ndarray  # [feature, feature]; evens out the face's bright and faint glints
    glints: np.ndarray

    @classmethod
    def of(cls, speckle: np.ndarray) -> Self:
        whitening = _whitening(speckle, _SWEEP_SHRINKAGE).T
        return cls(speckle, whitening, _glints(speckle))

    @cached_property
    def _rows(self) -> np.ndarray:
        """Real rows that give the real parts of correlations, and then the imaginary ones."""
        whitened = unit(self.speckle @ self.whitening)
        return np.vstack([whitened, 1j * whitened]).view(np.float32)

    def likeness(self, frames: np.ndarray) -> np.ndarray:
        """Each frame's best squared correlation with an enrolled frame."""
        squares = self._rows @ unit(frames @ self.whitening).view(np.float32).T
        real, imaginary = np.square(squares, out=squares).reshape(2, -1, len(frames))
        return np.add(real, imaginary, out=real).max(0)


def _whitening(rows: np.ndarray, shrinkage: float) -> np.ndarray:
    covariance = rows.T @ rows.conj() / len(rows)
    covariance += shrinkage * covariance.diagonal().mean() * np.eye(len(covariance))
    return solve_triangular(
        np.linalg.cholesky(covariance), np.eye(len(covariance), dtype=rows.dtype), lower=True
    )


def _glints(speckle: np.ndarray) -> np.ndarray:
    """A root of the frames' covariance, which gives the faint glints a say."""
    powers, axes = np.linalg.eigh(speckle.T @ speckle.conj() / len(speckle))
    root = (axes * np.maximum(powers, 0) ** _ROOT) @ axes.conj().T
    return (root.real + root.imag).ravel()  # loses nothing, since it is Hermitian


def _evidence(likeness: np.ndarray) -> np.ndarray:
    return -np.log(1.001 - likeness)


def _signature(projection: Projection, frames: Frames) -> Signature:
    beamed = projection.beamed(frames, MOST_PROBE_FRAMES)
    stride = max(len(beamed) // _SEARCH_FRAMES, 1)
    return Signature(
        (projection.turns @ beamed[:, None]).reshape(-1, *beamed.shape[1:]),
        projection.features(beamed[stride // 2 :: stride], slice(None)),
        _glints(projection.features(beamed)),
    )


def _speckle_score(projection: Projection, probe: Signature, enrolled: Sweep) -> float:
    """The mean of -log(1 - c^2), where c is a frame's best correlation with an enrolled one."""
    shifts, _, features = probe.samples.shape
    best = enrolled.likeness(probe.samples.reshape(-1, features))
    shift = int(_evidence(best).reshape(shifts, -1).sum(1).argmax())
    best = enrolled.likeness(projection.features(probe.turned, shift))
    best = np.sort(best.reshape(-1, len(projection.turns)).max(1))
    return float(_evidence(best[-max(round(_BEST_SHARE * len(best)), 1) :]).mean())


@dataclass(frozen=True)
class _Example:
    """The glints of one of the people who are learnt from."""

    enrolled: Sweep
    shifted: list[np.ndarray]  # as if they had enrolled a little to one side
    returns: list[np.ndarray]  # their probes from the seat in which they enrolled


@dataclass(frozen=True)
class Matcher:
    projection: Projection
    centres: np.ndarray  # the cohort's mean glints, of enrolments and of probes
    metric: np.ndarray  # shrinks the ways in which one person's glints vary between visits
    cohort: Sequence[Sweep]

    @classmethod
    def learn(cls, people: Sequence[Person]) -> tuple[Self, Trials]:
        """A matcher, and the people's own trials, each scored as if both were strangers to it."""
        sample = [people[index] for index in spread(len(people), _PEOPLE_FOR_PROJECTION)]
        projection = Projection.learn(
            (person.read(PROBE) for person in sample), people[0].virtual_antennas
        )
        (owners, takes), tried = takes_of(people, PROBE), same_seat(seats_of(people, PROBE), people)
        probes = [_signature(projection, frames) for frames in takes]
        rng, examples = np.random.default_rng(0), []
        for index, frames in enumerate(takes_of(people, ENROLMENT)[1]):
            shifts = np.r_[0, rng.integers(len(projection.shifts), size=_SHIFTS_LEARNT_FROM)]
            beamed = projection.beamed(frames, _MOST_ENROLMENT_FRAMES)
            speckle, *shifted = projection.features(beamed, shifts)
            own = [probes[at].glints for at in np.flatnonzero((owners == index) & tried[:, index])]
            examples.append(_Example(Sweep.of(speckle), list(map(_glints, shifted)), own))
        enrolled = [example.enrolled for example in examples]

        # The metric favours those it was fitted to, and a threshold set on them would be wrong.
        # Each seat's people are dealt out evenly, so that no fold's cohort lacks a seat.
        by_seat = np.argsort([seat or "" for seat in seats_of(people, ENROLMENT)], kind="stable")
        folds, glints = np.argsort(by_seat) % _FOLDS, np.zeros(tried.shape)
        for pair in combinations(np.unique(folds), 2):
            held_out = np.isin(folds, pair)
            blind = cls._fit(projection, [examples[at] for at in np.flatnonzero(~held_out)])
            rows, columns = np.flatnonzero(held_out[owners]), np.flatnonzero(held_out)
            glints[np.ix_(rows, columns)] = blind.glint_scores(
                [probes[row] for row in rows], [enrolled[column] for column in columns]
            )
        matcher = cls._fit(projection, examples)
        return matcher, Trials(matcher.speckle_scores(probes, enrolled, tried) + glints, owners)

    @classmethod
    def _fit(cls, projection: Projection, examples: Sequence[_Example]) -> Self:
        cohort = [example.enrolled for example in examples]
        enrolled = np.mean([sweep.glints for sweep in cohort], axis=0)
        probed = np.mean([glints for example in examples for glints in example.returns], axis=0)
        changes = [
            np.vstack([x.shifted, x.returns - probed + enrolled]) - x.enrolled.glints
            for x in examples
        ]
        metric = _whitening(np.vstack(changes), _SHRINKAGE)
        return cls(projection, np.array([enrolled, probed]), metric, cohort)

    def arrays(self) -> dict[str, np.ndarray]:
        cohort = {f"cohort{index}": sweep.speckle for index, sweep in enumerate(self.cohort)}
        return self.projection.arrays() | {"centres": self.centres, "metric": self.metric} | cohort

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], people: int) -> Self:
        projection = Projection.from_arrays(arrays)
        cohort = [Sweep.of(arrays[f"cohort{index}"]) for index in range(people)]
        return cls(projection, arrays["centres"], arrays["metric"], cohort)

    def enrolment(self, frames: Frames) -> Sweep:
        beamed = self.projection.beamed(frames, _MOST_ENROLMENT_FRAMES)
        return Sweep.of(self.projection.features(beamed))

    def probe(self, frames: Frames) -> Signature:
        return _signature(self.projection, frames)

    def _directions(self, takes: Sequence[Signature | Sweep], centre: np.ndarray) -> np.ndarray:
        return unit((np.array([take.glints for take in takes]) - centre) @ self.metric.T)

    @cached_property
    def _cohort_directions(self) -> np.ndarray:
        return self._directions(self.cohort, self.centres[0])

    def glint_scores(self, probes: Sequence[Signature], enrolled: Sequence[Sweep]) -> np.ndarray:
        """Cosines between the ways in which each differs from the cohort."""
        columns = self._directions(enrolled, self.centres[0])
        rows = self._directions(probes, self.centres[1])
        # All faces at one distance and angle look somewhat alike, as do all with glasses.
        nearest = max(round(_NEAREST_SHARE * len(self.cohort)), 1)
        by_row, by_column = (
            np.sort(directions @ self._cohort_directions.T)[:, -nearest:].mean(1)
            for directions in (rows, columns)
        )
        return _GLINT_WEIGHT * (rows @ columns.T - (by_row[:, None] + by_column) / 2)

    def speckle_scores(
        self, probes: Sequence[Signature], enrolled: Sequence[Sweep], tried: np.ndarray | bool
    ) -> np.ndarray:
        scores = np.full((len(probes), len(enrolled)), np.nan)
        for row, column in np.argwhere(np.broadcast_to(tried, scores.shape)):
            scores[row, column] = _speckle_score(self.projection, probes[row], enrolled[column])
        return scores

    def compare(
        self,
        probes: Sequence[Signature],
        enrolled: Sequence[Sweep],
        tried: np.ndarray | bool = True,
    ) -> np.ndarray:
        return self.speckle_scores(probes, enrolled, tried) + self.glint_scores(probes, enrolled)

    def scores(
        self, probes: Iterable[Frames], enrolments: Iterable[Frames], tried: np.ndarray
    ) -> np.ndarray:
        signatures = list(map(self.probe, probes))
        return self.compare(signatures, list(map(self.enrolment, enrolments)), tried)

    def likeness_to_cohort(self, enrolment: Frames) -> float:
        """The score of an enrolment, taken as several probes, against the most alike of them."""
        # Later frames of a widening spiral lie at the edge of another, or beyond it.
        early = np.arange(max(len(enrolment) // 2, min(len(enrolment), MOST_PROBE_FRAMES)))
        count = min(len(early) // MOST_PROBE_FRAMES, _PIECES) or 1
        pieces = [self.probe(enrolment.take(early[start::count])) for start in range(count)]
        scores = [
            replace(self, cohort=[other for other in self.cohort if other is not sweep])
            .compare(pieces, [sweep])
            .mean()
            for sweep in self.cohort
        ]
        return float(max(scores, default=-np.inf))
