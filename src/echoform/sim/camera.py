"""A pinhole camera and its z-buffer. Pixel (0, 0) covers x and y from 0 to 1; y points down."""

from dataclasses import dataclass

import numba
import numpy as np

NEAREST = 0.1  # metres; anything closer is not drawn


@dataclass(frozen=True)
class Camera:
    position: np.ndarray  # [3]
    axes: np.ndarray  # rows: right, down, forward
    width: int = 640
    height: int = 480
    field_of_view: float = np.radians(80)  # across the width

    @classmethod
    def looking_at(cls, position: np.ndarray, target: np.ndarray) -> "Camera":
        forward = (target - position) / np.linalg.norm(target - position)
        right = np.cross(forward, [0, 0, 1])
        right /= np.linalg.norm(right)
        return cls(position, np.array([right, np.cross(forward, right), forward]))

    @property
    def focal_length(self) -> float:
        return self.width / 2 / np.tan(self.field_of_view / 2)

    def project(self, points: np.ndarray) -> np.ndarray:
        """World points [..., 3, point] as pixel x, pixel y and depth, in the same layout."""
        seen = self.axes.astype(np.float32) @ (points - self.position[:, None].astype(np.float32))
        seen[..., :2, :] *= np.float32(self.focal_length) / np.maximum(seen[..., 2:, :], NEAREST)
        seen[..., 0, :] += self.width / 2
        seen[..., 1, :] += self.height / 2
        return seen


@dataclass(frozen=True)
class Raster:
    """What each pixel of a window of the picture sees. Labels and colours follow from this."""

    origin: tuple[int, int]  # x and y of the window's first pixel
    mesh: np.ndarray  # int [y, x]; -1 where there is none
    face: np.ndarray  # int [y, x]
    weights: np.ndarray  # [y, x, 3] of the face's corners


def rasterise(meshes: np.ndarray, faces: np.ndarray, width: int, height: int) -> Raster:
    """Draw projected meshes [mesh, 3, vertex] that share `faces`, nearest surface first."""
    flat = meshes[:, :2]
    low = np.clip(flat.min((0, 2), initial=np.inf), 0, [width, height]).astype(int)
    high = np.clip(flat.max((0, 2), initial=0) + 1, low, [width, height]).astype(int)
    shape = (high[1] - low[1], high[0] - low[0])
    raster = Raster(
        (int(low[0]), int(low[1])),
        np.full(shape, -1, np.int16),
        np.zeros(shape, np.int32),
        np.empty((*shape, 3), np.float32),
    )
    meshes = np.ascontiguousarray(meshes, np.float32)
    _draw(
        meshes,
        np.asarray(faces, np.uint32),
        *raster.origin,
        raster.mesh,
        raster.face,
        raster.weights,
    )
    return raster


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _draw(
    meshes: np.ndarray,
    faces: np.ndarray,
    left: int,
    top: int,
    mesh_at: np.ndarray,
    face_at: np.ndarray,
    weights_at: np.ndarray,
) -> None:
    rows, columns = mesh_at.shape
    nearness_at = np.zeros((rows, columns), np.float32)
    front = np.empty(len(faces) + 1, np.uint32)
    for mesh in range(len(meshes)):
        # Pixel centres are now at whole numbers.
        xs, ys = meshes[mesh, 0] - np.float32(left + 0.5), meshes[mesh, 1] - np.float32(top + 0.5)
        nearness = np.float32(1) / meshes[mesh, 2]  # this is what varies linearly in the picture
        count = 0
        for face in range(len(faces)):  # without branches, which would be mispredicted
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            area = (xs[b] - xs[a]) * (ys[c] - ys[a]) - (xs[c] - xs[a]) * (ys[b] - ys[a])
            front[count] = face
            count += (
                (area < 0)
                & (min(nearness[a], nearness[b], nearness[c]) > 0)
                & (max(nearness[a], nearness[b], nearness[c]) < 1 / NEAREST)
            )
        for face in front[:count]:
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            xa, xb, xc, ya, yb, yc = xs[a], xs[b], xs[c], ys[a], ys[b], ys[c]
            x_start = np.uint32(max(np.ceil(min(xa, xb, xc)), 0))
            y_start = np.uint32(max(np.ceil(min(ya, yb, yc)), 0))
            x_stop = np.uint32(min(max(np.floor(max(xa, xb, xc)) + 1, 0), columns))
            y_stop = np.uint32(min(max(np.floor(max(ya, yb, yc)) + 1, 0), rows))
            for row in range(y_start, y_stop):
                for column in range(x_start, x_stop):
                    x, y = np.float32(column), np.float32(row)
                    wa = (xb - x) * (yc - y) - (xc - x) * (yb - y)
                    wb = (xc - x) * (ya - y) - (xa - x) * (yc - y)
                    wc = (xa - x) * (yb - y) - (xb - x) * (ya - y)
                    if max(wa, wb, wc) > 0:
                        continue
                    area = wa + wb + wc
                    wa, wb, wc = wa * nearness[a], wb * nearness[b], wc * nearness[c]
                    total = wa + wb + wc
                    if total / area > nearness_at[row, column]:
                        nearness_at[row, column] = total / area
                        mesh_at[row, column], face_at[row, column] = mesh, face
                        weights_at[row, column, 0] = wa / total
                        weights_at[row, column, 1] = wb / total
                        weights_at[row, column, 2] = wc / total
