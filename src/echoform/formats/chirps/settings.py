"""What a radar's settings say about its recordings."""

from dataclasses import dataclass, replace

from echoform.capture import FmcwRadio
from echoform.errors import MismatchError


@dataclass(frozen=True)
class ChirpSettings:
    radio: FmcwRadio
    chirps: int | None  # of each transmitter in a frame; None if the file does not say
    samples: int | None
    notes: tuple[str, ...] = ()
    # The rest concerns the DCA1000 only.
    is_complex: bool = False
    bits: int = 16
    lanes: int = 2
    q_first: bool = False
    frames: int = 0  # 0 is endless
    has_stream_headers: bool = False

    @property
    def frame_period(self) -> float | None:
        return self.radio.frame_period

    @property
    def frame_shape(self) -> tuple[int, int | None, int | None]:
        return len(self.radio.receivers) * len(self.radio.transmitters), self.chirps, self.samples

    def radio_for(self, shape: tuple[int, ...]) -> FmcwRadio:
        """The radio of frames with this [rx, chirp, sample] shape, if the settings fit them."""
        if any(
            size not in (None, found) for size, found in zip(self.frame_shape, shape, strict=True)
        ):
            raise MismatchError(
                f"its frames have the shape {shape} (rx, chirp, sample), "
                f"but the settings give {self.frame_shape}",
                "Give the settings that it was recorded with.",
            )
        if self.samples is None:  # the slope was worked out for a single sample
            return replace(self.radio, slope=self.radio.slope / shape[2])
        return self.radio


def antennas_in(mask: float) -> tuple[int, ...]:
    return tuple(bit + 1 for bit in range(8) if int(mask) >> bit & 1)
