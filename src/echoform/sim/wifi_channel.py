"""The frequency response of a room with people in it, before any radio impairs it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echoform.capture import SPEED_OF_LIGHT
from echoform.sim.band import LEGS, Band
from echoform.sim.body import FACETS_PER_PATCH, PATCHES_PER_BLOB
from echoform.sim.room import Room
from echoform.sim.scattering import SKIN_AT_WIFI, reflection_head_on, scatter
from echoform.sim.shadowing import transmission

# Mirrored copies of the room up to two bounces away, the room itself first.
_CELLS = np.array(
    sorted(itertools.product(range(-2, 3), repeat=3), key=lambda c: sum(map(abs, c)))
)[:25]
_NEAR_CELLS = _CELLS[:LEGS]
_f = np.float32


@dataclass(frozen=True)
class Facets:
    """One person's skin over some packets."""

    centres: np.ndarray  # [packet, 3, facet]
    area_vectors: np.ndarray  # [packet, 3, facet]

    @cached_property
    def patches(self) -> np.ndarray:
        """[packet, patch, 3]"""
        grouped = self.centres.reshape(len(self.centres), 3, -1, FACETS_PER_PATCH)
        return (grouped @ np.full(FACETS_PER_PATCH, 1 / FACETS_PER_PATCH, _f)).swapaxes(1, 2)

    @cached_property
    def blobs(self) -> np.ndarray:
        """[packet, blob, 3]: groups of patches, which shadow and are shadowed as one."""
        return self.patches.reshape(len(self.centres), -1, PATCHES_PER_BLOB, 3).mean(2)

    @cached_property
    def blob_outlines(self) -> np.ndarray:
        """[blob]: on average a convex body's outline has a quarter of its surface."""
        areas = np.linalg.norm(self.area_vectors[0], axis=0)
        return areas.reshape(self.blobs.shape[1], -1).sum(1) / 4


def _dipole(directions: np.ndarray) -> np.ndarray:
    return np.hypot(directions[..., 0], directions[..., 1])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None]


@dataclass(frozen=True)
class WifiChannel:
    """Two arrays of vertical dipoles, half a wavelength apart, in a room.

    Static paths: direct, one and two bounces, and each piece of clutter. A person is reached
    and heard directly and by one bounce on either leg: 49 paths for every patch of skin.
    """

    room: Room
    carrier: float  # Hz
    offsets: np.ndarray  # [subcarrier], Hz from the carrier
    rx_count: int = 3
    tx_count: int = 3

    @property
    def wavelength(self) -> float:
        return SPEED_OF_LIGHT / self.carrier

    def _array(self, middle: np.ndarray, count: int) -> np.ndarray:
        return middle + np.outer(np.arange(count) - (count - 1) / 2, [self.wavelength / 2, 0, 0])

    @cached_property
    def tx(self) -> np.ndarray:
        return self._array(self.room.transmitter, self.tx_count)

    @cached_property
    def rx(self) -> np.ndarray:
        return self._array(self.room.receiver, self.rx_count)

    @cached_property
    def static_paths(self) -> np.ndarray:
        """complex [path, subcarrier, rx, tx]: the walls' paths, then the clutter's."""
        room = self.room
        rays = room.mirror(self.tx, _CELLS[:, None, None]) - self.rx[:, None]
        lengths, directions = np.linalg.norm(rays, axis=-1), _unit(rays)
        gains = (
            room.reflection(directions, _CELLS[:, None, None]) * _dipole(directions) ** 2 / lengths
        )
        legs = room.clutter[:, None, None] - self.rx[:, None], room.clutter[:, None, None] - self.tx
        back, out = (np.linalg.norm(leg, axis=-1) for leg in legs)
        echoes = room.clutter_strength[:, None, None] / (back * out)
        echoes = echoes * _dipole(_unit(legs[0])) * _dipole(_unit(legs[1]))
        delays = np.vstack([lengths, back + out])[:, None] / SPEED_OF_LIGHT
        frequencies = (self.carrier + self.offsets)[:, None, None]
        paths = np.vstack([gains, echoes])[:, None] * np.exp(-2j * np.pi * frequencies * delays)
        return paths.astype(np.complex64)

    @cached_property
    def static(self) -> np.ndarray:
        """The empty room: complex [subcarrier, rx, tx]."""
        return self.static_paths.sum(0)

    @cached_property
    def _uncovered_stretches(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Starts, ends and lengths beyond them of each static path's first and last stretch.

        Only for paths of two bounces and for clutter; the facet sum shadows all other stretches.
        """
        room, corners, lengths = self.room, [], []
        for cell in _CELLS[len(_NEAR_CELLS) :]:
            ray = room.mirror(room.transmitter, cell) - room.receiver
            planes = [
                (axis, step + (step < 0))
                for axis, n in enumerate(cell)
                for step in range(np.sign(n), n + np.sign(n), np.sign(n) or 1)
            ]
            shares = sorted((at * room.size[a] - room.receiver[a]) / ray[a] for a, at in planes)
            unfolded = room.receiver + np.outer(shares[::-1], ray)
            corners.append(room.size - abs(unfolded % (2 * room.size) - room.size))
            lengths.append(np.linalg.norm(ray))
        for piece in room.clutter:
            corners.append(np.array([piece, piece]))
            lengths.append(np.linalg.norm(piece - [room.transmitter, room.receiver], axis=1).sum())
        starts = np.tile([room.transmitter, room.receiver], (len(corners), 1))
        ends = np.vstack(corners)
        rest = np.repeat(lengths, 2) - np.linalg.norm(ends - starts, axis=1)
        return starts, ends, np.column_stack([np.zeros_like(rest), rest])

    def disturbance(self, people: Sequence[Facets]) -> np.ndarray:
        """What people add to `static`: complex [packet, subcarrier, rx, tx]."""
        presence = [self.room.presence(person.blobs) for person in people]
        outlines = [p * person.blob_outlines for p, person in zip(presence, people, strict=True)]
        discs = np.concatenate([person.blobs for person in people], axis=1)
        areas = np.concatenate(outlines, axis=1)
        owner = np.repeat(np.arange(len(people)), [area.shape[1] for area in outlines])

        kept = transmission(*self._uncovered_stretches, discs, areas, self.wavelength)
        shadowed = self.static_paths[len(_NEAR_CELLS) :]
        change = np.tensordot(kept[:, ::2] * kept[:, 1::2] - 1, shadowed, 1)
        for index, person in enumerate(people):
            if presence[index].any():
                others = owner != index
                gains = self._leg_gains(person.blobs, discs[:, others], areas[:, others])
                change += self._echo(person, gains * np.sqrt(presence[index])[..., None])
        return change

    @cached_property
    def _images(self) -> np.ndarray:
        """[leg, 3]: the transmitter and its six images, then the receiver and its six."""
        ends = (self.room.transmitter, self.room.receiver)
        return np.vstack([self.room.mirror(end, _NEAR_CELLS) for end in ends])

    def _leg_gains(self, blobs: np.ndarray, discs: np.ndarray, areas: np.ndarray) -> np.ndarray:
        """[packet, blob, leg]: antenna pattern, bounce, and other people's shadows."""
        cells = np.tile(_NEAR_CELLS, (2, 1))
        directions = _unit(blobs[:, :, None] - self._images.astype(_f))
        gains = self.room.reflection(directions, cells) * _dipole(directions)
        if discs.size:
            # A bounced leg can be blocked after the wall or, seen in the mirror, before it.
            before_wall = self.room.mirror(blobs[:, :, None], cells)
            ends = np.repeat([self.room.transmitter, self.room.receiver], len(_NEAR_CELLS), axis=0)
            starts = np.broadcast_to([[self._images], [ends]], (2, *directions.shape[1:]))
            stops = np.stack(np.broadcast_arrays(blobs[:, :, None], before_wall), axis=1)
            kept = transmission(
                starts.reshape(-1, 3),
                stops.reshape(len(blobs), -1, 3),
                np.zeros((starts.size // 3, 2)),
                discs,
                areas,
                self.wavelength,
            ).reshape(stops.shape[:-1])
            gains = gains * kept[:, 0] * np.where(cells.any(1), kept[:, 1], 1)
        return gains

    def _echo(self, person: Facets, leg_gains: np.ndarray) -> np.ndarray:
        packets = len(person.centres)
        grouped = (packets, 3, -1, FACETS_PER_PATCH)
        field = scatter(
            person.centres.reshape(grouped),
            person.area_vectors.reshape(grouped),
            self._images[: len(_NEAR_CELLS)],
            self._images[len(_NEAR_CELLS) :],
            self.carrier,
            reflection_head_on(SKIN_AT_WIFI),
            shadow_cell=0.045,
        )
        tx, rx = (self.room.mirror(array, _NEAR_CELLS[:, None]) for array in (self.tx, self.rx))
        return self._band.echo(field, leg_gains, person.patches, tx, rx)

    @cached_property
    def _band(self) -> Band:
        """No path by way of a person is shorter than the link, or longer than by a corner."""
        room = self.room
        corners = np.array(list(itertools.product((0, 1), repeat=3))) * (room.size + 0.3)
        legs = np.linalg.norm(corners[:, None] - self._images, axis=-1).reshape(len(corners), 2, -1)
        link = np.linalg.norm(room.transmitter - room.receiver)
        return Band.of(self.carrier, self.offsets, float(link), legs.max(2).sum(1).max())
