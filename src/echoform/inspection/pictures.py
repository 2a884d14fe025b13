"""The report of `inspect`."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from echoform.capture import Capture, FmcwCapture, WifiCapture, spell
from echoform.dsp.fmcw import doppler_spectrum, range_spectrum
from echoform.dsp.motion import FEWEST_PACKETS, doppler_spectrogram, motion_trace
from echoform.dsp.phase import clean_csi, sanitise_phase, strongest_pair
from echoform.formats.source import Source
from echoform.inspection.facts import as_rows
from echoform.inspection.problems import find_problems
from echoform.inspection.summary import Summary
from echoform.view.report import Picture, Report, Section, Table, figure_png

_MOST_SAMPLES, _MOST_ROWS = 3_000_000, 30_000  # drawn; a radar frame's samples count a quarter
_COLUMNS = 1000
_HIGHEST_DOPPLER = 60.0  # Hz; a limb at 1.5 m/s, at 5 GHz

Block = str | Picture


def build_report(name: str, source: Source, summary: Summary) -> Report:
    problems = [(problem.what, problem.remedy) for problem in find_problems(summary)]
    advice = Table(problems, ("Problem", "What to do")) if problems else "None found."
    sections = [Section("Capture", [Table(as_rows(summary))]), Section("Problems", [advice])]
    if summary.timing.count:
        excerpt = _excerpt(source, summary)
        blocks: list[Block] = []
        if len(excerpt) < summary.timing.count:
            link = ", ".join(spell(value) for value in summary.busiest_link.values() if value)
            blocks.append(
                f"The pictures show {len(excerpt):,} of {summary.timing.count:,} {excerpt.AXES[0]}s"
                + (f": the first of the busiest link ({link})." if len(summary.links) > 1 else ".")
            )
        draw = {"wifi": _wifi_blocks, "fmcw": _fmcw_blocks, "cir": _cir_blocks}[excerpt.KIND]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            sections.append(Section("Signal", [*blocks, *draw(excerpt)]))  # type: ignore[operator]
    return Report(name, sections, "This capture is simulated." if summary.like.simulated else None)


def _excerpt(source: Source, summary: Summary) -> Capture:
    """The first rows of the busiest link, in order of time."""
    row_size = prod(summary.like.samples.shape[1:]) // (4 if summary.like.KIND == "fmcw" else 1)
    room, pieces = max(1, min(_MOST_ROWS, _MOST_SAMPLES // max(row_size, 1))), []
    for chunk in source.chunks():
        is_wifi = isinstance(chunk, WifiCapture)
        wanted = chunk.matching(summary.busiest_link) if is_wifi else np.ones(len(chunk))  # type: ignore[attr-defined]
        pieces.append(chunk.take(np.flatnonzero(wanted)[:room]).row_arrays())
        room -= len(pieces[-1]["time"])
        if not room:
            break
    arrays: dict[str, Any] = {k: np.concatenate([piece[k] for piece in pieces]) for k in pieces[0]}
    np.nan_to_num(arrays[chunk.SAMPLES], copy=False, posinf=0, neginf=0)
    excerpt = replace(chunk, **arrays, fields={})
    return excerpt.take(np.argsort(excerpt.time, kind="stable"))


def _wifi_blocks(capture: WifiCapture) -> Iterator[Block]:
    # Null subcarriers that an array leaves unmarked have no phase, and would bend the fitted line.
    capture = capture.narrowed(np.asarray((capture.valid & (capture.csi != 0)).any(axis=0)), {})
    csi, valid, subcarriers = capture.csi, capture.valid, capture.subcarriers
    rx, tx = strongest_pair(np.where(valid, csi, 0))
    pair = np.s_[:, :, rx : rx + 1, tx : tx + 1]
    cleaned = clean_csi(csi, subcarriers, valid, capture.radio.quarter_turn_jumps)

    def over_time(values: np.ndarray, row: int, label: str, caption: str, **style: Any) -> Picture:
        shown = np.where(valid[:, :, row, tx], values.reshape(csi.shape[:2]), np.nan)
        return _time_map(capture, subcarriers, shown, "Subcarrier", label, caption, **style)

    where = f"rx {rx}, tx {tx}"
    circle = {"cmap": "twilight", "vmin": -np.pi, "vmax": np.pi}
    yield over_time(
        _decibels(np.abs(csi[pair]) ** 2),
        rx,
        "dB",
        f"Amplitude of {where}, as recorded. Grey is missing.",
    )
    yield over_time(np.angle(csi[pair]), rx, "rad", f"Raw phase of {where}.", **circle)
    sanitised = sanitise_phase(csi[pair], subcarriers, valid[pair])
    reach = max(float(np.quantile(np.abs(sanitised), 0.99)), 0.01)
    caption = f"Cleaned phase of {where}: unwrapped, its line removed, and filtered."
    yield over_time(sanitised, rx, "rad", caption, cmap="RdBu_r", vmin=-reach, vmax=reach)
    others = np.abs(cleaned[..., tx]).sum(axis=(0, 1)) * (np.arange(csi.shape[2]) != rx)
    if others.any():
        other = int(others.argmax())
        between = np.angle(cleaned[:, :, other, tx] * cleaned[:, :, rx, tx].conj())
        caption = f"Cleaned phase between rx {other} and rx {rx}."
        yield over_time(between, other, "rad", caption, **circle)
    yield _doppler(cleaned, capture.time)
    yield _motion(capture)


def _doppler(cleaned: np.ndarray, time: np.ndarray) -> Block:
    duration = time[-1] - time[0]
    if not duration or len(time) < 2 * FEWEST_PACKETS:
        return "There are too few packets, or times, for a Doppler spectrogram."
    rate = 1 / np.quantile(np.diff(time)[np.diff(time) > 0], 0.75)
    window = min(max(0.4, 32 / rate), duration)
    frequencies = np.linspace(-1, 1, 81) * min(rate / 2, max(_HIGHEST_DOPPLER, 8 / window))
    middles = np.linspace(time[0], time[-1], 300)
    every = max(1, cleaned[0].size // 200)  # neighbouring subcarriers say much the same
    power = doppler_spectrogram(cleaned[:, ::every], time, middles, frequencies, window)
    caption = (
        f"Doppler spectrogram of what changes, in windows of {window:.2g} s, relative to all power."
    )
    return _map(middles, frequencies, _decibels(power), ("Time (s)", "Doppler (Hz)", "dB"), caption)


def _motion(capture: WifiCapture) -> Block:
    middles, scores = motion_trace(capture.csi, capture.time, capture.valid)
    if not len(scores) or capture.time[0] == capture.time[-1]:
        return f"A motion trace needs a running clock and {FEWEST_PACKETS} packets in a second."
    figure, axes = _figure("Time (s)", "Motion")
    axes.bar(middles, scores, width=1.0, color="#2a6fb0")
    axes.set_ylim(min(-0.1, scores.min()), max(1, scores.max()))
    axes.set_xlim(capture.time[0], capture.time[-1])
    caption = "Motion in each second: near 0 in a still room, and towards 1 when something moves."
    return Picture(figure_png(figure), caption)


def _fmcw_blocks(capture: FmcwCapture) -> Iterator[Block]:
    profiles, moving = [], []
    for frame in capture.adc:
        spectrum = range_spectrum(frame)
        profiles.append((np.abs(spectrum) ** 2).mean(axis=(0, 1)))
        moving.append(spectrum.var(axis=1).mean(axis=0))
    ranges = np.arange(len(profiles[0])) * capture.range_resolution
    caption = "Range over time. Leakage between the antennas fills the first bins."
    yield _time_map(capture, ranges, _decibels(np.array(profiles)), "Range (m)", "dB", caption)
    if capture.adc.shape[2] > 1:
        caption = "Range over time of what moves within each frame."
        yield _time_map(capture, ranges, _decibels(np.array(moving)), "Range (m)", "dB", caption)
        frame = int(np.sum(moving, axis=1).argmax())
        chirps, period = capture.adc[frame], capture.radio.chirp_period
        caption = (
            f"Range and Doppler of the frame with the most motion, at {capture.time[frame]:.2f} s."
        )
    else:
        chirps = capture.adc[:128, :, 0].swapaxes(0, 1)
        period = capture.radio.frame_period or capture.radio.chirp_period
        caption = f"Range and Doppler across the first {chirps.shape[1]} frames, of one chirp each."
    power = (np.abs(doppler_spectrum(range_spectrum(chirps))) ** 2).mean(axis=0)
    top_speed = capture.max_speed * capture.radio.chirp_period / period
    speeds = np.fft.fftshift(np.fft.fftfreq(len(power))) * 2 * top_speed
    labels = ("Speed (m/s; negative approaches)", "Range (m)", "dB")
    yield _map(speeds, ranges, _decibels(power), labels, caption)


def _cir_blocks(capture: Capture) -> Iterator[Block]:
    power = (np.abs(capture.samples) ** 2).mean(axis=(1, 2))
    caption = "Power of each tap, averaged over the antenna pairs."
    yield _time_map(capture, np.arange(power.shape[1]), _decibels(power), "Tap", "dB", caption)


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, 1e-30))


def _time_map(
    capture: Capture,
    y: np.ndarray,
    values: np.ndarray,
    y_label: str,
    unit: str,
    caption: str,
    **style: Any,
) -> Picture:
    """Each column shows the last row before it, unless that is too old: gaps stay visible."""
    time, x_label = capture.time, "Time (s)"
    if time[0] == time[-1]:
        time, x_label = np.arange(len(time), dtype=float), capture.AXES[0].title()
    steps = np.diff(time)[np.diff(time) > 0]
    usual = np.quantile(steps, 0.75) if len(steps) else 1.0
    x = np.linspace(time[0], time[-1] + usual, _COLUMNS, endpoint=False)
    rows = np.searchsorted(time, x, side="right") - 1
    shown = np.where((x - time[rows] < 5 * usual)[:, None], values[rows], np.nan)
    return _map(x, y, shown, (x_label, y_label, unit), caption, **style)


def _map(
    x: np.ndarray,
    y: np.ndarray,
    values: np.ndarray,
    labels: tuple[str, str, str],
    caption: str,
    **style: Any,
) -> Picture:
    figure, axes = _figure(*labels[:2])
    finite = values[np.isfinite(values)]
    if "vmin" not in style and len(finite):
        top = np.quantile(finite, 0.9995)
        style |= {"vmin": max(np.quantile(finite, 0.02), top - 70), "vmax": top}
    axes.set_facecolor("#b8b8b8")
    mesh = axes.pcolorfast(_edges(x), _edges(y), values.T, **style)
    figure.colorbar(mesh, label=labels[2], pad=0.01)
    return Picture(figure_png(figure), caption)


def _edges(centres: np.ndarray) -> np.ndarray:
    half = np.diff(centres) / 2 if len(centres) > 1 else np.array([0.5])
    return np.r_[
        centres[0] - half[0], centres[:-1] + half[: len(centres) - 1], centres[-1] + half[-1]
    ]


def _figure(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure((9.3, 2.8), layout="constrained")
    return figure, figure.add_subplot(xlabel=x_label, ylabel=y_label)
