"""The settings of TI's mmWave radars: a demo's .cfg script, or mmWave Studio's log."""

import re
from dataclasses import replace

from echoform.capture import FmcwRadio
from echoform.errors import FormatError
from echoform.formats.chirps.settings import ChirpSettings, antennas_in

_MOST_CHIRPS_IN_A_LOOP = 512  # the chips hold no more
_FOUR_LANE_CHIPS = re.compile("R1[24]|R22")


class _Commands:
    """A script or a log, in which later commands replace earlier ones."""

    def __init__(self, lines: list[tuple[str, list[str]]]):
        self._lines = lines

    def every(self, name: str) -> list[list[float]]:
        return [list(map(float, words)) for command, words in self._lines if command == name]

    def last(self, name: str, default: list[float] | None = None) -> list[float]:
        found = self.every(name)
        if not found and default is None:
            raise KeyError(name)
        return found[-1] if found else default or []

    def loop(
        self, chirp: str, profile: str, first: float, last: float
    ) -> tuple[list[float], tuple[int, ...]]:
        """The profile of the chirps from `first` to `last`, and the transmitter of each."""
        if not 0 <= last - first < _MOST_CHIRPS_IN_A_LOOP:
            raise ValueError(f"a frame runs from chirp {first:g} to {last:g}")
        defined = self.every(chirp)[::-1]
        chirps = []
        for index in range(int(first), int(last) + 1):
            chirps.append(next((c for c in defined if c[0] <= index <= c[1]), []))
            if not chirps[-1]:
                raise KeyError(f"{chirp} {index}")
        if len({tuple(c[2:7]) for c in chirps}) > 1 or any(chirps[0][3:7]):
            raise FormatError(
                "its chirps differ within a frame", "Record with a single chirp shape."
            )
        profiles = {values[0]: values for values in self.every(profile)}
        if chirps[0][2] not in profiles:
            raise KeyError(f"{profile} {chirps[0][2]:g}")
        return profiles[chirps[0][2]], tuple((*antennas_in(c[7]), 0)[0] for c in chirps)


def parse_ti_cfg(text: str) -> ChirpSettings:
    lines = [line.partition("%")[0].split() for line in text.splitlines()]
    commands = _Commands([(words[0], words[1:]) for words in lines if words])
    if commands.every("chirpComnCfg") or commands.last("dfeDataOutputMode", [1])[0] != 1:
        raise FormatError(
            "it sets up an xWRL device, advanced frames or a continuous wave, which are not read",
            "Reshape the samples yourself and build an `echoform.FmcwCapture`.",
        )
    first, last, loops, frames, period_ms = commands.last("frameCfg")[:5]
    profile, transmitters = commands.loop("chirpCfg", "profileCfg", first, last)
    _, start_ghz, idle_us, adc_start_us, ramp_us, _, _, slope_mhz_us, _, samples, ksps = profile[
        :11
    ]
    _, _, q_first, in_blocks = commands.last("adcbufCfg", [-1, 0, 0, 1])[:4]
    _, header, content, software = commands.last("lvdsStreamCfg", [-1, 0, 1, 0])[:4]
    platform = re.search(r"Platform: *(\w+)", text)
    chip = platform[1] if platform else "mmWave radar"
    radio = FmcwRadio(
        start_frequency=start_ghz * 1e9,
        slope=slope_mhz_us * 1e12,
        sample_rate=ksps * 1e3,
        chirp_period=len(transmitters) * (idle_us + ramp_us) * 1e-6,
        frame_period=period_ms * 1e-3,
        adc_delay=adc_start_us * 1e-6,
        receivers=antennas_in(commands.last("channelCfg")[0]),
        transmitters=transmitters,
        device=f"TI {chip}",
    )
    return replace(
        _settings(radio, loops, samples, commands.last("adcCfg")),
        lanes=4 if _FOUR_LANE_CHIPS.search(chip) or not in_blocks else 2,
        q_first=bool(q_first),
        frames=int(frames),
        has_stream_headers=bool(header or software or content > 1),
    )


def parse_studio_log(text: str) -> ChirpSettings:
    # The log keeps every attempt; what was set after the last start made no recording.
    text = text.rpartition("API:SensorStart")[0] or text
    calls = re.findall(r"API:(\w+),([^\r\n]*)", text)
    commands = _Commands([(name, rest.strip(", ").split(",")) for name, rest in calls])
    chip = ["mmWave radar", *re.findall(r"select_chip_version,(\w+)", text)][-1]
    frequency_unit = (2.7e9 if re.search(r"R6\d", chip) else 3.6e9) / 2**26  # Hz; 60 or 77 GHz
    first, last, frames, loops, period = commands.last("FrameConfig")[:5]
    profile, transmitters = commands.loop("ChirpConfig", "ProfileConfig", first, last)
    _, start, idle, adc_start, ramp, _, _, slope, _, samples, ksps = profile[:11]
    radio = FmcwRadio(
        start_frequency=start * frequency_unit,
        slope=slope * frequency_unit * 900e6,
        sample_rate=ksps * 1e3,
        chirp_period=len(transmitters) * (idle + ramp) * 10e-9,
        frame_period=period * 5e-9,
        adc_delay=adc_start * 10e-9,
        receivers=antennas_in(commands.last("ChannelConfig")[1]),
        transmitters=transmitters,
        device=f"TI {chip}",
    )
    return replace(
        _settings(radio, loops, samples, commands.last("AdcOutConfig")),
        lanes=4 if _FOUR_LANE_CHIPS.search(chip) or commands.last("LaneConfig")[0] == 15 else 2,
        q_first=bool(commands.last("DataFmtConfig", [0] * 4)[3]),
        frames=int(frames),
    )


def _settings(radio: FmcwRadio, loops: float, samples: float, adc: list[float]) -> ChirpSettings:
    depth, sample_format = adc[:2]
    if depth not in (0, 1, 2):
        raise ValueError(f"the ADC's depth code is {depth:g}")
    return ChirpSettings(
        radio,
        int(loops),
        int(samples),
        is_complex=sample_format in (1, 2),
        bits=12 + 2 * int(depth),
    )
