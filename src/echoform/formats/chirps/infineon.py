"""The JSON settings of Infineon's radar SDK: a single shape, a scene or a sequence."""

import json
from typing import Any

from echoform.capture import SPEED_OF_LIGHT, FmcwRadio
from echoform.errors import FormatError
from echoform.formats.chirps.settings import ChirpSettings, antennas_in

_DEFAULT_SAMPLE_RATE = 2e6  # Hz, the SDK's default
_DEFAULT_CENTRE = 60.75e9  # Hz, the middle of the BGT60TR13C's band


def parse_infineon_json(text: str) -> ChirpSettings:
    return settings_of(shape_of(json.loads(text)))


def shape_of(document: dict[str, Any]) -> dict[str, Any]:
    """Any of the three kinds of settings, with the names of a single shape."""
    device = document.get("device_config", document)
    if "sequence" in document:
        return _flatten_sequence(document["sequence"])
    if "fmcw_scene" in device and "fmcw_single_shape" not in device:
        return _guess_from_scene(device["fmcw_scene"])
    return device["fmcw_single_shape"]


def _optional(shape: dict[str, Any], name: str) -> int | None:
    return None if shape.get(name) is None else int(shape[name])


def settings_of(shape: dict[str, Any]) -> ChirpSettings:
    older = "lower_frequency_Hz" in shape
    start = float(shape["lower_frequency_Hz" if older else "start_frequency_Hz"])
    end = float(shape["upper_frequency_Hz" if older else "end_frequency_Hz"])
    rate = float(shape.get("sample_rate_Hz", _DEFAULT_SAMPLE_RATE))
    samples, chirps = shape["num_samples_per_chirp"], shape["num_chirps_per_frame"]
    transmitters = tuple(map(int, shape.get("tx_antennas", [1])))
    radio = FmcwRadio(
        start_frequency=start,
        slope=(end - start) * rate / (samples or 1),
        sample_rate=rate,
        chirp_period=float(shape["chirp_repetition_time_s"]),
        frame_period=float(shape["frame_repetition_time_s"]),
        receivers=tuple(sorted(map(int, shape["rx_antennas"]))),
        transmitters=transmitters if shape.get("mimo_mode") == "tdm" else transmitters[:1],
        device="Infineon FMCW radar",
        if_gain_db=_optional(shape, "if_gain_dB"),
        tx_power_level=_optional(shape, "tx_power_level"),
        high_pass=_optional(shape, "hp_cutoff_Hz"),
        low_pass=_optional(shape, "lp_cutoff_Hz") or _optional(shape, "aaf_cutoff_Hz"),
    )
    wishes = (
        "The settings state a wished resolution, not the chirp: ranges and speeds are approximate."
    )
    return ChirpSettings(
        radio, chirps and int(chirps), samples and int(samples), () if samples else (wishes,)
    )


def _flatten_sequence(sequence: list[dict[str, Any]]) -> dict[str, Any]:
    def of_type(items: list[dict[str, Any]], kind: str) -> list[dict[str, Any]]:
        return [item for item in items if item["type"] == kind]

    frame = of_type(sequence, "loop")[0]
    loops = of_type(frame["sub_sequence"], "loop")
    if len(loops) > 1:
        raise FormatError(
            "its frames have several chirp loops", "Record with a single chirp shape."
        )
    loop: dict[str, Any] = loops[0] if loops else frame | {"num_repetitions": 1}
    chirps = of_type(loop["sub_sequence"], "chirp")
    return chirps[0] | {
        "num_samples_per_chirp": chirps[0]["num_samples"],
        "num_chirps_per_frame": loop["num_repetitions"],
        "chirp_repetition_time_s": loop["repetition_time_s"],
        "frame_repetition_time_s": frame["repetition_time_s"],
        "rx_antennas": antennas_in(chirps[0]["rx_mask"]),
        "tx_antennas": [antennas_in(chirp["tx_mask"])[0] for chirp in chirps],
        "mimo_mode": "tdm",
    }


def _guess_from_scene(scene: dict[str, Any]) -> dict[str, Any]:
    centre = scene.get("center_frequency_Hz") or _DEFAULT_CENTRE
    bandwidth = SPEED_OF_LIGHT / (2 * scene["range_resolution_m"])
    return scene | {
        "start_frequency_Hz": centre - bandwidth / 2,
        "end_frequency_Hz": centre + bandwidth / 2,
        "chirp_repetition_time_s": SPEED_OF_LIGHT / (4 * centre * scene["max_speed_m_s"]),
        "num_samples_per_chirp": None,
        "num_chirps_per_frame": None,
    }
