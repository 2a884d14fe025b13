import numpy as np
import pytest
from capture_writers import INTEL_20, WIFI_FILES, atheros_record, noise
from intel_writer import intel_bytes

import echoform
from echoform import WifiCapture
from echoform.formats import packet_file


def intel(csi, time=None, valid=None, subcarriers=INTEL_20, **options):
    time = np.arange(len(csi)) / 100 if time is None else time
    return intel_bytes(WifiCapture(csi, time, subcarriers, valid=valid), **options)


@pytest.mark.parametrize("rx", [1, 2, 3])
@pytest.mark.parametrize("tx", [1, 2, 3])
def test_there_are_always_four_axes_of_unscaled_values(read_bytes, rx, tx):
    csi = noise((2, 30, rx, tx), 128)
    np.testing.assert_array_equal(read_bytes(intel(csi)).csi, csi)
    for tones in (56, 114):
        csi = noise((tones, rx, tx), 512)
        np.testing.assert_array_equal(read_bytes(atheros_record(csi, 0)).csi, csi[None])


def test_an_antenna_keeps_its_row_when_the_wiring_and_counts_change(read_bytes):
    csi, valid = noise((4, 30, 3, 3), 128), np.ones((4, 30, 3, 3), bool)
    valid[1, :, 1] = valid[2, :, :2] = valid[2:, :, :, 1:] = False
    orders = [(2, 0, 1), (2, 1, 0), (1, 2, 0), (0, 2, 1)]
    data = [intel(csi[[n]], valid=valid[[n]], antenna_order=o) for n, o in enumerate(orders)]
    capture = read_bytes(b"".join(data))
    np.testing.assert_array_equal(capture.csi, csi * valid)
    np.testing.assert_array_equal(capture.valid, valid)
    assert capture.antennas.tolist() == ["3x3", "2x3", "1x1", "3x1"]
    assert capture.select(antennas="3x1").csi.shape == (1, 30, 3, 1)


def test_the_clock_wraps_but_real_backward_steps_stay(read_bytes):
    time = np.array([0, 1, 2, -1.5, 3])
    capture = read_bytes(intel(noise((5, 30, 1, 1), 128), time, clock_start_us=2**32 - 1_500_000))
    np.testing.assert_allclose(capture.time, time)


def test_the_5300_describes_itself_and_takes_a_carrier(read_bytes):
    data = intel(noise((1, 30, 3, 1), 128))
    radio = read_bytes(data).radio
    assert (radio.device, radio.carrier, radio.quarter_turn_jumps) == ("Intel 5300", None, True)
    capture = read_bytes(data, carrier=5.32e9)
    assert capture.radio.carrier == 5.32e9
    assert capture.fields["rssi_dbm"][0] == pytest.approx(40 + 10 * np.log10(3) - 44 - 30)
    with pytest.raises(echoform.EchoformError, match="in Hz"):
        read_bytes(data, carrier=5320)


def test_a_bandwidth_that_first_appears_late_is_not_blended(read_bytes, monkeypatch):
    monkeypatch.setattr(packet_file, "BLOCK_BYTES", 2000)
    narrow, wide = noise((40, 30, 3, 1), 128), noise((3, 30, 3, 2), 128, seed=1)
    capture = read_bytes(intel(narrow) + intel(wide, subcarriers=np.r_[-58:59:4]))
    assert capture.radio.bandwidth is None
    with pytest.raises(
        echoform.EchoformError, match=r"20 MHz \(40 packets\), 40 MHz \(3 packets\)"
    ):
        capture.require_unmixed()
    for bandwidth, csi in ((20e6, narrow), (40e6, wide)):
        chosen = capture.select(bandwidth=bandwidth)
        chosen.require_unmixed()
        np.testing.assert_array_equal(chosen.csi, csi)
        assert chosen.valid.all() and chosen.radio.bandwidth == bandwidth


def test_fewer_antennas_in_a_later_block_are_masked(read_bytes, monkeypatch):
    monkeypatch.setattr(packet_file, "BLOCK_BYTES", 4000)
    both, one = noise((60, 30, 3, 2), 128), noise((5, 30, 3, 1), 128)
    assert read_bytes(intel(both) + intel(one)).antennas.tolist() == ["3x2"] * 60 + ["3x1"] * 5


def test_the_name_does_not_decide_the_format(tmp_path):
    for name in ("atheros big-endian", "intel5300", "feitcsi"):
        file = WIFI_FILES[name](3, 0)
        (tmp_path / "log.dat").write_bytes(file.data)
        assert echoform.open_capture(tmp_path / "log.dat").format == file.format


def test_atheros_records_with_impossible_fields_are_counted(read_bytes):
    good = atheros_record(noise((56, 3, 3), 512), 0, ">")
    nine_streams, huge_size = bytearray(good), bytearray(good)
    nine_streams[20], huge_size[10] = 9, 0xFF
    fewer = atheros_record(noise((56, 3, 2), 512), 9, ">")
    capture = read_bytes(
        good + nine_streams + good + huge_size + atheros_record(None, 5, ">") + fewer
    )
    assert capture.antennas.tolist() == ["3x3", "3x3", "3x2"]
    assert capture.skipped == {"damaged stretch of bytes": 2, "record without CSI": 1}


def test_a_long_run_of_junk_counts_once(read_bytes):
    file = WIFI_FILES["intel5300"](3, 0)
    capture = read_bytes(file.data + bytes(13 << 20) + file.data)
    assert (len(capture), capture.skipped) == (6, {"damaged stretch of bytes": 1})
