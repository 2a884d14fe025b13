"""CSI of Intel's AX200 and AX210, as FeitCSI and PicoScenes both record it."""

from functools import cache

import numpy as np

from echoform.capture import WifiRadio
from echoform.formats import plans
from echoform.formats.binary import cache_sized, header_type
from echoform.formats.packets import Tones

HEADER = header_type(
    272,
    size=(0, "<u4"),
    rx=(46, "u1"),
    tx=(47, "u1"),
    tones=(52, "<u4"),
    rssi=(60, "(2,)<u4"),
    source=(68, "6u1"),
    clock=(88, "<u4"),
    rate=(92, "<u4"),
)


def radio(model: str) -> WifiRadio:
    """The phase between these cards' two receive chains jumps by half turns."""
    return WifiRadio(f"Intel {model}", quarter_turn_jumps=True, full_scale=32767)


@cache
def layout(mode: str, bandwidth: int, count: int) -> tuple[Tones, slice | np.ndarray] | None:
    """The subcarriers, and where they stand among `count` values; None if that is not known."""
    if mode == "legacy":
        bandwidth = 20  # wider legacy frames repeat these subcarriers
    used = plans.USED.get((mode, bandwidth))
    if used is None:
        return None
    # The card leaves the pilots blank. Other kinds of search import numpy.ma, which is slow.
    is_data = ~np.isin(used, plans.PILOTS[mode, bandwidth], kind="table")
    spacing, half = plans.spacing_of(mode), len(used) // 2
    if count == len(used):
        return Tones(used, is_data, spacing), slice(None)
    if count == is_data.sum():
        return Tones(used[is_data], True, spacing), slice(None)
    if bandwidth == 160 and count - half == 1 << half.bit_length():  # filler after the lower half
        return Tones(used, is_data, spacing), np.r_[:half, count - half : count]
    return None


def unpack(payload: np.ndarray, rx: int, tx: int, places: slice | np.ndarray) -> np.ndarray:
    """int16 [packet, subcarrier, rx, tx, pair], with each pair in the file's order."""
    pairs = payload.view("<u4").reshape(len(payload), rx * tx, -1)[..., places]
    moved = np.empty((len(pairs), pairs.shape[2], rx * tx), pairs.dtype)
    for rows in cache_sized(moved):
        for chain in range(rx * tx):  # faster than copying a transpose
            moved[rows, :, chain] = pairs[rows, chain]
    return moved.view("<i2").reshape(len(payload), -1, rx, tx, 2)
