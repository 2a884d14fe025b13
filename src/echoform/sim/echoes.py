"""The echo of a moving surface at two small antenna arrays, for any wideband waveform.

The scattering kernel gives each patch's field for the arrays' centres. Apart from the spherical
waves to and from its middle, a patch's field varies slowly with the sum of the antennas' offsets
and with frequency, so three more evaluations give the slopes, and all pairs follow from them.
"""

from collections.abc import Callable

import numpy as np

from echoform.capture import SPEED_OF_LIGHT
from echoform.sim.relief import Surface
from echoform.sim.scattering import scatter

# From path lengths [..., 1] in metres to the samples [..., sample] that a unit echo leaves,
# without the carrier's phase.
Response = Callable[[np.ndarray], np.ndarray]

_NUDGE, _DETUNE = 1e-3, 2e-3  # m, and a share of the carrier: the steps that give the slopes
_FRAMES_AT_ONCE = 8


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
    frames, turn = len(shifts), rotations.astype(np.float32)
    centres, area_vectors = (
        (turn @ points.reshape(3, -1)).reshape(frames, *points.shape)
        for points in (surface.centres, surface.area_vectors)
    )
    centres += shifts.astype(np.float32)[..., None, None]
    weights = surface.area_vectors[1] / surface.area_vectors[1].sum(1, keepdims=True)
    middles = rotations @ (surface.centres * weights).sum(2) + shifts[..., None]

    def distances(antennas: np.ndarray) -> np.ndarray:  # [frame, antenna, patch]
        squares = (middles**2).sum(1, keepdims=True) + (antennas**2).sum(1)[:, None]
        return np.sqrt(squares - 2 * antennas @ middles)

    def waves(distance: np.ndarray, frequency: float) -> np.ndarray:
        cycles = distance * (frequency / SPEED_OF_LIGHT)
        phase = (2 * np.pi * (np.rint(cycles) - cycles)).astype(np.float32)
        return (np.cos(phase) + 1j * np.sin(phase)) / distance.astype(np.float32)

    source = tx.mean(0, keepdims=True)
    probes = rx.mean(0) + _NUDGE * np.array([[0, 0, 0], [1, 0, 0], [0, 0, 1]])
    out, back = distances(source), distances(probes)

    def own_field(count: int, frequency: float) -> np.ndarray:  # [frame, probe, patch, 1]
        field = scatter(
            centres, area_vectors, source, probes[:count], frequency, surface.reflection
        )
        spherical = waves(out, frequency) * waves(back[:, :count], frequency)
        return (field[:, :, 0].swapaxes(1, 2) / spherical)[..., None]

    field, paths = own_field(3, carrier), (out + back)[..., None]
    by_frequency = (own_field(1, carrier * (1 + _DETUNE)) - field[:, :1]) / (_DETUNE * carrier)
    samples = response(paths)
    # A factor of frequency is a derivative in delay.
    by_path = (response(paths[:, :1] + _NUDGE) - samples[:, :1]) / _NUDGE
    samples = field * samples + by_frequency * by_path * (1j * SPEED_OF_LIGHT / (2 * np.pi))
    samples[:, 1:] = (samples[:, 1:] - samples[:, :1]) / _NUDGE

    terms = np.ascontiguousarray(samples.swapaxes(2, 3), np.complex64)
    sent, received = waves(distances(tx), carrier), waves(distances(rx), carrier)
    summed = np.empty((frames, len(tx), terms[0, ..., 0].size, len(rx)), np.complex64)
    for frame in range(frames):  # one at a time stays in the cache
        lit = sent[frame, :, None] * terms[frame].reshape(-1, sent.shape[2])
        summed[frame] = (lit.reshape(-1, lit.shape[2]) @ received[frame].T).reshape(
            summed.shape[1:]
        )
    middle, along_x, along_z = summed.reshape(frames, len(tx), 3, -1, len(rx)).transpose(
        2, 0, 1, 3, 4
    )
    offsets = ((tx - tx.mean(0))[:, None] + rx - rx.mean(0)).astype(np.float32)[:, None]
    return (middle + offsets[..., 0] * along_x + offsets[..., 2] * along_z).swapaxes(2, 3)
