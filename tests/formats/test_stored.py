"""Echoform's own HDF5, NPZ and MAT files."""

import json
import subprocess
import sys
from contextlib import suppress

import h5py
import numpy as np
import pytest
from capture_writers import INTEL_20, MAC, noise
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import loadmat

import echoform
from echoform import CirCapture, EchoformError, FmcwCapture, FmcwRadio, WifiCapture, WifiRadio
from echoform.formats import mat, source

TIME = np.arange(5) / 7
CHIRP = FmcwRadio(60e9, 1e14, 2e6, 5e-4, 0.05, receivers=(1, 3), adc_limits=(0, 4095))
CAPTURES = {
    "bytes": WifiCapture(noise((5, 30, 3, 1), 128).astype("c8"), TIME, INTEL_20, simulated=True),
    "mixed": WifiCapture(
        noise((5, 30, 1, 2), 128) / 3,
        TIME,
        INTEL_20,
        WifiRadio("Küche", 5.2e9, None, 78125.0, True, 127),
        noise((5, 30, 1, 2), 9).real > np.array([-99, -99, 0, 0, -99])[:, None, None, None],
        {"damaged line": 3},
        fields={
            "transmitter": np.array([MAC, "", "Küche", MAC, MAC]),
            "rssi_dbm": np.array([1, np.nan, 3, 4, 5], np.float32),
            "chain_rssi_db": np.arange(15, dtype=np.uint8).reshape(5, 3),
        },
        clock_start=1.7e9 + 1e-6,
        notes=("a note",),
    ),
    "one packet": WifiCapture(np.full((1, 1, 1, 1), 300j, "c8"), [0], [4], fields={"mode": [""]}),
    "fmcw": FmcwCapture(np.arange(320, dtype=np.uint16).reshape(5, 2, 1, 32), TIME, CHIRP),
    "cir": CirCapture(noise((5, 2, 2, 9), 9999).astype("c8"), TIME),
}


def assert_equal(found, expected):
    assert type(found) is type(expected)
    assert found.samples.dtype == expected.samples.dtype
    np.testing.assert_equal(vars(found), vars(expected))


@pytest.mark.parametrize("name", CAPTURES)
@pytest.mark.parametrize("file", ["a.h5", "a.npz", "a.mat", "large.mat"])
def test_everything_reads_back_equal(tmp_path, monkeypatch, name, file):
    monkeypatch.setattr(source, "CHUNK_BYTES", 1500)
    if file == "large.mat":
        monkeypatch.setattr(mat, "LARGEST_VERSION_5", 0)
    echoform.write(CAPTURES[name], tmp_path / file)
    assert_equal(echoform.read(tmp_path / file), CAPTURES[name])
    echoform.write(echoform.open_capture(tmp_path / file), tmp_path / "again.npz")
    assert_equal(echoform.read(tmp_path / "again.npz"), CAPTURES[name])


def test_the_files_open_without_echoform(tmp_path):
    capture = CAPTURES["bytes"]
    for name in ("a.h5", "a.npz", "a.mat"):
        echoform.write(capture, tmp_path / name)
    with h5py.File(tmp_path / "a.h5") as file:
        assert file["csi"].dtype == np.int8
        np.testing.assert_array_equal(file["csi"][:] @ [1, 1j], capture.csi)
        assert file["valid"][:].all() and json.loads(file.attrs["echoform"])["version"] == 1
    with np.load(tmp_path / "a.npz") as arrays:
        np.testing.assert_array_equal(arrays["csi"], capture.csi)
    np.testing.assert_array_equal(loadmat(tmp_path / "a.mat")["csi"], capture.csi)


def test_a_later_version_is_named(tmp_path):
    echoform.write(CAPTURES["bytes"], tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        file.attrs["echoform"] = '{"version": 7}'
    with pytest.raises(EchoformError, match=r"a\.h5: .* version 7"):
        echoform.read(tmp_path / "a.h5")


def test_a_file_whose_writer_died_is_read_up_to_its_last_time(tmp_path):
    script = """
import os, sys, h5py, numpy as np, echoform
from echoform.formats.hdf5 import Writer
chunk = echoform.WifiCapture(np.ones((3, 2, 1, 1), "c8"), [0, 1, 2], [1, 2])
file = h5py.File(sys.argv[1], "w", libver=("v110", "v110"))
writer = Writer(file, chunk, np.dtype("i1"), 100)
file.swmr_mode = True
writer.append(chunk)
file["csi"].resize(5, axis=0)
file["csi"].flush()
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.h5"], check=True)
    np.testing.assert_array_equal(echoform.read(tmp_path / "a.h5").csi, np.ones((3, 2, 1, 1)))


@pytest.fixture(scope="module", params=["a.h5", "a.npz", "a.mat"])
def stored(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / request.param
    echoform.write(CAPTURES["mixed"], path)
    return path.read_bytes()


@settings(max_examples=20)
@given(data=st.data())
def test_a_cut_file_is_refused_rather_than_padded(read_bytes, stored, data):
    with pytest.raises(EchoformError):
        read_bytes(stored[: data.draw(st.integers(0, len(stored) - 8))])


@settings(max_examples=20)
@given(data=st.data(), flip=st.integers(1, 255))
def test_a_corrupted_byte_gives_a_capture_or_a_message(read_bytes, stored, data, flip):
    damaged = bytearray(stored)
    damaged[data.draw(st.integers(0, len(stored) - 1))] ^= flip
    with suppress(EchoformError):
        assert read_bytes(bytes(damaged)).csi.shape == CAPTURES["mixed"].csi.shape


def test_a_mat_file_with_an_unknown_type_never_reaches_scipy(tmp_path, read_bytes):
    echoform.write(CAPTURES["bytes"], tmp_path / "a.mat")
    data = bytearray((tmp_path / "a.mat").read_bytes())
    data[data.rindex(b"time") + 4] = 99
    with pytest.raises(EchoformError, match="wrong parts"):
        read_bytes(bytes(data))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"csi": np.ones((5, 30))}, "packet, subcarrier, rx, tx"),
        ({"time": TIME[:4]}, "5 packets"),
        ({"time": TIME * np.nan}, "NaN"),
        ({"subcarriers": INTEL_20[::-1]}, "ascending"),
        ({"valid": np.ones((5, 30), bool)}, "valid has shape"),
        ({"fields": {"transmitter": [MAC]}}, "transmitter has shape"),
    ],
)
def test_captures_from_plain_arrays_are_checked(change, message):
    arrays = {"csi": np.ones((5, 30, 1, 1)), "time": TIME, "subcarriers": INTEL_20}
    with pytest.raises(EchoformError, match=message):
        WifiCapture(**arrays | change)
