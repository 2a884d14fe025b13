from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import echoform
from echoform.capture import SPEED_OF_LIGHT, FmcwCapture, FmcwRadio
from echoform.dsp.antennas import BGT60TR13C, Antennas
from echoform.dsp.point_cloud import RadarMaps
from echoform.errors import MismatchError

RADIO = FmcwRadio(58e9, 5e9 / 64e-6, 2e6, 300e-6, 0.1, receivers=(1, 2, 3))


def capture_of(point, speed=0.0, antennas=BGT60TR13C, radio=RADIO, counts=40):
    """A mixer's output, written out from the path of each antenna pair."""
    places = np.array([antennas.transmitter, *(antennas.receivers[n] for n in radio.receivers)])
    moved = np.outer(1 + speed * (np.arange(64) - 32) * 300e-6 / np.linalg.norm(point), point)
    out, *back = np.linalg.norm(moved - np.c_[places, np.zeros(len(places))][:, None], axis=2)
    frequency = radio.start_frequency + radio.slope * np.arange(128) / radio.sample_rate
    phase = 2 * np.pi * frequency * (out + np.array(back))[..., None] / SPEED_OF_LIGHT
    return FmcwCapture((2000 + counts * np.cos(phase))[None], [0.0], radio)


def loudest(maps):
    points = maps.points()[0]
    return points[points[:, 3].argmax()]


@given(st.floats(-0.3, 0.3), st.floats(-0.3, 0.3), st.floats(0.3, 1.4), st.floats(-3, 3))
def test_a_point_target_lands_where_it_is(x, y, z, speed):
    *place, level, found_speed = loudest(RadarMaps.of(capture_of([x, y, z], speed)))
    assert np.linalg.norm(np.subtract(place, [x, y, z])) < 0.025
    assert found_speed == pytest.approx(speed, abs=0.08)
    assert -3.5 < level - 20 * np.log10(40) < 0.1  # between cells a Hann window loses 1.4 dB each


def test_antenna_geometry_is_data():
    square = Antennas((0, 0), {1: (0, 0), 2: (-2e-3, 0), 3: (0, -2e-3), 4: (-2e-3, -2e-3)})
    capture = capture_of([0.1, -0.2, 0.6], 0, square, replace(RADIO, receivers=(1, 2, 3, 4)))
    assert loudest(RadarMaps.of(capture, square))[:3] == pytest.approx([0.1, -0.2, 0.6], abs=0.02)
    with pytest.raises(MismatchError, match="receiver 4"):
        RadarMaps.of(capture)


def test_a_falling_chirp_gives_the_same_point():
    radio = replace(RADIO, start_frequency=63e9, slope=-RADIO.slope)
    found = loudest(RadarMaps.of(capture_of([0.1, -0.2, 0.6], 1.0, radio=radio)))
    assert found[[0, 1, 2, 4]] == pytest.approx([0.1, -0.2, 0.6, 1.0], abs=0.05)


def test_a_still_target_is_kept_unless_clutter_is_removed():
    capture = capture_of([0, 0, 0.6])
    assert RadarMaps.of(capture).points().shape == (1, 64 * 64, 5)
    assert (
        loudest(RadarMaps.of(capture))[3]
        > 30
        > -40
        > loudest(RadarMaps.of(capture, remove_clutter=True))[3]
    )


def test_two_receivers_are_refused():
    with pytest.raises(MismatchError, match="too few receivers"):
        RadarMaps.of(capture_of([0, 0, 0.5], radio=replace(RADIO, receivers=(1, 3))))


def test_the_real_reflectors_lie_in_bins_11_and_17(real_data):
    maps = RadarMaps.of(echoform.read(real_data / "radar/ifx_2_reflectors"))
    still = maps.level_db[:, 32].mean(0)
    peaks = [n for n in range(3, 31) if still[n - 1] < still[n] > still[n + 1]]
    assert sorted(peaks, key=lambda n: -still[n])[:2] == [11, 17]
    points = maps.points().reshape(128, 64, 32, 5)[:, 32, [11, 17], :3]
    assert np.linalg.norm(points, axis=2).mean(0) == pytest.approx([0.300, 0.463], abs=1e-3)
    assert points.std(0).max() < 2e-3  # they stand still
