"""The packets of a WiFi capture that one model can use: one sender, one shape, in time order."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from echoform.capture import Capture, WifiCapture, compact
from echoform.dsp.grid import longest_bridge, packet_rate
from echoform.errors import EchoformError, MismatchError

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
    shaped = _commonest_shape(capture)
    power = np.linalg.norm(shaped.csi.reshape(len(shaped), np.prod(shaped.csi.shape[1:])), axis=1)
    usable = np.isfinite(power) & (power > 0)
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
    steps = np.diff(kept.time, prepend=kept.time[0])
    resets = steps < -REORDERING
    time = kept.time + np.cumsum(np.where(resets, 2 * longest_bridge(rate) - steps, 0))
    kept = replace(kept, time=time, skipped=dict(skipped))
    if (np.diff(time) < 0).any():
        kept = kept.take(np.argsort(time, kind="stable"))
    return Link(kept, rate, time[np.flatnonzero(resets) - 1])


def _lone_jumps(time: np.ndarray) -> np.ndarray:
    """The packets whose time leaps away, while the next one goes on from the one before."""
    there, back = np.diff(time, prepend=time[0]), np.diff(time, append=time[-1])
    return (
        (np.minimum(there, back) < -REORDERING)
        & (there + back >= 0)
        & (abs(there + back) < abs(there) / 2)
    )


def _commonest_shape(capture: WifiCapture) -> WifiCapture:
    if not len(capture) or compact(capture.valid).all():
        return capture
    patterns = np.packbits(capture.valid.reshape(len(capture), -1), axis=1)
    keys = patterns.view(f"V{patterns.shape[1]}").ravel()
    _, first, which, counts = np.unique(keys, True, True, True)
    commonest = (counts * patterns[first].any(1)).argmax()
    carried = capture.valid[first[commonest]]
    if not carried.any():
        return capture.take(slice(0))
    subcarriers, rx, tx = (np.unique(indices) for indices in np.nonzero(carried))
    chosen = capture.take(which == commonest)
    csi = np.where(carried, chosen.csi, 0)[np.ix_(np.arange(len(chosen)), subcarriers, rx, tx)]
    return replace(
        chosen, csi=csi, subcarriers=capture.subcarriers[subcarriers], valid=np.array(True)
    )
