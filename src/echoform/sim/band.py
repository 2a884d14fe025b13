"""From the field of each patch of skin, between the arrays' middles, to every antenna and
subcarrier.

The paths in a room differ by some 20 m, so the echo varies slowly over the band. It is summed at a
few Chebyshev nodes and interpolated to the subcarriers.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy.special import jv

from echoform.capture import SPEED_OF_LIGHT
from echoform.sim.scattering import compiled, delay_phasor

LEGS = 7  # from each end to a patch: the direct one, and a bounce off each wall
_ERROR = 3e-4  # of a path's amplitude, at the most
_f = np.float32


@dataclass(frozen=True)
class Band:
    carrier: float  # Hz
    nodes: np.ndarray  # Hz from the carrier
    weights: np.ndarray  # complex [subcarrier, node]

    @classmethod
    def of(cls, carrier: float, offsets: np.ndarray, shortest: float, longest: float) -> Band:
        """For subcarriers at `offsets` from the carrier, and paths between these lengths."""
        middle, half = (offsets.max() + offsets.min()) / 2, max(np.ptp(offsets) / 2, 1.0)
        widest_phase = np.pi * half * (longest - shortest) / SPEED_OF_LIGHT
        count = int(widest_phase) + 1
        while 4 * jv(count, widest_phase) > _ERROR:  # a path's Chebyshev coefficients
            count += 1
        at_nodes = chebvander(chebpts1(count), count - 1)
        weights = chebvander((offsets - middle) / half, count - 1) @ np.linalg.inv(at_nodes)
        nodes = middle + half * chebpts1(count)
        cycles = (offsets[:, None] - nodes) * (shortest + longest) / 2 / SPEED_OF_LIGHT
        return cls(carrier, nodes, (weights * np.exp(-2j * np.pi * cycles)).astype(np.complex64))

    def echo(
        self,
        field: np.ndarray,
        gains: np.ndarray,
        patches: np.ndarray,
        tx: np.ndarray,
        rx: np.ndarray,
    ) -> np.ndarray:
        """complex [packet, subcarrier, rx, tx]

        `field` is [packet, patch, leg out, leg back], `gains` [packet, group of patches, leg] and
        `patches` [packet, patch, 3]. `tx` and `rx` are the arrays' images: [leg, antenna, 3].
        """
        packets, counts = len(field), (rx.shape[1], tx.shape[1])
        antennas = np.zeros((2 * LEGS, max(counts), 3), _f)
        antennas[:LEGS, : counts[1]], antennas[LEGS:, : counts[0]] = tx, rx
        # A multiple of 64 packets leaves no remainder to the vector loops.
        parts = np.zeros((2, len(self.nodes), *counts, packets + -packets % 64), _f)
        _sum_paths(
            field,
            np.ascontiguousarray(gains, np.complex64),
            np.ascontiguousarray(patches, _f),
            np.vstack([tx.mean(1), rx.mean(1)]).astype(_f),
            antennas,
            _f(self.carrier / SPEED_OF_LIGHT),
            (self.nodes / SPEED_OF_LIGHT).astype(_f),
            parts,
        )
        at_nodes = parts[0, ..., :packets] + 1j * parts[1, ..., :packets]
        return np.moveaxis(np.tensordot(self.weights, at_nodes, 1), -1, 0)


@compiled
def _sum_paths(
    field: np.ndarray,
    gains: np.ndarray,
    patches: np.ndarray,
    middles: np.ndarray,
    antennas: np.ndarray,
    cycles_per_metre: np.float32,
    node_cycles_per_metre: np.ndarray,
    out: np.ndarray,
) -> None:
    """The innermost loops run over the packets."""
    _, nodes, rx_count, tx_count, lanes = out.shape
    place, paths = np.zeros((3, lanes), _f), np.zeros((2, LEGS, LEGS, lanes), _f)
    distance = np.empty((*antennas.shape[:2], lanes), _f)
    extra, wave = np.empty_like(distance), np.empty((2, *distance.shape), _f)
    arriving = np.empty((2, lanes), _f)
    for patch in range(field.shape[1]):
        group = patch * gains.shape[1] // field.shape[1]
        for n in range(len(field)):
            for axis in range(3):
                place[axis, n] = patches[n, patch, axis]
            for leg in range(LEGS):
                for back in range(LEGS):
                    path = field[n, patch, leg, back] * gains[n, group, leg]
                    path *= gains[n, group, LEGS + back]
                    paths[0, back, leg, n], paths[1, back, leg, n] = path.real, path.imag
        for leg in range(2 * LEGS):
            for antenna in range(tx_count if leg < LEGS else rx_count):
                own, middle = antennas[leg, antenna], middles[leg]
                ax, ay, az, mx, my, mz = own[0], own[1], own[2], middle[0], middle[1], middle[2]
                for n in range(lanes):
                    x, y, z = place[0, n], place[1, n], place[2, n]
                    away = np.sqrt((ax - x) ** 2 + (ay - y) ** 2 + (az - z) ** 2)
                    usual = np.sqrt((mx - x) ** 2 + (my - y) ** 2 + (mz - z) ** 2)
                    distance[leg, antenna, n] = away
                    extra[leg, antenna, n] = (away - usual) * cycles_per_metre
        for node in range(nodes):
            shift = node_cycles_per_metre[node]
            for leg in range(2 * LEGS):
                for antenna in range(tx_count if leg < LEGS else rx_count):
                    for n in range(lanes):
                        cycles = extra[leg, antenna, n] + distance[leg, antenna, n] * shift
                        wave[0, leg, antenna, n], wave[1, leg, antenna, n] = delay_phasor(cycles)
            for back in range(LEGS):
                row = np.uint64(LEGS + back)
                for tx in range(tx_count):
                    for n in range(lanes):
                        real = imaginary = _f(0)
                        for leg in range(LEGS):
                            c, d = paths[0, back, leg, n], paths[1, back, leg, n]
                            a, b = wave[0, leg, tx, n], wave[1, leg, tx, n]
                            real += c * a - d * b
                            imaginary += c * b + d * a
                        arriving[0, n], arriving[1, n] = real, imaginary
                    for rx in range(rx_count):
                        for n in range(lanes):
                            a, b = wave[0, row, rx, n], wave[1, row, rx, n]
                            out[0, node, rx, tx, n] += arriving[0, n] * a - arriving[1, n] * b
                            out[1, node, rx, tx, n] += arriving[0, n] * b + arriving[1, n] * a
