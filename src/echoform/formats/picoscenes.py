"""PicoScenes frames from the Intel 5300, AX200 and AX210, the QCA9300 and software radios."""

from dataclasses import replace
from functools import lru_cache
from math import prod

import numpy as np

from echoform.capture import WifiRadio
from echoform.formats import atheros, intel5300, intel_ax, plans
from echoform.formats.packets import Batch, Group, Tones, by_kind, mac_names, swap_parts
from echoform.formats.records import (
    MAX_RECORD_BYTES,
    RecordParser,
    find_byte,
    gather,
    header_type,
    values_at,
)
from echoform.formats.source import split_parts
from echoform.options import ReadOptions

FRAME = header_type(
    13, length=(0, "<u4"), magic=(4, "<u4"), version=(8, "<u2"), segments=(10, "u1")
)
MAGIC = 0x20150315
INTEL_5300, QCA_9300, AX200, AX210, SOFTWARE_RADIO = 0x5300, 0x9300, 0x2000, 0x2100, 0x1234
RADIOS = {
    INTEL_5300: intel5300.RADIO,
    QCA_9300: atheros.RADIO,
    AX200: WifiRadio("Intel AX200", full_scale=32767),
    AX210: WifiRadio("Intel AX210", full_scale=32767),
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
_SEGMENTS = (b"RxSBasic", b"MVMExtra", b"CSI")
_MOST_ANTENNAS = 16


class UnreadableError(Exception):
    """Why some frames are skipped."""


class PicoScenesParser(RecordParser):
    FORMAT = "picoscenes"
    radio = WifiRadio()

    def __init__(self, options: ReadOptions | None = None):
        super().__init__(options)
        self._devices: set[int] = set()

    def locate(self, buffer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        starts = find_byte(buffer, 0x15, 4, 27)
        starts = starts[buffer[starts + 6] == 0x15]
        starts = starts[values_at(buffer, starts + 4, "<u4") == MAGIC]
        # Injected 802.11 frames carry the magic too, but no segment after it.
        named = [values_at(buffer, starts + at, "S8") == _SEGMENTS[0] for at in (16, 18)]
        sizes = values_at(buffer, starts, "<u4").astype(int) + 4
        sound = (named[0] | named[1]) & (sizes >= 27) & (sizes <= MAX_RECORD_BYTES)
        return starts[sound], (starts + sizes)[sound]

    def decode(self, buffer: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Batch:
        versions = values_at(buffer, starts + 8, "<u2")
        for (version,), rows in by_kind(versions):
            if version not in (1, 2):
                self.skip(f"unknown frame version {version}", len(rows))
        known = (versions == 1) | (versions == 2)
        starts, ends = starts[known], ends[known]
        segments, frames = _find_segments(buffer, starts, ends)
        basic, extra, csi = segments
        complete = (basic[:, 1] >= 12) & (csi[:, 1] >= 2)
        self.skip("frame without a whole CSI segment", np.count_nonzero(~complete))
        (basic, extra, csi), frames, ends = segments[:, complete], frames[complete], ends[complete]

        header = np.zeros(len(csi), CSI_HEADERS[7])
        groups = []
        for (version,), rows in by_kind(values_at(buffer, csi[:, 0], "<u2")):
            groups += self._decode_csi(buffer, version, rows, csi[rows], header)
        self._devices.update(header["device"][group.rows[0]].item() for group in groups)
        radios = [RADIOS[device] for device in sorted(self._devices)]
        if radios:
            names = ", ".join(str(radio.device) for radio in radios)
            self.radio = radios[0] if len(radios) == 1 else WifiRadio(names)

        # The AX cards leave the basic timestamp at zero; their clock is in their own header.
        clock = values_at(buffer, basic[:, 0] + 4, "<i8")
        has_clock = np.isin(header["device"], (AX200, AX210)) & (extra[:, 1] >= 96)
        clock[has_clock] = values_at(buffer, extra[has_clock, 0] + 92, "<u4")
        fields = {
            **_link_fields(buffer, frames, ends),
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
        segments: np.ndarray,
        all_headers: np.ndarray,
    ) -> list[Group]:
        if version not in CSI_HEADERS:
            self.skip(f"unknown CSI segment version {version}", len(rows))
            return []
        layout = CSI_HEADERS[version]
        starts, sizes = segments[:, 0] + 2 + layout.itemsize, segments[:, 1] - 2 - layout.itemsize
        self.skip("frame without a whole CSI segment", np.count_nonzero(sizes <= 0))
        rows, starts, sizes = rows[sizes > 0], starts[sizes > 0], sizes[sizes > 0]
        own = values_at(buffer, starts - layout.itemsize, layout)
        for name in layout.names or ():
            all_headers[name][rows] = own[name]
        header = all_headers[rows]
        keys = ("device", "mode", "bandwidth", "tones", "streams", "extra_streams", "rx", "offset")
        groups = []
        for (size, *_), members in by_kind(sizes, *(header[key] for key in keys)):
            payload = gather(buffer, starts[members], size)
            try:
                groups += self._unpack(version, rows[members], header[members], payload)
            except UnreadableError as reason:
                self.skip(str(reason), len(members))
        return groups

    def _unpack(
        self, version: int, rows: np.ndarray, header: np.ndarray, payload: np.ndarray
    ) -> list[Group]:
        device, width, count, rx, offset = (
            int(header[name][0]) for name in ("device", "bandwidth", "tones", "rx", "offset")
        )
        tx = int(header["streams"][0]) + int(header["extra_streams"][0])
        mode, size = str(MODES[min(header["mode"][0], len(MODES) - 1)]), payload.shape[1]
        if device not in RADIOS:
            raise UnreadableError(f"unknown device 0x{device:04x}")
        if not (1 <= rx <= _MOST_ANTENNAS and 1 <= tx <= _MOST_ANTENNAS and count):
            raise UnreadableError("impossible number of antennas or subcarriers")
        if device == SOFTWARE_RADIO:
            if header["estimates"].max() > 1:
                self.note("Of a frame with several channel estimates, the first is read.")
            return _unpack_matrices(version, rows, payload, (count, tx, rx), plans.spacing_of(mode))
        if device == INTEL_5300 and max(rx, tx) <= 3 and size == intel5300.payload_size(rx, tx):
            tones = intel5300.TONES[40e6 if width == 40 else 20e6]
            groups = intel5300.unpack(rows, payload, header["antenna_map"], rx, tx, tones)
        elif device == QCA_9300 and count in atheros.TONES and size == count * rx * tx * 5 // 2:
            groups = [Group(rows, atheros.unpack(payload, count, rx, tx), atheros.TONES[count])]
        elif (
            device in (AX200, AX210)
            and size == 4 * count * rx * tx
            and (layout := intel_ax.layout(mode, width, count))
        ):
            parts = intel_ax.unpack(payload, rx, tx, layout[1])
            groups = [Group(rows, swap_parts(parts), layout[0])]  # as PicoScenes's own parser
        else:
            raise UnreadableError(
                f"unknown layout: {size} bytes for {count} subcarriers, {rx}x{tx}, {mode}"
            )
        return [replace(group, tones=_shifted(group.tones, offset)) for group in groups]


def _find_segments(
    buffer: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[name, frame, (start, size)] from each version number on, and where 802.11 frames start."""
    frame = values_at(buffer, starts, FRAME)
    at = starts + np.where(frame["version"] == 1, 11, 13)
    found = np.zeros((len(_SEGMENTS), len(starts), 2), int)
    live = np.arange(len(starts))
    for number in range(int(frame["segments"].max(initial=0))):
        live = live[(frame["segments"][live] > number) & (at[live] + 13 <= ends[live])]
        stop = at[live] + 4 + values_at(buffer, at[live], "<u4")
        body = at[live] + 5 + buffer[at[live] + 4]
        name_bits = 8 * np.minimum(buffer[at[live] + 4], 8).astype(np.uint64)
        names = values_at(buffer, at[live] + 5, "<u8") & (1 << name_bits) - 1  # some end in NUL
        fits = (body <= stop) & (stop <= ends[live])
        for name, places in zip(_SEGMENTS, found, strict=True):
            match = fits & (names == int.from_bytes(name, "little"))
            places[live[match]] = np.stack([body, stop - body], 1)[match]
        at[live] = stop
        live = live[fits]
    return found, at + np.where(frame["version"] == 1, 0, 4)


def _link_fields(buffer: np.ndarray, frames: np.ndarray, ends: np.ndarray) -> dict[str, np.ndarray]:
    """The sender, from the 802.11 header; acknowledgements do not name one."""
    named = frames + 16 <= ends
    transmitter = np.zeros(len(frames), "U17")
    transmitter[named] = mac_names(gather(buffer, frames[named] + 10, 6))
    return {"transmitter": transmitter}


def _unpack_matrices(
    version: int, rows: np.ndarray, payload: np.ndarray, shape: tuple[int, ...], spacing: float
) -> list[Group]:
    """A software radio's index list and matrix. Version 7 puts the matrix first."""
    list_size = 2 * shape[0]
    matrix = payload[:, 0 if version >= 7 else list_size :]
    head = matrix[0, :64].tobytes()
    if len(head) < 5 or head[:4] not in (b"BBv1", b"BBv2") or not 1 <= head[4] <= 4:
        raise UnreadableError("unknown matrix format")
    size_type = np.dtype("<u4" if head[3:4] == b"1" else "<u8")
    start = 9 + head[4] * size_type.itemsize
    kind = {b"CD@": "<c16", b"CF ": "<c8"}.get(head[start - 4 : start - 1])
    if kind is None or len(head) < start:
        raise UnreadableError("unknown matrix format")
    sizes = (*np.frombuffer(head, size_type, head[4], 5).tolist(), 1, 1, 1)[:4]
    stop = start + prod(sizes) * np.dtype(kind).itemsize
    if sizes[:3] != shape or not sizes[3] or stop + list_size > payload.shape[1]:
        raise UnreadableError("matrix that does not fit its header")
    values = np.ascontiguousarray(matrix[:, start:stop]).view(kind)
    if head[start - 1 : start] == b"C":
        values = values.reshape(-1, *sizes[::-1]).transpose(0, 4, 3, 2, 1)
    parts = split_parts(values.reshape(-1, *sizes)[..., 0].transpose(0, 1, 3, 2))
    lists = payload[:, stop:][:, :list_size] if version >= 7 else payload[:, :list_size]
    lists = np.ascontiguousarray(lists).view(f"S{list_size}")[:, 0]
    return [
        Group(rows[members], parts[members], _listed(lists[members[:1]].tobytes(), spacing))
        for _, members in by_kind(lists)
    ]


@lru_cache(1024)
def _listed(raw: bytes, spacing: float) -> Tones:
    indices = np.frombuffer(raw, "<i2").astype(int)
    if (np.diff(indices) <= 0).any():
        raise UnreadableError("subcarrier indices out of order")
    return Tones(indices, True, spacing)


@lru_cache(1024)
def _shifted(tones: Tones, offset: int) -> Tones:
    return replace(tones, indices=tones.indices + offset)
