from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import echoform
from echoform.capture import SPEED_OF_LIGHT
from echoform.dsp.fmcw import range_spectrum
from echoform.dsp.vectors import unit
from echoform.face import Scenario
from echoform.face.gate import gate
from echoform.face.radios import ARRAY, RIGS, pulse
from echoform.sim import head
from echoform.sim.echoes import echoes
from echoform.sim.scattering import reflection_head_on, scatter

RIG, AHEAD = RIGS["802.11ad"], np.array([0, 0.3, 0])


def taps_of(surface):
    pose = np.eye(3)[None], AHEAD[None]
    return echoes(surface, *pose, RIG.tx, RIG.rx, RIG.carrier, RIG.response(0.3))[0]


def test_the_fast_echo_equals_the_kernel_at_every_frequency():
    rng = np.random.default_rng(0)
    surface = replace(head.Head.random(rng), glasses=True).on_a_visit(rng).surface(0.2)
    facets = (surface.centres + AHEAD[:, None, None])[None], surface.area_vectors[None]
    band = np.linspace(-0.625, 0.625, 41)  # in units of the sample rate
    spectra = [
        scatter(*facets, RIG.tx[::6], RIG.rx[::6], frequency, surface.reflection)[0].sum(0)
        for frequency in RIG.carrier + band * ARRAY.sample_rate
    ]
    shape = np.cos(2 * np.pi * np.clip(np.abs(band) - 0.375, 0, None)) ** 2 * (band[1] - band[0])
    delays = 0.5 / SPEED_OF_LIGHT * ARRAY.sample_rate + np.arange(6)
    exact = np.moveaxis(spectra, 0, -1) * shape @ np.exp(2j * np.pi * np.outer(band, delays))
    assert np.linalg.norm(taps_of(surface)[::6, ::6] - exact) < 0.06 * np.linalg.norm(exact)


def test_a_sphere_has_its_cross_section():
    x, z = head._GRID.points
    radius, inside = 0.08, np.hypot(x, z) < 0.079
    depth = radius - np.sqrt(np.maximum(radius**2 - x**2 - z**2, 0))
    sphere = head.Surface.of_depths(
        head._GRID, [(depth, inside)], reflection_head_on(head.SKIN_AT_60_GHZ)
    )
    # A convex mirror's image lies 1 / (1 / d + 2 / r) behind it.
    expected = abs(sphere.reflection) * radius / (2 * 0.3 * (0.3 + radius))
    expected *= np.linalg.norm(pulse(0.1 / SPEED_OF_LIGHT * ARRAY.sample_rate - np.arange(6)))
    assert np.linalg.norm(taps_of(sphere), axis=2).mean() == pytest.approx(expected, rel=0.05)


def test_faces_differ_by_millimetres():
    faces = np.array([Scenario().head(p).vertices()[head._asset()["front"]] for p in range(60)])
    faces -= faces.mean(1, keepdims=True)
    differences = pdist(faces.reshape(60, -1)) / np.sqrt(faces.shape[1])
    assert differences.min() > 1.9e-3
    assert np.median(differences) == pytest.approx(5.9e-3, rel=0.1)


def test_the_noise_is_20_db_down(people):
    cir = people[0].takes["probe"][0].read().cir
    # Most of the 1,024 pairs repeat others, so the weak half of the components is noise.
    powers = np.linalg.svd(cir.swapaxes(0, 1).reshape(32, -1), compute_uv=False) ** 2
    assert 10 * np.log10(powers.mean() / powers[12:].mean()) == pytest.approx(20, abs=0.7)


@pytest.mark.parametrize("distance", [0.3, 0.5])
def test_an_fmcw_face_lands_in_its_range_bins(distance):
    capture = Scenario(radio="fmcw", distance=distance).probe(0, 2)
    moving = range_spectrum(capture.adc).var(0).mean((0, 1))
    assert 0 <= moving.argmax() * capture.range_resolution - distance <= 0.07
    assert gate(capture).taps.shape == (33, 1, 3, 8)


def test_the_gate_finds_the_face_between_leakage_and_a_wall():
    face, found = Scenario().probe(0, 2), []
    for start in (6, 11):
        cir = np.pad(face.cir[:, :4], [(0, 0)] * 3 + [(start, 40 - start)])
        cir[..., [0, 30]] = 2000
        found.append(gate(replace(face, cir=cir)).taps)
    assert found[0].shape == (33, 4, 32, 6)
    assert abs(np.vdot(*(unit(taps.ravel()) for taps in found))) > 0.999
    assert np.linalg.norm(found[0]) > 0.95 * np.linalg.norm(face.cir[:, :4] / 2000)


def test_real_still_reflectors_are_no_face(real_data):
    with pytest.raises(echoform.EchoformError, match="no face"):
        gate(echoform.read(real_data / "radar/ifx_2_reflectors"))
