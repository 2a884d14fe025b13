"""The captures of several receivers, replayed together."""

import numpy as np

from echoform.capture import WifiCapture
from echoform.dsp.rig import Rig
from echoform.formats.source import as_source
from echoform.live.sources.base import Piece, Pieces
from echoform.live.sources.replay import ReplaySource


class RigReplaySource(ReplaySource):
    """It replays a timetable of all packets, and hands out each node's as they fall due."""

    def __init__(self, rig: Rig, speed: float = 1.0):
        time, self._rig, self.receivers = rig.time, rig, len(rig.links)
        timetable = WifiCapture(np.zeros((len(time), 1, 1, 1)), time, np.zeros(1))
        super().__init__(as_source(timetable), speed)

    def connect(self) -> Pieces:
        sent, heard = dict.fromkeys(self._rig.links, 0), dict.fromkeys(self._rig.links, -np.inf)
        for due in super().connect():
            if due is None:
                yield None
                continue
            # A node that comes back goes first, or frames would be given without it.
            for name in sorted(sent, key=heard.__getitem__):
                link = self._rig.links[name]
                stop = int(link.capture.time.searchsorted(due.capture.time[-1], "right"))
                if stop > sent[name]:
                    yield Piece(link.capture.take(slice(sent[name], stop)), due.arrival, name)
                    sent[name], heard[name] = stop, link.capture.time[stop - 1]
