"""From a clip's packets to the network's input, as `echoform.pose.features` does for a take.

Clips come without times or an empty room, and with several nodes or no phase. No frame uses a
later one: the static channel is the training clips', chosen by the clip's first frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from echoform.dsp import align
from echoform.pose.features import doppler_filters, principal_components
from echoform.pose.nodes import as_real
from echoform.pose.public.data_set import Radio
from echoform.pose.public.reading import Recording

COMPONENTS = 24
_DOPPLER_RATIO = 2.0  # the filters are made for 2.4 GHz, and these sets were recorded at 5


def _levelled(radio: Radio, csi: np.ndarray) -> np.ndarray:
    """[packet, node, subcarrier, rx, tx] without the gain control's steps."""
    axes = (2, 4) if radio.gain_per_antenna else (2, 3, 4)
    return csi / np.sqrt(np.mean(abs(csi) ** 2, axes, keepdims=True) + 1e-30)


def _aligned(radio: Radio, csi: np.ndarray, channel: np.ndarray) -> np.ndarray:
    if not radio.has_phase:
        return csi
    settings = radio.subcarriers, radio.quarter_turns
    return np.stack([align.align(csi[:, n], own, *settings) for n, own in enumerate(channel)], 1)


def _static(radio: Radio, csi: np.ndarray) -> np.ndarray:
    if not radio.has_phase:
        return csi.mean(0)
    settings = radio.subcarriers, radio.quarter_turns
    return np.stack([align.static_channel(node, *settings) for node in csi.swapaxes(0, 1)])


def _nearest(radio: Radio, channel: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`channel` turned to match the nearest of the `known` ones, and that one."""
    pairs = [(_aligned(radio, channel[None], other)[0], other) for other in known]
    return min(pairs, key=lambda pair: float(np.linalg.norm(pair[0] - pair[1])))


def _room_channels(radio: Radio, samples: Sequence[Recording]) -> np.ndarray:
    rooms: dict[str | None, list[np.ndarray]] = {}
    for sample in samples:
        rooms.setdefault(sample.clip.room, []).extend(sample.csi)
    return np.array([_static(radio, _levelled(radio, np.concatenate(r))) for r in rooms.values()])


def _residual(radio: Radio, csi: np.ndarray, references: np.ndarray) -> np.ndarray:
    """[node, packet, value]: what people add to the static channel."""
    packets = _levelled(radio, csi.reshape(-1, *csi.shape[2:]))
    # Packets follow the clip's own channel, which they resemble even in an unknown room.
    own, reference = _nearest(radio, _static(radio, packets[: csi.shape[1]]), references)
    residual = _aligned(radio, packets, own) - reference
    return residual.reshape(*residual.shape[:2], -1).swapaxes(0, 1)


@dataclass(frozen=True)
class FrontEnd:
    radio: Radio
    references: np.ndarray  # complex [room, node, subcarrier, rx, tx]: the static channels
    basis: np.ndarray  # complex [node, subcarrier * rx * tx, component]
    filters: np.ndarray  # complex [look, packet]

    @classmethod
    def fit(cls, radio: Radio, samples: Sequence[Recording]) -> FrontEnd:
        references = _room_channels(radio, samples)
        residual = np.concatenate([_residual(radio, s.csi, references) for s in samples], 1)
        basis = np.array([principal_components(node)[0][:, :COMPONENTS] for node in residual])
        return cls(radio, references, basis, doppler_filters(radio.rate / _DOPPLER_RATIO))

    def extended(self, samples: Sequence[Recording]) -> FrontEnd:
        """Also knowing the rooms of `samples`, in the same components."""
        channels = _room_channels(self.radio, samples)
        added = [_nearest(self.radio, channel, self.references)[0] for channel in channels]
        return replace(self, references=np.concatenate([self.references, added]))

    def arrays(self) -> dict[str, np.ndarray]:
        names = ("references", "basis", "filters")
        return {f"front_end/{name}": as_real(getattr(self, name)) for name in names}

    def __call__(self, recording: Recording) -> np.ndarray:
        """float16 [frame, node, look, 2 * component], real and imaginary parts interleaved."""
        components = _residual(self.radio, recording.csi, self.references) @ self.basis
        frames, packets = recording.csi.shape[:2]
        numbers = np.array([frame.number for frame in recording.clip.frames])
        # After a missing frame, the filters see the first new packet held, not a step.
        follows = np.r_[False, np.diff(numbers) == 1]
        run_start = np.maximum.accumulate(np.where(follows, 0, np.arange(frames))) * packets
        windows = (np.arange(frames)[:, None] + 1) * packets + np.arange(-self.filters.shape[1], 0)
        looks = self.filters @ components[:, np.maximum(windows, run_start[:, None])]
        return as_real(looks.swapaxes(0, 1)).clip(-1e3, 1e3).astype(np.float16)
