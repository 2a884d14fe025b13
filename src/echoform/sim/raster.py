"""Projected meshes as pixels: a z-buffer that fills each triangle row by row."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from echoform.sim.camera import NEAREST

# A pixel holds one integer: nearness, then mesh, then face. The largest is the one that is seen.
_FACE_BITS, _MESH_BITS = 20, 4
_NEARNESS_STEPS = 2.0**34
_FAR = 1e9  # pixels; nothing lies farther out, so that rows and columns fit in an integer
_u = np.uint64  # as an index, it spares numba the test for a negative one


@dataclass(frozen=True)
class Raster:
    """What each pixel of a window of the picture sees. Labels and colours follow from this."""

    origin: tuple[int, int]  # x and y of the window's first pixel
    mesh: np.ndarray  # int [y, x]; -1 where there is none
    face: np.ndarray  # int [y, x]
    vertices: np.ndarray  # [mesh, 3, vertex]: x and y from the first pixel's centre, and 1 / depth
    faces: np.ndarray  # [face, 3]

    @cached_property
    def weights(self) -> np.ndarray:
        """[y, x, 3] of the face's corners."""
        return _weigh(self.mesh, self.face, self.vertices, self.faces)

    def extents(self) -> np.ndarray:
        """int [mesh, 5]: how many pixels are seen, and their box in the window's pixels."""
        return _extents(self.mesh, len(self.vertices))


def rasterise(meshes: np.ndarray, faces: np.ndarray, width: int, height: int) -> Raster:
    """Draw projected meshes [mesh, 3, vertex] that share `faces`, nearest surface first."""
    assert len(meshes) <= 1 << _MESH_BITS and len(faces) <= 1 << _FACE_BITS
    faces = np.ascontiguousarray(faces, np.int32)
    origin, vertices, shape = _framed(np.ascontiguousarray(meshes, np.float32), width, height)
    return Raster(origin, *_draw(vertices, faces, *shape), vertices, faces)


@numba.njit(cache=True, error_model="numpy")
def _framed(
    meshes: np.ndarray, width: int, height: int
) -> tuple[tuple[int, int], np.ndarray, tuple[int, int]]:
    """The window's origin, the vertices in it, and its rows and columns."""
    left, top, right, bottom = float(width), float(height), 0.0, 0.0
    for mesh in range(len(meshes)):
        for n in range(meshes.shape[2]):
            left, right = min(left, meshes[mesh, 0, n]), max(right, meshes[mesh, 0, n])
            top, bottom = min(top, meshes[mesh, 1, n]), max(bottom, meshes[mesh, 1, n])
    x, y = int(max(left, 0)), int(max(top, 0))
    vertices = np.empty(meshes.shape)
    for mesh in range(len(meshes)):
        for n in range(meshes.shape[2]):
            vertices[mesh, 0, n] = min(max(meshes[mesh, 0, n], -_FAR), _FAR) - (x + 0.5)
            vertices[mesh, 1, n] = min(max(meshes[mesh, 1, n], -_FAR), _FAR) - (y + 0.5)
            vertices[mesh, 2, n] = 1 / meshes[mesh, 2, n]  # this varies linearly in the picture
    rows, columns = int(min(bottom + 1, height)) - y, int(min(right + 1, width)) - x
    return (x, y), vertices, (max(rows, 0), max(columns, 0))


@numba.njit(cache=True, error_model="numpy")
def _draw(
    vertices: np.ndarray, faces: np.ndarray, rows: int, columns: int
) -> tuple[np.ndarray, np.ndarray]:
    """Mispredicted branches would take most of the time, so the inner loops have next to none."""
    seen = np.zeros((rows, columns + 4), np.int64)
    front = np.empty(len(faces) + 1, np.uint32)
    for mesh in range(len(vertices)):
        xs, ys, near = vertices[mesh, 0], vertices[mesh, 1], vertices[mesh, 2]
        count = 0
        for face in range(len(faces)):
            a, b, c = _u(faces[face, 0]), _u(faces[face, 1]), _u(faces[face, 2])
            area = (xs[b] - xs[a]) * (ys[c] - ys[a]) - (xs[c] - xs[a]) * (ys[b] - ys[a])
            front[_u(count)] = face
            count += (
                (area < 0)
                & (np.ceil(min(ys[a], ys[b], ys[c])) <= max(ys[a], ys[b], ys[c]))
                & (np.ceil(min(xs[a], xs[b], xs[c])) <= max(xs[a], xs[b], xs[c]))
                & (min(near[a], near[b], near[c]) > 0)
                & (max(near[a], near[b], near[c]) < 1 / NEAREST)
            )
        for face in front[:count]:
            a, b, c = _u(faces[face, 0]), _u(faces[face, 1]), _u(faces[face, 2])
            # Top to bottom. Two faces then reckon the edge that they share alike, and leave no gap.
            a, b = (b, a) if ys[b] < ys[a] else (a, b)
            b, c = (c, b) if ys[c] < ys[b] else (b, c)
            a, b = (b, a) if ys[b] < ys[a] else (a, b)
            xa, xb, xc, ya, yb, yc = xs[a], xs[b], xs[c], ys[a], ys[b], ys[c]
            long = (xc - xa) / (yc - ya)
            upper, lower = (xb - xa) / max(yb - ya, 1e-12), (xc - xb) / max(yc - yb, 1e-12)
            steps = _NEARNESS_STEPS / ((xb - xa) * (yc - ya) - (xc - xa) * (yb - ya))
            to_b, to_c = steps * (near[b] - near[a]), steps * (near[c] - near[a])
            across, down = to_b * (yc - ya) - to_c * (yb - ya), to_c * (xb - xa) - to_b * (xc - xa)
            at_zero = _NEARNESS_STEPS * near[a] - across * xa - down * ya
            step, name = int(across) << _MESH_BITS + _FACE_BITS, mesh << _FACE_BITS | face
            for row in range(int(max(np.ceil(ya), 0)), int(min(np.floor(yc) + 1, rows))):
                one, other = xa + (row - ya) * long, xb + (row - yb) * lower
                other = xa + (row - ya) * upper if row < yb else other
                start = min(max(np.ceil(min(one, other)), 0), columns)
                column, stop = int(start), int(min(np.floor(max(one, other)) + 1, columns))
                key = int(at_zero + across * start + down * row) << _MESH_BITS + _FACE_BITS | name
                while True:
                    for _ in range(4):
                        at = _u(row), _u(column)
                        seen[at] = max(seen[at], key & (column - stop) >> 63)
                        column, key = column + 1, key + step
                    if column >= stop:
                        break
    mesh_at, face_at = np.empty((rows, columns), np.int16), np.empty((rows, columns), np.int32)
    for row in range(rows):
        for column in range(columns):
            key = seen[row, column]
            mesh_at[row, column] = key >> _FACE_BITS & (1 << _MESH_BITS) - 1 if key else -1
            face_at[row, column] = key & (1 << _FACE_BITS) - 1
    return mesh_at, face_at


@numba.njit(cache=True)
def _extents(mesh_at: np.ndarray, count: int) -> np.ndarray:
    rows, columns = mesh_at.shape
    extents = np.zeros((count, 5), np.int32)
    for mesh in range(count):
        area, top, bottom, hit = 0, rows, 0, np.zeros(columns, np.int16)
        for row in range(rows):
            pixels = np.int32(0)
            for column in range(columns):
                is_own = np.int16(mesh_at[row, column] == np.int16(mesh))
                hit[column] |= is_own
                pixels += is_own
            if pixels:
                area, top, bottom = area + int(pixels), min(top, row), row + 1
        if area:
            own = np.flatnonzero(hit)
            extents[mesh] = area, own[0], top, own[-1] + 1, bottom
    return extents


@numba.njit(inline="always", fastmath=True, error_model="numpy")
def corner_weights(
    vertices: np.ndarray, faces: np.ndarray, mesh: int, face: int, x: int, y: int
) -> tuple[float, float, float]:
    """At one pixel of a `Raster`, for use in compiled code."""
    m, a, b, c = _u(mesh), _u(faces[_u(face), 0]), _u(faces[_u(face), 1]), _u(faces[_u(face), 2])
    xa, xb, xc = vertices[m, 0, a] - x, vertices[m, 0, b] - x, vertices[m, 0, c] - x
    ya, yb, yc = vertices[m, 1, a] - y, vertices[m, 1, b] - y, vertices[m, 1, c] - y
    wa = (xb * yc - xc * yb) * vertices[m, 2, a]
    wb = (xc * ya - xa * yc) * vertices[m, 2, b]
    wc = (xa * yb - xb * ya) * vertices[m, 2, c]
    share = 1 / (wa + wb + wc)
    return wa * share, wb * share, wc * share


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _weigh(
    mesh: np.ndarray, face: np.ndarray, vertices: np.ndarray, faces: np.ndarray
) -> np.ndarray:
    weights = np.zeros((*mesh.shape, 3), np.float32)
    for y in range(mesh.shape[0]):
        for x in range(mesh.shape[1]):
            if mesh[y, x] >= 0:
                a, b, c = corner_weights(vertices, faces, mesh[y, x], face[y, x], x, y)
                weights[y, x, 0], weights[y, x, 1], weights[y, x, 2] = a, b, c
    return weights
