"""The radar that a hand model was trained for."""

from math import isclose

import numpy as np
from pydantic import BaseModel, ConfigDict

from echoform.capture import SPEED_OF_LIGHT, Capture, FmcwCapture
from echoform.dsp.antennas import BGT60TR13C, Antennas
from echoform.errors import MismatchError

WINDOW = 1.5  # s of frames that an answer may use
_MOST_FRAMES = 64
# Each setting's name, unit and scale in messages, and by what share a board may round it.
_COMPARED = {
    "receivers": ("receivers", "", 1, 0),
    "samples": ("samples a chirp", "", 1, 0),
    "chirps": ("chirps a frame", "", 1, 0),
    "carrier": ("centre", " GHz", 1e9, 1e-3),
    "bandwidth": ("sweep", " GHz", 1e9, 0.01),
    "sample_rate": ("sample rate", " MHz", 1e6, 0.01),
    "chirp_period": ("chirp period", " us", 1e-6, 0.03),
    "frame_period": ("frame period", " ms", 1e-3, 0.05),
    "if_gain_db": ("IF gain", " dB", 1, 1e-3),
    "tx_power_level": ("transmit power level", "", 1, 0),
    "high_pass": ("high-pass filter", " kHz", 1e3, 0.01),
    "low_pass": ("low-pass filter", " kHz", 1e3, 0.01),
}


class HandRadio(BaseModel):
    model_config = ConfigDict(frozen=True)
    receivers: tuple[int, ...]
    places: tuple[tuple[float, float], ...]
    samples: int
    chirps: int
    carrier: float
    bandwidth: float
    sample_rate: float
    chirp_period: float
    frame_period: float
    if_gain_db: float | None  # these four cannot differ where a capture does not record them
    tx_power_level: int | None
    high_pass: float | None
    low_pass: float | None

    @classmethod
    def of(cls, capture: Capture, antennas: Antennas = BGT60TR13C) -> HandRadio:
        remedy = "Give a recording of an Infineon BGT60TR13C."
        if not isinstance(capture, FmcwCapture):
            raise MismatchError(f"it is a {capture.KIND} capture, not an FMCW radar's", remedy)
        radio, (_, rows, chirps, samples) = capture.radio, capture.adc.shape
        if np.iscomplexobj(capture.adc) or len(radio.transmitters) > 1 or radio.slope < 0:
            cause = "it is not from a radar with one transmitter, a rising chirp and real samples"
            raise MismatchError(cause, remedy)
        if not radio.frame_period:
            raise MismatchError("its frame period is not known", "Give it with --config.")
        receivers = radio.receivers or tuple(range(1, rows + 1))
        return cls(
            receivers=receivers,
            places=antennas.rows(receivers).tolist(),
            samples=samples,
            chirps=chirps,
            carrier=capture.carrier,
            bandwidth=capture.bandwidth,
            sample_rate=radio.sample_rate,
            chirp_period=radio.chirp_period,
            frame_period=radio.frame_period,
            if_gain_db=radio.if_gain_db,
            tx_power_level=radio.tx_power_level,
            high_pass=radio.high_pass,
            low_pass=radio.low_pass,
        )

    @property
    def antennas(self) -> Antennas:
        return Antennas(BGT60TR13C.transmitter, dict(zip(self.receivers, self.places, strict=True)))

    @property
    def range_resolution(self) -> float:
        return SPEED_OF_LIGHT / (2 * self.bandwidth)

    @property
    def window_frames(self) -> int:
        return min(max(int(WINDOW / self.frame_period + 1e-3), 1), _MOST_FRAMES)

    def require(self, capture: Capture, whose: str, remedy: str) -> None:
        """Refuse a capture from another radar, and name each setting that differs."""
        other, differences = self.of(capture, self.antennas), []
        for key, (name, unit, scale, tolerance) in _COMPARED.items():
            has, wants = getattr(other, key), getattr(self, key)
            if has is None or wants is None:
                continue
            if tolerance and not isclose(has, wants, rel_tol=tolerance):
                differences.append(f"{name} {has / scale:.4g}{unit}, not {wants / scale:.4g}")
            elif not tolerance and has != wants:
                differences.append(f"{name} {has}, not {wants}")
        if differences:
            raise MismatchError(f"its chirp is not {whose} ({'; '.join(differences)})", remedy)
