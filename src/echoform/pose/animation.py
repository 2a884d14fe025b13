"""The GIF: signal, truth and prediction side by side."""

import colorsys
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import maximum_filter1d

from echoform.dsp.align import align, static_channel
from echoform.dsp.link import Link
from echoform.dsp.motion import doppler_spectrogram
from echoform.pose.features import FRAME_RATE
from echoform.pose.labels import People, Surface
from echoform.pose.model import Prediction

_HEIGHT, _SIGNAL_WIDTH, _BAR, _GUTTER = 300, 260, 26, 4
_GIF_RATE, _MOST_FRAMES = 10, 600  # a longer capture plays faster
_SIGNAL_COLUMNS, _HIGHEST_DOPPLER = 65, 30.0
_BONES = [(5, 6), (5, 11), (6, 12), (11, 12), (0, 3), (0, 4)] + [
    (joint, joint + 2) for joint in (5, 6, 7, 8, 11, 12, 13, 14)
]

# Drawing straight into one palette keeps the file small and needs no quantising.
_PAGE, PANEL, _WHITE, _GREY, _YELLOW = range(5)
_PLAIN = [(13, 17, 23), (28, 34, 44), (255, 255, 255), (150, 160, 175), (255, 200, 60)]
_SHADES, _HEAT_LEVELS = 4, 24
_PART_COLOURS = [
    colorsys.hsv_to_rgb((0.4 + 5 * part / 24) % 1, 0.7, 1 - 0.13 * shade)
    for part in range(24)
    for shade in range(_SHADES)
]
_FIRST_PART, _FIRST_HEAT = len(_PLAIN), len(_PLAIN) + len(_PART_COLOURS)
_HEAT_COLOURS = colormaps["magma"](np.linspace(0, 1, _HEAT_LEVELS))[:, :3]
PALETTE = np.vstack([_PLAIN, 255 * np.vstack([_PART_COLOURS, _HEAT_COLOURS])]).astype(np.uint8)

Truth = Callable[[int], tuple[People, list[Surface]]]  # by the model's frame, in its pixels


def marks_of(prediction: Prediction) -> str | None:
    """What every picture of this prediction has to say."""
    if prediction.unvalidated:
        return "UNVALIDATED: real capture, model trained only on simulation"
    return "SIMULATED" if prediction.rig.simulated else None


def animate(prediction: Prediction, truth: Truth | None = None) -> bytes:
    first, *rest = _frames(prediction, truth)
    file = io.BytesIO()
    options = {"duration": 1000 // _GIF_RATE, "loop": 0, "optimize": False}
    first.save(file, "GIF", save_all=True, append_images=rest, **options)
    return file.getvalue()


def _frames(prediction: Prediction, truth: Truth | None) -> Iterator[Image.Image]:
    # A long gap is cut down to its first second.
    is_shown = maximum_filter1d(prediction.covered, 21, mode="nearest", origin=10)
    is_shown[0] = True
    stride = max(round(FRAME_RATE / _GIF_RATE), -(-int(is_shown.sum()) // _MOST_FRAMES))
    shown = np.flatnonzero(is_shown)[::stride]
    node = max(prediction.heard, key=lambda name: prediction.heard[name].sum())
    signal = _Doppler.of(prediction.rig.links[node], prediction.time[shown])
    source = f"Receiver {node}" if len(prediction.heard) > 1 else "WiFi"
    font = ImageFont.load_default(15)
    for column, frame in enumerate(shown):
        people = prediction.people.at(frame)
        panels = {f"{source} Doppler, +/-{signal.highest:.0f} Hz": signal.panel(column)}
        if truth:
            panels["Truth (camera)"] = draw_people(*truth(frame), prediction.size)
        title = "Prediction (WiFi only)" if prediction.covered[frame] else "No signal"
        title = "Unknown static channel" if prediction.strange[frame] else title
        panels[title] = draw_people(
            people, prediction.surfaces(people), prediction.size, scores=True
        )

        width = sum(panel.width + _GUTTER for panel in panels.values()) + _GUTTER
        page, left = Image.new("P", (width, _HEIGHT + 2 * _BAR), _PAGE), _GUTTER
        draw = ImageDraw.Draw(page)
        for title, panel in panels.items():
            page.paste(panel, (left, _BAR))
            draw.text((left + 4, _BAR / 2), title, _WHITE, font, "lm")
            left += panel.width + _GUTTER
        footer = _HEIGHT + 1.5 * _BAR
        draw.text((2 * _GUTTER, footer), f"{prediction.time[frame]:.1f} s", _GREY, font, "lm")
        draw.text((width - 2 * _GUTTER, footer), marks_of(prediction) or "", _YELLOW, font, "rm")
        page.putpalette(PALETTE.tobytes())
        yield page


def draw_people(
    people: People, surfaces: list[Surface], size: tuple[int, int], scores: bool = False
) -> Image.Image:
    """A hue for each part, and a check of shades for U and V. The nearest person is on top."""
    picture = Image.new("P", size, PANEL)
    for row in np.argsort(people.boxes[:, 3]):
        part, u, v = np.moveaxis(surfaces[row].iuv, -1, 0)
        colours = _FIRST_PART + _SHADES * (part - 1) + u // 64 % 2 + 2 * (v // 64 % 2)
        mask = Image.fromarray(surfaces[row].mask)
        picture.paste(Image.fromarray(colours, "P"), surfaces[row].origin, mask)
    scale = _HEIGHT / size[1]
    picture = picture.resize((round(scale * size[0]), _HEIGHT), Image.Resampling.NEAREST)
    draw, people = ImageDraw.Draw(picture), people.scaled(scale, scale)
    for box, keypoints, score in zip(people.boxes, people.keypoints, people.scores, strict=True):
        draw.rectangle(box.tolist(), outline=_GREY)
        for bone in _BONES:
            if keypoints[bone, 2].all():
                draw.line(keypoints[bone, :2].ravel().tolist(), _WHITE)
        if scores:
            draw.text((box[0] + 2, max(box[1] - 12, 0)), f"{score:.2f}", _WHITE)
    return picture


@dataclass(frozen=True)
class _Doppler:
    colours: np.ndarray  # uint8 [frequency, frame of the GIF], after a blank start
    highest: float  # Hz

    @classmethod
    def of(cls, link: Link, times: np.ndarray) -> _Doppler:
        capture = link.capture
        settings = capture.subcarriers, capture.radio.quarter_turn_jumps
        aligned = align(capture.csi, static_channel(capture.csi, *settings), *settings)
        highest, window = min(link.rate / 2, _HIGHEST_DOPPLER), max(0.4, 12 / link.rate)
        frequencies = np.linspace(highest, -highest, 50)
        power = doppler_spectrogram(aligned, capture.time, times, frequencies, window).T
        # A fixed scale, so that an empty room stays dark: from the noise up by 25 dB.
        noise = 2e-3 * 1.5 / (window * link.rate)
        levels = 10 * np.log10(np.nan_to_num(power) / noise + 1e-9) / 25
        colours = _FIRST_HEAT + (levels.clip(0, 1) * (_HEAT_LEVELS - 1)).astype(np.uint8)
        colours[np.isnan(power)] = PANEL
        return cls(np.pad(colours, [(0, 0), (_SIGNAL_COLUMNS, 0)], constant_values=PANEL), highest)

    def panel(self, frame: int) -> Image.Image:
        recent = np.ascontiguousarray(self.colours[:, frame + 1 : frame + 1 + _SIGNAL_COLUMNS])
        size = (_SIGNAL_WIDTH, _HEIGHT)
        return Image.fromarray(recent, "P").resize(size, Image.Resampling.NEAREST)
