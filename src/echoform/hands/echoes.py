"""What a hand and the person behind it send back to the radar."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from echoform.capture import SPEED_OF_LIGHT
from echoform.dsp.vectors import phasor
from echoform.sim.body import KEYPOINTS, Body, asset
from echoform.sim.fmcw_board import Board
from echoform.sim.relief import PATCH, SKIN_AT_60_GHZ, STEP, Grid, Surface, smoothing
from echoform.sim.scattering import reflection_head_on, scatter
from echoform.sim.skeleton import Poses

SKIN = reflection_head_on(SKIN_AT_60_GHZ)
HAND_GRID = Grid(-0.16, 0.16, 256, 312)
_BODY_GRID = Grid(-24 * PATCH * STEP, 0.18, 48 * PATCH, 52 * PATCH)
_SLAB = 1.2e-3  # m; under a quarter wavelength, so that the slabs make no grating
_FACETS_A_PATCH = 64
_LOUDEST_PATCHES = 192


@dataclass(frozen=True)
class Echo:
    """One thing's echo in each frame, and how fast its distance grows."""

    beats: np.ndarray  # complex counts [frame, rx, sample], halfway through each frame
    speed: np.ndarray  # m/s [frame]


def chirps_of(echoes: list[Echo], errors: np.ndarray, board: Board) -> np.ndarray:
    """Real counts [frame, rx, chirp, sample].

    A frame follows only the distance: a held hand turns by a tenth of a degree in it.
    """
    times = (np.arange(board.chirps) - (board.chirps - 1) / 2) * board.radio.chirp_period
    speeds = np.stack([echo.speed for echo in echoes], axis=1)[:, None, None]
    phase = (4 * np.pi * board.carrier / SPEED_OF_LIGHT) * speeds * times[:, None]
    beats = np.stack([echo.beats for echo in echoes], axis=2) * errors[:, None, None]
    turning = np.concatenate([np.cos(phase), np.sin(phase)], axis=3, dtype=np.float32)
    return turning @ np.concatenate([beats.real, beats.imag], axis=2, dtype=np.float32)


@dataclass(frozen=True)
class Limb:
    """A hand and its forearm as seen along +y, in slabs of equal distance."""

    centres: np.ndarray  # [3, patch, facet]
    area_vectors: np.ndarray
    levers: np.ndarray  # from the wrist; zero on the forearm, which does not turn with the hand
    slab_starts: np.ndarray  # the first patch of each slab
    slab_distances: np.ndarray

    @classmethod
    def seen(
        cls,
        vertices: np.ndarray,
        faces: np.ndarray,
        wrist: np.ndarray,
        forearm: np.ndarray,
        distance: float,
    ) -> Limb:
        """For a radar at y = -`distance`. `forearm` points from the wrist to the elbow."""
        centres, areas = HAND_GRID.facets(*HAND_GRID.depth_map(vertices, faces))
        lit = np.flatnonzero(areas[1])
        centres, areas = (maps.reshape(3, -1).take(lit, axis=1) for maps in (centres, areas))
        levers = centres - wrist.astype(np.float32)[:, None]
        along = forearm.astype(np.float32) @ levers
        areas *= np.clip((0.17 - along) / 0.05, 0, 1)  # the mesh ends, and must leave no edge
        levers *= np.clip((0.06 - along) / 0.06, 0, 1)

        x, y, z = centres
        kept = np.flatnonzero(areas[1])
        slab = (np.sqrt(x * x + (y + distance) ** 2 + z * z)[kept] / _SLAB).astype(np.int16)
        order = slab.argsort(kind="stable")
        slabs, firsts, counts = np.unique(slab[order], return_index=True, return_counts=True)
        patches = -(-counts // _FACETS_A_PATCH)
        starts = patches.cumsum() - patches
        slots = np.arange(len(order)) + np.repeat(starts * _FACETS_A_PATCH - firsts, counts)
        packed = np.zeros((9, patches.sum() * _FACETS_A_PATCH), np.float32)
        packed[:, slots] = np.vstack([centres, areas, levers]).take(kept[order], axis=1)
        centres, areas, levers = packed.reshape(3, 3, -1, _FACETS_A_PATCH)
        return cls(centres, areas, levers, starts, (slabs + 0.5) * _SLAB)

    def moved(self, turns: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """The centres [frame, 3, patch, facet] after small turns [frame, 3, 3] and shifts."""
        basis = np.vstack([self.levers, self.centres, np.ones_like(self.centres[:1])])
        unit = np.broadcast_to(np.eye(3), turns.shape)
        maps = np.concatenate([turns - unit, unit, shifts[..., None]], axis=2, dtype=np.float32)
        return (maps.reshape(-1, 7) @ basis.reshape(7, -1)).reshape(-1, *self.centres.shape)

    def beats(
        self, turns: np.ndarray, shifts: np.ndarray, antennas: np.ndarray, board: Board
    ) -> np.ndarray:
        """[frame, rx, sample] at `antennas`, which are given as `Board.antennas`."""
        centres = self.moved(turns, shifts)
        areas = np.broadcast_to(self.area_vectors, centres.shape)
        field = scatter(centres, areas, antennas[:1], antennas[1:], board.carrier, SKIN)[:, :, 0]
        by_slab = np.add.reduceat(field, self.slab_starts, axis=1).swapaxes(1, 2)
        beats = by_slab.reshape(-1, by_slab.shape[2]) @ board.tones(2 * self.slab_distances)
        return beats.reshape(len(turns), -1, board.samples) * board.sweep(2 * shifts[:, 1:2])


@cache
def _upper_body() -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
    """Its vertices among the body's, and their smoothing with its faces."""
    vertices, faces = Body().vertices, asset("faces")
    is_upper = (vertices[:, 2] > 0.05) & (np.abs(vertices[:, 0]) < 0.42)
    used, faces = np.unique(faces[is_upper[faces].all(1)], return_inverse=True)
    return used, *smoothing(faces.reshape(-1, 3), len(used))


def upper_body(body: Body) -> Surface:
    """Face, chest and hanging arms, with the nose at the origin."""
    upright = Poses(np.zeros((1, 3)), np.tile([0.0, 0, 0, 1], (1, body.joint_count, 1)))
    transforms, (used, smooth, faces) = body.transforms(upright), _upper_body()
    nose = body.keypoints.pose(transforms)[0, :, KEYPOINTS.index("nose")]
    vertices = smooth @ (body.skin_of(used).pose(transforms)[0].T - nose)
    depth, seen = _BODY_GRID.depth_map(vertices, faces)
    strength = seen * np.clip((_BODY_GRID.points[1] + 0.5) / 0.1, 0, 1)
    return Surface.of_depths(_BODY_GRID, [(depth, strength)], SKIN)


def body_beats(
    surface: Surface, turn: np.ndarray, place: np.ndarray, recession: np.ndarray, board: Board
) -> np.ndarray:
    """[frame, rx, sample] for the surface at `turn @ point + place`.

    `recession` [frame, 3] holds how far the nose, the chest and the left side have moved away.
    """
    antennas = (board.antennas - place) @ turn
    centres, areas = surface.centres, surface.area_vectors
    field = scatter(centres[None], areas[None], antennas[:1], antennas[1:], board.carrier, SKIN)
    loudest = np.abs(field[0, :, 0, 0]).argsort()[-_LOUDEST_PATCHES:]
    middles = surface.middles[:, loudest]
    points = turn @ middles + place[:, None]
    chest = np.clip(-middles[2] / 0.3, 0, 1)
    receded = recession @ np.stack([1 - chest, chest, middles[0] / 0.2])
    motion = phasor((receded * (4 * np.pi * board.carrier / SPEED_OF_LIGHT)).astype(np.float32))
    gains = field[0, loudest, 0].T * board.pattern(points).astype(np.float32)
    tones = board.tones(2 * np.linalg.norm(points, axis=0))
    beats = (motion[:, None] * gains).reshape(-1, len(loudest)) @ tones
    return beats.reshape(len(recession), -1, board.samples)
