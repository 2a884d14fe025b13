"""Bringing the captures of several receivers onto one clock."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from echoform.capture import Capture
from echoform.dsp.rig import Captures, Rig, by_node, named
from echoform.errors import MismatchError, blaming
from echoform.formats import read
from echoform.learn.takes import INFO_NAME, Take

_YEAR_2001 = 1e9  # s; a clock that reads less counts from power-on, or from the file's start
_SAME_START = 1e-3  # s
_EXCERPT, _TICK = 160, 100e-6  # packets, and seconds: crystals drift by about a tick in as many
_LEAST_VOTES, _LEAD = 30, 2.5  # packets that coincide at an offset, and their ratio to the next's


def read_rig(take: Take, reader: Callable[[Path], Capture] = read) -> Rig:
    """All receivers of a take."""
    paths = take.node_paths()
    captures = {name: reader(path) for name, path in paths.items()}
    offsets = take.info.offsets
    if offsets is not None:
        if strays := sorted(set(offsets) - {path.name for path in paths.values()}):
            cause = f"its {INFO_NAME} gives an offset for {strays[0]!r}, which is not its capture"
            raise MismatchError(cause, "Give the file's name, in quotes.", take.folder)
        offsets = {name: offsets.get(path.name, 0.0) for name, path in paths.items()}
    elif take.info.empty:  # nothing happens that could be out of step
        offsets = dict.fromkeys(paths, 0.0)
    with blaming(take.signal_path):
        return on_one_clock(captures, offsets)


def on_one_clock(captures: Captures, offsets: Mapping[str, float] | None = None) -> Rig:
    """`offsets` are seconds to add to each capture's times.

    Without them, the captures have to be recorded together, or hear one sender.
    """
    captures = named(captures)
    rig = Rig.of(captures)
    if offsets is not None:
        if set(offsets) != set(captures) or not np.isfinite(list(offsets.values())).all():
            names = ", ".join(map(repr, captures))
            raise MismatchError("the offsets do not fit", f"Give seconds for each of {names}.")
        nodes = {node: name for name in captures for node in by_node({name: captures[name]})}
        return rig.shifted({node: offsets[name] for node, name in nodes.items()})
    if len(captures) == 1 or len(rig.links) == 1 or _is_recorded_together(rig):
        return rig
    found = _found_offsets(rig)
    listed = ", ".join(f"{name!r} {offset:+.3f} s" for name, offset in found.items())
    note = f"The receivers share no clock. Offsets were found from the packet times: {listed}."
    return replace(rig.shifted(found), notes=(*rig.notes, note))


def _is_recorded_together(rig: Rig) -> bool:
    starts = [link.capture.clock_start for link in rig.links.values()]
    return max(starts) - min(starts) < _SAME_START and (starts[0] > _YEAR_2001 or rig.simulated)


def _found_offsets(rig: Rig) -> dict[str, float]:
    """Each node is tied to any that is placed already. Zero is the first packet of all."""
    times = {name: link.capture.time for name, link in rig.links.items()}
    placed = list(times)[:1]
    offsets = dict.fromkeys(placed, 0.0)
    for known in placed:
        for name in [name for name in times if name not in offsets]:
            if (offset := _offset_by_rhythm(times[known], times[name])) is not None:
                offsets[name] = offsets[known] + offset
                placed.append(name)
    if lost := [name for name in times if name not in offsets]:
        raise MismatchError(
            f"its receivers share no clock, and the packet times of {lost[0]!r} match those of "
            f"{placed[0]!r} at no single offset",
            f"Record them with one `echoform record`, or give [offsets] in {INFO_NAME}.",
        )
    zero = min(offsets[name] + time[0] for name, time in times.items())
    return {name: float(offsets[name] - zero) for name in times}


def _offset_by_rhythm(known: np.ndarray, time: np.ndarray) -> float | None:
    """What to add to `time`. A sender waits for a free channel, so its rhythm never repeats."""
    size = min(_EXCERPT, len(time))
    for share in (0.5, 0.25, 0.75, 0, 1):  # the middle first, which halves the clocks' drift
        excerpt = time[int(share * (len(time) - size)) :][:size]
        ticks, votes = np.unique((known[:, None] - excerpt) // _TICK, return_counts=True)
        votes[:-1] += votes[1:] * (np.diff(ticks) == 1)
        best = votes.argmax()
        rival = votes[abs(ticks - ticks[best]) > 5].max(initial=0)
        if votes[best] >= max(_LEAST_VOTES, _LEAD * rival):
            return float((ticks[best] + 1) * _TICK)
    return None
