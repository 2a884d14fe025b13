"""One pass over a capture of any size."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from echoform.capture import LINK_FIELDS, Capture, WifiCapture
from echoform.formats.packets import by_kind
from echoform.formats.source import Source
from echoform.inspection.levels import Levels
from echoform.inspection.timing import MOST_LINKS, Reception


class Summary(Reception):
    def __init__(self, source: Source, advance: Callable[[int], object] = int):
        """`advance` is told the length of each chunk."""
        self.format = source.format
        self.links: Counter[tuple[Any, ...]] = Counter()
        self.antenna_counts: Counter[str] = Counter()
        self.zero_filled = 0
        for number, chunk in enumerate(source.chunks()):
            if number == 0:
                self.like = chunk.take(np.empty(0, int))  # the axes, radio, counts and notes
                super().__init__(chunk)
                self.levels = Levels(chunk)
                self.link_fields = [name for name in LINK_FIELDS if name in chunk.fields]
            if len(chunk):
                self.add(chunk)
            advance(len(chunk))

    def add(self, chunk: Capture) -> None:
        super().add(chunk)
        self.levels.add(chunk)
        self.zero_filled += int(np.count_nonzero(chunk.fields.get("zero_filled", 0)))
        if not isinstance(chunk, WifiCapture):
            return
        self.antenna_counts.update(chunk.choices("antennas"))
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
