"""How well `pose label` finds the clock offset of simulated takes: the table in docs/labelling.md.

Usage: python benchmarks/labelling.py [TAKES]
"""

import sys
import tempfile
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np

from echoform.dsp.link import steady_link
from echoform.pose import Scenario
from echoform.pose.labelling.filming import film_apart
from echoform.pose.labelling.offset import Comparison, camera_motion, radio_motion
from echoform.pose.labelling.video import Video

FIRST_SEED = 9000


def traces(people, seconds, seed):
    """Of the whole rig, of one link of it and of the video, and the true offset."""
    capture, scene = Scenario(people=(people, people), seconds=seconds, seed=seed).take(0)
    one_link = replace(capture, csi=capture.csi[..., :1, :1], valid=np.array(True))
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        offset = film_apart(scene, Path(folder, "video.mkv"), rng.uniform(0, 3), rng)
        camera = camera_motion(Video.scan(Path(folder, "video.mkv")))
    return [radio_motion(steady_link(c)) for c in (capture, one_link)], camera, offset


def found(radio, camera):
    comparison = Comparison.of(radio, camera)
    return None if comparison.objection() else comparison.best


def main(count):
    for people, seconds, takes in ((1, 30, count), (3, 30, count // 2), (1, 120, count // 3)):
        made = [traces(people, seconds, FIRST_SEED + index) for index in range(takes)]
        for rig, name in enumerate(("3 x 3", "1 x 1")):
            answers = [(found(radio[rig], camera), true) for radio, camera, true in made]
            errors = [1000 * abs(answer - true) for answer, true in answers if answer is not None]
            wrong = [found(a[0][rig], b[1]) is not None for a, b in permutations(made, 2)]
            print(
                f"{people} people, {seconds} s, {name}: found {len(errors)} of {takes}, "
                f"errors in ms {sorted(map(round, errors))}; "
                f"accepted {sum(wrong)} of {len(wrong)} wrong videos",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 12)
