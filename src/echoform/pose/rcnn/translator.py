"""The modality translation network (section 3.2): from amplitude and phase to a picture's shape."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torchvision.ops import MLP, Conv2dNormActivation
from torchvision.transforms.functional import center_crop

from echoform.pose.rcnn.presets import TranslatorSize

_SIDE = 24


class Translator(nn.Module):
    mean: Tensor  # [encoder, input], of the training set
    spread: Tensor

    def __init__(self, size: TranslatorSize, canvas: tuple[int, int]):
        super().__init__()
        self.canvas, width, count = canvas, size.width, 1 + size.phase
        self.register_buffer("mean", torch.zeros(count, size.inputs))
        self.register_buffer("spread", torch.ones(count, size.inputs))
        self.encoders = nn.ModuleList(
            MLP(size.inputs, [width, width], nn.LayerNorm) for _ in range(count)
        )
        self.fusion = nn.Sequential(
            nn.LayerNorm(count * width),
            nn.ReLU(),
            MLP(count * width, [width, _SIDE**2], nn.LayerNorm),
            nn.Unflatten(1, (1, _SIDE, _SIDE)),
        )
        self.down = nn.Sequential(
            *(Conv2dNormActivation(a, b, 4, 2, 1) for a, b in pairwise([1, *size.channels[:2]]))
        )
        layers: list[nn.Module] = []
        for (a, b), stride in zip(pairwise([*size.channels[1:], 3]), size.strides, strict=True):
            kernel = stride[0] + 2, stride[1] + 2
            layers += [nn.ConvTranspose2d(a, b, kernel, stride, 1), nn.BatchNorm2d(b), nn.ReLU()]
        self.up = nn.Sequential(*layers[:-2])

    def prime(self, looks: Tensor) -> None:
        """Set the inputs' scale from a sample of the training set."""
        spread, mean = torch.std_mean(looks[:, : len(self.encoders)].float(), 0, correction=0)
        self.mean[:], self.spread[:] = mean, spread + 1e-3

    def forward(self, looks: Tensor) -> Tensor:
        """[frame, 3, height, width] from looks [frame, 2, input]."""
        looks = (looks[:, : len(self.encoders)] - self.mean) / self.spread
        encoded = [encoder(looks[:, n]) for n, encoder in enumerate(self.encoders)]
        small = self.down(self.fusion(torch.cat(encoded, 1)))
        large = self.up(small.contiguous(memory_format=torch.channels_last))
        return center_crop(large, self.canvas[::-1])
