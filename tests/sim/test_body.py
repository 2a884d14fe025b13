"""The body, its UV chart, and the camera."""

import numpy as np
import pytest
from scipy.spatial import Delaunay

from echoform.pose.scene import Scene
from echoform.sim.body import KEYPOINTS, Body, area_vectors, asset
from echoform.sim.camera import Camera
from echoform.sim.chart import ChartVertices, geodesic, nearest_vertex
from echoform.sim.raster import rasterise
from echoform.sim.skeleton import BODY_JOINTS, JOINT, JOINTS, Poses

CAMERA = Camera.looking_at(np.array([0, 0, 1.0]), np.array([0, 1, 1.0]))
FACING, AWAY = [0, 0, 0, 1], [0, 0, 1, 0]


def standing(places, quaternion=FACING):
    """People of the mean build, in one frame."""
    count = len(places)
    return Scene(
        CAMERA,
        np.zeros(1),
        np.zeros((count, len(Body().build))),
        np.array([[[x, y, 0.9]] for x, y in places]),
        Scene.packed(np.tile(quaternion, (count, 1, len(BODY_JOINTS), 1))),
        np.zeros((count, 1), int),
        np.ones((count, 1), bool),
    )


def test_builds_vary_like_adults():
    rng = np.random.default_rng(0)
    heights = [Body.random(rng).height for _ in range(100)]
    assert 1.6 < np.mean(heights) < 1.8
    assert 0.06 < np.std(heights) < 0.13


def test_the_skin_is_closed_and_has_an_adults_area():
    normals = area_vectors(Body().vertices, asset("faces"))
    assert 1.5 < np.linalg.norm(normals, axis=1).sum() < 2.0
    assert np.linalg.norm(normals.sum(0)) < 0.005


def test_a_finger_moves_alone():
    body, quaternions = Body(fingers=True), np.tile([0, 0, 0, 1.0], (2, len(JOINTS), 1))
    quaternions[1, [JOINT[f"left_index{n}"] for n in (1, 2, 3)]] = [0, 0.5, 0, 0.75**0.5]
    before, after = body.skin_of(slice(None)).pose(
        body.transforms(Poses(np.zeros((2, 3)), quaternions))
    )
    moved = np.linalg.norm(after - before, axis=0) > 0.01
    assert moved.any()
    assert np.ptp(before[:, moved], axis=1).max() < 0.13


def test_geodesics_are_no_shorter_than_chords_and_go_around():
    vertices = Body().vertices[asset("surface_vertices")]
    first, second = np.random.default_rng(0).integers(len(vertices), size=(2, 5000))
    chords = np.linalg.norm(vertices[first] - vertices[second], axis=1)
    assert (geodesic(first, second) >= chords - 0.011).all()
    feet = nearest_vertex(np.array([5, 6]), np.full((2, 2), 0.5))
    assert 1.4 < geodesic(*feet) < 2.1  # up one leg and down the other


def test_uv_finds_each_vertex_again():
    parts, faces = np.repeat(asset("surface_parts"), 3), asset("surface_faces").ravel()
    assert set(parts) == set(range(1, 25))
    uv = np.rint(255 * asset("surface_uv").reshape(-1, 2)) / 255
    assert np.mean(geodesic(nearest_vertex(parts, uv), faces) <= 0.02) > 0.99


@pytest.mark.parametrize(("quaternion", "torso", "side"), [(FACING, 2, 1), (AWAY, 1, -1)])
def test_part_ids_are_denseposes(quaternion, torso, side):
    scene = standing([(0, 3)], quaternion)
    parts = scene.surfaces(0)[0].iuv[..., 0]
    assert np.bincount(parts[parts > 0]).argmax() == torso
    for left, right in [(4, 3), (5, 6), (24, 23)]:  # hands, feet, head
        assert (
            side * (np.nonzero(parts == left)[1].mean() - np.nonzero(parts == right)[1].mean()) > 0
        )
    keypoints = dict(zip(KEYPOINTS, scene.annotate()["keypoints"][0], strict=True))
    assert side * (keypoints["left_wrist"][0] - keypoints["right_wrist"][0]) > 40


def test_the_camera_is_a_pinhole_of_80_degrees():
    edge = np.array([[np.tan(np.radians(40)) * 5], [5], [1]])
    np.testing.assert_allclose(CAMERA.project(edge)[:, 0], [640, 240, 5], atol=1e-3)
    _, top, _, bottom = standing([(0, 4)]).annotate()["boxes"][0]
    assert bottom - top == pytest.approx(CAMERA.focal_length * Body().height / 4, rel=0.04)


def test_weights_are_correct_in_perspective():
    corners = np.array([[-1, 1.5, 0], [2, 6, 3], [0.2, 0.2, 2]])
    raster = rasterise(CAMERA.project(corners)[None], np.array([[0, 1, 2]]), 640, 480)
    rows, columns = np.nonzero(raster.mesh == 0)
    x, y, _ = CAMERA.project(corners @ raster.weights[rows, columns].T)
    assert len(rows) > 1000
    np.testing.assert_allclose(x, columns + raster.origin[0] + 0.5, atol=0.02)
    np.testing.assert_allclose(y, rows + raster.origin[1] + 0.5, atol=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_a_sheet_of_triangles_covers_every_pixel_with_the_right_one(seed):
    rng = np.random.default_rng(seed)
    # Some corners lie on pixel centres, and the outer ones far beyond the picture.
    points = np.r_[rng.integers(-20, 150, (300, 2)) / 2, [[-1e5, -1e5], [1e5, -1e5], [0, 1e5]]]
    sheet = Delaunay(np.unique(points, axis=0))
    mesh = np.vstack([sheet.points.T, np.full(len(sheet.points), 3.0)])
    raster = rasterise(mesh[None], sheet.simplices[:, ::-1], 64, 48)
    assert raster.mesh.shape == (48, 64) and (raster.mesh == 0).all()
    assert raster.weights.min() > -1e-6


@pytest.mark.parametrize("wild", [np.nan, np.inf, -np.inf, 1e30, -1e30])
def test_a_wild_vertex_spoils_only_its_own_triangle(wild):
    mesh = np.array([[0, 0, 8, 20, 20, 28], [0, 8, 0, 0, 8, 0], [1, 1, 1, 9, 9, 9]], float)
    faces = np.array([[0, 1, 2], [3, 4, 5]])
    for axis, vertex in np.ndindex(2, 3):
        damaged = mesh.copy()
        damaged[axis, 3 + vertex] = wild
        raster = rasterise(damaged[None], faces, 32, 32)
        assert ((raster.mesh == 0) & (raster.face == 0)).sum() == 36


def test_the_nearest_vertex_is_of_the_same_part():
    rng = np.random.default_rng(0)
    parts, uv = rng.integers(1, 25, 700), rng.random((700, 2))
    apart = np.linalg.norm(uv[500:, None] - uv[:500], axis=-1)
    expected = np.where(parts[500:, None] == parts[:500], apart, np.inf).argmin(1)
    found = ChartVertices(parts[:500], uv[:500], np.arange(500)).nearest(parts[500:], uv[500:])
    np.testing.assert_array_equal(found, expected)


def test_the_nearer_person_hides_the_other():
    near, far = (standing([place]).annotate()["areas"][0] for place in [(0, 2.5), (0.25, 4)])
    both = standing([(0, 2.5), (0.25, 4)]).annotate()
    assert both["areas"][0] == near
    assert 0 < both["areas"][1] < 0.7 * far
    assert set(both["keypoints"][1, :, 2]) == {1, 2}
