"""Simulated people as the camera sees them, and labels.h5, which stores them compactly."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np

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


def _visible_surfaces(raster: Raster) -> list[Surface]:
    """Of the meshes that can be seen."""
    x, y = raster.origin
    return [
        Surface((x + left, y + top), iuv_of(raster, mesh)[top:bottom, left:right])
        for mesh, (area, left, top, right, bottom) in enumerate(raster.extents().tolist())
        if area
    ]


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
        meshes = self._projected("surface", slice(frame, frame + 1))[0]
        return _visible_surfaces(self._raster(meshes))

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
        shape = len(self.time), len(self.builds)
        extents = np.zeros((*shape, 5), np.int32)
        joints = np.zeros((*shape, 3, len(KEYPOINTS)), np.float32)
        fronts = np.zeros((*shape, len(KEYPOINTS)), int)  # the actor who is seen at each joint
        for start in range(0, len(self.time) if len(self.builds) else 0, _FRAMES_AT_ONCE):
            frames = slice(start, start + _FRAMES_AT_ONCE)
            joints[frames] = self._projected("keypoints", frames)
            for frame, meshes in enumerate(self._projected("surface", frames), start):
                raster = self._raster(meshes)
                if raster.mesh.size:
                    x, y = raster.origin
                    extents[frame] = raster.extents() + np.array([0, x, y, x, y])
                    at = (
                        (joints[frame, :, 1] - y).astype(int),
                        (joints[frame, :, 0] - x).astype(int),
                    )
                    pixels = np.ravel_multi_index(at, raster.mesh.shape, mode="clip")
                    fronts[frame] = raster.mesh.take(pixels)
        seen = extents[..., 0] > 0
        frame_of, actor = np.array(seen.nonzero(), np.int32)
        is_hidden = (fronts[seen] != actor[:, None]) & (fronts[seen] >= 0)
        return {
            "frame": frame_of,
            "actor": actor,
            "areas": extents[seen, 0],
            "boxes": extents[seen, 1:],
            "keypoints": self._flagged(joints[seen], is_hidden),
        }

    def _flagged(self, joints: np.ndarray, is_hidden: np.ndarray) -> np.ndarray:
        """With COCO's flags: 0 outside the picture, 1 behind someone else, 2 otherwise."""
        x, y, depth = joints.swapaxes(0, 1)
        shown = (x >= 0) & (x < self.camera.width) & (y >= 0) & (y < self.camera.height)
        flags = np.where(is_hidden, 1, 2).astype(np.float32)
        return np.stack([x, y, flags], -1) * (shown & (depth > NEAREST))[..., None]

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
    def read(cls, path: Path) -> tuple[Scene, dict[str, np.ndarray]]:
        try:
            with h5py.File(path) as file:
                found = int(file.attrs["version"]), file.attrs["chart"]
                if found != (VERSION, CHART):
                    cause = "it has version {} and chart {}".format(*found)
                    raise FormatError(cause, "Upgrade echoform to read it.", path)
                scene, rows = ({k: v[()] for k, v in file[g].items()} for g in ("scene", "people"))
                camera = {k: v if v.ndim else v.item() for k, v in file["camera"].attrs.items()}
                return cls(Camera(**camera), **scene), rows
        except OSError, KeyError, TypeError:
            remedy = "Simulate the take again."
            raise FormatError("it is damaged, or not the simulator's", remedy, path) from None
