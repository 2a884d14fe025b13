"""Error rates. Scores are similarities, and a score equal to the threshold is accepted."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaincinv

_RESAMPLES = 500


def supported_rate(pairs: int) -> float:
    """The lowest false-match rate that so many pairs of people can show.

    No error in N trials bounds a rate at 3 / N with 95% confidence. A trial is a pair of people:
    more frames or takes of the same pair are not new evidence.
    """
    return min(3 / max(pairs, 1), 1.0)


def count_pairs(tried: np.ndarray, owners: np.ndarray) -> int:
    """The pairs of people of whom one was `tried` [probe, person] against the other."""
    met = np.zeros((tried.shape[1],) * 2, bool)
    np.logical_or.at(met, owners, tried)
    return int(np.triu(met | met.T, 1).sum())


def people_needed(rate: float) -> int:
    return math.ceil((1 + math.sqrt(1 + 24 / rate)) / 2 - 1e-9)


@dataclass(frozen=True)
class Curve:
    """Both error rates at every threshold that makes a difference, in rising order."""

    thresholds: np.ndarray
    fmr: np.ndarray
    fnmr: np.ndarray

    @classmethod
    def of(cls, genuine: np.ndarray, impostor: np.ndarray) -> Curve:
        scores = np.r_[genuine, impostor]
        thresholds, level = np.unique(scores, return_inverse=True)
        is_genuine = np.arange(len(scores)) < len(genuine)
        return cls.counted(thresholds, level, is_genuine, np.ones(len(scores)))

    @classmethod
    def counted(
        cls, thresholds: np.ndarray, level: np.ndarray, is_genuine: np.ndarray, weights: np.ndarray
    ) -> Curve:
        """From each score's place among the thresholds, and how many times it counts."""
        impostors, owners = (
            np.r_[0, np.bincount(level, weights * kind, len(thresholds)).cumsum()]
            for kind in (~is_genuine, is_genuine)
        )
        above_all = np.nextafter(float(thresholds[-1]), np.inf)
        fmr = (impostors[-1] - impostors) / impostors[-1]
        return cls(np.r_[thresholds, above_all], fmr, owners / owners[-1])

    def equal_error(self) -> tuple[float, float]:
        """The EER and its threshold, as in FVC2000 and pyeer.

        Of the two thresholds around the crossing, it takes the one with the smaller sum of
        errors, the lower if they tie, and gives the mean of its two rates.
        """
        after = int(np.argmax(self.fmr <= self.fnmr))
        before = after if self.fmr[after] == self.fnmr[after] else max(after - 1, 0)
        best = min(before, after, key=lambda index: self.fmr[index] + self.fnmr[index])
        return float(self.fmr[best] + self.fnmr[best]) / 2, float(self.thresholds[best])

    def threshold_for(self, fmr: float) -> float:
        """The lowest of the thresholds whose false-match rate is at most `fmr`."""
        return float(self.thresholds[np.argmax(self.fmr <= fmr)])

    def rates_at(self, threshold: float) -> tuple[float, float]:
        index = min(int(np.searchsorted(self.thresholds, threshold)), len(self.thresholds) - 1)
        return float(self.fmr[index]), float(self.fnmr[index])


@dataclass(frozen=True)
class Trials:
    """Probes against people's enrolments."""

    scores: np.ndarray  # [probe, person]; NaN where the two were not tried against each other
    owners: np.ndarray  # int [probe]

    def take(self, rows: np.ndarray) -> Trials:
        return Trials(self.scores[rows], self.owners[rows])

    @cached_property
    def tried(self) -> np.ndarray:
        return ~np.isnan(self.scores)

    @cached_property
    def is_genuine(self) -> np.ndarray:
        return self.owners[:, None] == np.arange(self.scores.shape[1])

    @property
    def people(self) -> int:
        """Those who were tried against themselves."""
        return int((self.tried & self.is_genuine).any(0).sum())

    @cached_property
    def pairs(self) -> int:
        return count_pairs(self.tried, self.owners)

    @property
    def genuine(self) -> np.ndarray:
        return self.scores[self.tried & self.is_genuine]

    @property
    def impostor(self) -> np.ndarray:
        return self.scores[self.tried & ~self.is_genuine]

    @cached_property
    def curve(self) -> Curve:
        return Curve.of(self.genuine, self.impostor)

    def safe_threshold(self, fmr: float) -> float:
        """One whose false-match rate is below `fmr` with 95% confidence, by pairs of people."""
        pairs = self.pairs
        bounds = gammaincinv(np.arange(1, pairs * fmr + 2), 0.95)  # after 0, 1, ... errors
        errors = max(int((bounds <= fmr * pairs).sum()) - 1, 0)
        ranked = np.sort(self.impostor)[::-1]
        return float(np.nextafter(float(ranked[len(ranked) * errors // pairs]), np.inf))

    def intervals(self, threshold: float) -> dict[str, list[float]]:
        """95% intervals of the EER, and of both rates at `threshold`, from resampling people."""
        rng, people = np.random.default_rng(0), self.scores.shape[1]
        thresholds, level = np.unique(self.scores[self.tried], return_inverse=True)
        (probes, claimed), is_genuine = np.nonzero(self.tried), self.is_genuine[self.tried]
        drawn = []
        for counts in rng.multinomial(people, np.full(people, 1 / people), _RESAMPLES):
            weights = counts[self.owners][probes] * np.where(is_genuine, 1, counts[claimed])
            if weights[is_genuine].any() and weights[~is_genuine].any():
                curve = Curve.counted(thresholds, level, is_genuine, weights)
                drawn.append([curve.equal_error()[0], *curve.rates_at(threshold)])
        bounds = np.quantile(drawn, [0.025, 0.975], axis=0).T.tolist()
        return dict(zip(("eer", "fmr", "fnmr"), bounds, strict=True))
