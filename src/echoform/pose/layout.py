"""Where antennas and camera stand, and the chains' phases, which follow from the empty room."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import minimize

from echoform.capture import SPEED_OF_LIGHT
from echoform.errors import EchoformError, MismatchError
from echoform.learn.takes import INFO_NAME, Take
from echoform.pose.radio import RadioKind

# What a room is expected to add to the direct path: echoes from things this far beside the link,
# and from floor, ceiling and end walls, which come from the direct path's own bearing but later.
_BESIDE, _BEYOND_ENDS, _HEIGHTS, _DETOUR = (2.0, 4.0), 1.5, (-1.0, 1.5), 3.5  # metres
_ECHOES, _DIRECT_POWER, _NOISE_POWER = 2000, 5.0, 2e-3
_BEARINGS_TRIED = 4


@dataclass(frozen=True)
class Layout:
    """In metres from the middle of the receiver: to the right, along the link, and up."""

    rx: np.ndarray  # [antenna, 3]
    tx: np.ndarray
    camera: np.ndarray  # [3]
    forward: np.ndarray  # [3], a unit vector
    field_of_view: float  # radians

    @classmethod
    def of(cls, takes: list[Take], radio: RadioKind) -> Layout:
        """From the first of one room's takes that gives it."""
        for take in takes:
            if take.info.rx_antennas and take.info.tx_antennas and (camera := take.info.camera):
                break
        else:
            remedy = f"Give rx_antennas, tx_antennas and camera in {INFO_NAME}."
            cause = "a portable model needs to know where antennas and camera stand"
            raise EchoformError(cause, remedy, takes[0].folder)
        rx, tx = np.array(take.info.rx_antennas), np.array(take.info.tx_antennas)
        if (len(rx), len(tx)) != (radio.rx, radio.tx):
            cause = f"it places {len(rx)} x {len(tx)} antennas, not {radio.rx} x {radio.tx}"
            raise MismatchError(cause, "Give each antenna's position.", take.folder)
        along = (tx.mean(0) - rx.mean(0)) * [1, 1, 0]
        if not np.linalg.norm(along) > 0.5 or not np.linalg.norm(camera.forward) > 0:
            cause = "its link is shorter than 0.5 m, or its camera looks nowhere"
            raise EchoformError(cause, "Give positions in metres, with Z up.", take.folder)
        along /= np.linalg.norm(along)
        axes = np.array([np.cross(along, [0, 0, 1]), along, [0, 0, 1]]).T
        rx, tx, position = ((points - rx.mean(0)) @ axes for points in (rx, tx, camera.position))
        forward = camera.forward @ axes / np.linalg.norm(camera.forward)
        return cls(rx, tx, position, forward, np.radians(camera.field_of_view_degrees))

    def mirrored(self) -> Layout:
        """Left for right, with the antennas in reverse order."""
        points = self.rx[::-1], self.tx[::-1], self.camera, self.forward
        rx, tx, camera, forward = (each * [-1, 1, 1] for each in points)
        return Layout(rx, tx, camera, forward, self.field_of_view)

    def measures(self) -> dict[str, tuple[np.ndarray, float]]:
        """Each with how far it may lie from the nearest that a model was trained on."""
        arrays = np.r_[self.rx, self.tx - self.tx.mean(0)]
        return {
            "the link's length or slope": (self.tx.mean(0)[1:], 0.5),
            "the camera's position": (self.camera, 0.2),
            "the camera's direction": (self.forward, 0.03),
            "the camera's field of view": (np.array([self.field_of_view]), 0.03),
            "the antennas' order or spacing": (arrays.ravel(), 0.01),
        }

    def vector(self) -> np.ndarray:
        return np.concatenate([values for values, _ in self.measures().values()], dtype=np.float32)

    def require_like(self, known: np.ndarray) -> None:
        """Refuse a layout outside the range of the vectors `known` [room, number]."""
        vector, start = self.vector(), 0
        outside = np.maximum(known.min(0) - vector, vector - known.max(0))
        for name, (values, tolerance) in self.measures().items():
            if not outside[start : start + len(values)].max() <= tolerance:
                remedy = "Set it up as in those rooms, or train on rooms like this one."
                raise MismatchError(f"{name} is unlike that in the model's training rooms", remedy)
            start += len(values)

    def _echoes(self, wavenumbers: np.ndarray, direct: np.ndarray) -> np.ndarray:
        """The expected covariance of the static channel over the direct path, flattened."""
        rng, length = np.random.default_rng(0), direct.mean()
        low, high = zip(_BESIDE, (-_BEYOND_ENDS, length + _BEYOND_ENDS), _HEIGHTS, strict=True)
        places = rng.uniform(low, high, (_ECHOES, 1, 1, 3))
        places[::2, ..., 0] *= -1
        paths = sum(np.linalg.norm(places - end, axis=-1) for end in (self.rx[:, None], self.tx))
        detours = rng.exponential(_DETOUR, (_ECHOES, 1, 1))
        paths = paths + detours * (rng.random(detours.shape) < 0.5)
        paths = np.concatenate([paths, direct + detours])[:, None]
        echoes = np.exp(-1j * wavenumbers * (paths - direct)) * length / paths
        echoes = echoes.reshape(len(echoes), -1)
        return echoes.T @ echoes.conj() / _ECHOES

    def correction(self, static: np.ndarray, radio: RadioKind) -> np.ndarray:
        """complex [subcarrier, rx, tx]: what turns the direct path of `static` into all ones.

        That takes out the chains' phases and the clock's offset, and makes every bearing one from
        the link. They are the likeliest ones, given that all else in `static` is echoes.
        """
        if not radio.carrier:
            remedy = "Convert the captures with `echoform convert --carrier`."
            raise EchoformError("a portable model needs to know the carrier", remedy)
        offsets = np.array(radio.subcarriers)[:, None, None] * radio.subcarrier_spacing
        wavenumbers = 2 * np.pi * (radio.carrier + offsets) / SPEED_OF_LIGHT
        direct = np.linalg.norm(self.rx[:, None] - self.tx, axis=-1)
        steered = np.exp(1j * wavenumbers * direct)
        covariance = self._echoes(wavenumbers, direct) + _DIRECT_POWER
        precision = np.linalg.inv(covariance + _NOISE_POWER * np.eye(static.size))

        # The unknowns: a phase for each antenna, and a slope across the band.
        band, rx, tx = np.indices(static.shape).reshape(3, -1)
        slope = (offsets.ravel() - offsets.mean())[band] / max(np.ptp(offsets), 1)
        design = np.column_stack([np.eye(radio.rx)[rx], np.eye(radio.tx)[tx], slope])
        seen = (static * steered).ravel()

        def surprise(phases: np.ndarray) -> tuple[float, np.ndarray]:
            turned = seen * np.exp(-1j * design @ phases)
            terms = (precision @ turned).conj() * turned
            return terms.real.sum(), 2 * terms.imag @ design

        # Start from the strongest path. It may be an echo, so try other bearings too.
        slopes = np.arange(-np.pi, np.pi, 0.2 / len(offsets)) * len(offsets)
        beams = (np.exp(-1j * np.outer(slopes, slope)) * seen).reshape(-1, *static.shape).sum(1)
        strongest = np.linalg.norm(beams, axis=(1, 2)).argmax()
        left, _, right = np.linalg.svd(beams[strongest])
        start = np.r_[np.angle(left[:, 0]), np.angle(right[0]), slopes[strongest]]
        steps = 2 * np.pi * np.arange(_BEARINGS_TRIED) / _BEARINGS_TRIED
        starts = (
            start + np.r_[a * np.arange(radio.rx), b * np.arange(radio.tx), earlier]
            for a, b, earlier in product(steps, steps, (0, 3))
        )
        fits = (minimize(surprise, start, jac=True, method="L-BFGS-B") for start in starts)
        turn = np.exp(-1j * design @ min(fits, key=lambda fit: fit.fun).x)
        turn *= np.exp(-1j * np.angle((precision @ (seen * turn)).sum()))
        return (steered * turn.reshape(static.shape)).astype(np.complex64)
