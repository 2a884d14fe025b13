"""The paper's input: the amplitude and sanitised phase of five packets for each frame."""

import numpy as np

from echoform.dsp.grid import longest_bridge
from echoform.dsp.link import Link
from echoform.dsp.phase import sanitise_phase
from echoform.pose.features import Frames, frame_times

PACKETS = 5


def _newest_packets(link: Link) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, the last packet before it, and whether that is recent."""
    times, packets = frame_times(link), link.capture.time
    newest = packets.searchsorted(times + 1e-9, "right") - 1
    return newest, (newest >= 0) & (times - packets[newest] <= longest_bridge(link.rate))


def amplitude_and_phase(link: Link) -> Frames:
    """Looks [frame, 2, packet * subcarrier * rx * tx]: 150 x 3 x 3, flattened, on the paper's rig.

    Each packet's amplitude is divided by its RMS, which undoes gain control.
    """
    capture = link.capture
    amplitude = abs(capture.csi)
    amplitude /= np.sqrt(np.mean(amplitude**2, axis=(1, 2, 3), keepdims=True))
    phase = sanitise_phase(capture.csi, capture.subcarriers)
    newest, covered = _newest_packets(link)
    packets = (newest[:, None] + np.arange(1 - PACKETS, 1)).clip(0)
    looks = np.stack([amplitude[packets], phase[packets]], axis=1, dtype=np.float32)
    return Frames(looks.reshape(len(newest), 2, -1), covered)


def no_signal(link: Link) -> Frames:
    """For the image model, which is scored on the same frames as the others."""
    _, covered = _newest_packets(link)
    return Frames(np.zeros((len(covered), 0, 0), np.float32), covered)
