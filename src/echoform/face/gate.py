"""From a capture of either kind of radar to the 24 cm of range that hold the face."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from echoform.capture import SPEED_OF_LIGHT, Capture, CirCapture, FmcwCapture
from echoform.dsp.fmcw import range_spectrum
from echoform.dsp.vectors import unit
from echoform.errors import EchoformError, MismatchError
from echoform.formats.source import split_parts
from echoform.learn.marks import fingerprint_of

DEPTH = 0.24  # m
NEAREST, FARTHEST = 0.15, 0.8  # m, where a face is looked for
_LEAST_CONTRAST, _LEAST_MOVING_SHARE = 4.0, 0.01  # of power
_SAMPLE_VALUES, _LATER_VALUES = 512, 1536  # of an excerpt; the latter from further chirps
_NOISY_CHIRPS = 16
_LEAST_PEAK, _MOST_PEAK = 1e-20, 1e30  # beyond them, frames cannot be scaled to one


@dataclass(frozen=True)
class Frames:
    taps: np.ndarray  # complex64 [frame, tx, rx, tap]
    excerpt: np.ndarray  # complex64 [frame, value]: unit vectors, noisy enough to tell copies by
    radio: dict[str, Any]
    simulated: bool
    fingerprint: str  # recognises the capture after it was renamed or converted

    def __len__(self) -> int:
        return len(self.taps)

    def take(self, rows: slice | np.ndarray) -> Frames:
        return replace(self, taps=self.taps[rows], excerpt=self.excerpt[rows])

    def require_like(self, radio: dict[str, Any], simulated: bool, other: str) -> None:
        """Refuse to be compared with what another radio, or a simulation, recorded."""
        if self.simulated != simulated:
            mine, theirs = ("simulated", "real") if self.simulated else ("real", "simulated")
            raise MismatchError(
                f"it is {mine}, and {other} is {theirs}",
                "Simulation says nothing about real faces. Calibrate and enrol with your own "
                "recordings, in a store of their own.",
            )
        if differing := [key for key in radio if self.radio.get(key) != radio[key]]:
            listed = "; ".join(
                f"{key} {self.radio.get(key)}, not {radio[key]}" for key in differing
            )
            remedy = "Use one radio, with the same settings, throughout."
            raise MismatchError(f"it is from another radio than {other} ({listed})", remedy)


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` indices, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def resampling(positions: np.ndarray, taps: int) -> np.ndarray:
    """The matrix [position, tap] that reads a band-limited response between its taps."""
    return np.sinc(positions[:, None] - np.arange(taps)).astype(np.float32)


def gate(capture: Capture, least_frames: int = 2) -> Frames:
    """Find the face, or refuse. A response no longer than the gate counts as gated already."""
    if not isinstance(capture, CirCapture | FmcwCapture):
        raise MismatchError("it is a WiFi capture", "Faces need an 802.11ad or FMCW radar.")
    if not np.isfinite(capture.samples).all():
        raise EchoformError("it holds NaN or infinity", "Record again.")
    if len(capture) < least_frames:
        cause = f"it has {len(capture)} frames, and at least {least_frames} are needed"
        raise EchoformError(cause, "Record for longer.")
    responses, excerpt, spacing, carrier = (
        _from_chirps(capture) if isinstance(capture, FmcwCapture) else _from_taps(capture)
    )
    peaks = np.abs(split_parts(responses)).reshape(len(capture), -1).max(1)
    if not peaks.all():
        cause = f"{(peaks == 0).sum():,} of its {len(capture):,} frames are all zero"
        raise EchoformError(cause, "Check the radio, and record again.")
    if not _LEAST_PEAK <= peaks.min() <= peaks.max() <= _MOST_PEAK:
        cause = f"its frames peak between {peaks.min():.2g} and {peaks.max():.2g}"
        raise EchoformError(cause, "No radio gives such numbers. Check their type and scale.")
    responses = (responses * (1 / peaks.max())).astype(np.complex64, copy=False)
    excerpt = unit(excerpt.astype(complex))
    taps = _around_face(responses, spacing)
    radio = {
        "kind": capture.KIND,
        "device": capture.radio.device,
        "carrier": float(f"{carrier:.5g}"),
        "tap_spacing": float(f"{spacing:.4g}"),
        "shape": list(capture.samples.shape[1:]),
    }
    if isinstance(capture, FmcwCapture):
        radio |= {
            "receivers": list(map(int, capture.radio.receivers)),
            "transmitters": list(map(int, capture.radio.transmitters)),
            "chirp_period": float(f"{capture.radio.chirp_period:.4g}"),
        }
    fingerprint = fingerprint_of(capture)
    return Frames(taps, excerpt.astype(np.complex64), radio, capture.simulated, fingerprint)


def _some_values(samples: np.ndarray, most: int) -> np.ndarray:
    rows = samples.reshape(len(samples), -1)
    return rows.take(spread(rows.shape[1], most), axis=1)


def _from_taps(capture: CirCapture) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Responses, some of their noisiest form, the metres of range a tap, and the carrier."""
    spacing = SPEED_OF_LIGHT / (2 * capture.radio.sample_rate)
    return capture.cir, _some_values(capture.cir, _SAMPLE_VALUES), spacing, capture.radio.carrier


def _from_chirps(capture: FmcwCapture) -> tuple[np.ndarray, np.ndarray, float, float]:
    spectrum, count = range_spectrum(capture.adc.mean(2)), capture.adc.shape[3]
    # With phases that refer to the middle of the chirp, range bins behave like taps.
    spectrum *= np.exp(1j * np.pi * np.arange(spectrum.shape[-1]) * (count - 1) / count)
    # Leakage repeats from frame to frame, and would make any two of them look alike.
    noisy = range_spectrum(capture.adc[:, :, :_NOISY_CHIRPS])[..., spectrum.shape[-1] // 8 :]
    first, later = noisy[:, :, 0], noisy[:, :, 1:]
    excerpt = np.hstack([_some_values(first, _SAMPLE_VALUES), _some_values(later, _LATER_VALUES)])
    return spectrum[:, None], excerpt, capture.range_resolution, capture.carrier


def _around_face(responses: np.ndarray, spacing: float) -> np.ndarray:
    # A living head never holds still to a millimetre; walls and leakage do.
    some = responses[spread(len(responses), 64)]
    still = some.mean(0)
    parts = split_parts(some - still)
    moving = np.einsum("f...,f...->...", parts, parts).mean((0, 1)).sum(1) / len(some)
    count, ranges = max(round(DEPTH / spacing), 2), np.arange(len(moving)) * spacing
    is_gated = len(moving) <= count + 1
    searched = np.flatnonzero(is_gated | ((ranges >= NEAREST) & (ranges <= FARTHEST)))
    power = moving[searched]
    near = np.abs(searched - searched[power.argmax()]) <= count / 2 if power.size else searched
    # A still reflector also trembles, by a tiny share of its strength.
    least = _LEAST_MOVING_SHARE * (np.abs(still[..., searched[near]]) ** 2).mean((0, 1)).sum()
    if power[near].sum() <= least or power.max() <= _LEAST_CONTRAST * power.min():
        where = "in the gate" if is_gated else f"between {NEAREST:g} and {FARTHEST:g} m"
        raise EchoformError(
            f"there is no face {where}: no moving echo stands out",
            "Sit 30 to 50 cm from the radio, and draw a small circle with your nose.",
        )
    if is_gated:
        return responses
    centre = np.average(searched[near], weights=power[near])
    # Leakage is kept out of the interpolation, whose tails are long.
    kept = np.flatnonzero(np.abs(np.arange(len(moving)) - centre) <= count)
    kept = kept[kept >= searched[0]]
    positions = centre - count / 3 + np.arange(count) - kept[0]
    return responses[..., kept] @ resampling(positions, len(kept)).T
