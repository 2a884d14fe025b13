"""The text that ESP32 firmware prints: ESP32-CSI-Tool, esp-csi and esp-radar."""

import binascii
import re

import numpy as np

from echoform.capture import WifiRadio
from echoform.formats import esp32_buffers as buffers
from echoform.formats import plans
from echoform.formats.lines import DAMAGED_LINE, LineParser, parse_integer_lists
from echoform.formats.packets import Batch, by_kind
from echoform.options import ReadOptions

MARK = b"CSI_DATA"
_NEWLINE, _RETURN = b"\n\r"
_CLASSIC = (
    "mac rssi rate sig_mode mcs bandwidth smoothing not_sounding aggregation stbc fec_coding sgi "
    "noise_floor ampdu_cnt channel secondary_channel local_timestamp ant sig_len rx_state"
)
# The columns between the mark and the array, for logs without a header line.
DIALECTS = {
    "ESP32-CSI-Tool": f"role {_CLASSIC} real_time_set real_timestamp len",
    "esp-csi": f"id {_CLASSIC} len first_word",
    "esp-csi on C5 and C6": "seq mac rssi rate noise_floor fft_gain agc_gain channel "
    "local_timestamp sig_len rx_state len first_word",
    "esp-radar": f"sequence timestamp taget_seq taget {_CLASSIC} agc_gain fft_gain len first_word",
}
_HEADER_LINE = re.compile(rb"(?i)type *([,;\t])([\w ,;\t]{20,600}?)\1 *(?:csi_)?data\b")
_PACKET_REMAINS = re.compile(rb"(?:[ ,;\t]-?\d{1,4}){12}")
_MAC = re.compile(rb"[0-9a-f]{2}(?::[0-9a-f]{2}){5}")
_REQUIRED = {"mac", "local_timestamp", "len"}
_NUMBERS = {  # the columns that are read, and the field that each is kept as
    "rssi": "rssi_dbm",
    "noise_floor": "noise_dbm",
    "agc_gain": "agc_gain",
    "fft_gain": "fft_gain",
    "id": "counter",
    "seq": "counter",
    "sequence": "counter",
    "real_timestamp": "real_timestamp",
    **dict.fromkeys(("local_timestamp", "len", "channel", "secondary_channel"), ""),
    **dict.fromkeys(("bandwidth", "first_word"), ""),
}
NOT_RAW = "line of amplitudes or phases"
ROUNDED_CLOCK = "line whose timestamp a spreadsheet has rounded"


class Esp32Parser(LineParser):
    FORMAT, MARK = "esp32", MARK
    REMEDY = (
        "A line holds CSI_DATA, plain numbers in the columns of a known firmware or of a header "
        "line, and last the array. Use the log as it was recorded, or check the baud rate."
    )
    radio = WifiRadio("ESP32", full_scale=127)

    def __init__(self, options: ReadOptions | None = None):
        super().__init__(options)
        self._columns = {len(text.split()): text.split() for text in DIALECTS.values()}

    def decode(self, text: bytes) -> Batch:
        heads, arrays = self._split_lines(text.replace(b'"', b""))
        values, firsts, counts = parse_integer_lists(arrays)
        length = len(heads)
        clock, transmitter = np.zeros(length, np.int64), np.zeros(length, "U17")
        fields = {"transmitter": transmitter, "carrier": np.zeros(length)}
        unpacker = buffers.Unpacker(length, self.options.ltf == "legacy")
        for rows, cells in self._tables(heads):
            numbers = {name: _numbers(cells[name]) for name in _NUMBERS if name in cells}
            transmitter[rows] = _addresses(cells["mac"])
            sound = self._sound(cells, numbers, counts[rows], rows, arrays)
            sound &= self._count_damaged(sound & (transmitter[rows] == ""))
            rows, numbers = rows[sound], {name: column[sound] for name, column in numbers.items()}
            clock[rows] = numbers["local_timestamp"]
            for name, column in numbers.items():
                if kept := _NUMBERS[name]:
                    fields.setdefault(kept, np.zeros(length))[rows] = column
            absent = np.zeros(len(rows))
            secondary = numbers.get("secondary_channel", absent)
            side = (secondary == buffers.ABOVE) * 1.0 - (secondary == buffers.BELOW)
            primary = plans.channel_frequency(numbers.get("channel", absent))
            fields["carrier"][rows] = primary + 10e6 * side * (primary > 0)
            # ESP32-CSI-Tool does not print the flag, but shows the same junk.
            bad_word = (numbers.get("first_word", absent) != 0) | ("role" in cells)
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
            for separator, line in _HEADER_LINE.findall(rest + MARK):
                names = [name.strip() for name in line.decode().lower().split(separator.decode())]
                if _REQUIRED.issubset(names):
                    self._columns[len(names)] = names
        return heads, arrays

    def _split_base64(self, piece: bytes) -> tuple[bytes, bytes, bytes]:
        line, _, rest = piece.replace(b"\r", b"\n").partition(b"\n")
        separator = line[:1] or b","
        head, _, code = line.rstrip(separator).rpartition(separator)
        if not re.search(rb"\d", line):
            return b"", b"", rest  # the last name in ESP32-CSI-Tool's header line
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
        widths = np.fromiter(map(bytes.count, heads, firsts), int, len(heads)) - 1
        tables = []
        for (separator, width), rows in by_kind(separators, widths):
            if separator not in b",;\t" or width not in self._columns:
                self._count_damaged(rows >= 0)
                continue
            cells = b"".join([heads[row] for row in rows.tolist()]).split(bytes([separator]))
            names = enumerate(self._columns[width], 1)
            wanted = {*_NUMBERS, "mac", "role", "taget"}
            tables.append((rows, {k: cells[at :: width + 1] for at, k in names if k in wanted}))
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
        else:
            secondary = {1: buffers.ABOVE, -1: buffers.BELOW}.get(int(side), buffers.NO_SECONDARY)
            fields = buffers.classic_fields(count, secondary, wide, bad_word)
            known = unpacker.add(rows, lists, fields)
        if not known:
            self.skip(f"unknown layout of {count} bytes", len(rows))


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
    names = np.array([name.decode() if _MAC.fullmatch(name) else "" for name in spelt], "U17")
    return names[np.fromiter(map(numbers.__getitem__, cells), int, len(cells))]
