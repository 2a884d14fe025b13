"""The simulated radios: the paper's 32 x 32 array, and a BGT60TR13C."""

from collections.abc import Callable
from dataclasses import dataclass, replace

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
from echoform.sim.fmcw_board import FULL_SCALE, Board

SNR_DB = 20.0  # of a value in the gate, on average
_GAIN_DRIFT_DB, _PHASE_DRIFT = 0.3, np.radians(5)  # of each element, from visit to visit
_ROLL_OFF = 0.25
_TAPS, _GATE_AHEAD = 6, 0.05  # the gate opens this many metres before the nose
_CHIRPS, _SAMPLES = 16, 64

ARRAY = CirRadio(60.48e9, 3.52e9, "simulated 32 x 32 array")
_CHIRP = FmcwRadio(
    start_frequency=58e9,
    slope=5e9 / (_SAMPLES / 2e6),
    sample_rate=2e6,
    chirp_period=300e-6,
    receivers=(1, 2, 3),
    device="simulated BGT60TR13C",
    adc_limits=(0, FULL_SCALE),
)
_BOARD = Board(_CHIRP, _CHIRPS, _SAMPLES)


@dataclass(frozen=True)
class Rig:
    tx: np.ndarray  # [antenna, 3], looking along +y
    rx: np.ndarray
    carrier: float
    response: Callable[[float], Response]  # for a nose at this distance
    # From echoes [frame, tx, rx, sample], the visit's drift and the frames' times.
    digitise: Callable[[np.ndarray, np.ndarray, np.ndarray, np.random.Generator], Capture]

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


def _digitise_taps(
    cir: np.ndarray, drift: np.ndarray, time: np.ndarray, rng: np.random.Generator
) -> CirCapture:
    """With the same SNR at every distance."""
    level = np.linalg.norm(cir) / cir.size**0.5
    parts = np.ascontiguousarray(cir * (drift / level)).view(np.float32)
    noise = np.linalg.norm(parts) / parts.size**0.5 * 10 ** (-SNR_DB / 20)
    parts += noise * rng.standard_normal(parts.shape, np.float32)
    parts *= 127 / max(parts.max(), -parts.min())  # gain control, and eight bits
    return CirCapture(np.rint(parts, out=parts).view(np.complex64), time, ARRAY, simulated=True)


def _beats(distance: float) -> Response:
    return lambda path: _BOARD.tones(path[..., 0])


def _digitise_beats(
    beats: np.ndarray, drift: np.ndarray, time: np.ndarray, rng: np.random.Generator
) -> FmcwCapture:
    chirps = (beats * drift)[:, 0, :, None].real.repeat(_CHIRPS, axis=2)
    return replace(_BOARD.digitise(chirps, np.zeros(()), rng), time=time)


def _module(x: float) -> np.ndarray:
    """Six by six elements without the corners."""
    cells = [(i, 0, j) for i in range(6) for j in range(6) if i % 5 or j % 5]
    return 2.5e-3 * (cells - np.mean(cells, axis=0)) + [x, 0, 0]


RIGS = {
    "802.11ad": Rig(_module(-0.015), _module(0.015), ARRAY.carrier, _taps, _digitise_taps),
    "fmcw": Rig(_BOARD.antennas[:1], _BOARD.antennas[1:], _BOARD.carrier, _beats, _digitise_beats),
}
