"""The echo of a moving surface at two small antenna arrays, for any wideband waveform.

The scattering kernel gives each patch's field for the arrays' centres. Apart from the spherical
waves to and from its middle, a patch's field varies slowly with the sum of the antennas' offsets
and with frequency, so three more evaluations give the slopes, and all pairs follow from them.
"""

from collections.abc import Callable

import numpy as np

from echoform.capture import SPEED_OF_LIGHT
from echoform.sim.relief import Surface
from echoform.sim.scattering import compiled, delay_phasor, scatter

# From path lengths [..., 1] in metres to the samples [..., sample] that a unit echo leaves,
# without the carrier's phase.
Response = Callable[[np.ndarray], np.ndarray]

_NUDGE, _DETUNE = 1e-3, 2e-3  # m, and a share of the carrier: the steps that give the slopes
_FRAMES_AT_ONCE = 20


def echoes(
    surface: Surface,
    rotations: np.ndarray,
    shifts: np.ndarray,
    tx: np.ndarray,
    rx: np.ndarray,
    carrier: float,
    response: Response,
) -> np.ndarray:
    """[frame, tx, rx, sample] for the surface at `rotations @ point + shifts`.

    The antennas [antenna, 3] lie in a plane of constant y.
    """
    cuts = range(_FRAMES_AT_ONCE, len(shifts), _FRAMES_AT_ONCE)
    pieces = zip(np.split(rotations, cuts), np.split(shifts, cuts), strict=True)
    return np.concatenate([_echoes(surface, *pose, tx, rx, carrier, response) for pose in pieces])


def _echoes(
    surface: Surface,
    rotations: np.ndarray,
    shifts: np.ndarray,
    tx: np.ndarray,
    rx: np.ndarray,
    carrier: float,
    response: Response,
) -> np.ndarray:
    def moved(antennas: np.ndarray) -> np.ndarray:
        """[frame, antenna, 3] as the surface sees them, rounded as the kernel would."""
        return ((antennas - shifts[:, None]) @ rotations).astype(np.float32)

    probes = rx.mean(0) + _NUDGE * np.array([[0, 0, 0], [1, 0, 0], [0, 0, 1]])
    ends = moved(np.vstack([tx.mean(0), probes]))
    terms = _terms(surface, ends, carrier, response)
    sent, received = (_waves(moved(antennas), surface.middles, carrier)[0] for antennas in (tx, rx))
    # Each end brings its own offset from its array's centre, and half of the constant term.
    tx_shares, rx_shares = (
        np.c_[np.full(len(antennas), 0.5), (antennas - antennas.mean(0))[:, ::2]].astype(np.float32)
        for antennas in (tx, rx)
    )
    return np.array(
        [
            _pairs(own, tx_shares, out, back) + _pairs(own, rx_shares, back, out).swapaxes(0, 1)
            for own, out, back in zip(terms, sent, received, strict=True)
        ]
    )


def _terms(surface: Surface, ends: np.ndarray, carrier: float, response: Response) -> np.ndarray:
    """[frame, 3, sample, patch]: each patch's own echo, and its slopes along x and z.

    `ends` [frame, 4, 3] are the source, the receiver, and the receiver nudged along x and z.
    """
    facets = surface.centres[None], surface.area_vectors[None]

    def own_field(ends: np.ndarray, frequency: float) -> tuple[np.ndarray, np.ndarray]:
        """With the paths' lengths, both [frame, receiver, patch, 1]."""
        fields = [scatter(*facets, at[:1], at[1:], frequency, surface.reflection) for at in ends]
        waves, lengths = _waves(ends, surface.middles, frequency)
        field = np.concatenate(fields)[:, :, 0].swapaxes(1, 2) / (waves[:, :1] * waves[:, 1:])
        return field[..., None], (lengths[:, :1] + lengths[:, 1:])[..., None]

    field, paths = own_field(ends, carrier)
    detuned, _ = own_field(ends[:, :2].copy(), carrier * (1 + _DETUNE))
    by_frequency = (detuned - field[:, :1]) / (_DETUNE * carrier)
    samples = response(paths)
    # A factor of frequency is a derivative in delay.
    by_path = (response(paths[:, :1] + _NUDGE) - samples[:, :1]) / _NUDGE
    samples = field * samples + by_frequency * (1j * SPEED_OF_LIGHT / (2 * np.pi)) * by_path
    samples[:, 1:] = (samples[:, 1:] - samples[:, :1]) * (1 / _NUDGE)
    return np.ascontiguousarray(samples.swapaxes(2, 3), np.complex64)


def _pairs(terms: np.ndarray, shares: np.ndarray, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """[own, other, sample] from both ends' waves [antenna, patch], and one end's `shares`."""
    lit = (shares @ terms.reshape(3, -1).view(np.float32)).view(np.complex64)
    lit = lit.reshape(len(own), *terms.shape[1:])
    lit *= own[:, None]
    summed = lit.reshape(-1, own.shape[1]) @ other.T
    return summed.reshape(len(own), -1, len(other)).swapaxes(1, 2)


@compiled
def _waves(
    antennas: np.ndarray, points: np.ndarray, frequency: float
) -> tuple[np.ndarray, np.ndarray]:
    """exp(-jkd) / d and d, both [frame, antenna, point], for `points` [3, point]."""
    lengths = np.empty((*antennas.shape[:2], points.shape[1]))
    waves = np.empty(lengths.shape, np.complex64)
    for frame, antenna in np.ndindex(antennas.shape[:2]):
        x, y, z = antennas[frame, antenna].astype(np.float64)
        for at in range(points.shape[1]):
            length = np.sqrt(
                (points[0, at] - x) ** 2 + (points[1, at] - y) ** 2 + (points[2, at] - z) ** 2
            )
            cycles = length * (frequency / SPEED_OF_LIGHT)
            cos, sin = delay_phasor(np.float32(cycles - np.floor(cycles)))
            inverse = np.float32(1) / np.float32(length)
            lengths[frame, antenna, at] = length
            waves[frame, antenna, at] = complex(cos * inverse, sin * inverse)
    return waves, lengths
