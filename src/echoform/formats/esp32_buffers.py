"""How the CSI buffers of Espressif's chips map to subcarriers.

A buffer is a run of (imaginary, real) pairs in up to three training fields: the legacy LLTF, the
HT-LTF, and a second HT-LTF for the other space-time stream of an STBC packet. The fields differ
in gain and delay, so a packet's samples are either its legacy field or its newer ones.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from echoform.capture import WifiRadio
from echoform.formats import plans
from echoform.formats.binary import swap_parts
from echoform.formats.packets import Group, Tones, by_kind

NO_SECONDARY, ABOVE, BELOW = 0, 1, 2
UNKNOWN_SIDE = 3  # there is a secondary channel, but the record does not say where


@dataclass(frozen=True, eq=False)
class Field:
    mode: str
    bandwidth: int  # MHz
    tones: Tones
    places: np.ndarray  # [subcarrier, stream]: the pair of the buffer that holds each sample

    def group(self, rows: np.ndarray, values: np.ndarray) -> Group:
        pair = np.dtype(f"u{2 * values.itemsize}")
        pairs = np.ascontiguousarray(values).view(pair).take(self.places[:, None], axis=1)
        return Group(rows, swap_parts(pairs[..., None].view(values.dtype)), self.tones)


def _field(
    mode: str,
    bandwidth: int,
    indices: np.ndarray,
    first_word_invalid: bool = False,
    *,
    start: int = 0,
    streams: int = 1,
    centre: int = 0,
) -> Field:
    order = np.argsort(indices)
    places = start + order[:, None] + len(indices) * np.arange(streams)
    usable = np.isin(indices[order] - centre, plans.USED[mode, bandwidth])
    if first_word_invalid:
        usable &= places[:, 0] >= 2
    return Field(mode, bandwidth, Tones(indices[order], usable, plans.spacing_of(mode)), places)


@cache
def classic_fields(count: int, secondary: int, wide: bool, bad_word: bool) -> tuple[Field, ...]:
    """ESP32, S2, S3 and C3, by the ESP-IDF's table. Empty for a length that it lacks."""
    centre = {ABOVE: -32, BELOW: 32}.get(secondary, 0)
    narrow = (
        plans.from_dc(64) if secondary == NO_SECONDARY and not wide else plans.centred(64) + centre
    )
    legacy = _field("legacy", 20, narrow, bad_word, centre=centre)
    if count == 128:
        return (legacy,)
    if wide and count == 256:  # the legacy field was switched off
        return (_field("HT", 40, plans.from_dc(128), bad_word),)
    newer = {
        (True, 384): (plans.from_dc(128), 1),
        (True, 612): (plans.from_dc(121), 2),
        (False, 256): (narrow, 1),
        (False, 384): (narrow, 2),
        (False, 380): (narrow[:63], 2),
        (False, 376): (narrow[2:], 2),
    }
    if (wide, count) not in newer or (count in (376, 380) and secondary == NO_SECONDARY):
        return ()
    indices, streams = newer[wide, count]
    width, centre = (40, 0) if wide else (20, centre)
    return legacy, _field("HT", width, indices, start=64, streams=streams, centre=centre)


@cache
def filtered_fields(count: int) -> tuple[Field, ...]:
    """esp-radar's buffers, from which its firmware has removed the null subcarriers."""
    legacy = _field("legacy", 20, plans.USED["legacy", 20])
    newer = {216: (20, 1), 328: (20, 2), 332: (40, 1), 560: (40, 2)}
    if count not in newer:
        return (legacy,) if count == 104 else ()
    width, streams = newer[count]
    return legacy, _field("HT", width, plans.USED["HT", width], start=52, streams=streams)


# The C5 and C6 give one kind of field: mode, bandwidth, subcarriers and streams by byte count.
_WIFI6 = {
    106: ("legacy", 20, 53, 1),
    114: ("HT", 20, 57, 1),
    228: ("HT", 20, 57, 2),
    234: ("HT", 40, 117, 1),
    468: ("HT", 40, 117, 2),
    490: ("HE", 20, 245, 1),
    128: ("HT", 20, 64, 1),
    256: ("HT", 40, 128, 1),
    512: ("HE", 20, 256, 1),
}
TWELVE_BIT_COUNT = 52


@cache
def wifi6_fields(count: int, dc_first: bool, bad_word: bool) -> tuple[Field, ...]:
    if count == TWELVE_BIT_COUNT:  # every other subcarrier, in two 12-bit words each
        return (_field("legacy", 20, np.r_[-26:0:2, 2:27:2]),)
    if count not in _WIFI6:
        return ()
    mode, width, size, streams = _WIFI6[count]
    indices = plans.from_dc(size) if dc_first else plans.centred(size)
    return (_field(mode, width, indices, bad_word, streams=streams),)


def starts_at_dc(values: np.ndarray, size: int | None = None) -> np.ndarray:
    """Whether each buffer starts at DC or at the lowest subcarrier, from where its nulls lie."""
    count = values.shape[1]
    streams = _WIFI6[count][3] if size is None and count in _WIFI6 else 1
    size = size or count // 2 // streams
    pairs = values[:, : 2 * size * streams].reshape(len(values), streams, size, 2).astype(int)
    # In an STBC packet DC is not null, but holds the same number in both fields.
    level = np.abs(pairs[:, 0] - pairs[:, 1] if streams == 2 else pairs[:, 0]).sum(axis=2)
    if size % 2:  # no guard bins, so the one null is DC
        return level[:, 0] <= level[:, size // 2]
    beside_dc = np.array([-3, -2, 2, 3])
    return level[:, beside_dc].sum(axis=1) >= level[:, size // 2 + beside_dc].sum(axis=1)


def is_twelve_bit(values: np.ndarray) -> np.ndarray:
    """Whether 106 bytes are 16-bit words: high bytes stay near zero while low bytes jump about."""
    low, high = values[:, 0:104:2].astype(int), values[:, 1:104:2]
    has_null = (values[:, :2] == 0).all(axis=1) | (values[:, 52:54] == 0).all(axis=1)
    is_rough = np.abs(np.diff(low)).mean(axis=1) > 16
    return ((high >= -8) & (high <= 15)).all(axis=1) & (is_rough | ~has_null)


def join_twelve_bits(values: np.ndarray) -> np.ndarray:
    return values[:, : TWELVE_BIT_COUNT * 2].astype(np.int8).view("<i2") << 4 >> 4


class Unpacker:
    """Collects the groups of a batch, and what each packet's samples are."""

    def __init__(self, length: int, legacy_only: bool):
        self._length, self._legacy_only = length, legacy_only
        self.groups: list[Group] = []
        self.fields = {"mode": np.zeros(length, "U6"), "bandwidth": np.zeros(length)}

    def add(self, rows: np.ndarray, values: np.ndarray, fields: tuple[Field, ...]) -> bool:
        """False if the buffers' layout is unknown."""
        if not fields:
            return False
        field = fields[0 if self._legacy_only else -1]
        self.groups.append(field.group(rows, values))
        self.fields["mode"][rows], self.fields["bandwidth"][rows] = (
            field.mode,
            field.bandwidth * 1e6,
        )
        if field is not fields[0]:  # the legacy field is kept beside the samples, as it came
            kept = self.fields.setdefault("lltf", np.zeros((self._length, 128), np.int16))
            size = 2 * len(fields[0].places)
            kept[rows, :size] = values[:, :size]
        return True

    def describe(self, radio: WifiRadio) -> WifiRadio:
        """The radio, without a known limit once its values have gone beyond a byte."""
        is_wider = any(group.parts.itemsize > 1 for group in self.groups)
        return replace(radio, full_scale=None) if is_wider else radio

    def add_wifi6(self, rows: np.ndarray, values: np.ndarray, bad_word: bool) -> bool:
        if values.shape[1] == 106 and (packed := is_twelve_bit(values)).any():
            self.add_wifi6(rows[packed], join_twelve_bits(values[packed]), bad_word)
            rows, values = rows[~packed], values[~packed]
        count = values.shape[1]
        if not wifi6_fields(count, False, bad_word):
            return False
        for (dc_first,), members in by_kind(starts_at_dc(values)):
            self.add(rows[members], values[members], wifi6_fields(count, dc_first, bad_word))
        return True
