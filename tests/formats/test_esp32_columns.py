"""ESP32 logs whose columns were moved, added or deleted in a spreadsheet."""

import csv
import io

import numpy as np
import pytest
from capture_writers import WIFI_FILES, esp32_line
from hypothesis import given, settings
from hypothesis import strategies as st

from echoform import EchoformError
from echoform.formats import packet_file

CLASSIC = (
    "mac,rssi,rate,sig_mode,mcs,bandwidth,smoothing,not_sounding,aggregation,stbc,fec_coding,sgi,"
    "noise_floor,ampdu_cnt,channel,secondary_channel,local_timestamp,ant,sig_len,rx_state"
)
HEADERS = {
    "tool": f"type,role,{CLASSIC},real_time_set,real_timestamp,len,CSI_DATA",
    "esp-csi": f"type,id,{CLASSIC},len,first_word,data",
    "c6": "type,seq,mac,rssi,rate,noise_floor,fft_gain,agc_gain,channel,local_timestamp,sig_len,"
    "rx_state,len,first_word,data",
    "radar-base64": f"type,sequence,timestamp,taget_seq,taget,{CLASSIC},agc_gain,fft_gain,len,"
    "first_word,data",
}


def columns_of(dialect, data=None):
    """Each column, from its name down."""
    data = data or WIFI_FILES[f"esp32 {dialect}"](3, 0).data
    return list(zip(*csv.reader([HEADERS[dialect], *data.decode().splitlines()]), strict=True))


def without(columns, *names):
    return [column for column in columns if column[0] not in names]


def saved(columns, encoding="utf-8", **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(zip(*columns, strict=True))
    return out.getvalue().encode(encoding)


@pytest.mark.parametrize("dialect", HEADERS)
@settings(max_examples=15)
@given(
    data=st.data(),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_order_reads_as_the_clean_log(read_bytes, dialect, data, delimiter, encoding):
    added = [("", 0, 1, 2), ("label", "walks, slowly; [1]", "", 'Zoë "sits"')]
    columns = data.draw(st.permutations(columns_of(dialect) + added))
    clean = read_bytes(WIFI_FILES[f"esp32 {dialect}"](3, 0).data)
    np.testing.assert_equal(
        vars(read_bytes(saved(columns, encoding, delimiter=delimiter))), vars(clean)
    )


def test_columns_that_are_not_read_may_be_deleted(read_bytes):
    columns = columns_of("esp-csi")
    fewer = saved(without(columns, "type", "rate", "ant"))
    assert b"CSI_DATA" not in fewer
    np.testing.assert_equal(vars(read_bytes(fewer)), vars(read_bytes(saved(columns))))


@pytest.mark.parametrize("block", [700, 1 << 20])
def test_each_header_holds_for_the_lines_under_it(read_bytes, monkeypatch, block):
    monkeypatch.setattr(packet_file, "BLOCK_BYTES", block)
    columns = columns_of("esp-csi")
    swapped = [*columns[:3], columns[4], columns[3], *columns[5:]]  # rssi and rate
    capture = read_bytes(saved(columns) + saved(swapped) + saved(columns[::-1]) + saved(columns))
    assert capture.fields["rssi_dbm"].tolist() == [-50] * 12
    assert capture.skipped == {}


def test_a_header_that_was_cut_anywhere_costs_no_line(read_bytes):
    file = WIFI_FILES["esp32 esp-csi"](2, 0)
    for cut in range(0, len(HEADERS["esp-csi"]), 3):
        assert len(read_bytes(HEADERS["esp-csi"][:cut].encode() + file.data)) == 2


@pytest.mark.parametrize("name", ["mac", "local_timestamp", "len", "secondary_channel", "data"])
@pytest.mark.parametrize("step", [1, -1])
def test_a_deleted_column_is_named(read_bytes, name, step):
    with pytest.raises(EchoformError, match=f"header line lacks {name}\\."):
        read_bytes(saved(without(columns_of("esp-csi"), name)[::step]))


def test_a_log_cut_down_to_a_few_columns_is_not_taken_for_a_c6(read_bytes):
    kept = "type", "mac", "rssi", "channel", "local_timestamp", "len", "data"
    with pytest.raises(EchoformError, match="lacks secondary_channel"):
        read_bytes(saved([column for column in columns_of("esp-csi") if column[0] in kept]))


def test_the_tool_is_known_without_its_role(read_bytes):
    columns = [("len", 384, 384, 384) if c[0] == "len" else c for c in columns_of("tool")]
    columns[-1] = ("CSI_DATA", *[f"[{'3 ' * 128}]"] * 3)  # the legacy field alone, its default
    fewer = read_bytes(saved(without(columns, "role", "real_timestamp")))
    np.testing.assert_equal(fewer.csi, read_bytes(saved(columns)).csi)


@pytest.mark.parametrize("column", [("sequence", "a1", "a1", "b2"), ("rssi", "", "", "")])
def test_text_in_an_optional_column_costs_no_line(read_bytes, column):
    *heads, array = without(columns_of("tool"), column[0])
    capture = read_bytes(saved([*heads, column, array]))
    np.testing.assert_equal(capture.csi, read_bytes(saved(columns_of("tool"))).csi)


def test_a_name_that_stands_twice_is_not_guessed(read_bytes):
    with pytest.raises(EchoformError, match="names rssi twice"):
        read_bytes(saved([("rssi", 1, 2, 3), *columns_of("esp-csi")[::-1]]))


@pytest.mark.parametrize("first", [2, 25])
def test_moved_columns_without_their_names_say_so(read_bytes, first):
    columns = [column[1:] for column in columns_of("tool")]
    with pytest.raises(EchoformError, match=r"columns were moved.*line with their names"):
        read_bytes(saved([columns.pop(first), *columns]))


def test_without_its_bandwidth_a_wide_packet_is_not_taken_for_two_streams(read_bytes):
    columns = columns_of("esp-csi", esp32_line([1] * 384, 0, secondary=1, wide=1))
    with pytest.raises(EchoformError, match="line without bandwidth"):
        read_bytes(saved(without(columns, "bandwidth")))


def test_without_its_flag_the_first_word_is_not_trusted(read_bytes):
    capture = read_bytes(saved(without(columns_of("esp-csi"), "first_word")))
    assert not capture.valid[:, capture.subcarriers == 1].any()
