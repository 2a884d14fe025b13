"""Trained RCNNs behind the interface of every pose model."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from echoform.dsp.link import Link
from echoform.dsp.rig import Rig
from echoform.errors import FormatError, MismatchError
from echoform.learn.export import load_weights
from echoform.pose.examples import frame_numbers
from echoform.pose.features import Frames
from echoform.pose.labels import Labels, People
from echoform.pose.model import PoseModel, Signal
from echoform.pose.nodes import Node
from echoform.pose.rcnn.inputs import amplitude_and_phase, no_signal
from echoform.pose.rcnn.network import Rcnn, Size
from echoform.pose.rooms import Whereabouts

NO_PICTURES = "it has no camera pictures", "Only simulated takes have them."


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def weights_of(network: Rcnn) -> dict[str, np.ndarray]:
    return {f"weights/{name}": t.cpu().numpy() for name, t in network.state_dict().items()}


class RcnnModel(PoseModel):
    @cached_property
    def network(self) -> Rcnn:
        try:
            network = Rcnn(Size(**self.settings.network))
            load_weights(network, self.file)
        except RuntimeError, ValueError:
            raise FormatError("its network is damaged", "Copy it again.", self.path) from None
        return network.to(best_device()).eval()


class PaperModel(RcnnModel):
    ARCH = "paper"

    def _input(self, node: Node, link: Link, where: Whereabouts) -> Frames:
        return amplitude_and_phase(link)

    def detect(self, frames: Frames) -> People:
        wanted = np.flatnonzero(frames.covered)
        return self.network.people(frames.looks.__getitem__, wanted, self.settings.picture)


class ImageModel(RcnnModel):
    """It can be scored like the others. `Teacher` runs it on any pictures."""

    ARCH = "teacher"

    def signal(self, rig: Rig) -> Signal:
        frames = no_signal(rig.first)
        return Signal(rig, frames, {"": frames.covered}, {"": np.zeros_like(frames.covered)})

    def detect(self, frames: Frames) -> People:
        remedy = "Give it to `pose train --arch paper --teacher`, or to `pose evaluate`."
        raise MismatchError("it reads pictures, not captures", remedy, self.path)

    def answer(self, frames: Frames, labels: Labels) -> People:
        if labels.picture is None:
            raise MismatchError(*NO_PICTURES)
        numbers = frame_numbers(labels)
        wanted = np.flatnonzero(frames.covered[numbers])
        found = self.network.people(labels.picture, wanted, self.settings.picture)
        return replace(found, frame=numbers[found.frame])
