"""What holds for all WiFi formats."""

from functools import cache

import numpy as np
import pytest
from capture_writers import PERIOD_US, WIFI_FILES
from hypothesis import given, settings
from hypothesis import strategies as st

import echoform
from echoform.formats import packet_file
from echoform.formats.detect import PARSERS

pytestmark = pytest.mark.parametrize("name", WIFI_FILES)
quickly = settings(max_examples=20)


@cache
def written(name, seed=0):
    return WIFI_FILES[name](4, seed)


@settings(max_examples=5)
@given(count=st.integers(1, 12), seed=st.integers(0, 1000))
def test_round_trip(name, read_bytes, count, seed):
    file = WIFI_FILES[name](count, seed)
    capture = read_bytes(file.data)
    np.testing.assert_array_equal(capture.csi, file.csi)
    np.testing.assert_array_equal(capture.subcarriers, file.subcarriers)
    np.testing.assert_allclose(capture.time, np.arange(count) * PERIOD_US / 1e6, atol=1e-6)
    assert set(capture.skipped) <= {"record of another kind than CSI", "record without CSI"}
    assert not capture.simulated


@quickly
@given(data=st.data())
def test_a_cut_file_gives_every_whole_record(name, read_bytes, data):
    file = written(name)
    cut = data.draw(st.integers(0, len(file.data)))
    if whole := file.whole_records(cut):
        np.testing.assert_array_equal(read_bytes(file.data[:cut]).csi, file.csi[:whole])
    else:
        with pytest.raises(echoform.EchoformError):
            read_bytes(file.data[:cut])


@quickly
@given(data=st.data())
def test_a_cut_file_with_another_appended_gives_both(name, read_bytes, data):
    first, second = written(name), written(name, seed=1)
    # The hardest cuts take as many bytes as stand before the second file's first CSI.
    hardest = [len(first.data) - missing for missing in (43, 57, max(len(second.header), 2))]
    cut = data.draw(st.sampled_from(hardest) | st.integers(0, len(first.data) - 2))
    capture = read_bytes(first.data[:cut] + second.data)
    expected = np.concatenate([first.csi[: first.whole_records(cut)], second.csi])
    np.testing.assert_array_equal(capture.csi, expected)


@quickly
@given(data=st.data(), flip=st.integers(1, 255))
def test_a_corrupted_byte_harms_one_record_at_most(name, read_bytes, data, flip):
    file = written(name)
    damaged = bytearray(file.data)
    damaged[data.draw(st.integers(0, len(damaged) - 1))] ^= flip
    capture = read_bytes(bytes(damaged))
    found = {np.sort(packet[packet != 0]).astype(complex).tobytes() for packet in capture.csi}
    intact = sum(np.sort(packet[packet != 0]).tobytes() in found for packet in file.csi)
    assert intact >= len(file.csi) - 1
    assert len(capture) == len(file.csi) or capture.skipped


@settings(max_examples=4)
@given(step=st.integers(150, 3000))
def test_a_stream_gives_the_same_however_it_is_divided(name, step):
    file = written(name)
    data = file.data[:-100] + file.data
    whole, pieces = PARSERS[file.format](), PARSERS[file.format]()
    expected = whole.feed(data, last=True)
    batches = [pieces.feed(data[start : start + step]) for start in range(0, len(data), step)]
    batches.append(pieces.feed(b"", last=True))
    np.testing.assert_array_equal(np.concatenate([b.clock for b in batches]), expected.clock)
    assert pieces.skipped == whole.skipped != {}


def test_blocks_and_chunks_join_up(name, tmp_path, monkeypatch):
    monkeypatch.setattr(packet_file, "BLOCK_BYTES", 4000)
    file = WIFI_FILES[name](30, 0)
    (tmp_path / "capture").write_bytes(file.data)
    source = echoform.open_capture(tmp_path / "capture")
    chunks = list(source.chunks())
    assert (source.format, len(source)) == (file.format, 30)
    assert len(chunks) > 1
    np.testing.assert_array_equal(np.concatenate([chunk.csi for chunk in chunks]), file.csi)
    np.testing.assert_array_equal(source.read().csi, file.csi)
    np.testing.assert_array_equal(np.concatenate([c.time for c in chunks]), source.read().time)
