"""`echoform face`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from cyclopts import App

from echoform.cli.arguments import DEFAULT_READING, Reading
from echoform.cli.extras import require_training
from echoform.errors import EchoformError

REJECTED = 1
STORE = Path("~/.echoform/faces")

app = App(name="face", help="Face verification with a 60 GHz radar.")


@app.command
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


@app.command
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
    from echoform.face import tables
    from echoform.face.evaluate import evaluate, split_people
    from echoform.face.people import find_people
    from echoform.files import check_report, writing
    from echoform.learn.takes import blaming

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

        with writing(report, force) as draft:
            pictures.report(evaluation, result).write(draft)
    if json:
        output.print_json(result | {"report": report})
        return
    _print_rates(result)
    if report:
        output.say(f"\nWrote {report}")


@app.command
def calibrate(
    data: Path,
    /,
    *,
    store: Path = STORE,
    fmr: float = 0.01,
    force: bool = False,
    json: bool = False,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Set the verifier's threshold on recordings of other people.

    Parameters
    ----------
    data
        A folder of takes, with an enrolment and a later visit of each person.
    store
        The folder of templates.
    fmr
        The false-match rate to allow, as a fraction.
    force
        Replace the store's calibration.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.face import Store
    from echoform.face.metrics import people_needed, supported_rate
    from echoform.face.people import find_people, pairs_among
    from echoform.face.tables import percent
    from echoform.learn.takes import blaming

    with output.progress() as progress, blaming(data):
        progress.add_task("Calibrating", total=None)
        people = find_people(data, reading)
        made = Store(store).calibrate(people, fmr, force)
    used, needed = len(made.people), people_needed(fmr)
    supported = supported_rate(pairs_among([who for who in people if who.name in made.people]))
    if json:
        result = {key: vars(made)[key] for key in ("threshold", "fmr", "fnmr", "simulated")}
        result |= {"people": used, "people_needed": needed, "left_out": len(people) - used}
        output.print_json(result | {"lowest_supported_fmr": supported, "store": store})
        return
    output.say(
        f"Calibrated {store} on {used:,} {'simulated ' * made.simulated}people. The threshold "
        f"for {percent(fmr)} false matches is {made.threshold:.3f}.\n"
        f"That rate needs {needed:,} people; these support {percent(supported)}.\n"
        f"It rejects {percent(made.fnmr)} of their own probes."
    )
    if used < len(people):
        output.say(f"Left out because they are enrolled: {len(people) - used:,}.")


@app.command
def enroll(
    name: str,
    capture: Path,
    /,
    *,
    store: Path = STORE,
    force: bool = False,
    json: bool = False,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Keep a person's template, from 10 s in which their nose draws a widening spiral.

    Parameters
    ----------
    name
        Whose face it is.
    capture
        An 802.11ad or FMCW capture, or a take's folder.
    store
        The folder of templates.
    force
        Replace the person's template.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.face import Store
    from echoform.face.people import read_capture, subject_of
    from echoform.learn.takes import blaming

    with blaming(capture):
        recorded = read_capture(capture, reading)
        frames = Store(store).enrol(name, recorded, force, subject_of(capture))
    if json:
        result = {"name": name, "frames": len(frames), "simulated": frames.simulated}
        output.print_json(result | {"store": store})
    else:
        output.say(f"Enrolled {name} from {len(frames):,} frames in {store}")


@app.command
def verify(
    name: str,
    capture: Path,
    /,
    *,
    store: Path = STORE,
    json: bool = False,
    reading: Reading = DEFAULT_READING,
) -> int:
    """Check a claim, from 2 s in which the nose draws a circle. Only acceptance exits with 0.

    Parameters
    ----------
    name
        Who the person claims to be.
    capture
        An 802.11ad or FMCW capture, or a take's folder.
    store
        The folder of templates.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.face import Store
    from echoform.face.people import read_capture
    from echoform.learn.takes import blaming

    verifier = Store(store).verifier(name)
    with blaming(capture):
        decision = verifier.verify(read_capture(capture, reading))
    if verifier.is_among_calibration:
        output.warn(f"{name} is among the calibration's people. Calibrate again, with --force.")
    simulated = verifier.calibration.simulated
    if json:
        output.print_json(asdict(decision) | {"name": name, "simulated": simulated})
    else:
        output.say(
            f"{'Accepted' if decision.accepted else 'Rejected'}{' (simulated)' * simulated}: "
            f"{decision.reason}. Score {decision.score:.3f}, threshold {decision.threshold:.3f}."
        )
    return 0 if decision.accepted else REJECTED


@app.command(name="list")
def list_people(*, store: Path = STORE, json: bool = False) -> None:
    """Show who is enrolled.

    Parameters
    ----------
    store
        The folder of templates.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.face import Store

    names = Store(store).names()
    if json:
        output.print_json({"store": store, "people": names})
    else:
        output.say("\n".join(names) or f"Nobody is enrolled in {store}")


@app.command
def forget(name: str, /, *, store: Path = STORE, json: bool = False) -> None:
    """Delete a person's template, and the calibration if it learnt from them.

    Parameters
    ----------
    name
        Whom to forget.
    store
        The folder of templates.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.face import Store

    opened = Store(store)
    deleted = opened.forget(name)
    if json:
        output.print_json({"name": name, "deleted": deleted})
        return
    output.say("\n".join(f"Deleted {path}" for path in deleted))
    if opened.calibration_path in deleted:
        output.say(
            "The calibration may have learnt from them. Calibrate again, without their takes."
        )
    elif opened.calibration_path.exists():
        output.say(
            "The calibration stays: they were not recognised among its people. If they are there "
            "under another name, forget that name too."
        )


def demo(out: Path, seed: int, force: bool, json: bool) -> None:
    from echoform.cli import output
    from echoform.face.demo import REPORT_NAME, demo

    with output.progress() as progress:
        progress.add_task("Simulating, enrolling and verifying", total=None)
        shown = demo(out, seed, force)
    if json:
        attempts = {who: asdict(decision) for who, decision in shown.attempts.items()}
        output.print_json(shown.result | {"attempts": attempts, "report": out / REPORT_NAME})
        return
    output.print_table(shown.table.rows, shown.table.header)
    output.say()
    _print_rates(shown.result)
    output.say(f"\nWrote {out / REPORT_NAME}")


def _print_rates(result: dict[str, Any]) -> None:
    from echoform.cli import output
    from echoform.face import tables

    table = tables.as_table(result)
    output.say(f"{tables.heading(result)}\n")
    output.print_table(table.rows, table.header)
    output.say("\n".join(["", *tables.notes(result)]))
