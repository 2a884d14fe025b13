"""The body's 24-part UV chart. Part ids are DensePose's; U and V are our own."""

from functools import cache

import numba
import numpy as np
from scipy.spatial import KDTree

from echoform.sim.body import asset
from echoform.sim.camera import Raster

CHART = "echoform-1"
OFFICIAL_CHART = "densepose"
# DensePose's 14 coarse parts, by fine part id.
COARSE_PART = np.array(
    [0, 1, 1, 2, 3, 4, 5, 6, 7, 6, 7, 8, 9, 8, 9, 10, 11, 10, 11, 12, 13, 12, 13, 14, 14]
)


def iuv_of(raster: Raster, mesh: int = 0) -> np.ndarray:
    """uint8 [y, x, 3]: part, 255 U and 255 V where `mesh` is seen, and zero elsewhere."""
    chart = asset("surface_parts"), asset("surface_uv")
    return _paint(raster.mesh == mesh, raster.face, raster.weights, *chart)


@numba.njit(cache=True, fastmath=True)
def _paint(
    seen: np.ndarray, faces: np.ndarray, weights: np.ndarray, parts: np.ndarray, uv: np.ndarray
) -> np.ndarray:
    iuv = np.zeros((*seen.shape, 3), np.uint8)
    for y in range(seen.shape[0]):
        for x in range(seen.shape[1]):
            if seen[y, x]:
                face = faces[y, x]
                iuv[y, x, 0] = parts[face]
                for axis in range(2):
                    value = 0.0
                    for corner in range(3):
                        value += weights[y, x, corner] * uv[face, corner, axis]
                    iuv[y, x, 1 + axis] = 255 * value + 0.5
    return iuv


def chart_points(parts: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """[point, 3], so placed that the nearest point is always of the same part."""
    return np.column_stack([10.0 * parts, uv])


@cache
def _chart_vertices() -> tuple[KDTree, np.ndarray]:
    parts = np.repeat(asset("surface_parts"), 3)
    points = chart_points(parts, asset("surface_uv").reshape(-1, 2))
    points, first = np.unique(points, axis=0, return_index=True)
    return KDTree(points), asset("surface_faces").ravel()[first]


def nearest_vertex(parts: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """The surface vertex of each part that is nearest in U and V, both from 0 to 1."""
    tree, vertex = _chart_vertices()
    return vertex[tree.query(chart_points(parts, uv))[1]]


def geodesic(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Metres along the skin between surface vertices, on the mean build, to the centimetre."""
    return asset("geodesics_cm")[np.minimum(first, second), np.maximum(first, second)] / 100
