"""A trained hand model, run without PyTorch."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
from pydantic import BaseModel

from echoform.capture import Capture, FmcwCapture
from echoform.dsp.fmcw import require_signal
from echoform.errors import EchoformError, FormatError, blaming
from echoform.hands.classes import NO_HAND, UNSURE
from echoform.hands.decision import Answer, Decision
from echoform.hands.finder import FEWEST_TO_TELL_STILL
from echoform.hands.inputs import Arch, FrontEnd
from echoform.hands.paper.size import PaperSize
from echoform.hands.radio import HandRadio
from echoform.learn.model_file import ModelFile

BUNDLED = Path(__file__).parents[1] / "assets/hands-fast.safetensors"
_TRAIN = "record each shape with this radar and run `echoform hands train` on the recordings"
_FRAMES_AT_ONCE = 64
_HELD = 0.39  # s; a shape that is answered for less is taken for a slip
Split = Literal["people", "takes"]


class Settings(BaseModel):
    """The part of a model's card that is particular to hands."""

    decision: Decision
    size: PaperSize | None
    commonest: str  # shape in training, for the control
    people: list[str]  # hashes of the names of those whom it saw
    saw_nameless: bool  # so nobody can be known to be new to it
    split: Split
    seed: int
    steps: int
    minutes: float


@dataclass(frozen=True)
class Prediction:
    """An answer for each frame, from that frame and those before it."""

    time: np.ndarray
    answers: list[Answer]
    frames_used: np.ndarray
    unvalidated: bool  # a model that knows only simulations ran on a real capture

    @property
    def counts(self) -> Counter[str]:
        """Of the answers from when most frames were at hand: the first ones use fewer."""
        settled = self.answers[int(self.frames_used.argmax()) :]
        return Counter(answer.label for answer in settled)

    @property
    def spans(self) -> list[range]:
        """The frames of each run of one answer."""
        runs = groupby(range(len(self.answers)), lambda frame: self.answers[frame].label)
        return [range(run[0], run[-1] + 1) for run in (list(frames) for _, frames in runs)]

    @property
    def main_frame(self) -> int:
        """The end of the longest span of a held shape, or else of the commonest answer."""
        settled, commonest = self.frames_used.argmax(), self.counts.most_common(1)[0][0]
        spans = [span for span in self.spans if span[-1] >= settled]
        held = [
            span
            for span in spans
            if self.answers[span[0]].is_shape and self.time[span[-1]] - self.time[span[0]] > _HELD
        ]
        return max(held or [s for s in spans if self.answers[s[0]].label == commonest], key=len)[-1]

    @property
    def label(self) -> str:
        return self.answers[self.main_frame].label


class HandModel:
    def __init__(self, path: str | PathLike[str] | None = None):
        """Open a model file, or the bundled model."""
        self.path = Path(path or BUNDLED)
        self.file = ModelFile.read(self.path, "hands")
        self.card = self.file.card
        try:
            self.settings, self.radio = Settings(**self.card.settings), HandRadio(**self.card.radio)
        except ValueError, TypeError:
            raise FormatError("its settings are damaged", "Copy it again.", self.path) from None
        self.front_end = FrontEnd(cast(Arch, self.card.arch), self.radio, self.settings.size)
        self.classes = self.settings.decision.classes

    @cached_property
    def _session(self) -> Any:
        with blaming(self.path):
            return self.file.session()

    @property
    def warning(self) -> str | None:
        """For a model that was no better than a guess on its validation takes."""
        f1 = self.card.scores.get("f1") or 0.0
        if f1 > 1.1 / max(len(set(self.classes) - {NO_HAND}), 2):
            return None
        return f"This model does not work: its F1 in validation was {f1:.1%}."

    def require_radio(self, capture: Capture) -> FmcwCapture:
        remedy = f"Record with the settings that `echoform hands config` writes, or {_TRAIN}."
        if self.path != BUNDLED:
            remedy = f"Record with the settings that the model was trained on, or {_TRAIN}."
        self.radio.require(capture, "the model's", remedy)
        return cast(FmcwCapture, capture)

    def frames_for(self, wanted: int | None) -> int:
        """How many frames an answer uses."""
        if wanted is not None and not 1 <= wanted <= self.radio.window_frames:
            remedy = f"Give 1 to {self.radio.window_frames}."
            raise EchoformError(f"an answer cannot use {wanted} frames", remedy)
        return wanted or self.front_end.usual_frames

    def answer(self, frames: np.ndarray) -> Answer:
        """From rows of `self.front_end.frames`."""
        samples, look = self.front_end.samples(frames)
        (logits,) = self._session.run(None, {f"input{n}": a for n, a in enumerate(samples)})
        return self.settings.decision(
            logits.mean(0), not look or look.found, not look or look.steady
        )

    def stream(self, unvalidated: bool = False, frames: int | None = None) -> Stream:
        return Stream(self, self.frames_for(frames), unvalidated)

    def predict(
        self,
        capture: Capture | Iterable[Capture],
        unvalidated: bool = False,
        frames: int | None = None,
    ) -> Prediction:
        """Answer for a capture or its `chunks()`, or refuse if that would mean nothing."""
        stream = self.stream(unvalidated, frames)
        chunks = [capture] if isinstance(capture, Capture) else capture
        results = [result for chunk in chunks for result in stream.push(chunk)]
        if not frames or not results:
            self.front_end.require_length(len(results))
        time, answers, used = zip(*results, strict=True)
        return Prediction(np.array(time), list(answers), np.array(used), stream.is_unvalidated)


class Stream:
    """Answers as frames arrive. Each uses only the frames of the last moments."""

    def __init__(self, model: HandModel, frames: int, unvalidated: bool):
        self._model, self._allows_unvalidated = model, unvalidated
        self._recent: deque[tuple[float, np.ndarray]] = deque(maxlen=frames)
        self._span = (frames + 0.5) * model.radio.frame_period
        self._fewest = min(frames, FEWEST_TO_TELL_STILL)
        self.is_unvalidated = False

    def push(self, capture: Capture) -> list[tuple[float, Answer, int]]:
        """For each frame: its time, the answer, and how many frames that used."""
        capture = self._model.require_radio(capture)
        self.is_unvalidated |= self._model.card.is_unvalidated_on(
            capture.simulated, self._allows_unvalidated, f"First {_TRAIN}"
        )
        return list(self._answers(capture))

    def _answers(self, capture: FmcwCapture) -> Iterator[tuple[float, Answer, int]]:
        for start in range(0, len(capture), _FRAMES_AT_ONCE):
            piece = capture.take(slice(start, start + _FRAMES_AT_ONCE))
            require_signal(piece)
            frames = self._model.front_end.frames(piece)
            for time, frame in zip(piece.time.tolist(), frames, strict=True):
                self._recent.append((time, frame))
                while abs(time - self._recent[0][0]) > self._span:
                    self._recent.popleft()
                answer = self._model.answer(np.stack([frame for _, frame in self._recent]))
                if len(self._recent) < self._fewest:
                    answer = replace(answer, label=UNSURE)
                yield time, answer, len(self._recent)
