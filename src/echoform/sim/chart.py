"""The body's 24-part UV chart. Part ids are DensePose's; U and V are our own."""

from functools import cache

import numba
import numpy as np

from echoform.sim.body import asset
from echoform.sim.raster import Raster, corner_weights

CHART = "echoform-1"
OFFICIAL_CHART = "densepose"
# DensePose's 14 coarse parts, by fine part id.
COARSE_PART = np.array(
    [0, 1, 1, 2, 3, 4, 5, 6, 7, 6, 7, 8, 9, 8, 9, 10, 11, 10, 11, 12, 13, 12, 13, 14, 14]
)


def iuv_of(raster: Raster, mesh: int = 0) -> np.ndarray:
    """uint8 [y, x, 3]: part, 255 U and 255 V where `mesh` is seen, and zero elsewhere."""
    chart = asset("surface_parts"), asset("surface_uv")
    return _paint(mesh, raster.mesh, raster.face, raster.vertices, raster.faces, *chart)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _paint(
    mesh: int,
    mesh_at: np.ndarray,
    face_at: np.ndarray,
    vertices: np.ndarray,
    faces: np.ndarray,
    parts: np.ndarray,
    uv: np.ndarray,
) -> np.ndarray:
    iuv = np.zeros((*mesh_at.shape, 3), np.uint8)
    for y in range(mesh_at.shape[0]):
        for x in range(mesh_at.shape[1]):
            if mesh_at[y, x] == mesh:
                face = face_at[y, x]
                a, b, c = corner_weights(vertices, faces, mesh, face, x, y)
                iuv[y, x, 0] = parts[face]
                for axis in range(2):
                    value = a * uv[face, 0, axis] + b * uv[face, 1, axis] + c * uv[face, 2, axis]
                    iuv[y, x, 1 + axis] = 255 * value + 0.5
    return iuv


class ChartVertices:
    """A mesh's vertices by their place in a chart. One on a seam has several places."""

    def __init__(self, parts: np.ndarray, uv: np.ndarray, vertices: np.ndarray):
        order = np.argsort(parts, kind="stable")
        self._starts = parts[order].searchsorted(np.arange(len(COARSE_PART) + 1))
        self._uv, self._vertices = np.ascontiguousarray(uv[order].T, np.float32), vertices[order]

    def nearest(self, parts: np.ndarray, uv: np.ndarray) -> np.ndarray:
        """The vertex of each part that is nearest in U and V, both from 0 to 1."""
        starts, stops = self._starts[parts], self._starts[parts + 1]
        return self._vertices[_nearest(self._uv, starts, stops, uv.astype(np.float32))]


@numba.njit(cache=True, fastmath=True)
def _nearest(
    known: np.ndarray, starts: np.ndarray, stops: np.ndarray, uv: np.ndarray
) -> np.ndarray:
    """A part has so few vertices that trying all of them beats a tree."""
    nearest = np.empty(len(uv), np.int64)
    for point in range(len(uv)):
        u, v, start = uv[point, 0], uv[point, 1], np.uint64(starts[point])
        best = np.int64(2**63 - 1)  # the distance's bits, then the index: a minimum that vectorises
        for n in range(np.uint64(stops[point]) - start):
            apart = (known[0, start + n] - u) ** 2 + (known[1, start + n] - v) ** 2
            best = min(best, np.int64(np.float32(apart).view(np.int32)) << 32 | np.int64(n))
        nearest[point] = starts[point] + (best & 2**32 - 1)
    return nearest


@cache
def _own_vertices() -> ChartVertices:
    parts, uv = np.repeat(asset("surface_parts"), 3), asset("surface_uv").reshape(-1, 2)
    first = np.unique(np.column_stack([parts, uv]), axis=0, return_index=True)[1]
    return ChartVertices(parts[first], uv[first], asset("surface_faces").ravel()[first])


def nearest_vertex(parts: np.ndarray, uv: np.ndarray) -> np.ndarray:
    return _own_vertices().nearest(parts, uv)


def geodesic(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Metres along the skin between surface vertices, on the mean build, to the centimetre."""
    return asset("geodesics_cm")[np.minimum(first, second), np.maximum(first, second)] / 100
