"""`echoform pose`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter, validators

from echoform.cli import pose_public
from echoform.cli.arguments import ALL_PACKETS, DEFAULT_READING, Choosing, Positive, Reading
from echoform.cli.extras import require_camera, require_training
from echoform.errors import EchoformError

if TYPE_CHECKING:
    from echoform.capture import Capture
    from echoform.pose.evaluate import Evaluation
    from echoform.pose.model import PoseModel

app = App(name="pose", help="Dense body pose from WiFi.")
app.command("echoform.cli.pose_label:label", name="label", help="Label a take from its video.")
app.command("echoform.cli.pose_training:train", name="train", help="Train a model on takes.")
app.command(
    "echoform.cli.pose_training:adapt", name="adapt", help="Move a portable model to a new room."
)
app.command(
    "echoform.cli.pose_training:experiments",
    name="experiments",
    help="Make the WiFi paper's tables on simulated takes.",
)


@app.command
def simulate(
    data: Path,
    /,
    *,
    people: str = "1",
    takes: int = 20,
    seconds: float = 30.0,
    seed: int = 0,
    room: int = 0,
    rig: Literal["3x3", "esp32", "esp32x4"] = "3x3",
    like: Path | None = None,
    motion: Path | None = None,
    shard: str = "1/1",
    video: bool = False,
    force: bool = False,
    json: bool = False,
    choice: Choosing = ALL_PACKETS,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Add simulated takes, with exact labels, to a data set.

    Parameters
    ----------
    data
        The folder of takes.
    people
        A count from 0 to 5, or a range such as 1-3.
    takes
        How many to make.
    seconds
        The length of each.
    seed
        Draws other people, motion and noise.
    room
        Draws another room.
    rig
        The paper's 3 x 3 antennas, one ESP32 link, or four ESP32 nodes that hear one sender.
    like
        Take the radio, the packet timing and the static channel from this capture.
    motion
        Perform this BVH file, or those in this folder, instead of the built-in motion.
    shard
        Make only this share of the takes, such as 2/4. All shards give what one command would.
    video
        Also render the camera's video, for `pose label`.
    force
        Replace takes of the same name.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.dsp.link import steady_link
    from echoform.errors import blaming
    from echoform.formats import open_chosen
    from echoform.pose.simulate import Scenario, simulate
    from echoform.sim.bvh import read_clips
    from echoform.sim.wifi_radio import WifiRig

    if not (counts := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", people.strip())):
        raise EchoformError(f"--people is {people!r}", "Give a count or a range, such as 1-3.")
    if not (share := re.fullmatch(r"(\d{1,9})/(\d{1,9})", shard.strip())):
        raise EchoformError(f"--shard is {shard!r}", "Give a number and a count, such as 2/4.")
    if not like and (reading, choice) != (DEFAULT_READING, ALL_PACKETS):
        raise EchoformError("options for reading a capture need --like", "Name the capture.")
    if like and rig != "3x3":
        raise EchoformError("--like and --rig both name the radio", "Give one of them.")
    radios, notes = WifiRig.named(rig, room), []
    if like:
        with blaming(like):
            link = steady_link(open_chosen(like, reading, vars(choice)).read())
        radios = WifiRig.like(link, room)
        notes += [f"Skipped: {reason} ({n:,})" for reason, n in link.capture.skipped.items()]
        if not link.capture.radio.carrier:
            assumed = f"{radios.channel.carrier / 1e9:g} GHz"
            notes.append(f"{like} does not record its carrier. Assumed {assumed}; see --carrier.")
    fewest, most = int(counts[1]), int(counts[2] or counts[1])
    clips = read_clips(motion) if motion else ()
    scenario = Scenario(radios, (fewest, most), seconds, seed, clips)
    for note in notes:
        output.warn(note)
    with output.progress() as progress:
        made = simulate(scenario, data, takes, force, (int(share[1]), int(share[2])))
        if video:
            require_camera("--video")
            from echoform.pose.labelling.filming import film

            made = map(film, made)
        folders = list(progress.track(made, takes / int(share[2]), description="Simulating"))
    if json:
        output.print_json({"data": data, "takes": folders, "simulated": True, "notes": notes})
    else:
        output.say(f"Simulated {len(folders):,} x {seconds:g} s in {data}")


@app.command
def evaluate(
    data: Path,
    /,
    *,
    model: Path | None = None,
    split: pose_public.AnySplit = "takes",
    protocol: pose_public.Actions | None = None,
    kappa: Literal["0.255", "part"] = "0.255",
    every: Positive = 1,
    geodesics: Path | None = None,
    json: bool = False,
) -> None:
    """Score a model on takes that it was not trained on, beside the controls.

    Parameters
    ----------
    data
        The folder of takes, or of MM-Fi, Wi-Pose or Person-in-WiFi 3D.
    model
        A model file, instead of the bundled model.
    split
        Score whole takes, or the random frames that `train --split frames` held out.
        The others are splits of the public sets, where the default is the model's own.
    protocol
        Score these of MM-Fi's actions, instead of those that the model was trained on.
    kappa
        The scale of dpAP in metres: the WiFi paper's, or DensePose's for each body part.
    every
        Score one in so many frames, to save time with a slow network.
    geodesics
        The folder with your copy of DensePose's geodesic tables, for labels in its chart.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.pose.evaluate import evaluate
    from echoform.pose.geodesics import OWN_GEODESICS, OfficialGeodesics

    options = {"--kappa": kappa != "0.255", "--every": every > 1, "--geodesics": geodesics}
    if download := pose_public.find(data, options):
        pose_public.evaluate(download, model, split, protocol, json)
        return
    split = pose_public.split_of_takes(data, split, protocol=protocol)
    with output.progress() as progress:
        task = progress.add_task("Scoring", total=None)
        evaluation = evaluate(
            data,
            _open(model),
            split,
            kappa,
            lambda takes: progress.update(task, total=takes, advance=1),
            every,
            OfficialGeodesics.read(geodesics) if geodesics else OWN_GEODESICS,
        )
    print_evaluation(evaluation, json, kappa=kappa)


@app.command
def predict(
    capture: Path,
    /,
    *,
    model: Path | None = None,
    out: list[Path] | None = None,
    least_score: Annotated[float, Parameter(validator=validators.Number(gte=0, lte=1))] = 0.3,
    unvalidated: bool = False,
    force: bool = False,
    json: bool = False,
    choice: Choosing = ALL_PACKETS,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Find each person's box, keypoints and surface in a capture, 20 times a second.

    Parameters
    ----------
    capture
        A WiFi capture, or a take's folder, which may hold those of several receivers.
    model
        A model file, instead of the bundled model.
    out
        A .json, .gif or .html file to write. Repeat the option for several.
    least_score
        Keep people with at least this score.
    unvalidated
        Run a model that was trained only on simulation on a real capture, and mark the results.
    force
        Replace files that exist.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.errors import blaming
    from echoform.formats import open_chosen
    from echoform.learn.takes import capture_at, rig_at
    from echoform.pose import outputs
    from echoform.pose.clocks import read_rig

    def chosen(path: Path) -> Capture:
        return open_chosen(path, reading, vars(choice)).read()

    out = list(dict.fromkeys(out or []))
    take = rig_at(capture)
    capture = capture if take else capture_at(capture)
    for path in out:
        outputs.check_output(path, force)
    opened = _open(model)
    with output.progress() as progress:
        progress.add_task("Predicting", total=None)
        with blaming(capture):
            packets = read_rig(take, chosen) if take else chosen(capture)
            prediction = opened.predict(packets, unvalidated, least_score)
        outputs.write(prediction, out, capture.resolve().name, force)
    if prediction.unvalidated:
        output.warn(outputs.UNVALIDATED)
    if opened.warning:
        output.warn(opened.warning)
    if json:
        output.print_json(outputs.summary(prediction) | {"out": out})
        return
    output.print_table(outputs.summary_table(prediction).rows)
    wrote = f"Wrote {', '.join(map(str, out))}"
    output.say(f"\n{wrote if out else 'Add --out FILE.json, .gif or .html to keep the poses.'}")


def _open(model: Path | None) -> PoseModel:
    from echoform.pose.archs import arch_of, open_model

    if (arch := arch_of(model)) in ("paper", "teacher"):
        require_training(f"a {arch!r} model", "torchvision")
    return open_model(model)


def print_evaluation(evaluation: Evaluation, json: bool, **more: object) -> None:
    from echoform.cli import output
    from echoform.pose import tables

    if json:
        output.print_json(tables.as_json(evaluation) | more)
        return
    table = tables.as_table(evaluation)
    output.say(f"{tables.heading(evaluation)}\n")
    output.print_table(table.rows, table.header)
    output.say("\n".join(["", evaluation.verdict, *evaluation.notes]))
