"""Whether a model could tell the classes apart by when they were recorded."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from echoform.capture import Capture
from echoform.hands.classes import NO_HAND
from echoform.hands.recordings import Recording

_DANGER = (
    "so a model can learn the sitting instead of the shape, and its scores may be too high. "
    "Go through all classes in turn, several times, and move the board in between."
)


@dataclass(frozen=True)
class Sitting:
    subject: str | None = None
    visit: str | None = None
    event: str | None = None
    started: float | None = None  # Unix time

    @classmethod
    def of(cls, recording: Recording, capture: Capture) -> Sitting:
        return cls(
            recording.info.subject,
            recording.info.visit,
            recording.info.event,
            recording.started(capture),
        )


def _mostly_in_one_run(labels: Sequence[str]) -> bool:
    longest = Counter[str]()
    for label, run in groupby(labels):
        longest[label] = max(longest[label], len(list(run)))
    return all(longest[label] > 0.7 * count for label, count in Counter(labels).items())


def sitting_notes(labels: Sequence[str], sittings: Sequence[Sitting], is_real: bool) -> list[str]:
    takes = list(zip(labels, sittings, strict=True))
    if len(set(labels) - {NO_HAND}) > 1:  # the empty room is often recorded in between
        takes = [(label, sitting) for label, sitting in takes if label != NO_HAND]
    if len({label for label, _ in takes}) < 2:
        return []
    named = {((s.subject, s.visit), label) for label, s in takes}
    is_confounded = len(named) == len({name for name, _ in named})
    if is_timed := all(sitting.started is not None for _, sitting in takes):
        in_order = sorted((sitting.started, label) for label, sitting in takes)
        is_confounded |= _mostly_in_one_run([label for _, label in in_order])
    if is_confounded:
        return [f"Warning: each class was recorded in its own sitting, {_DANGER}"]
    if is_real and not is_timed and not all(sitting.visit for sitting in sittings):
        return [
            "The takes do not tell when they were recorded (`visit` in take.toml). "
            f"Each class may have had its own sitting, {_DANGER}"
        ]
    return []
