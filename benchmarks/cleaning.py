"""How still each phase cleaning leaves real captures: the table in docs/cleaning.md.

Usage: python benchmarks/cleaning.py CAPTURE...
"""

import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

import echoform
from echoform.dsp.align import align, static_channel
from echoform.dsp.phase import clean_csi, fit_line, sanitise_phase, strongest_pair, unwrap_phase


def equation_2_as_printed(phase):
    count = phase.shape[1]
    slope = (phase[:, -1:] - phase[:, :1]) / (2 * np.pi * count)
    index = np.arange(1, count + 1).reshape(-1, 1, 1)
    return phase - slope * index - phase.mean(axis=1, keepdims=True)


def filtered(phase):
    return ndimage.uniform_filter(ndimage.median_filter(phase, (3, 3, 1, 1)), (3, 3, 1, 1))


def other_chains(capture, cleaned):
    """The phase of the receive chains other than the one that `clean_csi` refers to."""
    return np.delete(np.angle(cleaned), strongest_pair(capture.csi)[0], axis=2)


def methods(capture):
    csi, subcarriers = capture.csi, capture.subcarriers
    unwrapped = unwrap_phase(csi)
    smooth = filtered(unwrapped)
    aligned = align(csi, static_channel(csi, subcarriers, True), subcarriers, True)
    return {
        "Raw": np.angle(csi),
        "Unwrapped, mean removed": unwrapped - unwrapped.mean(axis=1, keepdims=True),
        "Equation 2 as printed": equation_2_as_printed(unwrapped),
        "Filters, then equation 2 as printed": equation_2_as_printed(smooth),
        "Filters, then least squares": smooth - fit_line(smooth, subcarriers),
        "`sanitise_phase(filter_size=1)`": sanitise_phase(csi, subcarriers, filter_size=1),
        "`sanitise_phase`": sanitise_phase(csi, subcarriers),
        "`clean_csi`, jumps left in": other_chains(capture, clean_csi(csi, subcarriers)),
        "`clean_csi`, jumps removed": other_chains(
            capture, clean_csi(csi, subcarriers, True, True)
        ),
        "`align`, on the same chains": other_chains(capture, aligned),
    }


def step_rms(phase):
    """Radians from one packet to the next; the median over subcarriers and antenna pairs."""
    steps = np.angle(np.exp(1j * np.diff(phase, axis=0)))
    return float(np.median(np.sqrt((steps**2).mean(axis=0))))


def main(paths):
    results = [methods(echoform.read(path)) for path in paths]
    print("| Method |", " | ".join(Path(path).name for path in paths), "|")
    print("|---" * (len(paths) + 1) + "|")
    for name in results[0]:
        print(f"| {name} |", " | ".join(f"{step_rms(r[name]):.3f}" for r in results), "|")


if __name__ == "__main__":
    main(sys.argv[1:])
