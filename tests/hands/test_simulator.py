from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import echoform
from echoform.capture import SPEED_OF_LIGHT
from echoform.dsp.fmcw import range_spectrum
from echoform.dsp.point_cloud import RadarMaps
from echoform.hands.echoes import SKIN, Limb
from echoform.hands.finder import Finder
from echoform.hands.radio import HandRadio
from echoform.hands.scenes import Scenario, _wander
from echoform.sim.body import Body
from echoform.sim.fmcw_board import Board
from echoform.sim.hand import JOINT_ANGLES, SHAPES, Hand
from echoform.sim.scattering import scatter

BOARD = Board.standard()
ELBOW = np.array([0, 0.5, -0.87])


def posed(shape, size=1.0):
    return Hand(Body(), size).pose(shape, np.zeros(JOINT_ANGLES), ELBOW)


@pytest.mark.parametrize("shape", ["palm", "c"])
def test_the_fast_echo_equals_the_kernel_at_every_frequency(shape):
    mesh, distance = posed(shape), 0.4
    limb = Limb.seen(mesh.vertices, mesh.faces, mesh.wrist, mesh.forearm, distance)
    turns = Rotation.from_rotvec([[0, 0, 0], [1.0, 0.3, -1.2]], degrees=True).as_matrix()
    shifts, antennas = np.array([[0, 0, 0], [1, 3, -2]]) * 1e-3, BOARD.antennas - [0, distance, 0]
    centres = limb.moved(turns, shifts)
    facets = centres, np.broadcast_to(limb.area_vectors, centres.shape)
    exact = np.stack(
        [
            scatter(*facets, antennas[:1], antennas[1:], frequency, SKIN)[:, :, 0].sum(1)
            for frequency in 58e9 + 5e9 * np.arange(128) / 128
        ],
        axis=-1,
    )
    exact *= np.abs(BOARD.tones(np.array([2 * distance])))
    taper = np.hanning(128)
    error = (limb.beats(turns, shifts, antennas, BOARD) - exact) * taper
    assert np.linalg.norm(error) < 0.07 * np.linalg.norm(exact * taper)


def test_shapes_have_their_outlines():
    extents = {}
    for shape in SHAPES:
        vertices = posed(shape).vertices
        hand = vertices[vertices[:, 2] > -0.06]
        extents[shape] = np.ptp(hand[:, 0]), -hand[:, 1].min(), hand[:, 2].max()
    width, reach, height = (
        dict(zip(SHAPES, v, strict=True)) for v in np.array([*extents.values()]).T
    )
    assert 0.17 < height["palm"] - posed("palm").wrist[2] < 0.21  # an adult's hand length
    assert height["finger"] > height["fist"] + 0.05
    assert width["yolo"] > width["fist"] + 0.06
    assert reach["c"] > reach["palm"] + 0.03
    assert posed("palm", 1.12).vertices[:, 2].max() == pytest.approx(1.12 * height["palm"], 1e-3)


def test_a_held_hand_drifts_a_millimetre_a_frame():
    offsets, _ = _wander(np.random.default_rng(0), np.arange(4000) * 0.1, 0.01)
    assert np.linalg.norm(np.diff(offsets, axis=0), axis=1).mean() == pytest.approx(1e-3, rel=0.12)


def test_the_hand_shows_at_its_distance_and_at_zero_doppler():
    for scene in Scenario(seed=2).scenes(0, 5):
        maps = RadarMaps.of(scene.capture)
        near = np.abs(maps.ranges - scene.distance + 0.02) < 0.05
        level = maps.level_db[:, :, near].mean(0)
        assert np.unravel_index(level.argmax(), level.shape)[0] == 32
        moving = range_spectrum(scene.capture.adc.mean(2)).std(0).mean(0)
        assert moving[near].max() > 10 * np.median(moving)


def test_a_scene_depends_only_on_its_seed():
    first, again, other = (next(Scenario(seed=seed).scenes(3)) for seed in (1, 1, 2))
    assert np.array_equal(first.capture.adc, again.capture.adc)
    assert first.distance != other.distance
    assert first.capture.adc.shape == (15, 3, 64, 128) and first.capture.simulated
    assert first.capture.range_resolution == pytest.approx(SPEED_OF_LIGHT / 10e9)


def levels(capture):
    """Noise, leakage and the floor of still echoes, in counts."""
    adc = capture.adc.astype(float)
    still = np.abs(range_spectrum(adc.mean((0, 2)))) / (adc.shape[3] / 4)
    ranges = np.arange(still.shape[1]) * capture.range_resolution
    floor = np.median(still[:, (ranges > 0.55) & (ranges < 0.87)])
    return adc.std(2).mean(), still[:, :3].max(1).mean(), floor


def test_noise_and_leakage_match_a_real_recording(real_data):
    real = levels(echoform.read(real_data / "radar/ifx_2_reflectors"))
    silence = np.zeros((15, 3, 64, 128), np.float32)
    rngs = map(np.random.default_rng, range(8))
    made = np.mean([levels(BOARD.digitise(silence.copy(), 0, rng)) for rng in rngs], axis=0)
    assert made[0] == pytest.approx(real[0], rel=0.05)
    assert made[1:] == pytest.approx(real[1:], rel=0.3)


def test_hands_are_found_before_a_real_background_that_vibrates(real_data):
    scenario = Scenario(Board.like(echoform.read(real_data / "radar/ifx_2_reflectors")), 5)
    scenes = [scene for scene in scenario.scenes(0) if scene.distance]
    finder = Finder(HandRadio.of(scenes[0].capture))
    errors = [finder(s.capture.adc.mean(2)).distance - s.distance + 0.03 for s in scenes]
    assert (np.abs(errors) < 0.06).mean() >= 0.9


def test_faint_echoes_survive_on_a_recorded_background():
    board = replace(BOARD, background=np.full((15, 3, 64, 128), 2000, np.uint16))
    capture = board.digitise(
        np.full((15, 3, 64, 128), 0.2, np.float32), 0, np.random.default_rng(0)
    )
    assert capture.adc.mean() == pytest.approx(2000.2, abs=0.02)


def test_like_takes_the_chirp_and_the_background(real_data):
    real = echoform.read(real_data / "radar/ifx_2_reflectors")
    scene = next(Scenario(Board.like(real)).scenes(0))
    assert scene.capture.adc.shape == (19, 3, 64, 64) and scene.capture.simulated
    assert scene.capture.bandwidth == real.bandwidth
    made, recorded = (range_spectrum(c.adc.mean((0, 2))) for c in (scene.capture, real))
    assert np.abs(made - recorded)[:, [11, 17]].max() < 0.2 * np.abs(recorded[:, 17]).min()
