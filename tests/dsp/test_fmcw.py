import numpy as np
import pytest

from echoform import FmcwCapture, FmcwRadio
from echoform.capture import SPEED_OF_LIGHT
from echoform.dsp.fmcw import doppler_spectrum, range_spectrum


@pytest.mark.parametrize("part", [np.real, np.asarray])
def test_an_approaching_reflector_lands_in_its_bins(part):
    radio = FmcwRadio(start_frequency=60e9, slope=3e13, sample_rate=2e6, chirp_period=4e-4)
    delay = 2 * (2.0 - 1.0 * np.arange(32)[:, None] * radio.chirp_period) / SPEED_OF_LIGHT
    frequency = radio.start_frequency + radio.slope * np.arange(128) / radio.sample_rate
    capture = FmcwCapture(
        2000 + 99 * part(np.exp(2j * np.pi * frequency * delay))[None, None], [0], radio
    )
    power = np.abs(doppler_spectrum(range_spectrum(capture.adc[0, 0])))
    doppler, distance = np.unravel_index(power.argmax(), power.shape)
    assert distance == pytest.approx(2.0 / capture.range_resolution, abs=0.6)
    assert doppler - 16 == pytest.approx(-1.0 / capture.max_speed * 16, abs=0.6)
