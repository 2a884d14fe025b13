"""Simulated people who sit down before a radio, enrol, and come back."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from echoform.capture import Capture
from echoform.errors import EchoformError
from echoform.face.people import BURSTS, ENROLMENT, LOOSE, PLATE, PROBE, REPLICA, STILL
from echoform.face.radios import RIGS, Rig
from echoform.files import check_simulated_folder, writing
from echoform.formats import hdf5
from echoform.learn.takes import TakeInfo
from echoform.parallel import map_on_cores
from echoform.sim.echoes import echoes
from echoform.sim.head import PIVOT, PLASTIC, Head, plate
from echoform.sim.relief import Surface

Radio = Literal["802.11ad", "fmcw"]
Bursts = Literal["none", "thinned", "whole"]

FRAME_RATE = 100 / 3  # the paper's; probes keep every other frame
ENROLMENT_SECONDS, PROBE_SECONDS = 10.0, 2.0
PAPER_DISTANCES, PAPER_ANGLES = (0.3, 0.5), (0, -15, 15, -24, 24)
_BURST_FRAMES, _BURSTS_APART = 100, 11.0  # s from start to start
_THINNING = 5  # a thinned burst keeps one frame in so many
# Standard deviations along and about each axis, in metres and degrees.
_SEATING, _LOOSE_SEATING = (3e-3, 2.0), (10e-3, 5.0)
_NEXT_BURST, _SWAY, _WOBBLE = (1e-3, 0.5), (0.3e-3, 0.1), (1.5e-3, 0.5)
_SWEEP_DEGREES, _SWEEP_TURNS, _CIRCLE_DEGREES = 8.5, 9, 4.0
_ATTACKED = 4  # one person in so many
_FILES = r"visit\d+-[a-z][a-z\d.-]*(/capture\.h5|/take\.toml)?"

# A pose is six numbers: a shift in metres, and a rotation vector in degrees.


def _draw_pose(spread: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    return rng.normal(0, np.repeat(spread, 3))


def _wander(time: np.ndarray, spread: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    """Slow movement that nobody intends."""
    cycles = time[:, None, None] * rng.uniform(0.1, 0.7, (6, 4)) + rng.random((6, 4))
    return np.sin(2 * np.pi * cycles).sum(2) * np.repeat(spread, 3) / np.sqrt(2)


def _circling(degrees: np.ndarray, turns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The nose draws circles, which are never quite round, in either direction."""
    angle = 2 * np.pi * (rng.choice([-1, 1]) * turns + rng.random())
    poses = np.zeros((len(angle), 6))
    poses[:, 3], poses[:, 5] = degrees * np.cos(angle), degrees * np.sin(angle)
    return poses * rng.uniform(0.85, 1.15, 6)


class Seat(NamedTuple):
    distance: float  # m to the nose
    degrees: float  # by which the head is turned to its left

    def __str__(self) -> str:
        side = f"{'left' if self.degrees > 0 else 'right'}{abs(self.degrees):g}"
        return f"{100 * self.distance:g}cm-{side if self.degrees else 'front'}"


@dataclass(frozen=True)
class Scene:
    """What a radio faces during one take."""

    rig: Rig
    surface: Surface
    distance: float
    time: np.ndarray
    poses: np.ndarray  # [frame, 6]
    drift: np.ndarray
    rng: np.random.Generator  # draws the noise

    def echoes(self) -> np.ndarray:
        rig, turns = self.rig, Rotation.from_rotvec(self.poses[:, 3:], degrees=True).as_matrix()
        shifts = self.poses[:, :3] + PIVOT - turns @ PIVOT + [0, self.distance, 0]
        response = rig.response(self.distance)
        return echoes(self.surface, turns, shifts, rig.tx, rig.rx, rig.carrier, response)

    def record(self) -> Capture:
        return self.rig.digitise(self.echoes(), self.drift, self.time, self.rng)


@dataclass(frozen=True)
class Scenario:
    """The defaults are the benchmark."""

    seed: int = 0
    radio: Radio = "802.11ad"
    distance: float | None = None  # in place of the paper's two
    degrees: float | None = None  # in place of the paper's five angles
    visits: int = 4  # after the first, and before a loose one and a still one
    bursts: Bursts = "thinned"

    def __post_init__(self) -> None:
        limits = {
            "seed": (0, 2**32),
            "distance": (0.2, 0.6),
            "degrees": (-30, 30),
            "visits": (1, 100),
        }
        for name, (least, most) in limits.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise EchoformError(f"--{name} is {value}", f"Give {least} to {most}.")

    @property
    def seats(self) -> list[Seat]:
        distances = PAPER_DISTANCES if self.distance is None else [self.distance]
        angles = PAPER_ANGLES if self.degrees is None else [self.degrees]
        return [Seat(*place) for place in product(distances, angles)]

    def seat(self, person: int) -> Seat:
        """Where they enrol, and come back to."""
        return self.seats[person % len(self.seats)]

    def subject(self, person: int) -> str:
        return f"seed{self.seed}-person{person:03d}"

    def head(self, person: int) -> Head:
        return Head.random(self._rng(person))

    def enrolment(self, person: int) -> Capture:
        return self.enrolment_scene(person).record()

    def probe(
        self, person: int, visit: int, label: str = PROBE, seat: Seat | None = None
    ) -> Capture:
        return self.probe_scene(person, visit, label, seat).record()

    def enrolment_scene(self, person: int) -> Scene:
        """The nose draws a widening spiral, which covers the poses evenly."""
        rng, seat = self._rng(person, 1), self.seat(person)
        surface, drift = self._sit(person, seat, rng)
        time = np.arange(int(ENROLMENT_SECONDS * FRAME_RATE)) / FRAME_RATE
        share = np.sqrt(time / ENROLMENT_SECONDS)
        poses = _circling(_SWEEP_DEGREES * share, _SWEEP_TURNS * share, rng)
        poses += _draw_pose(_SEATING, rng) + _wander(time, _WOBBLE, rng)
        return Scene(RIGS[self.radio], surface, seat.distance, time, poses, drift, rng)

    def probe_scene(
        self, person: int, visit: int, label: str = PROBE, seat: Seat | None = None
    ) -> Scene:
        """One circle of the nose on a later visit, by the person or by an imitation."""
        rng = self._rng(person, visit, (PROBE, LOOSE, STILL, PLATE, REPLICA).index(label) + 1)
        seat = seat or self.seat(person)
        surface, drift = self._sit(person, seat, rng, label)
        time = np.arange(0, int(PROBE_SECONDS * FRAME_RATE), 2) / FRAME_RATE
        degrees, wander = (0.0, _SWAY) if label == STILL else (_CIRCLE_DEGREES, _WOBBLE)
        poses = _circling(np.array(degrees), time / PROBE_SECONDS, rng) + _wander(time, wander, rng)
        poses += _draw_pose(_LOOSE_SEATING if label == LOOSE else _SEATING, rng)
        return Scene(RIGS[self.radio], surface, seat.distance, time, poses, drift, rng)

    def sitting(self, person: int) -> Iterator[tuple[Seat, Capture]]:
        """The paper's sitting: two still bursts at each distance and angle."""
        rng = self._rng(person, 1)
        look, drift = self.head(person).on_a_visit(rng), RIGS[self.radio].drift(rng)
        rng = self._rng(person, 1, 1)
        burst = np.arange(0, _BURST_FRAMES, 1 if self.bursts == "whole" else _THINNING) / FRAME_RATE
        time = np.r_[burst, _BURSTS_APART + burst]
        for seat in self.seats:
            surface, first = look.surface(np.radians(seat.degrees)), _draw_pose(_SEATING, rng)
            second = first + _draw_pose(_NEXT_BURST, rng)
            poses = np.vstack([pose + _wander(burst, _SWAY, rng) for pose in (first, second)])
            scene = Scene(RIGS[self.radio], surface, seat.distance, time, poses, drift, rng)
            yield seat, scene.record()

    def write(self, person: int, data: Path, force: bool = False) -> Path:
        """A folder of the person's takes. It depends only on the scenario and their number."""
        rig, subject, own = RIGS[self.radio], self.subject(person), self.seat(person)
        with writing(data / subject, force) as draft:
            for visit, label, seat, capture in self._takes(person):
                where = "" if seat == own else f"-{seat}"
                folder = draft / f"visit{visit}-{label}{where}"
                folder.mkdir(parents=True)
                hdf5.write(capture, folder / "capture.h5")
                info = TakeInfo(subject=subject, visit=str(visit), seat=str(seat), label=label)
                if label == ENROLMENT:
                    info.tx_antennas = list(map(tuple, rig.tx.round(6).tolist()))
                    info.rx_antennas = list(map(tuple, rig.rx.round(6).tolist()))
                info.write(folder)
        return data / subject

    def _takes(self, person: int) -> Iterator[tuple[int, str, Seat, Capture]]:
        own = self.seat(person)
        yield 1, ENROLMENT, own, self.enrolment(person)
        if self.bursts != "none":
            for seat, capture in self.sitting(person):
                yield 1, BURSTS, seat, capture
        returns = [(label, own) for label in [*[PROBE] * self.visits, LOOSE, STILL]]
        # They are the impostor of those who enrolled elsewhere, so they sit there too.
        returns += [(PROBE, seat) for seat in self.seats if seat != own]
        for visit, (label, seat) in enumerate(returns, 2):
            yield visit, label, seat, self.probe(person, visit, label, seat)
        if person // len(self.seats) % _ATTACKED == 0:
            for label in (PLATE, REPLICA):
                yield 2, label, own, self.probe(person, 2, label)

    def _rng(self, person: int, visit: int = 0, take: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, person, visit, take])

    def _sit(
        self, person: int, seat: Seat, rng: np.random.Generator, label: str = PROBE
    ) -> tuple[Surface, np.ndarray]:
        """What the radio faces on one visit, and how its elements have drifted."""
        look, drift = self.head(person).on_a_visit(rng), RIGS[self.radio].drift(rng)
        if label == PLATE:
            return plate(), drift
        yaw = np.radians(seat.degrees)
        return look.surface(yaw, PLASTIC) if label == REPLICA else look.surface(yaw), drift


def simulate(scenario: Scenario, data: Path, people: int, force: bool = False) -> Iterator[Path]:
    """Add people to the folder `data`, using every core, and yield each as they are finished."""
    if people < 1:
        raise EchoformError(f"cannot simulate {people} people", "Give one or more.")
    for person in range(people):
        check_simulated_folder(data / scenario.subject(person), _FILES, force, "people")
    return map_on_cores(lambda person: scenario.write(person, data, force), range(people))
