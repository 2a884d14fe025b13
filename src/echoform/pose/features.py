"""From packets to the network's input. Training and prediction both come through here.

Each packet is aligned to the static channel, which is then subtracted. What is left is reduced
to its principal components, put on the time grid, and passed through causal Doppler filters.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echoform.capture import WifiCapture
from echoform.dsp import align
from echoform.dsp.grid import Grid, longest_bridge, resample
from echoform.dsp.link import Link

FRAME_RATE = 20.0
COMPONENTS, _FEWEST_COMPONENTS = 28, 3
_ABOVE_NOISE = 1.03  # a component's spread over the most that noise alone would give
# Doppler shift in hertz and window in seconds. The first one keeps people who stand still.
DOPPLER_BANDS = ((0.0, 0.1), (1.2, 0.8), (3.5, 0.35), (8.0, 0.2), (17.0, 0.12), (32.0, 0.1))


def frame_count(end: float) -> int:
    return max(int(end * FRAME_RATE + 1e-6), 0) + 1


def frame_times(link: Link, count: int | None = None) -> np.ndarray:
    """Up to the last packet, unless `count` is given."""
    return np.arange(count or frame_count(link.capture.time[-1])) / FRAME_RATE


def doppler_filters(rate: float) -> np.ndarray:
    """complex [look, sample], oldest sample first: each band below Nyquist, in both directions."""
    filters = []
    age = np.arange(max(round(max(window for _, window in DOPPLER_BANDS) * rate), 2))[::-1] / rate
    for shift, window in DOPPLER_BANDS:
        if shift >= rate / 2:
            break
        # Steep towards the present and gentle towards the past, for little delay.
        share = np.minimum((age + 0.5 / rate) / max(window, 1 / rate), 1)
        taper = np.sqrt(share) * (1 - share)
        for signed in (shift, -shift) if shift else (0,):
            tone = np.exp(2j * np.pi * signed * age)
            # Blind to whatever is constant, such as the antennas' drift between takes.
            tone -= np.average(tone, weights=taper) if shift else 0
            filters.append(taper * tone / taper.sum())
    return np.array(filters, np.complex64)


def principal_components(residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of complex [packet, value]: a basis that brings each to unit power, and their spreads."""
    covariance = residual.conj().T @ residual.astype(complex) / len(residual)
    power, axes = (part[..., : -len(residual) - 1 : -1] for part in np.linalg.eigh(covariance))
    spread = np.sqrt(power.clip(0))
    return (axes / np.maximum(spread, 1e-3 * spread[0] + 1e-9)).astype(np.complex64), spread


@dataclass(frozen=True)
class Frames:
    """Frame k stands at k / FRAME_RATE seconds and uses no later packet."""

    looks: np.ndarray  # float32 [frame, look, 2 * component]: real and imaginary, interleaved
    covered: np.ndarray  # bool [frame]: false in a gap


@dataclass(frozen=True)
class FrontEnd:
    subcarriers: np.ndarray
    quarter_turns: bool
    rate: float
    references: np.ndarray  # complex [room, subcarrier, rx, tx]: the static channels
    basis: np.ndarray  # complex [subcarrier * rx * tx, component]
    filters: np.ndarray  # complex [look, sample]

    @classmethod
    def fit(
        cls, references: np.ndarray, samples: Sequence[tuple[WifiCapture, int]], rate: float
    ) -> FrontEnd:
        """Find the components in `samples`: packets, each with the number of its room."""
        first = samples[0][0]
        settings = first.subcarriers, first.radio.quarter_turn_jumps
        residual = np.concatenate(
            [
                align.align(capture.csi, references[room], *settings) - references[room]
                for capture, room in samples
            ]
        ).reshape(-1, references[0].size)
        basis, spread = principal_components(residual)
        count = COMPONENTS
        if references.shape[2:] == (1, 1):  # it has only a few, which noise would drown
            packets, values = residual.shape
            noise = np.median(spread) * (1 + np.sqrt(values / packets))  # Marchenko and Pastur
            count = np.clip(np.sum(spread > _ABOVE_NOISE * noise), _FEWEST_COMPONENTS, COMPONENTS)
        return cls(*settings, rate, references, basis[:, :count].copy(), doppler_filters(rate))

    def drift_directions(self) -> np.ndarray:
        """complex [room, antenna, component]: what a change of one antenna's gain adds."""
        rooms = []
        for reference in self.references:
            rx, tx = reference.shape[1:]
            masks = [np.eye(rx)[:, None, :, None], np.eye(tx)[:, None, None, :]]
            changes = np.concatenate([mask * reference for mask in masks]).reshape(rx + tx, -1)
            flat = reference.ravel()
            # Alignment takes out what all antennas have in common.
            changes -= np.outer(changes @ flat.conj() / flat.size, flat)
            rooms.append(changes @ self.basis)
        return np.array(rooms, np.complex64)

    def __call__(self, link: Link, room: int, count: int | None = None) -> Frames:
        time = link.capture.time
        grid = resample(time, self.components(link.capture.csi, room), self.rate)
        return self.frames(grid, time, frame_times(link, count))

    def components(self, csi: np.ndarray, room: int) -> np.ndarray:
        """complex [packet, component]"""
        reference = self.references[room]
        aligned = align.align(csi, reference, self.subcarriers, self.quarter_turns)
        return aligned.reshape(len(aligned), -1) @ self.basis - reference.ravel() @ self.basis

    def frames(self, grid: Grid, packet_times: np.ndarray, times: np.ndarray) -> Frames:
        """The frames at `times`, from components on a grid that reaches back far enough."""
        newest = packet_times[np.maximum(packet_times.searchsorted(times + 1e-9, "right") - 1, 0)]
        covered = (newest <= times + 1e-9) & (times - newest <= longest_bridge(self.rate))
        # Later samples of the grid lean on a packet that has not come yet.
        last = ((newest - grid.start) * self.rate + 1e-6).astype(int).clip(0, len(grid.values) - 1)
        covered &= grid.covered[last]

        # Before the start and after a gap, the filters see the first new sample held, not a step.
        run_start = np.maximum.accumulate(
            np.where(grid.covered, 0, np.arange(len(grid.values)) + 1)
        )
        taps = self.filters.shape[1]
        looks = np.zeros((len(times), len(self.filters), self.basis.shape[1]), np.complex64)
        window = sliding_window_view(np.arange(1 - taps, len(grid.values)), taps)
        for frames in np.array_split(np.flatnonzero(covered), len(times) * taps // 20000 + 1):
            samples = np.maximum(window[last[frames]], run_start[last[frames], None])
            looks[frames] = self.filters @ grid.values[samples]
        return Frames(looks.view(np.float32), covered)
