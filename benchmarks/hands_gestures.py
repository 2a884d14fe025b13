"""The deformable transformer on real point clouds of moving gestures, with time as the third axis.

python benchmarks/hands_gestures.py takes.tar.gz [--tune]

The takes are those of f12markovic/mmwave-gesture-recognition (MIT), from a TI radar. Takes 1-150
train and 151-200 test. With --tune, 1-110 train and 111-150 test, and the rest is not read.
"""

import csv
import re
import sys
import tarfile

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

from echoform.hands.clouds import CloudClassifier
from echoform.hands.paper.size import REDUCED
from echoform.learn.budget import Budget

SIZE = REDUCED.model_copy(update={"extent": 0.96, "voxel": 0.08, "stride": 3, "layers": 2})
STEPS, ROTATION = 600, 8.0
COLUMNS = ("x", "y", "frame", "peak_value", "doppler_idx", "xyz_q_format")


def cloud_of(text):
    """x and y from their medians, time from 0 to 1, level and Doppler."""
    rows = [[row[name] for name in COLUMNS] for row in csv.DictReader(text.splitlines())]
    table = np.array([row for row in rows if "None" not in row], float).astype(int)
    x, y, frame, peak, doppler, shift = table.T
    places = np.c_[x, y].astype(np.int16) / 2.0 ** shift[:, None]
    time = (frame - frame.min()) / max(np.ptp(frame), 1)
    return np.c_[places - np.median(places, axis=0), time, np.log1p(peak), doppler.astype(np.int16)]


def read(path, last):
    with tarfile.open(path) as archive:
        for member in archive:
            found = re.search(r"(\w+)/sample_(\d+)\.csv$", member.name)
            if found and int(found[2]) <= last:
                yield int(found[2]), found[1], cloud_of(archive.extractfile(member).read().decode())


def slices(cloud):
    """The forest's features: mean-centred x and y, and Doppler, in eight slices of time."""
    values = np.c_[cloud[:, :2] - cloud[:, :2].mean(0), cloud[:, 4]]
    inside = np.minimum(cloud[:, 2] * 8, 7).astype(int) == np.arange(8)[:, None]
    return (inside @ values / np.maximum(inside.sum(1, keepdims=True), 1)).ravel()


def main():
    last_training, last = (110, 150) if "--tune" in sys.argv else (150, 200)
    takes = sorted(read(sys.argv[1], last), key=lambda take: take[:2])
    (_, labels, clouds), (_, truths, tests) = (
        zip(*(take for take in takes if (take[0] <= last_training) == trains), strict=True)
        for trains in (True, False)
    )
    print(f"{len(clouds)} takes to train on, {len(tests)} to test")
    forest = RandomForestClassifier(500, random_state=0).fit(list(map(slices, clouds)), labels)
    answers = forest.predict(list(map(slices, tests)))
    print(f"Random forest: {f1_score(truths, answers, average='weighted'):.3f}", flush=True)
    model = CloudClassifier.train(clouds, labels, SIZE, Budget(steps=STEPS), rotation=ROTATION)
    print(
        f"Deformable transformer: {f1_score(truths, model.predict(tests), average='weighted'):.3f}"
    )


if __name__ == "__main__":
    main()
