"""Arguments that several commands share."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter, validators

from echoform.options import ReadOptions


@dataclass(frozen=True, kw_only=True)
class PacketChoice:
    """The arguments of `WifiCapture.select`.

    Parameters
    ----------
    transmitter
        Keep the packets of this MAC address or node.
    bandwidth
        Keep the packets of this bandwidth in Hz, such as 20e6.
    mode
        Keep the packets of this mode: legacy, HT, VHT or HE.
    antennas
        Keep the packets with these antenna counts, such as 3x2 (rx by tx).
    """

    transmitter: str | None = None
    bandwidth: float | None = None
    mode: str | None = None
    antennas: str | None = None


Positive = Annotated[int, Parameter(validator=validators.Number(gte=1))]
Share = Annotated[float, Parameter(validator=validators.Number(gte=0, lte=1))]
Reading = Annotated[ReadOptions, Parameter(name="*", group="Reading")]
Choosing = Annotated[PacketChoice, Parameter(name="*", group="Choosing packets")]
DEFAULT_READING, ALL_PACKETS = ReadOptions(), PacketChoice()
