"""`echoform face simulate` and `evaluate`, which work on data sets and need no store."""

from pathlib import Path
from typing import Any, Literal

from echoform.cli.arguments import DEFAULT_READING, Reading
from echoform.cli.extras import require_training
from echoform.errors import EchoformError


def simulate(
    data: Path,
    /,
    *,
    people: int = 200,
    seed: int = 0,
    radio: Literal["802.11ad", "fmcw"] = "802.11ad",
    distance: float | None = None,
    degrees: float | None = None,
    visits: int = 4,
    bursts: Literal["none", "thinned", "whole"] = "thinned",
    force: bool = False,
    json: bool = False,
) -> None:
    """Add simulated people to a data set. Each takes about 18 MB.

    Parameters
    ----------
    data
        The folder of takes.
    people
        How many to make.
    seed
        Draws other people, motion and noise.
    radio
        The paper's 32 x 32 array, or a BGT60TR13C.
    distance
        Metres to the nose, in place of the paper's 0.3 and 0.5.
    degrees
        How far the head is turned to its left, in place of the paper's 0, 15 and 24 each way.
    visits
        How often each person comes back to their seat, apart from a loose and a still visit.
    bursts
        The paper's still bursts: every fifth frame, or all of them for 20 MB more a person.
    force
        Replace people of the same name.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.face.simulate import Scenario, simulate

    scenario = Scenario(seed, radio, distance, degrees, visits, bursts)
    with output.progress() as progress:
        made = simulate(scenario, data, people, force)
        folders = list(progress.track(made, people, description="Simulating"))
    if json:
        output.print_json({"data": data, "people": folders, "simulated": True})
    else:
        output.say(f"Simulated {people:,} {'person' if people == 1 else 'people'} in {data}")


def evaluate(
    data: Path,
    /,
    *,
    verifier: Literal["default", "autoencoder"] = "default",
    protocol: Literal["new-visit", "same-burst"] = "new-visit",
    fmr: float = 0.01,
    layers: Literal[1, 2] = 2,
    width: int = 64,
    antennas: int | None = None,
    report: Path | None = None,
    force: bool = False,
    json: bool = False,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Measure error rates on the second half of the people. The first half calibrates.

    Parameters
    ----------
    data
        The folder of takes.
    verifier
        Echoform's own, or the paper's, which needs PyTorch.
    protocol
        Test on later visits, or on frames of the same sitting as the paper does, which flatters.
    fmr
        The false-match rate to set the threshold for, if there are enough people.
    layers
        Autoencoder: hidden layers.
    width
        Autoencoder: units in each.
    antennas
        Autoencoder: use only so many antennas at each end.
    report
        Also write this HTML page, with the DET plot.
    force
        Replace the page if it exists.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.errors import blaming
    from echoform.face import tables
    from echoform.face.evaluate import evaluate, split_people
    from echoform.face.people import find_people
    from echoform.files import check_report

    if report:
        check_report(report, force)
    autoencoder = None
    if verifier == "autoencoder":
        require_training("the autoencoder")
        from echoform.face.autoencoder import Autoencoder

        autoencoder = Autoencoder(layers, width, antennas)
    elif (layers, width, antennas) != (2, 64, None):
        cause = "--layers, --width and --antennas describe the autoencoder"
        raise EchoformError(cause, "Add --verifier autoencoder.")
    with output.progress() as progress, blaming(data):
        people = find_people(data, reading)
        task = progress.add_task("Scoring", total=len(split_people(people)[1]) + 1)
        evaluation = evaluate(people, autoencoder, protocol, fmr, lambda: progress.advance(task))
        result = tables.as_json(evaluation)
    if report:
        from echoform.face import pictures

        pictures.write_report(evaluation, result, report, force)
    if json:
        output.print_json(result | {"report": report})
        return
    print_rates(result)
    if report:
        output.say(f"\nWrote {report}")


def print_rates(result: dict[str, Any]) -> None:
    from echoform.cli import output
    from echoform.face import tables

    table = tables.as_table(result)
    output.say(f"{tables.heading(result)}\n")
    output.print_table(table.rows, table.header)
    output.say("\n".join(["", *tables.notes(result)]))
