"""A data set in memory as the network sees it, and endless batches from it."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from echoform.capture import WifiCapture
from echoform.dsp.align import static_channel
from echoform.errors import EchoformError
from echoform.learn.marks import Register, marks_of
from echoform.learn.splits import split_takes
from echoform.learn.takes import Take, blaming, find_takes
from echoform.parallel import map_on_cores
from echoform.pose.average_precision import padded
from echoform.pose.detect import STREAMS
from echoform.pose.examples import (
    Recording,
    frame_numbers,
    held_out_frames,
    open_labels,
    scale_between,
)
from echoform.pose.features import Frames, FrontEnd
from echoform.pose.labels import Labels, People
from echoform.pose.model import Split
from echoform.pose.radio import RadioKind
from echoform.pose.rooms import FAR, Whereabouts

_VALIDATION_SHARE, _MOST_VALIDATION_TAKES = 0.15, 40
_TAKES_A_ROOM, _PACKETS_A_ROOM = 150, 15_000  # for the static channel and the components
_DRIFT = np.array([0.035, 0.052])  # an antenna's gain and phase between takes: 0.3 dB, 3 degrees
_SUMMED = 0.35  # the share of runs that add up takes of one person each


@dataclass(frozen=True)
class Example:
    take: Take
    room: int
    hashes: np.ndarray  # of each packet
    simulated: bool
    where: Whereabouts
    left_out: Counter[str]
    frames: Frames  # in half precision
    labels: Labels  # those with a signal, without their dense part

    @property
    def people(self) -> People:
        return self.labels.people[~self.labels.crowd]

    @property
    def marks(self) -> list[str]:
        return marks_of(self.hashes, self.take.info.event)

    def targets(self, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Boxes and keypoints [frame, person, 55], and which frames have a label."""
        label_of = np.full(len(self.frames.covered), -1)
        usable = np.setdiff1d(
            np.arange(len(self.labels.time)), self.labels.people.frame[self.labels.crowd]
        )
        label_of[frame_numbers(self.labels)[usable]] = usable
        people = self.labels.people.rearranged(label_of)
        people = people.scaled(*scale_between(self.labels.size, size, self.take))
        rows = np.hstack([people.boxes, people.keypoints.reshape(-1, 51)]).astype(np.float32)
        return padded(people.frame, rows, len(label_of)), label_of >= 0


@dataclass(frozen=True)
class TrainingSet:
    radio: RadioKind
    front_end: FrontEnd
    picture: tuple[int, int]
    training: list[Example]
    validation: list[Example]

    @classmethod
    def load(
        cls, data: Path, split: Split, seed: int, on_take: Callable[[int], None]
    ) -> "TrainingSet":
        """`on_take` is called for each take that has been read, with the number of takes."""
        takes = find_takes(data)
        is_empty = [_is_empty(take) for take in takes]
        with blaming(data):
            kept, held = split_takes(
                takes, is_empty, _VALIDATION_SHARE, _MOST_VALIDATION_TAKES, seed
            )
        first = Recording.read(takes[is_empty.index(False)])
        radio, picture = RadioKind.of(first.link), first.labels((0, 0)).size
        read = partial(_read, radio=radio, first=first.take)
        rooms = list(dict.fromkeys(take.info.room for take in takes))
        members = [[takes[i] for i in kept if takes[i].info.room == room] for room in rooms]
        front_end = _fit_front_end(members, read, radio)

        def example(take: Take) -> Example:
            recording, room = read(take), rooms.index(take.info.room)
            with blaming(take.capture_path):
                frames = front_end(recording.link, room)
            labels, left_out = recording.with_signal(recording.labels(picture), frames)
            return Example(
                take,
                room,
                recording.hashes,
                recording.link.capture.simulated,
                Whereabouts.of(recording.link, front_end),
                left_out,
                replace(frames, looks=frames.looks.astype(np.float16)),
                replace(labels, dense=None),
            )

        examples = []
        for loaded in map_on_cores(example, takes):
            examples.append(loaded)
            on_take(len(takes))
        _refuse_copies(examples)
        if split == "frames":
            examples = [_without_test_frames(example) for example in examples]
            kept = list(range(len(examples)))
        training, validation = ([examples[i] for i in chosen] for chosen in (kept, held))
        if not any(example.people.keypoints[..., 2].any() for example in training):
            raise EchoformError("no training label has keypoints", "Label COCO's 17.", data)
        return cls(radio, front_end, picture, training, validation)

    def notes(self) -> Iterator[str]:
        """What a user should check about the takes."""
        examples = list({e.take.folder: e for e in self.training + self.validation}.values())
        for reason, count in sum((e.left_out for e in examples), Counter[str]()).items():
            yield f"Left out of training: {reason} ({count:,})."
        if far := [e.take.folder for e in examples if e.where.is_long and e.where.calm > FAR / 2]:
            yield (
                f"Takes that are far from their room's static channel: {len(far)}, such as "
                f"{far[0]}. If an antenna was moved or restarted, name each set-up with `room` "
                "in take.toml."
            )
        occupied = {e.take.info.room for e in examples if len(e.people)}
        for room in {e.take.info.room for e in examples} - occupied:
            yield f"Nobody is in the takes of room {room!r}. Check `room` in their take.toml."

    def runs(
        self, steps: int, rng: np.random.Generator
    ) -> Callable[[], Iterator[tuple[np.ndarray, ...]]]:
        """A maker of endless streams. Each item is the next `steps` of looks, targets and
        labelled frames, and whether it continues the item before.

        Scattering is close to linear, so the sum of several people's takes is a take of them all.
        """
        takes = [(e.frames.looks, *e.targets(self.picture), e.room) for e in self.training]
        lengths = np.array([labelled.sum() for _, _, labelled, _ in takes])
        odds = np.cumsum(lengths) / lengths.sum()
        most = max(targets.shape[1] for _, targets, _, _ in takes)
        alone = [
            [take for take in takes if take[3] == room and take[1].shape[1] == 1 and take[1].any()]
            for room in range(len(self.front_end.references))
        ]
        drifts, span = self.front_end.drift_directions(), STREAMS * steps

        def stream() -> Iterator[tuple[np.ndarray, ...]]:
            while True:
                chosen = [takes[odds.searchsorted(rng.random())]]
                room = chosen[0][3]
                if most > 1 and len(alone[room]) > 2 and rng.random() < _SUMMED:
                    picks = rng.choice(len(alone[room]), rng.integers(2, min(most, 3) + 1), False)
                    chosen = [alone[room][pick] for pick in picks]
                pieces = min(
                    int(rng.integers(3, 13)), max(min(len(t[0]) for t in chosen) // span, 1)
                )
                starts = [rng.integers(max(len(t[0]) - pieces * span, 0) + STREAMS) for t in chosen]
                gains = rng.normal(0, _DRIFT, (drifts.shape[1], 2)) @ [1, 1j]
                drift = (gains @ drifts[room]).astype(np.complex64).view(np.float32)
                for piece in range(pieces):
                    looks = np.zeros(
                        (3 if most > 1 else 1, steps, *chosen[0][0].shape[1:]), np.float16
                    )
                    targets, labelled = (
                        np.zeros((steps, most, 55), np.float32),
                        np.ones(steps, bool),
                    )
                    for slot, (take, start) in enumerate(zip(chosen, starts, strict=True)):
                        now = slice(start + piece * span, start + (piece + 1) * span, STREAMS)
                        count, people = take[1][now].shape[:2]
                        looks[slot, :count] = take[0][now]
                        targets[:count, slot : slot + people] = take[1][now]
                        labelled[:count] &= take[2][now]
                        labelled[count:] = False
                    targets[~labelled] = 0
                    yield looks, drift, targets, labelled, np.array(piece > 0)

        return stream


def _is_empty(take: Take) -> bool:
    path = take.labels_path
    return take.info.empty or bool(path and open_labels(path).crowd.all())


def _read(take: Take, radio: RadioKind, first: Take) -> Recording:
    recording = Recording.read(take)
    with blaming(take.capture_path):
        radio.require(recording.link, f"take {first.folder.name}", "Train on one radio at a time.")
    return recording


def _fit_front_end(
    rooms: list[list[Take]], read: Callable[[Take], Recording], radio: RadioKind
) -> FrontEnd:
    """The static channel is the empty room's where that was recorded, else the takes' mean."""

    def sample(takes: list[Take]) -> list[WifiCapture]:
        takes = takes[:: len(takes) // _TAKES_A_ROOM + 1]
        captures = (read(take).link.capture for take in takes)
        return [
            c.take(np.arange(0, len(c), len(c) * len(takes) // _PACKETS_A_ROOM + 1))
            for c in captures
        ]

    references, samples = [], []
    for room, takes in enumerate(rooms):
        everything = sample(takes)
        calm = sample([take for take in takes if take.info.empty]) or everything
        csi = np.concatenate([capture.csi for capture in calm])
        references.append(
            static_channel(csi, np.array(radio.subcarriers), radio.quarter_turn_jumps)
        )
        samples += [(capture, room) for capture in everything]
    return FrontEnd.fit(np.array(references), samples, radio.rate)


def _refuse_copies(examples: list[Example]) -> None:
    register = Register([marks_of(example.hashes) for example in examples])
    for index, example in enumerate(examples):
        if others := register.find(example.hashes) - {index}:
            raise EchoformError(
                f"it has packets of the same capture as {examples[min(others)].take.folder}",
                "Remove one: a copy would let the model be validated on what it was trained on.",
                example.take.folder,
            )


def _without_test_frames(example: Example) -> Example:
    kept = np.flatnonzero(~held_out_frames(example.labels, example.hashes))
    return replace(example, labels=example.labels.only(kept))
