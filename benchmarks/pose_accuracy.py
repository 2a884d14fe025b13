"""The pose accuracy table of docs/benchmarks.md, on simulated takes.

Usage: python benchmarks/pose_accuracy.py SCRATCH_FOLDER [--model MODEL] [--motion BVH_FOLDER]

Seeds from 9000 up are kept for reported results: nothing is trained or chosen on them.
"""

import argparse
from pathlib import Path

from echoform.pose import PoseModel, Scenario
from echoform.pose.evaluate import evaluate
from echoform.pose.simulate import simulate
from echoform.pose.tables import as_table, heading
from echoform.sim.bvh import read_clips

SETS = {  # people, seed, takes of 30 s
    "one": ((1, 1), 9000, 60),
    "one-to-three": ((1, 3), 9001, 60),
    "four": ((4, 4), 9002, 20),
    "five": ((5, 5), 9003, 20),
    "clips": ((1, 1), 9004, 20),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--motion", type=Path)
    parser.add_argument("--only", choices=SETS, action="append")
    parser.add_argument("--kappa", choices=["0.255", "part"], default="0.255")
    parser.add_argument("--margin", type=float, help="metres, instead of the model's")
    arguments = parser.parse_args()
    model = PoseModel(arguments.model)
    if arguments.margin is not None:
        model.settings.margin = arguments.margin
    for name in arguments.only or [name for name in SETS if name != "clips" or arguments.motion]:
        (people, seed, takes), data = SETS[name], arguments.scratch / name
        if len(list(data.glob("room*"))) < takes:
            clips = read_clips(arguments.motion) if name == "clips" else ()
            list(simulate(Scenario(people=people, seed=seed, clips=clips), data, takes, force=True))
        evaluation = evaluate(data, model, kappa=arguments.kappa)
        table = as_table(evaluation)
        print(f"\n{name}: {heading(evaluation)}", *evaluation.notes, sep="\n")
        for row in (table.header, *table.rows):
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
