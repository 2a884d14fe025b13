"""Decoders work through cache-sized pieces, whose edges must not show."""

import numpy as np
import pytest
from capture_writers import WIFI_FILES

from echoform.formats import binary, lines


@pytest.mark.parametrize("size", [64, 2504])
@pytest.mark.parametrize("name", WIFI_FILES)
def test_pieces_join_up(name, size, read_bytes, monkeypatch):
    monkeypatch.setattr(binary, "CACHE_BYTES", size)
    monkeypatch.setattr(lines, "CACHE_BYTES", size)
    file = WIFI_FILES[name](17, 0)
    np.testing.assert_array_equal(read_bytes(file.data).csi, file.csi)


def test_a_damaged_list_does_not_move_those_in_later_pieces(monkeypatch):
    monkeypatch.setattr(lines, "CACHE_BYTES", 8)
    values, firsts, counts = lines.parse_integer_lists([b"1 2", b"3 x 4", b"", b"-5", b"6 7"])
    assert counts.tolist() == [2, -1, 0, 1, 2]
    assert values[firsts[3:]].tolist() == [-5, 6]


@pytest.mark.parametrize("width", [16, 32])
def test_bit_fields_agree_with_python(width, monkeypatch):
    monkeypatch.setattr(binary, "CACHE_BYTES", 512)
    random = np.random.default_rng(0)
    streams = random.integers(256, size=(7, 132), dtype=np.uint8)
    first_bits = random.permutation(np.arange(width) * (width + 1))  # every offset in a word
    numbers = [int.from_bytes(stream.tobytes(), "little") for stream in streams]
    expected = [[number >> bit & 2**width - 1 for bit in first_bits.tolist()] for number in numbers]
    assert binary.bit_fields(streams, first_bits, width).tolist() == expected
