"""Reading a public set's training side, and holding some of its clips out for validation."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echoform.errors import EchoformError, MismatchError
from echoform.learn.marks import Register
from echoform.learn.on_disk import on_disk
from echoform.learn.splits import split_takes
from echoform.learn.takes import Take, TakeInfo
from echoform.parallel import map_on_cores
from echoform.pose.public.data_set import Choice, Clip, DataSet
from echoform.pose.public.download import Download
from echoform.pose.public.examples import Example, name_hashes, read_examples
from echoform.pose.public.features import FrontEnd
from echoform.pose.public.model import PublicModel
from echoform.pose.public.reading import Recording, Skipped, nothing_usable, read_clip, skip_notes

_VALIDATION_SHARE, _MOST_VALIDATED = 0.1, 100  # clips or people
_SAMPLED_CLIPS, _SAMPLED_FRAMES = 24, 12  # of each room and of each clip, to fit the front end


def _samples(data_set: DataSet, clips: list[Clip], labels: str) -> list[Recording]:
    """A few frames of a few clips in each room, or of more where those cannot be read."""
    rooms: dict[str | None, list[Clip]] = {}
    for clip in clips:
        some = clip.only(clip.frames[:: len(clip.frames) // _SAMPLED_FRAMES + 1])
        rooms.setdefault(clip.room, []).append(some)
    samples, skipped = list[Recording](), list[Skipped]()
    for room in rooms.values():
        stride = len(room) // _SAMPLED_CLIPS + 1
        for start in range(stride):
            read = list(map_on_cores(lambda c: read_clip(data_set, c, labels), room[start::stride]))
            skipped += [recording.skipped for recording in read]
            if usable := [recording for recording in read if recording.clip.frames]:
                samples += usable
                break
    if not samples:
        raise nothing_usable(skipped)
    return samples


def _held_out(clips: list[Clip], by_person: bool, seed: int) -> list[int]:
    """Whole clips, and whole people where the test side's are new. Each room keeps some."""
    people_in = Counter(room for room, _ in {(clip.room, clip.person) for clip in clips})
    by_person &= max(people_in.values()) > 1
    by_room = len(people_in) < len(clips)
    infos = (
        TakeInfo(room=clip.room if by_room else None, event=clip.person if by_person else None)
        for clip in clips
    )
    takes = [Take(Path(), info) for info in infos]
    return split_takes(takes, [False] * len(takes), _VALIDATION_SHARE, _MOST_VALIDATED, seed)[1]


def _new_to(start: PublicModel, examples: list[Example], held_out: list[int]) -> list[int]:
    """Validation clips that the earlier model was not trained on."""
    trained, data_set = Register(start.card.training_takes), start.data_set
    new = [
        index
        for index, e in enumerate(examples)
        if not trained.find(np.r_[e.hashes, name_hashes(data_set, e.clip, e.simulated, True)])
    ]
    if not new:
        cause = "it was trained on all these clips, so none is left to validate on"
        raise MismatchError(cause, "Add clips, or train without --from.", start.path)
    return [index for index in held_out if index in new] or new[: len(held_out)]


def _refuse_seen_tests(start: PublicModel, test: list[Clip], simulated: bool, split: str) -> None:
    own = start.settings.choice
    whole = not split == own.split == "official"
    seen = sum(
        bool(start.seen.find(name_hashes(start.data_set, c, simulated, whole))) for c in test
    )
    if seen:
        cause = f"it has seen {seen:,} of the {len(test):,} test clips, so scores would leak"
        options = f"--split {own.split}" + (f" --protocol {own.protocol}" if own.protocol else "")
        raise MismatchError(cause, f"Keep its {options}, or train without --from.", start.path)


@dataclass(frozen=True)
class TrainingSide:
    front_end: FrontEnd
    training: list[Example]  # their arrays are on disk
    validation: list[Example]
    notes: list[str]

    @classmethod
    def read(
        cls,
        download: Download,
        choice: Choice,
        seed: int,
        start: PublicModel | None,
        scratch: Path,
        on_clip: Callable[[int], None],
    ) -> TrainingSide:
        """No file of the test side is opened."""
        data_set, labels = download.data_set, choice.labels or ""
        clips, test = data_set.sides(download.clips, choice)
        if len(clips) < 2:
            cause = f"it has fewer than two clips on the training side of --split {choice.split}"
            raise EchoformError(cause, "Name the whole data set's folder, or download more of it.")
        samples = _samples(data_set, clips, labels)
        if start:
            _refuse_seen_tests(start, test, samples[0].simulated, choice.split or "")
            front_end = start.front_end.extended(samples)
        else:
            front_end = FrontEnd.fit(data_set.RADIO, samples)

        skipped: list[Skipped] = []
        read = read_examples(data_set, clips, labels, front_end, skipped, on_clip)
        if len(examples := on_disk(read, scratch)) < 2:
            raise nothing_usable(skipped)
        by_person = choice.split in data_set.SPLITS_BY_PERSON
        held_out = _held_out([example.clip for example in examples], by_person, seed)
        held_out = _new_to(start, examples, held_out) if start else held_out

        notes = [*download.notes(), *skip_notes(skipped)]
        if cut := {clip.name for clip in clips} & {clip.name for clip in test}:
            notes.append(
                f"This split LEAKS: {len(cut):,} of its {len(test):,} test clips also supply "
                "training frames. --split clips keeps clips whole."
            )
        if not test:
            notes.append(f"It holds no clip from the test side of --split {choice.split}.")
        training = [example for index, example in enumerate(examples) if index not in held_out]
        return cls(front_end, training, [examples[index] for index in held_out], notes)
