"""A pose model on packets as they arrive. It gives what `PoseModel.predict` would, in constant
memory: the same steps, on the last second of packets, with the network's memory carried along."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from echoform.capture import Capture
from echoform.dsp.rig import Captures, by_node
from echoform.pose.detect import STREAMS, detect
from echoform.pose.features import FRAME_RATE, Frames, frame_count
from echoform.pose.labels import People
from echoform.pose.metrics import CONFIDENT
from echoform.pose.model import PoseModel
from echoform.pose.newcomers import Newcomers
from echoform.pose.node_stream import NodeStream, frames_before
from echoform.pose.rooms import LONG_SECONDS, SAMPLE_SECONDS
from echoform.threads import one_blas_thread

_LAGGING_SECONDS = 0.5  # of others' packets, after which a receiver is no longer waited for
_REPLUGGING_SECONDS = 2.0
_FRAMES_AT_ONCE = 20
_LONGEST_IDLING = 6000  # frames of a gap that the network steps through, as in `predict`
_SHOWN_OF_A_GAP = 1.0  # s

Status = Literal["ok", "no signal", "unknown static channel"]


@dataclass(frozen=True)
class PoseFrame:
    number: int  # it stands at `number / FRAME_RATE` seconds
    status: Status
    people: People  # nobody, unless the status is "ok"
    receivers: dict[str, Status]  # by the model's names


class PoseStream:
    """A frame comes out once every receiver that keeps up has a packet after its time.

    Refusals are those of `predict`.
    """

    def __init__(self, model: PoseModel, unvalidated: bool = False, least_score: float = CONFIDENT):
        self._model, self._least_score = model, least_score
        self._newcomers = Newcomers(model, unvalidated)
        self.names = self._newcomers.names  # the model's for each receiver that it has accepted
        self._nodes: dict[str, NodeStream] = {}  # by the model's names
        self._lagging: set[str] = set()
        self._network = _Network(model)
        self._next = 0

    @property
    def unvalidated(self) -> bool:
        return self._newcomers.unvalidated

    @one_blas_thread()
    def push(self, pieces: Captures, last: bool = False) -> list[PoseFrame]:
        """The frames that these packets complete. With `last`, all that are left.

        Pieces from several receivers go by name, and their times are on one clock.
        """
        for name, piece in by_node(pieces).items():
            if name in self.names and len(piece):
                self._doubt_the_silent(name, piece.time[0] - _REPLUGGING_SECONDS)
            if name in self.names:
                self._pass_on(self.names[name], piece)
            else:
                self._newcomers.add(name, piece)
        for name, opening in self._newcomers.admit(last).items():
            self._pass_on(name, opening)
        for node in self._nodes.values() if last else ():
            node.flush(last=True)
        if not self._heard:
            return []
        newest = max(node.time[-1] for node in self._heard.values())
        if last:
            return list(self._frames_until(frame_count(newest)))
        waited_for = [t for t in self._newcomers.starts if t > newest - LONG_SECONDS - 1]
        stop = frames_before(min(waited_for + self._keeping_up()))
        return list(self._frames_until(stop)) if stop > self._next else []

    @property
    def _heard(self) -> dict[str, NodeStream]:
        return {name: node for name, node in self._nodes.items() if len(node.time)}

    def _pass_on(self, name: str, piece: Capture) -> None:
        if name not in self._nodes:
            settings = self._model.nodes[name].front_end, self._model.farthest_static[name]
            self._nodes[name] = NodeStream(piece, *settings)
        self._nodes[name].push(piece)
        self._lagging.discard(name)

    def _doubt_the_silent(self, returning: str, since: float) -> None:
        """Boards that were unplugged together may come back on each other's ports."""
        heard = self._heard
        silent = [
            n for n, own in self.names.items() if own in heard and heard[own].time[-1] < since
        ]
        if returning in silent and len(silent) > 1:
            for name in silent:
                del self.names[name]

    def _keeping_up(self) -> list[float]:
        """The newest packet of each such receiver. A pause of the sender makes none lag."""
        nodes = {name: node for name, node in self._heard.items() if name not in self._lagging}
        ahead = max((node.time for node in nodes.values()), key=lambda time: time[-1])
        for name, node in nodes.items():
            if ahead[-1] - node.time[-1] <= _LAGGING_SECONDS:
                continue
            steps = np.diff(ahead[ahead > node.time[-1]], prepend=node.time[-1])
            if steps.clip(0, SAMPLE_SECONDS).sum() > _LAGGING_SECONDS:
                self._lagging.add(name)
        return [node.time[-1] for name, node in nodes.items() if name not in self._lagging]

    def _pass_gap(self, time: np.ndarray) -> int:
        """Deep in a gap, or before the first packet, only the network's memory changes."""
        now = self._next / FRAME_RATE
        coming = int(time.searchsorted(now + 1e-9, "right"))
        if coming < len(time) and (not coming or now - time[coming - 1] > _SHOWN_OF_A_GAP):
            count = max(int(time[coming] * FRAME_RATE) - self._next - 1, 0) // STREAMS * STREAMS
            self._network.idle(min(count, _LONGEST_IDLING))
            self._next += count
        return self._next

    def _frames_until(self, stop: int) -> Iterator[PoseFrame]:
        nodes = self._heard
        for node in nodes.values():
            node.flush()
        packet_times = np.sort(np.concatenate([node.time for node in nodes.values()]))
        while self._next < stop and self._pass_gap(packet_times) < stop:
            numbers = np.arange(self._next, min(self._next + _FRAMES_AT_ONCE, stop))
            times, own, unknown = numbers / FRAME_RATE, {}, {}
            for name, node in nodes.items():
                own[name], unknown[name] = node.frames(times, (numbers[-1] + 1) / FRAME_RATE)
            frames = self._model.nodes.side_by_side(own)
            strange = np.logical_or.reduce(list(unknown.values()))
            people = self._network.run(frames)
            people = people[(people.scores >= self._least_score) & ~strange[people.frame]]
            people = replace(people, frame=people.frame + self._next)
            before = packet_times.searchsorted(times + 1e-9, "right") - 1
            silence = np.where(before < 0, np.inf, times - packet_times[before])
            for row in np.flatnonzero(silence <= _SHOWN_OF_A_GAP):
                receivers = dict.fromkeys(self._model.nodes, _status(False, False))
                receivers |= {n: _status(own[n].covered[row], unknown[n][row]) for n in own}
                status = _status(frames.covered[row], strange[row])
                yield PoseFrame(int(numbers[row]), status, people.at(numbers[row]), receivers)
            self._next += len(numbers)


def _status(is_covered: bool, is_strange: bool) -> Status:
    if not is_covered:
        return "no signal"
    return "unknown static channel" if is_strange else "ok"


class _Network:
    """Even and odd frames have a memory each. The one whose turn it is comes first."""

    def __init__(self, model: PoseModel):
        self._model, self._width = model, model.settings.network["width"]
        self._session = model.session
        self._state = [np.zeros((1, STREAMS, self._width), np.float32)] * 2

    def run(self, frames: Frames) -> People:
        paired, parts = len(frames.looks) // STREAMS * STREAMS, []
        for rows in (slice(0, paired), slice(paired, len(frames.looks))):
            if count := rows.stop - rows.start:
                before, some = self._state, Frames(frames.looks[rows], frames.covered[rows])
                found = detect(self._step, self._width, some, self._model.settings.picture)
                parts.append(replace(found, frame=found.frame + rows.start))
                if count < STREAMS:  # the other memory saw padding, and keeps what it had
                    pairs = zip(before, self._state, strict=True)
                    self._state = [
                        np.hstack([old[:, count:], new[:, :count]]) for old, new in pairs
                    ]
        return People.join(parts)

    def idle(self, frames: int) -> None:
        shape = STREAMS, self._model.nodes.looks, 2 * self._model.nodes.components
        for left in range(frames // STREAMS, 0, -_FRAMES_AT_ONCE):
            self._step(np.zeros((min(left, _FRAMES_AT_ONCE), *shape), np.float32))

    def _step(self, looks: np.ndarray, *_: np.ndarray) -> Sequence[np.ndarray]:
        hidden, cell = self._state
        outputs = self._session.run(None, {"looks": looks, "hidden": hidden, "cell": cell})
        self._state = outputs[-2:]
        return outputs
