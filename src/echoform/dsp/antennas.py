"""Where a radar's antennas are, and the direction that their phases point to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from echoform.errors import MismatchError


@dataclass(frozen=True)
class Antennas:
    """Places (x, y) on the board in metres. It looks along +z."""

    transmitter: tuple[float, float]
    receivers: Mapping[int, tuple[float, float]]  # by the board's numbers

    def rows(self, receivers: Sequence[int]) -> np.ndarray:
        """[rx, 2]: the places of a capture's rows, which have to span both directions."""
        if unknown := sorted(set(receivers) - set(self.receivers)):
            cause = f"the place of its receiver {unknown[0]} is not known"
            raise MismatchError(cause, "Record with a BGT60TR13C, or give the `Antennas`.")
        places = np.array([self.receivers[number] for number in receivers]).reshape(-1, 2)
        if len(places) < 3 or np.linalg.matrix_rank(places - places[0], 1e-6) < 2:
            raise MismatchError(
                f"it has too few receivers ({len(places)}): azimuth and elevation take three "
                "that are not in a line",
                "Record with all receivers on.",
            )
        return places


BGT60TR13C = Antennas((-3.5e-3, 2.5e-3), {1: (2.5e-3, 0.0), 2: (0.0, 2.5e-3), 3: (0.0, 0.0)})


def corner_of(places: np.ndarray) -> int:
    """The receiver nearest to all others."""
    return int(np.linalg.norm(places[:, None] - places, axis=2).sum(1).argmin())


def direction_cosines(cells: np.ndarray, places: np.ndarray, wavelength: float) -> np.ndarray:
    """[rx, ...] of range spectra to [2, ...]: the sines of the angles towards +x and +y.

    Phase grows with the path, so the receiver nearer to a target has the smaller one. Every
    receiver has to lie within about half a wavelength of the corner. Noise can give a pair
    longer than one, which is then shortened.
    """
    corner = corner_of(places)
    phases = np.angle(cells * cells[corner].conj())
    solve = np.linalg.pinv(places - places[corner]) * (-wavelength / (2 * np.pi))
    cosines = np.tensordot(solve.astype(np.float32), phases, 1)
    return cosines / np.maximum(np.hypot(*cosines), 1)
