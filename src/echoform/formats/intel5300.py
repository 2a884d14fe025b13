"""Logs of the Linux 802.11n CSI Tool for the Intel 5300."""

from functools import cache

import numpy as np

from echoform.capture import WifiRadio
from echoform.formats.packets import Batch, Group, Tones, by_kind
from echoform.formats.records import (
    NOT_CSI,
    Count,
    RecordParser,
    add_fillers,
    find_byte,
    gather,
    header_type,
    values_at,
)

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
        starts = find_byte(buffer, CSI_CODE, 2, HEADER.itemsize)
        starts = starts[buffer[starts] < 3]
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
            payload = gather(buffer, starts[rows] + HEADER.itemsize, payload_size(rx, tx))
            groups += unpack(rows, payload, header["antenna_map"][rows], rx, tx, TONES[width])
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


def payload_size(rx: Count, tx: Count) -> Count:
    return 60 * rx * tx + 12


def unpack(
    rows: np.ndarray, payload: np.ndarray, antenna_map: np.ndarray, rx: int, tx: int, tones: Tones
) -> list[Group]:
    """Bit streams as samples, with each receive chain on the row of its antenna."""
    shifts, places = _bit_layout(rx, tx)
    aligned = payload[:, :-1] >> shifts | payload[:, 1:] << (8 - shifts)
    samples: dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]] = {}
    for (wiring,), members in by_kind(antenna_map):
        antennas = [wiring >> 2 * chain & 3 for chain in range(rx)]
        if len(set(antennas)) < rx or 3 in antennas:
            antennas = list(range(rx))  # a map that cannot be right; the CSI Tool ignores it too
        key = tuple(sorted(antennas))
        if key not in samples:
            samples[key] = np.zeros(len(rows), bool), np.empty((len(rows), places.size), np.uint8)
        filled, values = samples[key]
        filled[members] = True
        values[members] = aligned[members].take(places[:, np.argsort(antennas)].ravel(), axis=1)
    return [
        Group(
            rows[filled],
            (values if filled.all() else values[filled]).view(np.int8).reshape(-1, 30, rx, tx, 2),
            tones,
            first_rx=key[0],
            rx_step=2 if key == (0, 2) else 1,
        )
        for key, (filled, values) in samples.items()
    ]


@cache
def _bit_layout(rx: int, tx: int) -> tuple[np.ndarray, np.ndarray]:
    """How far each byte is shifted, and the byte of each [subcarrier, rx, value]."""
    first_bit = 3 + np.arange(30) * (3 + 16 * rx * tx)  # three unused bits lead each subcarrier
    places = (first_bit // 8)[:, None] + np.arange(2 * rx * tx)
    shifts = np.zeros(payload_size(rx, tx) - 1, np.uint8)
    shifts[places] = (first_bit % 8)[:, None]
    return shifts, places.reshape(30, rx, -1)


def _frame_sizes(buffer: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The records that hold a packet's 802.11 frame."""
    high, low, code = (buffer.take(starts + offset, mode="clip") for offset in range(3))
    is_frame = (code == FRAME_CODE) & (high < 32) & (starts + 3 <= len(buffer))
    return np.where(is_frame, 2 + (high.astype(int) << 8 | low), 0)


def _received_power_dbm(header: np.ndarray) -> np.ndarray:
    power = np.append(0, 10 ** (np.arange(1, 256) / 10))  # zero marks an antenna that is off
    total = sum(power[chain] for chain in header["rssi"].T)
    with np.errstate(divide="ignore"):
        level = 10 * np.log10(total) - RSSI_OFFSET_DB - header["agc"]
    return np.where(total > 0, level, np.nan).astype(np.float32)
