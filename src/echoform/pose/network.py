"""The `fast` network: learnt beams, a recurrent core, and a person for each anchor box."""

from typing import NamedTuple

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn import functional as F

from echoform.learn.export import onnx_graph
from echoform.pose.beams import log_powers, steady_part
from echoform.sim.body import KEYPOINTS

State = tuple[Tensor, Tensor]
BELOW_HEAD = slice(5, None)  # of the keypoints


class Size(BaseModel):
    looks: int
    components: int
    beams: int = 128
    width: int = 320
    anchors: int = 24
    anchor_width: int = 24
    head_width: int = 128
    postures: int = 192
    layout: int = 0  # how many numbers say where antennas and camera stand, if it is portable
    remembers: bool = True


class Guess(NamedTuple):
    """One anchor's person. The last two fields serve only to train."""

    boxes: Tensor  # [..., 4]
    keypoints: Tensor  # [..., 17, 2]
    mean_keypoints: Tensor  # from the box's centre
    posture_logits: Tensor


def box_frame(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Centres and diagonals, shaped to broadcast against keypoints [..., 17, 2]."""
    low, high = boxes[..., None, :2], boxes[..., None, 2:]
    return (low + high) / 2, ((high - low) ** 2).sum(-1, keepdim=True).sqrt()


def likeness(offsets: Tensor) -> Tensor:
    """Of postures [..., 17, 2] box diagonals apart: a keypoint a limb's width off adds little."""
    return torch.exp(-(offsets[..., BELOW_HEAD, :] ** 2).sum(-1) / (2 * 0.06**2)).mean(-1)


class FastNetwork(nn.Module):
    """The buffers come from the training labels: see `echoform.pose.objective.prime`."""

    scale: Tensor  # [look, 1], brings each look to unit power
    anchors: Tensor  # [anchor, 4], typical boxes
    postures: Tensor  # [posture, 17, 2], typical keypoints in box diagonals from the centre
    alike: Tensor  # [posture, posture]
    layout: Tensor  # of the room that a portable network is installed in

    def __init__(self, size: Size):
        super().__init__()
        self.size, width, head = size, size.width, size.head_width
        self.register_buffer("scale", torch.ones(size.looks, 1))
        self.register_buffer("anchors", torch.zeros(size.anchors, 4))
        self.register_buffer("postures", torch.zeros(size.postures, len(KEYPOINTS), 2))
        self.register_buffer("alike", torch.eye(size.postures))
        self.beams = nn.Linear(size.components, 2 * size.beams, bias=False)  # real, then imaginary
        nn.init.normal_(self.beams.weight, std=(2 * size.components) ** -0.5)
        self.from_powers = nn.Linear(size.looks * size.beams, width)
        self.from_shadows = nn.Linear(2 * size.components, width)
        if size.layout:
            self.register_buffer("layout", torch.zeros(size.layout))
            self.from_layout = nn.Linear(size.layout, width, bias=False)
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width)
        )
        self.norm = nn.LayerNorm(width)
        self.memory = nn.LSTM(width, width)
        self.to_scene = nn.Sequential(nn.Linear(2 * width, width), nn.SiLU())
        self.score = nn.Linear(width, size.anchors)
        nn.init.constant_(self.score.bias, -2.5)
        self.own = nn.Linear(width, size.anchors * size.anchor_width)
        self.widen = nn.Linear(size.anchor_width, head)
        self.shared = nn.Linear(width, head)
        self.gate = nn.Parameter(torch.ones(size.anchors, head))
        self.offset = nn.Parameter(torch.zeros(size.anchors, head))
        self.head = nn.Sequential(nn.SiLU(), nn.Linear(head, head), nn.SiLU())
        self.describe = nn.Linear(head, 4 + 2 * len(KEYPOINTS) + size.postures)
        self.from_posture = nn.Linear(2 * len(KEYPOINTS), head)
        correction = nn.Linear(head, 2 * len(KEYPOINTS))
        self.refine = nn.Sequential(nn.SiLU(), nn.Linear(head, head), nn.SiLU(), correction)
        for layer in (self.describe, correction):
            layer.weight.data *= 0.1

    def install(self, layout: np.ndarray) -> None:
        """Tell a portable network which room it is in."""
        if self.size.layout:
            self.layout.copy_(torch.from_numpy(layout))

    def scene(
        self, looks: Tensor, state: State | None, layouts: Tensor | None = None
    ) -> tuple[Tensor, State]:
        """[step * stream, width] from looks [step, stream, look, 2 * component]."""
        looks = looks * self.scale
        powers = log_powers(looks, *self.beams.weight.chunk(2)) + 1
        now = self.from_powers(powers.flatten(2)) + self.from_shadows(steady_part(looks))
        if self.size.layout:
            now = now + self.from_layout(self.layout if layouts is None else layouts)
        now = F.silu(now)
        now = self.norm(now + self.mix(now))
        past, state = self.memory(now, state)
        past = past * (2 if self.size.remembers else 0)
        return self.to_scene(torch.cat([now, past], -1)).flatten(0, 1), state

    def person(self, own: Tensor, shared: Tensor, anchor: Tensor) -> Guess:
        hidden = self.widen(own) + shared * self.gate[anchor] + self.offset[anchor]
        counts = [4, 2 * len(KEYPOINTS), self.size.postures]
        shifts, mean, logits = self.describe(self.head(hidden)).float().split(counts, -1)
        boxes, logits = self.anchors[anchor], 3 * logits
        unit = (boxes[..., 3:] - boxes[..., 1:2]) / 2
        boxes = boxes + unit * shifts
        # Commit to one posture first, then correct it: a regression alone would average them.
        posture = self.likeliest_posture(logits.detach()).float()
        posture = posture + 0.1 * self.refine(hidden + self.from_posture(5 * posture)).float()
        centres, diagonals = box_frame(boxes.detach())
        keypoints = centres + diagonals * posture.unflatten(-1, (-1, 2))
        return Guess(boxes, keypoints, (unit * mean).unflatten(-1, (-1, 2)), logits)

    def people_at(self, scene: Tensor, frame: Tensor, anchor: Tensor) -> Guess:
        own = self.own(scene).view(-1, self.size.anchor_width)
        own = own.index_select(0, frame * self.size.anchors + anchor)
        return self.person(own, self.shared(scene).index_select(0, frame), anchor)

    def likeliest_posture(self, logits: Tensor) -> Tensor:
        """The mean of the densest group of postures. The mean of all, front and back, is a pole."""
        odds = logits.softmax(-1)
        weights = odds * (self.alike**3)[(odds @ self.alike).argmax(-1)]
        return (weights / weights.sum(-1, keepdim=True)) @ self.postures.flatten(1)

    def forward(self, looks: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
        """Scores, boxes and keypoints, each [step * stream, anchor, ...], and the new state."""
        scene, (hidden, cell) = self.scene(looks, (hidden, cell))
        own = self.own(scene).unflatten(-1, (self.size.anchors, -1))
        guess = self.person(own, self.shared(scene)[:, None], torch.arange(self.size.anchors))
        return self.score(scene).sigmoid(), guess.boxes, guess.keypoints, hidden, cell

    def to_onnx(self, streams: int) -> bytes:
        """A graph for any number of steps."""
        size, outputs = self.size, ["scores", "boxes", "keypoints"]
        inputs = {"looks": torch.zeros(3, streams, size.looks, 2 * size.components)}
        inputs |= {name: torch.zeros(1, streams, size.width) for name in ("hidden", "cell")}
        first_axes = {"looks": "step"} | dict.fromkeys(outputs, "frame")
        return onnx_graph(self, inputs, first_axes, [*outputs, "next_hidden", "next_cell"])
