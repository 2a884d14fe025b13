"""Simulated scenes: someone holds a hand shape in front of the radar, or does not."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from echoform.capture import FmcwCapture
from echoform.errors import EchoformError
from echoform.hands.classes import NO_HAND
from echoform.hands.echoes import Echo, Limb, body_beats, chirps_of, upper_body
from echoform.sim.body import Body
from echoform.sim.fmcw_board import Board
from echoform.sim.hand import JOINT_ANGLES, SHAPES, Hand
from echoform.sim.relief import Surface
from echoform.threads import one_blas_thread

LABELS = (*SHAPES, NO_HAND)
SCENES_A_PERSON = 4 * len(LABELS)
SECONDS = 1.5
_NEAREST, _FARTHEST, _WIDEST = 0.2, 0.95, np.radians(17)
_SIZE_SPREAD = 0.12
_HABIT, _JOINT_SPREAD, _TILT_SPREAD = 4.0, 7.0, 12.0  # degrees; the habit is part of the 7
_DRIFT, _TURNING = 0.01, np.radians(7.0)  # mean speeds, a second
_DRIFT_MEMORY = 0.3  # s, after which the direction has changed
_EMPTY_SHARE = 0.25  # of the scenes without a hand
_ROOM_ECHOES = 30


@dataclass(frozen=True)
class Person:
    name: str
    body: Body
    hand: Hand
    habit: np.ndarray  # degrees by which this person bends each joint, in every shape
    receiver_errors: np.ndarray  # of their board

    @cached_property
    def surface(self) -> Surface:
        return upper_body(self.body)


@dataclass(frozen=True)
class Scene:
    capture: FmcwCapture
    label: str
    subject: str
    distance: float | None  # m, to the palm
    limb: tuple[np.ndarray, np.ndarray] | None  # vertices and faces, as the radar sees them


def _wander(rng: np.random.Generator, time: np.ndarray, speed: float) -> tuple[np.ndarray, ...]:
    """Offsets from the mean place, and velocities, each [frame, 3]."""
    step = time[1] if len(time) > 1 else 0.0
    kept = np.exp(-step / _DRIFT_MEMORY)
    kicks = rng.normal(0, speed * np.sqrt(np.pi / 8), (len(time), 3))
    kicks[1:] *= np.sqrt(1 - kept**2)
    velocity = lfilter([1], [1, -kept], kicks, axis=0)
    offsets = step * (velocity.cumsum(0) - velocity / 2)
    return offsets - offsets.mean(0), velocity


@dataclass(frozen=True)
class Scenario:
    """The defaults are the benchmark."""

    board: Board = field(default_factory=Board.standard)
    seed: int = 0

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise EchoformError(f"the seed is {self.seed}", "Give zero or more.")

    @cached_property
    def time(self) -> np.ndarray:
        period = self.board.radio.frame_period or SECONDS
        return np.arange(max(int(SECONDS / period + 1e-6), 1)) * period

    def subject(self, person: int) -> str:
        return f"seed{self.seed}-person{person:04d}"

    def person(self, number: int) -> Person:
        rng = np.random.default_rng([self.seed, number])
        body = Body.random(rng, fingers=True)
        hand = Hand(body, 1 + rng.uniform(-_SIZE_SPREAD, _SIZE_SPREAD))
        habit = rng.normal(0, _HABIT, JOINT_ANGLES)
        return Person(self.subject(number), body, hand, habit, self.board.receiver_errors(rng))

    def scenes(self, number: int, count: int = SCENES_A_PERSON) -> Iterator[Scene]:
        """One person's scenes. The labels take turns, and each scene has its own seed."""
        person = self.person(number)
        for index in range(count):
            rng = np.random.default_rng([self.seed, number, index + 1])
            yield self.scene(person, LABELS[index % len(LABELS)], rng)

    @one_blas_thread()
    def scene(self, person: Person, label: str, rng: np.random.Generator) -> Scene:
        distance = rng.uniform(_NEAREST, min(_FARTHEST, 0.85 * self.board.farthest))
        off_axis, around = _WIDEST * np.sqrt(rng.random()), rng.uniform(0, 2 * np.pi)
        sight = Rotation.from_rotvec(off_axis * np.array([np.cos(around), 0, np.sin(around)]))
        side = int(rng.choice([-1, 1]))  # 1 for a right hand
        # The person stands in the same places whether or not a hand is held up.
        behind = rng.uniform([0.05, 0.15, 0.0], [0.3, 0.45, 0.25]) * [side, 1, 1]
        body = self._body_echo(person, sight.apply([0, distance, 0]) + behind, rng)
        echoes, limb = [body], None
        if label != NO_HAND:
            hand, limb = self._hand_echo(person, label, side, sight.as_matrix(), distance, rng)
            echoes.append(hand)
        elif rng.random() < _EMPTY_SHARE:
            echoes = [Echo(np.zeros_like(body.beats), body.speed)]
        moving = chirps_of(echoes, person.receiver_errors, self.board)
        room = self._room(rng) * person.receiver_errors[:, None]
        capture = self.board.digitise(moving, room, rng)
        return Scene(capture, label, person.name, distance if limb else None, limb)

    def _hand_echo(
        self,
        person: Person,
        shape: str,
        side: int,
        sight: np.ndarray,
        distance: float,
        rng: np.random.Generator,
    ) -> tuple[Echo, tuple[np.ndarray, np.ndarray]]:
        """`sight` turns +y towards the hand, whose palm faces the radar on average."""
        angles = person.habit + rng.normal(0, np.sqrt(_JOINT_SPREAD**2 - _HABIT**2), JOINT_ANGLES)
        back, sideways = np.radians([rng.uniform(10, 50), rng.normal(0, 10)])
        elbow = np.array([np.sin(sideways), np.sin(back), -np.cos(back)])
        mesh = person.hand.pose(shape, angles, elbow)
        tilt = Rotation.from_rotvec(rng.normal(0, _TILT_SPREAD, 3), degrees=True).as_matrix()
        tilt = tilt * [side, 1, 1]
        vertices, faces = mesh.vertices @ tilt.T.astype(np.float32), mesh.faces[:, ::side]
        limb = Limb.seen(vertices, faces, tilt @ mesh.wrist, tilt @ mesh.forearm, distance)
        shifts, velocity = _wander(rng, self.time, _DRIFT)
        turns = Rotation.from_rotvec(_wander(rng, self.time, _TURNING)[0]).as_matrix()
        antennas = self.board.antennas @ sight - [0, distance, 0]
        beats = limb.beats(turns, shifts, antennas, self.board) * self.board.pattern(sight[:, 1])
        return Echo(beats, velocity[:, 1]), (vertices, faces)

    def _body_echo(self, person: Person, nose: np.ndarray, rng: np.random.Generator) -> Echo:
        turn = Rotation.from_rotvec(rng.normal(0, [5, 3, 12]), degrees=True).as_matrix()
        sway, velocity = _wander(rng, self.time, _DRIFT / 2)
        breath = 2e-3 * np.sin(2 * np.pi * (rng.uniform(0.2, 0.35) * self.time + rng.random()))
        recession = np.c_[sway[:, 0] + sway[:, 1] / 2, sway[:, 0] + breath, sway[:, 2] / 2]
        return Echo(body_beats(person.surface, turn, nose, recession, self.board), velocity[:, 0])

    def _room(self, rng: np.random.Generator) -> np.ndarray:
        points = rng.uniform([-2, 1.0, -1], [2, 3.5, 1.5], (_ROOM_ECHOES, 3)).T
        return self.board.reflectors(points, 10 ** rng.uniform(-2.5, 0, _ROOM_ECHOES))
