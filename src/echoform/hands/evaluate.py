"""Scoring a hand model on recordings that it has not seen, beside the controls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echoform.capture import FmcwCapture
from echoform.errors import EchoformError, MismatchError, blaming
from echoform.hands.classes import NO_HAND
from echoform.hands.decision import Answer
from echoform.hands.examples import distinct_captures, frame_hashes, person_mark, scenes_in
from echoform.hands.metrics import Scores, confusion
from echoform.hands.model import HandModel, Split
from echoform.hands.recordings import Recording, find_recordings
from echoform.hands.sittings import Sitting, sitting_notes
from echoform.learn.marks import Register, event_hashes
from echoform.threads import one_blas_thread


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    forced_f1: float | None  # when the model has to name a shape, as the controls do
    controls: dict[str, Scores]
    confusion: dict[str, dict[str, int]]
    split: Split
    frames: int  # for one answer
    scenes: int
    takes: int
    simulated_takes: int
    people: int
    notes: list[str]

    @property
    def beats_controls(self) -> bool:
        """By two standard errors, on as many takes as were scored."""
        best = max(control.f1 or 0 for control in self.controls.values())
        chance = max(best, 1 / max(len(self.scores.f1_by_class), 2))
        return (self.forced_f1 or 0) > chance + 2 * (chance * (1 - chance) / self.takes) ** 0.5


@dataclass(frozen=True)
class _Scored:
    label: str
    sitting: Sitting
    simulated: bool
    is_stranger: bool  # to the model
    answers: list[Answer]  # one a scene
    without_hand: list[Answer]


def _score(recording: Recording, capture: FmcwCapture, model: HandModel, frames: int) -> _Scored:
    front_end, answers, gated = model.front_end, [], []
    for stretch in scenes_in(len(capture), model.radio.window_frames):
        scene = capture.take(stretch)
        answers.append(model.answer(front_end.frames(scene.take(slice(-frames, None)))))
        rest = front_end.without_hand(scene, frames)
        gated.append(model.answer(front_end.frames(rest)))
    subject = recording.info.subject
    is_known = (
        model.settings.saw_nameless or not subject or person_mark(subject) in model.settings.people
    )
    sitting = Sitting.of(recording, capture)
    return _Scored(recording.label, sitting, capture.simulated, not is_known, answers, gated)


def _of_strangers(scored: list[_Scored], split: Split | None) -> tuple[Split, list[_Scored]]:
    """By default only the takes of people new to the model, if there are any."""
    if split != "takes" and any(take.is_stranger and take.label != NO_HAND for take in scored):
        is_nobody = [take.label == NO_HAND and not take.sitting.subject for take in scored]
        return "people", [
            t for t, empty in zip(scored, is_nobody, strict=True) if t.is_stranger or empty
        ]
    if split == "people":
        remedy = "Name the `subject` of each take in take.toml, or score with --split takes."
        raise EchoformError("it has no take of someone whom the model has not seen", remedy)
    return "takes", scored


@one_blas_thread()
def evaluate_recordings(
    recordings: Sequence[Recording],
    model: HandModel,
    split: Split | None = None,
    frames: int | None = None,
    on_take: Callable[[int], None] = lambda takes: None,
    validation_split: Split | None = None,
) -> Evaluation:
    """With `validation_split`, these are the takes that training held out, and all are scored."""
    frames, card, scored = model.frames_for(frames), model.card, []
    if unknown := {r.label for r in recordings} - {*model.classes, NO_HAND}:
        cause = f"the model does not know the class {min(unknown)!r}"
        raise MismatchError(cause, f"Its classes are: {', '.join(model.classes)}.")
    seen = Register([] if validation_split else card.training_takes + card.validation_takes)
    for recording, capture in distinct_captures(recordings):
        with blaming(recording.path):
            model.require_radio(capture)
            model.front_end.require_length(len(capture))
            names = map(event_hashes, (recording.info.event, recording.info.subject))
            if not seen.find(np.concatenate([frame_hashes(capture), *names])):
                scored.append(_score(recording, capture, model, frames))
        on_take(len(recordings))
    if not scored:
        raise EchoformError("the model has seen every take in it", "Score it on new recordings.")
    split, kept = (validation_split, scored) if validation_split else _of_strangers(scored, split)
    labels, sittings = [take.label for take in kept], [take.sitting for take in kept]
    notes = sitting_notes(labels, sittings, not all(take.simulated for take in kept))
    if validation_split:
        notes = ["These takes also picked the weights, so the scores are a little high."]
    if left_out := len(recordings) - len(scored):
        notes.append(f"Takes left out because the model has seen them: {left_out:,}.")
    if left_out := len(scored) - len(kept):
        notes.append(f"Takes left out because the model may know their person: {left_out:,}.")

    truths = [take.label for take in kept for _ in take.answers]
    answers = [answer for take in kept for answer in take.answers]
    gated = [answer.likeliest_shape for take in kept for answer in take.without_hand]
    said = [answer.label for answer in answers]
    return Evaluation(
        Scores.of(truths, said),
        Scores.of(truths, [answer.likeliest_shape for answer in answers]).f1,
        {
            "commonest_class": Scores.of(truths, [model.settings.commonest] * len(truths)),
            "hand_gated_out": Scores.of(truths, gated),
        },
        confusion(truths, said),
        split,
        frames,
        len(truths),
        len(kept),
        sum(take.simulated for take in kept),
        len({sitting.subject for sitting in sittings} - {None}),
        notes,
    )


def evaluate(
    data: Path,
    model: HandModel | None = None,
    split: Split | None = None,
    frames: int | None = None,
    on_take: Callable[[int], None] = lambda takes: None,
) -> Evaluation:
    """One answer is scored for each 1.5 s of each take."""
    recordings, model = find_recordings(data), model or HandModel()
    model.frames_for(frames)
    with blaming(data):
        return evaluate_recordings(recordings, model, split, frames, on_take)
