import runpy

import numpy as np
import pytest

from echoform.dsp.motion import doppler_spectrogram, motion_trace

RANDOM = np.random.default_rng(0)
TIME = np.sort(RANDOM.uniform(0, 4, 600))
# A still room for two seconds; then a path shortens by 11 wavelengths a second.
PATH = 0.2 * np.exp(2j * np.pi * 11 * np.maximum(TIME, 2)[:, None] + 0.2j * np.arange(30))
CSI = (1 + PATH + 0.02 * RANDOM.standard_normal(PATH.shape))[:, :, None, None]


def test_motion_stands_out_whatever_the_gain_does():
    middles, scores = motion_trace(CSI * (2 + np.sin(9 * TIME)).reshape(-1, 1, 1, 1), TIME)
    np.testing.assert_allclose(middles - TIME[0], [0.5, 1.5, 2.5, 3.5])
    assert np.abs(scores[:2]).max() < 0.1 and scores[2:].min() > 0.7


def test_a_second_with_too_few_packets_has_no_score():
    kept = (TIME < 1) | (TIME > 2.1) | (np.arange(len(TIME)) % 50 == 0)
    assert len(motion_trace(CSI[kept], TIME[kept])[0]) == 3


def test_doppler_is_found_at_irregular_times():
    frequencies = np.arange(-30, 31)
    still, moving, outside = doppler_spectrogram(CSI, TIME, np.array([1, 3, 9]), frequencies, 1.0)
    assert frequencies[moving.argmax()] == 11
    assert moving.max() == pytest.approx(0.2**2, rel=0.2)
    assert still.max() < moving.max() / 100 and np.isnan(outside).all()


def test_real_takes_separate(real_data, pytestconfig):
    benchmark = runpy.run_path(pytestconfig.rootpath / "benchmarks/motion.py")
    area, still, moving = benchmark["area_under_curve"](real_data / "wifi-motion")
    assert area >= 0.98 and min(still, moving) >= 100
