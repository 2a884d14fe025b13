"""Point pillars, seen from the front (section III-B2)."""

import torch
from torch import Tensor, nn

from echoform.errors import EchoformError
from echoform.hands.paper.size import PaperSize

COLUMNS = 5  # x, y, z and two more, such as level and speed


class Pillars(nn.Module):
    """Points [cloud, point, 5] to a picture [cloud, channel, y, x].

    A shared layer lifts each point, and each pillar keeps the largest values of its points.
    Points outside the grid count for nothing, so a negative z pads a cloud.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, size: PaperSize):
        super().__init__()
        self.size = size
        self.lift = nn.Linear(COLUMNS + 2, size.channels)
        self.register_buffer("centre", torch.zeros(COLUMNS))
        self.register_buffer("spread", torch.ones(COLUMNS))

    def _cells(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Each point's place in pillars, and whether it is in one."""
        place, z = points[..., :2] / self.size.voxel + self.size.grid / 2, points[..., 2]
        within = (place >= 0) & (place < self.size.grid)
        return place, within[..., 0] & within[..., 1] & (z >= 0) & (z <= self.size.depth)

    def prime(self, points: Tensor) -> None:
        """Standardise the columns as in these clouds."""
        inside = points[self._cells(points)[1]]
        if len(inside) < 2:
            remedy = "Centre x and y on zero, or set the size's `extent` and `depth`."
            raise EchoformError("the points lie outside the grid of pillars", remedy)
        self.centre.copy_(inside.mean(0))
        self.spread.copy_(inside.std(0).clamp(min=1e-6))

    def forward(self, points: Tensor) -> Tensor:
        grid, channels = self.size.grid, self.size.channels
        place, inside = self._cells(points)
        cell = place.floor()
        described = torch.cat([(points - self.centre) / self.spread, place - cell - 0.5], dim=2)
        with torch.autocast(points.device.type, enabled=False):  # a place needs all its digits
            lifted = self.lift(described).relu() * inside[..., None]
        index = (cell[..., 1] * grid + cell[..., 0]).long() * inside
        canvas = lifted.new_zeros(points.shape[0], grid * grid, channels)
        canvas = canvas.scatter_reduce(1, index[..., None].expand_as(lifted), lifted, "amax")
        return canvas.view(-1, grid, grid, channels).permute(0, 3, 1, 2)
