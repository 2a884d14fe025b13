"""Physical optics: the field that facets scatter from point sources to point receivers.

With the incident field exp(-jkd)/d and reflection coefficient R, Kirchhoff's integral over the
lit side of a surface is

    jk / 4pi  sum  area [(R + 1) cos(out) + (R - 1) cos(in)]  exp(-jk(d_in + d_out)) / (d_in d_out)

It gives a mirror's reflection and, straight ahead, the wave that cancels the incident one, so
echoes and shadows come from the same sum. It holds at any range and frequency, as long as
facets are at most about a quarter of a wavelength wide.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from echoform.capture import SPEED_OF_LIGHT
from echoform.sim.occlusion import lit_shares

SKIN_AT_WIFI = 38.0 - 10.7j  # relative permittivity of dry skin at 2.4 GHz

compiled: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(
    cache=True, fastmath=True, error_model="numpy"
)
_f = np.float32


def reflection_head_on(permittivity: complex) -> complex:
    index = np.sqrt(complex(permittivity))
    return complex((1 - index) / (1 + index))


@numba.njit(inline="always", fastmath=True)
def delay_phasor(cycles: np.float32) -> tuple[np.float32, np.float32]:
    """Real and imaginary part of exp(-2 pi j cycles), to 1e-5, in a form that vectorises."""
    half = _f(np.pi) * (cycles - np.floor(cycles + _f(0.5)))
    x = half * half
    sin = half * (_f(0.9999966) + x * (_f(-0.1666483) + x * (_f(0.00830632) - x * _f(0.00018363))))
    cos = _f(1) + x * (
        _f(-0.4999993) + x * (_f(0.0416640) + x * (_f(-0.0013856) + x * _f(2.3238e-5)))
    )
    return cos * cos - sin * sin, _f(-2) * sin * cos


def scatter(
    centres: np.ndarray,
    area_vectors: np.ndarray,
    sources: np.ndarray,
    receivers: np.ndarray,
    frequency: float,
    reflection: complex,
    shadow_cell: float | None = None,
) -> np.ndarray:
    """The field that each patch of facets sends from each source to each receiver.

    `centres` and `area_vectors` are [frame, 3, patch, facet]; the result is complex
    [frame, patch, source, receiver]. A patch is small enough to have one delay a path, from
    which each waveform is built. For a body that can shade itself, give `shadow_cell`: the
    finest detail of those shadows in metres, about one and a half facets.
    """
    frames, _, patches, facets = centres.shape
    lit, lit_at = np.ones((2, len(sources), patches, facets), _f), np.zeros(frames)
    if shadow_cell:
        # Shadows change slowly, so they are found only as often as the body's movement needs.
        steps = np.linalg.norm(np.diff(centres[..., 0], axis=0), axis=1).max(1, initial=0)
        travel = np.r_[0, np.cumsum(steps)] // (4 * shadow_cell)
        keys = np.r_[np.unique(travel, return_index=True)[1], frames - 1]
        points, normals = (
            a[keys].reshape(len(keys), 3, -1).astype(_f) for a in (centres, area_vectors)
        )
        lit = lit_shares(points, normals, sources.astype(_f), shadow_cell).reshape(
            -1, *lit.shape[1:]
        )
        lit_at = np.interp(np.arange(frames), keys, np.arange(len(keys)))
    field = np.empty((frames, patches, len(sources), len(receivers)), np.complex64)
    _sum_facets(
        np.ascontiguousarray(centres, _f),
        np.ascontiguousarray(area_vectors, _f),
        np.vstack([sources, receivers]).astype(_f),
        _f(frequency / SPEED_OF_LIGHT),
        complex(reflection),
        lit,
        lit_at,
        field,
    )
    return field


@compiled
def _sum_facets(
    centres: np.ndarray,
    normals: np.ndarray,
    ends: np.ndarray,
    cycles_per_metre: np.float32,
    reflection: complex,
    lit: np.ndarray,
    lit_at: np.ndarray,
    field: np.ndarray,
) -> None:
    frames, patches, sources, receivers = field.shape
    facets = centres.shape[3]
    real, imaginary = np.empty((len(ends), facets), _f), np.empty((len(ends), facets), _f)
    facing = np.empty((len(ends), facets), _f)  # area times cosine
    scale = 0.5j * cycles_per_metre
    for frame in range(frames):
        key = min(int(lit_at[frame]), len(lit) - 2)
        earlier, later, blend = lit[key], lit[key + 1], _f(lit_at[frame] - key)
        for patch in range(patches):
            for end in range(len(ends)):
                end_x, end_y, end_z = ends[end, 0], ends[end, 1], ends[end, 2]
                for facet in range(facets):
                    x = end_x - centres[frame, 0, patch, facet]
                    y = end_y - centres[frame, 1, patch, facet]
                    z = end_z - centres[frame, 2, patch, facet]
                    distance = np.sqrt(x * x + y * y + z * z)
                    inverse = _f(1) / distance
                    seen = inverse * (
                        x * normals[frame, 0, patch, facet]
                        + y * normals[frame, 1, patch, facet]
                        + z * normals[frame, 2, patch, facet]
                    )
                    cos, sin = delay_phasor(distance * cycles_per_metre)
                    real[end, facet], imaginary[end, facet] = inverse * cos, inverse * sin
                    facing[end, facet] = seen
            for source in range(sources):
                for facet in range(facets):
                    share = earlier[source, patch, facet]
                    share += blend * (later[source, patch, facet] - share)
                    share = share if facing[source, facet] > 0 else _f(0)
                    real[source, facet] *= share
                    imaginary[source, facet] *= share
                for receiver in range(receivers):
                    row = np.uint64(sources + receiver)
                    in_re = in_im = out_re = out_im = _f(0)
                    for facet in range(facets):
                        a, b = real[source, facet], imaginary[source, facet]
                        c, d = real[row, facet], imaginary[row, facet]
                        re, im = a * c - b * d, a * d + b * c
                        in_re += re * facing[source, facet]
                        in_im += im * facing[source, facet]
                        out_re += re * facing[row, facet]
                        out_im += im * facing[row, facet]
                    field[frame, patch, source, receiver] = scale * (
                        (reflection + 1) * complex(out_re, out_im)
                        + (reflection - 1) * complex(in_re, in_im)
                    )
