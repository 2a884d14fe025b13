"""The settings of the paper's models. The defaults are the paper's."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class PaperSize(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    image: int = Field(default=224, ge=32)  # `vgg`: pixels a side
    channels: int = Field(default=64, ge=4)  # in VGG's first block, and of a pillar
    dense: int = Field(default=4096, ge=8)  # VGG's dense layers; `pillar-cnn` has an eighth of it
    voxel: float = Field(default=0.0039, ge=0.001, le=0.1)  # m across a pillar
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
        if self.width % (4 * self.heads) or not max(8, self.stride) <= self.grid <= 1024:
            raise ValueError("the grid needs 8 to 1024 pillars a side, and 4 * heads divide width")
        return self

    @property
    def grid(self) -> int:
        return round(self.extent / self.voxel)


# Small enough to learn on a CPU in minutes.
REDUCED = PaperSize(
    image=64,
    channels=16,
    dense=512,
    voxel=1 / 32,
    points=128,
    stride=4,
    width=64,
    heads=4,
    feed_forward=128,
    layers=2,
    queries=8,
)
SIZES = {"paper": PaperSize(), "reduced": REDUCED}
