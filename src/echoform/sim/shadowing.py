"""Shadows on rays that the facet sum does not cover, from a few soft discs a person.

A disc whose opacity falls as exp(-pi r^2 / A) has a closed Fresnel integral. With
q = A / (wavelength z) and z = d1 d2 / (d1 + d2), a ray that passes at distance r keeps

    1 - c exp(-c pi r^2 / A),   c = jq / (1 + jq)
"""

import numpy as np

from echoform.sim.scattering import compiled, delay_phasor


def transmission(
    starts: np.ndarray,
    ends: np.ndarray,
    beyond: np.ndarray,
    discs: np.ndarray,
    areas: np.ndarray,
    wavelength: float,
) -> np.ndarray:
    """The share of the field that gets along each straight stretch: complex [frame, ray].

    `starts` and `ends` are [frame, ray, 3] or [ray, 3]; `beyond` [ray, 2] is how far the ray has
    come before and still goes after; `discs` are [frame, disc, 3] with `areas` [frame, disc].
    """
    shape = (len(discs), len(beyond), 3)
    arrays = (np.broadcast_to(starts, shape), np.broadcast_to(ends, shape), beyond, discs, areas)
    kept = np.empty(shape[:2], np.complex64)
    _pass_discs(*(np.array(array, np.float32, order="C") for array in arrays), wavelength, kept)
    return kept


@compiled
def _pass_discs(
    starts: np.ndarray,
    ends: np.ndarray,
    beyond: np.ndarray,
    discs: np.ndarray,
    areas: np.ndarray,
    wavelength: float,
    kept: np.ndarray,
) -> None:
    for frame in range(kept.shape[0]):
        for ray in range(kept.shape[1]):
            x0, y0, z0 = starts[frame, ray, 0], starts[frame, ray, 1], starts[frame, ray, 2]
            dx, dy, dz = (
                ends[frame, ray, 0] - x0,
                ends[frame, ray, 1] - y0,
                ends[frame, ray, 2] - z0,
            )
            length = np.sqrt(dx * dx + dy * dy + dz * dz)
            dx, dy, dz = dx / length, dy / length, dz / length
            whole = length + beyond[ray, 0] + beyond[ray, 1]
            share = 1 + 0j
            for disc in range(discs.shape[1]):
                x, y = discs[frame, disc, 0] - x0, discs[frame, disc, 1] - y0
                z = discs[frame, disc, 2] - z0
                along = x * dx + y * dy + z * dz
                miss_squared = x * x + y * y + z * z - along * along
                if miss_squared > 1.2 or along <= 0 or along >= length or areas[frame, disc] <= 0:
                    continue
                before = beyond[ray, 0] + along
                q = areas[frame, disc] * whole / (wavelength * before * (whole - before))
                c = complex(q * q, q) * (1 / (1 + q * q))
                spread = np.pi * miss_squared / areas[frame, disc]
                if c.real * spread < 7:
                    # Fading in over a disc's own size avoids a step where it enters the stretch.
                    depth = min(along, length - along, 0.15) / 0.15 * np.exp(-c.real * spread)
                    cos, sin = delay_phasor(np.float32(c.imag * spread / (2 * np.pi)))
                    share *= 1 - c * depth * complex(cos, sin)
            kept[frame, ray] = share
