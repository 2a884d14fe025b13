"""A file of WiFi packets, read through a parser a block at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from echoform.capture import WifiCapture
from echoform.errors import FormatError
from echoform.formats.assemble import Assembly, Survey
from echoform.formats.packets import Batch, Parser
from echoform.formats.source import MAX_READ_BYTES, Source, require_room, rows_per_chunk

BLOCK_BYTES = 4 << 20


class PacketFile(Source):
    """Chunks take a first pass to learn the axes."""

    def __init__(self, path: Path, new_parser: Callable[[], Parser]):
        self._path, self._new_parser = path, new_parser
        self.format = new_parser().FORMAT
        self._survey: Survey | None = None
        self._size = path.stat().st_size  # a growing file must look the same in every pass

    def __len__(self) -> int:
        return self._surveyed().length

    def part_type(self) -> np.dtype:
        return self._surveyed().part_type

    def read(self) -> WifiCapture:
        # The first packets usually show the axes and the size of the whole, and one pass is enough.
        survey, assembly = Survey(self._new_parser()), None
        for number, (batch, share) in enumerate(self._batches(survey.parser)):
            survey.add(batch)
            require_room(survey.length * survey.row_bytes)
            if number == 0:
                room = len(batch) if share == 1 else round(len(batch) / share * 1.25) + 64
                if room * survey.row_bytes <= MAX_READ_BYTES:
                    assembly = Assembly(survey, room)
            if assembly and assembly.takes(batch):
                assembly.add(batch)
            else:
                assembly = None
        _require_packets(survey)
        if assembly is None:
            assembly = Assembly(survey, survey.length)
            for batch, _ in self._batches(self._new_parser()):
                assembly.add(batch)
        return assembly.finish()

    def chunks(self) -> Iterator[WifiCapture]:
        survey = self._surveyed()
        step = rows_per_chunk(survey.row_bytes)
        for batch, _ in self._batches(self._new_parser()):
            for start in range(0, len(batch), step):
                yield Assembly.of(survey, _rows_of(batch, start, start + step))

    def _surveyed(self) -> Survey:
        if self._survey is None:
            survey = Survey(self._new_parser())
            for batch, _ in self._batches(survey.parser):
                survey.add(batch)
            _require_packets(survey)
            self._survey = survey
        return self._survey

    def _batches(self, parser: Parser) -> Iterable[tuple[Batch, float]]:
        """Each batch that has packets, and the share of the file read so far."""
        # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise every
        # temporary array is mapped and zeroed anew, which takes longer than the parsing.
        # The second comes from that heap, and NumPy asks Linux to back it with huge pages.
        for _ in range(2):
            np.empty(7 * BLOCK_BYTES, np.uint8)
        with self._path.open("rb") as file:
            for start in range(0, self._size, BLOCK_BYTES):
                left = self._size - start
                batch = parser.feed_from(file, min(left, BLOCK_BYTES), last=left <= BLOCK_BYTES)
                if len(batch):
                    yield batch, min((start + BLOCK_BYTES) / self._size, 1)


def _require_packets(survey: Survey) -> None:
    if not survey.length:
        parser = survey.parser
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in parser.skipped.items())
        raise FormatError(
            f"this {parser.FORMAT} capture has no usable packet" + (reasons and f" ({reasons})"),
            parser.remedy,
        )


def _rows_of(batch: Batch, start: int, stop: int) -> Batch:
    groups = []
    for group in batch.groups:
        first, last = np.searchsorted(group.rows, [start, stop])
        if last > first:
            rows, parts = group.rows[first:last] - start, group.parts[first:last]
            groups.append(replace(group, rows=rows, parts=parts))
    fields = {name: values[start:stop] for name, values in batch.fields.items()}
    return Batch(batch.clock[start:stop], groups, fields)
