"""What has to be known of a data set before its takes can be turned into input."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from echoform.capture import WifiCapture
from echoform.dsp.align import static_channel
from echoform.dsp.rig import Rig
from echoform.errors import MismatchError, blaming
from echoform.learn.on_disk import on_disk
from echoform.learn.splits import split_takes
from echoform.learn.takes import Take, find_takes
from echoform.parallel import map_on_cores
from echoform.pose.examples import BriefLabels, Recording
from echoform.pose.features import FrontEnd
from echoform.pose.matching import Roster
from echoform.pose.model import PoseModel
from echoform.pose.nodes import Node, Nodes
from echoform.pose.radio import RadioKind

_VALIDATION_SHARE, _MOST_VALIDATION_TAKES = 0.15, 40
_TAKES_A_ROOM, _PACKETS_A_ROOM = 150, 15_000  # for the static channel and the components
_ROOMS_SAMPLED_IN_FULL = 4
_ONE_RADIO = "Train on one radio at a time."

Samples = list[tuple[WifiCapture, int]]  # packets, with the number of their room


@dataclass(frozen=True)
class Survey:
    data: Path
    takes: list[Take]
    labels: list[BriefLabels | None]  # of each take that has a file of them
    kept: list[int]  # the takes to train on
    held: list[int]  # and to validate on
    first: Take  # with people, and the most receivers
    radios: dict[str, RadioKind]  # by receiver
    picture: tuple[int, int]
    start: PoseModel | None = None  # an earlier model, whose receivers these are

    @classmethod
    def of(cls, data: Path, seed: int, scratch: Path | None = None) -> Survey:
        """The labels stay on disk, in `scratch` or else the system's temporary folder."""
        takes = find_takes(data)
        labels = on_disk(map_on_cores(BriefLabels.of, takes), scratch)
        is_empty = [
            take.info.empty or bool(brief and brief.labels.crowd.all())
            for take, brief in zip(takes, labels, strict=True)
        ]
        with blaming(data):
            kept, held = split_takes(
                takes, is_empty, _VALIDATION_SHARE, _MOST_VALIDATION_TAKES, seed
            )
        occupied = [index for index in range(len(takes)) if not is_empty[index]]
        index = max(occupied, key=lambda index: len(takes[index].node_paths()))
        first = Recording.read(takes[index])
        radios = {name: RadioKind.of(link) for name, link in first.rig.links.items()}
        picture = first.labels((0, 0), labels[index]).size
        return cls(data, takes, labels, kept, held, first.take, radios, picture)

    @property
    def radio(self) -> RadioKind:
        """The first receiver's."""
        return next(iter(self.radios.values()))

    @cached_property
    def rooms(self) -> dict[str | None, list[Take]]:
        """The takes to train on in each."""
        rooms: dict[str | None, list[Take]] = {take.info.room: [] for take in self.takes}
        for index in self.kept:
            rooms[self.takes[index].info.room].append(self.takes[index])
        return rooms

    @cached_property
    def rosters(self) -> dict[str | None, Roster]:
        """For each room, what tells the receivers of its takes apart."""
        return {room: self._roster(takes) for room, takes in self.rooms.items()}

    def require_one_receiver(self, what: str, reason: str) -> None:
        if len(self.radios) > 1:
            raise MismatchError(
                f"its takes have {len(self.radios)} receivers, and {what} takes one: {reason}",
                f'Leave out {what}, or name one capture in each take.toml: capture = "FILE".',
                self.data,
            )

    def after(self, start: PoseModel) -> Survey:
        """In the terms of a model that is to be fine-tuned."""
        roster = replace(start.roster, owner="the earlier model", remedy="Train without --from.")
        with blaming(self.first.signal_path):
            if len(self.radios) != len(roster.radios):
                cause = f"it has {len(self.radios)} receivers, and {roster.owner} has"
                raise MismatchError(f"{cause} {len(roster.radios)}", roster.remedy)
            _in_order(Recording.read(self.first).rig, roster, start)
        return replace(
            self, radios=dict(roster.radios), picture=start.settings.picture, start=start
        )

    def _roster(self, takes: list[Take]) -> Roster:
        """From one take that has them all: of the empty room, if there is one."""
        roster = Roster(self.radios, {}, f"take {self.first.folder.name}", _ONE_RADIO)
        if len(self.radios) == 1:
            return roster
        take = max(takes, key=lambda take: (len(take.node_paths()), take.info.empty))
        with blaming(take.signal_path):
            rig = _in_order(Recording.read(take).rig, roster, self.start)
        references = {
            name: self._static(name, [link.capture])[None] for name, link in rig.links.items()
        }
        return replace(roster, references=references, owner=f"take {take.folder.name}")

    def _static(self, node: str, captures: list[WifiCapture]) -> np.ndarray:
        csi, radio = np.concatenate([capture.csi for capture in captures]), self.radios[node]
        return static_channel(csi, np.array(radio.subcarriers), radio.quarter_turn_jumps)

    def _sample(self, takes: list[Take]) -> dict[str, list[WifiCapture]]:
        takes = takes[:: len(takes) // _TAKES_A_ROOM + 1]
        sample: dict[str, list[WifiCapture]] = {name: [] for name in self.radios}
        for take in takes:
            rig = Recording.read(take, self.rosters[take.info.room]).rig
            for name, link in rig.links.items():
                count = len(link.capture)
                rows = np.arange(0, count, count * len(takes) // _PACKETS_A_ROOM + 1)
                sample[name].append(link.capture.take(rows))
        return sample

    def static_channels(self) -> tuple[dict[str, np.ndarray], dict[str, Samples]]:
        """For each receiver, that of each room, and a sample of packets.

        It is the empty room's where that was recorded, else the takes' mean.
        """
        references: dict[str, list[np.ndarray]] = {name: [] for name in self.radios}
        samples: dict[str, Samples] = {name: [] for name in self.radios}
        stride = len(self.rooms) // _ROOMS_SAMPLED_IN_FULL + 1
        for room, takes in enumerate(self.rooms.values()):
            some, calm = self._sample(takes), self._sample([t for t in takes if t.info.empty])
            for name in self.radios:
                references[name].append(self._static(name, calm[name] or some[name]))
                samples[name] += [(c.take(np.arange(0, len(c), stride)), room) for c in some[name]]
        return {name: np.array(rooms) for name, rooms in references.items()}, samples

    def fitted_nodes(self) -> Nodes:
        references, samples = self.static_channels()
        return Nodes(
            (name, Node(radio, FrontEnd.fit(references[name], samples[name], radio.rate)))
            for name, radio in self.radios.items()
        )


def _in_order(rig: Rig, roster: Roster, start: PoseModel | None) -> Rig:
    """The receivers of a room whose static channels are not known yet, under the roster's names."""
    if start and len(roster.radios) > 1 and (known := start.recognised(rig)):
        rig = known
    if len(rig.links) != len(roster.radios):
        cause = f"it has {len(rig.links)} receivers, but {roster.owner} has {len(roster.radios)}"
        raise MismatchError(cause, "Each room needs a take with all receivers, and no more.")
    names = roster.radios if roster.radios.keys() == rig.links.keys() else rig.links
    links = {node: rig.links[name] for node, name in zip(roster.radios, names, strict=True)}
    for node, link in links.items():
        roster.among([node], Rig({node: link}))
    return replace(rig, links=links)
