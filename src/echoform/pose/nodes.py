"""A model's receivers. Each has a front end of its own, and their components lie side by side.

A node's packets are aligned to that node's static channel, so no phase between nodes is needed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from echoform.dsp.link import Link
from echoform.learn.model_file import ModelFile
from echoform.pose.features import Frames, FrontEnd
from echoform.pose.radio import RadioKind

_ARRAYS = "references", "basis", "filters"


@dataclass(frozen=True)
class Node:
    radio: RadioKind
    front_end: FrontEnd

    def frames(self, link: Link, rooms: np.ndarray) -> Frames:
        """A frame for each of `rooms`, against the static channel of that room."""
        first, *others = np.unique(rooms)
        frames = self.front_end(link, first, len(rooms))
        for room in others:
            frames.looks[rooms == room] = self.front_end(link, room, len(rooms)).looks[
                rooms == room
            ]
        return frames


class Nodes(dict[str, Node]):
    """By name, in the order of their components."""

    @classmethod
    def read(cls, file: ModelFile) -> Nodes:
        nodes = cls()
        for index, fields in enumerate([file.card.radio, *file.card.radio.get("others", [])]):
            radio = RadioKind(**fields)
            arrays = {name: a.view(np.complex64) for name, a in file.group(_group(index)).items()}
            subcarriers = np.array(radio.subcarriers)
            front_end = FrontEnd(subcarriers, radio.quarter_turn_jumps, radio.rate, **arrays)
            nodes[str(fields.get("name", index + 1))] = Node(radio, front_end)
        return nodes

    def radios(self) -> dict[str, Any]:
        """For the card: the first receiver's, with those of the `others` in it."""
        first, *others = (node.radio.model_dump() | {"name": name} for name, node in self.items())
        return first | {"others": others}

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            f"{_group(index)}/{name}": as_real(getattr(node.front_end, name))
            for index, node in enumerate(self.values())
            for name in _ARRAYS
        }

    @property
    def first(self) -> Node:
        return next(iter(self.values()))

    @property
    def looks(self) -> int:
        return max(len(node.front_end.filters) for node in self.values())

    @property
    def columns(self) -> dict[str, slice]:
        """Where each node's components lie."""
        edges = np.cumsum([0, *(node.front_end.basis.shape[1] for node in self.values())]).tolist()
        return dict(zip(self, map(slice, edges[:-1], edges[1:], strict=True), strict=True))

    @property
    def components(self) -> int:
        return sum(node.front_end.basis.shape[1] for node in self.values())

    def changed(self, name: str, **changes: Any) -> Nodes:
        """With these fields of one front end replaced."""
        node = replace(self[name], front_end=replace(self[name].front_end, **changes))
        return Nodes(self | {name: node})

    def side_by_side(self, frames: Mapping[str, Frames]) -> Frames:
        """A node without a signal gives zeros. Too many such leave the frame without one."""
        if len(self) == 1:
            return next(iter(frames.values()))
        heard = np.sum([own.covered for own in frames.values()], 0)
        covered, columns = heard >= fewest_heard(len(self)), self.columns
        looks = np.zeros((len(covered), self.looks, self.components), np.complex64)
        for name, own in frames.items():
            looks[:, : own.looks.shape[1], columns[name]] = own.looks.view(np.complex64)
        looks[~covered] = 0
        return Frames(looks.view(np.float32), covered)


def fewest_heard(nodes: int) -> int:
    """Training shows the network each node falling silent, but never two at once."""
    return max(nodes - 1, 1)


def as_real(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.complex64).view(np.float32)


def _group(index: int) -> str:
    return f"front_end{index + 1 if index else ''}"
