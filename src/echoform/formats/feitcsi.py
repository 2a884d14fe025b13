"""FeitCSI's records from Intel's AX200 and AX210."""

import numpy as np

from echoform.formats import intel_ax
from echoform.formats.binary import find_headers, gather, mac_names, values_at
from echoform.formats.intel_ax import HEADER
from echoform.formats.packets import Batch, DatagramParser, Group, by_kind
from echoform.formats.records import RecordParser

MODES = np.array(["CCK", "legacy", "HT", "VHT", "HE", "EHT", "mode 6", "mode 7"])
_MOST_ANTENNAS = 4
_FEWEST_TONES, _MOST_TONES = 48, 4096


class FeitCsiParser(RecordParser, DatagramParser):
    FORMAT = "feitcsi"
    radio = intel_ax.radio("AX200/AX210")

    def feed_datagrams(self, datagrams: list[tuple[int, bytes]], last: bool = False) -> Batch:
        return self.feed(b"".join(payload for _, payload in datagrams), last=True)

    def locate(self, buffer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        antennas = range(1, _MOST_ANTENNAS + 1)
        starts = find_headers(buffer, HEADER.itemsize, (46, antennas), (47, antennas), (54, 0))
        size, tones = (values_at(buffer, starts + at, "<u4").astype(int) for at in (0, 52))
        sound = (tones >= _FEWEST_TONES) & (tones <= _MOST_TONES)
        sound &= size == 4 * tones * buffer[starts + 46] * buffer[starts + 47]
        return starts[sound], (starts + HEADER.itemsize + size)[sound]

    def decode(self, buffer: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Batch:
        header = values_at(buffer, starts, HEADER)
        mode, bandwidth = MODES[header["rate"] >> 8 & 7], 20 << (header["rate"] >> 11 & 7)
        groups = []
        kinds = by_kind(mode, bandwidth, header["tones"], header["rx"], header["tx"])
        for (name, width, count, rx, tx), rows in kinds:
            if layout := intel_ax.layout(name, width, count):
                payload = gather(buffer, starts[rows] + HEADER.itemsize, 4 * count * rx * tx)
                groups.append(Group(rows, intel_ax.unpack(payload, rx, tx, layout[1]), layout[0]))
            else:
                self.skip(f"unknown layout: {count} subcarriers, {name}, {width} MHz", len(rows))
        fields = {
            "transmitter": mac_names(header["source"]),
            "bandwidth": bandwidth * 1e6,
            "mode": mode,
            "chain_rssi_db": header["rssi"],
            "rate_flags": header["rate"],
        }
        batch = Batch(header["clock"], groups, fields).without_gaps()
        batch.clock = self.unwrap_clock(batch.clock)
        return batch
