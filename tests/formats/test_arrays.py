import struct
import tracemalloc

import h5py
import numpy as np
import pytest
from capture_writers import HT_20, interleave, noise, ti_cfg
from scipy.io import savemat

import echoform
from echoform import EchoformError
from echoform.formats import source

CSI = noise((6, 56, 3, 2), 100)
WIFI = {"axes": "packet,subcarrier,rx,tx", "subcarriers": "ht20", "rate": 100}


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def save_mat_73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            pairs = np.rec.fromarrays([values.T.real, values.T.imag], names="real,imag")
            file[name] = pairs if np.iscomplexobj(values) else values.T
    with path.open("r+b") as raw:
        raw.write(b"MATLAB 7.3 MAT-file")


SAVERS = {
    "a.npy": lambda path, csi: np.save(path, np.ascontiguousarray(csi)),
    "fortran.npy": lambda path, csi: np.save(path, np.asfortranarray(csi).astype(">c8")),
    "a.npz": np.savez,
    "deflated.npz": np.savez_compressed,
    "a.mat": lambda path, **arrays: savemat(path, arrays),
    "struct.mat": lambda path, **arrays: savemat(path, {"take": arrays}, do_compression=True),
    "v73.mat": save_mat_73,
    "a.h5": save_hdf5,
}


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 0, 1)])
def test_any_container_in_any_axis_order(tmp_path, monkeypatch, name, order):
    monkeypatch.setattr(source, "CHUNK_BYTES", 12_000)
    SAVERS[name](tmp_path / name, csi=CSI.transpose(order))
    axes = ",".join(echoform.WifiCapture.AXES[axis] for axis in order)
    opened = echoform.open_capture(tmp_path / name, **WIFI | {"axes": axes}, carrier=5.2e9)
    capture = opened.read()
    np.testing.assert_array_equal(capture.csi, CSI)
    np.testing.assert_array_equal(np.concatenate([chunk.csi for chunk in opened.chunks()]), CSI)
    np.testing.assert_array_equal(capture.subcarriers, HT_20)
    assert (capture.time[-1], capture.radio.carrier, capture.radio.bandwidth) == (0.05, 5.2e9, 20e6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"csi \(6, 56, 3, 2\), t \(6,\), and does not say what the axes are.*--axes"),
        (WIFI | {"subcarriers": None}, "56 subcarriers, and does not say which.*ht20"),
        (WIFI | {"subcarriers": "-28..28"}, "'-28..28' gives 57"),
        (WIFI | {"rate": None}, "--rate.*--time"),
        (WIFI | {"axes": "packet,subcarrier"}, r"shape \(6, 56, 3, 2\)"),
        (WIFI | {"axes": "packet,chirp,rx,tx"}, "not the axes of a capture"),
        (WIFI | {"variable": "h"}, "no array named 'h'. It holds csi"),
        (WIFI | {"axes": "frame,rx,chirp,sample"}, "--config"),
    ],
)
def test_what_is_missing_is_asked_for(tmp_path, options, message):
    np.savez(tmp_path / "a.npz", csi=CSI, t=np.arange(6), label="walk")
    with pytest.raises(EchoformError, match=message):
        echoform.read(tmp_path / "a.npz", **options)


def test_amplitude_and_phase_with_times_and_infinities(tmp_path):
    decibels = 20 * np.log10(np.abs(CSI))
    decibels[2, 5] = -np.inf
    savemat(tmp_path / "a.mat", {"db": decibels, "phase": np.angle(CSI), "t": 50 + np.arange(6)})
    with pytest.raises(EchoformError, match="--variable"):
        echoform.read(tmp_path / "a.mat", **WIFI)
    with pytest.raises(EchoformError, match="not complex"):
        echoform.read(tmp_path / "a.mat", **WIFI, variable="db")
    capture = echoform.read(
        tmp_path / "a.mat", **WIFI, variable="db,phase", values="decibels", time="t"
    )
    np.testing.assert_array_equal(capture.valid, np.isfinite(decibels))
    np.testing.assert_allclose(capture.csi, CSI * capture.valid, atol=1e-9)
    assert (capture.time[-1], capture.clock_start) == (5, 50)


def test_driver_buffers_and_an_axis_of_parts(tmp_path):
    csi = noise((4, 64), 100)
    buffers = interleave(np.fft.ifftshift(csi, axes=1), imaginary_first=True).reshape(4, 128)
    np.save(tmp_path / "a.npy", buffers.astype(np.int8))
    capture = echoform.read(
        tmp_path / "a.npy", axes="packet,subcarrier", values="imag-real", subcarriers="fft", rate=1
    )
    np.testing.assert_array_equal(capture.csi[..., 0, 0], csi)
    np.testing.assert_array_equal(capture.select().subcarriers, HT_20)
    np.save(tmp_path / "a.npy", [csi.real, csi.imag])
    capture = echoform.read(
        tmp_path / "a.npy",
        axes="part,packet,subcarrier",
        values="real-imag",
        subcarriers="-32..31",
        rate=1,
    )
    np.testing.assert_array_equal(capture.csi[..., 0, 0], csi)


def test_radar_samples_and_impulse_responses(tmp_path):
    adc = noise((2, 8, 4, 16), 100)
    np.save(tmp_path / "a.npy", adc.transpose(0, 2, 3, 1))
    (tmp_path / "a.cfg").write_text(ti_cfg())
    capture = echoform.read(
        tmp_path / "a.npy", axes="frame,chirp,sample,rx", config=tmp_path / "a.cfg"
    )
    np.testing.assert_array_equal(capture.adc, adc)
    assert capture.time.tolist() == [0, 0.04]
    np.save(tmp_path / "a.npy", adc[0])
    np.testing.assert_array_equal(echoform.read(tmp_path / "a.npy", axes="tx,rx,tap").cir, adc[:1])


def test_pickles_and_outside_files_are_not_opened(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}, {}], [{}, {}]]))
    with pytest.raises(EchoformError, match="holds object"):
        echoform.read(tmp_path / "a.npy", **WIFI)
    save_hdf5(tmp_path / "other.h5", csi=CSI)
    save_hdf5(tmp_path / "a.h5", csi=h5py.ExternalLink(tmp_path / "other.h5", "csi"))
    with pytest.raises(EchoformError, match="holds no array"):
        echoform.read(tmp_path / "a.h5", **WIFI)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((10**9, 56, 3, 2), "the limit is 16 GiB"), ((1, 56, 10**5, 10**5), "the limit is 64 MiB")],
)
def test_a_claimed_size_is_refused_before_it_is_allocated(tmp_path, shape, message):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("csi", shape, np.complex64, chunks=(1, 1, 1, 1))
    with pytest.raises(EchoformError, match=message):
        echoform.read(tmp_path / "a.h5", **WIFI)


@pytest.mark.parametrize(("version", "message"), [(2, "damaged"), (9, "version is 9.0")])
def test_the_length_of_an_npy_header_is_not_trusted(read_bytes, version, message):
    tracemalloc.start()
    with pytest.raises(EchoformError, match=message):
        read_bytes(b"\x93NUMPY" + struct.pack("<HI", version, 1 << 30) + b"{}")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50e6


def test_the_shape_of_a_mat_cell_is_not_trusted(tmp_path, read_bytes):
    savemat(tmp_path / "a.mat", {"take": {"notes": np.array([[1, "a"]], object)}})
    real, claimed = (struct.pack("<4I", 5, 8, 1, size) for size in (2, 1 << 26))
    with pytest.raises(EchoformError, match="claims the shape"):
        read_bytes((tmp_path / "a.mat").read_bytes().replace(real, claimed))
