"""Range and Doppler from the raw samples of an FMCW radar."""

import numpy as np

from echoform.capture import FmcwCapture
from echoform.errors import FormatError

_MOST_CLIPPED = 0.25  # of a receiver's samples


def require_signal(capture: FmcwCapture) -> None:
    """Refuse real samples from which any answer would be made up."""
    adc = capture.adc
    if adc.dtype.kind == "f" and not 1 < np.abs(adc).max(initial=0) < np.inf:
        cause = "its samples are not counts: they hold NaN or infinity, or lie within -1 to 1"
        raise FormatError(cause, "The SDK's floats x become counts as (x + 1) * 4095 / 2.")
    chirps, (low, high) = adc[:, :, -1], capture.radio.adc_limits or (-np.inf, np.inf)
    if (is_dead := (np.ptp(chirps, axis=2) == 0).any(0)).any():
        cause = f"its antenna row {is_dead.argmax()} is constant through a whole chirp"
        raise FormatError(cause, "Check the board, and record again.")
    if ((chirps <= low) | (chirps >= high)).mean((0, 2)).max() > _MOST_CLIPPED:
        raise FormatError("its samples are clipped", "Record with less IF gain.")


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
