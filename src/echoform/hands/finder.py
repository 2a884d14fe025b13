"""The front end of `fast`: find the hand, and describe its echo apart from where it is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echoform.capture import SPEED_OF_LIGHT
from echoform.dsp.antennas import corner_of
from echoform.dsp.vectors import phasor
from echoform.hands.radio import HandRadio

NEAREST, FARTHEST = 0.12, 1.05  # m, between which a hand's echo may begin
TAPS = np.arange(-4, 7) * 0.02  # m from the middle of the echo
CONTEXT = np.arange(-3, 21) * 0.03  # the same, for what lies around and behind it
_RANGES = np.arange(0, 1.8, 0.015)
_OVER_NOISE, _UNDER_LOUDEST = 8.0, 10**-2.8  # power ratios that a hand's echo has to pass
FEWEST_TO_TELL_STILL = 3  # frames
_NEAREST_IF_UNTOLD = 0.17  # m; leakage lies nearer
_LEVER = 0.03  # m, the unit of places across the hand


@dataclass(frozen=True)
class Look:
    """A hand in a few frames.

    The channels of `field` are the echo, and the echo with each part of the hand weighted by
    its place along x and along y. All are scaled to the same distance.
    """

    field: np.ndarray  # complex [frame, 3, tap]
    context: np.ndarray  # [len(CONTEXT) + 3]
    distance: float  # m
    found: bool  # false if nothing moves within reach
    steady: bool  # false if the echo came or went during these frames


def _transformed(samples: np.ndarray, waves: np.ndarray) -> np.ndarray:
    return (samples @ waves.view(np.float32)).view(np.complex64)


def _power(values: np.ndarray) -> np.ndarray:
    return values.real**2 + values.imag**2


def _shaking(moving: np.ndarray, still: np.ndarray) -> np.ndarray:
    """The ranges at which a strong echo only vibrates.

    Its phase swings by a little, along a line in the complex plane. A hand's goes round.
    """
    power, along_a_line = _power(moving).mean((0, 1)), np.abs((moving**2).mean(0)).mean(0)
    is_shaking = (power < _power(still).mean(0) / 16) & (along_a_line > 0.6 * power)
    # The skirts of its peak reach three steps to each side.
    loudest_nearby = np.convolve(power * is_shaking, np.ones(7), "same")
    return power < loudest_nearby


def _is_steady(taps: np.ndarray, noise: float) -> bool:
    """While a hand is there, its echo changes from each frame to the next."""
    changes = _power(np.diff(taps[..., np.abs(TAPS) < 0.03], axis=0)).mean((1, 2))
    largest = changes.max(initial=0)
    return bool(largest < 40 * noise or (changes < max(3.2 * noise, largest / 1600)).sum() < 2)


@dataclass(frozen=True)
class Finder:
    radio: HandRadio

    def _to_ranges(self, ranges: np.ndarray) -> np.ndarray:
        """[sample, range]: a windowed Fourier transform, with its phase at the carrier."""
        count = self.radio.samples
        taper = np.hanning(count) * (4 / (count - 1))
        cycles = np.outer(np.arange(count) / count - 0.5, ranges / self.radio.range_resolution)
        turns = (2 * np.pi * cycles).astype(np.float32)
        waves = taper.astype(np.float32)[:, None] * phasor(turns)
        waves *= (ranges > 0) & (ranges < self.radio.range_resolution * count / 2)
        return waves - np.outer(taper / taper.sum(), waves.sum(0)).astype(np.complex64)

    @cached_property
    def _search(self) -> np.ndarray:
        return self._to_ranges(_RANGES)

    def _locate(
        self, power: np.ndarray, noise: float, nearest: float, shaking: np.ndarray
    ) -> tuple[float, bool]:
        """The middle of the nearest echo: whoever shows a hand holds it in front."""
        sized = power * _RANGES**4
        within = (nearest <= _RANGES) & (_RANGES <= FARTHEST)
        passes = within & ~shaking & (power > _OVER_NOISE * noise)
        passes &= sized > _UNDER_LOUDEST * sized[within].max()
        if not passes.any():
            return FARTHEST, False
        middle = _RANGES[passes.argmax()] + 0.03
        for _ in range(3):
            weights = power * (nearest <= _RANGES) * np.exp(-0.5 * ((_RANGES - middle) / 0.04) ** 2)
            middle = weights @ _RANGES / weights.sum()
        return float(middle), True

    def _moments(self, taps: np.ndarray, distance: float) -> np.ndarray:
        """[frame, rx, tap] to [frame, 3, tap].

        Each receiver is first matched to the corner's. That steers the array at the hand, and
        removes the receivers' own gains and phases.
        """
        places = np.array(self.radio.places)
        corner = taps[:, corner_of(places)]
        overlap = np.einsum("frt,ft->r", taps, corner.conj()) + 1e-20
        gains = np.sqrt(np.einsum("frt,frt->r", taps, taps.conj()).real + 1e-20)
        matched = taps * (gains.mean() / gains * overlap.conj() / np.abs(overlap))[:, None]
        wavenumber = 2 * np.pi * self.radio.carrier / SPEED_OF_LIGHT
        slopes = -1j * wavenumber * _LEVER / distance * (places - places.mean(0))
        return np.linalg.pinv(np.c_[np.ones(len(places)), slopes]) @ matched

    def __call__(self, beats: np.ndarray) -> Look:
        """From the mean chirp of each frame, [frame, rx, sample]."""
        frames = len(beats)
        can_tell = frames >= FEWEST_TO_TELL_STILL
        # A held hand moves by a good part of a wavelength. Leakage and furniture do not.
        still = beats.mean(0) if can_tell else beats.mean(2, keepdims=True)
        flat = (beats - still).reshape(-1, beats.shape[2]).astype(np.float32)
        moving = _transformed(flat, self._search).reshape(frames, -1, len(_RANGES))
        power = _power(moving).mean((0, 1))
        shaking = _shaking(moving, still @ self._search) if can_tell else np.zeros(len(power), bool)
        seen = power[(_RANGES > NEAREST) & (power > 0)]
        noise = float(np.sort(seen)[len(seen) // 4]) if len(seen) else 1.0
        distance, found = self._locate(
            power, noise, NEAREST if can_tell else _NEAREST_IF_UNTOLD, shaking
        )

        taps = _transformed(flat, self._to_ranges(distance + TAPS)).reshape(frames, -1, len(TAPS))
        field, steady = self._moments(taps, distance), _is_steady(taps, noise)
        level = np.sqrt(_power(field[:, 0]).sum() / frames + noise)
        # The hand's drift towards the radar turns the phase, and says nothing of its shape.
        steps = np.angle(np.einsum("ft,ft->f", field[1:, 0], field[:-1, 0].conj()))
        field *= (np.exp(-1j * np.r_[0, steps.cumsum()]) / level)[:, None, None]
        # Where there is no echo, the moments are amplified noise.
        field[:, 1:] /= max(np.sqrt(_power(field[:, 1:]).mean()), 1)
        around = np.interp(distance + CONTEXT, _RANGES, np.maximum(power, noise))
        facts = [np.log(level * distance**2), np.log(distance / 0.5) * 2, np.log(frames) - 2]
        context = np.r_[np.log(around / level**2) / 3 + 1.5, facts]
        return Look(field.astype(np.complex64), context.astype(np.float32), distance, found, steady)
