"""One receiver's front end on packets as they arrive, keeping only the last second of them."""

import math
from collections import deque

import numpy as np

from echoform.capture import Capture, WifiCapture
from echoform.dsp.grid import longest_bridge, resample_from
from echoform.dsp.link import LinkStream
from echoform.errors import MismatchError
from echoform.joining import join
from echoform.pose.features import FRAME_RATE, Frames, FrontEnd
from echoform.pose.rooms import (
    LONG_SECONDS,
    SAMPLE_SECONDS,
    SAMPLES_REMEMBERED,
    Whereabouts,
    distances_from_rooms,
)

MOST_PACKETS = 50_000  # that are kept, should the clock stand still
_MOST_HELD = 32  # pieces
_CALM_SECONDS = 300.0  # the past that stands in for the whole capture


def frames_before(time: float) -> int:
    return math.ceil(time * FRAME_RATE - 1e-6)


class NodeStream:
    def __init__(self, opening: Capture, front_end: FrontEnd, farthest_static: float):
        """The `opening` packets settle the sender and the shape. They still have to be pushed."""
        assert isinstance(opening, WifiCapture)
        self._link, self._limit = LinkStream(opening, front_end.rate), farthest_static
        self._packets, self._rooms = _Packets(front_end), _Rooms(front_end)
        self._empty = opening.take(slice(0))
        self._held: list[WifiCapture] = []

    @property
    def time(self) -> np.ndarray:
        """Of the packets that are kept, ascending. The newest is, unless it is being held."""
        return self._packets.time

    def push(self, piece: Capture) -> None:
        """Cleaning costs the same for one packet as for dozens, so those that can complete no
        frame are held until one comes that may, or until `flush`."""
        assert isinstance(piece, WifiCapture)
        self._held.append(piece)
        if len(self.time) and len(piece) and len(self._held) < _MOST_HELD:
            newest = self.time[-1]
            due = frames_before(newest) / FRAME_RATE
            if newest <= piece.time.min() and piece.time.max() <= due:
                return
        self.flush()

    def flush(self, last: bool = False) -> None:
        if self._held or last:
            pieces, self._held = self._held or [self._empty], []
            self._packets.add(*self._link.push(join(pieces), last))

    def frames(self, times: np.ndarray, next_time: float) -> tuple[Frames, np.ndarray]:
        """With those whose static channel is unknown. Later calls start at `next_time`."""
        packets = self._packets
        where = self._rooms.at(times, packets.time, packets.csi)
        frames = packets.frames(times, where.room)
        packets.forget(next_time)
        return frames, where.strange(self._limit) & frames.covered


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
        self.time = np.concatenate([self.time, time])
        self._pieces.append(csi)
        if (self.time[1:] < self.time[:-1]).any():
            order = np.argsort(self.time, kind="stable")
            self.time, self._pieces, self._components = self.time[order], [self.csi[order]], {}
        if np.isnan(self._origin) and len(time):
            self._origin = self.time[0]
        if len(self.time) > MOST_PACKETS and self.time[-1] - self.time[0] < self._history:
            raise MismatchError("its clock stands still", "Restart the radio.")

    def frames(self, times: np.ndarray, rooms: np.ndarray) -> Frames:
        front_end, rate = self._front_end, self._front_end.rate
        # The samples lie where those of the whole capture would.
        first = max(int((times[0] - self._history - self._origin) * rate), 0)
        first = max(first, int(np.ceil((self.time[0] - self._origin) * rate - 1e-9)))
        start = self._origin + first / rate
        count = max(int((times[-1] - start) * rate + 1e-6) + 1, 1)
        frames = None
        for room in set(rooms.tolist()):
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
        self._recent: deque[np.ndarray] = deque(maxlen=SAMPLES_REMEMBERED)
        self._nearest: deque[float] = deque(maxlen=round(_CALM_SECONDS / SAMPLE_SECONDS))
        self._past, self._calm = np.zeros(len(front_end.references)), 0.0

    def at(self, times: np.ndarray, packet_times: np.ndarray, csi: np.ndarray) -> Whereabouts:
        slots, past = packet_times // SAMPLE_SECONDS, []
        for time in times:
            while (row := slots.searchsorted(self._slot, "right")) < len(slots):
                if packet_times[row] > time + 1e-9:
                    break
                self._slot = slots[row]
                self._sample(csi[row : row + 1])
            past.append(self._past)
        is_long = len(self._nearest) * SAMPLE_SECONDS >= LONG_SECONDS
        return Whereabouts(np.argmin(past, 1), np.min(past, 1), self._calm, is_long)

    def _sample(self, csi: np.ndarray) -> None:
        apart, nearest = distances_from_rooms(csi, self._front_end)
        self._recent.append(apart[:, 0])
        self._nearest.append(nearest[0])
        self._past, self._calm = np.min(self._recent, 0), float(np.quantile(self._nearest, 0.1))
