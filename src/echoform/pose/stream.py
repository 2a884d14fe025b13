"""A pose model on packets as they arrive. It gives what `PoseModel.predict` would, in constant
memory: the same steps, on the last second of packets, with the network's memory carried along."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from echoform.capture import Capture, WifiCapture
from echoform.dsp.align import distances
from echoform.dsp.grid import longest_bridge, resample_from
from echoform.dsp.link import LinkStream, steady_link
from echoform.errors import MismatchError
from echoform.joining import join
from echoform.pose.detect import STREAMS, detect
from echoform.pose.features import FRAME_RATE, Frames, FrontEnd
from echoform.pose.labels import People
from echoform.pose.metrics import CONFIDENT
from echoform.pose.model import PoseModel
from echoform.pose.rooms import _LONG_SECONDS, _SAMPLE_SECONDS, _SAMPLES_REMEMBERED, Whereabouts

_OPENING_SECONDS, _FEWEST_OPENING_PACKETS = 1.0, 20  # on which the radio and room are checked
_MOST_OPENING_PACKETS = 50_000
_CALM_SECONDS = 300.0  # the past that stands in for the whole capture
_FRAMES_AT_ONCE = 20
_LONGEST_IDLING = 6000  # frames of a gap that the network steps through, as in `predict`
_SHOWN_OF_A_GAP = 1.0  # s

Status = Literal["ok", "no signal", "unknown static channel"]


@dataclass(frozen=True)
class PoseFrame:
    number: int  # it stands at `number / FRAME_RATE` seconds
    status: Status
    people: People  # nobody, unless the status is "ok"


class PoseStream:
    """A frame comes out with the first packet after its time. Refusals are those of `predict`."""

    def __init__(self, model: PoseModel, unvalidated: bool = False, least_score: float = CONFIDENT):
        self._model, self._may_be_unvalidated, self._least_score = model, unvalidated, least_score
        self.unvalidated = False
        self._opening: list[Capture] = []
        self._opening_packets, self._opening_seconds, self._patience = 0, 0.0, _OPENING_SECONDS
        self._link: LinkStream | None = None
        self._packets = _Packets(model.front_end)
        self._rooms = _Rooms(model.front_end)
        self._network = _Network(model)
        self._next = 0

    def push(self, piece: Capture, last: bool = False) -> list[PoseFrame]:
        """The frames that these packets complete. With `last`, all that are left."""
        if self._link is None:
            opening = self._open(piece, last)
            if opening is None:
                return []
            piece, self._link = opening, LinkStream(opening, self._model.radio.rate)
        assert isinstance(piece, WifiCapture)
        self._packets.add(*self._link.push(piece, last))
        if not len(self._packets.time):
            return []
        newest = self._packets.time[-1] * FRAME_RATE
        stop = int(newest + 1e-6) + 1 if last else int(np.ceil(newest - 1e-6))
        return list(self._frames_before(stop))

    def _open(self, piece: Capture, last: bool) -> WifiCapture | None:
        """The packets so far, once `predict` has accepted them."""
        time = np.append(self._opening[-1].time[-1:] if self._opening else [], piece.time)
        self._opening_seconds += np.diff(time).clip(0, _SAMPLE_SECONDS).sum()
        self._opening_packets += len(piece)
        self._opening.append(piece)
        is_enough = self._opening_packets >= _FEWEST_OPENING_PACKETS
        is_enough &= self._opening_seconds >= self._patience
        last |= self._opening_packets > _MOST_OPENING_PACKETS or not isinstance(piece, WifiCapture)
        if not (is_enough or last):
            return None
        opening = join(self._opening)
        self._judge(opening, last or self._patience >= _LONG_SECONDS)
        return opening if not self._opening and isinstance(opening, WifiCapture) else None

    def _judge(self, opening: Capture, is_final: bool) -> None:
        frames, strange = self._model.frames(steady_link(opening))
        # Whoever started the command may still be standing on the link.
        if not is_final and strange.sum() > frames.covered.sum() / 2:
            self._patience += _OPENING_SECONDS
            return
        self.unvalidated = self._model.predict(opening, self._may_be_unvalidated).unvalidated
        self._opening = []

    def _pass_gap(self) -> int:
        """Deep in a gap, or before the first packet, only the network's memory changes."""
        time, now = self._packets.time, self._next / FRAME_RATE
        coming = int(time.searchsorted(now + 1e-9, "right"))
        if coming < len(time) and (not coming or now - time[coming - 1] > _SHOWN_OF_A_GAP):
            count = max(int(time[coming] * FRAME_RATE) - self._next - 1, 0) // STREAMS * STREAMS
            self._network.idle(min(count, _LONGEST_IDLING))
            self._next += count
        return self._next

    def _frames_before(self, stop: int) -> Iterator[PoseFrame]:
        while self._pass_gap() < stop:
            numbers = np.arange(self._next, min(self._next + _FRAMES_AT_ONCE, stop))
            times, packets = numbers / FRAME_RATE, self._packets
            where = self._rooms.at(times, packets.time, packets.csi)
            frames = packets.frames(times, where.room)
            strange = where.strange(self._model.settings.farthest_static)
            people = self._network.run(frames)
            people = people[(people.scores >= self._least_score) & ~strange[people.frame]]
            people = replace(people, frame=people.frame + self._next)
            before = packets.time.searchsorted(times + 1e-9, "right") - 1
            silence = np.where(before < 0, np.inf, times - packets.time[before])
            for row in np.flatnonzero(silence <= _SHOWN_OF_A_GAP):
                status: Status = "unknown static channel" if strange[row] else "ok"
                status = status if frames.covered[row] else "no signal"
                yield PoseFrame(int(numbers[row]), status, people.at(numbers[row]))
            self._next += len(numbers)
            packets.forget(self._next / FRAME_RATE)


class _Packets:
    """Those that frames still need, in time order."""

    def __init__(self, front_end: FrontEnd):
        self._front_end, self._origin = front_end, np.nan
        self._history = (front_end.filters.shape[1] + 2) / front_end.rate
        self._history += longest_bridge(front_end.rate)
        self.time = np.empty(0)
        self._pieces = [np.empty((0, *front_end.references.shape[1:]), np.complex64)]
        self._components: dict[int, np.ndarray] = {}  # by room, of the earliest packets

    @property
    def csi(self) -> np.ndarray:
        if len(self._pieces) > 1:
            self._pieces = [np.concatenate(self._pieces)]
        return self._pieces[0]

    def add(self, time: np.ndarray, csi: np.ndarray) -> None:
        is_disordered = (np.diff(np.append(self.time[-1:], time)) < 0).any()
        self.time = np.append(self.time, time)
        self._pieces.append(csi)
        if is_disordered:
            order = np.argsort(self.time, kind="stable")
            self.time, self._pieces, self._components = self.time[order], [self.csi[order]], {}
        if np.isnan(self._origin) and len(time):
            self._origin = self.time[0]
        if len(self.time) > _MOST_OPENING_PACKETS and self.time[-1] - self.time[0] < self._history:
            raise MismatchError("its clock stands still", "Restart the radio.")

    def frames(self, times: np.ndarray, rooms: np.ndarray) -> Frames:
        front_end, rate = self._front_end, self._front_end.rate
        # The samples lie where those of the whole capture would.
        first = max(int((times[0] - self._history - self._origin) * rate), 0)
        first = max(first, int(np.ceil((self.time[0] - self._origin) * rate - 1e-9)))
        start = self._origin + first / rate
        count = max(int((times[-1] - start) * rate + 1e-6) + 1, 1)
        frames = None
        for room in np.unique(rooms).tolist():
            grid = resample_from(start, count, self.time, self._components_in(room), rate)
            own = front_end.frames(grid, self.time, times)
            frames = frames or own
            frames.looks[rooms == room] = own.looks[rooms == room]
        assert frames
        return frames

    def forget(self, next_time: float) -> None:
        needed = next_time - self._history - 1 / self._front_end.rate
        count = max(int(self.time.searchsorted(needed)) - 1, 0)
        self.time, self._pieces = self.time[count:], [self.csi[count:]]
        self._components = {room: known[count:] for room, known in self._components.items()}

    def _components_in(self, room: int) -> np.ndarray:
        known = self._components.get(room, self._front_end.basis[:0])
        if len(known) < len(self.time):
            new = self._front_end.components(self.csi[len(known) :], room)
            known = self._components[room] = np.concatenate([known, new])
        return known


class _Rooms:
    """`Whereabouts.of`, with the past in place of the whole capture."""

    def __init__(self, front_end: FrontEnd):
        self._front_end, self._slot = front_end, -np.inf
        self._recent: deque[np.ndarray] = deque(maxlen=_SAMPLES_REMEMBERED)
        self._nearest: deque[float] = deque(maxlen=round(_CALM_SECONDS / _SAMPLE_SECONDS))
        self._past, self._calm = np.zeros(len(front_end.references)), 0.0

    def at(self, times: np.ndarray, packet_times: np.ndarray, csi: np.ndarray) -> Whereabouts:
        slots, past = packet_times // _SAMPLE_SECONDS, []
        for time in times:
            while (row := slots.searchsorted(self._slot, "right")) < len(slots):
                if packet_times[row] > time + 1e-9:
                    break
                self._slot = slots[row]
                self._sample(csi[row : row + 1])
            past.append(self._past)
        is_long = len(self._nearest) * _SAMPLE_SECONDS >= _LONG_SECONDS
        return Whereabouts(np.argmin(past, 1), np.min(past, 1), self._calm, is_long)

    def _sample(self, csi: np.ndarray) -> None:
        front_end = self._front_end
        settings = front_end.subcarriers, front_end.quarter_turns
        apart = np.concatenate([distances(csi, room, *settings) for room in front_end.references])
        self._recent.append(apart)
        self._nearest.append(apart.min())
        self._past, self._calm = np.min(self._recent, 0), float(np.quantile(self._nearest, 0.1))


class _Network:
    """Even and odd frames have a memory each. The one whose turn it is comes first."""

    def __init__(self, model: PoseModel):
        self._model, self._width = model, model.settings.network["width"]
        self._session = model._session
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
        front_end = self._model.front_end
        shape = STREAMS, len(front_end.filters), 2 * front_end.basis.shape[1]
        for left in range(frames // STREAMS, 0, -_FRAMES_AT_ONCE):
            self._step(np.zeros((min(left, _FRAMES_AT_ONCE), *shape), np.float32))

    def _step(self, looks: np.ndarray, *_: np.ndarray) -> Sequence[np.ndarray]:
        hidden, cell = self._state
        outputs = self._session.run(None, {"looks": looks, "hidden": hidden, "cell": cell})
        self._state = outputs[-2:]
        return outputs
