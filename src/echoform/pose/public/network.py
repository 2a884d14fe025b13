"""The network for the public sets: learnt beams, causal mixing over time, and a pose an anchor."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from echoform.learn.export import onnx_graph
from echoform.pose.beams import log_powers, steady_part
from echoform.pose.public.examples import CONTEXT

_NEAR = 0.3  # metres: how far from its anchor a person is still expected
_ANCHORS_A_PERSON = 3  # that learn from each, in a step
_DROPOUT = 0.2


class Size(NamedTuple):
    nodes: int
    looks: int
    components: int
    anchors: int
    joints: int
    dimensions: int
    beams: int = 64  # a node
    width: int = 192


class _Lag(nn.Module):
    """Mixes each frame with the one that came `lag` frames before."""

    def __init__(self, width: int, lag: int):
        super().__init__()
        self.lag, self.norm = lag, nn.LayerNorm(width)
        self.mix = nn.Sequential(nn.Linear(2 * width, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, frames: Tensor) -> Tensor:
        now = self.norm(frames)
        before = F.pad(now, (0, 0, self.lag, 0))[:, : -self.lag]
        return frames + self.mix(torch.cat([now, before], -1))


class Trunk(nn.Module):
    """[clip, frame, width] from looks [clip, frame, node, look, 2 * component]."""

    scale: Tensor  # [node, look, 1], brings each look to unit power

    def __init__(self, size: Size):
        super().__init__()
        self.register_buffer("scale", torch.ones(size.nodes, size.looks, 1))
        shape = size.nodes, size.components, size.beams, 2
        self.beams = nn.Parameter(torch.randn(shape) / (2 * size.components) ** 0.5)
        inputs = size.nodes * (size.looks * size.beams + 2 * size.components)
        self.gather = nn.Sequential(nn.Linear(inputs, size.width), nn.SiLU())
        lags = (_Lag(size.width, 2**power) for power in range(CONTEXT.bit_length() - 1))
        self.time = nn.Sequential(*lags, nn.LayerNorm(size.width))

    def forward(self, looks: Tensor) -> Tensor:
        looks = looks * self.scale
        parts = [steady_part(looks).flatten(2)]
        for node, beams in enumerate(self.beams):
            parts.append(log_powers(looks[:, :, node], *beams.permute(2, 1, 0)).flatten(2))
        inputs = torch.cat([part.to(parts[-1].dtype) for part in parts], -1)
        if self.training:  # alike for a clip's frames, or its neighbours would fill each gap
            inputs = inputs * F.dropout(torch.ones_like(inputs[:, :1]), _DROPOUT)
        return self.time(self.gather(inputs))


class JointNetwork(nn.Module):
    """With one anchor there is always one person. With more, each says whether one is near it."""

    anchors: Tensor  # [anchor, joint, dimension]: the mean pose at the usual places
    spread: Tensor  # of the joints around the mean pose, in the labels' unit

    def __init__(self, size: Size):
        super().__init__()
        self.size, self.trunk, width = size, Trunk(size), size.width
        self.register_buffer("anchors", torch.zeros(size.anchors, size.joints, size.dimensions))
        self.register_buffer("spread", torch.ones(()))
        self.presence = nn.Linear(width, size.anchors)
        nn.init.constant_(self.presence.bias, -2.0)
        self.common = nn.Linear(width, width)
        self.gate = nn.Parameter(torch.ones(size.anchors, width))
        self.offset = nn.Parameter(torch.zeros(size.anchors, width))
        self.describe = nn.Linear(width, (size.joints + 1) * size.dimensions)
        self.describe.weight.data *= 0.1

    def _poses(self, scene: Tensor, anchor: Tensor) -> Tensor:
        hidden = self.common(scene)[:, :, None] * self.gate[anchor] + self.offset[anchor]
        moves = self.describe(F.silu(hidden)).float()
        moves = moves.reshape(*moves.shape[:3], self.size.joints + 1, self.size.dimensions)
        whole, own = self.spread * moves[..., :1, :], 0.3 * self.spread * moves[..., 1:, :]
        if self.size.anchors > 1:  # an anchor's score speaks only of its own neighbourhood
            whole = _NEAR * (whole / _NEAR).tanh()
        return self.anchors[anchor] + whole + own

    def forward(self, looks: Tensor) -> tuple[Tensor, Tensor]:
        """One clip's joints [frame, anchor, joint, dimension] and their scores."""
        scene, every = self.trunk(looks[None]), torch.arange(self.size.anchors, device=looks.device)
        return self._poses(scene, every)[0], self.presence(scene)[0].sigmoid()

    def loss(self, looks: Tensor, true: Tensor) -> Tensor:
        """`true` is [clip, frame, person, joint, dimension], NaN where unknown or absent."""
        scene, known = self.trunk(looks), ~true[..., :1].isnan()
        true, present = true.nan_to_num(), known.any(-2)
        shares = known / known.sum(-2, keepdim=True).clamp(min=1)
        offsets = (true * shares).sum(-2, keepdim=True) - self.anchors.mean(1)
        nearness = (-(offsets**2).sum(-1) / (2 * _NEAR**2)).masked_fill(~present, -torch.inf)
        nearest = nearness.amax(2, keepdim=True)

        # A person teaches a few anchors, drawn by nearness from those that nobody is nearer to.
        odds = nearness - 100 * (nearness < nearest) - torch.rand_like(nearness).log().neg().log()
        anchor = odds.topk(min(_ANCHORS_A_PERSON, self.size.anchors)).indices
        poses = self._poses(scene, anchor.flatten(2)).unflatten(2, anchor.shape[2:])
        errors, shares = (poses - true[:, :, :, None]) / self.spread, shares[:, :, :, None]
        posture = errors - (errors * shares).sum(-2, keepdim=True)
        lengths = (torch.stack([errors, posture]).square().sum(-1, keepdim=True) + 1e-4).sqrt()
        loss = (lengths * shares).sum() / (present.sum() * anchor.shape[-1])

        wanted = nearest[:, :, 0].exp()
        misjudged = F.binary_cross_entropy_with_logits(
            self.presence(scene).float(), wanted, reduction="none"
        )
        labelled = present.any(2)
        weight = 20 * (self.size.anchors > 1)
        return loss + weight * (misjudged.mean(-1, keepdim=True) * labelled).sum() / labelled.sum()

    def to_onnx(self) -> bytes:
        """A graph for one clip of any length."""
        size, outputs = self.size, ["joints", "scores"]
        example = torch.zeros(CONTEXT, size.nodes, size.looks, 2 * size.components)
        lengths = dict.fromkeys(["looks", *outputs], "frame")
        return onnx_graph(self, {"looks": example}, lengths, outputs)
