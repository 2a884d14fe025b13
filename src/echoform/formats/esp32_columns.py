"""Which column of an ESP32's log is which: as a known firmware prints them, or as a header says."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

MARK = b"CSI_DATA"
MAC = re.compile(rb"(?i)[0-9a-f]{2}(?::[0-9a-f]{2}){5}")
_CLASSIC = (
    "mac rssi rate sig_mode mcs bandwidth smoothing not_sounding aggregation stbc fec_coding sgi "
    "noise_floor ampdu_cnt channel secondary_channel local_timestamp ant sig_len rx_state"
)
_C6 = (
    "seq mac rssi rate noise_floor fft_gain agc_gain channel local_timestamp sig_len rx_state len "
    "first_word"
)
# The columns between the mark and the array.
DIALECTS = tuple(
    tuple(names.split())
    for names in (
        f"role {_CLASSIC} real_time_set real_timestamp len",  # ESP32-CSI-Tool
        f"id {_CLASSIC} len first_word",  # esp-csi
        _C6,  # esp-csi on the C5 and C6
        f"sequence timestamp taget_seq taget {_CLASSIC} agc_gain fft_gain len first_word",  # radar
    )
)
NUMBERS = {  # the columns that are read as numbers, and the field that each is kept as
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
READ = {*NUMBERS, "mac", "role", "taget"}
_KNOWN = {name for dialect in DIALECTS for name in dialect}
_NOT_ON_THE_C6 = set(_CLASSIC.split()) - set(_C6.split())
_SIGNS_OF_THE_C6 = {"seq", "fft_gain", "agc_gain"}
_FEWEST_NAMES = 3  # that are known, in a line that is taken as a header


@dataclass(frozen=True)
class Header:
    """What a header line says about the lines under it. The default is for a log without one."""

    dialects: tuple[tuple[str, ...], ...] = DIALECTS
    places: tuple[int, ...] = ()  # of the last dialect's columns and the array, if they must move
    separator: str = ","
    width: int = 0
    fault: str = ""

    def as_printed(self, lines: list[bytes]) -> bytes:
        """The lines with their cells between the mark and the array, as firmware prints them."""
        return b"".join(map(self._rearranged, lines) if self.places else lines)

    def _rearranged(self, line: bytes) -> bytes:
        cells = _cells(line, self.separator)
        if len(cells) <= max(self.places) or any(cells[self.width :]) or not cells[self.places[-1]]:
            return line
        named = zip(self.dialects[-1], self.places, strict=False)
        kept = [cells[at] if name in READ else "" for name, at in named]
        return MARK + "\t".join(["", *kept, cells[self.places[-1]] + "\n"]).encode("latin-1")


def sections(text: bytes, header: Header) -> Iterator[tuple[Header, bytes]]:
    """Each stretch of whole lines, with the header that it stands under."""
    # The names mac and local_timestamp hold an m. Lines of numbers do not, and need no closer look.
    if not (header.places or b"m" in text or b"M" in text):
        yield header, text
        return
    lines: list[bytes] = []
    for line in text.splitlines(keepends=True):
        found = _header_in(line) if b"m" in line or b"M" in line else None
        if found not in (None, header):
            yield header, header.as_printed(lines)
            header, lines = found or header, []
        if not found or MAC.search(line):  # a cut packet is still to be counted
            lines.append(line)
    yield header, header.as_printed(lines)


def _cells(line: bytes, separator: str) -> list[str]:
    with suppress(csv.Error):
        text = line.decode("latin-1")
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    return []


def _header_in(line: bytes) -> Header | None:
    if b"mac" not in (lower := line.lower()) and b"local_timestamp" not in lower:
        return None
    if MAC.search(lower):  # only what follows a packet that was cut can be a header
        lower = MAC.split(lower)[-1].replace(b'"', b"")
    separator = chr(max(b",;\t", key=line.count))
    names = [re.sub(r"(?a)\W", "", cell) for cell in _cells(lower, separator)]
    is_tool = "csi_data" in names or "real_timestamp" in names
    names = ["data" if name == "csi_data" else name for name in names]
    if len(_KNOWN.intersection(names)) < _FEWEST_NAMES:
        return None
    array = max((at for at, name in enumerate(names) if name == "data"), default=0)
    # A terminal may put its own text before the first name.
    mark = max((at for at in range(array) if names[at].endswith("type")), default=array)
    places = list(range(mark + 1, array))
    between = tuple(names[at] for at in places)
    # esp-radar's base64 has no bracket to end it, so columns after it have to go.
    if between in DIALECTS and not ("taget" in between and any(names[array + 1 :])):
        return Header()
    if not READ.intersection(names).issubset(between):
        places = [at for at in range(len(names)) if at != array]
    own = tuple(names[at] for at in places)
    # The header may itself be damaged, so the dialects that it does not contradict still hold.
    known = [name for name in names if name in _KNOWN]
    dialects = tuple(d for d in DIALECTS if [name for name in d if name in known] == known)
    if fault := _fault(names):
        return Header(dialects, fault=fault)
    if is_tool and "role" not in own:  # only its presence is read: it marks ESP32-CSI-Tool
        own, places = (*own, "role"), [*places, names.index("len")]
    return Header((*dialects, own), (*places, array), separator, len(names))


def _fault(names: list[str]) -> str:
    needed = ["mac", "local_timestamp", "len", "data"]
    if _NOT_ON_THE_C6.intersection(names) or _SIGNS_OF_THE_C6.isdisjoint(names):
        needed.append("secondary_channel")
    if missing := [name for name in needed if name not in names]:
        return f"A header line lacks {' and '.join(missing)}. Restore that from the original log."
    if twice := sorted(name for name in (*READ, "data") if names.count(name) > 1):
        return f"A header line names {twice[0]} twice. Rename or delete the column that was added."
    return ""
