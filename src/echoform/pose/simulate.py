"""Simulated takes: people move in a room, a radio measures it and a camera labels it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from echoform.capture import WifiCapture
from echoform.errors import EchoformError
from echoform.files import check_simulated_folder, writing
from echoform.formats import hdf5
from echoform.learn.takes import CameraPose, TakeInfo
from echoform.parallel import map_on_cores
from echoform.pose.scene import Scene
from echoform.sim.actions import RATE
from echoform.sim.choreography import Actor, Visit, choreograph
from echoform.sim.skeleton import BODY_JOINTS, Poses
from echoform.sim.wifi_channel import Facets
from echoform.sim.wifi_radio import WifiRig
from echoform.threads import one_blas_thread

LABEL_RATE = 20.0
MAX_PEOPLE = 5
MAX_SECONDS = 3600.0
# Of every 20 takes, one is empty and three are empty for a third of their time: 10% in all.
_CYCLE = 20
_EMPTY_TAKE = 9
_VISITS: dict[int, Visit] = {4: "leave", 13: "arrive", 17: "leave"}
_PACKETS_AT_ONCE = 125
_FILES = r"capture(-\d)?\.h5|capture\.mkv|labels\.h5|take\.toml"


@dataclass(frozen=True)
class Scenario:
    """The defaults are the benchmark: one person, in room 0, with the standard rig."""

    rig: WifiRig = field(default_factory=WifiRig.standard)
    people: tuple[int, int] = (1, 1)  # fewest and most
    seconds: float = 30.0
    seed: int = 0
    clips: Sequence[Poses] = ()  # motion to perform instead of the procedural one

    def __post_init__(self) -> None:
        fewest, most = self.people
        if not 0 <= fewest <= most <= MAX_PEOPLE:
            remedy = f"Give a count or a rising range from 0 to {MAX_PEOPLE}, such as 1-3."
            asked = fewest if fewest == most else f"{fewest} to {most}"
            raise EchoformError(f"cannot simulate {asked} people", remedy)
        if not 1 <= self.seconds <= MAX_SECONDS:
            remedy = f"Give 1 to {MAX_SECONDS:.0f}; for more data, make more takes."
            raise EchoformError(f"a take cannot last {self.seconds:g} s", remedy)
        if self.seed < 0:
            raise EchoformError(f"the seed is {self.seed}", "Give zero or more.")

    def event(self, index: int) -> str:
        """Takes that share this have the same people, whatever the room and the length."""
        people = "-".join(map(str, sorted(set(self.people))))
        return f"people{people}-seed{self.seed}-take{index:04d}"

    def name(self, index: int) -> str:
        return f"room{self.rig.name}-{'clips-' if self.clips else ''}{self.event(index)}"

    def take(self, index: int) -> tuple[WifiCapture, Scene]:
        """The capture of the receiver at the camera. Most rigs have no other."""
        captures, scene = self.take_of_nodes(index)
        return captures[0], scene

    def take_of_nodes(self, index: int) -> tuple[list[WifiCapture], Scene]:
        with one_blas_thread():  # so that a take is the same on any number of cores
            actors, rng = self.cast(index)
            return self.record(actors, rng), self.film(actors)

    def cast(self, index: int) -> tuple[list[Actor], np.random.Generator]:
        """A take's people, and the generator of its noise. They depend on no other take."""
        rng = np.random.default_rng([self.seed, index, *self.people])
        fewest, most = self.people
        empty_so_far = (index + _CYCLE - 1 - _EMPTY_TAKE) // _CYCLE
        count = fewest + (index - empty_so_far) % (most - fewest + 1)
        count = 0 if index % _CYCLE == _EMPTY_TAKE else count
        visit = _VISITS.get(index % _CYCLE, "stay")
        return choreograph(self.rig.channel.room, count, self.seconds, rng, visit, self.clips), rng

    def record(self, actors: list[Actor], rng: np.random.Generator) -> list[WifiCapture]:
        times, nodes = self.rig.packet_times(self.seconds, rng), self.rig.nodes
        disturbances = [np.zeros((len(times), *node.static.shape), np.complex64) for node in nodes]
        moves = [(actor.body.facets, actor.body.transforms(actor.at(times))) for actor in actors]
        for start in range(0, len(times) if actors else 0, _PACKETS_AT_ONCE):
            now = slice(start, start + _PACKETS_AT_ONCE)
            people = [Facets(*(skin.pose(moved[now]) for skin in skins)) for skins, moved in moves]
            for node, disturbance in zip(nodes, disturbances, strict=True):
                disturbance[now] = node.channel.disturbance(people)
        return self.rig.hear(disturbances, times, rng)

    def film(self, actors: list[Actor]) -> Scene:
        room, time = self.rig.channel.room, np.arange(int(self.seconds * LABEL_RATE)) / LABEL_RATE
        poses, shape = [actor.at(time) for actor in actors], (len(actors), len(time))
        position = np.array([pose.position for pose in poses], np.float32).reshape(*shape, 3)
        quaternions = np.array([pose.quaternions for pose in poses])
        activity = [actor.activity[(time * RATE).astype(int)] for actor in actors]
        return Scene(
            room.camera,
            time,
            np.array([actor.body.build for actor in actors]),
            position,
            Scene.packed(quaternions.reshape(*shape, len(BODY_JOINTS), 4)),
            np.array(activity, np.uint8).reshape(shape),
            room.presence(position) > 0,
        )

    def write(self, index: int, data: Path, force: bool = False) -> Path:
        captures, scene = self.take_of_nodes(index)
        channel, camera = self.rig.channel, scene.camera
        info = TakeInfo(
            room=self.rig.name,
            event=self.event(index),
            empty=not scene.inside.any(),
            tx_antennas=channel.tx.round(4).tolist(),
            rx_antennas=np.vstack([node.channel.rx for node in self.rig.nodes]).round(4).tolist(),
            camera=CameraPose(
                position=camera.position.round(4).tolist(),
                forward=camera.axes[2].round(4).tolist(),
                field_of_view_degrees=np.degrees(camera.field_of_view),
            ),
        )
        folder = data / self.name(index)
        with writing(folder, force) as draft:
            draft.mkdir()
            for number, capture in enumerate(captures, 1):
                name = f"capture-{number}.h5" if self.rig.others else "capture.h5"
                hdf5.write(capture, draft / name)
            scene.write(draft / "labels.h5", scene.annotate())
            info.write(draft)
        return folder


def simulate(
    scenario: Scenario, data: Path, takes: int, force: bool = False, shard: tuple[int, int] = (1, 1)
) -> Iterator[Path]:
    """Add takes to the folder `data`, using every core, and yield each as it is finished.

    The shards (1, n) to (n, n) together make the same takes as one call does.
    """
    if takes < 1:
        raise EchoformError(f"cannot simulate {takes} takes", "Give one or more.")
    if not 1 <= shard[0] <= shard[1]:
        raise EchoformError("there is no shard {}/{}".format(*shard), "Count from 1, as in 1/4.")
    indices = range(shard[0] - 1, takes, shard[1])
    for index in indices:
        folder = data / scenario.name(index)
        check_simulated_folder(folder, _FILES, force, "takes")
    return map_on_cores(lambda index: scenario.write(index, data, force), indices)
