"""The whole job on a new simulated scene: simulate, predict, score and draw."""

from pathlib import Path
from tempfile import TemporaryDirectory

from echoform.files import refuse_existing, writing
from echoform.formats import read
from echoform.pose import tables
from echoform.pose.animation import animate
from echoform.pose.evaluate import Evaluation, evaluate
from echoform.pose.model import PoseModel
from echoform.pose.outputs import LEGEND
from echoform.pose.scene import Scene
from echoform.pose.simulate import Scenario, simulate
from echoform.view.report import Picture, Report, Section

GIF_NAME, REPORT_NAME = "pose.gif", "pose.html"
_TAKES, _SECONDS = 5, 20.0  # in the fifth take, the person leaves


def demo(out: Path, seed: int = 1, people: int = 1, force: bool = False) -> Evaluation:
    """Leave a GIF of the first take and a report on all of them in the folder `out`."""
    for name in (GIF_NAME, REPORT_NAME):
        refuse_existing(out / name, force)
    scenario, model = Scenario(people=(people, people), seconds=_SECONDS, seed=seed), PoseModel()
    with TemporaryDirectory() as data:
        first, *_ = simulate(scenario, Path(data), _TAKES)
        evaluation = evaluate(Path(data), model)
        prediction = model.predict(read(first / "capture.h5"))
        scene, rows = Scene.read(first / "labels.h5")
    truth, last = scene.labels(rows).people, len(scene.time) - 1
    gif = animate(
        prediction, lambda frame: (truth.at(min(frame, last)), scene.surfaces(min(frame, last)))
    )
    story = (
        "A transmitter and a receiver with three antennas each face each other across a room. The "
        "model sees only their channel state information; the camera at the receiver gives the "
        f"truth. This is the first of {_TAKES} takes drawn from seed {seed}."
    )
    controls = (
        "The controls show what can be scored without the signal: always drawing the training "
        "set's mean pose, and feeding the model the signal of another take."
    )
    scores = [tables.heading(evaluation), tables.as_table(evaluation), evaluation.verdict, controls]
    report = Report(
        "Dense pose from WiFi",
        [
            Section("Signal, truth and prediction", [story, Picture(gif, LEGEND)]),
            Section("Scores", [*scores, *evaluation.notes]),  # type: ignore[list-item]
        ],
        "Everything on this page is simulated. It says nothing about accuracy in a real room.",
    )
    with writing(out / GIF_NAME, force) as picture, writing(out / REPORT_NAME, force) as page:
        picture.write_bytes(gif)
        report.write(page)
    return evaluation
