"""Putting the packets from a parser on common axes."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from echoform.capture import WifiCapture, WifiRadio
from echoform.formats.packets import Batch, Group, Parser, Tones
from echoform.formats.source import split_parts


class Survey:
    """The union of everything that a run of batches holds."""

    def __init__(self, parser: Parser):
        self.parser = parser
        self.length = self.rx = self.tx = self.clock_start = 0
        self.part_type = np.dtype(np.int8)
        self.subcarriers = np.empty(0, int)
        self.spacing = np.inf  # 802.11ax has four subcarriers to each older one: the finest counts
        self.fields: dict[str, np.ndarray] = {}  # no rows: only the type and shape
        self._tones: set[Tones] = set()
        self._channels: dict[str, set[float]] = {"carrier": set(), "bandwidth": set()}

    def add(self, batch: Batch) -> None:
        if not self.length:
            self.clock_start = int(batch.clock[0])
        self.length += len(batch)
        for group in batch.groups:
            rx, tx = group.antennas
            self.rx, self.tx = max(self.rx, rx.stop), max(self.tx, tx.stop)
            self.part_type = np.result_type(self.part_type, group.parts)
            if group.tones not in self._tones:
                self._add_tones(group.tones)
        for name, values in batch.fields.items():
            self.fields.setdefault(name, values[:0].copy())
            if name in self._channels and len(self._channels[name]) < 3:
                self._channels[name].update((float(values.min()), float(values.max())))

    def _add_tones(self, tones: Tones) -> None:
        self._tones.add(tones)
        if tones.spacing < self.spacing < np.inf:
            self.subcarriers = self.subcarriers * round(self.spacing / tones.spacing)
        self.spacing = min(self.spacing, tones.spacing)
        both = np.sort(np.append(self.subcarriers, self.indices(tones)))
        self.subcarriers = both[np.append(True, np.diff(both) > 0)]

    def indices(self, tones: Tones) -> np.ndarray:
        return tones.indices * round(tones.spacing / self.spacing)

    @property
    def axes(self) -> tuple[tuple[int, int, int], float, np.dtype]:
        """A packet's shape, the subcarrier spacing and the type of the samples."""
        shape = len(self.subcarriers), self.rx, self.tx
        return shape, self.spacing, np.result_type(self.part_type, np.complex64)

    @property
    def row_bytes(self) -> int:
        shape, _, sample_type = self.axes
        return prod(shape) * sample_type.itemsize

    @property
    def radio(self) -> WifiRadio:
        shared: dict[str, Any] = {
            name: min(values) or None if len(values) == 1 else None
            for name, values in self._channels.items()
        }
        if not any(self._channels["carrier"]):
            shared["carrier"] = self.parser.options.carrier
        return replace(self.parser.radio, subcarrier_spacing=self.spacing, **shared)


class Assembly:
    """A capture being filled with surveyed batches. Room that stays empty takes no memory."""

    def __init__(self, survey: Survey, room: int):
        self._survey, self._axes, self._length = survey, survey.axes, 0
        shape, _, sample_type = self._axes
        self._csi, self._time = np.zeros((room, *shape), sample_type), np.empty(room)
        self._fields: dict[str, np.ndarray] = {}
        self._valid: np.ndarray | None = None  # one row, for as long as all packets share it

    @classmethod
    def of(cls, survey: Survey, batch: Batch) -> WifiCapture:
        assembly = cls(survey, len(batch))
        assembly.add(batch)
        return assembly.finish()

    def takes(self, batch: Batch) -> bool:
        return self._survey.axes == self._axes and self._length + len(batch) <= len(self._time)

    def add(self, batch: Batch) -> None:
        rows = slice(self._length, self._length + len(batch))
        self._time[rows] = (batch.clock - self._survey.clock_start) / 1e9
        for name, kind in self._survey.fields.items():
            if name not in self._fields:
                self._fields[name] = np.zeros((len(self._time), *kind.shape[1:]), kind.dtype)
            if name in batch.fields:
                self._fields[name][rows] = batch.fields[name]
        subcarriers, parts = self._survey.subcarriers, split_parts(self._csi[rows])
        columns = [
            _as_slice(np.searchsorted(subcarriers, self._survey.indices(group.tones)))
            for group in batch.groups
        ]
        for group, own in zip(batch.groups, columns, strict=True):
            parts[_place(group.rows, own, group)] = group.parts
        self._mark_valid(batch, columns, rows)
        self._length = rows.stop

    def _mark_valid(self, batch: Batch, columns: list[slice | np.ndarray], rows: slice) -> None:
        alike = all(len(group.rows) == len(batch) for group in batch.groups)
        valid = np.zeros((1 if alike else len(batch), *self._csi.shape[1:]), bool)
        for group, own in zip(batch.groups, columns, strict=True):
            place = _place(group.rows[:1] if alike else group.rows, own, group)
            valid[place] = np.reshape(group.tones.usable, (-1, 1, 1))
        if self._valid is None:
            self._valid = valid[:1]
        if len(self._valid) == 1 < len(self._csi):
            if (valid == self._valid).all():
                return
            shared, self._valid = self._valid, np.zeros(self._csi.shape, bool)
            self._valid[: rows.start] = shared
        self._valid[rows] = valid

    def finish(self) -> WifiCapture:
        survey, rows = self._survey, slice(self._length)
        return WifiCapture(
            self._csi[rows],
            self._time[rows],
            survey.subcarriers,
            survey.radio,
            self._valid[rows],  # type: ignore[index]
            dict(survey.parser.skipped),
            fields={name: values[rows] for name, values in self._fields.items()},
            clock_start=survey.clock_start / 1e9,
            notes=tuple(survey.parser.notes),
        )


def _as_slice(ascending: np.ndarray) -> slice | np.ndarray:
    """Slices copy many times faster than lists of indices."""
    first, last = ascending[0], ascending[-1]
    return slice(first, last + 1) if last - first + 1 == len(ascending) else ascending


def _place(
    rows: np.ndarray, columns: slice | np.ndarray, group: Group
) -> tuple[slice | np.ndarray, ...]:
    index = _as_slice(rows)
    if isinstance(index, np.ndarray) and isinstance(columns, np.ndarray):
        index = index[:, None]
    return index, columns, *group.antennas
