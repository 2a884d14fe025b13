"""The whole job on new simulated scenes: simulate, answer, score and draw."""

from pathlib import Path
from tempfile import TemporaryDirectory

from echoform.files import refuse_existing, writing
from echoform.hands.evaluate import Evaluation, evaluate
from echoform.hands.model import HandModel
from echoform.hands.pictures import scenes_figure
from echoform.hands.reports import CLOUD, SIMULATED, scores_section
from echoform.hands.scenes import LABELS, SCENES_A_PERSON, Scenario
from echoform.hands.simulate import simulate
from echoform.view.report import Picture, Report, Section, figure_png

REPORT_NAME = "hands.html"
_PEOPLE = 6


def demo(out: Path, seed: int = 1, force: bool = False) -> Evaluation:
    """Leave a report in the folder `out`."""
    refuse_existing(out / REPORT_NAME, force)
    scenario, model = Scenario(seed=seed), HandModel()
    with TemporaryDirectory() as data:
        count = sum(simulate(scenario, Path(data), _PEOPLE * SCENES_A_PERSON))
        evaluation = evaluate(Path(data), model)
    scenes = list(scenario.scenes(0, len(LABELS)))
    answers = [model.predict(scene.capture).answers[-1] for scene in scenes]
    story = (
        "Someone holds a hand in front of a 60 GHz radar with three receivers, for 1.5 s. The "
        f"model sees only its samples. These are the first of {count} scenes from seed {seed}."
    )
    caption = (
        f"The hand as the radar faces it, the point cloud of all frames {CLOUD}, and the answer."
    )
    picture = Picture(figure_png(scenes_figure(scenes, answers), 90), caption)
    sections = [
        Section("Hand, point cloud and answer", [story, picture]),
        scores_section(evaluation),
    ]
    with writing(out / REPORT_NAME, force) as draft:
        Report("Hand shapes from radar", sections, SIMULATED).write(draft)
    return evaluation
