"""The paper's network at full size: training steps, and its speed beside the `fast` model's.

Usage: python benchmarks/pose_full_size.py [--steps N] [--batch N] [--frames N]

The weights are random, which does not change the cost of the layers. Predictions are timed with
one person a frame. On a CPU the times are CPU time, so the machine may be busy.
"""

import argparse
import time

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from echoform.dsp.link import steady_link
from echoform.learn.optimiser import fast_type
from echoform.pose import PoseModel, Scenario
from echoform.pose.rcnn.batches import targets_of
from echoform.pose.rcnn.detector import Detector
from echoform.pose.rcnn.inputs import amplitude_and_phase
from echoform.pose.rcnn.losses import Targets, total
from echoform.pose.rcnn.model import best_device
from echoform.pose.rcnn.network import Rcnn, Size
from echoform.pose.rcnn.pictures import as_images
from echoform.pose.rcnn.presets import PRESETS
from echoform.pose.rcnn.schedule import Sgd
from echoform.pose.surface import surfaces_of

DEVICE = best_device()
now = time.process_time if DEVICE.type == "cpu" else time.perf_counter


def mixed_precision(enabled=True):
    enabled &= fast_type(DEVICE) == torch.bfloat16
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled)


def train_on_one_batch(network, looks, labels, steps, batch):
    size, optimiser = network.size.detector, Sgd(network)
    frames = np.linspace(0, len(labels.time) - 1, batch).astype(int)
    people = Targets(*(t.to(DEVICE) for t in targets_of([(labels, n) for n in frames], size)))
    images = as_images([labels.picture(n) for n in frames], size.canvas).to(DEVICE)
    with torch.no_grad(), mixed_precision():
        taught = Detector(size).to(DEVICE).features(images)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1  # so that a few steps leave usable statistics
    for step in range(steps):
        start = now()
        with mixed_precision():
            losses = network.losses(torch.from_numpy(looks[frames]).to(DEVICE), people, taught)
        optimiser.zero_grad()
        total(losses).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), optimiser.longest_gradient)
        optimiser.step()
        each = ", ".join(f"{name} {loss.item():.2f}" for name, loss in losses.items())
        print(f"Step {step + 1}, {now() - start:.1f} s: {total(losses).item():.2f} ({each})")


def seconds_a_frame(work, frames):
    work()
    start = now()
    work()
    return (now() - start) / frames


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("steps", 3), ("batch", 1), ("frames", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments, preset = parser.parse_args(), PRESETS["full"]
    torch.manual_seed(0)
    capture, scene = Scenario(seed=9100).take(0)
    labels, looks = scene.labels(scene.annotate()), amplitude_and_phase(steady_link(capture)).looks
    detector = preset.detector.model_copy(update={"most_people": 1})
    network = Rcnn(Size(detector=detector, translator=preset.translator))
    network.translator.prime(torch.from_numpy(looks))
    print(f"{sum(weight.numel() for weight in network.parameters()):,} weights on {DEVICE}")
    train_on_one_batch(network.to(DEVICE), looks, labels, arguments.steps, arguments.batch)
    network.eval().detector.roi_heads.score_thresh = -1

    def paper(is_mixed=False):
        with mixed_precision(is_mixed):
            people = network.people(looks.__getitem__, np.arange(arguments.frames), network.canvas)
        assert len(surfaces_of(people)) == arguments.frames

    model = PoseModel()

    def fast():
        prediction = model.predict(capture)
        prediction.surfaces(prediction.people)

    with FlopCounterMode(display=False) as counter:
        paper(True)
    print(f"{counter.get_total_flops() / arguments.frames / 1e9:.0f} GFLOP a frame")
    ours = seconds_a_frame(fast, len(looks))
    print(f"fast, on the CPU: {1 / ours:,.0f} frames/s")
    for name, work in (("float32", paper), ("mixed precision", lambda: paper(True))):
        theirs = seconds_a_frame(work, arguments.frames)
        print(f"paper, {name}: {theirs:.2f} s a frame, {theirs / ours:,.0f} times as long")


if __name__ == "__main__":
    main()
