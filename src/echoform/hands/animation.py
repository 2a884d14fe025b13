"""A GIF of the signal and the answers."""

from io import BytesIO

from PIL import Image

from echoform.capture import FmcwCapture
from echoform.hands.model import HandModel, Prediction
from echoform.hands.pictures import signal_figure
from echoform.view.report import figure_png

_MOST_PICTURES = 30


def animate(prediction: Prediction, capture: FmcwCapture, model: HandModel) -> bytes:
    """At the capture's own speed. A long one shows only every few frames."""
    stride, pictures = -(-len(capture) // _MOST_PICTURES), []
    mark = "UNVALIDATED. " if prediction.unvalidated else "Simulated. " if capture.simulated else ""
    for frame in range(0, len(capture), stride):
        figure = signal_figure(prediction, frame, capture, model.radio.antennas)
        figure.suptitle(f"{mark}{prediction.time[frame]:.1f} s")
        pictures.append(Image.open(BytesIO(figure_png(figure, 72))).convert("RGB"))
    file, milliseconds = BytesIO(), min(1000 * stride * model.radio.frame_period, 60_000)
    pictures[0].save(
        file, "GIF", save_all=True, append_images=pictures[1:], duration=milliseconds, loop=0
    )
    return file.getvalue()
