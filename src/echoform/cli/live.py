"""`echoform live`."""

import os
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from echoform.cli.arguments import ALL_PACKETS, DEFAULT_READING, Choosing, Reading, Share
from echoform.cli.face import REJECTED, STORE
from echoform.errors import EchoformError

if TYPE_CHECKING:
    from echoform.live.tasks import Task

_UNVALIDATED = (
    "Unvalidated: the source is real and the model was trained only on simulation. "
    "What it reports may mean nothing."
)


def live(
    *sources: str,
    model: str | None = None,
    face: str | None = None,
    store: Path = STORE,
    unvalidated: bool = False,
    least_score: Share | None = None,
    port: int = 0,
    seconds: float | None = None,
    speed: float = 1.0,
    every_frame: bool = False,
    json: bool = False,
    choice: Choosing = ALL_PACKETS,
    reading: Reading = DEFAULT_READING,
) -> int:
    """Show a source's signal and motion on a local page, with a model's results if one is named.

    Parameters
    ----------
    sources
        One for each receiver, of
        esp32:PORT[,baud=N]
        nexmon[:HOST][:PORT]
        ruview[:HOST][:PORT]
        feitcsi[:HOST][:PORT][,NAME=VALUE...]
        infineon[:UUID]
        follow:FILE
        - (standard input)
        the path of a capture or a take, to replay it
    model
        A pose or hands model file; or pose or hands, for the bundled model.
    face
        Verify this person every two seconds. It exits with 0 only if no try was rejected
        and the last line was accepted.
    store
        Faces: the folder of templates.
    unvalidated
        Run a model that was trained only on simulation on a real source, and mark the results.
    least_score
        Pose: keep people with at least this score, instead of those that `pose predict` keeps.
    port
        The page's port on 127.0.0.1, instead of any free one.
    seconds
        Stop after this long.
    speed
        Replay a capture so many times as fast; inf is as fast as it goes, with every frame.
    every_frame
        Let a file or a pipe wait, instead of dropping stale frames.
    json
        Print one JSON object a frame on a terminal too. Elsewhere they are always printed.
    """
    from echoform.cli import output, running
    from echoform.errors import blaming
    from echoform.live.server import PageServer
    from echoform.live.session import Session
    from echoform.live.view import View
    from echoform.live.watched import open_sources

    limit = running.check_seconds(seconds)
    opened = open_sources(sources, reading, vars(choice), speed, output.warn)
    task = _task(model, face, store, unvalidated, least_score)
    json, is_warned = json or not sys.stdout.isatty(), False
    line: dict[str, Any] = {}
    with ExitStack() as stack:
        server = stack.enter_context(PageServer(port))
        view, stop = View(server), stack.enter_context(running.stopping())

        def tell(text: str) -> None:
            output.warn(text)
            view.notice(text)

        session = Session(opened, task, tell, every_frame or speed == float("inf"), view.signal)
        view.introduce(session)
        output.warn("\n".join(filter(None, [task.warning, f"Watch at {server.address}"])))
        show = stack.enter_context(running.status(lambda: _status(line)))
        stack.enter_context(blaming(Path(session.name)))
        for line in stack.enter_context(closing(session.lines(stop, limit))):
            view.frame(line)
            if line["unvalidated"] and not is_warned:
                output.warn(_UNVALIDATED)
                is_warned = True
            if not json:
                show()
            elif not _print(line):
                break
    if session.dropped_frames or session.dropped_rows:
        dropped = f"{session.dropped_frames:,} stale frames and {session.dropped_rows:,} packets"
        output.warn(f"Dropped {dropped} to keep up.")
    return 0 if task.passes(line) else REJECTED


def _task(
    model: str | None, face: str | None, store: Path, unvalidated: bool, least_score: float | None
) -> Task:
    from echoform.live.tasks import Task, open_model

    if face is None:
        return Task() if model is None else open_model(model, unvalidated, least_score)
    if model is not None or unvalidated:
        raise EchoformError("--face takes no --model or --unvalidated", "It uses the store alone.")
    from echoform.live.tasks.face import FaceTask

    return FaceTask(face, store)


def _print(line: dict[str, Any]) -> bool:
    """False once the reader has left, as `head` does."""
    from echoform.cli.output import print_json

    try:
        print_json(line)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return False
    return True


def _status(line: dict[str, Any]) -> str:
    from echoform.cli.running import rate_and_loss

    results = {
        "pose": lambda: ", ".join(f"person {p['id']}" for p in line["people"]) or "nobody",
        "hands": lambda: line["label"],
        "face": lambda: "accepted" if line["accepted"] else f"not accepted: {line['reason']}",
    }
    result = results[line["task"]]() if line["task"] and line["status"] == "ok" else line["status"]
    parts = [mark.upper() for mark in ("simulated", "unvalidated") if line[mark]]
    parts += [result] if result != "ok" else []
    receivers = line.get("receivers", {}).items()
    parts += [
        f"receiver {name}: {own['status']}" for name, own in receivers if own["status"] != "ok"
    ]
    parts += [] if line["motion"] is None else [f"motion {line['motion']:.2f}"]
    parts += [rate_and_loss(line["rate"], line["loss"])]
    parts += [] if line["delay"] is None else [f"delay {1000 * line['delay']:.0f} ms"]
    return " | ".join(parts)
