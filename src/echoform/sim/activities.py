"""What people do without leaving their place, as randomised key postures."""

from collections.abc import Callable

import numpy as np

from echoform.sim.posture import posture
from echoform.sim.skeleton import SIDES

Keys = list[tuple[float, np.ndarray]]  # seconds to get there, and the posture
Rng = np.random.Generator


def relaxed(rng: Rng) -> np.ndarray:
    """One person's way of standing."""
    u = rng.uniform
    return posture(
        bend=u(-3, 8),
        nod=u(-5, 10),
        spread=u(7, 14),
        roll=u(-25, 0),
        elbow=u(8, 25),
        straddle=u(0, 4),
        hip=2,
        knee=u(2, 6),
    )


def _arms(base: np.ndarray, rng: Rng) -> np.ndarray:
    """Hanging, folded, on the hips, or holding something."""
    u = rng.uniform
    choices: list[dict[str, float]] = [
        {},
        {},
        {"raise": u(10, 25), "roll": u(-75, -60), "elbow": u(70, 95)},
        {"raise": u(-30, -15), "spread": u(30, 45), "roll": u(-70, -55), "elbow": u(65, 85)},
        {f"{rng.choice(SIDES)}_elbow": u(60, 110), "nod": u(10, 35)},
    ]
    return posture(base, **choices[rng.integers(len(choices))])


def _crouch(rest: np.ndarray, rng: Rng, depth: float = 1.0) -> np.ndarray:
    lean, shin, thigh = depth * np.array([rng.uniform(20, 40), 32, rng.uniform(80, 95)])
    return posture(
        rest,
        lean=lean,
        hip=lean + thigh,
        knee=thigh + shin,
        ankle=shin,
        bend=15 * depth,
        straddle=rng.uniform(3, 16),
        elbow=rng.uniform(0, 60),
        **{"raise": rng.uniform(25, 100)},
    )


def stand(rest: np.ndarray, rng: Rng) -> Keys:
    u, keys = rng.uniform, []
    for _ in range(rng.integers(1, 3)):
        glance = posture(_arms(rest, rng), look=u(-45, 45), twist=u(-15, 15), sway=u(-4, 4))
        keys += [(u(0.6, 1.2), glance), (u(0.5, 2.5), glance)]
    return [*keys, (u(0.6, 1.0), rest)]


def sit(rest: np.ndarray, rng: Rng) -> Keys:
    u = rng.uniform
    thigh, lean, lowering = u(78, 90), u(-18, 5), _crouch(rest, rng, 0.7)
    seated = posture(
        rest,
        lean=lean,
        hip=thigh + lean,
        knee=thigh + u(-25, 15),
        bend=u(5, 30),
        straddle=u(2, 16),
        elbow=u(25, 55),
        **{"raise": u(10, 35)},
    )
    shifted = posture(_arms(seated, rng), look=u(-40, 40), bend=u(5, 35))
    return [
        (u(0.7, 1.1), lowering),
        (u(0.6, 0.9), seated),
        (u(1, 3), seated),
        (u(0.7, 1.5), shifted),
        (u(0.5, 3), shifted),
        (u(0.6, 0.9), lowering),
        (u(0.7, 1.0), rest),
    ]


def bend(rest: np.ndarray, rng: Rng) -> Keys:
    u = rng.uniform
    lean, spine, knee = u(25, 65), u(15, 45), u(5, 45)
    bent = posture(
        rest,
        lean=lean,
        bend=spine,
        hip=lean + 0.7 * knee + 6,
        knee=knee,
        twist=u(-15, 15),
        left_raise=(lean + spine) * u(0.6, 1.1),
        right_raise=(lean + spine) * u(0.6, 1.1),
    )
    return [(u(0.9, 1.6), bent), (u(0.3, 2.0), bent), (u(0.9, 1.6), rest)]


def reach(rest: np.ndarray, rng: Rng) -> Keys:
    u, keys = rng.uniform, []
    for _ in range(rng.integers(1, 3)):
        arm = ["left_", "right_", ""][rng.integers(3)]
        ahead, aside = (u(60, 165), u(5, 35)) if rng.random() < 0.6 else (u(0, 30), u(60, 150))
        lean = u(0, 12)
        aim = {f"{arm}raise": ahead, f"{arm}spread": aside, f"{arm}elbow": u(3, 25)}
        stretched = posture(rest, lean=lean, hip=lean, twist=u(-20, 20), **aim)
        keys += [(u(0.7, 1.3), stretched), (u(0.3, 1.5), stretched)]
    return [*keys, (u(0.7, 1.3), rest)]


def wave(rest: np.ndarray, rng: Rng) -> Keys:
    u, side = rng.uniform, rng.choice(SIDES)
    lift = {"raise": u(5, 35), "spread": u(55, 110), "roll": u(65, 90), "elbow": u(50, 75)}
    raised = posture(rest, **{f"{side}_{name}": value for name, value in lift.items()})
    swing, beat = posture(**{f"{side}_elbow": u(18, 35)}), u(0.22, 0.42)
    beats = [(beat, raised + (-1) ** n * swing) for n in range(rng.integers(4, 11))]
    return [(u(0.6, 1.0), raised), *beats, (u(0.7, 1.1), rest)]


def squat(rest: np.ndarray, rng: Rng) -> Keys:
    u, keys = rng.uniform, []
    for _ in range(rng.integers(1, 3)):
        low = _crouch(rest, rng, u(0.7, 1.15))
        keys += [(u(0.8, 1.4), low), (u(0.1, 1.5), low), (u(0.8, 1.4), rest)]
    return keys


def _on_back(rest: np.ndarray, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Sitting on the floor, and lying flat."""
    u = rng.uniform
    sitting = posture(rest, lean=-30, hip=100, knee=100, bend=30, **{"raise": -25})
    hip = u(0, 35)
    flat = posture(
        rest,
        lean=-90,
        hip=hip,
        knee=2 * hip,
        bend=0,
        straddle=u(2, 12),
        ankle=-20,
        left_spread=u(10, 70),
        right_spread=u(10, 70),
        look=u(-30, 30),
    )
    return sitting, flat


def _get_up(halfway: np.ndarray, rest: np.ndarray, rng: Rng) -> Keys:
    u = rng.uniform
    return [(u(1.0, 1.5), halfway), (u(0.9, 1.3), _crouch(rest, rng, 1.2)), (u(0.9, 1.3), rest)]


def lie(rest: np.ndarray, rng: Rng) -> Keys:
    u = rng.uniform
    sitting, flat = _on_back(rest, rng)
    down = [(u(0.9, 1.3), _crouch(rest, rng, 1.2)), (u(0.8, 1.2), sitting), (u(1.0, 1.5), flat)]
    return [*down, (u(2, 6), flat), *_get_up(sitting, rest, rng)]


def fall(rest: np.ndarray, rng: Rng) -> Keys:
    u = rng.uniform
    halfway, flat = _on_back(rest, rng)
    if rng.random() < 0.5:
        halfway = posture(rest, lean=80, hip=85, knee=95, ankle=-40, **{"raise": 85})
        flat = posture(
            rest,
            lean=89,
            hip=0,
            knee=u(0, 15),
            bend=0,
            ankle=-60,
            look=u(-60, 60),
            roll=80,
            left_spread=u(15, 120),
            right_spread=u(15, 120),
            elbow=u(0, 60),
        )
    buckling = _crouch(rest, rng, 0.35)
    return [
        (u(0.2, 0.35), buckling),
        (u(0.6, 0.85), flat),
        (u(1.5, 4), flat),
        *_get_up(halfway, rest, rng),
    ]


# Each activity with its odds of being chosen.
IN_PLACE: dict[str, tuple[Callable[[np.ndarray, Rng], Keys], float]] = {
    "stand": (stand, 4),
    "sit": (sit, 1.5),
    "bend": (bend, 2),
    "reach": (reach, 2),
    "wave": (wave, 2),
    "squat": (squat, 1.2),
    "lie": (lie, 0.7),
    "fall": (fall, 0.7),
}
