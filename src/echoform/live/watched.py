"""From the names that `live` is given to its sources."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from echoform.errors import EchoformError
from echoform.formats import open_chosen
from echoform.learn.takes import rig_at
from echoform.live.receiver import Tell
from echoform.live.sources import LiveSource, open_source, refuse_repeats
from echoform.live.sources.replay import ReplaySource
from echoform.live.sources.rig_replay import RigReplaySource
from echoform.options import ReadOptions


def open_sources(
    names: Sequence[str],
    options: ReadOptions,
    choice: Mapping[str, Any],
    speed: float,
    tell: Tell,
) -> list[LiveSource]:
    """A take of several receivers is one source, because its captures have their clock."""
    if not names:
        raise EchoformError("live needs a source", "For example: echoform live esp32:/dev/ttyUSB0")
    refuse_repeats(names)
    if len(names) == 1 and names[0] and (take := rig_at(Path(names[0]))):
        from echoform.pose.clocks import read_rig  # slow to import

        rig = read_rig(take, lambda path: open_chosen(path, options, choice).read())
        for note in rig.notes:
            tell(note)
        replay = RigReplaySource(rig, speed)
        replay.name = names[0]
        return [replay]
    sources = [open_source(name, options, choice, speed=speed) for name in names]
    for source in sources if len(sources) > 1 else ():
        if isinstance(source, ReplaySource):
            remedy = "Put the receivers' captures into one folder, and name that."
            raise EchoformError("a replay has no clock in common with others", remedy, source.name)
    return sources
