"""The text that ESP32 firmware prints: ESP32-CSI-Tool, esp-csi and esp-radar."""

import binascii
import re

import numpy as np

from echoform.capture import WifiRadio
from echoform.formats import esp32_buffers as buffers
from echoform.formats import plans
from echoform.formats.esp32_columns import MAC, MARK, NUMBERS, READ, Header, sections
from echoform.formats.lines import DAMAGED_LINE, LineParser, parse_integer_lists
from echoform.formats.packets import Batch, by_kind
from echoform.options import ReadOptions

_NEWLINE, _RETURN = b"\n\r"
_PACKET_REMAINS = re.compile(rb"(?:[ ,;\t]-?\d{1,4}){12}")
_WHOLE_ARRAY = re.compile(rb"\[[-\d ,;\t]{100,}\]")
NOT_RAW = "line of amplitudes or phases"
ROUNDED_CLOCK = "line whose timestamp a spreadsheet has rounded"


class Esp32Parser(LineParser):
    FORMAT, MARKS = "esp32", (MARK, b"local_timestamp")
    REMEDY = (
        "A line holds CSI_DATA, plain numbers and an array. Check the baud rate, and that packets "
        "are being sent."
    )
    radio = WifiRadio("ESP32", full_scale=127)

    def __init__(self, options: ReadOptions | None = None):
        super().__init__(options)
        self._header = Header()
        self._has_arrays = False

    @property
    def remedy(self) -> str:
        if self.notes or not self._has_arrays or set(self.skipped) != {DAMAGED_LINE}:
            return super().remedy
        return (
            "Its arrays are whole, but the other columns fit neither a header line nor a known "
            "firmware. If columns were moved, added or deleted, put a line with their names on "
            "top; numbers have to be plain, and len has to count the array."
        )

    def decode(self, text: bytes) -> Batch:
        self._has_arrays = self._has_arrays or bool(_WHOLE_ARRAY.search(text))
        arrays: list[bytes] = []
        tables = []
        for header, lines in sections(text, self._header):
            self._header = header
            if header.fault:
                self.note(header.fault)
            heads, own_arrays = self._split_lines(lines.replace(b'"', b""))
            tables += [
                (len(arrays) + rows, _without_text(cells) if header.places else cells)
                for rows, cells in self._tables(heads)
            ]
            arrays += own_arrays
        values, firsts, counts = parse_integer_lists(arrays)
        length = len(arrays)
        clock, transmitter = np.zeros(length, np.int64), np.zeros(length, "U17")
        fields = {"transmitter": transmitter, "carrier": np.zeros(length)}
        unpacker = buffers.Unpacker(length, self.options.ltf == "legacy")
        for rows, cells in tables:
            numbers = {name: _numbers(cells[name]) for name in NUMBERS if name in cells}
            transmitter[rows] = _addresses(cells["mac"])
            sound = self._sound(cells, numbers, counts[rows], rows, arrays)
            sound &= self._count_damaged(sound & (transmitter[rows] == ""))
            rows, numbers = rows[sound], {name: column[sound] for name, column in numbers.items()}
            clock[rows] = numbers["local_timestamp"]
            for name, column in numbers.items():
                if kept := NUMBERS[name]:
                    fields.setdefault(kept, np.zeros(length))[rows] = column
            absent = np.zeros(len(rows))
            secondary = numbers.get("secondary_channel", absent)
            side = (secondary == buffers.ABOVE) * 1.0 - (secondary == buffers.BELOW)
            primary = plans.channel_frequency(numbers.get("channel", absent))
            fields["carrier"][rows] = primary + 10e6 * side * (primary > 0)
            # Firmware that does not print the flag, as ESP32-CSI-Tool, shows the same junk.
            bad_word = numbers.get("first_word", absent + 1) != 0
            kinds = by_kind(counts[rows], side, numbers.get("bandwidth", absent) != 0, bad_word)
            for (count, *settings), members in kinds:
                chosen = rows[members]
                lists = np.lib.stride_tricks.sliding_window_view(values, count)[firsts[chosen]]
                self._unpack(unpacker, set(cells), chosen, lists, *settings)
        self.radio = unpacker.describe(self.radio)
        batch = Batch(clock, unpacker.groups, fields | unpacker.fields).without_gaps()
        batch.clock = self.unwrap_clock(batch.clock)
        return batch

    def _split_lines(self, text: bytes) -> tuple[list[bytes], list[bytes]]:
        """Each packet's columns and array. A mark starts a packet wherever it stands."""
        pieces = text.split(MARK)
        heads, arrays, rests = [], [], [pieces[0]]
        for piece in pieces[1:]:
            head, _, rest = piece.partition(b"[")
            array, closed, rest = rest.partition(b"]")
            if not closed or _NEWLINE in head or _RETURN in head:
                head, array, rest = self._split_base64(piece)
            if head := head.lstrip(b" "):
                heads.append(head)
                arrays.append(array)
            if len(rest) > 30:
                rests.append(rest)
        for rest in rests:
            unmarked = filter(_PACKET_REMAINS.search, rest.splitlines())
            self.skip(DAMAGED_LINE, len(list(unmarked)))
        return heads, arrays

    def _split_base64(self, piece: bytes) -> tuple[bytes, bytes, bytes]:
        line, _, rest = piece.replace(b"\r", b"\n").partition(b"\n")
        separator = line[:1] or b","
        head, _, code = line.rstrip(separator).rpartition(separator)
        if not re.search(rb"\d", line):
            return b"", b"", rest  # the word in a message or in a damaged header line
        try:
            values = np.frombuffer(binascii.a2b_base64(code, strict_mode=True), np.int8)
        except binascii.Error:
            self.skip(DAMAGED_LINE)
            return b"", b"", rest
        return head + separator, " ".join(map(str, values.tolist())).encode(), rest

    def _tables(self, heads: list[bytes]) -> list[tuple[np.ndarray, dict[str, list[bytes]]]]:
        """The lines of each dialect, and their cells by column name."""
        firsts = bytes([head[0] for head in heads])
        separators = np.frombuffer(firsts, np.uint8)
        widths = np.fromiter(map(bytes.count, heads, firsts, strict=True), int, len(heads)) - 1
        tables, dialects = [], {len(names): names for names in self._header.dialects}
        for (separator, width), rows in by_kind(separators, widths):
            if separator not in b",;\t" or width not in dialects:
                self._count_damaged(rows >= 0)
                continue
            cells = b"".join([heads[row] for row in rows.tolist()]).split(bytes([separator]))
            names = enumerate(dialects[width], 1)
            tables.append((rows, {k: cells[at :: width + 1] for at, k in names if k in READ}))
        return tables

    def _sound(
        self,
        cells: dict[str, list[bytes]],
        numbers: dict[str, np.ndarray],
        counts: np.ndarray,
        rows: np.ndarray,
        arrays: list[bytes],
    ) -> np.ndarray:
        """Which lines can be trusted. The others are counted."""
        sound = counts == numbers["len"]
        if "role" in cells:  # ESP32-CSI-Tool prints only the legacy field by default
            sound |= (counts == 128) & (numbers["len"] > 128)
        sound &= counts > 0
        for name, column in numbers.items():
            if name != "real_timestamp":  # spreadsheets mangle its decimal point
                sound &= np.abs(column) < 2**53
        explained = np.zeros(len(sound), bool)
        for row in np.flatnonzero(~sound):
            if arrays[rows[row]].count(b".") >= 52 or ("role" in cells and counts[row] == 64):
                explained[row] = True
                self.skip(NOT_RAW)
                self.note("Build ESP32-CSI-Tool with CSI_RAW: other output loses the phase.")
        if b"e+" in b"".join(cells["local_timestamp"]).lower():
            rounded = np.array([b"e+" in cell.lower() for cell in cells["local_timestamp"]])
            self.skip(ROUNDED_CLOCK, np.count_nonzero(rounded & sound))
            self.note("Use the original log, or save local_timestamp as a whole number.")
            explained |= rounded & sound
        self._count_damaged(~sound & ~explained)
        return sound & ~explained

    def _count_damaged(self, damaged: np.ndarray) -> np.ndarray:
        self.skip(DAMAGED_LINE, np.count_nonzero(damaged))
        return ~damaged

    def _unpack(
        self,
        unpacker: buffers.Unpacker,
        columns: set[str],
        rows: np.ndarray,
        lists: np.ndarray,
        side: float,
        wide: bool,
        bad_word: bool,
    ) -> None:
        fits_a_byte = ((lists >= -128) & (lists <= 127)).all(axis=1)
        if "role" in columns:
            sound = self._count_damaged(np.asarray(~fits_a_byte))
            rows, lists = rows[sound], lists[sound]
        if not len(rows):
            return
        if "role" in columns or fits_a_byte.all():  # newer esp-csi scales by the gain
            lists = lists.astype(np.int8)
        count = lists.shape[1]
        if "secondary_channel" not in columns:
            known = unpacker.add_wifi6(rows, lists, bad_word)
            self.note(
                "The C5 and C6 do not print their subcarrier order or secondary channel: the order "
                "is taken from where the null subcarriers lie, and the carrier is the primary's."
            )
        elif "taget" in columns and (fields := buffers.filtered_fields(count)):
            known = unpacker.add(rows, lists, fields)
            self.note("esp-radar removes the null subcarriers; the rest are taken as ascending.")
        elif side and count > 128 and "bandwidth" not in columns:
            self.skip("line without bandwidth, which tells 40 MHz from two streams", len(rows))
            self.note("Restore the column bandwidth from the original log.")
            return
        else:
            secondary = {1: buffers.ABOVE, -1: buffers.BELOW}.get(int(side), buffers.NO_SECONDARY)
            fields = buffers.classic_fields(count, secondary, wide, bad_word)
            known = unpacker.add(rows, lists, fields)
        if not known:
            self.skip(f"unknown layout of {count} bytes", len(rows))


def _without_text(cells: dict[str, list[bytes]]) -> dict[str, list[bytes]]:
    """An optional column without any number was cleared, or is the user's own of the same name."""
    return {
        name: column
        for name, column in cells.items()
        if not (NUMBERS.get(name) and np.isnan(_numbers(column)).all())
    }


def _numbers(cells: list[bytes]) -> np.ndarray:
    """NaN where a cell is not a number."""
    if cells.count(cells[0]) == len(cells):
        return np.full(len(cells), _number(cells[0]))
    try:
        return np.fromiter(map(float, cells), float, len(cells))
    except ValueError:
        return np.fromiter(map(_number, cells), float, len(cells))


def _number(cell: bytes) -> float:
    try:
        return float(cell.replace(b",", b"."))
    except ValueError:
        return np.nan


def _addresses(cells: list[bytes]) -> np.ndarray:
    """Empty where a cell is not a MAC address."""
    numbers = {cell: number for number, cell in enumerate(set(cells))}
    spelt = [cell.strip().lower() for cell in numbers]
    names = np.array([name.decode() if MAC.fullmatch(name) else "" for name in spelt], "U17")
    return names[np.fromiter(map(numbers.__getitem__, cells), int, len(cells))]
