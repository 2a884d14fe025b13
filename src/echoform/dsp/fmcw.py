"""Range and Doppler from the raw samples of an FMCW radar."""

import numpy as np


def range_spectrum(adc: np.ndarray) -> np.ndarray:
    """[..., sample] to [..., range bin]. Real samples give half as many bins as complex ones."""
    count = adc.shape[-1]
    samples = adc.astype(np.result_type(adc, np.float32))
    samples -= samples.mean(axis=-1, keepdims=True)  # the resting level differs from chirp to chirp
    samples *= _hann(count)
    if np.iscomplexobj(samples):
        return np.fft.fft(samples)
    return np.fft.rfft(samples)[..., : max(count // 2, 1)]


def doppler_spectrum(ranges: np.ndarray) -> np.ndarray:
    """[..., chirp, range bin] to [..., Doppler bin, range bin], with still targets in the middle.

    Bin `chirps // 2` is zero speed. Approaching targets lie below it.
    """
    tapered = ranges * _hann(ranges.shape[-2])[:, None]
    return np.fft.fftshift(np.fft.fft(tapered, axis=-2), axes=-2)


def _hann(count: int) -> np.ndarray:
    return np.hanning(count).astype(np.float32) if count > 2 else np.ones(count, np.float32)
