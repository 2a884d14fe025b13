"""Deformable attention on one feature map (Zhu et al., 2021), in plain PyTorch."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

_SAMPLES = 4  # places that each head reads


class DeformableAttention(nn.Module):
    """Each query reads a few places near its reference point, and chooses which."""

    def __init__(self, width: int, heads: int):
        super().__init__()
        self.heads = heads
        self.offsets = nn.Linear(width, heads * _SAMPLES * 2)
        self.shares = nn.Linear(width, heads * _SAMPLES)
        self.value, self.out = nn.Linear(width, width), nn.Linear(width, width)
        # At first each head looks along its own ray, equally at each step.
        angles = torch.arange(heads) * (2 * math.pi / heads)
        rays = torch.stack([angles.cos(), angles.sin()], dim=1)
        rays = rays / rays.abs().amax(1, keepdim=True)
        steps = rays[:, None] * torch.arange(1, _SAMPLES + 1)[:, None]
        self.offsets.bias = nn.Parameter(steps.flatten())
        for weight in (self.offsets.weight, self.shares.weight, self.shares.bias):
            nn.init.zeros_(weight)

    def forward(self, queries: Tensor, references: Tensor, tokens: Tensor, side: int) -> Tensor:
        """`references` [query, 2] are x and y from 0 to 1. `tokens` are a square map, by rows."""
        _, count, width = queries.shape
        values = self.value(tokens).transpose(1, 2).reshape(-1, width // self.heads, side, side)
        offsets = self.offsets(queries).view(-1, count, self.heads, _SAMPLES, 2).transpose(1, 2)
        places = references[:, None].float() + offsets.float().flatten(0, 1) / side
        read = functional.grid_sample(values.float(), 2 * places - 1, align_corners=False)
        shares = self.shares(queries).view(-1, count, self.heads, _SAMPLES).softmax(3)
        mixed = (read * shares.transpose(1, 2).flatten(0, 1)[:, None]).sum(3)
        return self.out(mixed.reshape(-1, width, count).transpose(1, 2))
