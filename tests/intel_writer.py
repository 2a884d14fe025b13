"""Encodes a capture as an Intel 5300 log, from the CSI Tool's layout and not from the reader."""

import struct

import numpy as np


def intel_bytes(capture, clock_start_us=1_000_000, antenna_order=(0, 1, 2), frame_records=False):
    """Samples are rounded to 8 bits. Each packet holds the antennas that `valid` marks."""
    records = []
    wide = capture.subcarriers[-1] > 28
    for number, (csi, valid) in enumerate(zip(capture.csi, capture.valid, strict=True)):
        antennas = [a for a in antenna_order if a < csi.shape[1] and valid[:, a].any()]
        streams = int(valid.any(axis=(0, 1)).sum())
        payload = intel_payload(csi[:, antennas, :streams])
        body = struct.pack(
            "<BIHxxBB3BbBBHH",
            0xBB,
            (clock_start_us + round(capture.time[number] * 1e6)) % 2**32,
            number % 2**16,
            len(antennas),
            streams,
            *(40 * (antenna in antennas) for antenna in range(3)),
            -90,
            30,
            sum(antenna << 2 * row for row, antenna in enumerate(antennas)),
            len(payload),
            0x900 if wide else 0x100,
        )
        if frame_records:
            records.append(b"\xc1" + bytes(range(40)))
        records.append(body + payload)
    return b"".join(struct.pack(">H", len(record)) + record for record in records)


def intel_payload(csi):
    """One packet's [subcarrier, rx, tx] as a bit stream."""
    parts = np.stack([csi.real, csi.imag], axis=-1).round().clip(-128, 127).astype(np.int8)
    bits = np.unpackbits(parts.reshape(30, -1).view(np.uint8), axis=1, bitorder="little")
    return np.packbits(np.pad(bits, ((0, 0), (3, 0))), bitorder="little").tobytes()
