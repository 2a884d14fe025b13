"""Who does what and where, so that people share a floor without walking through each other."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from echoform.sim.actions import RATE, Action, Performer, Stance
from echoform.sim.activities import IN_PLACE
from echoform.sim.body import Body
from echoform.sim.room import Room
from echoform.sim.skeleton import Poses

ACTIVITIES = ("walk", "turn", *IN_PLACE, "clip")
PERSONAL_SPACE = 0.5  # metres between two people's feet, hips or heads
Visit = Literal["stay", "arrive", "leave"]

_ODDS = np.array([odds for _, odds in IN_PLACE.values()])


@dataclass(frozen=True)
class Actor:
    body: Body
    poses: Poses  # RATE a second, from time zero
    activity: np.ndarray  # [frame], index into ACTIVITIES

    def at(self, times: np.ndarray) -> Poses:
        return self.poses.interpolate(times * RATE)


@dataclass
class _Plan:
    performer: Performer
    stance: Stance
    outside: Stance  # this person's place beyond the door
    actions: list[Action] = field(default_factory=list)
    footprint: np.ndarray = field(default_factory=lambda: np.empty((0, 3, 2)))

    def __len__(self) -> int:
        return len(self.footprint)

    def add(self, action: Action) -> None:
        self.actions.append(action)
        self.footprint = np.vstack([self.footprint, action.footprint])
        self.stance = action.end

    def clearance(self, action: Action, others: list[_Plan]) -> float:
        """The closest that anyone comes, if all stay put once their plans run out."""
        closest = np.inf
        for other in others:
            frames = np.arange(0, max(len(action.footprint), len(other) - len(self)) + 5, 5)
            mine = action.footprint.take(frames, axis=0, mode="clip")
            theirs = other.footprint.take(frames + len(self), axis=0, mode="clip")
            gaps = np.linalg.norm(mine[:, :, None] - theirs[:, None], axis=-1)
            closest = min(closest, gaps.min())
        return closest


def choreograph(
    room: Room,
    count: int,
    seconds: float,
    rng: np.random.Generator,
    visit: Visit = "stay",
    clips: Sequence[Poses] = (),
) -> list[Actor]:
    """People who roam the room. Who arrives or leaves is gone for about a third of the time."""
    # Unless they arrive, people are already in the middle of something at time zero.
    lead_in = 0 if visit == "arrive" else round(rng.uniform(3, 9) * RATE)
    frames = lead_in + int(np.ceil(seconds * RATE)) + 2
    leave_at = lead_in + (2 / 3 * seconds - 8 - 1.7 * count) * RATE if visit == "leave" else np.inf
    bodies = [Body.random(rng) for _ in range(count)]
    plans: list[_Plan] = []
    for index, (body, place) in enumerate(zip(bodies, _spread_out(room, count, rng), strict=True)):
        outside = Stance(room.beyond_door(index), -np.pi / 2)
        stance = outside if visit == "arrive" else Stance(place, rng.uniform(-np.pi, np.pi))
        plans.append(_Plan(Performer(body, rng), stance, outside))
        delay = seconds / 3 - 1.5 + index if visit == "arrive" else 0
        plans[-1].add(plans[-1].performer.wait(stance, delay))

    while plans and len(plan := min(plans, key=len)) < frames:
        others = [other for other in plans if other is not plan]
        for _ in range(12):
            action = _propose(plan, room, len(plan) >= leave_at, clips)
            if action and plan.clearance(action, others) >= PERSONAL_SPACE:
                break
        else:
            action = plan.performer.wait(plan.stance, rng.uniform(0.5, 1.5))
        plan.add(action)

    actors = []
    for body, plan in zip(bodies, plans, strict=True):
        poses = Poses.join([action.poses() for action in plan.actions])[lead_in:frames]
        activity = np.repeat(
            [ACTIVITIES.index(action.name) for action in plan.actions],
            [len(action.footprint) for action in plan.actions],
        )
        actors.append(Actor(body, body.on_floor(poses), activity[lead_in:frames]))
    return actors


def _spread_out(room: Room, count: int, rng: np.random.Generator) -> np.ndarray:
    while True:
        places = rng.uniform(*room.roaming, (count, 2))
        gaps = np.linalg.norm(places[:, None] - places, axis=-1) + np.eye(count)
        if (gaps > 1.4 * PERSONAL_SPACE).all():
            return places


def _propose(plan: _Plan, room: Room, leaving: bool, clips: Sequence[Poses]) -> Action | None:
    performer, stance, rng = plan.performer, plan.stance, plan.performer.rng
    is_outside = stance.place[0] > room.size[0]
    if leaving and is_outside:
        return performer.wait(stance, 5.0)
    if leaving or is_outside:
        goal = plan.outside.place if leaving else rng.uniform(*room.roaming)
        return performer.walk(stance, np.array([room.door, goal]))

    chance, last = rng.random(), plan.actions[-1].name
    if clips:
        action = performer.replay(clips[int(rng.integers(len(clips)))], stance)
    elif chance < (0.25 if last == "walk" else 0.75):
        waypoints = rng.uniform(*room.roaming, (rng.integers(1, 5), 2))
        legs = np.linalg.norm(np.diff(np.vstack([stance.place, waypoints]), axis=0), axis=1)
        if legs.min() < 0.6:
            return None
        action = performer.walk(stance, waypoints)
    elif rng.random() < 0.15:
        action = performer.turn(stance, rng.uniform(-np.pi, np.pi))
    else:
        action = performer.in_place(str(rng.choice(list(IN_PLACE), p=_ODDS / _ODDS.sum())), stance)
    pelvis, (low, high) = action.footprint[:, 1], room.roaming
    return action if ((pelvis > low - 0.2) & (pelvis < high + 0.2)).all() else None
