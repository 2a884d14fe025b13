import csv
import io

import numpy as np
import pytest
from capture_writers import WIFI_FILES, esp32_line, interleave, ruview_line
from hypothesis import given
from hypothesis import strategies as st

from echoform import EchoformError
from echoform.formats.lines import parse_integer_lists

DC_FIRST_20, DC_FIRST_40 = np.r_[0:32, -32:0], np.r_[0:64, -64:0]
ABOVE, BELOW = np.r_[-64:0], np.r_[0:64]
HEADER = (
    b"type,role,mac,rssi,rate,sig_mode,mcs,bandwidth,smoothing,not_sounding,aggregation,stbc,"
    b"fec_coding,sgi,noise_floor,ampdu_cnt,channel,secondary_channel,local_timestamp,ant,sig_len,"
    b"rx_state,real_time_set,real_timestamp,len,CSI_DATA\n"
)


def labelled(*fields):
    """Real parts are the subcarrier indices, and imaginary parts the field's number."""
    values = [indices + 1j * number for number, indices in enumerate(fields, 1)]
    return interleave(np.concatenate(values), imaginary_first=True)


def with_nulls(indices, lowest, highest):
    values = (indices + 50j) * ((np.abs(indices) >= lowest) & (np.abs(indices) <= highest))
    return interleave(values, imaginary_first=True)


def assert_on_true_indices(capture, count):
    valid = capture.valid[0]
    assert np.count_nonzero(valid[:, 0, 0]) == count
    indices = np.broadcast_to(capture.subcarriers[:, None, None], valid.shape)
    np.testing.assert_array_equal(capture.csi[0].real[valid], indices[valid])


@pytest.mark.parametrize(
    ("secondary", "wide", "fields", "used", "carrier"),
    [
        (0, 0, [DC_FIRST_20], 52, 2437e6),
        (0, 0, [DC_FIRST_20] * 2, 56, 2437e6),
        (0, 0, [DC_FIRST_20] * 3, 56, 2437e6),
        (1, 0, [ABOVE], 52, 2447e6),
        (1, 0, [ABOVE] * 2, 56, 2447e6),
        (1, 0, [ABOVE, *[np.r_[-62:0]] * 2], 56, 2447e6),
        (2, 0, [BELOW, *[np.r_[0:63]] * 2], 56, 2427e6),
        (1, 1, [ABOVE, DC_FIRST_40], 114, 2447e6),
        (2, 1, [BELOW, *[np.r_[0:61, -60:0]] * 2], 114, 2427e6),
    ],
)
def test_every_layout_of_the_idf_table(read_bytes, secondary, wide, fields, used, carrier):
    line = esp32_line(labelled(*fields), 0, secondary=secondary, wide=wide)
    capture = read_bytes(line)
    assert_on_true_indices(capture, used)
    assert capture.csi[0, 9, 0].imag.tolist() == ([1], [2], [2, 3])[len(fields) - 1]
    assert (capture.radio.carrier, capture.radio.bandwidth) == (carrier, 40e6 if wide else 20e6)
    legacy = read_bytes(line, ltf="legacy")
    assert_on_true_indices(legacy, 52)
    assert (legacy.csi.imag == 1).all()


@pytest.mark.parametrize(
    ("size", "lowest", "highest"),
    [
        (53, 1, 26),
        (57, 1, 28),
        (117, 2, 58),
        (245, 2, 122),
        (64, 1, 28),
        (128, 2, 58),
        (256, 2, 122),
    ],
)
@pytest.mark.parametrize("order", [np.asarray, np.fft.ifftshift])
def test_the_c5_and_c6_in_either_order(read_bytes, size, lowest, highest, order):
    values = with_nulls(order(np.arange(size) - size // 2), lowest, highest)
    capture = read_bytes(esp32_line(values, 0, "c6"))
    assert_on_true_indices(capture, 2 * (highest - lowest + 1))
    assert capture.radio.subcarrier_spacing == (78125 if size > 200 else 312500)


def test_twelve_bit_words_are_told_from_bytes(read_bytes):
    csi = np.round(400 * np.exp(0.3j * np.arange(26)))
    words = interleave(csi, imaginary_first=True)
    packed = np.append((words & 0xFFF).astype("<u2").view(np.int8), [0, 0])
    for values in (packed, words):
        capture = read_bytes(esp32_line(values, 0, "c6"))
        np.testing.assert_array_equal(capture.csi.ravel(), csi)
        assert capture.subcarriers.tolist() == [*range(-26, 0, 2), *range(2, 27, 2)]
        assert capture.radio.full_scale is None


def test_an_unknown_layout_is_named(read_bytes):
    with pytest.raises(EchoformError, match="unknown layout of 300 bytes: 1"):
        read_bytes(esp32_line([1] * 300, 0, "c6"))


@pytest.mark.parametrize(
    ("dialect", "flag", "masked"), [("esp-csi", 0, False), ("esp-csi", 1, True), ("tool", 0, True)]
)
def test_the_invalid_first_word_is_masked(read_bytes, dialect, flag, masked):
    capture = read_bytes(esp32_line(labelled(DC_FIRST_20), 0, dialect, first_word=flag))
    assert capture.valid[0, capture.subcarriers == 1].item() != masked


def test_legacy_and_ht_packets_are_not_blended(read_bytes):
    data = esp32_line(labelled(DC_FIRST_20), 0) + esp32_line(labelled(*[DC_FIRST_20] * 2), 1)
    with pytest.raises(EchoformError, match="mixes modes"):
        read_bytes(data).require_unmixed()
    assert len(read_bytes(data, ltf="legacy").select(mode="legacy")) == 2


def test_a_signed_clock_runs_on(read_bytes):
    lines = [esp32_line(labelled(DC_FIRST_20), 2**31 + step) for step in (-(10**6), 10**6)]
    assert b",-2146" in lines[1]
    assert read_bytes(b"".join(lines)).time.tolist() == [0, 2]


def test_boot_messages_and_damaged_lines(read_bytes):
    file = WIFI_FILES["esp32 tool"](7, 0)
    lines = list(file.records)
    lines[1] = lines[1][:200]  # merged with the next
    lines[3] = lines[3][:150] + b"\x1b[0;32mI (512) wifi: state [run]\x1b[0m\n" + lines[3][150:]
    lines[4] = lines[4][:150] + lines[4][190:]
    lines[5] = b"\x1b[0m12:00:01.5 -> " + lines[5].replace(b"]", b"],1607774756.9")
    boot = b"\xff\xfe\x00ets Jun  8 2016 00:22:57\r\nrst:0x1 (POWERON_RESET) [boot]\r\n" * 900
    capture = read_bytes(boot + HEADER + b"".join(lines))
    np.testing.assert_array_equal(capture.csi, file.csi[[0, 2, 5, 6]])
    assert set(capture.skipped) == {"damaged line"} and capture.skipped["damaged line"] >= 3


def resaved(data, change=str, encoding="utf-8", index=False, **dialect):
    out = io.StringIO()
    rows = csv.reader(io.StringIO(data.decode()))
    csv.writer(out, **dialect).writerows(
        [n] * index + [*map(change, row), "", ""] for n, row in enumerate(rows)
    )
    return out.getvalue().encode(encoding)


@pytest.mark.parametrize("name", ["esp32 tool", "esp32 esp-csi", "esp32 radar-base64"])
@pytest.mark.parametrize(
    "saving",
    [
        {"encoding": "utf-8-sig"},
        {"delimiter": ";", "change": lambda cell: cell.replace(".", ",")},
        {"delimiter": ";", "change": lambda cell: cell.replace(".", ".0.")},
        {"delimiter": "\t", "encoding": "utf-16"},
        {"quoting": csv.QUOTE_ALL, "lineterminator": "\r"},
        {"index": True, "change": lambda cell: f"{cell}.0" if cell.isdigit() else cell},
    ],
)
def test_a_csv_saved_again_by_a_spreadsheet(read_bytes, name, saving):
    file = WIFI_FILES[name](3, 0)
    original, capture = read_bytes(file.data), read_bytes(resaved(HEADER + file.data, **saving))
    np.testing.assert_array_equal(capture.csi, file.csi)
    np.testing.assert_array_equal(capture.time, original.time)
    assert capture.skipped == {}


def test_the_header_names_the_columns_of_changed_firmware(read_bytes):
    values = " ".join(map(str, labelled(DC_FIRST_20)))
    header = "Type,LEN,local_timestamp,secondary_channel,first_word,mac,data\n"
    capture = read_bytes(f"{header}CSI_DATA,128,5,0,0,0A:00:00:00:00:01,[{values}]".encode())
    assert_on_true_indices(capture, 52)
    assert capture.transmitter.tolist() == ["0a:00:00:00:00:01"]


def test_lines_that_have_lost_information_say_why(read_bytes):
    line = esp32_line(labelled(DC_FIRST_20), 1234567890, "tool")
    with pytest.raises(EchoformError, match="spreadsheet has rounded"):
        read_bytes(line.replace(b",1234567890,", b",1.23E+09,"))
    with pytest.raises(EchoformError, match=r"amplitudes or phases.*CSI_RAW"):
        read_bytes(line.partition(b"[")[0] + b"[" + b"12.25 " * 64 + b"]\n")


@given(
    st.lists(st.lists(st.integers(-9999, 9999), max_size=6), max_size=6),
    st.sampled_from([" ", ",", ", "]),
)
def test_integer_lists_agree_with_python(lists, separator):
    texts = [separator.join(map(str, numbers)).encode() for numbers in lists]
    values, firsts, counts = parse_integer_lists(texts)
    assert [values[a : a + n].tolist() for a, n in zip(firsts, counts, strict=True)] == lists


@pytest.mark.parametrize("text", [b"x1", b"1 2x", b"1-2", b"- 1", b"12345", b"1.5", b"1\n2"])
def test_a_list_with_anything_else_is_marked(text):
    assert parse_integer_lists([b"1 2", text, b"3"])[2].tolist() == [2, -1, 1]


@pytest.mark.parametrize(
    ("fields", "used"),
    [
        ([(DC_FIRST_20, 1, 26), (DC_FIRST_20, 1, 28), (DC_FIRST_20, 1, 28)], 56),
        ([(np.r_[-32:32], 1, 26), (np.r_[-32:32], 1, 28)], 56),
        ([(np.r_[-32:32], 1, 26), (DC_FIRST_40, 2, 58)], 114),
        ([(np.r_[-64:64], 2, 58)], 114),
    ],
)
def test_ruview_layouts_are_told_from_their_nulls(read_bytes, fields, used):
    values = np.concatenate([with_nulls(*field) for field in fields])
    capture = read_bytes(ruview_line(values, 0, node=7) + b'{"type": "vitals", "node_id": 7}\n')
    assert_on_true_indices(capture, used)
    assert capture.transmitter.tolist() == ["node7"]
    assert capture.skipped == {"record of another kind than CSI": 1}
