"""The network of `fast`: learnt beams on the hand's echo, pooled over frames."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from echoform.hands.finder import CONTEXT, TAPS

_BEAMS, _WIDTH = 160, 160


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(_WIDTH)
        self.up, self.down = nn.Linear(_WIDTH, 2 * _WIDTH), nn.Linear(2 * _WIDTH, _WIDTH)
        nn.init.zeros_(self.down.weight)

    def forward(self, state: Tensor) -> Tensor:
        return state + self.down(functional.gelu(self.up(self.norm(state))))


class FastNetwork(nn.Module):
    """A beam is a complex filter over range, the hand's moments and neighbouring frames.

    Only its power goes on, so the answer cannot depend on the echo's absolute phase.
    """

    def __init__(self, classes: int):
        super().__init__()
        inputs = 3 * 3 * len(TAPS)
        self.beam_weight = nn.Parameter(torch.randn(2 * _BEAMS, inputs) * 1.5 / inputs**0.5)
        self.lift, self.context = nn.Linear(_BEAMS, _WIDTH), nn.Linear(len(CONTEXT) + 3, _WIDTH)
        self.each_frame = _Block()
        self.pool = nn.Linear(_WIDTH + _BEAMS, _WIDTH)
        self.all_frames = nn.Sequential(_Block(), _Block(), nn.LayerNorm(_WIDTH))
        self.head = nn.Linear(_WIDTH, classes)

    def forward(self, field: Tensor, present: Tensor, context: Tensor) -> Tensor:
        """`field` is [look, frame, 3, tap, real and imaginary], zero where not `present`."""
        parts, present = field.flatten(2, 3).transpose(2, 3), present[..., None]
        changes = (parts[:, 1:] - parts[:, :-1]) * (present[:, 1:] * present[:, :-1])[..., None]
        edge = torch.zeros_like(parts[:, :1])
        ahead, behind = torch.cat([changes, edge], dim=1), torch.cat([edge, -changes], dim=1)
        a, b = self.beam_weight[:_BEAMS], self.beam_weight[_BEAMS:]
        product = torch.cat([torch.cat([a, -b], dim=1), torch.cat([b, a], dim=1)])
        beams = functional.linear(torch.cat([parts, ahead, behind], dim=3).flatten(2), product) ** 2
        power = beams[..., :_BEAMS] + beams[..., _BEAMS:]

        state = self.lift(torch.log(power + 0.05) * 0.7 + 1) + self.context(context)[:, None]
        shares = (present / present.sum(1, keepdim=True)).transpose(1, 2)
        pooled = [shares @ self.each_frame(state), torch.log(shares @ power + 0.02) + 1]
        return self.head(self.all_frames(self.pool(torch.cat(pooled, dim=2)[:, 0])))
