"""Captures: what every reader returns and every model consumes."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class WifiRadio:
    """What a capture records about its radio. None stands for unknown."""

    device: str | None = None
    carrier: float | None = None  # Hz
    bandwidth: float | None = None  # Hz
    subcarrier_spacing: float = 312.5e3  # Hz
    quarter_turn_jumps: bool = False  # each receive chain's phase jumps by multiples of pi/2


@dataclass(eq=False)
class WifiCapture:
    """Channel state information as recorded: unscaled and in file order."""

    csi: np.ndarray  # complex64 [packet, subcarrier, rx, tx]
    time: np.ndarray  # float64 [packet], seconds from the first packet
    subcarriers: np.ndarray  # int [subcarrier], true indices, ascending
    radio: WifiRadio = WifiRadio()
    valid: np.ndarray = None  # type: ignore[assignment]  # bool, shaped like csi; default all
    skipped: dict[str, int] = field(default_factory=dict)  # records left out, by reason
    simulated: bool = False

    def __post_init__(self) -> None:
        if self.valid is None:
            self.valid = np.broadcast_to(True, self.csi.shape)

    def __len__(self) -> int:
        return len(self.time)
