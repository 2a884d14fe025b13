"""Other people's files, against the values of an independent decoder."""

import json
from collections import Counter

import numpy as np
import pytest

import echoform
from echoform.dsp.fmcw import doppler_spectrum, range_spectrum
from echoform.dsp.phase import clean_csi
from echoform.formats.chirps import read_chirp_settings


def carried(capture, packet):
    valid = capture.valid[packet]
    return capture.csi[packet][:, valid.any(axis=(0, 2))][:, :, valid.any(axis=(0, 1))]


def as_listed(capture):
    return [carried(capture, packet) for packet in range(len(capture))]


def as_datagrams(capture):
    """One core and stream at a time, DC first; the float chips scaled to 11 bits."""
    datagrams = []
    for packet in as_listed(capture):
        for bins in np.fft.ifftshift(packet, axes=0).reshape(len(packet), -1).T:
            if capture.radio.full_scale is None:
                parts = np.ascontiguousarray(bins).view(np.float32)
                scale = 2.0 ** (10 - np.floor(np.log2(np.abs(parts).max())))
                bins = np.trunc(parts.astype(float) * scale).view(complex)
            datagrams.append(bins[:, None, None])
    return datagrams


def as_buffers(capture):
    """The training fields one after another, each in the order of the ESP-IDF's table."""
    buffers = []
    for number, mode in enumerate(capture.fields["mode"]):
        used = capture.subcarriers[capture.valid[number].any(axis=(1, 2))]
        size = int(capture.fields["bandwidth"][number] / 312.5e3)
        centre = round((used.min() + used.max()) / 64) * 32
        indices = np.arange(size) - size // 2 + centre
        is_c6 = mode == "HT" and "lltf" not in capture.fields
        indices = indices if centre or is_c6 else np.fft.ifftshift(indices)
        fields = list(carried(capture, number)[np.searchsorted(capture.subcarriers, indices), 0].T)
        if mode == "HT" and not is_c6:
            fields.insert(0, capture.fields["lltf"][number].reshape(-1, 2) @ [1j, 1])
        buffers.append(np.concatenate(fields)[:, None, None])
    return buffers


IN_FILE_ORDER = {"nexmon": as_datagrams, "esp32": as_buffers, "ruview": as_buffers}


def wifi_files(real_data, format):
    files = json.loads((real_data / "wifi/manifest.json").read_text())["files"]
    chosen = [entry for entry in files if entry["file"].startswith(format)]
    assert chosen
    for entry in chosen:
        source = echoform.open_capture(real_data / "wifi" / entry["file"])
        assert source.format == format
        yield entry, source.read()


@pytest.mark.parametrize("format", ["intel5300", "atheros", "nexmon", "esp32", "ruview", "feitcsi"])
def test_exact_values_without_options(real_data, format):
    for entry, capture in wifi_files(real_data, format):
        expected, packets = entry["expected"], IN_FILE_ORDER.get(format, as_listed)(capture)
        assert Counter("x".join(map(str, p.shape)) for p in packets) == expected["shapes"]
        for value in expected["values"]:
            number, *index = value["index"]
            assert packets[number][tuple(index)] == complex(value["re"], value["im"])
        total = sum(np.abs(packet.astype(complex)).sum() for packet in packets)
        assert total == pytest.approx(expected["sum_abs"], abs=1e-3), entry["file"]
        unit = 1 if format == "ruview" else 1e-6
        assert capture.clock_start == pytest.approx(expected["first_timestamp"] * unit, abs=1e-6)
        # A Nexmon packet has the time of its first datagram.
        slack = 2e-3 if len(packets) > len(capture) else 1e-6
        span = (expected["last_timestamp"] - expected["first_timestamp"]) * unit
        assert capture.time[-1] == pytest.approx(span, abs=slack)


def test_nexmon_floats_keep_their_exponent(real_data):
    checked = 0
    for entry, capture in wifi_files(real_data, "nexmon"):
        if expected := entry.get("expected_without_autoscale"):
            assert np.abs(capture.csi.astype(complex)).sum() == pytest.approx(expected["sum_abs"])
            checked += 1
    assert checked == 2


def test_feitcsi_masks_just_the_blank_pilots(real_data):
    for entry, capture in wifi_files(real_data, "feitcsi"):
        masked = np.flatnonzero(~capture.valid[0, :, 0, 0])
        assert masked.tolist() == entry["details"]["zero_bins_packet0"]


def test_cleaning_removes_the_half_turns_of_the_ax_cards(real_data):
    def jumps(csi):
        between = csi[:, :, 1] * csi[:, :, 0].conj()
        return np.count_nonzero((between[1:] * between[:-1].conj()).sum(axis=1).real < 0)

    for _, capture in wifi_files(real_data, "feitcsi"):
        settings = capture.subcarriers, capture.valid, capture.radio.quarter_turn_jumps
        assert jumps(capture.csi) > jumps(clean_csi(capture.csi, *settings)) == 0


def test_picoscenes_gives_smooth_channels_on_a_running_clock(real_data):
    for entry, capture in wifi_files(real_data, "picoscenes"):
        assert (len(capture), capture.skipped) == (entry["expected"]["packets"], {})
        assert (np.diff(capture.time) > 0).all() and capture.time[-1] < 20
        # A wrong bit offset or axis order would make neighbouring subcarriers unrelated.
        products = capture.csi[:, 1:] * capture.csi[:, :-1].conj()
        assert np.abs(products.sum(axis=1)).sum() > 0.8 * np.abs(products).sum()


@pytest.mark.parametrize("name", ["ifx_2_reflectors", "ifxdaq_3rx", "dca1000_4lane_awr1243"])
def test_radar_recordings_show_their_targets(real_data, name):
    entries = json.loads((real_data / "radar/manifest.json").read_text())["entries"]
    entry = next(entry for entry in entries if entry["name"] == name)
    expected, capture = (
        entry["expected"],
        echoform.read(real_data / "radar" / entry["files"][0]["file"]),
    )
    assert capture.adc.shape == (expected["frames"], *expected["cube_shape"])
    assert capture.range_resolution == pytest.approx(expected["range_bin_m"], rel=1e-3)
    spectrum = range_spectrum(capture.adc)
    profile = np.abs(spectrum).mean(axis=(0, 1, 2))
    peaks = [b for b in range(3, len(profile) - 1) if profile[b - 1] < profile[b] > profile[b + 1]]
    strongest = sorted(peaks, key=lambda b: -profile[b])[:3]
    assert strongest == [peak["bin"] for peak in expected["strongest_profile_peaks"]]
    if moving := expected.get("strongest_moving"):
        maps = doppler_spectrum(spectrum - spectrum.mean(axis=2, keepdims=True))[..., 3:]
        power = (np.abs(maps) ** 2).sum(axis=1)
        frame, doppler, distance = np.unravel_index(power.argmax(), power.shape)
        assert (frame, doppler - 32, distance + 3) == tuple(
            moving[k] for k in ("frame", "doppler_bin", "range_bin")
        )


def test_a_real_cfg(real_data):
    settings = read_chirp_settings(real_data / "radar/ti_cfg/xWR1843_profile_3D.cfg")
    assert (settings.frame_shape, settings.lanes, settings.q_first) == ((12, 32, 64), 2, True)
    assert settings.radio.transmitters == (1, 3, 2)
    capture = echoform.FmcwCapture(np.zeros((1, 12, 32, 64)), [0], settings.radio)
    assert capture.range_resolution == pytest.approx(0.04684, rel=1e-3)
    assert capture.max_speed == pytest.approx(0.32, abs=0.01)  # as the file's own comment says


def test_mm_fi_frames_in_decibels_mask_minus_infinity(real_data):
    capture = echoform.read(
        real_data / "mmfi/wifi-csi/frame118.mat",
        variable="CSIamp,CSIphase",
        values="decibels",
        axes="rx,subcarrier,packet",
        subcarriers="ht40",
        rate=100,
    )
    assert capture.csi.shape == (10, 114, 3, 1)
    assert np.isfinite(capture.csi).all()
    assert 0 < np.count_nonzero(~capture.valid) < 100
