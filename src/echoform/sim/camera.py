"""A pinhole camera. Pixel (0, 0) covers x and y from 0 to 1; y points down."""

from dataclasses import dataclass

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
    def looking_at(cls, position: np.ndarray, target: np.ndarray) -> Camera:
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
