"""What a user can tell a reader that the file itself does not record."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Options of `echoform.read`. Captures from radios need none.

    Parameters
    ----------
    format
        The format, if it is not to be found from the content.
    carrier
        Carrier frequency in Hz, for files that do not record it.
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
    axes
        Arrays: the axes in the file's order, such as rx,subcarrier,packet.
    variable
        Arrays: the name of the samples; AMPLITUDE,PHASE for two.
    time
        Arrays: the name of the variable that holds each row's time in seconds.
    rate
        Arrays: packets or frames a second, if no variable holds the times.
    subcarriers
        WiFi arrays: a named plan such as ht20, a variable, or indices such as -28..-1,1..28.
    values
        Arrays: what the numbers are, if they are not complex.
    """

    format: str | None = None
    carrier: float | None = None
    chip: str | None = None
    ltf: Literal["widest", "legacy"] = "widest"
    config: Path | None = None
    lanes: Literal[2, 4] | None = None
    iq_order: Literal["iq", "qi"] | None = None
    axes: str | None = None
    variable: str | None = None
    time: str | None = None
    rate: float | None = None
    subcarriers: str | None = None
    values: Literal["amplitude", "decibels", "real-imag", "imag-real"] | None = None
