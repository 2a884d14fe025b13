"""PicoScenes frames from the Intel 5300, AX200 and AX210, the QCA9300 and software radios."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from echoform.capture import WifiRadio
from echoform.formats import atheros, intel5300, intel_ax, picoscenes_matrices, plans
from echoform.formats.binary import (
    find_headers,
    gather,
    header_type,
    mac_names,
    swap_parts,
    values_at,
)
from echoform.formats.packets import Batch, Group, Tones, UnreadableError, by_kind
from echoform.formats.records import MAX_RECORD_BYTES, RecordParser
from echoform.options import ReadOptions

FRAME = header_type(
    27,
    length=(0, "<u4"),
    magic=(4, "<u4"),
    version=(8, "<u2"),
    segments=(10, "u1"),
    name_1=(16, "<u8"),  # of the first segment, in each version of the frame
    name_2=(18, "<u8"),
)
SEGMENT = header_type(13, length=(0, "<u4"), name_size=(4, "u1"), name=(5, "<u8"))
MAGIC = 0x20150315
INTEL_5300, QCA_9300, AX200, AX210, SOFTWARE_RADIO = 0x5300, 0x9300, 0x2000, 0x2100, 0x1234
RADIOS = {
    INTEL_5300: intel5300.RADIO,
    QCA_9300: atheros.RADIO,
    AX200: intel_ax.radio("AX200"),
    AX210: intel_ax.radio("AX210"),
    SOFTWARE_RADIO: WifiRadio("software radio"),
}
MODES = np.array(["legacy", "HT", "VHT", "HE", "HE", "EHT", "EHT", "unknown"])

# The CSI segment's header: each field's type and the first version that has it.
_CSI_FIELDS = [
    ("device", "<u2", 1),
    ("firmware", "u1", 4),
    ("mode", "u1", 1),
    ("bandwidth", "<u2", 1),
    ("carrier", "<u8", 1),
    ("second_carrier", "<u8", 5),
    ("merged", "u1", 5),
    ("sample_rate", "<u8", 1),
    ("spacing", "<u4", 1),
    ("tones", "<u2", 1),
    ("streams", "u1", 1),
    ("rx", "u1", 1),
    ("extra_streams", "u1", 1),
    ("estimates", "<u2", 3),
    ("antenna_map", "u1", 1),
    ("offset", "<i2", 2),
    ("size", "<u4", 1),
]
CSI_HEADERS = {
    version: np.dtype([(name, kind) for name, kind, since in _CSI_FIELDS if since <= version])
    for version in range(1, 8)
}
_SEGMENTS = [int.from_bytes(name, "little") for name in (b"RxSBasic", b"MVMExtra", b"CSI")]
_NAME_MASKS = np.array([(1 << 8 * min(size, 8)) - 1 for size in range(256)], np.uint64)
_KEPT = {"device": "u2", "mode": "u1", "bandwidth": "u2", "carrier": "u8"}
_NO_CSI = "frame without a whole CSI segment"
_MOST_ANTENNAS = 16


@dataclass(frozen=True)
class Segments:
    """One kind of segment in each frame, from its version number on. Size 0 means absent."""

    start: np.ndarray
    size: np.ndarray


class PicoScenesParser(RecordParser):
    FORMAT = "picoscenes"
    radio = WifiRadio()

    def __init__(self, options: ReadOptions | None = None):
        super().__init__(options)
        self._devices: set[int] = set()

    def locate(self, buffer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        starts = find_headers(buffer, FRAME.itemsize, (4, MAGIC & 0xFF), (6, MAGIC >> 16 & 0xFF))
        frame = values_at(buffer, starts, FRAME)
        sizes = frame["length"].astype(int) + 4
        sound = (frame["magic"] == MAGIC) & (sizes >= FRAME.itemsize) & (sizes <= MAX_RECORD_BYTES)
        # Injected 802.11 frames carry the magic too, but no segment after it.
        sound &= (frame["name_1"] == _SEGMENTS[0]) | (frame["name_2"] == _SEGMENTS[0])
        return starts[sound], (starts + sizes)[sound]

    def decode(self, buffer: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Batch:
        frame = values_at(buffer, starts, FRAME)
        known = (frame["version"] == 1) | (frame["version"] == 2)
        for (version,), rows in by_kind(frame["version"][~known]):
            self.skip(f"unknown frame version {version}", len(rows))
        (basic, extra, csi), frames = _find_segments(buffer, frame, starts, ends)
        complete = known & (basic.size >= 12) & (csi.size >= 2)
        self.skip(_NO_CSI, np.count_nonzero(known & ~complete))

        header = {name: np.zeros(len(starts), kind) for name, kind in _KEPT.items()}
        groups, usable = [], np.flatnonzero(complete)
        for (version,), members in by_kind(values_at(buffer, csi.start[usable], "<u2")):
            groups += self._decode_csi(buffer, version, usable[members], csi, header)
        self._devices.update(header["device"][group.rows[0]].item() for group in groups)
        radios = [RADIOS[device] for device in sorted(self._devices)]
        if radios:
            names = ", ".join(str(radio.device) for radio in radios)
            self.radio = radios[0] if len(radios) == 1 else WifiRadio(names)

        # The AX cards leave the basic timestamp at zero; their clock is in their own header.
        clock = values_at(buffer, basic.start + 4, "<i8")
        has_clock = (header["device"] != SOFTWARE_RADIO) & (extra.size >= 96)
        clock[has_clock] = values_at(buffer, extra.start[has_clock] + 92, "<u4")
        fields = {
            "transmitter": _senders(buffer, frames, ends),
            "carrier": header["carrier"].astype(float),
            "bandwidth": header["bandwidth"] * 1e6,
            "mode": MODES[np.minimum(header["mode"], len(MODES) - 1)],
            "device": header["device"],
        }
        batch = Batch(clock, groups, fields).without_gaps()
        in_microseconds = batch.fields.pop("device") != SOFTWARE_RADIO
        batch.clock[in_microseconds] = self.unwrap_clock(batch.clock[in_microseconds])
        return batch

    def _decode_csi(
        self,
        buffer: np.ndarray,
        version: int,
        rows: np.ndarray,
        segments: Segments,
        kept: dict[str, np.ndarray],
    ) -> list[Group]:
        if version not in CSI_HEADERS:
            self.skip(f"unknown CSI segment version {version}", len(rows))
            return []
        layout = CSI_HEADERS[version]
        sizes = segments.size[rows] - 2 - layout.itemsize
        self.skip(_NO_CSI, np.count_nonzero(sizes <= 0))
        rows, sizes = rows[sizes > 0], sizes[sizes > 0]
        starts = segments.start[rows] + 2 + layout.itemsize
        own = values_at(buffer, starts - layout.itemsize, layout)
        header = {
            name: np.ascontiguousarray(own[name] if version >= since else np.zeros(len(own), kind))
            for name, kind, since in _CSI_FIELDS
        }
        for name, values in kept.items():
            values[rows] = header[name]
        keys = ("device", "mode", "bandwidth", "tones", "streams", "extra_streams", "rx", "offset")
        groups = []
        for (size, device, _, _, tones, *_), members in by_kind(sizes, *(header[k] for k in keys)):
            # From version 7 a software radio's index list follows the size that is stated.
            stated = header["size"][members].max().item() + 2 * tones
            size = min(size, stated) if device == SOFTWARE_RADIO and version >= 7 else size
            alike = [members]
            if device == SOFTWARE_RADIO:
                payload = gather(buffer, starts[members], size)
                alike = [members[s] for s in picoscenes_matrices.alike(version, payload, tones)]
            for chosen in alike:
                shared = {name: int(values[chosen[0]]) for name, values in header.items()}
                shared |= {"version": version, "size": size}
                maps = header["antenna_map"][chosen]
                try:
                    groups += self._unpack(buffer, starts[chosen], rows[chosen], shared, maps)
                except UnreadableError as reason:
                    self.skip(str(reason), len(chosen))
        return groups

    def _unpack(
        self,
        buffer: np.ndarray,
        starts: np.ndarray,
        rows: np.ndarray,
        header: dict[str, int],
        antenna_maps: np.ndarray,
    ) -> list[Group]:
        device, width, count, rx = (header[k] for k in ("device", "bandwidth", "tones", "rx"))
        tx = header["streams"] + header["extra_streams"]
        mode, size = str(MODES[min(header["mode"], len(MODES) - 1)]), header["size"]
        if device not in RADIOS:
            raise UnreadableError(f"unknown device 0x{device:04x}")
        if not (1 <= rx <= _MOST_ANTENNAS and 1 <= tx <= _MOST_ANTENNAS and count):
            raise UnreadableError("impossible number of antennas or subcarriers")
        if device == SOFTWARE_RADIO:
            if header["estimates"] > 1:
                self.note("Of a frame with several channel estimates, the first is read.")
            payload, spacing = gather(buffer, starts, size), plans.spacing_of(mode)
            shape = count, tx, rx
            return picoscenes_matrices.unpack(header["version"], rows, payload, shape, spacing)
        if device == INTEL_5300 and max(rx, tx) <= 3 and size == intel5300.payload_size(rx, tx):
            tones = intel5300.TONES[40e6 if width == 40 else 20e6]
            groups = intel5300.unpack(buffer, starts, rows, antenna_maps, rx, tx, tones)
        elif (
            device == QCA_9300
            and count in atheros.TONES
            and size == atheros.payload_size(count, rx, tx)
        ):
            groups = [atheros.unpack(buffer, starts, rows, count, rx, tx)]
        elif (
            device in (AX200, AX210)
            and size == 4 * count * rx * tx
            and (layout := intel_ax.layout(mode, width, count))
        ):
            parts = intel_ax.unpack(gather(buffer, starts, size), rx, tx, layout[1])
            # PicoScenes's own parser takes the first number as imaginary; FeitCSI's as real.
            groups = [Group(rows, swap_parts(parts), layout[0])]
        else:
            raise UnreadableError(
                f"unknown layout: {size} bytes for {count} subcarriers, {rx}x{tx}, {mode}"
            )
        return [replace(group, tones=_shifted(group.tones, header["offset"])) for group in groups]


def _find_segments(
    buffer: np.ndarray, frame: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[list[Segments], np.ndarray]:
    """The segments that are read, and where each 802.11 frame starts."""
    is_first_version = frame["version"] == 1
    at = starts + np.where(is_first_version, 11, 13)
    found = [Segments(starts.copy(), np.zeros(len(starts), int)) for _ in _SEGMENTS]
    counts, live = frame["segments"].copy(), np.arange(len(starts))
    for number in range(counts.max(initial=0)):
        live = live[((counts > number) & (at + SEGMENT.itemsize <= ends))[live]]
        here = at[live]
        segment = values_at(buffer, here, SEGMENT)
        body, stop = here + 5 + segment["name_size"], here + 4 + segment["length"]
        names = segment["name"] & _NAME_MASKS[segment["name_size"]]
        fits = (body <= stop) & (stop <= ends[live])
        for name, places in zip(_SEGMENTS, found, strict=True):
            match = np.flatnonzero(fits & (names == name))
            places.start[live[match]], places.size[live[match]] = body[match], (stop - body)[match]
        at[live] = stop
        live = live[fits]
    return found, at + 4 * ~is_first_version


def _senders(buffer: np.ndarray, frames: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """From the 802.11 header; an acknowledgement does not name one."""
    named = frames + 16 <= ends
    senders = mac_names(gather(buffer, (frames + 10) * named, 6))
    senders[~named] = ""
    return senders


@lru_cache(1024)
def _shifted(tones: Tones, offset: int) -> Tones:
    return replace(tones, indices=tones.indices + offset)
