"""The settings of the paper's models. The defaults are the paper's."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator


class PaperSize(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    between: tuple[float, float] = (0.0, 1e3)  # m: the ranges that are kept
    fastest: float = Field(default=1e3, ge=0)  # m/s: the speeds that are kept
    image: int = Field(default=224, ge=32)  # `vgg`: pixels a side
    vgg_channels: int = Field(default=64, ge=4)  # in its first block
    dense: int = Field(default=4096, ge=8)  # VGG's dense layers; `pillar-cnn` has an eighth of it
    channels: int = Field(default=64, ge=4)  # of a pillar
    voxel: float = Field(default=0.0039, ge=0.001, le=0.25)  # m across a pillar
    extent: float = Field(default=1.0, gt=0)  # m: the grid's side, centred on the boresight
    depth: float = Field(default=1.0, gt=0)  # m: the pillars' length, from the radar on
    points: int | None = Field(default=None, ge=1)  # keep only this many of the loudest
    stride: int = Field(default=6, ge=1)  # pillars to a token
    width: int = Field(default=256, ge=8)
    heads: int = Field(default=8, ge=1)
    feed_forward: int = Field(default=2048, ge=8)
    layers: int = Field(default=6, ge=1, le=24)  # encoder layers, and as many decoder layers
    queries: int = Field(default=100, ge=1, le=2000)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if not max(8, self.stride) <= self.grid <= 1024:
            raise ValueError(f"the grid has {self.grid} pillars a side, and needs 8 to 1024")
        if self.width % (4 * self.heads):
            raise ValueError("the width has to be a multiple of four times the heads")
        return self

    @property
    def grid(self) -> int:
        return round(self.extent / self.voxel)

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Which points [..., 3 or more] lie in a pillar."""
        across, z = np.abs(points[..., :2]).max(-1), points[..., 2]
        return (across < self.extent / 2) & (z >= 0) & (z <= self.depth)

    @property
    def tokens_a_side(self) -> int:
        """The paper's 256 pillars lose 2 at each edge to give 42. A coarse grid is padded."""
        return -(-round(0.98 * self.grid) // self.stride)


# Small enough to learn on a CPU in minutes, and cut to where a held hand can be.
REDUCED = PaperSize(
    between=(0.13, 1.08),
    fastest=0.2,
    image=32,
    vgg_channels=8,
    dense=512,
    channels=48,
    voxel=1 / 8,
    points=18,
    stride=2,
    width=64,
    heads=4,
    feed_forward=128,
    layers=1,
    queries=4,
)
SIZES = {"paper": PaperSize(), "reduced": REDUCED}
