"""The scattering kernel and the WiFi channel against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import fresnel

from echoform.capture import SPEED_OF_LIGHT
from echoform.sim.body import Body, area_vectors, asset
from echoform.sim.choreography import choreograph
from echoform.sim.room import Room
from echoform.sim.scattering import SKIN_AT_WIFI, delay_phasor, reflection_head_on, scatter
from echoform.sim.shadowing import transmission
from echoform.sim.wifi_channel import Facets, WifiChannel

CARRIER = 2.437e9
WAVELENGTH = SPEED_OF_LIGHT / CARRIER
OFFSETS = np.arange(-58, 59, 4) * 312.5e3


def plate(side, count):
    """A square in the plane y = 0, facing -Y: centres and area vectors [3, facet]."""
    steps = (np.arange(count) + 0.5) / count * side - side / 2
    x, z = (grid.ravel() for grid in np.meshgrid(steps, steps))
    return np.array([x, 0 * x, z]), np.outer([0, -((side / count) ** 2), 0], np.ones(len(x)))


def sphere(radius, count):
    height = 1 - (2 * np.arange(count) + 1) / count
    angle, ring = np.arange(count) * np.pi * (3 - 5**0.5), np.sqrt(1 - height**2)
    normals = np.array([ring * np.cos(angle), ring * np.sin(angle), height])
    return radius * normals, normals * 4 * np.pi * radius**2 / count


def field(shape, source, receiver, frequency=CARRIER, reflection=-1, shadow_cell=None):
    centres, areas = (array[None, :, None] for array in shape)
    ends = np.array([source]), np.array([receiver])
    return scatter(centres, areas, *ends, frequency, reflection, shadow_cell).item()


def cross_section(echo, distance):
    return 4 * np.pi * distance**4 * abs(echo) ** 2


def test_the_fast_phasor_is_an_exponential():
    cycles = np.linspace(-200, 200, 1237, dtype=np.float32)
    ours = [complex(*delay_phasor(value)) for value in cycles]
    np.testing.assert_allclose(ours, np.exp(-2j * np.pi * cycles.astype(float)), atol=5e-5)


@pytest.mark.parametrize(("frequency", "side", "distance"), [(CARRIER, 0.3, 20), (60e9, 0.02, 2)])
def test_a_plate_has_its_textbook_cross_section(frequency, side, distance):
    radar = [0, -distance, 0]
    echo = field(plate(side, 32), radar, radar, frequency)
    expected = 4 * np.pi * side**4 * (frequency / SPEED_OF_LIGHT) ** 2
    assert cross_section(echo, distance) == pytest.approx(expected, rel=0.01)


def test_a_large_sphere_of_skin_reflects_its_outline_times_fresnel():
    reflection = reflection_head_on(SKIN_AT_WIFI)
    echo = field(sphere(0.5, 60000), [0, 0, 50], [0, 0, 50], reflection=reflection)
    assert abs(reflection) == pytest.approx(0.73, abs=0.01)
    assert cross_section(echo, 49.75) == pytest.approx(
        np.pi * 0.25 * abs(reflection) ** 2, rel=0.06
    )


def test_echo_power_falls_with_the_fourth_power_of_range():
    near, far = (abs(field(plate(0.1, 16), [0, -d, 0], [0, -d, 0])) ** 2 for d in (3, 6))
    assert near / far == pytest.approx(16, rel=0.01)


def test_a_plate_on_the_link_casts_fresnels_shadow():
    side, before, after = 0.6, 2.0, 4.0
    direct = np.exp(-2j * np.pi * (before + after) / WAVELENGTH) / (before + after)
    shadow = field(plate(side, 64), [0, -before, 0], [0, after, 0], reflection=-0.5) / direct
    sine, cosine = fresnel(side / 2 * np.sqrt(2 / WAVELENGTH * (1 / before + 1 / after)))
    assert shadow == pytest.approx(-2j * (cosine - 1j * sine) ** 2, rel=0.02)


def test_a_plate_hidden_behind_another_adds_almost_nothing():
    one = plate(0.8, 26)
    two = np.hstack([one[0], one[0] + [[0], [0.2], [0]]]), np.hstack([one[1], one[1]])
    for receiver in ([0, 40, 0], [0, -40, 0]):
        alone = field(one, [0, -40, 0], receiver)
        assert field(two, [0, -40, 0], receiver, shadow_cell=0.045) == pytest.approx(
            alone, rel=0.15
        )


@pytest.mark.parametrize("miss", [0.0, 0.25, 0.5])
def test_a_soft_disc_shadows_as_the_kernel_says(miss):
    area, ends = 0.08, np.array([[miss, -2.5, 0], [miss, 3.5, 0]])
    centres, areas = plate(1.6, 96)
    soft = centres, areas * np.exp(-np.pi * (centres**2).sum(0) / area)
    direct = np.exp(-2j * np.pi * 6 / WAVELENGTH) / 6
    kept = transmission(
        ends[:1], ends[1:], np.zeros((1, 2)), np.zeros((1, 1, 3)), np.full((1, 1), area), WAVELENGTH
    )
    assert kept.item() == pytest.approx(1 + field(soft, *ends) / direct, abs=0.01)


@pytest.fixture(scope="module")
def free_space():
    room = Room.numbered(0)
    room = replace(room, permittivity=1 + 0j, clutter_strength=0 * room.clutter_strength)
    return WifiChannel(room, CARRIER, OFFSETS)


def ball_at(places):
    centres, areas = sphere(0.02, 256)
    return Facets(
        (np.asarray(places)[:, :, None] + centres).astype(np.float32),
        np.tile(areas, (len(places), 1, 1)).astype(np.float32),
    )


def path_length(room, place):
    return np.linalg.norm(place - room.transmitter) + np.linalg.norm(place - room.receiver)


def test_the_empty_channel_in_free_space_is_friis(free_space):
    distances = np.linalg.norm(free_space.rx[:, None] - free_space.tx, axis=-1)
    delays = (CARRIER + OFFSETS)[:, None, None] * distances / SPEED_OF_LIGHT
    np.testing.assert_allclose(
        free_space.static, np.exp(-2j * np.pi * delays) / distances, atol=1e-6
    )


def test_delay_and_angles_of_an_echo(free_space):
    room, place = free_space.room, np.array([5.5, 3.0, 1.1])
    echo = free_space.disturbance([ball_at([place])])[0]
    slope = np.polyfit(OFFSETS, np.unwrap(np.angle(echo[:, 1, 1])), 1)[0]
    assert -slope / (2 * np.pi) * SPEED_OF_LIGHT == pytest.approx(
        path_length(room, place), abs=0.05
    )
    for end, across in ((room.receiver, echo[15, :, 1]), (room.transmitter, echo[15, 1])):
        sine = (place - end)[0] / np.linalg.norm(place - end)
        assert np.angle(across[1:] / across[:-1]).mean() == pytest.approx(np.pi * sine, abs=0.02)


def test_doppler_is_the_rate_at_which_the_path_shortens(free_space):
    times = np.arange(11) / 1000
    places = np.array([5.5, 3.0, 1.1]) + np.outer(times, [-1.0, 0.3, 0])
    echo = free_space.disturbance([ball_at(places)])[:, 15, 1, 1]
    doppler = np.polyfit(times, np.unwrap(np.angle(echo)), 1)[0] / (2 * np.pi)
    start, end = (path_length(free_space.room, place) for place in places[[0, -1]])
    assert doppler == pytest.approx((start - end) / times[-1] / WAVELENGTH, rel=0.02)


def test_walls_follow_fresnel():
    room = replace(Room.numbered(0), permittivity=4 + 0j)
    assert room.reflection(np.array([[1.0, 0, 0]]), np.array([1, 0, 0])) == pytest.approx(-1 / 3)
    brewster = np.array([[0, 2, 1]]) / np.sqrt(5)
    assert room.reflection(brewster, np.array([0, 0, -1])) == pytest.approx(0, abs=1e-6)


def test_stretches_of_bounced_paths_end_on_walls():
    channel = WifiChannel(Room.numbered(3), CARRIER, OFFSETS)
    ends = channel._uncovered_stretches[1][:36]
    assert np.minimum(ends, channel.room.size - ends).min(1) == pytest.approx(0, abs=1e-9)


def person_at(place, seed=0):
    actor = choreograph(Room.numbered(0), 1, 1, np.random.default_rng(seed))[0]
    pose = actor.poses[:1]
    pose.position[0, :2] = place
    moved = actor.body.transforms(pose)
    return Facets(*(skin.pose(moved) for skin in actor.body.facets))


def test_people_shadow_the_link_and_each_other(free_space):
    room, losses_db = free_space.room, []
    for seed in range(8):
        first, second = (
            person_at((room.receiver + s * (room.transmitter - room.receiver))[:2], seed=seed)
            for s in (0.4, 0.6)
        )
        alone = [free_space.disturbance([person]) for person in (first, second)]
        losses_db.append(-20 * np.log10(abs(1 + alone[0] / free_space.static).mean()))
        # Someone who stands in a shadow has less left to block.
        assert abs(free_space.disturbance([first, second])).mean() < abs(sum(alone)).mean()
    assert 2 < np.median(losses_db) < 10


def test_facets_scatter_like_the_full_mesh():
    body, faces = Body(), asset("faces")
    full = body.vertices[faces].mean(1).T, area_vectors(body.vertices, faces).T
    rest = np.tile(np.eye(3, 4, dtype=np.float32)[:, None], (1, 1, body.joint_count, 1))
    facets = [skin.pose(rest)[0] for skin in body.facets]
    rng = np.random.default_rng(0)
    pairs = [[[3 * np.cos(a), 3 * np.sin(a), 0.2] for a in rng.uniform(0, 7, 2)] for _ in range(60)]
    exact, ours = (np.array([field(shape, *pair) for pair in pairs]) for shape in (full, facets))
    assert np.linalg.norm(ours - exact) < 0.15 * np.linalg.norm(exact)
