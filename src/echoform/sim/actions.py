"""Pieces of one person's motion. Each starts and ends standing, so any two join smoothly."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d, minimum_filter1d
from scipy.spatial.transform import Rotation

from echoform.sim import activities
from echoform.sim.body import Body
from echoform.sim.posture import ANGLE, ANGLES, orientations, posture, reach_ahead
from echoform.sim.skeleton import SIDES, Poses

RATE = 50.0  # poses a second
_FIDGET_DEGREES = posture(
    lean=0.6,
    tilt=0.5,
    bend=1.2,
    sway=1,
    twist=2,
    nod=3,
    look=5,
    spread=1.5,
    roll=4,
    elbow=4,
    hip=0.6,
    knee=0.8,
    **{"raise": 2.5},
)


@dataclass(frozen=True)
class Stance:
    place: np.ndarray  # [2] on the floor
    heading: float  # radians about Z; zero faces -Y


@dataclass(frozen=True)
class Action:
    name: str
    footprint: np.ndarray  # [frame, 3, 2]: feet, pelvis and head seen from above
    end: Stance
    # Most proposals are turned down for their footprint, so poses are made on demand.
    # Their height is the clearance above the floor.
    poses: Callable[[], Poses]


def _ahead(heading: np.ndarray | float) -> np.ndarray:
    return np.stack([np.sin(heading), -np.cos(heading)], axis=-1)


def _wrapped(angle: float) -> float:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def _eased(seconds: float) -> np.ndarray:
    """A minimum-jerk rise from zero to one, as limbs move."""
    t = np.linspace(0, 1, max(round(seconds * RATE), 1) + 1)[1:]
    return t**3 * (10 - 15 * t + 6 * t**2)


class Performer:
    """One person with their own posture, pace and gait."""

    def __init__(self, body: Body, rng: np.random.Generator):
        self.rng, self.leg_length = rng, body.leg_length
        self.rest = activities.relaxed(rng)
        self.pace = rng.uniform(0.6, 1.3)  # m/s
        self.cadence = rng.uniform(0.9, 1.1)
        self.arm_swing = rng.uniform(0.3, 1.1)
        self.breaths = rng.uniform(0.2, 0.33)  # a second

    def in_place(self, name: str, stance: Stance) -> Action:
        return self._keyed(name, stance, activities.IN_PLACE[name][0](self.rest, self.rng))

    def wait(self, stance: Stance, seconds: float) -> Action:
        return self._keyed("stand", stance, [(seconds, self.rest)])

    def turn(self, stance: Stance, heading: float) -> Action:
        headings = self._pivot(stance.heading, heading)
        return self._stepping("turn", np.tile(stance.place, (len(headings), 1)), headings)

    def walk(self, stance: Stance, waypoints: np.ndarray) -> Action:
        """Turn towards a smooth path through the waypoints and follow it, slowing in bends."""
        points = np.vstack([stance.place, waypoints])
        knots = np.r_[0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1) + 1e-3)]
        path = CubicSpline(knots, points, bc_type="natural")(np.linspace(0, knots[-1], 200))
        steps = np.gradient(path, axis=0)
        lengths = np.linalg.norm(steps, axis=1)
        headings = np.unwrap(np.arctan2(steps[:, 0], -steps[:, 1]))
        along = np.cumsum(lengths)
        speed = np.minimum.reduce(
            [
                np.full(len(path), self.pace * self.rng.uniform(0.85, 1.15)),
                np.sqrt(2 * 1.2 * np.minimum(along, along[-1] - along + lengths)),  # 1.2 m/s^2
                2.2 * lengths / (abs(np.gradient(headings)) + 1e-9),  # 2.2 rad/s
            ]
        )
        times = np.cumsum(lengths / np.maximum(minimum_filter1d(speed, 5), 0.02))
        clock = np.arange(0, times[-1] + 0.4, 1 / RATE)
        pivot = self._pivot(stance.heading, headings[0])
        headings = np.r_[pivot, np.interp(clock, times, headings - headings[0] + pivot[-1])]
        clock = np.r_[np.zeros(len(pivot)), clock]
        track = np.stack([np.interp(clock, times, axis) for axis in path.T], axis=1)
        smooth = gaussian_filter1d(np.c_[track, headings], 0.1 * RATE, axis=0, mode="nearest")
        return self._stepping("walk", smooth[:, :2], smooth[:, 2])

    def replay(self, clip: Poses, stance: Stance) -> Action:
        """Perform a clip, given in leg lengths at RATE, in a random direction."""
        spin = Rotation.from_euler("z", self.rng.uniform(-np.pi, np.pi))
        start = clip.position[0] * [1, 1, 0]
        position = spin.apply(self.leg_length * (clip.position - start)) + np.r_[stance.place, 0]
        hips = (spin * Rotation.from_quat(clip.quaternions[[0, -1], 0])).apply([1, 0, 0])
        first, last = np.arctan2(hips[:, 1], hips[:, 0])
        pivot, blend = self.turn(stance, first), _eased(0.6)
        frames = np.r_[blend, np.arange(2, len(clip) + 1), len(clip) + blend]
        position = np.vstack([position[0] * [1, 1, 0], position, position[-1] * [1, 1, 0]])

        def poses() -> Poses:
            spun = (spin * Rotation.from_quat(clip.quaternions.reshape(-1, 4))).as_quat()
            standing = orientations(np.array([self.rest] * 2), np.array([first, last]))
            joined = [standing[:1], spun.reshape(clip.quaternions.shape), standing[1:]]
            played = Poses(position, np.concatenate(joined)).interpolate(frames)
            return Poses.join([pivot.poses(), played])

        track = position[frames.astype(int), None, :2].repeat(3, axis=1)
        return Action(
            "clip", np.vstack([pivot.footprint, track]), Stance(track[-1, 0], last), poses
        )

    def _pivot(self, start: float, end: float) -> np.ndarray:
        turn = _wrapped(end - start)
        return start + turn * _eased(0.3 + abs(turn) / self.rng.uniform(2.0, 3.2))

    def _keyed(self, name: str, stance: Stance, keys: activities.Keys) -> Action:
        starts = [self.rest, *(target for _, target in keys[:-1])]
        angles = np.vstack(
            [
                start + np.outer(_eased(seconds), target - start)
                for start, (seconds, target) in zip(starts, keys, strict=True)
            ]
        )
        # The feet stay where they are.
        offsets = reach_ahead(angles, self.leg_length) - reach_ahead(
            self.rest[None], self.leg_length
        )
        offsets = np.c_[np.zeros(len(angles)), offsets]
        footprint = stance.place + offsets[..., None] * _ahead(stance.heading)
        headings = np.full(len(angles), stance.heading)
        return Action(
            name, footprint, stance, lambda: self._alive(footprint[:, 1], headings, angles)
        )

    def _stepping(self, name: str, track: np.ndarray, headings: np.ndarray) -> Action:
        def poses() -> Poses:
            return self._alive(track, headings, self.rest + self._gait(track, headings))

        return Action(
            name, track[:, None].repeat(3, axis=1), Stance(track[-1], headings[-1]), poses
        )

    def _gait(self, track: np.ndarray, headings: np.ndarray) -> np.ndarray:
        speed = np.linalg.norm(np.gradient(track, axis=0), axis=1) * RATE
        effort = np.tanh(speed / 0.5 + abs(np.gradient(headings)) * RATE / 5) * _taper(len(track))
        strides = self.cadence * (0.62 + 0.26 * speed)  # a second
        phase = 2 * np.pi * np.cumsum(strides) / RATE + np.pi * self.rng.integers(2)
        # The legs open just enough for the step that this speed and cadence need.
        opening = np.degrees(np.arcsin(np.minimum(speed / (4 * strides * self.leg_length), 0.6)))
        angles = np.zeros((len(track), len(ANGLES)))
        for side, leg in zip(SIDES, (phase, phase + np.pi), strict=True):
            swing = effort * ((1 + np.cos(leg + 0.6)) / 2) ** 3
            angles[:, ANGLE[f"{side}_hip"]] = opening * np.sin(leg) + 4 * effort + 20 * swing
            angles[:, ANGLE[f"{side}_knee"]] = 5 * effort + 55 * swing
            angles[:, ANGLE[f"{side}_ankle"]] = -0.3 * opening * np.sin(leg)
            angles[:, ANGLE[f"{side}_raise"]] = -self.arm_swing * opening * np.sin(leg)
            angles[:, ANGLE[f"{side}_elbow"]] = self.arm_swing * opening * (0.5 - np.sin(leg) / 2)
        angles[:, ANGLE["twist"]] = 0.3 * opening * np.sin(phase)
        angles[:, ANGLE["sway"]] = 2 * effort * np.cos(phase)
        angles[:, ANGLE["bend"]] = 3 * speed
        return angles

    def _alive(self, track: np.ndarray, headings: np.ndarray, angles: np.ndarray) -> Poses:
        """Add the breathing, sway and fidgeting of someone who is alive."""
        count, width = len(track), 0.5 * RATE
        noise = self.rng.standard_normal((count, len(ANGLES) + 2))
        noise = gaussian_filter1d(noise, width, axis=0, truncate=3) * np.sqrt(3.54 * width)
        breath = np.sin(2 * np.pi * (self.breaths * np.arange(count) / RATE + self.rng.random()))
        taper = _taper(count)[:, None]
        angles = angles + taper * (
            noise[:, 2:] * _FIDGET_DEGREES + np.outer(breath, posture(bend=0.8))
        )
        position = np.c_[track + 0.004 * taper * noise[:, :2], np.zeros(count)]
        return Poses(position, orientations(angles, headings))


def _taper(count: int) -> np.ndarray:
    edge = np.minimum(np.arange(count), np.arange(count)[::-1]) / (0.4 * RATE)
    return np.sin(np.pi / 2 * np.minimum(edge, 1)) ** 2
