"""Which facets of a body lie in the shadow of its other facets."""

import numba
import numpy as np

_f = np.float32
_CELLS = 64  # a side; the grid wraps around beyond that


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def lit_shares(
    centres: np.ndarray, area_vectors: np.ndarray, sources: np.ndarray, cell: float
) -> np.ndarray:
    """The share of each source's field that reaches each facet: [frame, source, facet].

    Facets [frame, 3, facet] that face the source are spread over a grid across its rays. Where
    they cover a cell more than once, the nearer ones take the light. Without this, someone
    standing sideways would cast the shadows of both arms, both legs and the trunk, added up.
    """
    frames, _, facets = centres.shape
    shares = np.ones((frames, len(sources), facets), _f)
    seen = np.empty((4, facets), _f)  # across, up, depth, and cover, all in cells
    grid = np.empty((_CELLS + 1, _CELLS + 1, 2), _f)  # cover, and cover times depth
    scale = _f(1 / cell)
    for frame in range(frames):
        mx, my, mz = centres[frame, 0].mean(), centres[frame, 1].mean(), centres[frame, 2].mean()
        for source in range(len(sources)):
            dx, dy, dz = mx - sources[source, 0], my - sources[source, 1], mz - sources[source, 2]
            distance = np.sqrt(dx * dx + dy * dy + dz * dz)
            dx, dy, dz = _f(dx / distance), _f(dy / distance), _f(dz / distance)
            level = np.sqrt(dx * dx + dy * dy)
            ax, ay = (dy / level, -dx / level) if level > 1e-3 else (_f(1), _f(0))
            ux, uy, uz = ay * dz, -ax * dz, ax * dy - ay * dx
            for facet in range(facets):
                x = scale * (centres[frame, 0, facet] - _f(mx))
                y = scale * (centres[frame, 1, facet] - _f(my))
                z = scale * (centres[frame, 2, facet] - _f(mz))
                seen[0, facet] = ax * x + ay * y + _f(4.5 * _CELLS)
                seen[1, facet] = ux * x + uy * y + uz * z + _f(4.5 * _CELLS)
                seen[2, facet] = dx * x + dy * y + dz * z
                seen[3, facet] = -(scale * scale) * (
                    dx * area_vectors[frame, 0, facet]
                    + dy * area_vectors[frame, 1, facet]
                    + dz * area_vectors[frame, 2, facet]
                )
            grid[:] = 0
            for facet in range(facets):
                column, row, corners = _corners(seen[0, facet], seen[1, facet])
                for corner in range(4):
                    cover = corners[corner] * max(seen[3, facet], _f(0))
                    grid[row + corner // 2, column + corner % 2, 0] += cover
                    grid[row + corner // 2, column + corner % 2, 1] += cover * seen[2, facet]
            for facet in range(facets):
                column, row, corners = _corners(seen[0, facet], seen[1, facet])
                cover = depth = _f(0)
                for corner in range(4):
                    cover += corners[corner] * grid[row + corner // 2, column + corner % 2, 0]
                    depth += corners[corner] * grid[row + corner // 2, column + corner % 2, 1]
                if cover > 1:
                    ahead = min(max(depth / cover - seen[2, facet], _f(-1)), _f(1))
                    shares[frame, source, facet] = (1 + ahead * min(cover - 1, 1)) / cover
    return shares


@numba.njit(inline="always", fastmath=True)
def _corners(x: np.float32, y: np.float32) -> tuple[int, int, tuple[np.float32, ...]]:
    """The cell at a point, and the point's bilinear weights on that cell's corners."""
    column, row = int(x), int(y)
    right, up = x - _f(column), y - _f(row)
    left, down = _f(1) - right, _f(1) - up
    weights = left * down, right * down, left * up, right * up
    return column & (_CELLS - 1), row & (_CELLS - 1), weights
