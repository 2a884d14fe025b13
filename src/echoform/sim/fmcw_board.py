"""A BGT60TR13C: from echoes to 12-bit samples, with its filters, leakage and noise."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.special import ndtri

from echoform.capture import SPEED_OF_LIGHT, Capture, FmcwCapture, FmcwRadio
from echoform.dsp.antennas import BGT60TR13C
from echoform.dsp.fmcw import require_signal
from echoform.dsp.vectors import phasor
from echoform.errors import MismatchError
from echoform.formats.chirps import read_chirp_settings

CONFIG = Path(__file__).parents[1] / "assets/hands-board.json"
FULL_SCALE = 4095
_HIGH_PASS, _LOW_PASS = 80e3, 500e3  # Hz, Infineon's defaults
# These four follow a real recording at the same gain; docs/hands.md has the comparison.
_NOISE = 1.35  # counts RMS a sample
_LEAKAGE = {0.04: 330.0, 0.1: 110.0, 0.27: 4.0, 0.4: 1.2}  # path in metres: amplitude in counts
_FLOOR = 0.2  # counts RMS of still echoes in each range bin
_WOBBLE = 5e-4  # of all still echoes, from frame to frame
_DITHER = 0.4  # counts RMS; without it, rounding real frames again would lose faint echoes
_COUNTS_PER_FIELD = 50.0  # 0.1 square metres at 30 cm then give the 45 counts of its reflector
_GAIN_ERROR_DB, _PHASE_ERROR = 1.0, np.radians(10)


@cache
def _noise_quantiles(spread: float) -> np.ndarray:
    """Drawing from these is five times as fast as drawing normal numbers."""
    return (spread * ndtri((np.arange(1 << 16) + 0.5) / (1 << 16))).astype(np.float32)


@dataclass(frozen=True)
class Board:
    radio: FmcwRadio
    chirps: int
    samples: int
    background: np.ndarray | None = None  # real frames, which replace leakage, room and noise
    scale: float = _COUNTS_PER_FIELD

    @classmethod
    def standard(cls) -> Board:
        settings = read_chirp_settings(CONFIG)
        radio = replace(settings.radio, device="simulated BGT60TR13C", adc_limits=(0, FULL_SCALE))
        return cls(radio, int(settings.chirps or 0), int(settings.samples or 0))

    @classmethod
    def like(cls, capture: Capture) -> Board:
        """The chirp of a recording without a hand, and its frames as the background."""
        remedy = "Give a recording of a BGT60TR13C with nobody's hand in front of it."
        if not isinstance(capture, FmcwCapture) or np.iscomplexobj(capture.adc):
            raise MismatchError("it does not hold the real samples of an FMCW radar", remedy)
        radio, (frames, rows, chirps, samples) = capture.radio, capture.adc.shape
        BGT60TR13C.rows(receivers := radio.receivers or tuple(range(1, rows + 1)))
        if not 57e9 < capture.carrier < 64e9 or len(radio.transmitters) > 1 or radio.slope < 0:
            raise MismatchError("it is not from a rising 60 GHz chirp of one transmitter", remedy)
        if capture.adc.dtype.kind == "f" or chirps < 2 or not (radio.frame_period and frames):
            raise MismatchError("it does not hold frames of several chirps, in counts", remedy)
        require_signal(capture)
        background = capture.adc[:600]
        noise = float(np.median(np.diff(background[:50].astype(np.float32), axis=2).std((1, 2, 3))))
        radio = replace(radio, receivers=receivers, device=f"simulated {radio.device or 'radar'}")
        # More gain raises echoes and noise alike.
        return cls(radio, chirps, samples, background, _COUNTS_PER_FIELD * noise / 2**0.5 / _NOISE)

    @cached_property
    def antennas(self) -> np.ndarray:
        """[1 + rx, 3]: the transmitter, then the receivers. They look along +y, with z up."""
        places = np.vstack([BGT60TR13C.transmitter, BGT60TR13C.rows(self.radio.receivers)])
        return np.insert(places, 1, 0.0, axis=1)

    @cached_property
    def _frequencies(self) -> np.ndarray:
        times = self.radio.adc_delay + np.arange(self.samples) / self.radio.sample_rate
        return self.radio.start_frequency + self.radio.slope * times

    @property
    def carrier(self) -> float:
        return float(self._frequencies.mean())

    @property
    def farthest(self) -> float:
        """m; echoes from further off fold back."""
        return SPEED_OF_LIGHT * self.radio.sample_rate / (4 * self.radio.slope)

    def sweep(self, paths: np.ndarray) -> np.ndarray:
        """[..., sample]: what paths [...] add to an echo's phase, over that at the carrier."""
        detuning = (self._frequencies - self.carrier) * (2 * np.pi / SPEED_OF_LIGHT)
        return phasor(paths.astype(np.float32)[..., None] * detuning.astype(np.float32))

    def tones(self, paths: np.ndarray) -> np.ndarray:
        """[..., sample] in counts, for a unit field that has travelled `paths` metres."""
        beat = self.radio.slope * paths / SPEED_OF_LIGHT
        high, low = self.radio.high_pass or _HIGH_PASS, self.radio.low_pass or _LOW_PASS
        passed = beat / np.sqrt((beat**2 + high**2) * (1 + (beat / low) ** 4))
        return (self.scale * passed).astype(np.float32)[..., None] * self.sweep(paths)

    @staticmethod
    def pattern(points: np.ndarray) -> np.ndarray:
        """Both antennas' gain towards points [3, ...]: half the power at 45 degrees, each."""
        return np.maximum(points[1], 0) ** 2 / (points**2).sum(0)

    def receiver_errors(self, rng: np.random.Generator) -> np.ndarray:
        gain, phase = rng.standard_normal((2, len(self.radio.receivers)))
        return 10 ** (gain * _GAIN_ERROR_DB / 20) * phasor(phase * _PHASE_ERROR)

    def reflectors(self, points: np.ndarray, cross_sections: np.ndarray) -> np.ndarray:
        """[rx, sample] of small reflectors at `points` [3, reflector], in square metres."""
        out, *back = np.linalg.norm(points - self.antennas[..., None], axis=1)
        paths = out + np.array(back)
        field = np.sqrt(cross_sections / (4 * np.pi)) * self.pattern(points) / (out * back)
        field = field * phasor(paths * (2 * np.pi * self.carrier / SPEED_OF_LIGHT))
        return (field[..., None] * self.tones(paths)).sum(1)

    def _own_echoes(self, rng: np.random.Generator) -> np.ndarray:
        """[rx, sample]: leakage, and a floor of faint echoes at every range."""
        shape = len(self.radio.receivers), len(_LEAKAGE)
        leaks = rng.lognormal(np.log(list(_LEAKAGE.values())), 0.3, shape)
        leakage = leaks * phasor(rng.uniform(0, 2 * np.pi, shape)) @ self.sweep(np.r_[*_LEAKAGE])
        return leakage + rng.normal(0, _FLOOR * self.samples**0.5 / 2, leakage.shape)

    def digitise(
        self, moving: np.ndarray, room: np.ndarray, rng: np.random.Generator
    ) -> FmcwCapture:
        """From real counts [frame, rx, chirp, sample], which it uses up, and still echoes."""
        frames, receivers = moving.shape[:2]
        if self.background is None:
            still = (room + self._own_echoes(rng)).real * rng.normal(1, _WOBBLE, (frames, 1, 1))
            still += rng.uniform(1650, 2080, (receivers, 1))
            moving += still.astype(np.float32)[:, :, None]
        else:
            first = rng.integers(max(len(self.background) - frames, 0) + 1)
            moving += self.background.take(first + np.arange(frames), axis=0, mode="wrap")
        draws = rng.bit_generator.random_raw(moving.size // 4 + 1).view(np.uint16)[: moving.size]
        noise = _noise_quantiles(_NOISE if self.background is None else _DITHER)
        moving += noise.take(draws).reshape(moving.shape)
        low, high = self.radio.adc_limits or (0, FULL_SCALE)
        adc = np.rint(moving, out=moving).clip(low, high, out=moving).astype(np.uint16)
        time = np.arange(frames) * (self.radio.frame_period or 0.0)
        return FmcwCapture(adc, time, self.radio, simulated=True)
