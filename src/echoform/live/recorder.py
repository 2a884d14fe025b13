"""Recording sources, and perhaps a camera, on one clock."""

import glob
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np

from echoform import files
from echoform.capture import Capture, WifiCapture
from echoform.errors import EchoformError
from echoform.formats.packets import by_kind
from echoform.inspection.timing import Reception
from echoform.live.growing_file import GrowingFile
from echoform.live.meter import Meter
from echoform.live.receiver import Receiver, Tell, reason_of
from echoform.live.shared_clock import SharedClock
from echoform.live.sources import LiveSource, Piece
from echoform.live.sources.serial_port import BY_ID, SerialSource

if TYPE_CHECKING:
    from echoform.live.camera import Camera

_FLUSH_SECONDS = 0.2
_MOST_WAITING_BYTES = 16 << 20


@dataclass
class Track:
    """One node's capture."""

    file: GrowingFile
    reception: Reception
    like: Capture  # no rows: the axes, counts and notes so far
    meter: Meter = field(default_factory=Meter)


@dataclass(eq=False)
class _Feed:
    """What one source has sent, on its way to its tracks."""

    source: LiveSource
    tracks: dict[str, Track] = field(default_factory=dict)  # by node
    has_enough: bool = False


class Recorder:
    """One source gives `out`. Several give OUT-1.h5, OUT-2.h5; several nodes, OUT-node1.h5."""

    def __init__(
        self,
        sources: Sequence[LiveSource],
        out: Path,
        tell: Tell,
        *,
        video: str | None = None,
        seconds: float = np.inf,
        force: bool = False,
    ):
        self._out, self._tell, self._seconds, self._force = out, tell, seconds, force
        self._feeds = list(map(_Feed, sources))
        self._clock = SharedClock(sources, has_video=video is not None)
        self._unflushed: list[tuple[int, Piece]] = []
        self._began = np.inf  # when the first packet came
        self.receiver = Receiver(sources, tell, on_return=_refuse_swap)
        self.camera: Camera | None = None
        self._check_names()
        if video is not None:
            from echoform.live import camera  # needs an extra

            self.camera = camera.Camera(video, out.with_suffix(".mkv"), tell)
            self._refuse_replacing(self.camera.path, Path(video))

    @property
    def tracks(self) -> list[Track]:
        return [track for feed in self._feeds for _, track in sorted(feed.tracks.items())]

    def run(self, stop: Event, on_flush: Callable[[], object] = int) -> None:
        """Until `stop` is set, the time is up or every source has ended."""
        try:
            with ExitStack() as stack:
                stack.callback(self._close_files)
                if self.camera:
                    stack.enter_context(self.camera)
                stack.enter_context(self.receiver)
                self._tell(f"Listening to {', '.join(feed.source.name for feed in self._feeds)}.")
                try:
                    self._receive(stop, on_flush)
                except EchoformError:  # from a source: what came before is still good
                    self._flush(is_last=True)
                    raise
                self._flush(is_last=True)
        except OSError as error:
            kept = ", ".join(
                f"{t.meter.rows:,} {t.like.AXES[0]}s in {t.file.path}" for t in self.tracks
            )
            remedy = f"Kept {kept or 'nothing'}. Make room, and record under another name."
            cause = f"the recording had to stop ({reason_of(error)})"
            raise EchoformError(cause, remedy, self._out) from None
        if silent := [feed.source for feed in self._feeds if not feed.tracks]:
            kept = "".join(f" Kept {track.file.path}." for track in self.tracks)
            raise EchoformError("no packet came", silent[0].why_nothing() + kept, silent[0].name)

    def _receive(self, stop: Event, on_flush: Callable[[], object]) -> None:
        started = flushed = time.monotonic()
        size = 0
        while not (stop.is_set() or self.receiver.has_ended):
            size += self._take()
            now = time.monotonic()
            if now - flushed >= _FLUSH_SECONDS or size > _MOST_WAITING_BYTES:
                self._flush()
                on_flush()
                flushed, size = now, 0
            if self.camera:
                self.camera.check()
            # A silent source does not show that the time is up.
            is_late = now > (self._began if self._began < np.inf else started) + self._seconds + 1
            if is_late or all(feed.has_enough for feed in self._feeds):
                break
        self.receiver.stop()
        self._take()

    def _take(self) -> int:
        taken = self.receiver.take()
        self._unflushed += taken
        self._began = min([self._began, *(piece.arrival for _, piece in taken)])
        return sum(piece.capture.samples.nbytes for _, piece in taken)

    def _flush(self, is_last: bool = False) -> None:
        timed, self._unflushed = self._clock(self._unflushed, is_last), []
        if timed and self.camera:
            self.camera.start_clock(self._clock.zero, self._clock.start)
        for number, piece in timed:
            feed, capture = self._feeds[number], piece.capture
            is_due = capture.time < self._seconds
            feed.has_enough = not is_due[-2:].any()  # one packet's stamp may be damaged
            self._write(feed, capture if is_due.all() else capture.take(is_due), piece.arrival)
        for feed in self._feeds if is_last else ():
            for track in feed.tracks.values():
                like: Any = track.like  # each kind of capture declares `skipped` itself
                track.like = replace(like, skipped=like.skipped | feed.source.skipped())
                track.file.append(track.like)

    def _write(self, feed: _Feed, capture: Capture, arrival: float) -> None:
        nodes = {"": capture} if len(capture) else {}
        if feed.source.has_nodes and isinstance(capture, WifiCapture):
            nodes = {name: capture.take(rows) for (name,), rows in by_kind(capture.transmitter)}
        for node, own in nodes.items():
            if node in feed.tracks:
                feed.tracks[node].file.append(own)
            else:
                if len(feed.tracks) == 1:  # it turns out not to be the only one
                    ((name, first),) = feed.tracks.items()
                    first.file.rename(self._path(feed, name))
                path = self._path(feed, node if feed.tracks or len(nodes) > 1 else "")
                feed.tracks[node] = Track(GrowingFile(path, own, self._force), Reception(own), own)
            track = feed.tracks[node]
            track.like = own.take(slice(0))
            track.reception.add(own)
            track.meter.add(own, arrival)

    def _path(self, feed: _Feed, node: str) -> Path:
        number = str(self._feeds.index(feed) + 1) if len(self._feeds) > 1 else ""
        parts = [self._out.stem, number, node]
        return self._out.with_stem("-".join(filter(None, parts)))

    def _check_names(self) -> None:
        for feed in self._feeds:
            path = self._path(feed, "") if self._out.name else self._out
            files.check_output(path, self._force, (".h5", ".hdf5"), "Name a .h5 file.")
            pattern = f"{glob.escape(path.stem)}-node*{path.suffix}"
            for other in [path, *(path.parent.glob(pattern) if feed.source.has_nodes else ())]:
                self._refuse_replacing(other, *(each.source.file for each in self._feeds))

    def _refuse_replacing(self, path: Path, *inputs: Path | None) -> None:
        if path.exists() and any(read and read.exists() and path.samefile(read) for read in inputs):
            raise EchoformError("it is a source itself", "Choose another name.", path)
        files.refuse_existing(path, self._force)

    def _close_files(self) -> None:
        with ExitStack() as stack:
            for track in self.tracks:
                stack.callback(track.file.close)


def _refuse_swap(returning: LiveSource, down: list[LiveSource]) -> None:
    """Packets do not say which board received them, so a take could not be unmixed later."""
    others = [source.name for source in down if isinstance(source, SerialSource)]
    if others and isinstance(returning, SerialSource) and not returning.keeps_its_board:
        cause = f"it came back while {others[0]} was unplugged, and may now be the other board"
        remedy = f"What came before is kept. Start a new take, best with the names in {BY_ID}."
        raise EchoformError(cause, remedy, returning.name)
