"""`echoform face`."""

from dataclasses import asdict
from pathlib import Path

from cyclopts import App

from echoform.cli.arguments import DEFAULT_READING, Reading
from echoform.cli.face_data import evaluate, print_rates, simulate

REJECTED = 1
STORE = Path("~/.echoform/faces")

app = App(name="face", help="Face verification with a 60 GHz radar.")
app.command(simulate)
app.command(evaluate)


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
    from echoform.errors import blaming
    from echoform.face import Store
    from echoform.face.people import find_people
    from echoform.face.tables import calibration_json, percent

    with output.progress() as progress, blaming(data):
        progress.add_task("Calibrating", total=None)
        people = find_people(data, reading)
        made = Store(store).calibrate(people, fmr, force)
    result = calibration_json(made, len(people))
    if json:
        output.print_json(result | {"store": store})
        return
    output.say(
        f"Calibrated {store} on {result['people']:,} {'simulated ' * made.simulated}people. The "
        f"threshold for {percent(fmr)} false matches is {made.threshold:.3f}.\n"
        f"That rate needs {result['people_needed']:,} people; these support "
        f"{percent(result['lowest_supported_fmr'])}.\n"
        f"It rejects {percent(made.fnmr)} of their own probes."
    )
    if result["left_out"]:
        output.say(f"Left out because they are enrolled: {result['left_out']:,}.")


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
    from echoform.errors import blaming
    from echoform.face import Store
    from echoform.face.people import read_capture, subject_of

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
    from echoform.errors import blaming
    from echoform.face import Store
    from echoform.face.people import read_capture

    verifier = Store(store).verifier(name)
    with blaming(capture):
        decision = verifier.verify(read_capture(capture, reading))
    if verifier.warning:
        output.warn(verifier.warning)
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
    print_rates(shown.result)
    output.say(f"\nWrote {out / REPORT_NAME}")
