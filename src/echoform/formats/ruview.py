"""RuView's nodes send an ESP32's buffer in a datagram; its recordings hold it as hex in JSON."""

import json
import struct

import numpy as np

from echoform.capture import WifiRadio
from echoform.formats import esp32_buffers as buffers
from echoform.formats.lines import DAMAGED_LINE, LineParser
from echoform.formats.packets import Batch, DatagramParser, by_kind
from echoform.formats.records import CUT_SHORT, NOT_CSI

_decode_object = json.JSONDecoder().raw_decode
_MAGIC = struct.pack("<I", 0xC5110001)
# Node, antennas, subcarriers, MHz, sequence, RSSI, noise and flags.
_HEADER = struct.Struct("<4xBBHIIbbxB")
_FIRST_WORD_ZEROED = 0x20


class RuViewParser(LineParser, DatagramParser):
    FORMAT, MARKS = "ruview", (b'"node_id"',)
    REMEDY = "A record needs timestamp, node_id and iq_hex. Record the raw CSI frames."
    radio = WifiRadio("ESP32 (RuView node)", full_scale=127)

    def decode(self, text: bytes) -> Batch:
        packets = []
        # Records are flat, so a brace starts one even in the middle of a line that was cut.
        before, *pieces = text.decode("ascii", "replace").split("{")
        headless = before.count("}") + sum(piece.count("}") > 1 for piece in pieces)
        self.skip(DAMAGED_LINE, headless)
        for piece in pieces:
            try:
                record, _ = _decode_object("{" + piece)
                if "iq_hex" not in record and record["type"] != "raw_csi":
                    self.skip(NOT_CSI)
                    continue
                buffer, seconds = bytes.fromhex(record["iq_hex"]), float(record["timestamp"])
                node, count = int(record["node_id"]), record.get("subcarriers", len(buffer) // 2)
                if len(buffer) != 2 * count or not (0 <= seconds < 2**32 and 0 <= node < 2**16):
                    raise ValueError
                packets.append((round(seconds * 1e9), f"node{node}", buffer))
            except ValueError, KeyError, TypeError, OverflowError, RecursionError:
                self.skip(DAMAGED_LINE)
        return self._batch(packets, {}, np.zeros(len(packets), bool))

    def feed_datagrams(self, datagrams: list[tuple[int, bytes]], last: bool = False) -> Batch:
        packets, headers = [], []
        for arrival, payload in datagrams:
            if not payload.startswith(_MAGIC) or len(payload) < _HEADER.size:
                self.skip(NOT_CSI)
                continue
            node, antennas, count, *rest = _HEADER.unpack_from(payload)
            if antennas != 1:
                self.skip(f"unknown layout of {antennas} antennas")
            elif len(payload) < _HEADER.size + 2 * count:
                self.skip(CUT_SHORT)
            else:
                packets.append((arrival, f"node{node}", payload[_HEADER.size :][: 2 * count]))
                headers.append(rest)
        megahertz, counter, rssi, noise, flags = np.array(headers, float).reshape(-1, 5).T
        fields = {"carrier": megahertz * 1e6, "counter": counter}
        fields |= {"rssi_dbm": rssi, "noise_dbm": noise}
        return self._batch(packets, fields, flags.astype(int) & _FIRST_WORD_ZEROED > 0)

    def _batch(
        self,
        packets: list[tuple[int, str, bytes]],
        fields: dict[str, np.ndarray],
        zeroed: np.ndarray,
    ) -> Batch:
        if not packets:
            return Batch()
        clock, nodes, raw = zip(*packets, strict=True)
        unpacker = buffers.Unpacker(len(raw), self.options.ltf == "legacy")
        for (count, is_zeroed), rows in by_kind(np.array(list(map(len, raw))), zeroed):
            values = np.frombuffer(b"".join([raw[row] for row in rows]), np.int8)
            self._unpack(unpacker, rows, values.reshape(len(rows), count), is_zeroed)
        self.note(
            "RuView does not record the sender. Nodes stand in, though each may hear several."
        )
        self.radio = unpacker.describe(self.radio)
        fields = {"transmitter": np.array(nodes, "U9"), **fields, **unpacker.fields}
        return Batch(np.array(clock, np.int64), unpacker.groups, fields).without_gaps()

    def _unpack(
        self, unpacker: buffers.Unpacker, rows: np.ndarray, values: np.ndarray, is_zeroed: bool
    ) -> None:
        """The records lack the header fields that choose a layout, so the nulls have to tell."""
        count = values.shape[1]
        if count not in (128, 256, 376, 380, 384, 612):
            if not unpacker.add_wifi6(rows, values, bad_word=is_zeroed):
                self.skip(f"unknown layout of {count} bytes", len(rows))
            return
        level = np.abs(values[:, :128].astype(int)).reshape(-1, 64, 2).sum(axis=2)
        dc_first = buffers.starts_at_dc(values, 64)
        # Only a C6's 40 MHz field runs on through the end of the first 64 pairs.
        is_wifi6 = ~dc_first & (count == 256) & (level[:, 61:63].min(axis=1) > 0)
        bad_word = is_zeroed | (level[:, 0] > 0)  # that bin is a null in either order
        for (from_dc, wifi6, bad), members in by_kind(dc_first, is_wifi6, bad_word):
            secondary = buffers.NO_SECONDARY if from_dc else buffers.UNKNOWN_SIDE
            wide = not from_dc and count in (384, 612)
            fields = (
                buffers.wifi6_fields(count, False, bad)
                if wifi6
                else buffers.classic_fields(count, secondary, wide, bad)
            )
            if not unpacker.add(rows[members], values[members], fields):
                self.skip(f"unknown layout of {count} bytes", len(members))
