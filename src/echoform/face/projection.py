"""The few numbers of a frame in which faces differ, and how they change as a head moves."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.linalg import eigh

from echoform.capture import SPEED_OF_LIGHT
from echoform.dsp.vectors import unit
from echoform.face.balance import Balance
from echoform.face.gate import Frames, resampling, spread

_BEAMS, _FEATURES = 24, 30
_FRAMES_LEARNT_FROM = 8  # of each take
_NOISE_SHARE = 3e-2  # weaker components are not raised to full strength
_BEARINGS = (0.0, -0.018, 0.018)  # rad: 6 mm to either side at 33 cm
_RANGES = (0.0, -5e-3, 5e-3, -10e-3, 10e-3)  # m
# Turning the head is like sliding the array: this far for 0.4 degrees at 33 cm.
_SLIDE, _SLIDES = 4.5e-3, 6
_FACE_WIDTH, _FACE_DEPTH = 0.12, 0.025  # rad and m: how far its echoes spread, as deviations


def _principal(rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest mean powers, and the matrix [component, value] that extracts them."""
    size = rows.shape[1]
    powers, axes = eigh(rows.T @ rows.conj(), subset_by_index=(max(size - most, 0), size - 1))
    return powers[::-1] / len(rows), axes[:, ::-1].conj().T


def _predictor(seen: np.ndarray, wanted: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """The Wiener filter from one response [value, echo] to another, for echoes of these powers."""
    covariance = (seen * powers) @ seen.conj().T
    covariance += 1e-4 * covariance.trace() * np.eye(len(seen))
    return (wanted * powers) @ seen.conj().T @ np.linalg.inv(covariance)


def _delays(profile: np.ndarray, spacing: float) -> list[np.ndarray]:
    """[tap, tap] for each of the ranges, given each tap's mean power.

    A few taps are too few for sinc interpolation. Knowing where the face lies makes up for it.
    """
    taps = len(profile)
    depths = np.linspace(0, taps - 1, 10 * taps)
    behind = (depths - np.average(np.arange(taps), weights=profile)) * spacing
    powers = np.exp(-0.5 * (behind / _FACE_DEPTH) ** 2) + 1e-3
    seen, *moved = (resampling(depths - shift / spacing, taps).T for shift in _RANGES)
    return [np.eye(taps), *(_predictor(seen, wanted, powers) for wanted in moved)]


def _turns(beams: np.ndarray, plane: np.ndarray, wavenumber: float) -> list[np.ndarray]:
    """[beam, beam] for a slight turn of the head in each direction."""
    bearings = _FACE_WIDTH * np.transpose(list(product(np.linspace(-3, 3, 19), repeat=2)))
    powers = np.exp(-0.5 * ((bearings / _FACE_WIDTH) ** 2).sum(0))
    seen = beams @ np.exp(1j * wavenumber * plane @ bearings)
    angles = np.linspace(0, 2 * np.pi, _SLIDES, endpoint=False)
    phases = wavenumber * _SLIDE * np.c_[np.cos(angles), np.sin(angles)] @ bearings
    return [_predictor(seen, seen * np.exp(1j * phase), powers) for phase in phases]


@dataclass(frozen=True)
class Projection:
    balance: Balance
    beams: np.ndarray  # [beam, pair]
    shifts: np.ndarray  # [shift, feature, beam * tap]; the first leaves the head where it is
    turns: np.ndarray  # [turn, beam, beam]; so does the first of these

    @classmethod
    def learn(cls, takes: Iterable[Frames], antennas: np.ndarray | None) -> Self:
        """Without the virtual `antennas` [pair, 3], the head is shifted in range only."""
        samples = [take.take(spread(len(take), _FRAMES_LEARNT_FROM)) for take in takes]
        radio, taps = samples[0].radio, samples[0].taps.shape[3]
        wavelength = SPEED_OF_LIGHT / radio["carrier"]
        frames = np.concatenate([take.taps for take in samples])
        balance = Balance.learn(frames, None if antennas is None else antennas / wavelength)
        balanced = [_by_pair(x.taps) * balance.corrections(x.taps)[:, None] for x in samples]
        frames = unit(np.concatenate(balanced).reshape(len(frames), -1))
        frames = frames.reshape(len(frames), -1, taps)
        _, beams = _principal(frames.swapaxes(1, 2).reshape(-1, frames.shape[1]), _BEAMS)
        powers, axes = _principal((beams @ frames).reshape(len(frames), -1), _FEATURES)
        whiten = axes / np.sqrt(powers + _NOISE_SHARE)[:, None]

        steerings, turns = [np.eye(len(beams))], [np.eye(len(beams))]
        if antennas is not None:
            # The array's own plane is where its antennas spread the most.
            plane = antennas @ np.linalg.svd(antennas.T @ antennas)[0][:, :2]
            wavenumber = 2 * np.pi / wavelength
            phases = wavenumber * plane @ np.transpose(list(product(_BEARINGS, repeat=2)))
            steerings = [(beams * np.exp(1j * phase)) @ beams.conj().T for phase in phases.T]
            turns += _turns(beams, plane, wavenumber)
        delays = _delays((np.abs(frames) ** 2).mean((0, 1)), radio["tap_spacing"])
        shifts = [whiten @ np.kron(*shift) for shift in product(steerings, delays)]
        return cls(balance, *(np.array(x, np.complex64) for x in (beams, shifts, turns)))

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "offsets": self.balance.offsets,
            "places": self.balance.places,
            "beams": self.beams,
            "shifts": self.shifts,
            "turns": self.turns,
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        balance = Balance(arrays["offsets"], arrays["places"])
        return cls(balance, arrays["beams"], arrays["shifts"], arrays["turns"])

    def beamed(self, frames: Frames, most: int) -> np.ndarray:
        """[frame, beam, tap] of at most `most` frames."""
        taps = frames.taps if len(frames) <= most else frames.taps[spread(len(frames), most)]
        return (self.beams * self.balance.corrections(taps)) @ _by_pair(taps)

    def features(self, beamed: np.ndarray, shifts: int | slice | np.ndarray = 0) -> np.ndarray:
        """Unit vectors [frame, feature], or [shift, frame, feature] for several shifts."""
        return unit(beamed.reshape(len(beamed), -1) @ self.shifts[shifts].mT)


def _by_pair(taps: np.ndarray) -> np.ndarray:
    return taps.reshape(len(taps), -1, taps.shape[3])
