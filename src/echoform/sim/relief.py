"""Skin at 60 GHz: a mesh, smoothed and seen along +y, as facets a quarter wavelength wide."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from echoform.sim.raster import rasterise

SKIN_AT_60_GHZ = 8.0 - 10.9j  # relative permittivity of dry skin
STEP = 1.25e-3  # m between facets, as the radio sees them
PATCH = 12  # facets a side
# The echoes of steeper slopes cancel, and the grid would alias them, so they fade out.
_FADE = np.cos(np.radians([58.0, 44.0])).tolist()


def _subdivide(faces: np.ndarray, count: int) -> tuple[sparse.csr_array, np.ndarray]:
    """One step of Loop's scheme: the matrix that gives the new vertices, and their faces."""
    ends = np.sort(np.stack([faces, np.roll(faces, -1, axis=1)], axis=-1).reshape(-1, 2))
    edges, edge_of, uses = np.unique(ends, axis=0, return_inverse=True, return_counts=True)
    opposite, shape = np.roll(faces, 1, axis=1).ravel(), (len(edges), count)
    rows = np.repeat(np.arange(len(edges)), 2)
    touches = sparse.csr_array((np.ones(len(rows)), (rows, edges.ravel())), shape)
    across = sparse.csr_array(((uses[edge_of] == 2) / 8, (edge_of, opposite)), shape)
    middles = sparse.diags_array((1 - across.sum(1)) / 2) @ touches + across
    valence = np.maximum(touches.sum(0), 1)
    # The product's diagonal holds the valence, so each vertex keeps 5/8 of its own place.
    corners = sparse.diags_array(3 / 8 / valence) @ touches.T @ touches
    corners += sparse.eye_array(count) / 4
    (a, b, c), (ab, bc, ca) = faces.T, edge_of.reshape(-1, 3).T + count
    finer = np.hstack([[a, ab, ca], [b, bc, ab], [c, ca, bc], [ab, bc, ca]]).T
    return sparse.vstack([corners, middles]).tocsr(), finer


def smoothing(faces: np.ndarray, count: int) -> tuple[sparse.csr_array, np.ndarray]:
    """The matrix that gives a finer mesh's vertices, and its faces.

    The body's edges are a wavelength long or more, and flat triangles would each glint.
    """
    first, faces = _subdivide(faces, count)
    second, faces = _subdivide(faces, first.shape[0])
    return (second @ first).astype(np.float32), faces.astype(np.uint32)


@dataclass(frozen=True)
class Grid:
    """The places, across the view, at which a surface is sampled."""

    left: float  # x of its edge
    top: float  # z of its edge
    columns: int
    rows: int

    @cached_property
    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """x and z, each [row, column]."""
        rows, columns = np.indices((self.rows, self.columns), np.float32) + 0.5
        return self.left + columns * STEP, self.top - rows * STEP

    def depth_map(self, vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The y of the nearest surface at each point, and where there is one."""
        far = 100.0  # from so far off, the view is a parallel one
        x, y, z = vertices.T
        picture = np.stack([(x - self.left) / STEP, (self.top - z) / STEP, y + far])
        raster = rasterise(picture[None], faces, self.columns, self.rows)
        (left, top), hit = raster.origin, raster.mesh >= 0
        window = np.s_[top : top + hit.shape[0], left : left + hit.shape[1]]
        shape = (self.rows, self.columns)
        depth, seen = np.full(shape, y.max() + 0.1, np.float32), np.zeros(shape, bool)
        seen[window] = hit
        pixels = np.flatnonzero(hit)
        corners = y.take(faces.take(raster.face.take(pixels), axis=0))
        weights = raster.weights.reshape(-1, 3).take(pixels, axis=0)
        depth[seen] = np.einsum("pc,pc->p", corners, weights)
        return depth, seen

    def facets(self, depth: np.ndarray, strength: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Centres and area vectors, each [3, row, column]. `strength` scales the echo."""
        x, z = self.points
        down, across = np.gradient(depth, STEP)
        cosine = 1 / np.sqrt(1 + across**2 + down**2)
        fade = np.clip((cosine - _FADE[0]) / (_FADE[1] - _FADE[0]), 0, 1)
        area = STEP**2 * fade**2 * (3 - 2 * fade) * strength
        return np.stack([x, depth, z]), np.stack([area * across, -area, -area * down])


def in_patches(maps: np.ndarray) -> np.ndarray:
    """[3, row, column] to square patches [3, patch, facet]."""
    _, rows, columns = maps.shape
    blocks = maps.reshape(3, rows // PATCH, PATCH, columns // PATCH, PATCH).swapaxes(2, 3)
    return blocks.reshape(3, -1, PATCH**2).astype(np.float32)


@dataclass(frozen=True)
class Surface:
    """Facets in square patches, as `scatter` takes them."""

    centres: np.ndarray  # [3, patch, facet]
    area_vectors: np.ndarray  # the same, shrunk where the echo is weakened
    reflection: complex

    @cached_property
    def middles(self) -> np.ndarray:
        """[3, patch]: of the area that each shows to the radio."""
        weights = self.area_vectors[1] / self.area_vectors[1].sum(1, keepdims=True)
        return (self.centres * weights).sum(2)

    @classmethod
    def of_depths(
        cls, grid: Grid, layers: list[tuple[np.ndarray, np.ndarray]], reflection: complex
    ) -> Surface:
        """From maps [row, column] of y and of the echo's strength."""
        facets = [grid.facets(depth, strength) for depth, strength in layers]
        centre, area = (
            np.hstack(list(map(in_patches, maps))) for maps in zip(*facets, strict=True)
        )
        seen = area[1].any(axis=1)
        return cls(centre.compress(seen, axis=1), area.compress(seen, axis=1), reflection)
