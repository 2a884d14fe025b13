"""One pass over a capture of any size."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from echoform.capture import LINK_FIELDS, Capture, WifiCapture
from echoform.formats.packets import by_kind
from echoform.formats.source import Source
from echoform.inspection.levels import Levels
from echoform.inspection.timing import Numbering, Timing

MOST_LINKS = 256  # beyond these, packets count towards the totals only


class Summary:
    def __init__(self, source: Source, advance: Callable[[int], object] = int):
        """`advance` is told the length of each chunk."""
        self.format = source.format
        self.transmitters: dict[str, Timing] = {}
        self.links: Counter[tuple[Any, ...]] = Counter()
        self.antenna_counts: Counter[str] = Counter()
        self.zero_filled = 0
        self._numbering = Numbering()
        for number, chunk in enumerate(source.chunks()):
            if number == 0:
                self.like = chunk.take(np.empty(0, int))  # the axes, radio, counts and notes
                self.timing = Timing(getattr(chunk.radio, "frame_period", None))
                self.levels = Levels(chunk)
                self.link_fields = [name for name in LINK_FIELDS if name in chunk.fields]
            if len(chunk):
                self._add(chunk)
            advance(len(chunk))

    def _add(self, chunk: Capture) -> None:
        self.timing.add(chunk.time)
        self.levels.add(chunk)
        self.zero_filled += int(np.count_nonzero(chunk.fields.get("zero_filled", 0)))
        if not isinstance(chunk, WifiCapture):
            return
        for name in ("counter", "sequence"):
            if name in chunk.fields:
                self._numbering.add(chunk.fields[name])
        self.antenna_counts.update(chunk.choices("antennas"))
        for (name,), rows in by_kind(chunk.transmitter):
            if name and (name in self.transmitters or len(self.transmitters) < MOST_LINKS):
                if name not in self.transmitters:
                    self.transmitters[name] = Timing()
                self.transmitters[name].add(chunk.time[rows])
        if self.link_fields:
            for values, rows in by_kind(*(chunk.fields[name] for name in self.link_fields)):
                if tuple(values) in self.links or len(self.links) < MOST_LINKS:
                    self.links[tuple(values)] += len(rows)

    def choices(self, name: str) -> Counter[Any]:
        """The number of packets with each value of a link field."""
        counts: Counter[Any] = Counter()
        if name in self.link_fields:
            for link, count in self.links.items():
                counts[link[self.link_fields.index(name)]] += count
        return counts

    @property
    def busiest_link(self) -> dict[str, Any]:
        values = self.links.most_common(1)[0][0] if self.links else ()
        return dict(zip(self.link_fields, values, strict=False))

    @property
    def main_timing(self) -> Timing:
        """The busiest transmitter's: intervals between different senders mean nothing."""
        return max(self.transmitters.values(), key=lambda t: t.count, default=self.timing)

    @property
    def loss(self) -> tuple[float | None, str]:
        """The share lost, and how that is known."""
        if (period := self.main_timing.period) is not None:
            return self.main_timing.loss, f"of a steady {1 / period:,.1f} a second"
        if self._numbering.loss is not None:
            return self._numbering.loss, "by the packets' numbers"
        return None, "no steady rate or numbering to tell by"
