"""`inspect` and `convert`, as a user runs them."""

import gzip
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from capture_writers import (
    INTEL_20,
    MAC,
    WIFI_FILES,
    dca1000_bytes,
    esp32_line,
    noise,
    ti_cfg,
    write_infineon,
)
from intel_writer import intel_bytes

import echoform
from echoform.formats import packet_file

OTHER = "02:00:00:00:00:02"


@pytest.fixture
def inspect(run):
    return lambda *arguments: json.loads(run("inspect", *arguments, "--json"))


@pytest.fixture
def two_senders(tmp_path):
    values = noise((30, 128), 100).real
    lines = [esp32_line(v, 10_000 * n, mac=MAC if n % 3 else OTHER) for n, v in enumerate(values)]
    lines[4] = lines[4][:300]
    path = tmp_path / "[bold]<b>.csv"
    path.write_bytes(b"".join(lines))
    return path


def write_intel(path, csi, time):
    path.write_bytes(intel_bytes(echoform.WifiCapture(csi, time, INTEL_20)))
    return path


def remedies(facts, what):
    return [problem["remedy"] for problem in facts["problems"] if what in problem["what"]]


def test_a_clean_capture_has_no_problem(tmp_path, inspect):
    jitter = np.random.default_rng(0).uniform(-0.002, 0.002, 200)
    facts = inspect(
        write_intel(tmp_path / "a", noise((200, 30, 3, 1), 100), np.arange(200) / 100 + jitter)
    )
    assert (facts["format"], facts["packets"], facts["problems"]) == ("intel5300", 200, [])
    assert (facts["rate"], facts["duration"]) == pytest.approx((100, 1.99), rel=0.01)
    assert facts["loss"] == facts["clipping"] == facts["gaps"]["count"] == 0


@pytest.mark.parametrize("block", [3000, 1 << 20])
def test_loss_gaps_dead_antennas_and_clipping(tmp_path, inspect, monkeypatch, block):
    monkeypatch.setattr(packet_file, "BLOCK_BYTES", block)
    time = np.delete(np.arange(201), np.r_[10, 20, 100:138]) / 100
    csi = noise((len(time), 30, 3, 1), 100) * np.array([1, 0.02, 1])[:, None]
    csi[:, :9, 0] = 127
    facts = inspect(write_intel(tmp_path / "a", csi, time))
    assert (facts["loss"], facts["clipping"]) == pytest.approx((40 / 200, 0.1))
    assert facts["gaps"] == {
        "count": 1,
        "longest": [pytest.approx({"start": 0.99, "duration": 0.39})],
    }
    assert facts["dead_antennas"] == ["rx 1"]
    assert all(remedies(facts, what) for what in ("lost", "Gaps", "Dead: rx 1", "clipped"))


@pytest.mark.parametrize(("time", "what"), [([0, 0, 0], "never moves"), ([5, 6, 1], "Backward")])
def test_a_broken_clock(tmp_path, inspect, time, what):
    assert remedies(inspect(write_intel(tmp_path / "a", noise((3, 30, 1, 1), 99), time)), what)


def test_irregular_traffic_has_its_loss_told_by_number(tmp_path, inspect):
    clock = np.cumsum(np.random.default_rng(0).exponential(10_000, 21)).astype(int)
    lines = [esp32_line([5] * 128, t, number=n) for n, t in enumerate(clock) if n not in (4, 5)]
    (tmp_path / "a").write_bytes(b"".join(lines))
    assert inspect(tmp_path / "a")["loss"] == pytest.approx(2 / 21)


def test_bursts_between_steady_packets_hide_the_loss(tmp_path, inspect):
    time = np.sort(np.r_[np.arange(40) / 10, 0.001 + np.arange(10) / 10])
    csi = noise((50, 30, 1, 1), 100)
    echoform.write(echoform.WifiCapture(csi, time, INTEL_20), tmp_path / "a.npz")
    assert inspect(tmp_path / "a.npz")["loss"] is None


def test_narrow_frames_on_a_wide_channel_are_counted(tmp_path, inspect):
    csi = noise((30, 128, 2, 1), 1000)
    csi[:7, 64:] /= 30
    valid = np.ones(csi.shape, bool)
    valid[7:12, :64] = False  # these say that they are narrow
    capture = echoform.WifiCapture(csi, np.arange(30) / 100, np.arange(-64, 64), valid=valid)
    echoform.write(capture, tmp_path / "a.npz")
    assert remedies(inspect(tmp_path / "a.npz"), "only part of the band (7 of 30)")


def test_the_wrong_subcarrier_order_shows(tmp_path, inspect):
    csi = noise((30, 64), 100)
    csi[:, np.r_[0, 27:38]] = 0
    np.save(tmp_path / "a.npy", csi)
    layout = tmp_path / "a.npy", "--axes", "packet,subcarrier", "--rate", 100, "--subcarriers"
    assert "--subcarriers" in remedies(inspect(*layout, "centred"), "always zero")[0]
    assert inspect(*layout, "fft")["problems"] == []


def test_the_advice_on_mixed_transmitters_works(tmp_path, two_senders, run, inspect):
    facts = inspect(two_senders)
    assert {name: own["packets"] for name, own in facts["transmitters"].items()} == {
        MAC: 19,
        OTHER: 10,
    }
    assert "baud" in remedies(facts, "damaged line")[0]
    option = re.search("`(--.*)`", remedies(facts, "Mixed transmitters")[0])[1]
    assert "Skipped: damaged line (1)" in run(
        "convert", two_senders, tmp_path / "a.mat", *option.split()
    )
    np.testing.assert_equal(
        vars(echoform.read(tmp_path / "a.mat")), vars(echoform.read(two_senders).select(MAC))
    )
    assert OTHER in run("inspect", two_senders, "--transmitter", "nobody", status=2)


def test_mirrored_range_and_its_remedy(tmp_path, inspect):
    near_target = np.round(900 * np.exp(2j * np.pi * 3 * np.arange(32) / 32)) + noise(
        (2, 8, 4, 32), 9
    )
    (tmp_path / "a.cfg").write_text(ti_cfg(samples=32))
    (tmp_path / "a.bin").write_bytes(dca1000_bytes(near_target, q_first=1))
    assert "--iq-order" in remedies(inspect(tmp_path / "a.bin"), "mirrored")[0]
    assert inspect(tmp_path / "a.bin", "--iq-order", "qi")["problems"] == []


def captions(page):
    assert not re.search(r"https?:|<script|<link", page.read_text())
    return " ".join(
        re.findall('<img src="data:image/png[^>]*><figcaption>(.*?)<', page.read_text())
    )


def test_the_wifi_report_keeps_names_as_text(tmp_path, two_senders, run):
    page = tmp_path / "[red].html"
    assert "[red].html" in run("inspect", two_senders, "--report", page)
    for picture in ("Amplitude", "Raw phase", "Cleaned phase", "Doppler spectrogram", "Motion"):
        assert picture in captions(page)
    assert "[bold]&lt;b&gt;.csv" in page.read_text() and "19 of 29 packets" in page.read_text()
    assert "--force" in run("inspect", two_senders, "--report", page, status=2)


def test_the_radar_report(tmp_path, inspect):
    adc = noise((4, 3, 8, 32), 500).real + 2000
    adc[:, 2], adc[:, 0, :, 0] = 1800, 4095
    facts = inspect(write_infineon(tmp_path, adc), "--report", tmp_path / "a.html")
    assert (facts["dead_antennas"], facts["clipping"]) == (["rx 2"], pytest.approx(1 / 96))
    assert "Range over time" in captions(tmp_path / "a.html")
    assert "Range and Doppler" in captions(tmp_path / "a.html")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "it is empty"),
        (b"name,age\nAda,36\n", "not that of any known capture"),
        (np.random.default_rng(0).bytes(100_000), "not that of any known capture"),
        (gzip.compress(b"data"), "Unpack"),
        (WIFI_FILES["intel5300"](1, 0).data[:99], "record cut short: 1"),
        (None, "No such file"),
        (b"type,id,mac,local_timestamp,len,data\n", "esp32 capture has no usable packet"),
    ],
    ids=range(7),
)
def test_unusable_input_gets_one_message_and_leaves_nothing(tmp_path, run, data, message):
    if data is not None:
        (tmp_path / "a.dat").write_bytes(data)
    error = run("convert", tmp_path / "a.dat", tmp_path / "b.h5", status=2)
    assert message in error and "a.dat" in error and error.count("\n") == 1
    assert not list(tmp_path.glob("*b.h5"))


def test_convert_never_overwrites_unasked(tmp_path, two_senders, run):
    out = tmp_path / "a.h5"
    out.write_text("precious")
    assert "--force" in run("convert", two_senders, out, status=2)
    assert out.read_text() == "precious"
    assert json.loads(run("convert", two_senders, out, "--force", "--json"))["packets"] == 29
    assert "itself" in run("convert", out, out, "--force", status=2)
    assert ".npz" in run("convert", out, tmp_path / "a.csv", status=2)
    assert "--nonsense" in run("convert", out, tmp_path / "b.h5", "--nonsense", status=2)


def test_inspect_waits_for_no_heavy_library(two_senders):
    script = "import sys; from echoform.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    printed = subprocess.check_output(
        [sys.executable, "-c", script, "inspect", two_senders], text=True
    )
    assert "numpy" in printed.split()
    assert not {"numba", "scipy", "matplotlib", "h5py", "torch"} & set(printed.split())
