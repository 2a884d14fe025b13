import json

import numpy as np
import pytest
import sigmf
from scipy.signal import fftconvolve

import echoform
from echoform.dsp import golay
from echoform.face import Scenario
from echoform.formats import sigmf as reader


def transmit(cir, length):
    """[sample, rx]: the transmitters take turns, through channels [frame, tx, rx, tap]."""
    packet = np.pad(golay.preamble(length), (37, length))
    turns = fftconvolve(packet[None, None], cir.reshape(-1, *cir.shape[2:]), axes=2)
    return turns.swapaxes(1, 2).reshape(-1, cir.shape[2]).astype(np.complex64, order="C")


def save(folder, samples, captures=None, datatype="cf32_le", **fields):
    stated = {"core:datatype": datatype, "core:num_channels": samples.shape[1]}
    stated |= {"core:sample_rate": 1.76e9, "core:version": "1.2.0", reader.TRANSMITTERS: 2}
    stated["core:extensions"] = [{"name": "echoform", "version": "1.0.0", "optional": True}]
    captures = captures or [{"core:sample_start": 0, "core:frequency": 58.32e9}]
    meta = {"global": stated | fields, "captures": captures, "annotations": []}
    samples.tofile(folder / "take.sigmf-data")
    (folder / "take.sigmf-meta").write_text(json.dumps(meta))
    return folder / "take.sigmf-meta"


@pytest.fixture
def cir():
    taps = 0.1 * np.random.default_rng(0).standard_normal((4, 2, 3, 20, 2)).view(complex)[..., 0]
    taps[..., 0] = 1
    return taps


def test_every_file_of_a_recording_gives_the_channel(tmp_path, cir):
    meta = save(tmp_path, transmit(cir, 128))
    sigmf.fromfile(meta).archive(tmp_path / "packed.sigmf")
    for path in (meta, meta.with_suffix(".sigmf-data"), tmp_path / "packed.sigmf"):
        capture = echoform.read(path)
        np.testing.assert_allclose(capture.cir, np.pad(cir, [(0, 0)] * 3 + [(0, 108)]), atol=1e-5)
        assert (capture.radio.carrier, capture.simulated) == (58.32e9, False)
        np.testing.assert_allclose(np.diff(capture.time), 2 * (3328 + 37 + 128 + 19) / 1.76e9)


def test_the_simulated_waveform_correlates_to_the_simulated_response(tmp_path):
    direct = Scenario().probe(0, 2).cir[:1]
    cir = np.pad(direct, [(0, 0)] * 3 + [(6, 0)])  # the gate opens at 25 cm
    cir[..., 0] = 100  # leakage
    fields = {"core:sample_rate": 3.52e9, reader.TRANSMITTERS: 32}
    found = echoform.read(save(tmp_path, transmit(cir, 256), **fields)).cir
    assert found.shape == (1, 32, 32, 256)
    np.testing.assert_allclose(found[..., 6:12], direct, atol=1e-3)


def test_integers_in_dated_segments_read_in_pieces(tmp_path, cir, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_BYTES", 1)
    cir = np.tile(cir, (3, 1, 1, 1))
    counts = np.rint(transmit(cir, 128).view(np.float32) * 4096).astype("<i2").reshape(-1, 3, 2)
    segments = [
        {"core:sample_start": i * len(counts) // 12, "core:datetime": f"2026-01-01T00:00:{i:02}.5Z"}
        for i in range(12)
    ]
    capture = echoform.read(save(tmp_path, counts, segments, "ci16_le"))
    np.testing.assert_allclose(capture.cir[..., :20] * 8, cir, atol=1e-3)
    np.testing.assert_allclose(capture.time, np.arange(12), atol=1e-6)
    assert "Assumed 60.48 GHz" in capture.notes[0]


def test_a_cut_recording_gives_its_whole_frames(tmp_path, cir):
    capture = echoform.read(save(tmp_path, transmit(cir, 128)[:-900]))
    assert (len(capture), sum(capture.skipped.values())) == (3, 1)


def test_a_lost_packet_is_not_given_to_another_transmitter(tmp_path, cir):
    cir[1, 0] = 0
    with pytest.raises(echoform.EchoformError, match="even runs"):
        echoform.read(save(tmp_path, transmit(cir, 128)))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"core:sample_rate": 2e9}, "2 GS/s"),
        ({"core:datatype": "rf32_le"}, "rf32_le"),
        ({"core:datatype": "other"}, "damaged"),
        ({"core:num_channels": 0}, "damaged"),
        ({"core:sha512": "0" * 128}, "hash"),
        ({reader.TRANSMITTERS: "two"}, "whole number"),
        ({reader.TRANSMITTERS: 32}, "8 whole"),
    ],
)
def test_unusable_recordings_name_their_cause(tmp_path, cir, run, fields, cause):
    assert cause in run("inspect", save(tmp_path, transmit(cir, 128), **fields), status=2)


def test_missing_samples_are_named(tmp_path, cir, run):
    meta = save(tmp_path, transmit(cir, 128))
    meta.with_suffix(".sigmf-data").unlink()
    assert ".sigmf-data" in run("inspect", meta, status=2)
