"""A data set as a network sees it."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from echoform.capture import WifiCapture
from echoform.dsp.align import static_channel
from echoform.dsp.link import Link
from echoform.errors import EchoformError, MismatchError
from echoform.learn.marks import Register, event_hashes, marks_of
from echoform.learn.model_file import Card
from echoform.learn.on_disk import on_disk
from echoform.learn.splits import split_takes
from echoform.learn.takes import Take, blaming, find_takes
from echoform.parallel import map_on_cores
from echoform.pose.examples import (
    Recording,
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
_ROOMS_SAMPLED_IN_FULL = 4
_SAMPLED_PEOPLE = 20_000


@dataclass(frozen=True)
class Example:
    take: Take
    room: int
    hashes: np.ndarray  # of each packet
    simulated: bool
    where: Whereabouts
    left_out: Counter[str]
    frames: Frames  # in half precision
    labels: Labels  # those with a signal, without their dense part and pictures
    has_pictures: bool

    @property
    def people(self) -> People:
        return self.labels.people[~self.labels.crowd]

    @property
    def usable(self) -> np.ndarray:
        """The labelled frames without a crowd."""
        crowded = self.labels.people.frame[self.labels.crowd]
        return np.setdiff1d(np.arange(len(self.labels.time)), crowded)

    @property
    def marks(self) -> list[str]:
        return marks_of(self.hashes, self.take.info.event)

    def reopened_labels(self) -> Labels:
        """`labels` with their dense part and pictures, which are too large to keep."""
        if not (path := self.take.labels_path):
            return self.labels
        labels = open_labels(path)
        return labels.only(np.flatnonzero(np.isin(labels.time, self.labels.time)))


@dataclass(frozen=True)
class Survey:
    """What has to be known of a data set before its takes can be turned into input."""

    data: Path
    takes: list[Take]
    kept: list[int]  # the takes to train on
    held: list[int]  # and to validate on
    first: Take  # with people
    radio: RadioKind
    picture: tuple[int, int]

    @classmethod
    def of(cls, data: Path, seed: int) -> "Survey":
        takes = find_takes(data)
        is_empty = [_is_empty(take) for take in takes]
        with blaming(data):
            kept, held = split_takes(
                takes, is_empty, _VALIDATION_SHARE, _MOST_VALIDATION_TAKES, seed
            )
        first = Recording.read(takes[is_empty.index(False)])
        radio, picture = RadioKind.of(first.link), first.labels((0, 0)).size
        return cls(data, takes, kept, held, first.take, radio, picture)

    @cached_property
    def rooms(self) -> dict[str | None, list[Take]]:
        """The takes to train on in each."""
        rooms: dict[str | None, list[Take]] = {take.info.room: [] for take in self.takes}
        for index in self.kept:
            rooms[self.takes[index].info.room].append(self.takes[index])
        return rooms

    def read(self, take: Take) -> Recording:
        recording = Recording.read(take)
        with blaming(take.capture_path):
            owner = f"take {self.first.folder.name}"
            self.radio.require(recording.link, owner, "Train on one radio at a time.")
        return recording

    def _sample(self, takes: list[Take], packets: int) -> list[WifiCapture]:
        takes = takes[:: len(takes) // _TAKES_A_ROOM + 1]
        captures = (self.read(take).link.capture for take in takes)
        return [c.take(np.arange(0, len(c), len(c) * len(takes) // packets + 1)) for c in captures]

    def static_channels(self) -> tuple[np.ndarray, list[tuple[WifiCapture, int]]]:
        """Each room's, and a sample of packets with the number of their room.

        It is the empty room's where that was recorded, else the takes' mean.
        """
        references, samples = [], []
        for room, takes in enumerate(self.rooms.values()):
            some = self._sample(takes, _PACKETS_A_ROOM)
            calm = self._sample([take for take in takes if take.info.empty], _PACKETS_A_ROOM)
            csi = np.concatenate([capture.csi for capture in calm or some])
            references.append(
                static_channel(csi, np.array(self.radio.subcarriers), self.radio.quarter_turn_jumps)
            )
            stride = len(self.rooms) // _ROOMS_SAMPLED_IN_FULL + 1
            samples += [(c.take(np.arange(0, len(c), stride)), room) for c in some]
        return np.array(references), samples


@dataclass(frozen=True)
class TrainingSet:
    radio: RadioKind
    picture: tuple[int, int]
    training: list[Example]
    validation: list[Example]

    @classmethod
    def load(
        cls,
        survey: Survey,
        front_end: FrontEnd,
        input_of: Callable[[Link, int], Frames],
        split: Split,
        scratch: Path,
        on_take: Callable[[int], None],
    ) -> "TrainingSet":
        """`input_of` gets a take's packets and the number of its room. The arrays stay on disk,
        in `scratch`. `on_take` is called for each take read, with the number of takes.
        """
        rooms = list(survey.rooms)

        def example(take: Take) -> Example:
            recording, room = survey.read(take), rooms.index(take.info.room)
            with blaming(take.capture_path):
                frames = input_of(recording.link, room)
            labels, left_out = recording.with_signal(recording.labels(survey.picture), frames)
            if split == "frames":
                labels = labels.only(np.flatnonzero(~held_out_frames(labels, recording.hashes)))
            return Example(
                take,
                room,
                recording.hashes,
                recording.link.capture.simulated,
                Whereabouts.of(recording.link, front_end),
                left_out,
                replace(frames, looks=frames.looks.astype(np.float16)),
                replace(labels, dense=None, picture=None),
                labels.picture is not None,
            )

        def each_example() -> Iterator[Example]:
            for loaded in map_on_cores(example, survey.takes):
                yield loaded
                on_take(len(survey.takes))

        examples = on_disk(each_example(), scratch)
        _refuse_copies(examples)
        training = examples if split == "frames" else [examples[i] for i in survey.kept]
        return cls(survey.radio, survey.picture, training, [examples[i] for i in survey.held])

    def after(self, earlier: Card) -> "TrainingSet":
        """Takes that an earlier model was trained on cannot check one that learns from it."""
        register, seen, fresh = Register(earlier.training_takes), list[Example](), list[Example]()
        for example in self.validation:
            hashes = np.r_[example.hashes, event_hashes(example.take.info.event)]
            (seen if register.find(hashes) else fresh).append(example)
        if not any(len(example.people) for example in fresh):
            raise MismatchError(
                "it was trained on the takes that would be held out to check the new model",
                "Add new takes, or give the --seed that it was trained with.",
            )
        return replace(self, training=self.training + seen, validation=fresh)

    def require_keypoints(self, remedy: str) -> None:
        if not any(example.people.keypoints[..., 2].any() for example in self.training):
            raise EchoformError("no training label has keypoints", remedy)

    def sample_of_people(self) -> People:
        stride = sum(len(e.people) for e in self.training) // _SAMPLED_PEOPLE + 1
        return People.join(
            [
                e.people[::stride].scaled(*scale_between(e.labels.size, self.picture, e.take))
                for e in self.training
            ]
        )

    def validation_stride(self, frames: int) -> int:
        return sum(len(e.labels.time) for e in self.validation) // frames + 1

    def validation_sample(self, stride: int) -> list[tuple[Example, Labels]]:
        """Some frames of each validation take, with their dense labels decoded."""
        sample = []
        for example in self.validation:
            frames = np.arange(0, len(example.labels.time), stride)
            labels = example.reopened_labels().only(frames)
            if labels.dense:
                decoded = list(map(labels.dense, range(len(frames))))
                labels = replace(labels, dense=decoded.__getitem__)
            sample.append((example, labels))
        return sample

    def identity(self, *settings: object) -> str:
        """Changes with anything that a checkpoint's weights depend on."""
        digest = hashlib.sha256(repr(settings).encode())
        for example in self.training + self.validation:
            labels = example.labels
            for array in (example.hashes, [example.room], labels.time, *example.people.columns()):
                digest.update(np.asarray(array).tobytes())
        return digest.hexdigest()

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


def _is_empty(take: Take) -> bool:
    path = take.labels_path
    return take.info.empty or bool(path and open_labels(path).crowd.all())


def _refuse_copies(examples: list[Example]) -> None:
    register = Register([marks_of(example.hashes) for example in examples])
    for index, example in enumerate(examples):
        if others := register.find(example.hashes) - {index}:
            raise EchoformError(
                f"it has packets of the same capture as {examples[min(others)].take.folder}",
                "Remove one: a copy would let the model be validated on what it was trained on.",
                example.take.folder,
            )
