"""Captures from the batches of a parser that is fed as the bytes arrive."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from echoform.capture import WifiCapture, describe_skipped, no_match
from echoform.formats.assemble import Assembly, Survey
from echoform.formats.packets import Batch, Parser


class PacketStream:
    """Each capture has the axes of all chosen packets so far, and times from the first packet."""

    def __init__(self, parser: Parser, choice: Mapping[str, Any]):
        """`choice` holds the arguments of `WifiCapture.select`."""
        self.parser = parser
        self._wanted = {name: value for name, value in choice.items() if value is not None}
        self._heard, self._chosen = Survey(parser), Survey(parser)
        self._passed_over: dict[str, Counter[Any]] = {}  # in the last batch, if all were

    def capture(self, batch: Batch) -> WifiCapture | None:
        if not len(batch):
            return None
        heard, wanted = _assembled(self._heard, batch), dict(self._wanted)
        # A carrier that the packets do not record describes the radio, and chooses nothing.
        if self.parser.options.carrier and "carrier" in batch.fields:
            wanted["carrier"] = self.parser.options.carrier
        if not wanted:
            return heard
        rows = heard.matching(wanted)
        self._passed_over = {} if rows.any() else {name: heard.choices(name) for name in wanted}
        if self._passed_over:
            return None
        chosen = _assembled(self._chosen, batch.only(rows))
        return replace(chosen, time=heard.time[rows], clock_start=heard.clock_start)

    def why_nothing(self) -> str:
        """What became of the bytes that gave no packet. Empty if there is nothing to tell."""
        if held := self._passed_over:
            wanted = self._wanted | {"carrier": self.parser.options.carrier}
            return f"Packets arrive, but {no_match(wanted, held)}"
        if self._heard.length or not self.parser.skipped:
            return ""
        return f"Skipped: {describe_skipped(dict(self.parser.skipped))}. {self.parser.remedy}"


def _assembled(survey: Survey, batch: Batch) -> WifiCapture:
    survey.add(batch)
    return Assembly.of(survey, batch)
