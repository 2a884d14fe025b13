"""A data set as a network sees it."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from echoform.dsp.rig import Rig
from echoform.errors import EchoformError, MismatchError, blaming
from echoform.learn.marks import Register, event_hashes
from echoform.learn.model_file import Card
from echoform.learn.on_disk import on_disk
from echoform.learn.takes import Take
from echoform.parallel import map_on_cores
from echoform.pose.examples import (
    BriefLabels,
    Recording,
    held_out_frames,
    open_labels,
    scale_between,
)
from echoform.pose.features import Frames, frame_count
from echoform.pose.labels import Labels, People
from echoform.pose.matching import Roster
from echoform.pose.model import Split
from echoform.pose.nodes import Nodes
from echoform.pose.rooms import FAR, Whereabouts
from echoform.pose.survey import Survey

_SAMPLED_PEOPLE = 20_000
_LONGEST_SILENCE = 0.5  # of a training take, for which one of several receivers is left out

InputOf = Callable[[Rig, int], Frames]  # from a take's packets and the number of its room


@dataclass(frozen=True)
class Example:
    take: Take
    room: int
    hashes: np.ndarray  # of each packet
    marks: list[str]
    simulated: bool
    where: dict[str, Whereabouts]  # by receiver
    left_out: Counter[str]
    notes: tuple[str, ...]  # on its receivers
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

    def reopened_labels(self) -> Labels:
        """`labels` with their dense part and pictures, which are too large to keep."""
        if not (path := self.take.labels_path) or not (self.labels.chart or self.has_pictures):
            return self.labels
        labels = open_labels(path)
        return labels.only(np.flatnonzero(np.isin(labels.time, self.labels.time)))


Sample = list[tuple[Example, Labels]]  # some frames of each take


def _with_a_silence(recording: Recording) -> Rig:
    """So that the network learns to do without any one receiver."""
    rig, rng = recording.rig, np.random.default_rng(recording.hashes[-1])
    length = rng.uniform(0, _LONGEST_SILENCE) * rig.end
    start = rng.uniform(0, rig.end - length)
    return rig.without(list(rig.links)[rng.integers(len(rig.links))], start, start + length)


def _example(
    nodes: Nodes,
    input_of: InputOf,
    picture: tuple[int, int],
    split: Split,
    item: tuple[Take, BriefLabels | None, Roster, int, bool],
) -> Example:
    take, brief, roster, room, is_held_out = item
    recording = Recording.read(take, roster)
    rig = recording.rig
    can_spare_one = len(rig.links) == len(nodes) > 1 and not is_held_out
    with blaming(take.signal_path):
        frames = input_of(_with_a_silence(recording) if can_spare_one else rig, room)
    labels, left_out = recording.with_signal(recording.labels(picture, brief), frames)
    if split == "frames":
        labels = labels.only(np.flatnonzero(~held_out_frames(labels, recording.hashes)))
    where = {
        name: Whereabouts.of(link, nodes[name].front_end, frame_count(rig.end))
        for name, link in rig.links.items()
    }
    return Example(
        take,
        room,
        recording.hashes,
        recording.marks,
        rig.simulated,
        where,
        left_out,
        rig.notes,
        replace(frames, looks=frames.looks.astype(np.float16)),
        labels,
        bool(brief and brief.has_pictures),
    )


@dataclass(frozen=True)
class TrainingSet:
    nodes: Nodes
    picture: tuple[int, int]
    training: list[Example]
    validation: list[Example]

    @classmethod
    def load(
        cls,
        survey: Survey,
        nodes: Nodes,
        input_of: InputOf,
        split: Split,
        scratch: Path,
        on_take: Callable[[int], None],
    ) -> TrainingSet:
        """The arrays stay on disk, in `scratch`. `on_take` is called for each take read, with the
        number of takes.
        """
        rooms, held = list(survey.rooms), set(survey.held)
        items = [
            (take, brief, survey.rosters[take.info.room], rooms.index(take.info.room), n in held)
            for n, (take, brief) in enumerate(zip(survey.takes, survey.labels, strict=True))
        ]

        def each_example() -> Iterator[Example]:
            example = partial(_example, nodes, input_of, survey.picture, split)
            for loaded in map_on_cores(example, items):
                yield loaded
                on_take(len(items))

        examples = on_disk(each_example(), scratch)
        _refuse_copies(examples)
        training = examples if split == "frames" else [examples[i] for i in survey.kept]
        return cls(nodes, survey.picture, training, [examples[i] for i in survey.held])

    def after(self, earlier: Card) -> TrainingSet:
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

    def validation_sample(self, stride: int) -> Sample:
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
        if noted := [e for e in examples if e.notes]:
            first = f"{noted[0].take.folder}: {' '.join(noted[0].notes)}"
            yield f"Takes with a note on their receivers: {len(noted)}, such as {first}"
        if short := [e.take.folder for e in examples if len(e.where) < len(self.nodes)]:
            yield f"Takes that lack a receiver: {len(short)}, such as {short[0]}."
        if far := [
            e.take.folder
            for e in examples
            if any(where.is_long and where.calm > FAR / 2 for where in e.where.values())
        ]:
            yield (
                f"Takes that are far from their room's static channel: {len(far)}, such as "
                f"{far[0]}. If an antenna was moved or restarted, name each set-up with `room` "
                "in take.toml."
            )
        occupied = {e.take.info.room for e in examples if len(e.people)}
        for room in {e.take.info.room for e in examples} - occupied:
            yield f"Nobody is in the takes of room {room!r}. Check `room` in their take.toml."


def _refuse_copies(examples: list[Example]) -> None:
    register = Register([example.marks for example in examples])
    for index, example in enumerate(examples):
        if others := register.find(example.hashes) - {index}:
            raise EchoformError(
                f"it has packets of the same capture as {examples[min(others)].take.folder}",
                "Remove one: a copy would let the model be validated on what it was trained on.",
                example.take.folder,
            )
