"""The paper's two baselines (sections III-B1 and III-B2)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.vgg import cfgs, make_layers

from echoform.hands.paper.pillars import Pillars
from echoform.hands.paper.size import PaperSize

_DECIBELS = 20.0  # the level's unit; angles are in radians


class Vgg(nn.Module):
    """VGG-16 on maps [frame, 3, Doppler, range] of level, azimuth and elevation."""

    def __init__(self, size: PaperSize, classes: int):
        super().__init__()
        self.image = size.image
        first = size.vgg_channels
        blocks = [step if step == "M" else int(step) * first // 64 for step in cfgs["D"]]
        self.features = make_layers(blocks, batch_norm=True).to(memory_format=torch.channels_last)
        self.dense = nn.Sequential(
            nn.Flatten(),
            nn.Linear(8 * first * (size.image // 32) ** 2, size.dense),
            nn.ReLU(),
            nn.Dropout(),
            nn.Linear(size.dense, size.dense),
            nn.ReLU(),
            nn.Dropout(),
        )
        self.head = nn.Linear(size.dense, classes)

    def forward(self, maps: Tensor) -> Tensor:
        maps = torch.cat([maps[:, :1] / _DECIBELS + 1, maps[:, 1:]], dim=1)
        picture = functional.interpolate(maps, (self.image, self.image), mode="bilinear")
        return self.head(self.dense(self.features(picture)))


class PillarCnn(nn.Module):
    def __init__(self, size: PaperSize, classes: int):
        super().__init__()
        self.pillars = Pillars(size)
        widths = [size.channels * factor for factor in (1, 2, 4, 4)]
        self.blocks = nn.Sequential()
        for before, after in pairwise(widths):
            convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
            self.blocks += nn.Sequential(
                convolution, nn.BatchNorm2d(after), nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()
            )
        # This width gives about as many weights as VGG-16, which is the paper's rule.
        dense = size.dense // 8
        self.dense = nn.Linear(widths[-1] * (-(-size.grid // 8)) ** 2, dense)
        self.head = nn.Linear(dense, classes)

    def forward(self, points: Tensor) -> Tensor:
        return self.head(self.dense(self.blocks(self.pillars(points)).flatten(1)).relu())
