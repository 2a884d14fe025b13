"""The takes that a model may be scored on, each with what the model finds in it."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from echoform.errors import MismatchError, blaming
from echoform.learn.marks import Register, event_hashes
from echoform.learn.takes import Take
from echoform.pose.examples import Recording, frame_numbers, held_out_frames, scale_between
from echoform.pose.labels import Labels, People
from echoform.pose.model import PoseModel, Split


@dataclass(frozen=True)
class Trial:
    """One take, with what the model found in it."""

    labels: Labels  # the frames to score
    found: People  # in the model's frames and pixels
    length: int  # of the take, in the model's frames
    scale: tuple[float, float]  # from the model's pixels to the labels'
    training_labels: Labels | None  # under the split by frame
    simulated: bool
    is_known_room: bool
    lacks_a_receiver: bool
    left_out: Counter[str]
    asked: np.ndarray  # the frames in which the model looked for people

    def answer(self, source: Trial, shift: int = 0) -> People:
        """What the model found in `source`, as an answer for this take's labels."""
        frames = (frame_numbers(self.labels) + shift) % source.length
        frames = source.asked.take(source.asked.searchsorted(frames), mode="clip")
        return source.found.rearranged(frames).scaled(*self.scale)


def trials_of(
    takes: list[Take], model: PoseModel, split: Split, every: int
) -> tuple[list[Trial], int, list[str]]:
    """The takes to score, how many were left out as seen, and what the user should know."""
    card = model.card
    trained_on, validated_on = Register(card.training_takes), Register(card.validation_takes)
    fresh: dict[int, Trial] = {}
    validation: dict[int, Take] = {}
    names = set()
    for take in takes:
        recording = Recording.read(take)
        names.add(name := int(recording.hashes[0]))
        hashes = np.r_[recording.hashes, event_hashes(take.info.event)]
        if split == "frames":
            if recording.marks in card.training_takes:
                fresh[name] = _trial(recording, model, split, every)
        elif not trained_on.find(hashes):
            if validated_on.find(hashes):
                validation[name] = take
            else:
                fresh[name] = _trial(recording, model, split, every)

    notes = []
    if copies := len(takes) - len(names):
        notes.append(f"Takes that are copies of another, and count once: {copies}.")
    if split == "frames":
        if not fresh:
            remedy = "Give the takes that it was trained on."
            raise MismatchError("the model held out no frames of these takes", remedy)
        notes.append(
            "Random frames is the paper's protocol, and it leaks: the neighbours of each test "
            "frame were trained on. See the last control."
        )
        return list(fresh.values()), 0, notes
    if not fresh and not validation:
        remedy = "Record other takes, or simulate with another --seed."
        raise MismatchError(
            "the model was trained on every take in it, or on the same motion", remedy
        )
    trials = list(fresh.values())
    if all(trial.labels.crowd.all() for trial in trials) and validation:
        trials += [_trial(Recording.read(t), model, split, every) for t in validation.values()]
        notes.append(
            "For want of new takes, these are the scores of the model's validation takes. It was "
            "not trained on them, but its weights were picked by them: new takes may score lower."
        )
    if seen := len(names) - len(trials):
        notes.append(f"Takes left out because the model saw them: {seen}.")
    return trials, seen, notes


def _trial(recording: Recording, model: PoseModel, split: Split, every: int) -> Trial:
    with blaming(recording.take.signal_path):
        signal = model.signal(recording.rig)
    frames, picture, training = signal.frames, model.settings.picture, None
    labels, left_out = recording.with_signal(recording.labels(picture), frames)
    whole = labels
    if split == "frames":
        held_out = held_out_frames(labels, recording.hashes)
        training, labels = (labels.only(np.flatnonzero(kept)) for kept in (~held_out, held_out))
    # Counted from the first label, in case only every second or fifth frame has one.
    first = int(frame_numbers(whole)[0]) % every
    is_chosen = np.arange(len(frames.covered)) % every == first
    with blaming(recording.take.folder):
        found = model.answer(replace(frames, covered=frames.covered & is_chosen), whole)
    return Trial(
        labels.only(np.flatnonzero(is_chosen[frame_numbers(labels)])),
        found,
        len(frames.covered),
        scale_between(picture, labels.size, recording.take),
        training,
        recording.rig.simulated,
        not signal.strange.any(),
        len(signal.rig.links) < len(signal.heard),
        left_out,
        np.flatnonzero(is_chosen),
    )
