"""What limits the pose model: the table "Data, model or radio" of docs/benchmarks.md.

Usage: python benchmarks/pose_limits.py SCRATCH_FOLDER [--only ROW] [--times N]

Each row changes one thing. All have the same people, and are scored on the same simulated motion.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from echoform.learn.budget import Budget
from echoform.learn.takes import find_takes
from echoform.pose import PoseModel, Scenario, fast_training, features
from echoform.pose.evaluate import evaluate
from echoform.pose.examples import open_labels
from echoform.pose.metrics import Evaluator
from echoform.pose.network import Size
from echoform.pose.surface import surfaces_of
from echoform.pose.tables import percent
from echoform.pose.train import train
from echoform.sim.wifi_radio import Impairments, WifiRig

TRAINING = [((1, 1), 1, 100), ((1, 5), 2, 16)]  # people, seed, takes
TEST = [((1, 5), 9005, 21)]
STEPS, EVERY = 400, 10

_usual = WifiRig.standard()
_flawless = Impairments(snr_db=80, drift_db=0, drift_degrees=0, level=4000, full_scale=32767)
RIGS = {
    "usual": _usual,
    "flawless": replace(_usual, impairments=_flawless),
    "6x6": WifiRig.install(0, _usual.radio, _usual.subcarriers, 6, 6),
    "160MHz": WifiRig.install(
        0, replace(_usual.radio, bandwidth=160e6), 4 * _usual.subcarriers, 3, 3
    ),
}
ROWS = {  # the rig, the front end's components and the network's width
    "usual": ("usual", 28, 320),
    "larger": ("usual", 64, 640),
    "flawless": ("flawless", 28, 320),
    "6x6": ("6x6", 64, 320),
    "160MHz": ("160MHz", 64, 320),
}


def takes_of(scratch, rig, name, parts):
    data = scratch / rig / name
    for people, seed, takes in parts:
        scenario = Scenario(RIGS[rig], people, seed=seed)
        for index in range(takes):
            if not (data / scenario.name(index)).exists():
                scenario.write(index, data)
    return data


def scores_of(scratch, row, times):
    test = takes_of(scratch, ROWS[row][0] if row in ROWS else "usual", "test", TEST)
    if row == "truth":
        evaluator = Evaluator(partial(surfaces_of, margin=PoseModel().settings.margin))
        for take in find_takes(test):
            labels = open_labels(take.labels_path)
            labels = labels.only(np.arange(0, len(labels.time), EVERY))
            evaluator.add(labels, labels.people)
        return evaluator.scores(), None
    path = None if row == "bundled" else scratch / f"{row}-{times}.safetensors"
    if path and not path.exists():
        rig, features.COMPONENTS, width = ROWS[row]
        fast_training.Size = partial(Size, width=width)
        parts = [(people, seed, times * takes) for people, seed, takes in TRAINING]
        data = takes_of(scratch, rig, f"training-{times}", parts)
        train(data, path, Budget(steps=times * STEPS))
    evaluation = evaluate(test, PoseModel(path), every=EVERY)
    return evaluation.scores, evaluation.best_control


def main():
    rows = [*ROWS, "bundled", "truth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--only", choices=rows, action="append")
    parser.add_argument("--times", type=int, default=1, help="as many takes and steps")
    arguments = parser.parse_args()
    print("| | Box AP | Best control | dpAP GPS |")
    for row in arguments.only or rows:
        scores, control = scores_of(arguments.scratch, row, arguments.times)
        cells = map(percent, (scores["box_ap"], control, scores["dp_ap_gps"]))
        print("|", " | ".join([row, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
