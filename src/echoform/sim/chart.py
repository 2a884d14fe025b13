"""The body's 24-part UV chart. Part ids are DensePose's; U and V are our own."""

from functools import cache

import numpy as np
from scipy.spatial import KDTree

from echoform.sim.body import asset
from echoform.sim.camera import Raster

CHART = "echoform-1"
OFFICIAL_CHART = "densepose"
# DensePose's 14 coarse parts, by fine part id.
COARSE_PART = np.array([0, 1, 1, 2, 3, 4, 5, 6, 7, 6, 7, 8, 9, 8, 9, 10, 11, 10, 11, 12, 13, 12, 13, 14, 14])


def iuv_of(raster: Raster, where: np.ndarray | tuple[np.ndarray, ...]) -> np.ndarray:
    """uint8 [pixel, 3]: part, 255 U and 255 V of the chosen pixels."""
    face = raster.face[where]
    uv = np.einsum("pc,pcd->pd", raster.weights[where], asset("surface_uv")[face])
    return np.column_stack([asset("surface_parts")[face], np.rint(255 * uv)]).astype(np.uint8)


@cache
def _chart_vertices() -> tuple[KDTree, np.ndarray]:
    parts = np.repeat(asset("surface_parts"), 3)
    points = np.column_stack([10.0 * parts, asset("surface_uv").reshape(-1, 2)])
    points, first = np.unique(points, axis=0, return_index=True)
    return KDTree(points), asset("surface_faces").ravel()[first]


def nearest_vertex(parts: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """The surface vertex of each part that is nearest in U and V, both from 0 to 1."""
    tree, vertex = _chart_vertices()
    return vertex[tree.query(np.column_stack([10.0 * parts, uv]))[1]]


def geodesic(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Metres along the skin between surface vertices, on the mean build, to the centimetre."""
    return asset("geodesics_cm")[np.minimum(first, second), np.maximum(first, second)] / 100
