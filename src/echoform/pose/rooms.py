"""Which of a model's static channels a capture has at each moment, if any."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import minimum_filter1d

from echoform.dsp.align import distances
from echoform.dsp.link import Link
from echoform.pose.features import FrontEnd, frame_times

_SAMPLE_SECONDS, _SAMPLES_REMEMBERED = 0.2, 15
_LONG_SECONDS = 5.0  # in which people can be expected to step off the link
# People on the link seldom add this much for long; 59 other simulated rooms were 0.41 or more off.
FAR = 0.35


@dataclass(frozen=True)
class Whereabouts:
    """Distances are shares of the power that a static channel leaves unexplained."""

    room: np.ndarray  # int [frame]: the nearest static channel in the last three seconds
    distance: np.ndarray  # [frame]: from it, at the calmest moment of that time
    calm: float  # the distance in the calmest tenth of the whole capture
    is_long: bool

    @classmethod
    def of(cls, link: Link, front_end: FrontEnd) -> "Whereabouts":
        capture = link.capture
        rows = np.unique(capture.time // _SAMPLE_SECONDS, return_index=True)[1]
        settings = front_end.subcarriers, front_end.quarter_turns
        apart = np.array([distances(capture.csi[rows], r, *settings) for r in front_end.references])
        past = minimum_filter1d(
            apart, _SAMPLES_REMEMBERED, mode="nearest", origin=_SAMPLES_REMEMBERED // 2
        )
        latest = capture.time[rows].searchsorted(frame_times(link) + 1e-9, "right") - 1
        past = past[:, latest.clip(0)]
        is_long = len(rows) * _SAMPLE_SECONDS >= _LONG_SECONDS
        return cls(past.argmin(0), past.min(0), float(np.quantile(apart.min(0), 0.1)), is_long)

    def strange(self, limit: float) -> np.ndarray:
        """bool [frame]: the static channel is not one that the model knows."""
        return (self.distance > max(limit, FAR)) | (self.is_long and self.calm > limit)


def limit_around(takes: Sequence[Whereabouts]) -> float:
    """The distance that a long capture may keep, given those of the training takes."""
    return 1.5 * float(np.quantile([take.calm for take in takes], 0.99)) + 0.1
