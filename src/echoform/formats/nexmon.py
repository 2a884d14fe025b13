"""Nexmon CSI: one UDP datagram for each core and stream of a packet, captured to pcap."""

from functools import cache

import numpy as np

from echoform.capture import WifiRadio
from echoform.errors import EchoformError
from echoform.formats import plans
from echoform.formats.binary import cache_sized, gather, header_type, mac_names, values_at
from echoform.formats.packets import Batch, DatagramParser, Group, Tones, by_kind
from echoform.formats.pcap import NOT_CSI, PcapParser
from echoform.options import ReadOptions

HEADER = header_type(
    18,
    magic=(0, "<u2"),
    rssi=(2, "i1"),
    frame_control=(3, "u1"),
    source=(4, "6u1"),
    sequence=(10, "<u2"),
    chain=(12, "2u1"),
    chanspec=(14, "<u2"),
    chip=(16, "<u2"),
)
MAGIC = 0x1111
CHIP_IDS = {
    0x0001: "bcm4339",
    0x0065: "bcm43455c0",
    0xA6DC: "bcm43455c0",
    0x0003: "bcm4358",
    0xDEAD: "bcm4358",
    0x006A: "bcm4366c0",
}
FLOAT_BITS = {"bcm4358": (9, 5), "bcm4366c0": (12, 6)}  # mantissa, exponent
CHIPS = tuple(dict.fromkeys(CHIP_IDS.values()))
_BANDWIDTHS = {2: 20, 3: 40, 4: 80, 5: 160}
_SIGN_BIT = -(1 << 31)
_MOST_CHAINS = 4  # cores, and streams
_LONGEST_PAUSE_IN_A_PACKET = 50_000_000  # ns


class NexmonParser(PcapParser, DatagramParser):
    FORMAT = "nexmon"
    ONE_RECORD_A_PACKET = False
    radio = WifiRadio("Nexmon")

    def __init__(self, options: ReadOptions | None = None):
        super().__init__(options)
        self._chips: set[str] = set()
        self._unsettled: list[tuple[int, bytes]] = []
        self._chip = self.options.chip and "bcm" + self.options.chip.lower().removeprefix("bcm")
        if self._chip and self._chip not in CHIPS:
            raise EchoformError(
                f"{self.options.chip!r} is not a Nexmon chip", f"Choose from {', '.join(CHIPS)}."
            )

    def is_wanted(self, buffer: np.ndarray, payloads: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        wanted = sizes >= HEADER.itemsize
        wanted[wanted] = values_at(buffer, payloads[wanted], "<u2") == MAGIC
        return wanted

    def first_unsettled(self, buffer: np.ndarray, starts: np.ndarray) -> int:
        """The last packet waits too: more of its datagrams may follow."""
        recent = self._datagrams[-4 * _MOST_CHAINS**2 :]
        if len(recent):
            header = values_at(buffer, recent["payload"], HEADER)
            first = recent["start"][_opens_packet(header, np.zeros(len(header)))][-1]
            if len(buffer) - first < 1 << 20:
                return int(np.searchsorted(starts, first))
        return len(starts) - 1

    def feed_datagrams(self, datagrams: list[tuple[int, bytes]], last: bool = False) -> Batch:
        datagrams, self._unsettled = self._unsettled + datagrams, []
        buffer = np.frombuffer(b"".join(payload for _, payload in datagrams), np.uint8)
        clock = np.array([arrival for arrival, _ in datagrams], np.int64)
        sizes = np.array([len(payload) for _, payload in datagrams], int)
        payloads = np.cumsum(sizes) - sizes
        rows = np.flatnonzero(self.is_wanted(buffer, payloads, sizes))
        self.skip(NOT_CSI, len(datagrams) - len(rows))
        if len(rows) and not last:  # more datagrams of the last packet may follow
            opens = _opens_packet(values_at(buffer, payloads[rows], HEADER), clock[rows])
            rows, held = np.split(rows, np.flatnonzero(opens)[-1:])
            self._unsettled = [datagrams[row] for row in held]
        if not len(rows):
            return Batch()
        return self.decode_datagrams(buffer, payloads[rows], sizes[rows], clock[rows])

    def decode_datagrams(
        self, buffer: np.ndarray, payloads: np.ndarray, sizes: np.ndarray, clock: np.ndarray
    ) -> Batch:
        header = values_at(buffer, payloads, HEADER)
        readable = self._readable(header, sizes)
        header, payloads, clock = header.compress(readable), payloads[readable], clock[readable]
        opens = _opens_packet(header, clock)
        packet = np.cumsum(opens) - 1
        has_rssi = values_at(buffer, payloads + 2, "<u2") != MAGIC
        width_code = header["chanspec"] >> 11 & 7
        groups = []
        kinds = by_kind(header["chip"], width_code, has_rssi, *_chains(header))
        for (chip_id, code, newer, core, stream), rows in kinds:
            chip = self._chip or CHIP_IDS[chip_id]
            self._chips.add(chip)
            tones = _tones(_BANDWIDTHS[code], newer)
            half = 2 * len(tones.indices)  # bytes; the bins below DC come second
            halves = payloads[rows, None] + HEADER.itemsize + np.array([half, 0])
            words = gather(buffer, halves.ravel(), half).view("<u4").reshape(len(rows), -1)
            parts = _unpack(words, chip)
            present = words[:, words.shape[1] // 4] > 0  # one bin settles nearly every row
            present[~present] = words[~present].any(axis=1)
            if not present.all():  # the firmware sends zeros for a stream that was not there
                blank = _tones(_BANDWIDTHS[code], newer, blank=True)
                groups.append(Group(packet[rows[~present]], parts[~present], blank, core, stream))
                rows, parts = rows[present], parts[present]
            if len(rows):
                groups.append(Group(packet[rows], parts, tones, core, stream))
        self.radio = WifiRadio(
            " ".join(["Nexmon", *sorted(self._chips)]),
            full_scale=None if self._chips & set(FLOAT_BITS) else 32767,
        )
        header, has_rssi = header.compress(opens), has_rssi[opens]
        fields = {
            "transmitter": mac_names(header["source"]),
            "carrier": plans.channel_frequency(header["chanspec"] & 0xFF),
            "bandwidth": 5e6 * 2.0 ** width_code[opens],
            "rssi_dbm": np.where(has_rssi, header["rssi"], np.float32("nan")),
            "frame_control": np.where(has_rssi, header["frame_control"], 0),
            "sequence": header["sequence"] >> 4,
        }
        return Batch(clock[opens], groups, fields)

    def _readable(self, header: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        readable = np.maximum(*_chains(header)) < _MOST_CHAINS
        self.skip("datagram with an impossible core or stream", np.count_nonzero(~readable))
        for (chip, code, size), rows in by_kind(
            header["chip"], header["chanspec"] >> 11 & 7, sizes
        ):
            if not (self._chip or chip in CHIP_IDS):
                reason = f"unknown chip id 0x{chip:04x}"
                self.note(f"Name the chip with --chip: {', '.join(CHIPS)}.")
            elif code not in _BANDWIDTHS:
                reason = f"unknown bandwidth code {code}"
            elif size < HEADER.itemsize + (64 << code):
                reason = "datagram too short for its bandwidth"
                self.note("Capture whole datagrams, with `tcpdump -s 0`.")
            else:
                continue
            self.skip(reason, np.count_nonzero(readable[rows]))
            readable[rows] = False
        return readable


def _chains(header: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Core and stream. Firmware versions put them in either byte."""
    byte = header["chain"][:, 0] | header["chain"][:, 1]
    return byte & 7, byte >> 3 & 7


def _opens_packet(header: np.ndarray, clock: np.ndarray) -> np.ndarray:
    """Sequence numbers may never change, so a core and stream that repeat also open a packet."""
    core, stream = _chains(header)
    chain = core * 8 + stream
    opens = np.ones(len(header), bool)
    if (chain == chain[:1]).all():
        return opens
    opens[1:] = (
        (header["sequence"][1:] != header["sequence"][:-1])
        | (header["chanspec"][1:] != header["chanspec"][:-1])
        | (header["source"][1:] != header["source"][:-1]).any(axis=1)
        | ((core[1:] <= core[:-1]) & (stream[1:] <= stream[:-1]))
        | (np.abs(np.diff(clock)) > _LONGEST_PAUSE_IN_A_PACKET)
    )
    seen = 0
    for row, (is_new, number) in enumerate(zip(opens.tolist(), chain.tolist(), strict=True)):
        if is_new or seen >> number & 1:
            opens[row], seen = True, 0
        seen |= 1 << number
    return opens


@cache
def _tones(bandwidth: int, has_status: bool, blank: bool = False) -> Tones:
    indices = plans.centred(bandwidth * 16 // 5)
    usable = np.isin(indices, plans.USED["VHT", bandwidth], kind="table") & (not blank)
    if has_status:  # newer firmware writes PHY status over three bins, one of them in use
        usable &= indices != (28 if bandwidth == 20 else 2)
    return Tones(indices, usable)


def _unpack(words: np.ndarray, chip: str) -> np.ndarray:
    shape = (*words.shape, 1, 1, 2)
    if chip not in FLOAT_BITS:
        return words.view("<i2").reshape(shape)
    mantissa_bits, exponent_bits = FLOAT_BITS[chip]
    parts = np.empty((*words.shape, 2), np.float32)
    for rows in cache_sized(parts):
        bits = words[rows].view(np.int32)
        scale = bits << 32 - exponent_bits >> 32 - exponent_bits
        scale += 127
        scale <<= 23  # the bits of the float32 2 ** exponent
        for part, shift in enumerate((exponent_bits + mantissa_bits, exponent_bits)):
            signed_scale = bits << 32 - shift - mantissa_bits
            signed_scale &= _SIGN_BIT
            signed_scale |= scale
            magnitude = bits >> shift
            magnitude &= (1 << mantissa_bits - 1) - 1
            parts[rows, :, part] = magnitude.astype(np.float32) * signed_scale.view(np.float32)
    return parts.reshape(shape)
