"""Keeping some packets of a WiFi capture of any size."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from echoform.capture import WifiCapture, compact, no_match
from echoform.errors import MismatchError
from echoform.formats.source import Source


def select(source: Source, choice: Mapping[str, Any]) -> Source:
    wanted = {name: value for name, value in choice.items() if value is not None}
    if set(wanted) == {"carrier"} and "carrier" not in next(source.chunks()).fields:
        return source  # the carrier then describes the radio, and chooses nothing
    return Selection(source, wanted) if wanted else source


class Selection(Source):
    """What `WifiCapture.select(**wanted)` gives, a piece at a time."""

    def __init__(self, source: Source, wanted: Mapping[str, Any]):
        self.format, self._source, self._wanted = source.format, source, wanted
        self._length, self._used = 0, np.array(False)
        self._channels: dict[str, Counter[Any]] = {"carrier": Counter(), "bandwidth": Counter()}
        held: dict[str, Counter[Any]] = {name: Counter() for name in wanted}
        for chunk, chosen in self._pairs():
            self._length += len(chosen)
            if len(chosen):
                self._used = self._used | compact(chosen.valid).any(axis=0)
            for name, counts in self._channels.items():
                counts.update(chosen.choices(name))
            for name, counts in held.items():
                counts.update({} if self._length else chunk.choices(name))
        if not self._length:
            raise no_match(wanted, held)

    def __len__(self) -> int:
        return self._length

    def part_type(self) -> np.dtype:
        return self._source.part_type()

    def chunks(self) -> Iterator[WifiCapture]:
        for _, chosen in self._pairs():
            if len(chosen):
                yield chosen.narrowed(self._used, self._channels)

    def read(self) -> WifiCapture:
        return _as_wifi(self._source.read()).select(**self._wanted)

    def _pairs(self) -> Iterator[tuple[WifiCapture, WifiCapture]]:
        for chunk in map(_as_wifi, self._source.chunks()):
            yield chunk, chunk.take(chunk.matching(self._wanted))


def _as_wifi(capture: object) -> WifiCapture:
    if not isinstance(capture, WifiCapture):
        raise MismatchError("it is not a WiFi capture", "Only WiFi packets can be chosen among.")
    return capture
