"""What a WiFi parser is and what it returns. Files and live streams use the same parsers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from io import BufferedReader
from typing import Any, ClassVar

import numpy as np

from echoform.capture import WifiRadio
from echoform.formats.plans import SPACING
from echoform.options import ReadOptions

_MOST_REASONS = 32


@dataclass(frozen=True, eq=False)
class Tones:
    """The subcarriers of one kind of packet. Build each once: they are compared by identity."""

    indices: np.ndarray  # true indices, ascending
    usable: np.ndarray | bool = True  # False where the value is a null, a blank pilot or junk
    spacing: float = SPACING  # Hz


@dataclass
class Group:
    """Packets of a batch that share their subcarriers and antennas."""

    rows: np.ndarray  # where they stand in the batch, ascending
    parts: np.ndarray  # [packet, subcarrier, rx, tx, (real, imaginary)] in the file's own type
    tones: Tones
    first_rx: int = 0
    first_tx: int = 0
    rx_step: int = 1  # 2 for antennas A and C

    @property
    def antennas(self) -> tuple[slice, slice]:
        rx, tx = self.parts.shape[2:4]
        last_rx = self.first_rx + (rx - 1) * self.rx_step
        return (
            slice(self.first_rx, last_rx + 1, self.rx_step),
            slice(self.first_tx, self.first_tx + tx),
        )


@dataclass
class Batch:
    """The packets in one stretch of bytes."""

    clock: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # ns, unwrapped
    groups: list[Group] = field(default_factory=list)
    fields: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.clock)

    def without_gaps(self) -> Batch:
        """Without the rows that no group fills."""
        filled = np.zeros(len(self), bool)
        for group in self.groups:
            filled[group.rows] = True
        return self.only(filled)

    def only(self, kept: np.ndarray) -> Batch:
        """The rows that a mask marks."""
        if kept.all():
            return self
        renumbered, groups = np.cumsum(kept) - 1, []
        for group in self.groups:
            if (own := kept[group.rows]).any():
                parts = group.parts if own.all() else group.parts[own]
                groups.append(replace(group, rows=renumbered[group.rows[own]], parts=parts))
        fields = {name: values[kept] for name, values in self.fields.items()}
        return Batch(self.clock[kept], groups, fields)


class UnreadableError(Exception):
    """Why some packets are skipped."""


class Parser(ABC):
    """Turns bytes into packets. How the bytes are divided between calls makes no difference."""

    FORMAT: ClassVar[str]
    REMEDY = "Record again, and check that packets are being sent."
    radio: WifiRadio
    is_live = False  # then a read that ends with a record shows that the record is whole

    def __init__(self, options: ReadOptions | None = None):
        self.options = options or ReadOptions()
        self.skipped: Counter[str] = Counter()
        self.notes: dict[str, None] = {}  # an ordered set
        self._last_count: int | None = None

    @abstractmethod
    def feed(self, data: bytes, last: bool = False) -> Batch:
        """The packets that `data` completes. With `last`, nothing is held back for more bytes."""

    def feed_from(self, file: BufferedReader, size: int, last: bool) -> Batch:
        """`feed` with the next `size` bytes of a file."""
        return self.feed(file.read(size), last)

    def pause(self) -> Batch:
        """A stream has fallen silent: the whole packets that were waiting for the next one."""
        return Batch()

    def skip(self, reason: str, count: int | np.integer = 1) -> None:
        if count:
            if reason not in self.skipped and len(self.skipped) >= _MOST_REASONS:
                reason = "other reasons"
            self.skipped[reason] += int(count)

    def note(self, text: str) -> None:
        self.notes[text] = None

    @property
    def remedy(self) -> str:
        """What to do if no packet is usable."""
        return " ".join(self.notes) or self.REMEDY

    def unwrap_clock(self, microseconds: np.ndarray) -> np.ndarray:
        """Nanoseconds from a 32-bit counter: each step is the shorter way round."""
        counts = microseconds.astype(np.uint32)
        if not len(counts):
            return np.empty(0, np.int64)
        previous = int(counts[0]) if self._last_count is None else self._last_count
        steps = np.diff(counts, prepend=np.uint32(previous % 2**32)).view(np.int32)
        unwrapped = previous + np.cumsum(steps, dtype=np.int64)
        self._last_count = int(unwrapped[-1])
        return unwrapped * 1000


class DatagramParser(Parser):
    """A format whose packets also travel over UDP."""

    @abstractmethod
    def feed_datagrams(self, datagrams: list[tuple[int, bytes]], last: bool = False) -> Batch:
        """Like `feed`, for payloads that each come with their time of arrival in nanoseconds."""


def by_kind(*keys: np.ndarray) -> Iterator[tuple[list[Any], np.ndarray]]:
    """Each combination of values that occurs, with the rows that have it."""
    if not len(keys[0]):
        return
    varying = [key for key in keys if (key != key[0]).any()]
    if not varying:
        yield [key[0].item() for key in keys], np.arange(len(keys[0]))
        return
    order = np.lexsort(varying)
    changes = np.zeros(len(order) - 1, bool)
    for key in varying:
        changes |= key[order[1:]] != key[order[:-1]]
    for rows in np.split(order, np.flatnonzero(changes) + 1):
        yield [key[rows[0]].item() for key in keys], rows
