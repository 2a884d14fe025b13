"""The `fast` model's front end in each room of a data set.

An ordinary model has one set of components for all its rooms. A portable one first corrects each
room's channel (`Layout.correction`), so that its components mean the same in any room.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from echoform.dsp.align import align
from echoform.dsp.rig import Rig
from echoform.errors import blaming
from echoform.learn.takes import Take
from echoform.pose.features import Frames, FrontEnd, frame_count
from echoform.pose.layout import Layout
from echoform.pose.model import PoseModel
from echoform.pose.nodes import Node, Nodes, as_real
from echoform.pose.radio import RadioKind
from echoform.pose.survey import Survey


@dataclass(frozen=True)
class Installation:
    nodes: Nodes  # with every room's static channel as it was measured
    corrections: np.ndarray | None = None  # complex [room, subcarrier, rx, tx], if portable
    places: np.ndarray | None = None  # [room, number]: each `Layout.vector`
    known_places: np.ndarray | None = None  # those of the rooms that it was first trained in
    mirrored_places: np.ndarray | None = None  # if training also shows each room in a mirror

    @classmethod
    def fit(cls, survey: Survey, portable: bool = False) -> Installation:
        if not portable:
            return cls(survey.fitted_nodes())
        survey.require_one_receiver("--portable", "it carries an array's bearings to other rooms")
        ((name, radio),) = survey.radios.items()
        references_by_node, samples_by_node = survey.static_channels()
        references, samples = references_by_node[name], samples_by_node[name]
        layouts = [Layout.of(takes, radio) for takes in survey.rooms.values()]
        corrections = _corrections(layouts, references, radio)
        corrected = [(replace(c, csi=c.csi * corrections[room]), room) for c, room in samples]
        corrected += [(replace(c, csi=_mirrored(c.csi)), len(layouts) + n) for c, n in corrected]
        statics = references * corrections
        shared = FrontEnd.fit(np.r_[statics, _mirrored(statics)], corrected, radio.rate)
        places = np.array([layout.vector() for layout in layouts])
        mirrored = np.array([layout.mirrored().vector() for layout in layouts])
        nodes = Nodes({name: Node(radio, replace(shared, references=references))})
        return cls(nodes, corrections, places, places, mirrored)

    @classmethod
    def of(
        cls, model: PoseModel, rooms: list[list[Take]], references: Mapping[str, np.ndarray]
    ) -> Installation:
        """A trained model's components, in rooms with these takes and static channels."""
        nodes = model.nodes
        if not (portable := model.file.group("portable")):
            for name, node in model.nodes.items():
                nodes = nodes.changed(name, references=_turned(references[name], node.front_end))
            return cls(nodes)
        layouts = [Layout.of(takes, model.radio) for takes in rooms]
        for layout, takes in zip(layouts, rooms, strict=True):
            with blaming(takes[0].folder):
                layout.require_like(portable["places"])
        ((name, statics),) = references.items()
        return cls(
            nodes.changed(name, references=statics, basis=portable["basis"].view(np.complex64)),
            _corrections(layouts, statics, model.radio),
            np.array([layout.vector() for layout in layouts]),
            portable["places"],
        )

    @property
    def shared(self) -> FrontEnd:
        """The first receiver's. A portable model has no other."""
        return self.nodes.first.front_end

    def with_filters(self, filters: np.ndarray) -> Installation:
        nodes = self.nodes
        for name in self.nodes:
            nodes = nodes.changed(name, filters=filters)
        return replace(self, nodes=nodes)

    @property
    def is_portable(self) -> bool:
        return self.corrections is not None

    @property
    def layouts(self) -> np.ndarray:
        """[room, number]: what the network is told of each room."""
        if self.places is None or self.known_places is None:
            return np.zeros((len(self.shared.references), 0), np.float32)
        return self.places - self.known_places.mean(0)

    def mirror(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The complex matrix that mirrors components, and `layouts` in the mirror."""
        if self.mirrored_places is None or self.known_places is None:
            return None
        basis, shape = self.shared.basis, self.shared.references.shape[1:]
        flipped = _mirrored(basis.T.reshape(-1, *shape)).reshape(len(basis.T), -1).T
        return np.linalg.pinv(basis) @ flipped, self.mirrored_places - self.known_places.mean(0)

    def _in_room(self, room: int) -> Nodes:
        nodes = self.nodes
        for name, node in self.nodes.items():
            basis, references = node.front_end.basis, node.front_end.references
            if self.corrections is not None:
                basis = self.corrections[room].reshape(-1, 1) * basis
            nodes = nodes.changed(name, references=references[room, None], basis=basis)
        return nodes

    def __call__(self, rig: Rig, room: int) -> Frames:
        nodes, count = self._in_room(room), frame_count(rig.end)
        return nodes.side_by_side(
            {name: nodes[name].front_end(link, 0, count) for name, link in rig.links.items()}
        )

    def drift_directions(self) -> np.ndarray:
        """complex [room, antenna, component]. An antenna changes only its own node's."""
        rooms = map(self._in_room, range(len(self.shared.references)))
        blocks = ([n.front_end.drift_directions()[0] for n in nodes.values()] for nodes in rooms)
        return np.array([block_diag(*own) for own in blocks])

    def arrays(self, room: int) -> dict[str, np.ndarray]:
        """For the model file. A portable model is installed in one room at a time."""
        if self.known_places is None:
            return self.nodes.arrays()
        portable = {
            "portable/basis": as_real(self.shared.basis),
            "portable/places": self.known_places,
        }
        return self._in_room(room).arrays() | portable


def _turned(references: np.ndarray, front_end: FrontEnd) -> np.ndarray:
    """A static channel has an arbitrary phase and delay; the weights know the model's own."""
    known, settings = front_end.references, (front_end.subcarriers, front_end.quarter_turns)
    turned = np.array([align(references, reference, *settings) for reference in known])
    nearest = np.linalg.norm((turned - known[:, None]).reshape(*turned.shape[:2], -1), axis=2)
    return turned[nearest.argmin(0), np.arange(len(references))]


def _mirrored(channels: np.ndarray) -> np.ndarray:
    return channels[..., ::-1, ::-1]


def _corrections(layouts: list[Layout], references: np.ndarray, radio: RadioKind) -> np.ndarray:
    pairs = zip(layouts, references, strict=True)
    return np.array([layout.correction(reference, radio) for layout, reference in pairs])
