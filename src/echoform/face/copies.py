"""Telling a copy of a frame from a new recording of the same face, by the receiver's noise."""

import numpy as np

from echoform.dsp.vectors import unit
from echoform.face.gate import Frames, spread

_REPEAT = 0.999  # squared correlation; two recordings differ by their noise at least
_BLOCK = 400  # enrolled frames whose noise is found together
_LEAST_COMPONENTS = 8
# Shares of a probe's frames, each with how rarely chance may explain their likeness to the noise
# of an enrolled frame: one frame beyond doubt, or a quarter of them.
_SHARES, _CHANCES = np.array([0, 0.25]), np.array([1e-20, 1e-6])
_ROUNDING = 1e-11  # of the strongest component's power; repeated frames leave weaker ones


def _repeats(frames: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.abs(frames @ others.conj().T) ** 2 > _REPEAT


def count_distinct(frames: Frames, most: int) -> int:
    """How many of at most `most` evenly spaced frames repeat no earlier one."""
    excerpt = frames.excerpt[spread(len(frames), most)]
    return int((~np.tril(_repeats(excerpt, excerpt), -1).any(1)).sum())


def _components(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Powers in rising order, and axes [frame, component]."""
    powers, axes = np.linalg.eigh(gram)
    is_real = powers > _ROUNDING * powers[-1]
    return powers[is_real], axes[:, is_real]


class _Noise:
    """The weaker half of some frames' principal components, in which no face is left.

    Each frame points its own way in them, and so does its copy, whatever was added to it.
    """

    def __init__(self, rows: np.ndarray):
        precise = rows.astype(complex)
        gram = precise @ precise.conj().T
        # Equally noisy frames point evenly in all directions. A frame's noise is what the others
        # cannot predict, and the diagonal of the inverse holds one over its power.
        powers, axes = _components(gram)
        scales = np.sqrt(np.abs(axes) ** 2 @ (1 / powers))[:, None]
        powers, axes = _components(scales * gram * scales.T)
        weak = slice(len(powers) // 2)
        self._rows, self._into = rows.conj().T, scales * axes[:, weak] / powers[weak]
        self._enrolled = unit(axes[:, weak]).conj().T

    def is_in(self, rows: np.ndarray) -> bool:
        count = len(self._enrolled)
        if count < _LEAST_COMPONENTS:
            return False
        squares = np.abs(unit(rows @ self._rows @ self._into) @ self._enrolled) ** 2
        # Two random directions in n complex dimensions exceed t with chance (1 - t)^(n - 1).
        limits = 1 - _CHANCES ** (1 / (count - 1))
        return bool((np.quantile(squares.max(1), 1 - _SHARES) > limits).any())


class CopyFinder:
    def __init__(self, enrolment: Frames):
        self._excerpt = enrolment.excerpt
        blocks = np.array_split(self._values(enrolment), -(-len(enrolment) // _BLOCK))
        self._noises = list(map(_Noise, blocks))

    def is_copied_in(self, probe: Frames, scored: int) -> bool:
        """A plain copy is found in any frame, and a changed one among the `scored` ones."""
        if _repeats(probe.excerpt, self._excerpt).any():
            return True
        values = self._values(probe.take(spread(len(probe), scored)))
        return any(noise.is_in(values) for noise in self._noises)

    def _values(self, frames: Frames) -> np.ndarray:
        """The more values a frame, the more added noise it takes to hide a copy."""
        taps = frames.taps.reshape(len(frames), -1)
        return unit(taps) if taps.shape[1] > self._excerpt.shape[1] else frames.excerpt
