"""The few numbers of a frame in which faces differ, and how they change as a head shifts."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import eigh

from echoform.capture import SPEED_OF_LIGHT
from echoform.face.gate import Frames, resampling, spread, unit

_BEAMS, _FEATURES = 24, 24  # further features hold more of the elements' drift than of the face
_FRAMES_LEARNT_FROM = 8  # of each take
_NOISE_SHARE = 1.5e-2  # weaker components are not raised to full strength
_BEARINGS = (0.0, -0.018, 0.018)  # rad: 6 mm to either side at 33 cm
_RANGES = (0.0, -5e-3, 5e-3, -10e-3, 10e-3)  # m


def _principal(rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest mean powers, and the matrix [component, value] that extracts them."""
    size = rows.shape[1]
    powers, axes = eigh(rows.T @ rows.conj(), subset_by_index=(max(size - most, 0), size - 1))
    return powers[::-1] / len(rows), axes[:, ::-1].conj().T


@dataclass(frozen=True)
class Projection:
    beams: np.ndarray  # [beam, pair]
    shifts: np.ndarray  # [shift, feature, beam * tap]; the first leaves the head where it is

    @classmethod
    def learn(cls, takes: Iterable[Frames], antennas: np.ndarray | None) -> "Projection":
        """Without the virtual `antennas` [pair, 3], the head is shifted in range only."""
        samples = [take.take(spread(len(take), _FRAMES_LEARNT_FROM)) for take in takes]
        radio, taps = samples[0].radio, samples[0].taps.shape[3]
        frames = unit(np.concatenate([take.taps.reshape(len(take), -1) for take in samples]))
        frames = frames.reshape(len(frames), -1, taps)
        _, beams = _principal(frames.swapaxes(1, 2).reshape(-1, frames.shape[1]), _BEAMS)
        powers, axes = _principal((beams @ frames).reshape(len(frames), -1), _FEATURES)
        whiten = axes / np.sqrt(powers + _NOISE_SHARE)[:, None]

        steerings = [np.eye(len(beams))]
        if antennas is not None:
            # The array's own plane is where its antennas spread the most.
            plane = antennas @ np.linalg.svd(antennas.T @ antennas)[0][:, :2]
            phases = plane @ np.transpose(list(product(_BEARINGS, repeat=2)))
            phases *= 2 * np.pi * radio["carrier"] / SPEED_OF_LIGHT
            steerings = [(beams * np.exp(1j * phase)) @ beams.conj().T for phase in phases.T]
        delays = [resampling(np.arange(taps) + r / radio["tap_spacing"], taps) for r in _RANGES]
        shifts = [whiten @ np.kron(*shift) for shift in product(steerings, delays)]
        return cls(beams.astype(np.complex64), np.array(shifts, np.complex64))

    def __call__(
        self, frames: Frames, most: int, shifts: slice | np.ndarray = slice(None)
    ) -> np.ndarray:
        """Unit vectors [shift, frame, feature] of at most `most` frames."""
        taps = frames.taps if len(frames) <= most else frames.taps[spread(len(frames), most)]
        beams = self.beams @ taps.reshape(len(taps), -1, taps.shape[3])
        return unit(beams.reshape(len(taps), -1) @ self.shifts[shifts].swapaxes(1, 2))
