import numpy as np
import pytest
from capture_writers import HT_20, feitcsi_record, noise, picoscenes_frame

from echoform import EchoformError


@pytest.mark.parametrize("version", range(1, 8))
def test_the_ax200_has_a_clock_in_every_segment_version(read_bytes, version):
    csi = noise((2, 56, 2, 1), 500)
    frames = [picoscenes_frame(p, 2500 * n, 0x2000, version) for n, p in enumerate(csi)]
    capture = read_bytes(b"".join(frames))
    np.testing.assert_array_equal(capture.csi, csi)
    assert capture.time.tolist() == [0, 0.0025]
    assert capture.subcarriers[~capture.valid[0, :, 0, 0]].tolist() == [-21, -7, 7, 21]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 9}, "unknown CSI segment version 9"),
        ({"frame_version": 3}, "unknown frame version 3"),
        ({"device": 0x4321}, "unknown device 0x4321"),
    ],
)
def test_what_is_unknown_is_named(read_bytes, change, message):
    csi = noise((56, 2, 1), 500)
    unknown = picoscenes_frame(csi, 0, **({"device": 0x2000} | change))
    with pytest.raises(EchoformError, match=message):
        read_bytes(unknown * 2)
    assert read_bytes(unknown + picoscenes_frame(csi, 0, 0x2000)).skipped == {message: 1}


def test_the_filler_at_160_mhz_is_removed(read_bytes):
    csi = noise((498, 1, 1), 500)
    capture = read_bytes(picoscenes_frame(csi, 0, 0x2100, bandwidth=160, mode=2))
    np.testing.assert_array_equal(capture.csi[0], np.delete(csi, np.s_[242:256], axis=0))
    assert capture.subcarriers[[0, 241, 242, -1]].tolist() == [-250, -6, 6, 250]


def test_older_and_802_11ax_packets_share_the_finer_spacing(read_bytes):
    older, newer = noise((56, 2, 1), 500), noise((242, 2, 1), 500)
    capture = read_bytes(feitcsi_record(older, 0) + feitcsi_record(newer, 1, mode=4))
    assert capture.radio.subcarrier_spacing == 78125
    np.testing.assert_array_equal(capture.csi[0, np.isin(capture.subcarriers, 4 * HT_20)], older)
    with pytest.raises(EchoformError, match="mixes modes"):
        capture.require_unmixed()


def test_an_unknown_feitcsi_layout_is_named(read_bytes):
    with pytest.raises(EchoformError, match="3984 subcarriers, EHT, 320 MHz"):
        read_bytes(feitcsi_record(noise((3984, 1, 1), 9), 0, mode=5, width_code=4))
