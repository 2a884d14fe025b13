"""Cleaning the phase of WiFi CSI.

Sender and receiver share no clock, so each packet's phase carries a random offset and a random
slope over subcarriers. Arrays are [packet, subcarrier, rx, tx], from one transmitter; `valid` is
the capture's mask, and what it excludes takes no part and comes back as zero.
"""

import numpy as np

_QUARTER_TURNS = np.array([1, 1j, -1, -1j], np.complex64)
_TRACKING_WEIGHT = 0.25  # of the newest packet in the running channel that jumps are judged by


def unwrap_phase(csi: np.ndarray, valid: np.ndarray | bool = True) -> np.ndarray:
    """Radians, continuous along the subcarriers."""
    valid = np.broadcast_to(valid, csi.shape)
    phase = np.angle(csi)
    if not valid.all():
        position = np.arange(csi.shape[1]).reshape(-1, 1, 1)
        last_valid = np.maximum.accumulate(np.where(valid, position, 0), axis=1)
        phase = np.take_along_axis(np.where(valid, phase, 0), last_valid, axis=1)
    return np.where(valid, np.unwrap(phase, axis=1), 0)


def fit_line(
    phase: np.ndarray, subcarriers: np.ndarray, valid: np.ndarray | bool = True
) -> np.ndarray:
    """The least-squares line over the true subcarrier indices, at each subcarrier."""
    weight = np.broadcast_to(valid, phase.shape).astype(phase.dtype)
    weight /= np.maximum(weight.sum(axis=1, keepdims=True), 1)

    def mean(values: np.ndarray) -> np.ndarray:
        return (weight * values).sum(axis=1, keepdims=True)

    index = subcarriers.reshape(-1, 1, 1).astype(phase.dtype)
    index = index - mean(index)
    return mean(phase) + index * mean(index * phase) / np.maximum(mean(index**2), 1e-6)


def sanitise_phase(
    csi: np.ndarray, subcarriers: np.ndarray, valid: np.ndarray | bool = True, filter_size: int = 3
) -> np.ndarray:
    """The phase sanitisation of "DensePose From WiFi", section 3.1, in radians.

    Each antenna pair loses its own line, and with it the phase between antennas. Two departures:
    the line is fitted by least squares, because equation 2 as printed removes only 15% of the
    slope; and the median and uniform filters come after the fit, because before it they would mix
    packets with unrelated offsets. They look `filter_size // 2` packets ahead; 1 turns them off.
    """
    valid = np.broadcast_to(valid, csi.shape)
    phase = unwrap_phase(csi, valid)
    phase = np.where(valid, phase - fit_line(phase, subcarriers, valid), 0)
    if filter_size == 1 or not len(phase):
        return phase
    from scipy import ndimage  # slow to import, and only needed here

    size = (filter_size, filter_size, 1, 1)
    share = ndimage.uniform_filter(valid.astype(phase.dtype), size, mode="nearest")

    def average(values: np.ndarray) -> np.ndarray:
        total = ndimage.uniform_filter(np.where(valid, values, 0), size, mode="nearest")
        return total / np.maximum(share, 1e-6)

    median = ndimage.median_filter(np.where(valid, phase, average(phase)), size, mode="nearest")
    return np.where(valid, average(median), 0)


def clean_csi(
    csi: np.ndarray,
    subcarriers: np.ndarray,
    valid: np.ndarray | bool = True,
    quarter_turn_jumps: bool = False,
) -> np.ndarray:
    """CSI without the clocks' offset and slope, which keeps amplitude and phase between antennas.

    All antennas of a packet share the clocks, so all lose the same line: that of the strongest
    pair. A packet without that pair comes back as zeros.
    """
    valid = np.broadcast_to(valid, csi.shape)
    csi = np.where(valid, csi, 0)
    rx, tx = strongest_pair(csi)
    pair = np.s_[:, :, rx : rx + 1, tx : tx + 1]
    line = fit_line(unwrap_phase(csi[pair], valid[pair]), subcarriers, valid[pair])
    csi *= np.exp(-1j * line) * valid[pair].any(axis=1, keepdims=True)
    return remove_quarter_turns(csi, rx) if quarter_turn_jumps else csi


def strongest_pair(csi: np.ndarray) -> tuple[int, int]:
    """Of the antenna pairs that the most packets carry, the strongest."""
    level = np.abs(csi).sum(axis=1)
    carried = np.count_nonzero(level, axis=0)
    best = np.where(carried == carried.max(), level.sum(axis=0), -1).argmax()
    rx, tx = divmod(int(best), csi.shape[3])
    return rx, tx


def remove_quarter_turns(csi: np.ndarray, reference_rx: int = 0) -> np.ndarray:
    """Undo Intel cards' jumps of each receive chain by multiples of pi/2.

    Each chain is turned to agree with its recent past, relative to the reference chain. So the
    result is causal, and the quarter turns of the first packet stay in it as a constant.
    """
    relative = csi * csi[:, :, reference_rx, None].conj()
    relative = relative.transpose(0, 2, 1, 3).reshape(len(csi), csi.shape[2], csi[:1, :, 0].size)
    relative /= np.maximum(np.linalg.norm(relative, axis=2, keepdims=True), 1e-30)
    recent = np.zeros(relative.shape[1:], relative.dtype)
    turns = np.empty(relative.shape[:2], np.complex64)
    for packet, chains in enumerate(relative):
        agreement = np.vecdot(recent, chains)[:, None] * _QUARTER_TURNS
        turns[packet] = _QUARTER_TURNS[agreement.real.argmax(axis=1)]
        recent += _TRACKING_WEIGHT * (chains * turns[packet, :, None] - recent) * (chains != 0)
    return csi * turns[:, None, :, None]
