"""The radio that a model was trained for."""

from pydantic import BaseModel

from echoform.dsp.grid import beat
from echoform.dsp.link import Link
from echoform.errors import MismatchError

# Without a beat, the rate of one radio differs much from take to take.
_RATE_TOLERANCE, _IRREGULAR_RATE_TOLERANCE = 1.3, 3.0


class RadioKind(BaseModel):
    rx: int
    tx: int
    subcarriers: list[int]
    subcarrier_spacing: float
    carrier: float | None
    quarter_turn_jumps: bool
    rate: float
    has_beat: bool

    @classmethod
    def of(cls, link: Link) -> RadioKind:
        capture = link.capture
        return cls(
            rx=capture.csi.shape[2],
            tx=capture.csi.shape[3],
            subcarriers=capture.subcarriers.tolist(),
            subcarrier_spacing=capture.radio.subcarrier_spacing,
            carrier=capture.radio.carrier,
            quarter_turn_jumps=capture.radio.quarter_turn_jumps,
            rate=link.rate,
            has_beat=beat(capture.time) is not None,
        )

    def _facts(self) -> dict[str, str]:
        first, *_, last = self.subcarriers * 2
        band = f"from {first} to {last}, {self.subcarrier_spacing / 1e3:g} kHz apart"
        return {
            "antennas": f"{self.rx} x {self.tx} antennas",
            "subcarriers": f"{len(self.subcarriers)} subcarriers {band}",
            "carrier": f"a carrier of {(self.carrier or 0) / 1e9:g} GHz",
            "jumps": f"{'' if self.quarter_turn_jumps else 'no '}quarter-turn jumps",
            "rate": f"{self.rate:.3g} packets a second",
        }

    def differences(self, other: RadioKind) -> list[str]:
        """A carrier that is not known cannot differ."""
        tolerance = _RATE_TOLERANCE if self.has_beat else _IRREGULAR_RATE_TOLERANCE
        differs = {
            "antennas": (self.rx, self.tx) != (other.rx, other.tx),
            "subcarriers": (self.subcarriers, self.subcarrier_spacing)
            != (other.subcarriers, other.subcarrier_spacing),
            "carrier": self.carrier and other.carrier and abs(self.carrier - other.carrier) > 1e6,
            "jumps": other.quarter_turn_jumps and not self.quarter_turn_jumps,
            "rate": not 1 / tolerance < other.rate / self.rate < tolerance,
        }
        return [name for name in differs if differs[name]]

    def require(self, link: Link, owner: str, remedy: str) -> None:
        """Refuse another kind of radio."""
        other = RadioKind.of(link)
        if names := self.differences(other):
            theirs, ours = ("; ".join(map(r._facts().__getitem__, names)) for r in (other, self))
            raise MismatchError(f"it has {theirs}, but {owner} has {ours}", remedy)
