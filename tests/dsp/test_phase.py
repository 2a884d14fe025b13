import numpy as np
import pytest
from capture_writers import INTEL_20

import echoform
from echoform.dsp.phase import clean_csi, sanitise_phase, strongest_pair

INDEX = INTEL_20.reshape(-1, 1, 1)


def channel(packets=60):
    """Two paths, and a third that moves; each antenna has its own phase."""
    antenna = np.array([[0.0, 1.1], [0.7, 2.5], [-1.9, 0.3]])
    moving = 0.1 * np.exp(1j * (0.2 * np.arange(packets).reshape(-1, 1, 1, 1) + 2 * antenna))
    return np.exp(1j * antenna) * (1 + 0.3 * np.exp(0.2j * INDEX + 1j * antenna)) + moving


def with_clock_errors(csi):
    offset, slope = np.random.default_rng(0).uniform(-1, 1, (2, len(csi), 1, 1, 1))
    return csi * np.exp(1j * (np.pi * offset + 0.5 * slope * INDEX))


def angle_between(first, second):
    return np.abs(np.angle(first * second.conj())).max()


@pytest.mark.parametrize("filter_size", [1, 3])
def test_sanitising_removes_any_offset_and_slope(filter_size):
    expected = sanitise_phase(channel(), INTEL_20, filter_size=filter_size)
    found = sanitise_phase(with_clock_errors(channel()), INTEL_20, filter_size=filter_size)
    np.testing.assert_allclose(found, expected, atol=1e-9)
    assert expected.std() > 0.1  # the channel's own shape stays


def test_the_filters_remove_a_spike():
    spiked = channel()
    spiked[30, 15] *= np.exp(1j)
    error = sanitise_phase(spiked, INTEL_20) - sanitise_phase(channel(), INTEL_20)
    assert np.abs(error).max() < 0.05


@pytest.mark.parametrize("clean", [sanitise_phase, clean_csi])
def test_masked_samples_take_no_part(clean):
    valid = np.ones(channel().shape, bool)
    valid[:, [0, 14]] = valid[7, :, 1] = False
    found = clean(np.where(valid, with_clock_errors(channel()), np.nan), INTEL_20, valid)
    np.testing.assert_allclose(found, clean(channel(), INTEL_20, valid), atol=1e-9)
    assert not found[~valid].any()


def test_cleaning_keeps_the_phase_between_antennas_through_quarter_turns():
    truth = channel()
    turns = 1j ** np.random.default_rng(1).integers(0, 4, (len(truth), 1, 3, 1))
    turns[0] = 1
    recorded = with_clock_errors(truth) * turns
    cleaned = clean_csi(recorded, INTEL_20, quarter_turn_jumps=True)
    assert angle_between(cleaned, clean_csi(truth, INTEL_20)) < 1e-6
    assert angle_between(cleaned / cleaned[:, :, :1, :1], truth / truth[:, :, :1, :1]) < 1e-6
    assert angle_between(clean_csi(recorded, INTEL_20), cleaned) > 3


@pytest.mark.parametrize(
    ("name", "sanitised", "between"), [("ap_3x2.dat", 0.040, 0.065), ("los5_3x1.dat", 0.028, 0.070)]
)
def test_real_captures_settle_as_independently_measured(real_data, name, sanitised, between):
    def step_rms(phase):
        return np.median(np.sqrt((np.angle(np.exp(1j * np.diff(phase, axis=0))) ** 2).mean(axis=0)))

    capture = echoform.read(real_data / "wifi/intel5300" / name)
    csi, subcarriers = capture.csi, capture.subcarriers
    assert step_rms(sanitise_phase(csi, subcarriers, filter_size=1)) == pytest.approx(
        sanitised, abs=0.001
    )
    others = np.delete(clean_csi(csi, subcarriers, True, True), strongest_pair(csi)[0], axis=2)
    assert step_rms(np.angle(others)) == pytest.approx(between, rel=0.1)
