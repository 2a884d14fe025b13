"""A box-shaped room with a radio link across it. X and Y span the floor from a corner; Z is up."""

from dataclasses import dataclass

import numpy as np

from echoform.errors import EchoformError
from echoform.sim.camera import Camera

ANTENNA_HEIGHT = 1.1
CONCRETE = 5.24 - 0.68j  # relative permittivity at 2.4 GHz, ITU-R P.2040
ROAMING_SIZE = np.array([3.0, 2.5])  # across and along the link
CLUTTER_PIECES = 40


@dataclass(frozen=True)
class Room:
    size: np.ndarray  # [3]
    transmitter: np.ndarray  # [3], the middle of its array, which lies along X
    receiver: np.ndarray  # [3]
    clutter: np.ndarray  # [piece, 3]
    clutter_strength: np.ndarray  # complex [piece]: sqrt(cross section / 4 pi), metres
    permittivity: complex = CONCRETE

    @classmethod
    def numbered(cls, number: int) -> Room:
        if number < 0:
            raise EchoformError(f"the room is {number}", "Give zero or more.")
        rng = np.random.default_rng([number, 1])
        size = np.array([7, 8, 3]) + rng.uniform(-1, 1, 3) * [0.4, 0.3, 0.15]
        link = rng.uniform(5, 7)
        middle = size[0] / 2 + rng.uniform(-0.4, 0.4)
        near = (size[1] - link) * rng.uniform(0.35, 0.65)
        receiver = np.array([middle, near, ANTENNA_HEIGHT])
        transmitter = receiver + np.array([rng.uniform(-0.3, 0.3), link, 0])
        # Furniture stands beside the space that people use.
        clutter = rng.uniform([0, 0.2, 0.2], [1, size[1] - 0.2, 2.0], (CLUTTER_PIECES, 3))
        clutter[:, 0] = 0.15 + 1.2 * clutter[:, 0]
        clutter[::2, 0] = size[0] - clutter[::2, 0]
        cross_section = np.exp(rng.uniform(np.log(0.03), np.log(1.0), CLUTTER_PIECES))
        phase = np.exp(2j * np.pi * rng.random(CLUTTER_PIECES))
        return cls(
            size, transmitter, receiver, clutter, np.sqrt(cross_section / (4 * np.pi)) * phase
        )

    @property
    def camera(self) -> Camera:
        """At the receiver, looking along the link."""
        return Camera.looking_at(self.receiver, self.transmitter)

    @property
    def node_places(self) -> np.ndarray:
        """[node, 3]: the receiver, the corners beside it, and the wall that faces the door."""
        width, length, _ = self.size
        others = [[0.5, 0.5, 0.6], [width - 0.5, 0.5, 1.8], [0.3, length / 2, ANTENNA_HEIGHT]]
        return np.vstack([self.receiver, others])

    @property
    def roaming(self) -> tuple[np.ndarray, np.ndarray]:
        """Corners of the floor that people use: between the ends, and in the camera's view."""
        middle = (self.receiver + self.transmitter)[:2] / 2
        middle[1] = max(middle[1], self.receiver[1] + 2.0 + ROAMING_SIZE[1] / 2)
        return middle - ROAMING_SIZE / 2, middle + ROAMING_SIZE / 2

    @property
    def door(self) -> np.ndarray:
        return np.array([self.size[0], self.receiver[1] + 3.0])

    def beyond_door(self, person: int) -> np.ndarray:
        """Where each person waits outside."""
        bearing = 0.6 * ((person + 1) // 2) * (-1) ** person
        return self.door + 1.6 * np.array([np.cos(bearing), np.sin(bearing)])

    def presence(self, points: np.ndarray) -> np.ndarray:
        """One inside the room, falling to zero across the thickness of the wall with the door."""
        return np.clip((self.size[0] + 0.3 - points[..., 0]) / 0.3, 0, 1)

    def mirror(self, points: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Images of points in the copies of the room `cells` steps away along each axis."""
        return cells * self.size + np.where(cells % 2, self.size - points, points)

    def reflection(self, directions: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """What up to two bounces into `cells` leave of a vertically polarised ray's field."""
        field = np.ones(directions.shape[:-1], np.complex64)
        for axis, bounces in enumerate(
            np.moveaxis(np.broadcast_to(abs(cells), directions.shape), -1, 0)
        ):
            hit = bounces > 0
            cos = abs(directions[..., axis][hit])
            root = np.sqrt(self.permittivity - 1 + cos**2)
            # The field is parallel to the walls, but in the plane of incidence at the floor.
            cos = cos * self.permittivity if axis == 2 else cos
            once = (cos - root) / (cos + root)
            field[hit] *= np.where(bounces[hit] == 2, once * once, once)
        return field
