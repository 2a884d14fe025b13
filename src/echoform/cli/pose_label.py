"""`echoform pose label`."""

import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from echoform.cli.extras import require_camera, require_training
from echoform.errors import EchoformError

if TYPE_CHECKING:
    from echoform.pose.labelling.labeller import Labeller


def label(
    take: Path,
    /,
    *,
    teacher: Path | None = None,
    keypoint_rcnn: Path | None = None,
    download: bool = False,
    results: list[Path] | None = None,
    first_image: int | None = None,
    made_by: str | None = None,
    video: Path | None = None,
    offset: float | None = None,
    rate: Annotated[float, Parameter(validator=validators.Number(gte=0.01, lte=20))] = 20,
    least_score: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=1))] = 0.7,
    unvalidated: bool = False,
    out: Path | None = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Turn a take's video into labels.json, and draw labels.html to check them on.

    Parameters
    ----------
    take
        A folder with a capture and its video.
    teacher
        Label with a model from `pose train --arch teacher`, or an official DensePose checkpoint.
    keypoint_rcnn
        Label with torchvision's Keypoint R-CNN, from this file of its weights.
    download
        Label with Keypoint R-CNN, and fetch its weights from download.pytorch.org once.
    results
        Import a dump of DensePose's apply_net.py, DensePose result JSON or COCO keypoint results.
    first_image
        The number that imported results give the video's first frame.
    made_by
        The name of the model that made the imported results, to be kept in the labels.
    video
        The video, if it is not the only one in the take's folder.
    offset
        Seconds to add to the video's times to get the capture's, instead of finding them.
    rate
        Frames to label a second.
    least_score
        Keep people with at least this score.
    unvalidated
        Let a teacher that was trained only on simulation label a real take.
    out
        Write this .json file instead, with the preview beside it.
    force
        Replace labels and a preview that exist.
    json
        Print one JSON object.
    """
    require_camera("pose label")
    from echoform import files
    from echoform.cli import output
    from echoform.learn.takes import Take
    from echoform.pose.examples import Recording
    from echoform.pose.labelling import job
    from echoform.pose.labelling.preview import preview, summary_table
    from echoform.pose.labelling.video import Video, video_in

    if not (teacher or keypoint_rcnn or download or results):
        remedy = "Give --teacher, --keypoint-rcnn, --download or --results."
        raise EchoformError("nothing was named to label with", remedy)
    if not results and (first_image is not None or made_by):
        raise EchoformError("--first-image and --made-by need --results", "Name the file.")
    if not math.isfinite(rate + least_score + (offset or 0)):
        raise EchoformError("--offset, --rate or --least-score is no number", "Give one.")
    if not take.is_dir():
        raise EchoformError("there is no such folder", "Give the take's folder.", take)
    opened = Take.open(take)
    if opened.info.empty:
        raise EchoformError("take.toml says that it is empty", "It needs no labels.", take)
    if not out and (existing := opened.labels_path):
        if not force:
            raise EchoformError("the take has labels already", "Add --out or --force.", existing)
        out = existing if existing.suffix.lower() == ".json" else None
    out = out or take / "labels.json"
    files.check_output(out, force, (".json",), "Name a .json file.")
    files.check_report(page := out.with_suffix(".html"), force)
    if out.exists() and any(out.samefile(path) for path in results or []):
        raise EchoformError("the labels would replace these results", "Rename the file.", out)

    video, rig = video or video_in(take), Recording.read(opened).rig
    with output.progress() as progress:
        reading = progress.add_task("Reading", total=None)
        labellers = _models(teacher, keypoint_rcnn, download)
        labellers += [_imported(path, first_image, made_by) for path in results or []]
        scanned, track = Video.scan(video), partial(progress.track, description="Labelling")
        progress.remove_task(reading)
        made = job.label(rig, scanned, labellers, offset, rate, least_score, track, unvalidated)
    with files.writing(out, force) as labels, files.writing(page, force) as report:
        made.write(labels)
        preview(made, take.resolve().name).write(report)
    for warning in made.warnings:
        output.warn(warning)
    if json:
        output.print_json(made.record | {"out": out, "preview": page, "warnings": made.warnings})
    else:
        output.print_table(summary_table(made.record).rows)
        output.say(f"\nWrote {out}. Check the labels in {page}.")


def _models(teacher: Path | None, keypoint_rcnn: Path | None, download: bool) -> list[Labeller]:
    if not (teacher or keypoint_rcnn or download):
        return []
    require_training("labelling with a model", "torchvision")
    from echoform.pose.labelling import models

    labellers = [models.teacher(teacher)] if teacher else []
    if keypoint_rcnn or download:
        labellers.append(models.keypoint_rcnn(keypoint_rcnn or models.download_weights()))
    return labellers


def _imported(path: Path, first_image: int | None, name: str | None) -> Labeller:
    from echoform.pose.labelling import imports

    if not imports.is_json(path):
        require_training("reading a dump of apply_net.py")
    return imports.imported(path, first_image, name)
