"""The Infineon source against a mock of `ifxradarsdk`, written from that module's source."""

import json
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from capture_writers import INFINEON_SHAPE, write_infineon

import echoform

COUNTS = np.random.default_rng(0).integers(0, 4096, (6, 3, 8, 32))


class GeneralError(Exception):
    def __repr__(self):
        return self.args[0]


@pytest.fixture
def sdk(monkeypatch):
    """`script` holds the frames and the errors that the board gives in turn."""
    state = SimpleNamespace(script=[], sequences=[], open=0, is_plugged_in=True)

    class DeviceFmcw:
        def __init__(self, uuid=None):
            if not state.is_plugged_in:
                raise GeneralError("no compatible device found")

        def __enter__(self):
            state.open += 1
            return self

        def __exit__(self, *error):
            state.open -= 1

        def create_simple_sequence(self, config):
            return config

        def set_acquisition_sequence(self, sequence):
            state.sequences.append(sequence)

        def get_sensor_information(self):
            return {"description": "BGT60TR13C"}

        def get_next_frame(self, timeout_ms=None):
            time.sleep(0.02)
            step = state.script.pop(0) if state.script else COUNTS[-1]
            if isinstance(step, Exception):
                raise step
            return [(2 * step / 4095 - 1).astype(np.float32)]

    types = {"FmcwSequenceChirp": SimpleNamespace, "FmcwSimpleSequenceConfig": SimpleNamespace}
    modules = {"": {}, ".common": {}, ".common.exceptions": {"GeneralError": GeneralError}}
    for name, held in (
        modules | {".fmcw": {"DeviceFmcw": DeviceFmcw}, ".fmcw.types": types}
    ).items():
        monkeypatch.setitem(sys.modules, f"ifxradarsdk{name}", SimpleNamespace(**held))
    return state


@pytest.fixture
def config(tmp_path):
    gains = {"if_gain_dB": 23, "tx_power_level": 31, "hp_cutoff_Hz": 8e4, "aaf_cutoff_Hz": 6e5}
    return write_infineon(tmp_path, COUNTS, **gains) / "config.json"


def test_a_board_is_recorded_as_its_makers_tool_would(sdk, config, tmp_path, run, impatient):
    sdk.script = [*COUNTS[:3], GeneralError("FIFO overflow"), *COUNTS[3:]]
    out = tmp_path / "out.h5"
    result = run("record", "infineon", out, "--config", config, "--seconds", 1, "--json")
    recorded, theirs = echoform.read(out), echoform.read(config)
    np.testing.assert_array_equal(recorded.adc[:6], theirs.adc)
    assert (recorded.radio, recorded.adc.dtype) == (theirs.radio, theirs.adc.dtype)
    assert abs(recorded.clock_start - time.time()) < 60 and (np.diff(recorded.time) > 0).all()
    assert json.loads(result)["reconnections"] == 1 and sdk.open == 0
    sequence, chirp = sdk.sequences[1], sdk.sequences[1].chirp
    assert (sequence.num_chirps, chirp.num_samples, chirp.rx_mask, chirp.tx_mask) == (8, 32, 7, 1)
    assert chirp.end_frequency_Hz == INFINEON_SHAPE["end_frequency_Hz"]
    assert (chirp.if_gain_dB, chirp.lp_cutoff_Hz, chirp.tx_power_level) == (23, 600_000, 31)


def test_a_missing_board_is_an_error(sdk, config, run):
    sdk.is_plugged_in = False
    assert "no compatible device" in run("live", "infineon", "--config", config, status=2)


def test_the_missing_module_is_named(monkeypatch, config, run):
    monkeypatch.setitem(sys.modules, "ifxradarsdk", None)
    assert "needs ifxradarsdk" in run("live", "infineon", "--config", config, status=2)
