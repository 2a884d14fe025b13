"""Colour pictures from the simulator's camera: plainly dressed people before a made-up wall."""

import zlib
from collections.abc import Sequence
from functools import cache

import numpy as np

from echoform.sim.body import Body, area_vectors, asset
from echoform.sim.camera import Camera
from echoform.sim.chart import COARSE_PART
from echoform.sim.raster import Raster

_SKIN, _HAIR, _SHIRT, _SLEEVES, _TROUSERS, _SHOES = range(6)
_WORN_ON_PART = np.array(
    [0, _SHIRT, _SKIN, _SKIN, _SHOES, _SHOES, *[_TROUSERS] * 4, *[_SHIRT] * 2, *[_SLEEVES] * 2, 0]
)
_HEAD = 14
_LIGHT = np.array([0.35, -0.7, 0.62], np.float32)  # towards the lamp
_WALL_DISTANCE, _TILE = 7.0, 0.6  # metres
_FURNITURE = 14

_Position = tuple[float, ...]


def _generator(values: np.ndarray) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(np.asarray(values, np.float32).tobytes()))


@cache
def _worn_on_face() -> np.ndarray:
    body, parts = Body(), COARSE_PART[asset("surface_parts")]
    centres = body.vertices[asset("surface_vertices")][asset("surface_faces")].mean(1)
    _, behind, above = (centres - body.rest_keypoints[3:5].mean(0)).T  # from between the ears
    is_hair = (parts == _HEAD) & (above + 0.9 * behind > -0.015) & (above > -0.07)
    return np.where(is_hair, _HAIR, _WORN_ON_PART[parts])


def outfit(build: np.ndarray) -> np.ndarray:
    """RGB [face, 3], always the same for one build."""
    rng = _generator(build)
    colours = rng.uniform(25, 240, (6, 3))
    colours[_SKIN] = rng.uniform(0.4, 1) * np.array([245, 200, 170])
    colours[_HAIR] = rng.uniform(0.1, 0.6) * np.array([150, 110, 70])
    colours[_SLEEVES] = colours[rng.choice([_SKIN, _SHIRT])]
    return colours[_worn_on_face()].astype(np.float32)


def backdrop(camera: Camera, scenery: np.random.Generator | None = None) -> np.ndarray:
    """uint8 [y, x, 3], drawn from `scenery`, or else always the same for one camera.

    The radio sees none of it.
    """
    view = tuple(camera.position), camera.width, camera.height, camera.focal_length
    return _drawn(scenery, *view) if scenery else _own_backdrop(*view).copy()


@cache
def _own_backdrop(position: _Position, width: int, height: int, focal: float) -> np.ndarray:
    return _drawn(_generator(np.array(position)), position, width, height, focal)


@cache
def _dark_tiles(elevation: float, width: int, height: int, focal: float) -> np.ndarray:
    """0 or 1 [y, x, 3] for the picture's rows below the wall."""
    skirting = min(int(height / 2 + focal * elevation / _WALL_DISTANCE), height)
    depth = focal * elevation / (np.arange(skirting, height)[:, None] + 0.5 - height / 2)
    across = depth * (np.arange(width) + 0.5 - width / 2) / focal
    return ((depth // _TILE + across // _TILE) % 2).astype(np.uint8)[..., None].repeat(3, 2)


def _drawn(
    rng: np.random.Generator, position: _Position, width: int, height: int, focal: float
) -> np.ndarray:
    def row(colour: np.ndarray, length: int = width) -> np.ndarray:
        return colour.astype(np.uint8)[None].repeat(length, 0)  # whole rows are copied faster

    is_dark = _dark_tiles(position[2], width, height, focal)
    picture, skirting = np.empty((height, width, 3), np.uint8), height - len(is_dark)
    picture[:skirting], floor = row(rng.uniform(150, 235, 3)), rng.uniform(80, 190, 3)
    picture[skirting:] = row(floor) - is_dark * (row(floor) - row(0.85 * floor))
    for _ in range(_FURNITURE):
        left, bottom = rng.integers(width), skirting + rng.integers(height // 16 + 1)
        wide, tall = int(rng.uniform(0.04, 0.15) * width), int(rng.uniform(0.04, 0.3) * height)
        piece = picture[max(bottom - tall, 0) : bottom, left : left + wide]
        piece[:] = row(rng.uniform(30, 225, 3), piece.shape[1])
    return picture


def paint(
    picture: np.ndarray, raster: Raster, meshes: np.ndarray, outfits: Sequence[np.ndarray]
) -> None:
    """Draw people into `picture`. `meshes` [person, 3, vertex] are in the room's coordinates."""
    (left, top), (rows, columns) = raster.origin, raster.mesh.shape
    window = picture[top : top + rows, left : left + columns]
    for person, (mesh, colours) in enumerate(zip(meshes, outfits, strict=True)):
        seen = raster.mesh == person
        normals = area_vectors(mesh.T, asset("surface_faces"))
        lit = normals @ _LIGHT / (np.linalg.norm(normals, axis=1) + 1e-12)
        shaded = colours * (0.4 + 0.6 * lit.clip(0, 1))[:, None]
        window[seen] = shaded.astype(np.uint8)[raster.face[seen]]
