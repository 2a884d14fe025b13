"""Encoders for every capture format, written from the vendors' layouts and not from the readers."""

import base64
import json
import struct
from dataclasses import dataclass
from functools import partial

import numpy as np
from intel_writer import intel_bytes, intel_payload

from echoform import WifiCapture

MAC = "02:00:00:00:00:01"
INTEL_20 = np.r_[-28:-1:2, -1:28:2, 28]
HT_20, HT_40 = np.r_[-28:0, 1:29], np.r_[-58:-1, 2:59]
PERIOD_US = 10_000


def noise(shape, limit, seed=0):
    """Complex whole numbers from -limit to limit - 1."""
    parts = np.random.default_rng(seed).integers(-limit, limit, (*shape, 2))
    return parts[..., 0] + 1j * parts[..., 1]


def interleave(csi, imaginary_first=False):
    parts = [csi.imag, csi.real] if imaginary_first else [csi.real, csi.imag]
    return np.stack(parts, axis=-1).ravel().astype(int)


def mac_bytes(mac):
    return bytes.fromhex(mac.replace(":", ""))


def atheros_payload(csi):
    values = interleave(csi.transpose(0, 2, 1), imaginary_first=True)
    return np.packbits(values[:, None] >> np.arange(10) & 1, bitorder="little").tobytes()


def atheros_record(csi, clock_us, order="<", frame=bytes(range(30))):
    """`csi` is [subcarrier, rx, tx], or None for a record without CSI."""
    payload, shape = (b"", (0, 0, 0)) if csi is None else (atheros_payload(csi), csi.shape)
    fields = (clock_us, len(payload), 2437, 0, 0, 0x8F, shape[0] == 114, *shape, 50, 48, 47, 46)
    body = struct.pack(order + "QHH11BH", *fields, len(frame)) + payload + frame
    return struct.pack(order + "H", len(body)) + body


NEXMON_IDS = {"bcm4339": 0x0001, "bcm43455c0": 0x0065, "bcm4358": 0xDEAD, "bcm4366c0": 0x006A}


def nexmon_datagram(
    csi, chip, sequence=0, core=0, stream=0, mac=MAC, chip_id=None, exponent=0, control=0x88
):
    """`csi` is [subcarrier], ascending. The float chips multiply it by 2 ** exponent."""
    csi = np.fft.ifftshift(csi)
    if chip in ("bcm4358", "bcm4366c0"):
        bits, exponent_bits = (9, 5) if chip == "bcm4358" else (12, 6)
        real, imag = (np.abs(x).astype(int) | (x < 0) << bits - 1 for x in (csi.real, csi.imag))
        words = (real << bits | imag) << exponent_bits | exponent % 2**exponent_bits
        data = words.astype("<u4").tobytes()
    else:
        data = interleave(csi).astype("<i2").tobytes()
    chanspec = 0xC000 | {64: 2, 128: 3, 256: 4}[len(csi)] << 11 | 42
    numbers = (sequence % 4096 << 4, stream << 3 | core, chanspec, chip_id or NEXMON_IDS[chip])
    return struct.pack("<HbB6s4H", 0x1111, -50, control, mac_bytes(mac), *numbers) + data


def udp_frame(payload, link=b"\xff" * 6 + b"NEXMON\x08\x00"):
    ip = struct.pack(">BxH4xBB2x4B4B", 0x45, len(payload) + 28, 1, 17, *[10] * 4, *[255] * 4)
    return link + ip + struct.pack(">4H", 5500, 5500, len(payload) + 8, 0) + payload


def pcapng_block(kind, body, order):
    body += bytes(-len(body) % 4)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


@dataclass(frozen=True)
class Pcap:
    order: str = "<"
    nanoseconds: bool = False
    next_generation: bool = False

    def header(self):
        if not self.next_generation:
            magic = 0xA1B23C4D if self.nanoseconds else 0xA1B2C3D4
            return struct.pack(self.order + "IHHIIII", magic, 2, 4, 0, 0, 262144, 1)
        section = struct.pack(self.order + "IHHq", 0x1A2B3C4D, 1, 0, -1)
        options = struct.pack(self.order + "HH4sHHB3xI", 2, 4, b"wlan", 9, 1, 9, 0)
        interface = struct.pack(self.order + "HHI", 1, 0, 0) + options * self.nanoseconds
        return pcapng_block(0x0A0D0D0A, section, self.order) + pcapng_block(
            1, interface, self.order
        )

    def record(self, frame, clock_us, keep=None):
        scale, kept = 1000 if self.nanoseconds else 1, frame[:keep]
        ticks = (1_700_000_000_000_000 + clock_us) * scale
        stamp = divmod(ticks, 2**32 if self.next_generation else 10**6 * scale)
        body = struct.pack(self.order + "4I", *stamp, len(kept), len(frame)) + kept
        return pcapng_block(6, bytes(4) + body, self.order) if self.next_generation else body


def esp32_line(
    values,
    clock_us,
    dialect="esp-csi",
    number=0,
    mac=MAC,
    *,
    secondary=0,
    wide=0,
    first_word=0,
    length=None,
):
    """`values` is the driver's buffer."""
    values, length = [int(value) for value in values], length or len(values)
    clock = (clock_us + 2**31) % 2**32 - 2**31  # esp-csi prints it as signed
    middle = f"{mac},-50,11,1,7,{wide},1,1,0,0,0,0,-93,0,6,{secondary},{clock},0,67,0"
    quoted = '"[' + ",".join(map(str, values)) + ']"'
    spaced = "".join(f"{value} " for value in values)
    radar = f"{number},5,0,unknown,{middle},30,4,{length},0"
    columns = {
        "tool": f"AP,{middle},0,{clock_us / 1e6:.6f},{length},[{spaced}]",
        "esp-csi": f"{number},{middle},{length},{first_word},{quoted}",
        "esp-csi-2021": f"{number},{middle},{length},{first_word},[ {spaced}]",
        "c6": f"{number},{mac},-23,11,-96,32,4,11,{clock},47,0,{length},{first_word},{quoted}",
        "radar": f"{radar},{quoted}",
        "radar-base64": f"{radar},{base64.b64encode(bytes(v % 256 for v in values)).decode()}",
    }
    return f"CSI_DATA,{columns[dialect]}\n".encode()


def ruview_line(values, clock_us, node=1):
    record = {
        "timestamp": 1_700_000_000 + clock_us / 1e6,
        "node_id": node,
        "type": "raw_csi",
        "iq_hex": np.asarray(values).astype(np.int8).tobytes().hex(),
        "subcarriers": len(values) // 2,
    }
    return json.dumps(record).encode() + b"\n"


def ax_header(shape, clock_us, mode=2, width_code=0, mac=MAC):
    header = bytearray(272)
    struct.pack_into("<I", header, 0, 4 * int(np.prod(shape)))
    struct.pack_into("<BB4xI", header, 46, shape[1], shape[2], shape[0])
    header[68:74] = mac_bytes(mac)
    struct.pack_into("<II", header, 88, clock_us % 2**32, mode << 8 | width_code << 11)
    return bytes(header)


def feitcsi_record(csi, clock_us, **header):
    data = interleave(csi.transpose(1, 2, 0)).astype("<i2").tobytes()
    return ax_header(csi.shape, clock_us, **header) + data


def picoscenes_frame(csi, clock_us, device, version=4, frame_version=1, bandwidth=20, mode=1):
    def segment(name, segment_version, body):
        content = bytes([len(name) + 1]) + name + b"\0" + struct.pack("<H", segment_version) + body
        return struct.pack("<I", len(content)) + content

    tones, rx, tx = csi.shape
    stamp, extra, after = clock_us, [], b""
    if device == 0x5300:
        data = intel_payload(csi)
    elif device == 0x9300:
        data = atheros_payload(csi)
    elif device == 0x1234:
        stamp, indices = clock_us * 1000, HT_20.astype("<i2").tobytes()
        matrix = b"BBv2\x03" + struct.pack("<3Q", tones, tx, rx)
        values = csi.transpose(1, 2, 0)
        data = indices + matrix + b"CD@C" + values.astype("<c16").tobytes()
        if version >= 7:
            data, after = matrix + b"CF C" + values.astype("<c8").tobytes(), indices + bytes(2)
    else:
        data = interleave(csi.transpose(1, 2, 0), imaginary_first=True).astype("<i2").tobytes()
        stamp, extra = 0, [segment(b"MVMExtra", 1, b"\x10\x01" + ax_header(csi.shape, clock_us))]
    head = struct.pack("<H", device) + b"\x43" * (version >= 4)
    head += struct.pack("<bHQ", mode, bandwidth, 5_200_000_000) + bytes(9) * (version >= 5)
    head += struct.pack("<QIH3B", 20_000_000, 312_500, tones, tx, rx, 0) + b"\1\0" * (version >= 3)
    head += b"\x24" + bytes(2) * (version >= 2) + struct.pack("<I", len(data))
    segments = [
        segment(b"RxSBasic", 1, struct.pack("<HQ16x", device, stamp)),
        *extra,
        segment(b"CSI", version, head + data + after),
    ]
    frame = b"\x88\0\0\0" + b"\xff" * 6 + mac_bytes(MAC) + bytes(8) + b"\x15\x03\x15\x20\1\0" * 4
    body = struct.pack("<IHB", 0x20150315, frame_version, len(segments))
    if frame_version > 1:
        body, frame = body + b"\1\0", struct.pack("<I", len(frame)) + frame
    body += b"".join(segments) + frame
    return struct.pack("<I", len(body)) + body


@dataclass
class Written:
    """A file in pieces, and what a reader has to find in it."""

    format: str
    header: bytes
    records: list[bytes]  # one a packet
    csi: np.ndarray
    subcarriers: np.ndarray
    trailer: int = 0  # bytes at the end of each record without which it is still whole

    @property
    def data(self):
        return self.header + b"".join(self.records)

    def whole_records(self, cut):
        ends = len(self.header) + np.cumsum([len(record) for record in self.records])
        return int((ends - self.trailer <= cut).sum())


def _each(csi, encode):
    return [encode(packet, 1_000_000 + number * PERIOD_US) for number, packet in enumerate(csi)]


def _intel(count, seed, shape=(30, 3, 2), **options):
    def encode(packet, clock):
        return intel_bytes(WifiCapture(packet[None], [0], INTEL_20), clock, **options)

    csi = noise((count, *shape), 128, seed)
    return Written("intel5300", b"", _each(csi, encode), csi, INTEL_20)


def _atheros(count, seed, order="<", marker=b"", subcarriers=HT_20, empty=False):
    def encode(packet, clock):
        return atheros_record(None, clock, order) * empty + atheros_record(packet, clock, order)

    csi = noise((count, len(subcarriers), 3, 2), 512, seed)
    return Written("atheros", marker, _each(csi, encode), csi, subcarriers)


def _nexmon(count, seed, chip, pcap, bins=256):
    exponent = -7 if chip in ("bcm4358", "bcm4366c0") else 0

    def encode(packet, clock):
        datagram = nexmon_datagram(packet.ravel(), chip, clock // PERIOD_US, exponent=exponent)
        return pcap.record(udp_frame(datagram), clock)

    csi = noise((count, bins, 1, 1), 255, seed)
    subcarriers = np.arange(bins) - bins // 2
    return Written("nexmon", pcap.header(), _each(csi, encode), csi * 2.0**exponent, subcarriers)


def _esp32(count, seed, dialect):
    subcarriers = np.r_[-26:0, 1:27] if "radar" in dialect else np.arange(-32, 32)
    csi = noise((count, len(subcarriers), 1, 1), 40, seed) + 41
    csi[:, (np.abs(subcarriers) > 26) | (subcarriers == 0)] = 0

    def encode(packet, clock):
        in_order = (
            packet if dialect in ("c6", "radar", "radar-base64") else np.fft.ifftshift(packet)
        )
        values = interleave(in_order, imaginary_first=True)
        if dialect == "ruview":
            return ruview_line(values, clock)
        return esp32_line(values, clock, dialect, clock // PERIOD_US)

    records = _each(csi, encode)
    name, trailer = "ruview" if dialect == "ruview" else "esp32", 1 + records[0].endswith(b'"\n')
    return Written(name, b"", records, csi, subcarriers, trailer)


def _feitcsi(count, seed):
    csi = noise((count, 114, 2, 2), 2000, seed)
    return Written("feitcsi", b"", _each(csi, partial(feitcsi_record, width_code=1)), csi, HT_40)


def _picoscenes(count, seed, device, **options):
    subcarriers = INTEL_20 if device == 0x5300 else HT_20
    csi = noise((count, len(subcarriers), 2 if device == 0x2000 else 3, 2), 128, seed)
    records = _each(csi, partial(picoscenes_frame, device=device, **options))
    return Written("picoscenes", b"", records, csi, subcarriers)


# Each takes a number of packets and a seed.
WIFI_FILES = {
    "intel5300": partial(_intel, antenna_order=(1, 2, 0)),
    "intel5300 with frames": partial(_intel, shape=(30, 3, 1), frame_records=True),
    "atheros": _atheros,
    "atheros marked": partial(_atheros, marker=b"\0", empty=True),
    "atheros big-endian": partial(_atheros, order=">", subcarriers=HT_40, empty=True),
    "atheros big-endian marked": partial(_atheros, order=">", marker=b"\xff"),
    "nexmon bcm43455c0": partial(_nexmon, chip="bcm43455c0", pcap=Pcap()),
    "nexmon bcm4339": partial(_nexmon, chip="bcm4339", pcap=Pcap(">", True), bins=64),
    "nexmon bcm4366c0": partial(_nexmon, chip="bcm4366c0", pcap=Pcap()),
    "nexmon bcm4358 pcapng": partial(_nexmon, chip="bcm4358", pcap=Pcap("<", True, True), bins=128),
    "nexmon big-endian pcapng": partial(
        _nexmon, chip="bcm4339", pcap=Pcap(">", False, True), bins=64
    ),
    **{
        f"esp32 {dialect}": partial(_esp32, dialect=dialect)
        for dialect in ("tool", "esp-csi", "esp-csi-2021", "c6", "radar", "radar-base64")
    },
    "ruview": partial(_esp32, dialect="ruview"),
    "feitcsi": _feitcsi,
    "picoscenes 5300": partial(_picoscenes, device=0x5300, version=1),
    "picoscenes 9300": partial(_picoscenes, device=0x9300, version=2),
    "picoscenes ax200": partial(_picoscenes, device=0x2000),
    "picoscenes usrp": partial(_picoscenes, device=0x1234, version=3),
    "picoscenes usrp version 7": partial(_picoscenes, device=0x1234, version=7, frame_version=2),
}

INFINEON_SHAPE = {
    "start_frequency_Hz": 60e9,
    "end_frequency_Hz": 62_000_000_000,
    "sample_rate_Hz": 2e6,
    "num_samples_per_chirp": 32,
    "num_chirps_per_frame": 8,
    "chirp_repetition_time_s": 5e-4,
    "frame_repetition_time_s": 0.05,
    "rx_antennas": [1, 2, 3],
    "tx_antennas": [1],
    "mimo_mode": "off",
}


def write_infineon(folder, adc, config=None, **changes):
    """Returns the sensor's folder."""
    sensor = folder / "RadarIfxAvian_00"
    sensor.mkdir(parents=True)
    np.save(sensor / "radar.npy", adc.astype(np.uint16))
    config = config or {"device_config": {"fmcw_single_shape": INFINEON_SHAPE | changes}}
    (sensor / "config.json").write_text(json.dumps(config))
    (sensor / "meta.json").write_text('{"adc_resolution": 12, "description": "BGT60TR13C"}')
    (sensor / "format.version").write_text("1.0.0\n")
    (folder / "meta.json").write_text('{"username": "someone"}')
    return sensor


STUDIO_LOG = """\
12:00:01: API:select_chip_version,IWR6843,0,
12:00:02: API:ChannelConfig,5,15,0,
12:00:02: API:AdcOutConfig,2,1,0,
12:00:02: API:DataFmtConfig,15,2,1,0,1,0,
12:00:02: API:LaneConfig,3,0,
12:00:03: API:ProfileConfig,0,1491308089,1000,600,6000,0,0,1381,0,256,5000,0,0,30,0,
12:00:04: API:ProfileConfig,0,1491308089,1000,600,6000,0,0,1381,0,16,5000,0,0,30,0,
12:00:05: API:ChirpConfig,0,0,0,0,0,0,0,1,0,
12:00:05: API:ChirpConfig,1,1,0,0,0,0,0,4,0,
12:00:06: API:FrameConfig,0,1,0,4,8000000,0,32,0,
12:00:07: API:SensorStart,0,
12:00:09: API:ProfileConfig,0,1491308089,1000,600,6000,0,0,1381,0,64,5000,0,0,30,0,
"""


def ti_cfg(
    samples=16, loops=4, tx_masks=(1, 4), rx_mask=15, lanes=2, q_first=0, frames=0, real=0, depth=2
):
    chirps = "".join(f"chirpCfg {i} {i} 0 0 0 0 0 {mask}\n" for i, mask in enumerate(tx_masks))
    return (
        f"% a comment\nchannelCfg {rx_mask} 7 0\nadcCfg {depth} {1 - real}\n"
        f"adcbufCfg -1 {real} {q_first} {int(lanes == 2)} 1\n"
        f"profileCfg 0 77 10 6 60 0 0 50 1 {samples} 5000 0 0 30\n{chirps}"
        f"frameCfg 0 {len(tx_masks) - 1} {loops} {frames} 40 1 0\nsensorStart\n"
    )


def dca1000_bytes(adc, slots=2, lanes=2, q_first=0):
    """`adc` is [frame, slot * rx, chirp, sample]."""
    frames, _, chirps, samples = adc.shape
    fired = adc.reshape(frames, slots, -1, chirps, samples).transpose(0, 3, 1, 2, 4)
    words = fired.swapaxes(3, 4).reshape(-1, fired.shape[3]) if lanes == 4 else fired.reshape(-1, 2)
    if np.iscomplexobj(adc):
        words = np.hstack([words.imag, words.real] if q_first else [words.real, words.imag])
    return words.astype("<i2").tobytes()
