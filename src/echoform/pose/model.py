"""A trained pose model, run without PyTorch."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from echoform.dsp.link import Link
from echoform.dsp.rig import Captures, Rig, naming
from echoform.errors import FormatError, MismatchError, blaming
from echoform.learn.model_file import ModelFile
from echoform.pose.clocks import on_one_clock
from echoform.pose.detect import detect
from echoform.pose.features import FRAME_RATE, Frames, FrontEnd, frame_count
from echoform.pose.labels import Labels, People, Surface
from echoform.pose.matching import Roster, Undecided
from echoform.pose.metrics import CONFIDENT, is_working
from echoform.pose.nodes import Node, Nodes
from echoform.pose.radio import RadioKind
from echoform.pose.rooms import Whereabouts
from echoform.pose.surface import surfaces_of
from echoform.sim.chart import CHART
from echoform.threads import one_blas_thread

BUNDLED = Path(__file__).parents[1] / "assets/pose-fast.safetensors"
TRAIN_FOR_THIS_ROOM = (
    "Record labelled takes with this radio in this room and run `echoform pose train` on them"
)
PUBLIC_ARCH = "public"  # see `echoform.pose.public`
Split = Literal["takes", "frames"]


class Settings(BaseModel):
    """The part of a model's card that is particular to pose."""

    picture: tuple[int, int]  # width and height
    network: dict[str, Any]
    margin: float  # metres by which surfaces are widened, chosen on the validation takes
    farthest_static: float | list[float]  # for each receiver: see `echoform.pose.rooms`
    mean_box: list[float]
    mean_keypoints: list[list[float]]
    mean_pose_box_ap: float = 0.0  # what that pose scores on the validation takes
    split: Split
    seed: int
    steps: int
    minutes: float
    history: list[tuple[int, float]] = []  # the step and score of each validation


@dataclass(frozen=True)
class Signal:
    """A rig's packets as a model takes them. The arrays are bool [frame], by receiver."""

    rig: Rig  # with the model's names for the receivers
    frames: Frames
    heard: dict[str, np.ndarray]
    unknown: dict[str, np.ndarray]  # its static channel is not one that the model knows

    @property
    def strange(self) -> np.ndarray:
        return np.logical_or.reduce(list(self.unknown.values())) & self.frames.covered

    def require_known_room(self) -> None:
        if self.strange.sum() > self.frames.covered.sum() / 2:
            worst = max(self.unknown, key=lambda name: self.unknown[name].sum())
            with naming(worst, len(self.heard) > 1):
                raise Undecided(
                    "its static channel is far from any that the model knows: this is another "
                    "room, the antennas were moved or restarted, or something blocks the link "
                    "throughout",
                    f"{TRAIN_FOR_THIS_ROOM}.",
                )


@dataclass(frozen=True)
class Prediction:
    """People in frame k stand at `time[k]`, in a picture of `size`."""

    people: People
    covered: np.ndarray  # bool [frame]: false in a gap, where nobody is reported
    strange: np.ndarray  # bool [frame]: an unknown static channel; nobody is reported there either
    size: tuple[int, int]
    margin: float
    rig: Rig  # the packets that were used, by the model's names for the receivers
    heard: dict[str, np.ndarray]  # bool [frame] for each of the model's receivers
    unvalidated: bool  # a model that knows only simulations ran on a real capture
    chart: str = CHART  # of the surfaces

    @property
    def time(self) -> np.ndarray:
        return np.arange(len(self.covered)) / FRAME_RATE

    @property
    def answered(self) -> np.ndarray:
        return self.covered & ~self.strange

    def surfaces(self, people: People) -> list[Surface]:
        """The IUV maps of some of `self.people`, such as `self.people.at(frame)`."""
        return surfaces_of(people, self.margin)


class PoseModel:
    """The `fast` model. `open_model` opens any kind."""

    ARCH = "fast"

    def __init__(self, path: str | PathLike[str] | None = None):
        """Open a model file, or the bundled model."""
        self.path = Path(path or BUNDLED)
        self.file = ModelFile.read(self.path, "pose")
        self.card = self.file.card
        if self.card.arch == PUBLIC_ARCH:
            cause = "it knows only the rooms, radio and skeleton of a public data set"
            remedy = f"`pose evaluate` scores it on that set. {TRAIN_FOR_THIS_ROOM}."
            raise MismatchError(cause, remedy, self.path)
        if self.card.arch != self.ARCH:
            cause = f"it is a {self.card.arch!r} model, and this needs a {self.ARCH!r} one"
            raise MismatchError(cause, f"Train with --arch {self.ARCH}.", self.path)
        try:
            self.settings, self.nodes = Settings(**self.card.settings), Nodes.read(self.file)
            limits = np.broadcast_to(self.settings.farthest_static, len(self.nodes))
            self.farthest_static = dict(zip(self.nodes, limits.tolist(), strict=True))
        except ValueError, TypeError:
            raise FormatError("its settings are damaged", "Copy it again.", self.path) from None

    @property
    def radio(self) -> RadioKind:
        """The first receiver's."""
        return self.nodes.first.radio

    @property
    def front_end(self) -> FrontEnd:
        """The first receiver's."""
        return self.nodes.first.front_end

    @property
    def roster(self) -> Roster:
        radios = {name: node.radio for name, node in self.nodes.items()}
        references = {name: node.front_end.references for name, node in self.nodes.items()}
        return Roster(radios, references, "the model", f"{TRAIN_FOR_THIS_ROOM}.")

    @property
    def warning(self) -> str | None:
        """For whoever runs a model that validation could not tell from one without a signal."""
        score, control = self.card.scores.get("box_ap") or 0, self.settings.mean_pose_box_ap
        if is_working(score, control):
            return None
        figures = f"its box AP in validation was {score:.1%}, and a fixed pose's {control:.1%}"
        return f"This model does not work: {figures}."

    @cached_property
    def session(self) -> Any:
        with blaming(self.path):
            return self.file.session()

    @one_blas_thread()
    def signal(self, rig: Rig) -> Signal:
        """The network's input. It refuses other radios, and finds out which receiver is which."""
        rig, count = self.roster.arranged(rig), frame_count(rig.end)
        heard, frames, unknown = dict.fromkeys(self.nodes, np.zeros(count, bool)), {}, {}
        for name, link in rig.links.items():
            where = Whereabouts.of(link, self.nodes[name].front_end, count)
            frames[name] = self._input(self.nodes[name], link, where)
            heard[name] = frames[name].covered
            unknown[name] = where.strange(self.farthest_static[name]) & heard[name]
        return Signal(rig, self.nodes.side_by_side(frames), heard, unknown)

    def _input(self, node: Node, link: Link, where: Whereabouts) -> Frames:
        return node.frames(link, where.room)

    def recognised(self, rig: Rig) -> Rig | None:
        """With the model's names for the receivers, if it is from a room that the model knows."""
        try:
            signal = self.signal(rig)
            signal.require_known_room()
        except Undecided:
            return None
        return signal.rig

    def detect(self, frames: Frames) -> People:
        def network(looks: np.ndarray, hidden: np.ndarray, cell: np.ndarray) -> list[np.ndarray]:
            return self.session.run(None, {"looks": looks, "hidden": hidden, "cell": cell})

        return detect(network, self.settings.network["width"], frames, self.settings.picture)

    def answer(self, frames: Frames, labels: Labels) -> People:
        """For scoring. Only the image model looks at `labels`, and only at their pictures."""
        return self.detect(frames)

    def is_unvalidated_on(self, rig: Rig, allowed: bool) -> bool:
        return self.card.is_unvalidated_on(rig.simulated, allowed, TRAIN_FOR_THIS_ROOM)

    def predict(
        self, captures: Captures | Rig, unvalidated: bool = False, least_score: float = CONFIDENT
    ) -> Prediction:
        """Find the people in a capture, or refuse if the answer would mean nothing.

        For several receivers, give a list or a dictionary of captures, in any order.
        """
        signal = self.signal(captures if isinstance(captures, Rig) else on_one_clock(captures))
        signal.require_known_room()
        is_untested = self.is_unvalidated_on(signal.rig, unvalidated)
        people, strange = self.detect(signal.frames), signal.strange
        return Prediction(
            people[(people.scores >= least_score) & ~strange[people.frame]],
            signal.frames.covered,
            strange,
            self.settings.picture,
            self.settings.margin,
            signal.rig,
            signal.heard,
            is_untested,
            self.card.chart or CHART,
        )
