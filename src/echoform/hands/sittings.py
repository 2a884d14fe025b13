"""Whether a model could tell the classes apart by when they were recorded."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from echoform.capture import Capture
from echoform.hands.recordings import Recording

_DANGER = (
    "so a model can learn the sitting instead of the shape, and its scores may be too high. "
    "Go through all classes in turn, several times, and move the board in between."
)


@dataclass(frozen=True)
class Sitting:
    subject: str | None = None
    visit: str | None = None
    started: float | None = None  # Unix time

    @classmethod
    def of(cls, recording: Recording, capture: Capture) -> "Sitting":
        return cls(recording.info.subject, recording.info.visit, recording.started(capture))


def sitting_notes(labels: Sequence[str], sittings: Sequence[Sitting], is_real: bool) -> list[str]:
    classes, named = set(labels), [(sitting.subject, sitting.visit) for sitting in sittings]
    if len(classes) < 2:
        return []
    is_confounded = len(set(zip(named, labels, strict=True))) == len(set(named))
    is_timed = all(sitting.started is not None for sitting in sittings)
    if is_timed:
        in_order = sorted(zip((s.started for s in sittings), labels, strict=True))
        is_confounded |= len(list(groupby(label for _, label in in_order))) == len(classes)
    if is_confounded:
        return [f"Warning: each class was recorded in its own sitting, {_DANGER}"]
    if is_real and not is_timed and not all(sitting.visit for sitting in sittings):
        return [
            "The takes do not tell when they were recorded (`visit` in take.toml). "
            f"Each class may have had its own sitting, {_DANGER}"
        ]
    return []
