"""The whole job on new simulated people: calibrate, enrol one, and try them and others."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from echoform.face import pictures, tables
from echoform.face.evaluate import evaluate, split_people
from echoform.face.people import ENROLMENT, PLATE, PROBE, REPLICA, find_people
from echoform.face.simulate import Scenario, simulate
from echoform.face.store import Decision, Store
from echoform.files import refuse_existing, writing
from echoform.view.report import Section, Table

REPORT_NAME = "face.html"
_OTHERS, _FMR = 12, 0.1  # a lower rate needs more people than a demo should wait for
_STRANGERS = 4


@dataclass(frozen=True)
class Demo:
    attempts: dict[str, Decision]
    result: dict[str, Any]  # of the evaluation

    @property
    def table(self) -> Table:
        rows = [
            [who, f"{tried.score:.2f}", "accepted" if tried.accepted else "rejected"]
            for who, tried in self.attempts.items()
        ]
        return Table(rows, ["Who tries", "Score", "Decision"])


def demo(out: Path, seed: int = 1, force: bool = False) -> Demo:
    """Leave a report in the folder `out`. The store and the takes are temporary."""
    refuse_existing(out / REPORT_NAME, force)
    scenario, owner = Scenario(seed, distance=0.3, degrees=0, visits=2, bursts="none"), _OTHERS
    with TemporaryDirectory() as folder:
        data, store = Path(folder, "takes"), Store(Path(folder, "store"))
        list(simulate(scenario, data, 2 * owner))
        people = find_people(data)
        store.calibrate(split_people(people)[0], _FMR)
        enrolment = people[owner].takes[ENROLMENT][0].read()
        store.enrol("owner", enrolment)
        captures = {
            **{
                f"The owner, on visit {take.info.visit}": take.read()
                for take in people[owner].takes[PROBE]
            },
            **{
                f"Stranger {index}": people[owner + index].takes[PROBE][0].read()
                for index in range(1, _STRANGERS + 1)
            },
            "A copy of the enrolment": enrolment,
            "A flat plate": scenario.probe(owner, 2, PLATE),
            "The owner's face in plastic": scenario.probe(owner, 2, REPLICA),
        }
        verifier = store.verifier("owner")
        attempts = {who: verifier.verify(capture) for who, capture in captures.items()}
        evaluation = evaluate(people, fmr=_FMR)
    shown = Demo(attempts, tables.as_json(evaluation))
    story = (
        f"A radio with 32 x 32 antennas is 30 cm from the nose. {owner} other people set the "
        f"threshold to {verifier.calibration.threshold:.2f}, for {_FMR:.0%} false matches. "
        "The owner enrols by drawing a spiral "
        "with the nose for 10 s, and each try is one circle of 2 s. A copy of the enrolment is "
        "rejected whatever it scores. The verifier sees shape, not material."
    )
    with writing(out / REPORT_NAME, force) as page:
        section = Section("One person enrols", [story, shown.table])
        pictures.report(evaluation, shown.result, [section]).write(page)
    return shown
