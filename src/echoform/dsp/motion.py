"""Motion in WiFi CSI, found without training. Arrays are from one transmitter."""

import numpy as np

FEWEST_PACKETS = 8  # in a window; with fewer, its statistics mean nothing


def motion_trace(
    csi: np.ndarray, time: np.ndarray, valid: np.ndarray | bool = True, window: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each window that has enough packets, and its score.

    The score is the correlation of amplitude from one packet to the next, averaged over
    subcarriers and antennas. Noise is new in each packet and scores about 0; a moving body changes
    the channel smoothly and scores up to 1. Neither depends on gain, so no calibration is needed.
    """
    valid = np.broadcast_to(valid, csi.shape)
    order = np.argsort(time, kind="stable")
    slots, firsts = np.unique((time[order] - time.min(initial=np.inf)) // window, return_index=True)
    middles, scores = [], []
    for slot, rows in zip(slots, np.split(order, firsts[1:]), strict=False):
        if len(rows) >= FEWEST_PACKETS:
            middles.append(time[order[0]] + (slot + 0.5) * window)
            scores.append(_lag_one_correlation(csi[rows], valid[rows]))
    return np.array(middles), np.array(scores)


def _lag_one_correlation(csi: np.ndarray, valid: np.ndarray) -> float:
    amplitude = np.where(valid, np.abs(csi), 0)
    amplitude /= np.maximum(amplitude.mean(axis=1, keepdims=True), 1e-30)  # the receiver's gain
    mean = amplitude.sum(axis=0) / np.maximum(valid.sum(axis=0), 1)
    change = np.where(valid, amplitude - mean, 0)
    power = (change**2).sum(axis=0)
    varies = power > 1e-10
    if not varies.any():
        return 0.0
    correlation = (change[1:] * change[:-1]).sum(axis=0)[varies] / power[varies]
    return float(correlation.mean() + 1 / len(csi))  # removing the mean costs noise 1 / n


def doppler_spectrogram(
    cleaned: np.ndarray,
    time: np.ndarray,
    middles: np.ndarray,
    frequencies: np.ndarray,
    window: float,
) -> np.ndarray:
    """Power [middle, frequency] of what changes in cleaned CSI, as a share of all power.

    It transforms at the packets' own times, so lost packets need no filling. A path that gets
    shorter has a positive frequency. Windows with too few packets are NaN.
    """
    channels = cleaned.reshape(len(cleaned), -1)
    power = np.full((len(middles), len(frequencies)), np.nan)
    for row, middle in enumerate(middles):
        inside = np.flatnonzero(np.abs(time - middle) < window / 2)
        samples = channels[inside]
        strength = np.linalg.norm(samples, axis=1)
        inside, samples = inside[strength > 0], samples[strength > 0] / strength[strength > 0, None]
        offsets, present = time[inside] - middle, samples != 0
        taper = np.cos(np.pi * offsets / window) ** 2
        if np.count_nonzero(taper > 0.5) >= FEWEST_PACKETS / 2:
            still = taper @ samples / np.maximum(taper @ present, 1e-30)
            kernel = np.exp(-2j * np.pi * np.outer(frequencies, offsets)) * taper / taper.sum()
            power[row] = (np.abs(kernel @ (samples - still * present)) ** 2).sum(axis=1)
    return power
