"""What several people cost the bundled model: the table "Several people" of docs/benchmarks.md.

Usage: python benchmarks/pose_separation.py

The simulator can record each person of a take alone, and knows where they stand. No radio can.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from echoform.dsp.rig import Rig
from echoform.pose import PoseModel, Scenario
from echoform.pose.features import FRAME_RATE, Frames
from echoform.pose.labels import People
from echoform.pose.metrics import Evaluator
from echoform.pose.surface import surfaces_of
from echoform.pose.tables import percent

LEARNING, LEARNING_TAKES = Scenario(seed=3), 200
TEST, TEST_TAKES, EVERY = Scenario(people=(1, 5), seed=9005), 21, 10
FRAMES, CELL = 595, 0.25  # of a take; metres
MODEL = PoseModel()


def looks_of(scenario, actors, rng):
    """complex [frame, look, component]"""
    frames = MODEL.signal(Rig.of(scenario.record(actors, rng))).frames
    return frames.looks[:FRAMES].view(np.complex64)


def places_of(actor):
    return actor.at(np.arange(FRAMES) / FRAME_RATE).position[:, :2]


def power_of(looks):
    return np.mean(abs(looks) ** 2, -1, keepdims=True)


def echoes_by_place():
    """Cells of the floor, and the covariance of one person's components in each, at unit power."""
    looks, places = [], []
    for actors, rng in map(LEARNING.cast, range(LEARNING_TAKES)):
        looks += [looks_of(LEARNING, actors, rng)] if actors else []
        places += map(places_of, actors)
    looks, cells = np.concatenate(looks), np.rint(np.concatenate(places) / CELL)
    looks /= (power_of(looks) + 1e-12) ** 0.35  # so that a few strong frames do not decide
    known, counts = np.unique(cells, axis=0, return_counts=True)
    known, covariances = known[counts >= 100], []
    for cell in known:
        own = looks[(cells == cell).all(1)].transpose(1, 2, 0)
        covariance = own @ own.conj().swapaxes(1, 2)
        covariances.append(covariance / covariance.diagonal(0, 1, 2).real.mean(1)[:, None, None])
    return CELL * known, np.array(covariances)


def wiener_filtered(alone, actors, cells, covariances):
    """The best linear estimate of each person's looks from their sum, given places and powers."""
    expected = [
        covariances[np.linalg.norm(places_of(actor)[:, None] - cells, axis=-1).argmin(1)]
        * power_of(looks)[..., None]
        for looks, actor in zip(alone, actors, strict=True)
    ]
    total = sum(expected) + 1e-6 * np.eye(covariances.shape[-1])
    shares = np.linalg.solve(total, sum(alone)[..., None])
    return [(own @ shares)[..., 0] for own in expected]


def found_in(signals):
    found = People.join(
        [
            MODEL.detect(Frames(looks.astype(np.complex64).view(np.float32), np.ones(FRAMES, bool)))
            for looks in signals
        ]
    )
    return found[np.argsort(found.frame, kind="stable")]


def main():
    cells, covariances = echoes_by_place()
    shares = np.linalg.eigvalsh(covariances)[..., ::-1].cumsum(-1) / covariances.shape[-1]
    filled = np.median((shares < 0.9).sum(-1) + 1)
    print(f"Components that hold 90% of the echoes from one cell: {filled:g} of {shares.shape[-1]}")

    evaluators, frames = {}, np.arange(0, FRAMES, EVERY)
    for actors, rng in map(TEST.cast, range(TEST_TAKES)):
        scene, together = TEST.film(actors), looks_of(TEST, actors, rng)
        labels = scene.labels(scene.annotate()).only(frames)
        labels = replace(labels, dense=list(map(labels.dense, range(len(frames)))).__getitem__)
        alone = [looks_of(TEST, [actor], rng) for actor in actors]
        signals = {
            "As recorded": [together],
            "Added up": [sum(alone)] if actors else [together],
            "Filtered": wiener_filtered(alone, actors, cells, covariances)
            if actors
            else [together],
            "Each alone": alone or [together],
        }
        for row, own in signals.items():
            new = Evaluator(partial(surfaces_of, margin=MODEL.settings.margin))
            evaluators.setdefault(row, new).add(labels, found_in(own).rearranged(frames))
    print("| | Box AP | dpAP GPS |")
    for row, evaluator in evaluators.items():
        scores = evaluator.scores()
        print(f"| {row} | {percent(scores['box_ap'])} | {percent(scores['dp_ap_gps'])} |")


if __name__ == "__main__":
    main()
