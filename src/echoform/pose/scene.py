"""Simulated people as the camera sees them, and labels.h5, which stores them compactly."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np
from scipy.ndimage import find_objects

from echoform.errors import FormatError
from echoform.pose.labels import DenseLabel, Labels, People, Surface
from echoform.sim.body import KEYPOINTS, Body, asset
from echoform.sim.camera import NEAREST, Camera
from echoform.sim.chart import CHART, iuv_of
from echoform.sim.picture import backdrop, outfit, paint
from echoform.sim.raster import Raster, rasterise
from echoform.sim.skeleton import Poses

VERSION = 1
SCORED_POINTS = 150  # about this many of a person's pixels, evenly spread, are scored
# Steps of the golden ratio spread the points without lining them up in columns.
_SPREAD = np.sort(np.arange(SCORED_POINTS) * (np.sqrt(5) - 1) / 2 % 1)
_QUATERNION_STEPS = 32767
_FRAMES_AT_ONCE = 100


def _visible_surfaces(raster: Raster, count: int) -> list[Surface | None]:
    """The visible part of each of `count` meshes."""
    surfaces: list[Surface | None] = []
    for mesh, window in enumerate(_windows(raster, count)):
        if window is None:
            surfaces.append(None)
            continue
        top, left, iuv = window[0].start, window[1].start, iuv_of(raster, mesh)[window]
        surfaces.append(Surface((raster.origin[0] + left, raster.origin[1] + top), iuv))
    return surfaces


def _windows(raster: Raster, count: int) -> list[tuple[slice, slice] | None]:
    return find_objects(raster.mesh + 1, count) if raster.mesh.size else [None] * count


def scored_points(surface: Surface) -> DenseLabel:
    pixels = np.flatnonzero(surface.mask)
    chosen = pixels[(_SPREAD * len(pixels)).astype(int)]
    rows, columns = np.divmod(chosen[np.diff(chosen, prepend=-1) > 0], surface.mask.shape[1])
    iuv = surface.iuv[rows, columns]
    points = np.column_stack([columns, rows]) + surface.origin + 0.5
    return DenseLabel(points, iuv[:, 0].astype(int), iuv[:, 1:] / 255, surface)


@dataclass(frozen=True)
class Scene:
    """Everything that the camera needs to render the labels again, exactly."""

    camera: Camera
    time: np.ndarray  # [frame]
    builds: np.ndarray  # [actor, component]
    position: np.ndarray  # float32 [actor, frame, 3]
    quaternions: np.ndarray  # int16 [actor, frame, joint, 4]
    activity: np.ndarray  # [actor, frame], index into ACTIVITIES
    inside: np.ndarray  # bool [actor, frame]: not beyond the door

    @staticmethod
    def packed(quaternions: np.ndarray) -> np.ndarray:
        return np.rint(quaternions * _QUATERNION_STEPS).astype(np.int16)

    @cached_property
    def _bodies(self) -> list[tuple[Body, np.ndarray]]:
        bodies = [Body(build) for build in self.builds]
        return [
            (body, body.transforms(Poses(position, quaternions / _QUATERNION_STEPS)))
            for body, position, quaternions in zip(
                bodies, self.position, self.quaternions, strict=True
            )
        ]

    def _posed(self, skin: str, frames: slice) -> np.ndarray:
        """[frame, actor, 3, point]"""
        posed = [getattr(body, skin).pose(transforms[frames]) for body, transforms in self._bodies]
        return np.stack(posed, axis=1)

    def _projected(self, skin: str, frames: slice) -> np.ndarray:
        """People beyond the wall are put behind the camera."""
        seen = self.camera.project(self._posed(skin, frames))
        seen[~self.inside[:, frames].T] = -1
        return seen

    def _raster(self, meshes: np.ndarray) -> Raster:
        return rasterise(meshes, asset("surface_faces"), self.camera.width, self.camera.height)

    def surfaces(self, frame: int) -> list[Surface]:
        """Of the people who can be seen, in the order of the labels."""
        if not len(self.builds):
            return []
        raster = self._raster(self._projected("surface", slice(frame, frame + 1))[0])
        return [surface for surface in _visible_surfaces(raster, len(self.builds)) if surface]

    @cached_property
    def _outfits(self) -> list[np.ndarray]:
        return [outfit(build) for build in self.builds]

    def picture(self, frame: int, scenery: np.random.Generator | None = None) -> np.ndarray:
        """RGB uint8 [y, x, 3]. With `scenery`, the people stand before a backdrop drawn from it."""
        picture, now = backdrop(self.camera, scenery), slice(frame, frame + 1)
        if len(self.builds):
            raster = self._raster(self._projected("surface", now)[0])
            paint(picture, raster, self._posed("surface", now)[0], self._outfits)
        return picture

    def annotate(self) -> dict[str, np.ndarray]:
        """A row for everyone of whom at least a pixel can be seen."""
        rows, keypoints = [], []
        for start in range(0, len(self.time) if len(self.builds) else 0, _FRAMES_AT_ONCE):
            frames = slice(start, start + _FRAMES_AT_ONCE)
            views = self._projected("surface", frames), self._projected("keypoints", frames)
            for frame, (meshes, joints) in enumerate(zip(*views, strict=True), start):
                raster = self._raster(meshes)
                x, y = raster.origin
                for actor, window in enumerate(_windows(raster, len(meshes))):
                    if window:
                        down, across = window
                        box = x + across.start, y + down.start, x + across.stop, y + down.stop
                        area = np.count_nonzero(raster.mesh[window] == actor)
                        rows.append((frame, actor, area, *box))
                        keypoints.append(self._with_visibility(joints[actor], raster, actor))
        table = np.array(rows, np.int32).reshape(-1, 7)
        return {
            "frame": table[:, 0],
            "actor": table[:, 1],
            "areas": table[:, 2],
            "boxes": table[:, 3:],
            "keypoints": np.array(keypoints, np.float32).reshape(-1, len(KEYPOINTS), 3),
        }

    def _with_visibility(self, joints: np.ndarray, raster: Raster, actor: int) -> np.ndarray:
        """COCO's flags: 0 outside the picture, 1 behind someone else, 2 otherwise."""
        x, y, depth = joints
        shown = (x >= 0) & (x < self.camera.width) & (y >= 0) & (y < self.camera.height)
        at = (y - raster.origin[1]).astype(int), (x - raster.origin[0]).astype(int)
        front = raster.mesh.take(np.ravel_multi_index(at, raster.mesh.shape, mode="clip"))
        flags = np.where((front == actor) | (front < 0), 2, 1)
        return (np.array([x, y, flags]) * (shown & (depth > NEAREST))).T

    def labels(self, rows: dict[str, np.ndarray]) -> Labels:
        count = len(rows["frame"])
        return Labels(
            self.time,
            (self.camera.width, self.camera.height),
            People(
                rows["frame"], rows["boxes"].astype(np.float32), rows["keypoints"], np.ones(count)
            ),
            rows["areas"],
            crowd=np.zeros(count, bool),
            empty=self.inside.sum(0) == 0,
            chart=CHART,
            dense=lambda frame: [scored_points(surface) for surface in self.surfaces(frame)],
            picture=self.picture,
        )

    def write(self, path: Path, rows: dict[str, np.ndarray]) -> None:
        with h5py.File(path, "w") as file:
            file.attrs.update(version=VERSION, chart=CHART)
            file.create_group("camera").attrs.update(vars(self.camera))
            file.create_group("people").update(rows)
            names = [name for name in self.__dataclass_fields__ if name != "camera"]
            file.create_group("scene").update({name: getattr(self, name) for name in names})

    @classmethod
    def read(cls, path: Path) -> tuple["Scene", dict[str, np.ndarray]]:
        try:
            with h5py.File(path) as file:
                found = int(file.attrs["version"]), file.attrs["chart"]
                if found != (VERSION, CHART):
                    cause = "it has version {} and chart {}".format(*found)
                    raise FormatError(cause, "Upgrade echoform to read it.", path)
                scene, rows = ({k: v[()] for k, v in file[g].items()} for g in ("scene", "people"))
                camera = {k: v if v.ndim else v.item() for k, v in file["camera"].attrs.items()}
                return cls(Camera(**camera), **scene), rows
        except (OSError, KeyError, TypeError):
            remedy = "Simulate the take again."
            raise FormatError("it is damaged, or not the simulator's", remedy, path) from None
