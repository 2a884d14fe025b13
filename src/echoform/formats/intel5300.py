"""Logs of the Linux 802.11n CSI Tool for the Intel 5300."""

from functools import cache

import numpy as np

from echoform.capture import WifiRadio
from echoform.formats.binary import bit_fields, find_headers, gather, header_type, values_at
from echoform.formats.packets import Batch, Group, Tones, by_kind
from echoform.formats.records import NOT_CSI, RecordParser, add_fillers

HEADER = header_type(
    23,
    length=(0, ">u2"),
    code=(2, "u1"),
    clock=(3, "<u4"),
    counter=(7, "<u2"),
    rx=(11, "u1"),
    tx=(12, "u1"),
    rssi=(13, "3u1"),
    noise=(16, "i1"),
    agc=(17, "u1"),
    antenna_map=(18, "u1"),
    size=(19, "<u2"),
    rate=(21, "<u2"),
)
_LONGEST_FRAME = 8190
CSI_CODE, FRAME_CODE = 0xBB, 0xC1
WIDE_FLAG = 0x800
RSSI_OFFSET_DB = 44
UNKNOWN_NOISE = -127
TONES = {
    20e6: Tones(np.r_[-28:-1:2, -1:28:2, 28]),
    40e6: Tones(np.r_[-58:59:4]),
}
RADIO = WifiRadio("Intel 5300", quarter_turn_jumps=True, full_scale=127)


class Intel5300Parser(RecordParser):
    FORMAT = "intel5300"
    radio = RADIO

    def locate(self, buffer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        starts = find_headers(buffer, HEADER.itemsize, (0, range(3)), (2, CSI_CODE))
        header = values_at(buffer, starts, HEADER)
        rx, tx, size = (header[name].astype(int) for name in ("rx", "tx", "size"))
        sound = (np.minimum(rx, tx) >= 1) & (np.maximum(rx, tx) <= 3)
        sound &= (size == payload_size(rx, tx)) & (header["length"] == size + 21)
        starts = starts[sound]
        return add_fillers(buffer, starts, starts + size[sound] + HEADER.itemsize, _frame_sizes)

    def decode(self, buffer: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Batch:
        is_csi = buffer[starts + 2] == CSI_CODE
        self.skip(NOT_CSI, np.count_nonzero(~is_csi))
        starts = starts[is_csi]
        header = values_at(buffer, starts, HEADER)
        bandwidth = np.where(header["rate"] & WIDE_FLAG, 40e6, 20e6)
        groups = []
        for (rx, tx, width), rows in by_kind(header["rx"], header["tx"], bandwidth):
            payloads, maps = starts[rows] + HEADER.itemsize, header["antenna_map"][rows]
            groups += unpack(buffer, payloads, rows, maps, rx, tx, TONES[width])
        fields = {
            "bandwidth": bandwidth,
            "rssi_dbm": _received_power_dbm(header),
            "noise_dbm": np.where(
                header["noise"] == UNKNOWN_NOISE, np.float32("nan"), header["noise"]
            ),
            "chain_rssi_db": header["rssi"],
            "agc_db": header["agc"],
            "rate_flags": header["rate"],
            "counter": header["counter"],
        }
        return Batch(self.unwrap_clock(header["clock"]), groups, fields)


def payload_size[Count: (int, np.ndarray)](rx: Count, tx: Count) -> Count:
    return 60 * rx * tx + 12


def unpack(
    buffer: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    antenna_map: np.ndarray,
    rx: int,
    tx: int,
    tones: Tones,
) -> list[Group]:
    """Bit streams as samples, with each receive chain on the row of its antenna."""
    first_bits, width = _bit_layout(rx, tx)
    kinds: dict[tuple[int, ...], list[tuple[np.ndarray, np.ndarray]]] = {}
    for (wiring,), members in by_kind(antenna_map):
        antennas = [wiring >> 2 * chain & 3 for chain in range(rx)]
        if len(set(antennas)) < rx or 3 in antennas:
            antennas = list(range(rx))  # a map that cannot be right; the CSI Tool ignores it too
        streams = gather(buffer, starts[members], payload_size(rx, tx))
        fields = bit_fields(streams, first_bits[:, np.argsort(antennas)].ravel(), width)
        kinds.setdefault(tuple(sorted(antennas)), []).append((members, fields))
    groups = []
    for used, pieces in kinds.items():
        members, fields = pieces[0]
        if len(pieces) > 1:  # back in file order, which is much faster to assemble
            members = np.sort(np.concatenate([own for own, _ in pieces]))
            fields = np.empty((len(members), fields.shape[1]), fields.dtype)
            for own, values in pieces:
                fields[np.searchsorted(members, own)] = values
        parts = fields.view(np.int8).reshape(-1, 30, rx, tx, 2)
        groups.append(Group(rows[members], parts, tones, used[0], rx_step=1 + (used == (0, 2))))
    return groups


@cache
def _bit_layout(rx: int, tx: int) -> tuple[np.ndarray, int]:
    """The first bit of each [subcarrier, rx, field], and its width: one or two samples."""
    width = 32 if tx == 2 else 16
    first_bits = 3 + np.arange(30) * (3 + 16 * rx * tx)  # three unused bits lead each subcarrier
    return (first_bits[:, None] + np.arange(0, 16 * rx * tx, width)).reshape(30, rx, -1), width


def _frame_sizes(buffer: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The records that hold a packet's 802.11 frame."""
    high, low, code = (buffer.take(starts + at, mode="clip") for at in range(3))
    length = high.astype(int) << 8 | low
    is_frame = (code == FRAME_CODE) & (length < _LONGEST_FRAME) & (starts + 3 <= len(buffer))
    return (2 + length) * is_frame


def _received_power_dbm(header: np.ndarray) -> np.ndarray:
    power = np.append(0, 10 ** (np.arange(1, 256) / 10))  # zero marks an antenna that is off
    total = sum(power.take(chain) for chain in header["rssi"].T)
    with np.errstate(divide="ignore"):
        level = 10 * np.log10(total) - RSSI_OFFSET_DB - header["agc"]
    return np.where(total > 0, level, np.nan).astype(np.float32)
