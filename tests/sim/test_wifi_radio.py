"""The simulated card has the faults of a real one."""

import numpy as np
import pytest

import echoform
from echoform.dsp.align import align, distances, static_channel
from echoform.dsp.link import steady_link
from echoform.pose.simulate import Scenario
from echoform.sim.choreography import ACTIVITIES
from echoform.sim.wifi_radio import WifiRig


@pytest.fixture(scope="module")
def empty():
    return Scenario(people=(0, 0)).take(0)[0]


def test_packets_jitter_and_are_lost(empty):
    steps = np.diff(empty.time)
    assert 0.01 < 1 - len(empty) / 3000 < 0.03
    assert 0.5e-3 < steps[steps < 0.015].std() < 2e-3


def test_values_are_8_bit_with_random_phase_and_gain(empty):
    parts = empty.csi.view(np.float32)
    assert (parts == parts.round()).all()
    assert 40 < abs(parts).max() <= 128
    assert abs(np.exp(1j * np.angle(empty.csi[:, 15, 0, 0])).mean()) < 0.05
    assert 0.3 < (10 * np.log10((abs(empty.csi) ** 2).mean((1, 2, 3)))).std() < 2


def test_receive_antennas_jump_by_quarter_turns(empty):
    between = empty.csi[:, :, 1] * empty.csi[:, :, 0].conj()
    turns = np.angle((between * between[0].conj()).sum((1, 2))) / (np.pi / 2)
    assert abs(turns - turns.round()).max() < 0.05
    assert np.bincount(turns.round().astype(int) % 4).min() > 0.2 * len(turns)


def test_noise_is_that_of_real_captures(empty):
    static = static_channel(empty.csi, empty.subcarriers, True)
    aligned = align(empty.csi, static, empty.subcarriers, True)
    assert 25 < -10 * np.log10(np.mean(abs(aligned - static) ** 2)) <= 28
    assert 0.03 < np.median(np.angle(aligned * static.conj()).std(0)) < 0.05


def test_antennas_drift_between_takes():
    scenario = Scenario(people=(0, 0), seconds=1)
    rig, between = scenario.rig, []
    for index in range(60):
        aligned = align(scenario.take(index)[0].csi, rig.static * rig.chains, rig.subcarriers, True)
        gains = (aligned.mean(0) * (rig.static * rig.chains).conj()).sum((0, 2))
        between.append(gains[1] / gains[0])
    assert np.std(20 * np.log10(np.abs(between))) / 2**0.5 == pytest.approx(0.3, rel=0.25)
    assert np.degrees(np.angle(between)).std() / 2**0.5 == pytest.approx(3, rel=0.25)


def test_a_walker_stirs_the_amplitude_as_in_real_rooms():
    spreads = []
    for index in range(3):
        capture, scene = Scenario(seconds=15).take(index)
        amplitude = abs(capture.csi) / abs(capture.csi).mean(1, keepdims=True)
        for second in range(15):
            if (
                scene.activity[0, 20 * second : 20 * second + 20] == ACTIVITIES.index("walk")
            ).all():
                spreads.append(amplitude[capture.time.astype(int) == second].var(0).mean())
    assert 0.05 < np.sqrt(np.mean(spreads)) < 0.12


def test_a_take_depends_only_on_its_seed_and_index():
    first, again, other = (Scenario(seconds=1, seed=seed).take(3)[0].csi for seed in (5, 5, 6))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first[0], other[0])


def test_like_takes_radio_timing_and_static_channel(real_data):
    real = steady_link(echoform.read(real_data / "wifi/intel5300/ap_3x2.dat"))
    made = steady_link(Scenario(WifiRig.like(real), (0, 0), 60).take(0)[0])
    assert made.capture.csi.shape[1:] == (30, 3, 2)
    np.testing.assert_array_equal(made.capture.subcarriers, real.capture.subcarriers)
    assert made.rate == pytest.approx(real.rate, rel=0.05)
    static = static_channel(real.capture.csi, real.capture.subcarriers, True)
    assert distances(made.capture.csi, static, real.capture.subcarriers, True).max() < 0.02
