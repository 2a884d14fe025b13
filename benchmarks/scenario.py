"""What the simulated pose scenario is like: the table in docs/simulator.md.

Usage: python benchmarks/scenario.py DATA, for a folder of simulated takes of one person.
"""

import sys
from pathlib import Path

import numpy as np

from echoform.learn.takes import find_takes
from echoform.pose.scene import Scene
from echoform.sim.choreography import ACTIVITIES

WALK, TURN = ACTIVITIES.index("walk"), ACTIVITIES.index("turn")


def main():
    empty, activities, spreads = [], [], {"walking": [], "in place": [], "empty": []}
    for take in find_takes(Path(sys.argv[1])):
        capture, (scene, _) = take.read(), Scene.read(take.folder / "labels.h5")
        empty.append(~scene.inside.any(0))
        activities.append(scene.activity[scene.inside])
        amplitude = abs(capture.csi) / abs(capture.csi).mean(1, keepdims=True)
        for second in range(int(scene.time[-1]) + 1):
            now = scene.time.astype(int) == second
            doing, inside = scene.activity[:, now], scene.inside[:, now]
            variance = amplitude[capture.time.astype(int) == second].var(0).mean()
            if not inside.any():
                spreads["empty"].append(variance)
            elif inside.all() and ((doing == WALK).all() or (doing > TURN).all()):
                spreads["walking" if doing[0, 0] == WALK else "in place"].append(variance)
    print(f"Empty: {np.concatenate(empty).mean():.1%} of the time")
    print(f"In place: {(np.concatenate(activities) > TURN).mean():.1%} of people's time")
    for name, variances in spreads.items():
        rms, median = np.sqrt([np.mean(variances), np.median(variances)])
        print(f"Amplitude within a second, {name}: RMS {rms:.3f}, median {median:.3f}")


if __name__ == "__main__":
    main()
