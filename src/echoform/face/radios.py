"""The simulated radios: the paper's 32 x 32 array, and a BGT60TR13C."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from echoform.capture import (
    SPEED_OF_LIGHT,
    Capture,
    CirCapture,
    CirRadio,
    FmcwCapture,
    FmcwRadio,
)
from echoform.sim.echoes import Response

SNR_DB = 20.0  # of a value in the gate, on average
_GAIN_DRIFT_DB, _PHASE_DRIFT = 0.3, np.radians(5)  # of each element, from visit to visit
_ROLL_OFF = 0.25
_TAPS, _GATE_AHEAD = 6, 0.05  # the gate opens this many metres before the nose
_CHIRPS, _SAMPLES = 16, 64

ARRAY = CirRadio(60.48e9, 3.52e9, "simulated 32 x 32 array")
BGT60 = FmcwRadio(
    start_frequency=58e9,
    slope=5e9 / (_SAMPLES / 2e6),
    sample_rate=2e6,
    chirp_period=300e-6,
    receivers=(1, 2, 3),
    device="simulated BGT60TR13C",
    adc_limits=(0, 4095),
)


@dataclass(frozen=True)
class Rig:
    tx: np.ndarray  # [antenna, 3], looking along +y
    rx: np.ndarray
    carrier: float
    response: Callable[[float], Response]  # for a nose at this distance
    digitise: Callable[[np.ndarray, np.ndarray, np.random.Generator], Capture]

    def drift(self, rng: np.random.Generator) -> np.ndarray:
        """The gain [tx, rx, 1] of each pair on one visit."""
        tx, rx = (
            10 ** (rng.normal(0, _GAIN_DRIFT_DB, count) / 20)
            * np.exp(1j * rng.normal(0, _PHASE_DRIFT, count))
            for count in (len(self.tx), len(self.rx))
        )
        return np.outer(tx, rx).astype(np.complex64)[..., None]


def pulse(lag: np.ndarray) -> np.ndarray:
    """The raised cosine that both filters leave together, `lag` taps from its peak."""
    narrow = _ROLL_OFF * lag
    return np.sinc(lag) * (np.sinc(narrow - 0.5) + np.sinc(narrow + 0.5)) * (np.pi / 4)


def _taps(distance: float) -> Response:
    start, per_metre = 2 * (distance - _GATE_AHEAD), ARRAY.sample_rate / SPEED_OF_LIGHT
    return lambda path: pulse(((path - start) * per_metre - np.arange(_TAPS)).astype(np.float32))


def _digitise_taps(cir: np.ndarray, time: np.ndarray, rng: np.random.Generator) -> CirCapture:
    parts = np.ascontiguousarray(cir).view(np.float32)
    noise = np.linalg.norm(parts) / parts.size**0.5 * 10 ** (-SNR_DB / 20)
    parts = parts + noise * rng.standard_normal(parts.shape, np.float32)
    counts = np.rint(parts * (127 / np.abs(parts).max()))  # gain control, and eight bits
    return CirCapture(counts.view(np.complex64), time, ARRAY, simulated=True)


def _beats(distance: float) -> Response:
    detuning = BGT60.slope * (np.arange(_SAMPLES) - _SAMPLES / 2) / BGT60.sample_rate
    radians_per_metre = (2 * np.pi * detuning / SPEED_OF_LIGHT).astype(np.float32)

    def response(path: np.ndarray) -> np.ndarray:
        phase = path.astype(np.float32) * radians_per_metre
        return np.cos(phase) - 1j * np.sin(phase)

    return response


def _digitise_beats(beats: np.ndarray, time: np.ndarray, rng: np.random.Generator) -> FmcwCapture:
    signal = beats[:, 0, :, None].real
    signal = signal * (60 / signal.std())
    # Leakage lies in the first bins, 15 dB above the echo, as in real recordings.
    leakage = 480 * np.cos(2 * np.pi * 0.7 * np.arange(_SAMPLES) / _SAMPLES + np.c_[0:3][:, None])
    # Once the chirps are averaged, 8 of the 32 range bins have the array's SNR.
    noise = 60 * 10 ** (-SNR_DB / 20) * np.sqrt(_CHIRPS * 32 / 8)
    adc = 2048 + signal + leakage + rng.normal(0, noise, (len(time), 3, _CHIRPS, _SAMPLES))
    return FmcwCapture(np.rint(adc).clip(0, 4095).astype(np.uint16), time, BGT60, simulated=True)


def _module(x: float) -> np.ndarray:
    """Six by six elements without the corners."""
    cells = [(i, 0, j) for i in range(6) for j in range(6) if i % 5 or j % 5]
    return 2.5e-3 * (cells - np.mean(cells, axis=0)) + [x, 0, 0]


_L_SHAPE = 2.5e-3 * np.array([[1, 0, 0], [0, 0, 1], [0, 0, 0]])
RIGS = {
    "802.11ad": Rig(_module(-0.015), _module(0.015), ARRAY.carrier, _taps, _digitise_taps),
    "fmcw": Rig(np.array([[-3.5e-3, 0, 2.5e-3]]), _L_SHAPE, 60.5e9, _beats, _digitise_beats),
}
