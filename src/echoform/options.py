"""What a user can tell a reader that the file itself does not record."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from echoform.errors import EchoformError

Ltf = Literal["widest", "legacy"]
Lanes = Literal[2, 4]
IqOrder = Literal["iq", "qi"]
Values = Literal["amplitude", "decibels", "real-imag", "imag-real"]
_CHOICES = {
    "ltf": get_args(Ltf),
    "lanes": get_args(Lanes),
    "iq_order": get_args(IqOrder),
    "values": get_args(Values),
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Options of `echoform.read`. Captures from radios need none.

    Parameters
    ----------
    format
        The format, if it is not to be found from the content.
    carrier
        Carrier in Hz, if the file does not record it; if it does, commands keep only this one.
    chip
        Nexmon: bcm4339, bcm43455c0, bcm4358 or bcm4366c0, instead of the file's chip id.
    ltf
        ESP32 and RuView: take every packet's legacy training field, not its widest.
    config
        Radar: the .cfg, mmWave Studio log or Infineon JSON, if it is not beside the capture.
    lanes
        DCA1000: the number of LVDS lanes.
    iq_order
        DCA1000: whether I or Q comes first.
    transmitters
        SigMF: how many antennas take turns to send, if the file does not say.
    axes
        Arrays: the axes in the file's order, such as rx,subcarrier,packet.
    variable
        Arrays: the name of the samples; AMPLITUDE,PHASE for two.
    time
        Arrays: the name of the variable that holds each row's time in seconds.
    rate
        Arrays: packets or frames a second, if no variable holds the times.
    tap_rate
        Impulse responses in arrays: taps a second, if not 1.76e9.
    subcarriers
        WiFi arrays: a named plan such as ht20, a variable, or indices such as -28..-1,1..28.
    values
        Arrays: what the numbers are, if they are not complex.
    """

    format: str | None = None
    carrier: float | None = None
    chip: str | None = None
    ltf: Ltf = "widest"
    config: Path | None = None
    lanes: Lanes | None = None
    iq_order: IqOrder | None = None
    transmitters: int | None = None
    axes: str | None = None
    variable: str | None = None
    time: str | None = None
    rate: float | None = None
    tap_rate: float | None = None
    subcarriers: str | None = None
    values: Values | None = None

    def __post_init__(self) -> None:
        for name in ("carrier", "rate", "tap_rate", "transmitters"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise EchoformError(f"the {name} is {value}", "It has to be above zero.")
        if self.carrier is not None and self.carrier < 1e8:
            raise EchoformError(f"the carrier is {self.carrier:g} Hz", "Give it in Hz: 5.32e9.")
        for name, allowed in _CHOICES.items():
            if getattr(self, name) not in (None, *allowed):
                listed = ", ".join(map(str, allowed))
                raise EchoformError(f"{name} is {getattr(self, name)!r}", f"Choose from {listed}.")
