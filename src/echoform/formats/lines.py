"""Parsers of text that has a packet on each line."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from echoform.formats.binary import CACHE_BYTES
from echoform.formats.packets import Batch, Parser
from echoform.options import ReadOptions

MAX_LINE_BYTES = 1 << 20
DAMAGED_LINE = "damaged line"


class LineParser(Parser):
    MARKS: ClassVar[tuple[bytes, ...]]  # every file of the format holds one of these somewhere

    def __init__(self, options: ReadOptions | None = None):
        super().__init__(options)
        self._pending = b""

    @abstractmethod
    def decode(self, text: bytes) -> Batch:
        """The packets in whole lines."""

    def feed(self, data: bytes, last: bool = False) -> Batch:
        # All that matters is ASCII. Dropping NULs removes serial noise and UTF-16's padding.
        text = self._pending + data.replace(b"\0", b"")
        stop = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        if last or len(text) - stop > MAX_LINE_BYTES:
            stop = len(text)
        self._pending = text[stop:]
        return self.decode(text[:stop])


def parse_integer_lists(lists: list[bytes]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All numbers in the lists, of up to four digits, with the first of each list and its count.

    The count is -1 for a list that holds anything else than such numbers and separators.
    """
    sizes = np.fromiter(map(len, lists), int, len(lists))
    step = max(1, len(lists) * CACHE_BYTES // max(int(sizes.sum()), 1))
    pieces = [slice(start, start + step) for start in range(0, max(len(lists), 1), step)]
    values, found, sound = map(
        np.concatenate, zip(*(_parse_piece(lists[p], sizes[p]) for p in pieces), strict=True)
    )
    return values, np.cumsum(found) - found, np.where(sound, found, -1)


def _parse_piece(lists: list[bytes], sizes: np.ndarray) -> tuple[np.ndarray, ...]:
    """The numbers, how many each list has, and whether it has nothing else."""
    text = np.frombuffer(b" ".join([b"    ", *lists, b""]), np.uint8)
    digits = text - np.uint8(ord("0"))
    is_digit, is_minus = digits < 10, text == ord("-")
    # Each byte works out the number that would end there; most of that is thrown away, but
    # whole-array arithmetic is still several times faster than visiting each number.
    values = np.zeros(len(text) - 5, np.int16)
    negative, inside = np.zeros(len(values), bool), is_digit[4:-1].copy()
    for place in range(4):
        values += np.multiply(digits[4 - place : -1 - place] * inside, 10**place, dtype=np.int16)
        negative |= inside & is_minus[3 - place : -2 - place]
        inside &= is_digit[3 - place : -2 - place]
        if not inside.any():
            break
    values *= 1 - 2 * negative.view(np.int8)
    ends = np.flatnonzero(is_digit[4:-1] & ~is_digit[5:])

    fine = is_digit[4:-1] | (is_minus[4:-1] & is_digit[5:] & ~is_digit[3:-2])
    for separator in b" ,;\t":
        fine |= text[4:-1] == separator
    edges = np.append(0, np.cumsum(sizes + 1))
    sound = np.ones(len(lists), bool)
    sound[np.searchsorted(edges, np.flatnonzero(inside | ~fine)) - 1] = False
    return values.take(ends), np.diff(np.searchsorted(ends, edges, side="right")), sound
