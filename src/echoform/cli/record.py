"""`echoform record`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from echoform.cli.arguments import ALL_PACKETS, DEFAULT_READING, Choosing, Reading
from echoform.cli.extras import require_camera
from echoform.errors import EchoformError

if TYPE_CHECKING:
    from echoform.live.recorder import Recorder, Track


def record(
    *names: str,
    video: str | None = None,
    seconds: float | None = None,
    force: bool = False,
    json: bool = False,
    choice: Choosing = ALL_PACKETS,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Record until Ctrl-C. After a kill or a full disk, all but the last second can be read.

    Parameters
    ----------
    names
        SOURCE... OUT.h5, with sources as for `live`. Several give one file each, on one clock.
    video
        Also film with this webcam, such as /dev/video0, into a .mkv on the same clock.
    seconds
        Stop after this long.
    force
        Replace files that exist.
    json
        Print one JSON object.
    """
    from echoform.cli import output, running
    from echoform.live.recorder import Recorder
    from echoform.live.sources import open_source, refuse_repeats

    if len(names) < 2:
        remedy = "For example: echoform record esp32:/dev/ttyUSB0 take/capture.h5"
        raise EchoformError("record needs a source and the file to write", remedy)
    if video is not None:
        require_camera("--video")
    *spelt, out = names
    refuse_repeats(spelt)
    # Beside other sources, what a log holds already would have no place on the common clock.
    from_now = len(spelt) > 1 or video is not None
    sources = [open_source(name, reading, vars(choice), from_now=from_now) for name in spelt]
    limit = running.check_seconds(seconds)
    recorder = Recorder(sources, Path(out), output.warn, video=video, seconds=limit, force=force)
    with running.stopping() as stop, running.status(lambda: _status(recorder)) as show:
        recorder.run(stop, show)

    captures, camera = list(map(_facts, recorder.tracks)), recorder.camera
    if camera and not camera.frames:
        kept = ", ".join(str(facts["out"]) for facts in captures)
        raise EchoformError("it gave no frame after the first packet", f"Kept {kept}.", video)
    if json:
        film = camera and {"out": camera.path, "frames": camera.frames}
        drops = sum(recorder.receiver.drops)
        output.print_json({"captures": captures, "video": film, "reconnections": drops})
        return
    for track, facts in zip(recorder.tracks, captures, strict=True):
        reception = running.rate_and_loss(facts["rate"], facts["loss"])
        output.say(f"Wrote {facts['out']}: {_length(track)}, {reception}")
        for reason, count in facts["skipped"].items():
            output.say(f"Skipped: {reason} ({count:,})")
    if camera:
        output.say(f"Wrote {camera.path}: {camera.frames:,} frames")


def _facts(track: Track) -> dict[str, Any]:
    timing, like = track.reception.timing, track.like
    facts = {"out": track.file.path, f"{like.AXES[0]}s": timing.count, "seconds": timing.duration}
    facts |= {"rate": timing.rate, "loss": track.reception.loss[0], "skipped": like.skipped}
    return facts | {"notes": like.notes, "simulated": like.simulated}


def _length(track: Track) -> str:
    timing, simulated = track.reception.timing, "simulated " * track.like.simulated
    return f"{timing.count:,} {simulated}{track.like.AXES[0]}s in {timing.duration:.1f} s"


def _status(recorder: Recorder) -> str:
    from echoform.cli.running import rate_and_loss

    lines = [
        f"{track.file.path.name}: {_length(track)}, "
        + rate_and_loss(track.meter.rate(time.monotonic()), track.meter.loss)
        + (f", {skipped:,} skipped" if (skipped := sum(track.like.skipped.values())) else "")
        for track in recorder.tracks
    ]
    if lines and recorder.camera:
        lines.append(f"{recorder.camera.path.name}: {recorder.camera.frames:,} frames")
    return "\n".join(lines)
