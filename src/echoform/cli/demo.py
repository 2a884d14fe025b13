"""`echoform demo`."""

from pathlib import Path
from typing import Literal


def demo(
    task: Literal["pose", "hands", "face"] = "pose",
    /,
    *,
    out: Path = Path("echoform-demo"),
    seed: int = 1,
    people: Literal[1, 2, 3, 4, 5] = 1,
    force: bool = False,
    json: bool = False,
) -> None:
    """Simulate a new scene, run the bundled model on it, and leave a report.

    Parameters
    ----------
    task
        What to sense.
    out
        The folder to write to.
    seed
        Draws other people, motion and noise.
    people
        Pose: how many are in the room.
    force
        Replace the report, and pose's GIF, if they exist.
    json
        Print one JSON object.
    """
    if task == "hands":
        from echoform.cli import hands

        return hands.demo(out, seed, force, json)
    if task == "face":
        from echoform.cli import face

        return face.demo(out, seed, force, json)
    from echoform.cli import output
    from echoform.cli.pose import print_evaluation
    from echoform.pose.demo import GIF_NAME, REPORT_NAME, demo

    with output.progress() as progress:
        progress.add_task("Simulating, predicting and scoring", total=None)
        evaluation = demo(out, seed, people, force)
    print_evaluation(evaluation, json, gif=out / GIF_NAME, report=out / REPORT_NAME)
    if not json:
        output.say(f"\nWrote {out / GIF_NAME} and {out / REPORT_NAME}")
    return None
