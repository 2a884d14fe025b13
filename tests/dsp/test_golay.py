import hashlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat
from scipy.signal import fftconvolve

from echoform import EchoformError
from echoform.dsp import golay

LENGTHS = (32, 64, 128, 256, 512)


@pytest.fixture(scope="module")
def published(real_data):
    return json.loads((real_data / "face/golay.json").read_text())


def noise(rng, *shape):
    return rng.standard_normal((*shape, 2)).view(complex)[..., 0] / np.sqrt(2)


@pytest.mark.parametrize("length", LENGTHS)
def test_the_sidelobes_of_a_pair_cancel(length):
    total = sum(np.correlate(x, x, "full") for x in golay.golay_pair(length).astype(int))
    assert total.tolist() == [0] * (length - 1) + [2 * length] + [0] * (length - 1)


@pytest.mark.parametrize("length", LENGTHS)
def test_the_fast_correlator_equals_the_plain_one(length):
    samples = noise(np.random.default_rng(0), 1500)
    for fast, chips in zip(golay.correlate(samples, length), golay.golay_pair(length), strict=True):
        np.testing.assert_allclose(fast, np.correlate(samples, chips), atol=1e-9)


def test_sequences_and_fields_equal_the_published_ones(published):
    for length, pair in (published["pairs"] | published["edmg_stream1"]).items():
        assert golay.golay_pair(int(length)).tolist() == [pair["Ga"], pair["Gb"]]
    cef, expected = golay.channel_estimation_field(), published["sc_preamble"]
    assert cef.tolist() == published["Gu512"] + published["Gv512"] + published["Gv128"]
    chips = np.r_[golay.short_training_field(), cef].astype(np.int8)
    assert hashlib.sha256(chips.tobytes()).hexdigest() == expected["sha256_int8_unrotated"]
    first = [complex(*parts) for parts in expected["first_16_rotated_re_im"]]
    assert golay.preamble()[:16].tolist() == first
    assert len(golay.preamble(control=True)) == 7552


def test_the_published_taps_come_back_exactly(published):
    taps = np.zeros(128, complex)
    for delay, *parts in published["cir_case"]["taps_delay_re_im"]:
        taps[delay] = complex(*parts)
    assert (golay.impulse_response(np.convolve(golay.preamble(), taps), 2176) == taps).all()


def test_a_measured_channel_is_recovered(real_data):
    measured = loadmat(real_data / "face/but60ghz/CIR.mat")["CIR_mat"].reshape(16, -1)
    # Its 10 GHz are cut down to the 3.52 GHz of two channels, in which it lasts 353 taps.
    band = np.fft.fftshift(np.fft.fft(measured), axes=1)[:, 324:677]
    channel = np.fft.ifft(np.fft.ifftshift(band, axes=1))
    received = fftconvolve(np.pad(golay.preamble(512), (700, 0))[None], channel, axes=1)
    found = golay.impulse_response(received, 700 + 17 * 512, 512)
    np.testing.assert_allclose(found[:, :353], channel, atol=1e-6 * np.abs(channel).max())
    # Found blindly, 0 dB under the noise: the correlator gains 36 dB.
    received += noise(np.random.default_rng(0), *received.shape) * received.std()
    (start,) = golay.find_packets(np.pad(received, ((0, 0), (0, 512))), 512)
    first = start - 700 - 17 * 512
    assert 0 <= first <= np.abs(channel).sum(0).argmax()
    error = golay.impulse_response(received, start - first, 512)[:, :353] - channel
    assert np.linalg.norm(error) < 0.35 * np.linalg.norm(channel)


@given(st.integers(0, 900), st.integers(0, 400), st.booleans(), st.sampled_from([128, 256]))
def test_packets_are_found_by_their_first_path(lead, gap, control, length):
    rng, packet = np.random.default_rng([lead, gap]), golay.preamble(length, control)
    payload = rng.choice([-1, 1], 600) * 1j ** np.arange(600)
    sent = np.r_[np.zeros(lead), packet, payload, np.zeros(gap), packet, np.zeros(50)]
    received = np.convolve(sent, [0.5, 0, 0, 0, 0, 1j, 0.3])
    first = lead + len(packet) - 9 * length
    found = golay.find_packets((received + noise(rng, len(received)))[None], length)
    assert found.tolist() == [first, first + 600 + gap + len(packet)]


@pytest.mark.parametrize("kept", [0, 2176, 2800, 3100])
def test_noise_and_broken_preambles_are_not_packets(kept):
    samples = 0.1 * noise(np.random.default_rng(0), 1, 50_000)
    samples[0, 3000 : 3000 + kept] += golay.preamble()[:kept]
    assert golay.find_packets(samples).size == 0


def test_impossible_requests_are_refused():
    with pytest.raises(EchoformError, match="32, 64"):
        golay.golay_pair(100)
    with pytest.raises(EchoformError, match="whole preamble"):
        golay.impulse_response(golay.preamble()[:3000], 2176)
