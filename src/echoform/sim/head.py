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
from echoform.sim.relief import PATCH, SKIN_AT_60_GHZ, STEP, Grid, Surface, smoothing
from echoform.sim.scattering import reflection_head_on

VERSION = 1  # of the asset
OFFSET_UNIT = 1e-5  # m, in which the asset counts
PLASTIC = 2.7 - 0.02j
PIVOT = np.array([0.0, 0.1, 0.0])  # the head turns about this point
CONTROL_SPREAD = 0.3
EXPRESSION = 0.15e-3  # m RMS over the front of the face

_COLUMNS, _ROWS = 18 * PATCH, 21 * PATCH
_GRID = Grid(-_COLUMNS / 2 * STEP, _ROWS * 0.58 * STEP, _COLUMNS, _ROWS)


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


@cache
def _smooth_mesh() -> tuple[sparse.csr_array, np.ndarray]:
    return smoothing(_asset()["faces"], len(_asset()["rest"]))


def _relief(rng: np.random.Generator, size: float, width: float) -> np.ndarray:
    """A random map that varies by `size` RMS over about `width`."""
    bumps = gaussian_filter(rng.standard_normal((_ROWS, _COLUMNS), np.float32), width / STEP)
    return size * bumps / bumps.std()


def plate(width: float = 0.15, height: float = 0.2) -> Surface:
    """A flat sheet that reflects like skin."""
    x, z = _GRID.points
    inside = (np.abs(x) < width / 2) & (np.abs(z) < height / 2)
    return Surface.of_depths(
        _GRID, [(np.zeros_like(x), inside)], reflection_head_on(SKIN_AT_60_GHZ)
    )


@dataclass(frozen=True)
class Head:
    controls: np.ndarray  # one value for each of the face's shape controls
    glasses: bool = False
    beard: bool = False

    @classmethod
    def random(cls, rng: np.random.Generator) -> Head:
        controls = rng.normal(0, CONTROL_SPREAD, len(_asset()["controls"]))
        return cls(controls, bool(rng.random() < 0.3), bool(rng.random() < 0.2))

    def vertices(self) -> np.ndarray:
        """Of the relaxed face, with the nose wherever its shape puts it."""
        both_ways = np.maximum([self.controls, -self.controls], 0).T.astype(np.float32)
        return _asset()["rest"] + np.tensordot(both_ways, _asset()["controls"], 2)

    def on_a_visit(self, rng: np.random.Generator) -> Look:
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
        turned = turn @ self.vertices.T + (PIVOT - turn @ PIVOT)[:, None]
        depth, strength = _GRID.depth_map(turned.T, _smooth_mesh()[1])
        x, z = _GRID.points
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
        return Surface.of_depths(_GRID, [(depth, strength), *layers], reflection_head_on(material))
