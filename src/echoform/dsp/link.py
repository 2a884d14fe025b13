"""The packets of a WiFi capture that one model can use: one sender, one shape, in time order."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from echoform.capture import LINK_FIELDS, Capture, WifiCapture, compact
from echoform.dsp.grid import longest_bridge, packet_rate
from echoform.errors import EchoformError, MismatchError
from echoform.joining import join, on_axes_of

REORDERING = 0.05  # seconds; a longer step backwards is the clock being reset


@dataclass(frozen=True)
class Link:
    capture: WifiCapture  # every value is valid, and time never decreases
    rate: float
    clock_resets: np.ndarray  # times after which the clock went back; each became a gap


def steady_link(capture: Capture) -> Link:
    """Keep the packets of the commonest shape, and count the others as skipped."""
    if not isinstance(capture, WifiCapture):
        raise MismatchError("it is not a WiFi capture", "This needs channel state information.")
    capture.require_unmixed()
    shaped = _carrying(capture, _commonest_shape(capture))
    usable = _has_signal(shaped)
    if not usable.any():
        raise EchoformError("no packet holds a signal", "Check the radio and record again.")
    stray = usable & _lone_jumps(shaped.time)
    skipped = Counter(capture.skipped) + Counter(
        {
            "packets with other antennas or subcarriers than most": len(capture) - len(shaped),
            "packets that are all zero or not finite": int((~usable).sum()),
            "packets whose time is far from both neighbours'": int(stray.sum()),
        }
    )
    usable &= ~stray
    kept = shaped if usable.all() else shaped.take(usable)

    rate = packet_rate(kept.time)
    shifts = _shifts(kept.time, kept.time[0], rate)
    time = kept.time + np.cumsum(shifts)
    kept = replace(kept, time=time, skipped=dict(skipped))
    if (np.diff(time) < 0).any():
        kept = kept.take(np.argsort(time, kind="stable"))
    return Link(kept, rate, time[np.flatnonzero(shifts) - 1])


class LinkStream:
    """`steady_link`, a piece at a time. The opening packets settle the sender and the shape."""

    def __init__(self, opening: WifiCapture, rate: float):
        self._like, self._carried = opening.take(slice(0)), _commonest_shape(opening)
        self._link = {
            name: opening.fields[name][0].item() for name in LINK_FIELDS if name in opening.fields
        }
        self._rate, self._shift = rate, 0.0
        self._held: list[WifiCapture] = []
        self._judged = self._kept = np.empty(0)  # the last such packet's time

    def push(self, piece: WifiCapture, last: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Times, which may be a little out of order, and CSI."""
        piece = on_axes_of(piece, self._like)
        for name, value in self._link.items():
            if (others := piece.fields[name] != value).any():
                piece = piece.take(~others)
        shaped = join([*self._held, _carrying(piece, self._carried)])
        time, self._held = np.append(self._judged, shaped.time), []
        usable = _has_signal(shaped)
        if len(shaped):
            usable &= ~_lone_jumps(time)[len(self._judged) :]
            leap = abs(np.diff(time[-2:]))  # only the next packet shows whether it is a lone one
            if not last and (leap > max(REORDERING, 1.5 / self._rate)).any():
                self._held, usable[-1], time = [shaped.take(slice(-1, None))], False, time[:-1]
            self._judged = time[-1:]
        time = shaped.time[usable]
        if len(time):
            shifts = _shifts(time, np.append(self._kept, time)[0], self._rate)
            self._kept, time = time[-1:], time + self._shift + np.cumsum(shifts)
            self._shift += shifts.sum()
        return time, shaped.csi[usable]


def _has_signal(capture: WifiCapture) -> np.ndarray:
    csi = capture.csi
    power = np.linalg.norm(csi.reshape(len(csi), math.prod(csi.shape[1:])), axis=1)
    return np.isfinite(power) & (power > 0)


def _shifts(time: np.ndarray, before: float, rate: float) -> np.ndarray:
    """What to add from each packet on, so that a reset of the clock becomes a gap."""
    steps = np.diff(time, prepend=before)
    return np.where(steps < -REORDERING, 2 * longest_bridge(rate) - steps, 0)


def _lone_jumps(time: np.ndarray) -> np.ndarray:
    """The packets whose time leaps away, while the next one goes on from the one before."""
    there, back = np.diff(time, prepend=time[0]), np.diff(time, append=time[-1])
    return (
        (np.minimum(there, back) < -REORDERING)
        & (there + back >= 0)
        & (abs(there + back) < abs(there) / 2)
    )


def _commonest_shape(capture: WifiCapture) -> np.ndarray:
    """bool [subcarrier, rx, tx]: what the most packets carry."""
    if not len(capture) or compact(capture.valid).all():
        return np.ones(capture.csi.shape[1:], bool)
    patterns = np.packbits(capture.valid.reshape(len(capture), -1), axis=1)
    keys = np.ascontiguousarray(patterns).view(f"V{patterns.shape[1]}").ravel()
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    return capture.valid[first[(counts * patterns[first].any(1)).argmax()]]


def _carrying(capture: WifiCapture, carried: np.ndarray) -> WifiCapture:
    """The packets that carry just that, on its subcarriers and antennas."""
    if carried.all() and compact(capture.valid).all():
        return capture
    if not carried.any():
        return capture.take(slice(0))
    subcarriers, rx, tx = (np.unique(indices) for indices in np.nonzero(carried))
    chosen = capture.take((capture.valid == carried).all((1, 2, 3)))
    csi = np.where(carried, chosen.csi, 0)[np.ix_(np.arange(len(chosen)), subcarriers, rx, tx)]
    return replace(
        chosen, csi=csi, subcarriers=capture.subcarriers[subcarriers], valid=np.array(True)
    )
