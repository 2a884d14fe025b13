"""Where IEEE 802.11 puts its subcarriers and channels."""

import numpy as np

SPACING = 312.5e3  # Hz
HE_SPACING = SPACING / 4


def _both_signs(*positive: int | slice) -> np.ndarray:
    indices = np.r_[positive]
    return np.concatenate([-indices[::-1], indices])


def _doubled(indices: np.ndarray, offset: int) -> np.ndarray:
    return np.concatenate([indices - offset, indices + offset])


# By mode and bandwidth in MHz. HT is 802.11n and shares VHT's plans; HE is 802.11ax.
USED = {
    ("legacy", 20): _both_signs(np.s_[1:27]),
    ("VHT", 20): _both_signs(np.s_[1:29]),
    ("VHT", 40): _both_signs(np.s_[2:59]),
    ("VHT", 80): _both_signs(np.s_[2:123]),
    ("HE", 20): _both_signs(np.s_[2:123]),
    ("HE", 40): _both_signs(np.s_[3:245]),
    ("HE", 80): _both_signs(np.s_[3:501]),
}
PILOTS = {
    ("legacy", 20): _both_signs(7, 21),
    ("VHT", 20): _both_signs(7, 21),
    ("VHT", 40): _both_signs(11, 25, 53),
    ("VHT", 80): _both_signs(11, 39, 75, 103),
    ("HE", 20): _both_signs(22, 48, 90, 116),
    ("HE", 40): _both_signs(10, 36, 78, 104, 144, 170, 212, 238),
    ("HE", 80): _both_signs(24, 92, 158, 226, 266, 334, 400, 468),
}
for _table in (USED, PILOTS):
    _table["VHT", 160] = _doubled(_table["VHT", 80], 128)
    _table["HE", 160] = _doubled(_table["HE", 80], 512)
    _table["HT", 20], _table["HT", 40] = _table["VHT", 20], _table["VHT", 40]


def spacing_of(mode: str) -> float:
    return HE_SPACING if mode in ("HE", "EHT") else SPACING


def centred(size: int) -> np.ndarray:
    """The indices of `size` neighbouring bins around the carrier, ascending."""
    return np.arange(size) - size // 2


def from_dc(size: int) -> np.ndarray:
    """The same in the order of an FFT."""
    return np.fft.ifftshift(centred(size))


def channel_frequency(channel: np.ndarray) -> np.ndarray:
    """Hz, for channel numbers at 2.4 and 5 GHz; zero where the number is not a channel."""
    channel = channel.astype(float)
    megahertz = np.where(channel < 14, 2407, np.where(channel == 14, 2414, 5000)) + 5 * channel
    return np.where((channel >= 1) & (channel <= 200), megahertz * 1e6, 0)
