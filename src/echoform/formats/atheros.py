"""Logs of the Atheros CSI Tool, in either byte order."""

import numpy as np

from echoform.capture import WifiRadio
from echoform.formats import plans
from echoform.formats.binary import (
    cache_sized,
    find_headers,
    header_type,
    take_columns,
    values_at,
)
from echoform.formats.packets import Batch, Group, Tones, by_kind
from echoform.formats.records import RecordParser, add_fillers

HEADER = header_type(
    27,
    length=(0, "<u2"),
    clock=(2, "<u8"),
    size=(10, "<u2"),
    megahertz=(12, "<u2"),
    error=(14, "u1"),
    rate=(16, "u1"),
    tones=(18, "u1"),
    rx=(19, "u1"),
    tx=(20, "u1"),
    rssi=(21, "u1"),
    chain_rssi=(22, "3u1"),
    frame_size=(25, "<u2"),
)
BANDWIDTHS = {56: 20, 114: 40}
TONES = {count: Tones(plans.USED["HT", width]) for count, width in BANDWIDTHS.items()}
RADIO = WifiRadio("Atheros", full_scale=511)
NO_CSI = "record without CSI"


class AtherosParser(RecordParser):
    FORMAT = "atheros"
    radio = RADIO

    def locate(self, buffer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        starts = find_headers(buffer, HEADER.itemsize, (19, range(1, 4)), (20, range(1, 4)))
        starts = starts[(buffer[starts + 18] == 56) | (buffer[starts + 18] == 114)]
        header, sound = _headers(buffer, starts)
        padding = header["size"] - payload_size(header["tones"], header["rx"], header["tx"])
        sound &= (padding >= 0) & (padding < 4)
        starts = starts[sound]
        return add_fillers(buffer, starts, starts + 2 + header["length"][sound], _filler_sizes)

    def decode(self, buffer: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Batch:
        starts = starts[ends - starts > 1]
        header, _ = _headers(buffer, starts)
        has_csi = header["size"] > 0
        self.skip(NO_CSI, np.count_nonzero(~has_csi))
        starts, header = starts[has_csi], header.compress(has_csi)
        groups = []
        for (tones, rx, tx), rows in by_kind(header["tones"], header["rx"], header["tx"]):
            groups.append(unpack(buffer, starts[rows] + HEADER.itemsize, rows, tones, rx, tx))
        fields = {
            "carrier": header["megahertz"] * 1e6,
            "bandwidth": np.where(header["tones"] == 56, 20e6, 40e6),
            "rssi_db": header["rssi"],
            "chain_rssi_db": header["chain_rssi"],
            "rate_flags": header["rate"],
            "phy_error": header["error"],
        }
        return Batch(self.unwrap_clock(header["clock"]), groups, fields)


def payload_size[Count: (int, np.ndarray)](tones: Count, rx: Count, tx: Count) -> Count:
    return np.multiply(tones, rx * tx * 5, dtype=int) // 2


def unpack(
    buffer: np.ndarray, starts: np.ndarray, rows: np.ndarray, tones: int, rx: int, tx: int
) -> Group:
    """Streams of 10-bit numbers as samples. Five bytes hold two pairs of 20 bits."""
    order = np.arange(tones * tx * rx).reshape(tones, tx, rx).swapaxes(1, 2).ravel()
    pairs = np.empty((len(starts), len(order)), "<u4")
    # Each word ends with five of the stream's bytes, so the first begins in the header.
    shape = len(buffer) - int(payload_size(tones, rx, tx)) - 2, len(order) // 2
    streams = np.ndarray(shape, "<u8", buffer, strides=(1, 5))
    runs = cache_sized(pairs)
    shifts = np.tile(np.array([12, 0], "<u4"), pairs[runs[0]].shape[0] * shape[1])
    for run in runs:
        # Each pair goes to the bottom of a 32-bit word.
        words = streams[starts[run] - 3].ravel()
        words >>= 12
        block = words.view("<u4")
        block >>= shifts[: len(block)]
        # Each number goes to the top of its 16-bit half, from where >> extends its sign.
        real = block >> 4
        block <<= 22
        block |= real
        halves = block.view("<i2")
        halves >>= 6
        take_columns(block.reshape(-1, len(order)), order, pairs[run])
    return Group(rows, pairs.view("<i2").reshape(-1, tones, rx, tx, 2), TONES[tones])


def _filler_sizes(buffer: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Records without CSI, and the byte-order marker that opens some logs."""
    sizes = np.zeros(len(starts), int)
    for offset in (1, 0):
        fits = np.flatnonzero(starts + offset + HEADER.itemsize <= len(buffer))
        header, sound = _headers(buffer, starts[fits] + offset)
        if offset:
            sizes[fits[sound & np.isin(buffer[starts[fits]], (0, 0xFF))]] = 1
        else:
            sound &= header["size"] == 0
            sizes[fits[sound]] = header["length"][sound].astype(int) + 2
    return sizes


def _headers(buffer: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The headers, each in the byte order in which its lengths add up, and where one does."""
    header = values_at(buffer, starts, HEADER)
    sound = _adds_up(header)
    swapped = np.flatnonzero(~sound)
    header[swapped] = values_at(buffer, starts[swapped], HEADER.newbyteorder(">"))
    sound[swapped] = _adds_up(header[swapped])
    return header, sound


def _adds_up(header: np.ndarray) -> np.ndarray:
    in_band = (header["megahertz"] >= 2300) & (header["megahertz"] <= 6200)
    return in_band & (header["length"] == header["size"].astype(int) + header["frame_size"] + 25)
