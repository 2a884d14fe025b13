"""Undo what the radio adds to each packet, by lining the packet up with the static channel.

Gain, phase and timing offset are fitted once for all antennas, so the phase between antennas,
which carries the angle, survives. Each packet is treated alone, so this is causal.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

_BLOCK = 512  # packets; keeps the temporaries in the cache
_QUARTER_TURNS = np.array([1, -1j, -1, 1j], np.complex64)


def _phasor(radians: np.ndarray) -> np.ndarray:
    radians = radians.astype(np.float32)
    return np.stack([np.cos(radians), np.sin(radians)], axis=-1).view(np.complex64)[..., 0]


@lru_cache(8)  # live, this would cost more than the few packets of a frame
def _search(subcarriers: tuple[int, ...]) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
    """Centred indices, their usual step, the phase slopes to try, and a column that undoes each."""
    indices = (np.array(subcarriers) - np.mean(subcarriers)).astype(np.float32)
    # Phase slopes across the band repeat with the usual step between subcarriers.
    step = float(np.median(np.diff(indices))) if len(indices) > 1 else 1
    count = int(4 * np.ptp(indices) / step) + 1
    slopes = (2 * np.pi / step * np.fft.fftfreq(count)).astype(np.float32)
    return indices, step, slopes, _phasor(-np.outer(indices, slopes))


def align(
    csi: np.ndarray, reference: np.ndarray, subcarriers: np.ndarray, quarter_turns: bool
) -> np.ndarray:
    """`csi` [packet, subcarrier, rx, tx] at unit mean power, turned to match `reference`."""
    indices, step, slopes, steering = _search(tuple(subcarriers.tolist()))
    count = len(slopes)
    conjugate = np.ascontiguousarray(reference.conj().transpose(2, 1, 0), np.complex64)

    aligned = np.empty(csi.shape, np.complex64)
    for start in range(0, len(csi), _BLOCK):
        block = np.ascontiguousarray(
            csi[start : start + _BLOCK].transpose(0, 3, 2, 1), np.complex64
        )
        cross = (block * conjugate).sum(1)  # [packet, rx, subcarrier]
        peaks = abs(cross.reshape(-1, len(indices)) @ steering).reshape(len(block), -1, count)
        slope = slopes[peaks.sum(1).argmax(1)]
        for _ in range(2):  # Newton's method on the height of the peak
            moments = (cross * _phasor(-np.outer(slope, indices))[:, None]).reshape(
                -1, len(indices)
            )
            moments = moments @ np.vander(indices, 3, increasing=True).astype(np.complex64)
            total, first, second = moments.reshape(len(block), -1, 3).transpose(2, 0, 1)
            rise = (first * total.conj()).imag.sum(1)
            bend = ((second * total.conj()).real - abs(first) ** 2).sum(1)
            limit = np.pi / step / count
            slope = slope + np.clip(rise / np.maximum(bend, 1e-30), -limit, limit)
        untilt = _phasor(-np.outer(slope, indices))
        total = np.einsum("prs,ps->pr", cross, untilt)
        turns = _quarter_turns(total) if quarter_turns else np.ones(total.shape, np.complex64)
        parts = block.view(np.float32).reshape(len(block), -1)
        size = np.sqrt(2 * np.einsum("pv,pv->p", parts, parts) / parts.shape[1])
        common = _phasor(-np.angle((total * turns).sum(1))) / size
        block = block * ((turns * common[:, None])[:, :, None] * untilt[:, None])[:, None]
        aligned[start : start + _BLOCK] = block.transpose(0, 3, 2, 1)
    return aligned


def _quarter_turns(phasors: np.ndarray) -> np.ndarray:
    """The multiples of pi/2 that bring each packet's antennas [packet, rx] closest together."""
    angles = np.angle(phasors) / (np.pi / 2)
    # A fourth power does not see quarter turns.
    shared = np.angle((abs(phasors) * _phasor(2 * np.pi * angles)).sum(1)) / (2 * np.pi)
    return _QUARTER_TURNS[np.rint(angles - shared[:, None]).astype(int) % 4]


def static_channel(csi: np.ndarray, subcarriers: np.ndarray, quarter_turns: bool) -> np.ndarray:
    """The part that the packets share, at unit mean power: complex [subcarrier, rx, tx]."""
    sample = csi[:: len(csi) // 4000 + 1]
    reference = sample[len(sample) // 2]
    for _ in range(3):
        reference = align(sample, reference, subcarriers, quarter_turns).mean(0)
    return reference / np.sqrt(np.mean(abs(reference) ** 2))


def distances(
    csi: np.ndarray, reference: np.ndarray, subcarriers: np.ndarray, quarter_turns: bool
) -> np.ndarray:
    """The share of each packet's power that `reference` leaves unexplained."""
    return unexplained(csi, reference, subcarriers, quarter_turns)[:, 0]


def unexplained(
    csi: np.ndarray,
    reference: np.ndarray,
    subcarriers: np.ndarray,
    quarter_turns: bool,
    changes: Iterable[np.ndarray] = (),
) -> np.ndarray:
    """[packet, 1 + change]: `distances`, then what is left as each flat change is also fitted."""
    aligned = align(csi, reference, subcarriers, quarter_turns).reshape(len(csi), -1)
    axes = np.linalg.qr(np.column_stack([reference.ravel(), *changes]))[0]
    return 1 - np.cumsum(abs(aligned @ axes.conj()) ** 2, 1) / reference.size
