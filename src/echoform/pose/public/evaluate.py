"""Scoring a model on a public set's test side, beside the controls, with what the split leaks."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from echoform.errors import MismatchError, blaming
from echoform.pose.metrics import Scores
from echoform.pose.public import controls
from echoform.pose.public.data_set import Choice, Clip, DataSet
from echoform.pose.public.download import Download
from echoform.pose.public.examples import Example, name_hashes, read_examples
from echoform.pose.public.metrics import Answer, Evaluator, shortfall
from echoform.pose.public.model import PublicModel
from echoform.pose.public.reading import Skipped, nothing_usable, read_clip, skip_notes

WORKING_SHARE = 0.9  # of the best control's shortfall: the most that counts as working


@dataclass(frozen=True)
class Evaluation:
    data_set: DataSet
    choice: Choice
    side: str  # test or validation
    scores: Scores
    controls: dict[str, Scores]
    candidates: int
    clips: int
    frames: int
    simulated_clips: int
    shared: dict[str, tuple[int, int]]  # of clips, people and rooms: known to the model, and all
    notes: list[str]
    seen_clips: int = 0  # left out, because the model was trained or validated on them

    @property
    def best_control(self) -> str:
        return min(self.controls, key=lambda name: shortfall(self.controls[name]))

    @property
    def beats_controls(self) -> bool:
        return shortfall(self.scores) < WORKING_SHARE * shortfall(self.controls[self.best_control])


def _nearest_frames(model: PublicModel, example: Example, training: Clip | None) -> Answer | None:
    if not training:
        return None
    known = np.array([frame.number for frame in training.frames])
    after = known.searchsorted([frame.number for frame in example.clip.frames])
    # Two on each side, in case the nearest cannot be read.
    nearby = np.unique((after[:, None] + np.arange(-2, 2)).clip(0, len(known) - 1))
    clip = training.only(training.frames[n] for n in nearby)
    recording = read_clip(model.data_set, clip, model.settings.choice.labels or "")
    return controls.nearest_frame(model, example, recording) if recording.clip.frames else None


def score(
    model: PublicModel,
    examples: Iterable[Example],
    choice: Choice,
    side: str,
    training: Mapping[str, Clip],
) -> Evaluation | None:
    """`training` holds the other side of the clips that the split cuts up. None without clips."""
    evaluators: defaultdict[str, Evaluator] = defaultdict(lambda: Evaluator(model.skeleton))
    clips, counts = list[Clip](), Counter[str]()
    first = previous = None
    for example in examples:
        clip, true, answer = example.clip, example.joints, model.answer(example)
        answers = {"model": answer, "mean_pose": controls.mean_pose(model, len(true))}
        for name, group in (("room_mean", clip.room), ("person_mean", clip.person)):
            if group and model.data_set.MOST_PEOPLE == 1:
                answers[name] = controls.mean_pose(model, len(true), group)
                counts[name] += group in model.mean_poses
        if training:
            nearest = _nearest_frames(model, example, training.get(clip.name))
            answers["nearest_frame"] = nearest or answers["mean_pose"]
            counts["nearest_frame"] += bool(nearest)
        if previous:
            answers["other_clip"] = controls.borrowed(previous, len(true), is_own=False)
        for name, given in answers.items():
            evaluators[name].add(true, given)
        clips.append(clip)
        is_unknown = np.isnan(true[..., 0])
        counts["unknown"] += int(is_unknown[~is_unknown.all(-1)].sum())
        counts["simulated"] += example.simulated
        first, previous = true if first is None else first, answer
    if first is None or previous is None:
        return None
    evaluators["other_clip"].add(first, controls.borrowed(previous, len(first), len(clips) == 1))

    people, rooms = {c.person for c in clips} - {None}, {c.room for c in clips} - {None}
    groups = {"people": (people, model.settings.people), "rooms": (rooms, model.settings.rooms)}
    # A control that had nothing to go by is the mean pose over again.
    names = [name for name in controls.TITLES if name in evaluators and counts.get(name, 1)]
    unknown = f"Joints without a confident label, which are not scored: {counts['unknown']:,}."
    return Evaluation(
        model.data_set,
        choice,
        side,
        evaluators["model"].scores(),
        {name: evaluators[name].scores() for name in names},
        len(model.anchors),
        len(clips),
        sum(len(clip.frames) for clip in clips),
        counts["simulated"],
        {
            name: (len(own.intersection(known)), len(own))
            for name, (own, known) in groups.items()
            if own and side == "test"
        },
        [unknown] if counts["unknown"] else [],
    )


def evaluate(
    download: Download,
    model_path: Path,
    split: str | None = None,
    protocol: str | None = None,
    on_clip: Callable[[int], None] = lambda clips: None,
) -> Evaluation:
    """Score the test side of the split and protocol that the model was trained for, or of these.

    Clips that the model saw are left out. Only a model trained on the official split is scored on
    that split's other frames of them.
    """
    data_set = download.data_set
    model = PublicModel(model_path, data_set)
    own = model.settings.choice
    asked = Choice(split or own.split, protocol or own.protocol, own.labels)
    choice = data_set.settle(asked, download.clips)
    training, test = data_set.sides(download.clips, choice)
    if not test:
        cause = f"it holds no clip from the test side of --split {choice.split}"
        raise MismatchError(cause, "Name the whole data set's folder.", download.folder)
    may_share = choice.split == own.split == "official"
    seen, shared, skipped = list[str](), list[str](), list[Skipped]()

    def unseen(examples: Iterable[Example]) -> Iterator[Example]:
        for example in examples:
            saw_frames, saw_clip = (
                model.seen.find(
                    np.r_[example.hashes, name_hashes(data_set, example.clip, example.simulated, w)]
                )
                for w in (False, True)
            )
            if saw_frames or (saw_clip and not may_share):
                seen.append(example.clip.name)
                continue
            if saw_clip:
                shared.append(example.clip.name)
            yield example

    tested = {clip.name for clip in test}
    other_sides = {clip.name: clip for clip in training if clip.name in tested and may_share}
    examples = read_examples(data_set, test, own.labels or "", model.front_end, skipped, on_clip)
    with blaming(download.folder):
        evaluation = score(model, unseen(examples), choice, "test", other_sides)
        if not evaluation and seen:
            cause = f"the model was trained or validated on all {len(seen):,} of its test clips"
            raise MismatchError(cause, f"Use the model's own split, {own.split}.")
        if not evaluation:
            raise nothing_usable(skipped)
    left_out = f"Test clips left out, because the model has seen them: {len(seen):,}."
    return replace(
        evaluation,
        seen_clips=len(seen),
        shared={"clips": (len(shared), evaluation.clips)} | evaluation.shared,
        notes=[
            *[left_out] * bool(seen),
            *download.notes(),
            *skip_notes(skipped),
            *evaluation.notes,
        ],
    )
