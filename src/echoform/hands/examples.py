"""Recordings as a network learns from them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from echoform.capture import FmcwCapture
from echoform.dsp.fmcw import require_signal
from echoform.errors import EchoformError, MismatchError, blaming
from echoform.hands.classes import NO_HAND
from echoform.hands.inputs import Arch, FrontEnd, Samples, joined
from echoform.hands.paper.size import PaperSize
from echoform.hands.radio import HandRadio
from echoform.hands.recordings import Recording
from echoform.hands.sittings import Sitting
from echoform.learn.marks import as_marks, event_hashes, marks_of, row_hashes

_HOPS_A_WINDOW = 3
_BEHIND = 0.13  # m
_SHORT_SHARE = 0.4  # of the windows are also learnt with fewer frames


def frame_hashes(capture: FmcwCapture) -> np.ndarray:
    """A frame's first chirp is enough to know it again."""
    return row_hashes(replace(capture, adc=capture.adc[:, :, :1]))


def person_mark(subject: str) -> str:
    return as_marks(event_hashes(f"person {subject.casefold()}"))[0]


def scenes_in(frames: int, window: int) -> list[slice]:
    """The stretches of a take that each get one scored answer."""
    return [slice(at, at + window) for at in range(0, max(frames - window, 0) + 1, window)]


@dataclass(frozen=True)
class Example:
    label: str
    sitting: Sitting
    marks: list[str]  # see `echoform.learn.marks`
    simulated: bool
    samples: Samples
    found: np.ndarray  # bool [sample]: there may be a hand
    steady: np.ndarray  # bool [sample]: it is there in all frames
    taught: np.ndarray  # bool [sample]: it shows what the label says
    scored: np.ndarray  # the samples that `evaluate` would answer for

    @classmethod
    def of(
        cls,
        capture: FmcwCapture,
        label: str,
        sitting: Sitting,
        front_end: FrontEnd,
    ) -> Example:
        front_end.require_length(len(capture))
        window, hashes = front_end.radio.window_frames, frame_hashes(capture)
        frames, scenes = front_end.frames(capture), scenes_in(len(capture), window)
        if front_end.size:
            samples = front_end.samples(frames)[0]
            found = steady = taught = np.ones(len(frames), bool)
            scored = np.minimum([scene.stop for scene in scenes], len(frames)) - 1
        else:
            rng = np.random.default_rng(hashes[0])
            hop = max(window // _HOPS_A_WINDOW, 1)
            between = [at for at in range(0, len(frames) - window + 1, hop) if at % window]
            windows = [*scenes, *(slice(at, at + window) for at in between)]
            windows += [
                slice(whole.start, whole.start + int(window ** rng.random()))
                for whole in windows
                if rng.random() < _SHORT_SHARE
            ]
            whole = len(scenes) + len(between)
            parts, looks = zip(*(front_end.samples(frames[w]) for w in windows), strict=True)
            samples, scored = joined(list(parts)), np.arange(len(scenes))
            found, steady, distance = np.array([(k.found, k.steady, k.distance) for k in looks]).T
            found, steady = found > 0, steady > 0
            # Before the hand is up and after it is down, the nearest echo is the body's.
            nearest = distance[:whole][(found & steady)[:whole]].min(initial=np.inf)
            taught = (found & steady & (distance < nearest + _BEHIND)) | (label == NO_HAND)
        stored = tuple(array.astype(np.float16) for array in samples)
        marks = marks_of(hashes, sitting.event)
        return cls(label, sitting, marks, capture.simulated, stored, found, steady, taught, scored)


@dataclass(frozen=True)
class ExampleSet:
    front_end: FrontEnd
    examples: list[Example]

    @classmethod
    def read(
        cls,
        recordings: Sequence[Recording],
        arch: Arch,
        size: PaperSize | None,
        on_take: Callable[[int], None] = lambda takes: None,
    ) -> ExampleSet:
        with blaming(recordings[0].path):
            front_end = FrontEnd(arch, HandRadio.of(recordings[0].read()), size)
        examples = []
        for recording, capture in distinct_captures(recordings):
            with blaming(recording.path):
                whose, remedy = (
                    f"that of {recordings[0].path}",
                    "Record all with the same settings.",
                )
                front_end.radio.require(capture, whose, remedy)
                sitting = Sitting.of(recording, capture)
                examples.append(Example.of(capture, recording.label, sitting, front_end))
            on_take(len(recordings))
        return cls(front_end, examples)


def distinct_captures(recordings: Sequence[Recording]) -> Iterator[tuple[Recording, FmcwCapture]]:
    """Read each. A copy would be learnt in one half of a split and scored in the other."""
    owners: dict[int, Recording] = {}
    for recording in recordings:
        capture = recording.read()
        with blaming(recording.path):
            HandRadio.of(capture)
            assert isinstance(capture, FmcwCapture)
            if not len(capture):
                raise MismatchError("it has no frames", "Remove it.")
            require_signal(capture)
            for mark in frame_hashes(capture).tolist():
                if (owner := owners.setdefault(mark, recording)) is not recording:
                    raise EchoformError(f"it shares frames with {owner.path}", "Remove one.")
        yield recording, capture
