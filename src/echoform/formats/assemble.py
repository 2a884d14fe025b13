"""Putting the packets from a parser on common axes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from echoform.capture import WifiCapture
from echoform.errors import FormatError
from echoform.formats.packets import Batch, Group, Parser, Tones
from echoform.formats.source import Source, require_room, rows_per_chunk, split_parts

BLOCK_BYTES = 1 << 20


class Survey:
    """The union of everything that a run of batches holds."""

    def __init__(self, parser: Parser):
        self.parser = parser
        self.length = self.rx = self.tx = self.clock_start = 0
        self.part_type = np.dtype(np.int8)
        self._tones: set[Tones] = set()
        self._fields: dict[str, np.ndarray] = {}  # no rows: only the type and shape
        self._channels: dict[str, set[float]] = {"carrier": set(), "bandwidth": set()}

    def add(self, batch: Batch) -> None:
        if not len(batch):
            return
        if not self.length:
            self.clock_start = int(batch.clock[0])
        self.length += len(batch)
        for group in batch.groups:
            rx, tx = group.antennas
            self.rx, self.tx = max(self.rx, rx.stop), max(self.tx, tx.stop)
            self.part_type = np.result_type(self.part_type, group.parts)
            self._tones.add(group.tones)
        for name, values in batch.fields.items():
            self._fields[name] = np.concatenate([self._fields.get(name, values[:0]), values[:0]])
            if name in self._channels:
                self._channels[name].update(np.unique(values).tolist())

    @property
    def spacing(self) -> float:
        """802.11ax has four subcarriers to each older one; a mixed file counts in the finest."""
        return min(tones.spacing for tones in self._tones)

    @property
    def subcarriers(self) -> np.ndarray:
        return np.unique(np.concatenate([self._indices(tones) for tones in self._tones]))

    @property
    def sample_type(self) -> np.dtype:
        return np.result_type(self.part_type, np.complex64)

    @property
    def row_bytes(self) -> int:
        return len(self.subcarriers) * self.rx * self.tx * self.sample_type.itemsize

    def assemble(self, batches: list[Batch]) -> WifiCapture:
        """One capture from surveyed batches. It empties the list to free their memory."""
        subcarriers, length = self.subcarriers, sum(map(len, batches))
        csi = np.zeros((length, len(subcarriers), self.rx, self.tx), self.sample_type)
        parts, time = split_parts(csi), np.empty(length)
        fields = {k: np.zeros((length, *v.shape[1:]), v.dtype) for k, v in self._fields.items()}
        columns = {
            t: _as_slice(np.searchsorted(subcarriers, self._indices(t))) for t in self._tones
        }
        valid = self._common_mask(batches, columns, csi.shape)
        masks_differ = valid is None
        if valid is None:
            valid = np.zeros(csi.shape, bool)
        start = 0
        batches.reverse()
        while batches:
            batch = batches.pop()
            rows = slice(start, start + len(batch))
            time[rows] = (batch.clock - self.clock_start) / 1e9
            for name, values in batch.fields.items():
                fields[name][rows] = values
            for group in batch.groups:
                place = _place(group, columns[group.tones])
                parts[rows][place] = group.parts
                if masks_differ:
                    valid[rows][place] = _usable(group)
            start = rows.stop
        return WifiCapture(
            csi,
            time,
            subcarriers,
            replace(self.parser.radio, subcarrier_spacing=self.spacing, **self._shared_channel()),  # type: ignore[arg-type]
            valid,
            dict(self.parser.skipped),
            fields=fields,
            clock_start=self.clock_start / 1e9,
            notes=tuple(self.parser.notes),
        )

    def _indices(self, tones: Tones) -> np.ndarray:
        return tones.indices * round(tones.spacing / self.spacing)

    def _shared_channel(self) -> dict[str, float | None]:
        shared = {k: min(v) or None if len(v) == 1 else None for k, v in self._channels.items()}
        if not any(self._channels["carrier"]):
            shared["carrier"] = self.parser.options.carrier
        return shared

    def _common_mask(
        self, batches: list[Batch], columns: dict[Tones, slice | np.ndarray], shape: tuple[int, ...]
    ) -> np.ndarray | None:
        """The one mask of all packets, if they have one: it then takes no memory."""
        groups = [group for batch in batches for group in batch.groups]
        pairs = sum(group.parts[:, 0, ..., 0].size for group in groups)
        if len({group.tones for group in groups}) != 1 or pairs != shape[0] * self.rx * self.tx:
            return None
        mask = np.zeros((1, shape[1], 1, 1), bool)
        mask[:, columns[groups[0].tones]] = _usable(groups[0])
        return mask


class ParsedSource(Source):
    """A file read through a parser. Chunks take a first pass to learn the axes."""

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
        survey, batches = Survey(self._new_parser()), []
        for batch in self._batches(survey.parser):
            survey.add(batch)
            batches.append(batch)
            if len(batches) % 64 == 0:
                require_room(survey.length * survey.row_bytes)
        _require_packets(survey)
        require_room(survey.length * survey.row_bytes)
        return survey.assemble(batches)

    def chunks(self) -> Iterator[WifiCapture]:
        survey = self._surveyed()
        step = rows_per_chunk(survey.row_bytes)
        for batch in self._batches(self._new_parser()):
            for start in range(0, len(batch), step):
                yield survey.assemble([_rows_of(batch, start, start + step)])

    def _surveyed(self) -> Survey:
        if self._survey is None:
            survey = Survey(self._new_parser())
            for batch in self._batches(survey.parser):
                survey.add(batch)
            _require_packets(survey)
            self._survey = survey
        return self._survey

    def _batches(self, parser: Parser) -> Iterable[Batch]:
        with self._path.open("rb") as file:
            for start in range(0, self._size, BLOCK_BYTES):
                left = self._size - start
                batch = parser.feed(file.read(min(left, BLOCK_BYTES)), last=left <= BLOCK_BYTES)
                if len(batch):
                    yield batch


def _require_packets(survey: Survey) -> None:
    if not survey.length:
        parser = survey.parser
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in parser.skipped.items())
        raise FormatError(
            f"this {parser.FORMAT} capture has no usable packet" + (reasons and f" ({reasons})"),
            " ".join(parser.notes) or "Record again, and check that packets are being sent.",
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


def _as_slice(ascending: np.ndarray) -> slice | np.ndarray:
    """Slices copy many times faster than lists of indices."""
    first, last = ascending[0], ascending[-1]
    return slice(first, last + 1) if last - first + 1 == len(ascending) else ascending


def _place(group: Group, columns: slice | np.ndarray) -> tuple[slice | np.ndarray, ...]:
    rows = _as_slice(group.rows)
    if isinstance(rows, np.ndarray) and isinstance(columns, np.ndarray):
        rows = rows[:, None]
    return rows, columns, *group.antennas


def _usable(group: Group) -> np.ndarray:
    return np.reshape(group.tones.usable, (-1, 1, 1))
