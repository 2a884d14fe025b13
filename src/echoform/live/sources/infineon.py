"""An Infineon radar board, through the maker's `ifxradarsdk`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from echoform.capture import FmcwCapture
from echoform.errors import EchoformError
from echoform.formats.chirps import read_chirp_settings
from echoform.formats.chirps.settings import ChirpSettings
from echoform.live.sources.base import LiveSource, Piece, Pieces
from echoform.sim.fmcw_board import CONFIG, FULL_SCALE

_UNLESS_GIVEN: dict[str, Any] = {
    "tx_power_level": 31,
    "if_gain_db": 33,
    "high_pass": 80_000,
    "low_pass": 500_000,
}


class InfineonSource(LiveSource):
    is_host_timed = True
    advice = "Check the board's cable."

    def __init__(self, uuid: str | None, config: Path | None):
        self._uuid, self._start = uuid, 0.0
        settings = read_chirp_settings(config or CONFIG)
        unset = {k: v for k, v in _UNLESS_GIVEN.items() if getattr(settings.radio, k) is None}
        self._settings = replace(settings, radio=replace(settings.radio, **unset))
        if not settings.samples or "Infineon" not in (settings.radio.device or ""):
            remedy = "Name an Infineon JSON with a single shape or a sequence."
            raise EchoformError("it does not give the chirp of an Infineon board", remedy, config)

    def connect(self) -> Pieces:
        try:
            from ifxradarsdk.common.exceptions import GeneralError
            from ifxradarsdk.fmcw import DeviceFmcw
        except ImportError:
            remedy = "Install its wheel, from python_wheels/ in Infineon's Radar Development Kit."
            raise EchoformError("an Infineon board needs ifxradarsdk", remedy) from None
        try:
            with DeviceFmcw(uuid=self._uuid) as board:
                yield from self._frames(board)
        except GeneralError as error:
            raise OSError(repr(error)) from None

    def _frames(self, board: Any) -> Pieces:
        board.set_acquisition_sequence(board.create_simple_sequence(_sequence(self._settings)))
        device = f"Infineon {board.get_sensor_information()['description']}"
        timeout_ms = min(round(1000 + 3000 * (self._settings.frame_period or 0)), 65535)
        yield None
        while True:
            # One cube [rx, chirp, sample] a transmitter, from -1 to 1. Recordings hold counts.
            cubes = np.concatenate(board.get_next_frame(timeout_ms))
            arrival = time.monotonic()
            self._start = self._start or arrival
            counts = np.rint((cubes + 1) * (FULL_SCALE / 2)).astype(np.uint16)
            radio = self._settings.radio_for(counts.shape)
            radio = replace(radio, device=device, adc_limits=(0, FULL_SCALE))
            times = np.array([arrival - self._start])
            yield Piece(FmcwCapture(counts[None], times, radio, clock_start=self._start), arrival)


def _sequence(settings: ChirpSettings) -> Any:
    from ifxradarsdk.fmcw.types import FmcwSequenceChirp, FmcwSimpleSequenceConfig

    radio = settings.radio
    sweep = radio.slope * (settings.samples or 0) / radio.sample_rate
    return FmcwSimpleSequenceConfig(
        frame_repetition_time_s=radio.frame_period,
        chirp_repetition_time_s=radio.chirp_period,
        num_chirps=settings.chirps,
        tdm_mimo=len(radio.transmitters) > 1,
        chirp=FmcwSequenceChirp(
            start_frequency_Hz=radio.start_frequency,
            end_frequency_Hz=round(radio.start_frequency + sweep),
            sample_rate_Hz=radio.sample_rate,
            num_samples=settings.samples,
            rx_mask=sum(1 << number - 1 for number in radio.receivers),
            tx_mask=sum(1 << number - 1 for number in radio.transmitters),
            tx_power_level=radio.tx_power_level,
            if_gain_dB=radio.if_gain_db,
            hp_cutoff_Hz=radio.high_pass,
            lp_cutoff_Hz=radio.low_pass,
        ),
    )
