"""What models and imported results have in common."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from echoform.pose.labelling.video import Video
from echoform.pose.labels import People


@dataclass(frozen=True)
class Labeller:
    kind: str
    path: Path
    chart: str | None  # of its IUV maps, if it has any
    has_keypoints: bool
    people: Callable[[Video, np.ndarray], Iterator[People]]  # for each of these frames
    frames: Callable[[Video], np.ndarray] = lambda video: np.arange(len(video.time))  # it can do
    simulated: bool = False  # it has seen only the simulator's pictures
    name: str | None = None  # of the model behind imported results

    def record(self) -> dict[str, Any]:
        """What the labels say of it."""
        with self.path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        known = {"kind": self.kind, "name": self.name, "file": self.path.name, "sha256": digest}
        known |= {"uv_chart": self.chart}
        return {k: v for k, v in known.items() if v} | {"trained_on_simulation": self.simulated}
