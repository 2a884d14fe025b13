"""Distances along the skin between points of a UV chart: ours, or DensePose's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from echoform.errors import FormatError
from echoform.pose.pickles import read_entry
from echoform.sim.chart import CHART, OFFICIAL_CHART, ChartVertices, geodesic, nearest_vertex

_REMEDY = (
    "Give a folder with DensePose's SMPL_subdiv.mat, SMPL_SUBDIV_TRANSFORM.mat and "
    "Pdist_matrix.pkl."
)


class Geodesics(Protocol):
    @property
    def chart(self) -> str: ...

    def vertex(self, parts: np.ndarray, uv: np.ndarray) -> np.ndarray:
        """The vertex of each part that is nearest in U and V."""

    def metres(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Between vertices."""


class OwnGeodesics:
    chart = CHART
    vertex = staticmethod(nearest_vertex)
    metres = staticmethod(geodesic)


OWN_GEODESICS = OwnGeodesics()


@dataclass(frozen=True)
class OfficialGeodesics:
    """From the user's copy of DensePose's tables, which cannot be redistributed."""

    vertices: ChartVertices  # counted from zero
    triangle: np.ndarray  # the distances below the diagonal, row by row
    chart: str = OFFICIAL_CHART

    @classmethod
    def read(cls, folder: Path) -> OfficialGeodesics:
        names = "Part_ID_subdiv", "U_subdiv", "V_subdiv"
        parts, u, v = _vectors(folder / "SMPL_subdiv.mat", *names)
        (index,) = _vectors(folder / "SMPL_SUBDIV_TRANSFORM.mat", "index")
        triangle = np.ravel(read_entry(folder / "Pdist_matrix.pkl", "Pdist_matrix", _REMEDY))
        vertices = index.astype(np.int64) - 1
        count = vertices.max(initial=0) + 1
        is_whole = len(parts) == len(u) == len(v) == len(index) and set(range(1, 25)) <= set(parts)
        if not is_whole or len(triangle) < count * (count - 1) // 2:
            raise FormatError("its tables do not fit each other", _REMEDY, folder)
        return cls(ChartVertices(parts, np.column_stack([u, v]), vertices), triangle)

    def vertex(self, parts: np.ndarray, uv: np.ndarray) -> np.ndarray:
        return self.vertices.nearest(parts, uv)

    def metres(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        row, column = np.maximum(first, second), np.minimum(first, second)
        apart = row > column
        return self.triangle[(row * (row - 1) // 2 + column) * apart].astype(float) * apart


def _vectors(path: Path, *names: str) -> list[np.ndarray]:
    from scipy.io import loadmat  # slow to import

    with path.open("rb") as file:
        try:
            arrays = loadmat(file, variable_names=names)
            return [arrays[name].ravel() for name in names]
        except Exception:  # SciPy's errors share no base class
            raise FormatError(f"it does not hold {', '.join(names)}", _REMEDY, path) from None
