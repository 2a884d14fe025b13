"""Heads at 60 GHz: the body's mesh with a face of its own, as facets a quarter wavelength wide.

The head looks along -y, with z up and the tip of the nose at the origin.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from echoform.sim.body import KEYPOINTS, Body
from echoform.sim.camera import rasterise
from echoform.sim.scattering import reflection_head_on

VERSION = 1  # of the asset
OFFSET_UNIT = 1e-5  # m, in which the asset counts
SKIN_AT_60_GHZ = 8.0 - 10.9j  # relative permittivity of dry skin
PLASTIC = 2.7 - 0.02j
PIVOT = np.array([0.0, 0.1, 0.0])  # the head turns about this point
CONTROL_SPREAD = 0.3
EXPRESSION = 0.15e-3  # m RMS over the front of the face

_STEP = 1.25e-3  # m between facets, as the radio sees them
_PATCH = 12  # facets a side
_COLUMNS, _ROWS = 18 * _PATCH, 21 * _PATCH
# The echoes of steeper slopes cancel, and the grid would alias them, so they fade out.
_FADE = np.cos(np.radians([58.0, 44.0]))


@cache
def _asset() -> dict[str, np.ndarray]:
    """The arrays that scripts/build_face.py makes, with offsets in metres."""
    with (files("echoform") / "assets/face.npz").open("rb") as file, np.load(file) as stored:
        arrays = dict(stored)
    body = Body()
    nose = body.rest_keypoints[KEYPOINTS.index("nose")]
    rest = np.vstack([body.vertices[arrays["skin"]], arrays["eyeballs"]]) - nose
    return {
        "rest": rest,
        "faces": arrays["faces"].astype(int),
        "nose": np.argmin(rest[:, 1] + np.abs(rest[:, 0])),
        "front": rest[:, 1] < 0.06,
        "eyes": np.flatnonzero(np.arange(len(rest)) >= len(arrays["skin"])),
        **{name: arrays[name] * np.float32(OFFSET_UNIT) for name in ("controls", "expressions")},
    }


def _subdivide(faces: np.ndarray, count: int) -> tuple[sparse.csr_array, np.ndarray]:
    """One step of Loop's scheme: the matrix that gives the new vertices, and their faces."""
    ends = np.sort(np.stack([faces, np.roll(faces, -1, axis=1)], axis=-1).reshape(-1, 2))
    edges, edge_of, uses = np.unique(ends, axis=0, return_inverse=True, return_counts=True)
    opposite, shape = np.roll(faces, 1, axis=1).ravel(), (len(edges), count)
    rows = np.repeat(np.arange(len(edges)), 2)
    touches = sparse.csr_array((np.ones(len(rows)), (rows, edges.ravel())), shape)
    across = sparse.csr_array(((uses[edge_of] == 2) / 8, (edge_of, opposite)), shape)
    middles = sparse.diags_array((1 - across.sum(1)) / 2) @ touches + across
    valence = np.maximum(touches.sum(0), 1)
    # The product's diagonal holds the valence, so each vertex keeps 5/8 of its own place.
    corners = sparse.diags_array(3 / 8 / valence) @ touches.T @ touches
    corners += sparse.eye_array(count) / 4
    (a, b, c), (ab, bc, ca) = faces.T, edge_of.reshape(-1, 3).T + count
    finer = np.hstack([[a, ab, ca], [b, bc, ab], [c, ca, bc], [ab, bc, ca]]).T
    return sparse.vstack([corners, middles]).tocsr(), finer


@cache
def _smooth_mesh() -> tuple[sparse.csr_array, np.ndarray]:
    """The mesh's edges are about a wavelength long, and flat triangles would each glint."""
    first, faces = _subdivide(_asset()["faces"], len(_asset()["rest"]))
    second, faces = _subdivide(faces, first.shape[0])
    return (second @ first).astype(np.float32), faces


@dataclass(frozen=True)
class Surface:
    """Facets in square patches, as `scatter` takes them."""

    centres: np.ndarray  # [3, patch, facet]
    area_vectors: np.ndarray  # the same, shrunk where the echo is weakened
    reflection: complex

    @classmethod
    def of_depths(cls, layers: list[tuple[np.ndarray, np.ndarray]], material: complex) -> "Surface":
        """From maps [row, column] of y and of the echo's strength, as seen along +y."""
        x, z = _grid()
        centres, area_vectors = [], []
        for depth, strength in layers:
            down, across = np.gradient(depth, _STEP)
            cosine = 1 / np.sqrt(1 + across**2 + down**2)
            fade = np.clip((cosine - _FADE[0]) / np.ptp(_FADE), 0, 1)
            area = _STEP**2 * strength * fade**2 * (3 - 2 * fade)
            centres.append(_in_patches(np.stack([x, depth, z])))
            area_vectors.append(_in_patches(area * np.stack([across, -np.ones_like(x), -down])))
        centre, area = np.hstack(centres), np.hstack(area_vectors)
        seen = area[1].any(axis=1)
        return cls(centre[:, seen], area[:, seen], reflection_head_on(material))


@cache
def _grid() -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.indices((_ROWS, _COLUMNS), np.float32) + 0.5
    return (columns - _COLUMNS / 2) * _STEP, (_ROWS * 0.58 - rows) * _STEP


def _in_patches(maps: np.ndarray) -> np.ndarray:
    blocks = maps.reshape(3, _ROWS // _PATCH, _PATCH, _COLUMNS // _PATCH, _PATCH).swapaxes(2, 3)
    return blocks.reshape(3, -1, _PATCH**2).astype(np.float32)


def _relief(rng: np.random.Generator, size: float, width: float) -> np.ndarray:
    """A random map that varies by `size` RMS over about `width`."""
    bumps = gaussian_filter(rng.standard_normal((_ROWS, _COLUMNS), np.float32), width / _STEP)
    return size * bumps / bumps.std()


def plate(width: float = 0.15, height: float = 0.2) -> Surface:
    """A flat sheet that reflects like skin."""
    x, z = _grid()
    inside = (np.abs(x) < width / 2) & (np.abs(z) < height / 2)
    return Surface.of_depths([(np.zeros_like(x), inside)], SKIN_AT_60_GHZ)


@dataclass(frozen=True)
class Head:
    controls: np.ndarray  # one value for each of the face's shape controls
    glasses: bool = False
    beard: bool = False

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Head":
        controls = rng.normal(0, CONTROL_SPREAD, len(_asset()["controls"]))
        return cls(controls, bool(rng.random() < 0.3), bool(rng.random() < 0.2))

    def vertices(self) -> np.ndarray:
        """Of the relaxed face, with the nose wherever its shape puts it."""
        both_ways = np.maximum([self.controls, -self.controls], 0).T.astype(np.float32)
        return _asset()["rest"] + np.tensordot(both_ways, _asset()["controls"], 2)

    def on_a_visit(self, rng: np.random.Generator) -> "Look":
        """The head with a new expression, its glasses put on again and its beard combed."""
        arrays, vertices = _asset(), self.vertices()
        blend = rng.standard_normal(len(arrays["expressions"]), np.float32)
        expression = np.tensordot(blend, arrays["expressions"], 1)
        expression *= EXPRESSION / np.sqrt((expression[arrays["front"]] ** 2).sum(1).mean())
        vertices = vertices - vertices[arrays["nose"]]
        eyes = vertices[arrays["eyes"]]
        sides = [eyes[eyes[:, 0] * side > eyes[:, 0].mean() * side].mean(0) for side in (-1, 1)]
        lenses = np.array(sides) - [0, 0.028, 0] + rng.normal(0, 0.5e-3, 3)
        return Look(
            _smooth_mesh()[0] @ (vertices + expression),
            lenses if self.glasses else lenses[:0],
            _relief(rng, EXPRESSION, 4e-3) if self.beard else None,
        )


@dataclass(frozen=True)
class Look:
    """A head on one visit."""

    vertices: np.ndarray  # of the smooth mesh
    lenses: np.ndarray  # [lens, 3], their centres
    beard: np.ndarray | None  # how much the hair lengthens the path, as a map

    def surface(self, yaw: float = 0.0, material: complex = SKIN_AT_60_GHZ) -> Surface:
        """What a radio on the -y axis sees after the head has turned by `yaw`."""
        turn = Rotation.from_rotvec([0, 0, yaw]).as_matrix()
        depth, strength = _depth_map((self.vertices - PIVOT) @ turn.T + PIVOT)
        x, z = _grid()
        neck = self.vertices[:, 2].min() + 0.012  # the mesh ends there, and must leave no edge
        strength = strength * np.clip((z - neck) / 0.025, 0, 1)
        if self.beard is not None:
            hair = np.clip((-0.01 - z) / 0.02, 0, 1)
            depth, strength = depth + hair * self.beard, strength * (1 - 0.4 * hair)
        layers, radius = [], 0.1
        for centre in self.lenses:
            front = turn @ (centre - PIVOT) + PIVOT
            middle = front + turn @ [0, radius, 0]
            outline = np.hypot((x - front[0]) / (0.025 * np.cos(yaw)), (z - front[2]) / 0.018)
            cover = np.clip((1 - outline) * 8, 0, 1)
            bulge = np.sqrt(np.maximum(radius**2 - (x - middle[0]) ** 2 - (z - middle[2]) ** 2, 0))
            reflected = abs(reflection_head_on(PLASTIC))
            layers.append(
                (middle[1] - bulge, cover * reflected / abs(reflection_head_on(material)))
            )
            # Behind 2 mm of plastic the eye seems further off, and dimmer.
            depth = depth + cover * 2e-3 * (np.sqrt(PLASTIC).real - 1)
            strength = strength * (1 - 2 * cover * reflected**2)
        return Surface.of_depths([(depth, strength), *layers], material)


def _depth_map(vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The y of the nearest surface at each point of the grid, and where there is one."""
    x, z = _grid()
    faces, far = _smooth_mesh()[1], 100.0  # from so far off, the view is a parallel one
    columns, rows = (vertices[:, 0] - x[0, 0]) / _STEP, (z[0, 0] - vertices[:, 2]) / _STEP
    picture = np.stack([columns + 0.5, rows + 0.5, vertices[:, 1] + far])
    raster = rasterise(picture[None], faces, _COLUMNS, _ROWS)
    (left, top), hit = raster.origin, raster.mesh >= 0
    window = np.s_[top : top + hit.shape[0], left : left + hit.shape[1]]
    depth, seen = np.full(x.shape, 0.2, np.float32), np.zeros(x.shape, bool)
    seen[window] = hit
    depth[seen] = (vertices[:, 1][faces[raster.face[hit]]] * raster.weights[hit]).sum(1)
    return depth, seen
