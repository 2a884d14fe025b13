"""Which of a model's static channels a capture has at each moment, if any."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import minimum_filter1d

from echoform.capture import WifiCapture
from echoform.dsp.align import align, distances, unexplained
from echoform.dsp.link import Link
from echoform.pose.features import FrontEnd, frame_times
from echoform.pose.radio import RadioKind

SAMPLE_SECONDS, SAMPLES_REMEMBERED = 0.2, 15
LONG_SECONDS = 5.0  # in which people can be expected to step off the link
FAR = 0.35  # 59 other simulated rooms were 0.38 or more off
# People who block the link can be farther off than that, but along the two strongest components.
# Without those, five people left at most 0.11 and the other rooms at least 0.17.
_SHADOWS, _WEIGHT_OF_THE_REST = 2, 2.5
_BLOCKS, _PACKETS_A_BLOCK = 30, 12


@dataclass(frozen=True)
class Whereabouts:
    """Distances are shares of the power that a static channel leaves unexplained."""

    room: np.ndarray  # int [frame]: the nearest static channel in the last three seconds
    distance: np.ndarray  # [frame]: from it, at the calmest moment of that time
    calm: float  # the distance in the calmest tenth of the whole capture
    is_long: bool

    @classmethod
    def of(cls, link: Link, front_end: FrontEnd, frames: int) -> Whereabouts:
        capture = link.capture
        rows = np.unique(capture.time // SAMPLE_SECONDS, return_index=True)[1]
        apart, nearest = distances_from_rooms(capture.csi[rows], front_end)
        past = minimum_filter1d(
            apart, SAMPLES_REMEMBERED, mode="nearest", origin=SAMPLES_REMEMBERED // 2
        )
        latest = capture.time[rows].searchsorted(frame_times(link, frames) + 1e-9, "right") - 1
        past = past[:, latest.clip(0)]
        is_long = len(rows) * SAMPLE_SECONDS >= LONG_SECONDS
        return cls(past.argmin(0), past.min(0), float(np.quantile(nearest, 0.1)), is_long)

    def strange(self, limit: float) -> np.ndarray:
        """bool [frame]: the static channel is not one that the model knows."""
        return (self.distance > max(limit, FAR)) | (self.is_long and self.calm > limit)


def distances_from_rooms(csi: np.ndarray, front_end: FrontEnd) -> tuple[np.ndarray, np.ndarray]:
    """[room, packet] with people's shadows excused, and [packet] from the nearest room without."""
    # With one antenna at an end, those components are also most of what tells rooms apart.
    shadows = front_end.basis[:, : _SHADOWS * (min(csi.shape[2:]) > 1)].conj().T
    settings = front_end.subcarriers, front_end.quarter_turns
    left = np.array([unexplained(csi, room, *settings, shadows) for room in front_end.references])
    whole, rest = left[..., 0], left[..., -1]
    return np.minimum(whole, _WEIGHT_OF_THE_REST * rest), whole.min(0)


def calm_distance(capture: WifiCapture, references: np.ndarray, quarter_turns: bool) -> float:
    """From the nearest of `references`, in the calmest tenth of the capture.

    Packets are averaged first, because one antenna's static channels differ by little more than
    a packet's noise.
    """
    size = min(_PACKETS_A_BLOCK, len(capture))
    starts = np.linspace(0, len(capture) - size, min(_BLOCKS, len(capture) // size)).astype(int)
    csi = capture.csi[(starts[:, None] + np.arange(size)).ravel()]
    settings = capture.subcarriers, quarter_turns
    means = align(csi, references[0], *settings).reshape(-1, size, *csi.shape[1:]).mean(1)
    apart = np.min([distances(means, reference, *settings) for reference in references], 0)
    return max(float(np.quantile(apart, 0.1)), 1e-6)


def limit_around(takes: Sequence[Whereabouts], radio: RadioKind) -> float:
    """The distance that a long capture may keep, given those of the training takes."""
    usual = float(np.quantile([take.calm for take in takes], 0.99))
    # Without phases between antennas, other rooms lie much nearer. The limit cannot be tighter:
    # someone moving beside a real ESP32 link often keeps it 0.01 off.
    return 1.5 * usual + 0.1 if radio.rx * radio.tx > 1 else 3 * usual + 0.01
