"""The paper's models at full size: learning four scenes by heart, and their speed beside `fast`.

python benchmarks/hands_full_size.py [vgg|pillar-cnn|deformable ...]
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from echoform.hands import HandModel
from echoform.hands.architectures import to_onnx
from echoform.hands.inputs import FrontEnd
from echoform.hands.learning import Labelled, Lesson, logits_of
from echoform.hands.paper.size import PaperSize
from echoform.hands.scenes import Scenario
from echoform.hands.train import Plan, prepared
from echoform.learn.budget import Budget
from echoform.learn.export import weight_arrays

SCENES, STEPS = 4, 80


def seconds_to_answer(model, capture, repeats):
    """The median CPU time from raw frames to an answer, on one core."""
    times = []
    for _ in range(repeats + 1):
        start = time.process_time()
        model.answer(model.front_end.frames(capture))
        times.append(time.process_time() - start)
    return np.median(times[1:])


def main():
    scenes = list(Scenario(seed=9001).scenes(0, SCENES))
    fast, classes = HandModel(), [scene.label for scene in scenes]
    ours = seconds_to_answer(fast, scenes[0].capture, 200)
    print(f"fast: {ours * 1e3:.2f} ms for 15 frames")
    for arch in sys.argv[1:] or ["vgg", "pillar-cnn", "deformable"]:
        plan, front_end = Plan(arch), FrontEnd(arch, fast.radio, PaperSize())
        frames = np.concatenate([front_end.frames(s.capture.take(slice(1))) for s in scenes])
        lesson = Lesson(arch, Labelled((frames,), np.arange(SCENES)), None, plan.augmentation)
        network = prepared(plan, lesson, classes)
        with TemporaryDirectory() as folder:
            budget = Budget(steps=STEPS, checkpoint_seconds=np.inf, clock="cpu")
            status = lesson.teach(network, budget, Path(folder, "checkpoint"))
        logits = logits_of(network, lesson.training)
        right = (logits.argmax(1) == np.arange(SCENES)).sum()
        loss = cross_entropy(torch.tensor(logits), torch.arange(SCENES))
        model = HandModel()
        model.file = replace(
            model.file, arrays=weight_arrays(network), graph=to_onnx(network, (frames,))
        )
        model.front_end, model.settings.decision.classes = front_end, classes
        theirs = seconds_to_answer(model, scenes[0].capture.take(slice(1)), 3)
        print(
            f"{arch}: {sum(w.numel() for w in network.parameters()) / 1e6:.1f} M weights, "
            f"{status.seconds / STEPS:.1f} s a step, {right} of {SCENES} right after {STEPS} steps "
            f"(loss {loss:.3f}), "
            f"{theirs * 1e3:.0f} ms for one frame ({theirs / ours:.0f} times `fast`)",
            flush=True,
        )


if __name__ == "__main__":
    main()
