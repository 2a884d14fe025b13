"""Unit vectors and unit phasors."""

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    """Along the last axis. Zero stays zero."""
    lengths = np.sqrt(np.vecdot(vectors, vectors).real)
    return vectors * (1 / np.maximum(lengths, 1e-30))[..., None]


def phasor(radians: np.ndarray) -> np.ndarray:
    """exp(-j radians), several times as fast as `np.exp` on single precision."""
    return np.cos(radians) - 1j * np.sin(radians)
