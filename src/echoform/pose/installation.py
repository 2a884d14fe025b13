"""The `fast` model's front end in each room of a data set.

An ordinary model has one set of components for all its rooms. A portable one first corrects each
room's channel (`Layout.correction`), so that its components mean the same in any room.
"""

from dataclasses import dataclass, replace

import numpy as np

from echoform.dsp.align import align
from echoform.dsp.link import Link
from echoform.learn.takes import Take, blaming
from echoform.pose.features import Frames, FrontEnd
from echoform.pose.layout import Layout
from echoform.pose.model import PoseModel
from echoform.pose.radio import RadioKind
from echoform.pose.training_set import Survey


@dataclass(frozen=True)
class Installation:
    shared: FrontEnd  # with every room's static channel as it was measured
    corrections: np.ndarray | None = None  # complex [room, subcarrier, rx, tx], if portable
    places: np.ndarray | None = None  # [room, number]: each `Layout.vector`
    known_places: np.ndarray | None = None  # those of the rooms that it was first trained in
    mirrored_places: np.ndarray | None = None  # if training also shows each room in a mirror

    @classmethod
    def fit(cls, survey: Survey, portable: bool = False) -> "Installation":
        (references, samples), radio = survey.static_channels(), survey.radio
        if not portable:
            return cls(FrontEnd.fit(references, samples, radio.rate))
        layouts = [Layout.of(takes, radio) for takes in survey.rooms.values()]
        corrections = _corrections(layouts, references, radio)
        corrected = [(replace(c, csi=c.csi * corrections[room]), room) for c, room in samples]
        corrected += [(replace(c, csi=_mirrored(c.csi)), len(layouts) + n) for c, n in corrected]
        statics = references * corrections
        shared = FrontEnd.fit(np.r_[statics, _mirrored(statics)], corrected, radio.rate)
        places = np.array([layout.vector() for layout in layouts])
        mirrored = np.array([layout.mirrored().vector() for layout in layouts])
        return cls(replace(shared, references=references), corrections, places, places, mirrored)

    @classmethod
    def of(
        cls, model: PoseModel, rooms: list[list[Take]], references: np.ndarray
    ) -> "Installation":
        """A trained model's components, in rooms with these takes and static channels."""
        front_end = model.front_end
        if not (portable := model.file.group("portable")):
            # A static channel has an arbitrary phase and delay; the weights know the model's own.
            known = front_end.references
            settings = front_end.subcarriers, front_end.quarter_turns
            turned = np.array([align(references, reference, *settings) for reference in known])
            nearest = np.linalg.norm(
                (turned - known[:, None]).reshape(*turned.shape[:2], -1), axis=2
            )
            turned = turned[nearest.argmin(0), np.arange(len(references))]
            return cls(replace(front_end, references=turned))
        layouts = [Layout.of(takes, model.radio) for takes in rooms]
        for layout, takes in zip(layouts, rooms, strict=True):
            with blaming(takes[0].folder):
                layout.require_like(portable["places"])
        return cls(
            replace(front_end, references=references, basis=portable["basis"].view(np.complex64)),
            _corrections(layouts, references, model.radio),
            np.array([layout.vector() for layout in layouts]),
            portable["places"],
        )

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

    def _in_room(self, room: int) -> FrontEnd:
        basis = self.shared.basis
        if self.corrections is not None:
            basis = self.corrections[room].reshape(-1, 1) * basis
        return replace(self.shared, references=self.shared.references[room, None], basis=basis)

    def __call__(self, link: Link, room: int) -> Frames:
        return self._in_room(room)(link, 0)

    def drift_directions(self) -> np.ndarray:
        rooms = range(len(self.shared.references))
        return np.concatenate([self._in_room(room).drift_directions() for room in rooms])

    def arrays(self, room: int) -> dict[str, np.ndarray]:
        """For the model file. A portable model is installed in one room at a time."""
        if self.known_places is None:
            return front_end_arrays(self.shared)
        portable = {
            "portable/basis": _real(self.shared.basis),
            "portable/places": self.known_places,
        }
        return front_end_arrays(self._in_room(room)) | portable


def front_end_arrays(front_end: FrontEnd) -> dict[str, np.ndarray]:
    names = "references", "basis", "filters"
    return {f"front_end/{name}": _real(getattr(front_end, name)) for name in names}


def _mirrored(channels: np.ndarray) -> np.ndarray:
    return channels[..., ::-1, ::-1]


def _real(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.complex64).view(np.float32)


def _corrections(layouts: list[Layout], references: np.ndarray, radio: RadioKind) -> np.ndarray:
    pairs = zip(layouts, references, strict=True)
    return np.array([layout.correction(reference, radio) for layout, reference in pairs])
