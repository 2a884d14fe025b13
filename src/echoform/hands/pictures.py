"""Pictures of hands, point clouds, answers and confusion."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from echoform.capture import FmcwCapture
from echoform.dsp.antennas import Antennas
from echoform.dsp.point_cloud import RadarMaps
from echoform.hands.decision import Answer
from echoform.hands.echoes import HAND_GRID
from echoform.hands.finder import NEAREST
from echoform.hands.model import Prediction
from echoform.hands.scenes import Scene
from echoform.sim.relief import STEP

_OVER_NOISE_DB = 12.0  # quieter cells are drawn grey
_LEVELS_DB = (-20.0, 25.0)
_DEPTH = 1.5  # m shown


def _plain(names: list[str]) -> list[str]:
    return [name.replace("$", r"\$") for name in names]  # a class's name is not a formula


def draw_hand(axes: Axes, scene: Scene) -> None:
    shade = np.zeros((HAND_GRID.rows, HAND_GRID.columns))
    if scene.limb:
        depth, seen = HAND_GRID.depth_map(*scene.limb)
        shade = seen / np.sqrt(1 + sum(slope**2 for slope in np.gradient(depth, STEP)))
    axes.imshow(shade, cmap="copper", vmin=0, vmax=1)
    axes.set_axis_off()
    where = f" at {scene.distance * 100:.0f} cm" if scene.distance else ""
    axes.set_title(f"Truth: {scene.label}{where}", fontsize=10)


def draw_cloud(axes: Axes, maps: RadarMaps) -> None:
    """From above. Noise fills every other cell, so only the last frame's is drawn."""
    points = maps.points()
    is_loud = points[..., 3] > np.median(points[..., 3]) + _OVER_NOISE_DB
    is_loud &= np.linalg.norm(points[..., :3], axis=2) > NEAREST
    noise = points[-1][~is_loud[-1]]
    axes.scatter(noise[:, 0], noise[:, 2], s=1, c="0.88", linewidths=0, rasterized=True)
    x, _, z, level, _ = points[is_loud][points[is_loud][:, 3].argsort()].T
    sizes = np.interp(level, _LEVELS_DB, (1, 30))
    axes.scatter(
        x, z, sizes, level, cmap="magma_r", vmin=_LEVELS_DB[0], vmax=_LEVELS_DB[1], linewidths=0
    ).set_rasterized(True)
    axes.set(xlim=(-0.6, 0.6), ylim=(0, _DEPTH), xlabel="Across (m)", ylabel="Ahead (m)", aspect=1)


def draw_answer(axes: Axes, answer: Answer) -> None:
    names = list(answer.probabilities)
    colours = ["tab:blue" if name == answer.label else "0.7" for name in names]
    axes.barh(_plain(names), list(answer.probabilities.values()), color=colours)
    axes.set(xlim=(0, 1), xlabel="Probability")
    axes.set_title(f"Answer: {_plain([answer.label])[0]}", fontsize=10)
    axes.invert_yaxis()


def scenes_figure(scenes: list[Scene], answers: list[Answer]) -> Figure:
    figure = Figure((2.3 * len(scenes), 7.2), layout="constrained")
    columns = figure.subplots(3, len(scenes), height_ratios=[1, 1.15, 0.7], sharey="row").T
    for scene, answer, (hand, cloud, bars) in zip(scenes, answers, columns, strict=True):
        draw_hand(hand, scene)
        draw_cloud(cloud, RadarMaps.of(scene.capture))
        draw_answer(bars, answer)
        cloud.set_ylabel(cloud.get_ylabel() if scene is scenes[0] else "")
    return figure


def signal_figure(
    prediction: Prediction, frame: int, capture: FmcwCapture, antennas: Antennas
) -> Figure:
    """What one answer was made from."""
    used = capture.take(slice(frame + 1 - prediction.frames_used[frame], frame + 1))
    maps, answer = RadarMaps.of(used, antennas), prediction.answers[frame]
    figure = Figure((11, 3.8), layout="constrained")
    doppler, cloud, bars = figure.subplots(1, 3, width_ratios=[1.4, 1, 1])
    mesh = doppler.pcolormesh(
        maps.ranges, maps.speeds, maps.level_db[-1], cmap="magma", rasterized=True
    )
    doppler.set(xlabel="Range (m)", ylabel="Speed away (m/s)")
    figure.colorbar(mesh, label="dB over one count")
    draw_cloud(cloud, maps)
    draw_answer(bars, answer)
    return figure


def timeline_figure(time: np.ndarray, answers: list[Answer]) -> Figure:
    names = list(dict.fromkeys([*answers[0].probabilities, *(a.label for a in answers)]))
    figure = Figure((11, 0.9 + 0.28 * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.plot(time, [names.index(answer.label) for answer in answers], "s", markersize=4)
    axes.set_yticks(range(len(names)), _plain(names))
    axes.set(xlabel="Time (s)", ylim=(len(names) - 0.5, -0.5))
    return figure


def confusion_figure(confusion: dict[str, dict[str, int]]) -> Figure:
    truths, answers = list(confusion), list(next(iter(confusion.values())))
    counts = np.array([list(row.values()) for row in confusion.values()])
    shares = counts / counts.sum(1, keepdims=True)
    figure = Figure((2 + 0.62 * len(answers), 1.4 + 0.55 * len(truths)), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(answers)), _plain(answers), rotation=30, ha="right")
    axes.set_yticks(range(len(truths)), _plain(truths))
    axes.set(xlabel="Answer", ylabel="Truth")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour)
    return figure
