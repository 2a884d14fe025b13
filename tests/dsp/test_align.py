"""Lining packets up with the static channel."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import echoform
from echoform.dsp.align import align, distances, static_channel
from echoform.sim.wifi_radio import WifiRig

RIG = WifiRig.standard()
STATIC = RIG.static / np.sqrt(np.mean(abs(RIG.static) ** 2))


@given(st.integers(0, 999))
def test_gain_phase_timing_and_quarter_turns_are_undone(seed):
    rng = np.random.default_rng(seed)
    slopes = rng.uniform(-0.5, 0.5, (20, 1, 1, 1)) * RIG.subcarriers[:, None, None]
    faults = rng.uniform(0.1, 100, (20, 1, 1, 1)) * np.exp(7j * rng.random((20, 1, 1, 1)))
    recorded = STATIC * faults * np.exp(1j * slopes) * 1j ** rng.integers(4, size=(20, 1, 3, 1))
    assert abs(align(recorded, STATIC, RIG.subcarriers, True) - STATIC).max() < 2e-3


def test_a_small_phase_between_antennas_is_kept():
    turned = STATIC * np.exp([[0], [0.2j], [-0.3j]])
    aligned = align(turned[None] * [[1], [1j], [-1]], STATIC, RIG.subcarriers, True)[0]
    angles = np.angle((aligned * STATIC.conj()).sum((0, 2)))
    np.testing.assert_allclose(angles - angles[0], [0, 0.2, -0.3], atol=1e-3)


def test_a_real_link_has_one_static_channel_and_another_link_has_not(real_data):
    first, second = (
        echoform.read(real_data / "wifi/intel5300" / name).csi
        for name in ("los5_3x1.dat", "inject_3x1_with_c1_records.dat")
    )
    subcarriers = echoform.read(real_data / "wifi/intel5300/los5_3x1.dat").subcarriers
    reference = static_channel(first[: len(first) // 2], subcarriers, True)
    assert np.median(distances(first[len(first) // 2 :], reference, subcarriers, True)) < 0.05
    assert distances(second, reference, subcarriers, True).min() > 0.2
