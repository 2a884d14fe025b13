"""UDP datagrams in pcap and pcapng files."""

import re
import struct
from abc import abstractmethod
from itertools import product

import numpy as np

from echoform.formats.binary import find_headers, header_type, values_at
from echoform.formats.packets import Batch
from echoform.formats.records import MAX_RECORD_BYTES, RecordParser, in_order
from echoform.options import ReadOptions

NOT_CSI = "frame of other traffic than CSI"

# A file's first bytes, with the nanoseconds in one tick of a classic file's clock.
_CLASSIC_MAGICS = {
    struct.pack(order + "IH", magic, 2): tick
    for order in "<>"
    for magic, tick in ((0xA1B2C3D4, 1000), (0xA1B23C4D, 1))
}
FILE_HEADER = re.compile(
    b"|".join(map(re.escape, _CLASSIC_MAGICS)) + b"|\n\r\r\n....(?:M<\\+\x1a|\x1a\\+<M)", re.DOTALL
)
_FILE_HEADER_BYTES = 24
_SECTION, _INTERFACE, _SIMPLE_PACKET, _PACKET = 0x0A0D0D0A, 1, 3, 6  # pcapng's block types
_CLOCK_RESOLUTION_OPTION = 9
_MAX_FRAME_BYTES = 1 << 18
_IP_AND_UDP = header_type(28, size=(2, ">u2"), protocol=(9, "u1"), udp_size=(24, ">u2"))
_CLASSIC = header_type(16, high=(0, "<u4"), low=(4, "<u4"), kept=(8, "<u4"), sent=(12, "<u4"))
_BLOCK = header_type(
    28,
    kind=(0, "<u4"),
    size=(4, "<u4"),
    interface=(8, "<u4"),
    high=(12, "<u4"),
    low=(16, "<u4"),
    kept=(20, "<u4"),
    sent=(24, "<u4"),
)
# What may precede an IP header: Ethernet, Linux cooked (two versions), VLAN, or no link layer.
_FRAMINGS = [
    (header.newbyteorder(order), link)
    for link, order, header in product((14, 16, 20, 18, 0), "<>", (_CLASSIC, _BLOCK))
]
_DATAGRAM = np.dtype(
    [(name, np.int64) for name in ("start", "end", "payload", "size", "high", "low", "interface")]
)


class PcapParser(RecordParser):
    """Finds datagrams by their IP headers, and walks the records between them."""

    def __init__(self, options: ReadOptions | None = None):
        super().__init__(options)
        self._classic_tick = 1000
        self._interface_ticks: list[float] = []
        self._datagrams = np.empty(0, _DATAGRAM)

    @abstractmethod
    def is_wanted(self, buffer: np.ndarray, payloads: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Which of the UDP payloads at these places belong to the format."""

    @abstractmethod
    def decode_datagrams(
        self, buffer: np.ndarray, payloads: np.ndarray, sizes: np.ndarray, clock: np.ndarray
    ) -> Batch:
        """The packets in UDP payloads that arrived at `clock` nanoseconds."""

    def locate(self, buffer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = _find_datagrams(buffer)
        present = np.minimum(found["size"], len(buffer) - found["payload"])
        self._datagrams = found = found.compress(self.is_wanted(buffer, found["payload"], present))
        starts, ends = found["start"], found["end"]
        origins, gaps, limits = (
            np.append(0, starts),
            np.append(0, ends),
            np.append(starts, len(buffer)),
        )
        look = gaps < limits
        # Where a cut took just as many bytes as the next file's header has, no gap shows.
        last_words = values_at(buffer, np.maximum(starts - _FILE_HEADER_BYTES, 0), "S6")
        look[:-1] |= np.any([last_words == magic for magic in _CLASSIC_MAGICS], axis=0)
        data = buffer.data
        others = [
            record
            for stretch in zip(*(at[look].tolist() for at in (origins, gaps, limits)), strict=True)
            for record in _walk(data, *stretch)
        ]
        records = np.concatenate(
            [np.stack([starts, ends], 1), np.array(others, int).reshape(-1, 2)]
        )
        starts, ends = records[in_order(records[:, 0])].T
        return starts, ends

    def decode(self, buffer: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Batch:
        known = np.append(self._datagrams["start"], -1)
        nearest = np.searchsorted(known[:-1], starts)
        others = known[nearest] != starts
        found = self._datagrams.take(nearest[~others])
        clock = np.empty(len(found), np.int64)
        done = 0
        for start, end in zip(starts[others].tolist(), ends[others].tolist(), strict=True):
            record = bytes(buffer.data[start:end])
            kind = _block_kind(record)
            if record[:6] in _CLASSIC_MAGICS or kind in (_SECTION, _INTERFACE):
                before = int(np.searchsorted(found["start"], start))
                clock[done:before], done = self._clock(found[done:before]), before
                self._read_clock_settings(record, kind)
            elif kind in (None, _SIMPLE_PACKET, _PACKET):
                self.skip(NOT_CSI)
        clock[done:] = self._clock(found[done:])
        return self.decode_datagrams(buffer, found["payload"], found["size"], clock)

    def _read_clock_settings(self, record: bytes, kind: int | None) -> None:
        if kind == _SECTION:
            self._interface_ticks = []
        elif kind == _INTERFACE:
            self._interface_ticks.append(_interface_tick(record))
        else:
            self._classic_tick = _CLASSIC_MAGICS[record[:6]]

    def _clock(self, found: np.ndarray) -> np.ndarray:
        clock = found["high"] * 10**9 + found["low"] * self._classic_tick
        for interface in set(found["interface"][found["interface"] >= 0].tolist()):
            tick = (
                self._interface_ticks[interface] if interface < len(self._interface_ticks) else 1e3
            )
            rows = found["interface"] == interface
            ticks = found["high"][rows] << 32 | found["low"][rows]
            clock[rows] = ticks * int(tick) + (ticks * (tick % 1)).astype(int)
        return clock


def _find_datagrams(buffer: np.ndarray) -> np.ndarray:
    at = find_headers(buffer, _IP_AND_UDP.itemsize, (0, 0x45), (9, 17))  # IPv4, UDP
    header = values_at(buffer, at, _IP_AND_UDP)
    sizes = header["size"].astype(int)
    is_udp = sizes - 20 == header["udp_size"]
    at, sizes = at[is_udp], sizes[is_udp]
    found = [np.empty(0, np.int64)]  # structured arrays are slow to join
    for framing, link in _FRAMINGS:
        if not len(at):
            break
        starts = at - link - framing.itemsize
        record = values_at(buffer, np.maximum(starts, 0), framing)
        kept, spare = record["kept"].astype(int), record["sent"] - (sizes + link)
        sound = (starts >= 0) & (spare >= 0) & (spare <= 64)
        sound &= (kept <= record["sent"]) & (kept >= link + 28)
        new = np.empty(len(at), _DATAGRAM)
        new["end"], new["interface"] = starts + framing.itemsize + kept, -1
        if framing.itemsize == _BLOCK.itemsize:
            options = record["size"] - (kept + 32)
            sound &= (record["kind"] == _PACKET) & (options >= 0) & (options < 1 << 16)
            new["end"], new["interface"] = starts + record["size"], record["interface"]
            inside = sound & (new["end"] <= len(buffer))  # a block repeats its size at its end
            repeated = values_at(buffer, new["end"][inside] - 4, framing["size"])
            sound[inside] = repeated == record["size"][inside]
        else:
            # A pcapng block ends its header with the same two lengths.
            sound &= (record["low"] < 10**9) & ~_ends_block_header(buffer, starts, framing)
        new["start"], new["payload"] = starts, at + 28
        new["size"] = np.minimum(sizes, kept - link) - 28
        new["high"], new["low"] = record["high"], record["low"]
        found.append(new.compress(sound).view(np.int64))
        at, sizes = at[~sound], sizes[~sound]
    datagrams = np.concatenate(found).view(_DATAGRAM)
    return datagrams.take(in_order(datagrams["start"]))


def _ends_block_header(buffer: np.ndarray, starts: np.ndarray, framing: np.dtype) -> np.ndarray:
    block = values_at(buffer, np.maximum(starts - 12, 0), _BLOCK.newbyteorder(framing[0].byteorder))
    options = block["size"].astype(int) - block["kept"] - 32
    return (starts >= 12) & (block["kind"] == _PACKET) & (options >= 0) & (options < 1 << 16)


def _walk(data: memoryview, origin: int, at: int, limit: int) -> list[tuple[int, int]]:
    """The records from `at` to `limit`, and those of any file that begins after `origin`."""
    files = [found.start() for found in FILE_HEADER.finditer(data, origin, limit)]
    records = []
    for start, stop in zip([at, *files], [*files, limit], strict=True):
        while start < stop and (size := _record_size(data, start)):
            records.append((start, start + size))
            start += size
    return records


def _record_size(data: memoryview, at: int) -> int:
    head = bytes(data[at : at + 16])
    if head[:6] in _CLASSIC_MAGICS:
        return _FILE_HEADER_BYTES
    if len(head) < 16:
        return 0
    if _block_kind(head) is not None:
        return struct.unpack_from(_block_order(head) + "I", head, 4)[0]
    for order in "<>":
        _, fraction, kept, sent = struct.unpack(order + "4I", head)
        if fraction < 10**9 and 14 <= kept <= sent <= _MAX_FRAME_BYTES:
            return 16 + kept
    return 0


def _block_order(block: bytes) -> str:
    if block[:4] == b"\n\r\r\n":
        return "<" if block[8:9] == b"M" else ">"
    return "<" if block[0] else ">"


def _block_kind(block: bytes) -> int | None:
    """The type of a pcapng block, or None if this is not one."""
    kind, size = struct.unpack_from(_block_order(block) + "II", block)
    known = kind == _SECTION or 1 <= kind <= 10
    return kind if known and 16 <= size <= MAX_RECORD_BYTES and size % 4 == 0 else None


def _interface_tick(block: bytes) -> float:
    """Nanoseconds a tick."""
    at = 16
    while at + 8 <= len(block):
        code, size = struct.unpack_from(_block_order(block) + "HH", block, at)
        if code == _CLOCK_RESOLUTION_OPTION:
            power = block[at + 4]
            return 1e9 / (2 ** (power - 128) if power > 127 else 10**power)
        at += 4 + -(-size // 4) * 4
    return 1000.0
