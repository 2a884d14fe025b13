"""The IUV map of a person, from their box and keypoints alone.

The most similar known posture and view is looked up, its mesh is bent until its joints lie on
the keypoints, and it is drawn into the box. Nothing here is learnt from dense labels.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from echoform.pose.labels import People, Surface, map_size
from echoform.sim.body import Body, Skin, area_vectors, asset
from echoform.sim.chart import iuv_of
from echoform.sim.raster import rasterise
from echoform.sim.skeleton import Poses
from echoform.threads import one_blas_thread

_TURNS = 20
_LOOKING_DOWN_DEGREES = (3, 25)
_PEOPLE_AT_ONCE = 64


def _normalised(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Keypoints [person, 2, 17] as unit vectors, with the centres and sizes taken out."""
    centres = points.mean(-1, keepdims=True)
    sizes = np.linalg.norm(points - centres, axis=(1, 2), keepdims=True) + 1e-6
    return ((points - centres) / sizes).reshape(len(points), -1), centres, sizes


@dataclass(frozen=True)
class _Library:
    surface: Skin
    normals: Skin
    transforms: np.ndarray  # [posture, 3, joint, 4]
    views: np.ndarray  # [view, 3, 3]: right, down and forward
    keypoints: np.ndarray  # [posture * view, 2, 17], metres
    shapes: np.ndarray  # [posture * view, 34], normalised
    pull: np.ndarray  # [17, vertex]: how far each vertex follows each keypoint


@cache
def _library() -> _Library:
    with (files("echoform") / "assets/postures.npy").open("rb") as file:
        quaternions = np.load(file).astype(float)
    body, chosen, faces = Body(), asset("surface_vertices"), asset("surface_faces")
    transforms = body.transforms(Poses(np.zeros((len(quaternions), 3)), quaternions))
    angles = [
        (360 * n / _TURNS, 90 + down) for n in range(_TURNS) for down in _LOOKING_DOWN_DEGREES
    ]
    views = Rotation.from_euler("zx", angles, degrees=True).as_matrix().astype(np.float32)
    keypoints = views[:, :2] @ body.keypoints.pose(transforms)[:, None]
    keypoints = keypoints.reshape(-1, *keypoints.shape[2:])

    vertices = body.vertices[chosen]
    normals = np.zeros_like(vertices)
    np.add.at(normals, faces, area_vectors(vertices, faces)[:, None])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    pull = (np.linalg.norm(body.rest_keypoints[:, None] - vertices, axis=-1) + 0.03) ** -4
    return _Library(
        body.surface,
        Skin.bind(normals, body.weights[chosen], directions=True),
        transforms,
        views,
        keypoints,
        _normalised(keypoints)[0],
        pull / pull.sum(0),
    )


@one_blas_thread()
def surfaces_of(people: People, margin: float = 0.0) -> list[Surface]:
    """One map a person, the size of the box. `margin` widens the body by so many metres.

    People for whom a model has painted maps keep those.
    """
    if people.maps is not None:
        return list(map(_stretched, people.maps, people.boxes, strict=True))
    surfaces: list[Surface] = []
    for start in range(0, len(people), _PEOPLE_AT_ONCE):
        some = people[start : start + _PEOPLE_AT_ONCE]
        surfaces += map(_draw, _meshes(some, margin), some.boxes, strict=True)
    return surfaces


def _meshes(people: People, margin: float) -> np.ndarray:
    """[person, 3, vertex]: pixel x, pixel y and depth."""
    library = _library()
    target = people.keypoints[..., :2].swapaxes(1, 2).astype(np.float32)
    shapes, centres, sizes = _normalised(target)
    nearest = (shapes @ library.shapes.T).argmax(1)
    posture, view = np.divmod(nearest, len(library.views))
    transforms = library.transforms[posture]
    transforms = (library.views[view] @ transforms.reshape(len(people), 3, -1)).reshape(
        transforms.shape
    )

    meshes, joints = library.surface.pose(transforms), library.keypoints[nearest]
    _, joint_centres, joint_sizes = _normalised(joints)
    scale = sizes / joint_sizes
    flat = meshes[:, :2] + np.float32(margin) * library.normals.pose(transforms)[:, :2]
    misses = target - centres - scale * (joints - joint_centres)
    meshes[:, :2] = centres + scale * (flat - joint_centres) + misses @ library.pull
    meshes[:, 2] += 100  # far away, so that the view is parallel
    return meshes


def _stretched(iuv: np.ndarray, box: np.ndarray) -> Surface:
    fitting = Image.fromarray(iuv).resize(map_size(box), Image.Resampling.NEAREST)
    return Surface((int(box[0]), int(box[1])), np.asarray(fitting))


def _draw(mesh: np.ndarray, box: np.ndarray) -> Surface:
    width, height = map_size(box)
    mesh[:2] -= box[:2, None]
    raster = rasterise(mesh[None], asset("surface_faces"), width, height)
    (left, top), drawn = raster.origin, iuv_of(raster)
    iuv = np.zeros((height, width, 3), np.uint8)
    iuv[top : top + drawn.shape[0], left : left + drawn.shape[1]] = drawn
    return Surface((int(box[0]), int(box[1])), iuv)
