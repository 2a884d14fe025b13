"""Checking receivers as they start to send, and finding out which of a model's each one is."""

from collections import defaultdict

import numpy as np

from echoform.capture import Capture, WifiCapture
from echoform.dsp.rig import FEWEST_PACKETS, Rig
from echoform.joining import join
from echoform.pose.matching import Undecided
from echoform.pose.model import PoseModel
from echoform.pose.node_stream import MOST_PACKETS
from echoform.pose.rooms import LONG_SECONDS, SAMPLE_SECONDS

_OPENING_SECONDS = 1.0  # on which a receiver's radio and room are checked


class _Opening:
    """A receiver's first packets, until it is known which of the model's it is."""

    def __init__(self) -> None:
        self.pieces: list[Capture] = []
        self.packets, self.seconds, self.patience = 0, 0.0, _OPENING_SECONDS

    def add(self, piece: Capture) -> None:
        time = np.append(self.pieces[-1].time[-1:] if self.pieces else [], piece.time)
        self.seconds += np.diff(time).clip(0, SAMPLE_SECONDS).sum()
        self.packets += len(piece)
        self.pieces.append(piece)

    @property
    def is_due(self) -> bool:
        return self.packets >= FEWEST_PACKETS and self.seconds >= self.patience

    @property
    def cannot_wait(self) -> bool:
        return self.packets > MOST_PACKETS or not isinstance(self.pieces[0], WifiCapture)


class Newcomers:
    def __init__(self, model: PoseModel, may_be_unvalidated: bool):
        self._model, self._may_be_unvalidated = model, may_be_unvalidated
        self._openings: defaultdict[str, _Opening] = defaultdict(_Opening)
        self._has_begun = self.unvalidated = False
        self.names: dict[str, str] = {}  # the model's for each receiver that it has accepted

    @property
    def starts(self) -> list[float]:
        """The first packet's time of each that is still being checked."""
        return [opening.pieces[0].time[0] for opening in self._openings.values()]

    def add(self, name: str, piece: Capture) -> None:
        if len(piece) and self._vacant:
            self._openings[name].add(piece)

    def admit(self, last: bool) -> dict[str, Capture]:
        """The packets of those that can be accepted now, by the model's names."""
        openings = self._openings
        is_final = last or any(opening.cannot_wait for opening in openings.values())
        due = [opening for opening in openings.values() if opening.is_due]
        if not (due or is_final):
            return {}
        is_final |= any(opening.patience >= LONG_SECONDS for opening in due)
        ready = [name for name in openings if openings[name].packets >= FEWEST_PACKETS]
        ready = ready[: len(self._vacant)] if self._has_begun else ready or list(openings)
        if not ready:
            return {}
        captures = {name: join(openings[name].pieces) for name in ready}
        try:
            pairs = self._pairs(Rig.of(captures), is_final)
        except Undecided:  # whoever started the command may still be standing on a link
            if is_final:
                raise
            for opening in openings.values():
                opening.patience += _OPENING_SECONDS
            return {}
        self._has_begun = True
        for node, name in pairs.items():
            self.names[name] = node
            del openings[name]
        if not self._vacant:
            openings.clear()
        return {node: captures[name] for node, name in pairs.items()}

    @property
    def _vacant(self) -> list[str]:
        return [name for name in self._model.nodes if name not in self.names.values()]

    def _pairs(self, rig: Rig, is_final: bool) -> dict[str, str]:
        """The rig's name for each of the model's receivers that it holds."""
        model = self._model
        if self._has_begun:
            pairs = model.roster.among(self._vacant, rig, is_final)
            self.unvalidated |= model.is_unvalidated_on(rig, self._may_be_unvalidated)
            return pairs
        pairs = model.roster.pairs(rig, is_final)
        self.unvalidated = model.predict(rig, self._may_be_unvalidated).unvalidated
        return pairs
