"""How well the motion trace tells moving from still: the figure in docs/formats.md.

Usage: python benchmarks/motion.py FOLDER, with ESPectre's takes in baseline/ and movement/.
"""

import sys
from pathlib import Path

import numpy as np

import echoform
from echoform.dsp.motion import motion_trace


def scores_of(folder):
    scores = []
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as take:
            rate = 1000 * len(take["csi_data"]) / float(take["duration_ms"])
        # Boards order their subcarriers differently, which the score does not depend on.
        layout = {"axes": "packet,subcarrier", "values": "imag-real", "subcarriers": "-32..31"}
        capture = echoform.read(path, rate=rate, **layout)
        scores += motion_trace(capture.csi, capture.time, capture.valid)[1].tolist()
    return np.array(scores)


def area_under_curve(folder):
    still, moving = scores_of(folder / "baseline"), scores_of(folder / "movement")
    return (np.sign(moving[:, None] - still).mean() + 1) / 2, len(still), len(moving)


if __name__ == "__main__":
    print(
        "AUC {:.3f} on {} still and {} moving seconds".format(*area_under_curve(Path(sys.argv[1])))
    )
