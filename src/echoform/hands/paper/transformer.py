"""The deformable transformer on point pillars (section III-B3)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from echoform.hands.paper.attention import DeformableAttention
from echoform.hands.paper.pillars import Pillars
from echoform.hands.paper.size import PaperSize


def _cell_centres(side: int) -> Tensor:
    """[token, 2]: x and y from 0 to 1."""
    steps = (torch.arange(side) + 0.5) / side
    return torch.cartesian_prod(steps, steps).flip(1)


def sinusoids(places: Tensor, width: int) -> Tensor:
    """DETR's encoding of places [token, 2]."""
    rates = 2 * math.pi * 10_000 ** -(torch.arange(width // 4) / (width // 4))
    angles = places.flip(1)[..., None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=3).flatten(1)


class _Layer(nn.Module):
    """An encoder layer. In the decoder, the queries first attend to each other."""

    def __init__(self, size: PaperSize, decodes: bool):
        super().__init__()
        width, self.heads = size.width, size.heads
        self.among = nn.ModuleList(nn.Linear(width, width) for _ in range(4 * decodes))
        self.attention = DeformableAttention(width, size.heads)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, size.feed_forward), nn.ReLU(), nn.Linear(size.feed_forward, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2 + decodes))

    def _attend_among(self, state: Tensor, positions: Tensor) -> Tensor:
        *projections, out = self.among
        query, key, value = (
            project(source).view(-1, len(positions), self.heads, state.shape[2] // self.heads)
            for project, source in zip(projections, [state + positions] * 2 + [state], strict=True)
        )
        by_head = (tensor.transpose(1, 2) for tensor in (query, key, value))
        return out(functional.scaled_dot_product_attention(*by_head).transpose(1, 2).flatten(2))

    def forward(
        self, state: Tensor, positions: Tensor, references: Tensor, tokens: Tensor, side: int
    ) -> Tensor:
        if self.among:
            state = self.norms[2](state + self._attend_among(state, positions))
        state = self.norms[0](state + self.attention(state + positions, references, tokens, side))
        return self.norms[1](state + self.feed_forward(state))


class DeformableTransformer(nn.Module):
    places: Tensor
    positions: Tensor

    def __init__(self, size: PaperSize, classes: int):
        super().__init__()
        width, self.side = size.width, size.tokens_a_side
        self.pillars = Pillars(size)
        self.margin = self.side * size.stride - size.grid
        self.down = nn.Sequential(
            nn.Conv2d(size.channels, width, size.stride, size.stride, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
        )
        self.register_buffer("places", _cell_centres(self.side), persistent=False)
        self.register_buffer("positions", sinusoids(self.places, width), persistent=False)
        self.encoder = nn.ModuleList(_Layer(size, False) for _ in range(size.layers))
        self.decoder = nn.ModuleList(_Layer(size, True) for _ in range(size.layers))
        self.queries = nn.Parameter(torch.randn(2, size.queries, width))  # content, position
        self.reference = nn.Linear(width, 2)
        self.head = nn.ModuleList(nn.Linear(width, classes) for _ in range(size.layers))

    def forward(self, points: Tensor) -> Tensor:
        margins = [self.margin // 2, self.margin - self.margin // 2] * 2
        tokens = self.down(functional.pad(self.pillars(points), margins)).flatten(2).transpose(1, 2)
        for layer in self.encoder:
            tokens = layer(tokens, self.positions, self.places, tokens, self.side)
        state, positions = self.queries[0].expand(points.shape[0], -1, -1), self.queries[1]
        references, logits = self.reference(positions).sigmoid(), []
        for layer, head in zip(self.decoder, self.head, strict=True):
            state = layer(state, positions, references, tokens, self.side)
            logits.append(head(state).mean(1))
        return torch.stack(logits).mean(0)
