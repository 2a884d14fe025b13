"""The preamble of 802.11ad and 802.11ay, and impulse responses from it.

Samples are one a chip, on the last axis. `length` is that of the Golay sequences: 128 on one
channel, and 256 or 512 on two or four bonded ones.
"""

from functools import cache

import numpy as np

from echoform.errors import EchoformError

CHIP_RATE = 1.76e9  # of one channel
STF_BLOCKS, CEF_BLOCKS = 17, 9  # a block is one sequence

_DELAYS, _WEIGHTS = (1, 8, 2, 4, 16, 32, 64, 128, 256), (-1, -1, -1, -1, 1, -1, -1, 1, 1)
_STAGES = {
    32: ((1, 4, 8, 2, 16), (-1, 1, -1, 1, -1)),
    64: ((2, 1, 4, 8, 16, 32), (1, 1, -1, -1, 1, -1)),
    **{2**count: (_DELAYS[:count], _WEIGHTS[:count]) for count in (7, 8, 9)},
}
# Blocks as (sign, 0 for Ga or 1 for Gb). Gu and Gv are four blocks each.
_GU_GV = ((-1, 1), (-1, 0), (1, 1), (-1, 0), (-1, 1), (1, 0), (-1, 1), (-1, 0))
_STF = ((1, 0),) * 16 + ((-1, 0),)
_CONTROL_STF = ((1, 1),) * 48 + ((-1, 1), (-1, 0))
_LEAST_PEAK_DB = 14.0  # over the noise; noise alone gets there once in 1e11 samples
_FIRST_PATH_DB = 15.0  # under the strongest


def correlate(samples: np.ndarray, length: int = 128) -> tuple[np.ndarray, np.ndarray]:
    """The correlation with Ga and with Gb at every whole overlap, in 2 log2(length) additions.

    The recursion A' = W A + B delayed, B' = W A - B delayed is itself the matched filter.
    """
    if length not in _STAGES:
        lengths = ", ".join(map(str, _STAGES))
        raise EchoformError(f"there is no Golay pair of length {length}", f"Choose from {lengths}.")
    a = b = samples
    for delay, weight in zip(*_STAGES[length], strict=True):
        now, before = a[..., delay:], b[..., :-delay]
        a, b = (now + before, now - before) if weight > 0 else (before - now, -(now + before))
    return a, b


@cache
def golay_pair(length: int = 128) -> np.ndarray:
    """Ga and Gb, in transmit order."""
    impulse = (np.arange(2 * length - 1) == length - 1).astype(np.int8)
    pair = np.array(correlate(impulse, length))[:, ::-1]
    pair.setflags(write=False)
    return pair


def _chips(blocks: tuple[tuple[int, int], ...], length: int) -> np.ndarray:
    return np.concatenate([sign * golay_pair(length)[which] for sign, which in blocks])


def short_training_field(length: int = 128, control: bool = False) -> np.ndarray:
    return _chips(_CONTROL_STF if control else _STF, length)


def channel_estimation_field(length: int = 128) -> np.ndarray:
    return _chips((*_GU_GV, (-1, 1)), length)


def _quarter_turns(count: int) -> np.ndarray:
    return np.array([1, 1j, -1, -1j], np.complex64)[np.arange(count) % 4]


def preamble(length: int = 128, control: bool = False) -> np.ndarray:
    """Both fields as they are sent: chip n is multiplied by j^n."""
    chips = np.r_[short_training_field(length, control), channel_estimation_field(length)]
    return chips * _quarter_turns(len(chips))


def _match_cef(samples: np.ndarray, length: int) -> np.ndarray:
    """The gain of a rotated Gu and Gv that start at each sample."""
    turns = _quarter_turns(samples.shape[-1])
    matched = correlate(samples * turns.conj(), length)
    count = samples.shape[-1] - len(_GU_GV) * length + 1
    total = np.zeros_like(matched[0][..., :count])
    for block, (sign, which) in enumerate(_GU_GV):
        add = np.add if sign > 0 else np.subtract
        add(total, matched[which][..., block * length : block * length + count], out=total)
    return total * (turns[:count] / (len(_GU_GV) * length))


def impulse_response(samples: np.ndarray, start: int, length: int = 128) -> np.ndarray:
    """`length` taps, for a channel estimation field whose tap 0 begins at sample `start`.

    They are exact for any channel of up to `length` taps.
    """
    stop = start + CEF_BLOCKS * length - 1
    if start < 0 or stop > samples.shape[-1]:
        raise EchoformError(
            f"samples {start:,} to {stop:,} are needed, and there are {samples.shape[-1]:,}",
            "Give the whole preamble.",
        )
    # Adding up the blocks of each sequence first leaves two short windows to correlate.
    width = 2 * length - 1
    windows = np.zeros((2, *samples.shape[:-1], width), np.result_type(samples, np.complex64))
    for block, (sign, which) in enumerate(_GU_GV):
        add = np.add if sign > 0 else np.subtract
        add(windows[which], samples[..., start + block * length :][..., :width], out=windows[which])
    with_a, with_b = correlate(windows * _quarter_turns(width).conj(), length)
    return (with_a[0] + with_b[1]) * (_quarter_turns(length) / (len(_GU_GV) * length))


def find_packets(samples: np.ndarray, length: int = 128) -> np.ndarray:
    """Where each whole channel estimation field begins, by its first path, in [rx, sample].

    A packet is a peak well above the quiet lags that the field leaves before it.
    """
    if samples.shape[-1] < (CEF_BLOCKS + 1) * length:
        return np.zeros(0, int)
    power = (np.abs(_match_cef(samples, length)) ** 2).mean(0)
    # Noise and data correlate to the samples' power over the field's length.
    energy = np.cumsum(np.r_[0, (np.abs(samples) ** 2).mean(0)], dtype=float)
    span = len(_GU_GV) * length
    floor = (energy[span:] - energy[:-span]) / span**2
    starts, taken = [], np.zeros(len(power), bool)
    peaks = np.flatnonzero(power > floor * 10 ** (_LEAST_PEAK_DB / 10))
    # The strongest go first and claim their preamble, whose training field has sidelobes.
    for peak in peaks[np.argsort(-power[peaks], kind="stable")]:
        if taken[peak] or peak < length:
            continue
        taken[max(peak - (STF_BLOCKS + 8) * length, 0) : peak + CEF_BLOCKS * length] = True
        before = power[peak - length // 2 : peak + 2]
        strong = before[:-1] > max(power[peak] / 10 ** (_FIRST_PATH_DB / 10), 10 * floor[peak])
        first = peak - length // 2 + np.argmax(strong & (before[:-1] >= before[1:]))
        if first + length <= len(power) and _follows_stf(samples, peak, length):
            starts.append(first)
    return np.array(sorted(starts), int)


def _follows_stf(samples: np.ndarray, start: int, length: int) -> bool:
    """Whether the path at `start` is as strong in each block as a whole preamble makes it.

    A training field alone, or a preamble cut short, matches only some of the blocks.
    """
    blocks = (_STF[-1], *_GU_GV)
    window = samples[:, start - length : start + len(_GU_GV) * length]
    chips = (_chips(blocks, length) * _quarter_turns(window.shape[1])).reshape(len(blocks), -1)
    gains = np.einsum("rbn,bn->br", window.reshape(len(window), *chips.shape), chips.conj())
    mean = gains.mean(0)
    return bool(((gains @ mean.conj()).real > 0.35 * (np.abs(mean) ** 2).sum()).all())
