"""Figures 6 and 7 of the paper, on the test half of a simulated data set.

Usage: python benchmarks/face_paper.py DATA OUT.png [PEOPLE]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import bootstrap

from echoform.face.autoencoder import Autoencoder
from echoform.face.evaluate import same_burst, split_bursts, split_people
from echoform.face.metrics import supported_rate
from echoform.face.people import find_people
from echoform.face.pictures import draw_det
from echoform.face.tables import percent

# Antennas, layers and width, and the earlier network that differs in only one of them.
NETWORKS = {
    (32, 2, 64): None,
    (32, 1, 64): (32, 2, 64),
    (10, 2, 64): (32, 2, 64),
    (10, 2, 48): (10, 2, 64),
    (10, 1, 64): (10, 2, 64),
    (10, 1, 48): (10, 1, 64),
}


def margins(trials):
    """For each person's network, other people's median error over the owner's."""
    columns = zip(trials.scores.T, trials.is_genuine.T, strict=True)
    return np.array(
        [np.nanmedian(scores[~own]) / np.median(scores[own]) for scores, own in columns]
    )


def draw_errors(axes, people):
    autoencoder, (trained, tested) = Autoencoder(), split_bursts(people[0])
    network, start = autoencoder.train(trained), 0
    groups = {
        "the owner, trained on": [trained],
        "the owner, held out": tested,
        "other people": [take for person in people[1:] for take in split_bursts(person)[1]],
    }
    for name, takes in groups.items():
        errors = np.concatenate([network.errors(autoencoder.inputs(take)) for take in takes])
        axes.semilogy(start + np.arange(len(errors)), errors, ".", markersize=3, label=name)
        start += len(errors)
        print(f"{name}: median error {np.median(errors):.2f}, least {errors.min():.2f}")
    axes.set(xlabel="Frame", ylabel="Reconstruction error", title="One person (simulated)")
    axes.legend(fontsize="small")


def main(data, out, count=100):
    people = split_people(find_people(Path(data)))[1][: int(count)]
    figure, curves, found = Figure((11, 4.4), layout="constrained"), {}, {}
    left, right = figure.subplots(1, 2)
    draw_errors(left, people)
    for network, rival in NETWORKS.items():
        antennas, layers, width = network
        name = f"{antennas} antennas, {layers} x {width}"
        trials = curves[name] = same_burst(Autoencoder(layers, width, antennas), people)[0]
        eer, threshold = trials.curve.equal_error()
        rates = [eer, *trials.intervals(threshold)["eer"]]
        eer, low, high = (percent(rate, supported_rate(trials.pairs)) for rate in rates)
        found[network] = margins(trials)
        print(
            f"{name}: EER {eer} ({low} to {high}); margin {found[network].mean():.2f}", flush=True
        )
        if rival:  # the same people on both sides, which tells closer networks apart
            changes = found[network] / found[rival] - 1
            low, high = bootstrap([changes], np.mean, rng=0).confidence_interval
            print(f"  against {rival}: {changes.mean():+.1%} ({low:+.1%} to {high:+.1%})")
    draw_det(right, curves)
    right.set_title(f"Same burst, {len(people)} people (simulated)")
    figure.savefig(out, dpi=90, metadata={"Software": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
