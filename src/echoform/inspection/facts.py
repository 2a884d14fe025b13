"""A summary as JSON and as rows of text."""

from dataclasses import asdict
from typing import Any

from echoform.capture import (
    CirCapture,
    FmcwCapture,
    WifiCapture,
    describe_choices,
    describe_skipped,
)
from echoform.inspection.problems import find_problems
from echoform.inspection.summary import Summary

_LISTED = 8


def as_json(summary: Summary) -> dict[str, Any]:
    like, timing = summary.like, summary.main_timing
    facts = {
        "format": summary.format,
        "kind": like.KIND,
        "simulated": like.simulated,
        "radio": asdict(like.radio),
        "axes": like.AXES,
        "shape": (summary.timing.count, *like.samples.shape[1:]),
        f"{like.AXES[0]}s": summary.timing.count,
        "duration": summary.timing.duration,
        "rate": summary.timing.rate,
        "loss": summary.loss[0],
        "gaps": {"count": timing.gap_count, "longest": list(map(asdict, timing.longest_gaps))},
        "backward_steps": summary.timing.backward_steps,
        "skipped": like.skipped,
        "antenna_levels_db": summary.levels.antennas_db,
        "dead_antennas": summary.levels.dead_antennas,
        "clipping": summary.levels.clipping,
        "notes": like.notes,
        "problems": list(map(asdict, find_problems(summary))),
    }
    if isinstance(like, WifiCapture):
        facts["subcarriers"] = like.subcarriers.tolist()
        facts["antennas"] = summary.antenna_counts
        facts["transmitters"] = {
            name: {"packets": own.count, "rate": own.rate, "loss": own.loss}
            for name, own in summary.transmitters.items()
        }
        facts["links"] = [
            dict(zip(summary.link_fields, link, strict=True), packets=count)
            for link, count in summary.links.most_common()
        ]
    if isinstance(like, FmcwCapture):
        for name in ("carrier", "bandwidth", "range_resolution", "max_speed"):
            facts["radio"][name] = getattr(like, name)  # type: ignore[index]
    return facts


def as_rows(summary: Summary) -> list[tuple[str, str]]:
    like, timing, levels = summary.like, summary.main_timing, summary.levels
    loss, basis = summary.loss
    whose = ", for the busiest transmitter" if len(summary.transmitters) > 1 else ""
    gaps = ", ".join(f"{gap.duration:.2f} s at {gap.start:.2f} s" for gap in timing.longest_gaps)
    shape = (summary.timing.count, *like.samples.shape[1:])
    shown_levels = list(levels.antennas_db.items())[: 2 * _LISTED]
    return [
        ("Format", summary.format + (" (simulated)" if like.simulated else "")),
        *_radio_rows(summary),
        (
            "Shape",
            ", ".join(f"{name} {size:,}" for name, size in zip(like.AXES, shape, strict=True)),
        ),
        ("Duration", f"{summary.timing.duration:,.2f} s"),
        (
            "Rate",
            f"{rate:,.1f} {like.AXES[0]}s a second" if (rate := summary.timing.rate) else "unknown",
        ),
        ("Loss", f"unknown: {basis}" if loss is None else f"{loss:.1%} {basis}{whose}"),
        ("Gaps", f"{timing.gap_count:,}{whose}; longest {gaps}" if gaps else "none"),
        ("Skipped", describe_skipped(like.skipped) or "nothing"),
        ("Levels", ", ".join(f"{name}: {level:z.0f} dB" for name, level in shown_levels)),
        ("Dead antennas", ", ".join(levels.dead_antennas) or "none"),
        (
            "Clipping",
            "no known limit" if levels.clipping is None else f"{levels.clipping:.2%} of samples",
        ),
        *[("Note", note) for note in like.notes],
    ]


def _radio_rows(summary: Summary) -> list[tuple[str, str]]:
    like, radio = summary.like, summary.like.radio
    rows = [("Radio", radio.device or "unknown")]
    if isinstance(like, WifiCapture):
        for name in ("carrier", "bandwidth"):
            value, choices = getattr(radio, name), summary.choices(name)
            unknown = "not recorded" + ("; give it with --carrier" if name == "carrier" else "")
            mixed = describe_choices(choices) if len(choices) > 1 else unknown
            rows.append((name.title(), f"{value / 1e6:g} MHz" if value else mixed))
        first, last = like.subcarriers[[0, -1]]
        rows += [
            (
                "Subcarriers",
                f"{first} to {last}, in units of {radio.subcarrier_spacing / 1e3:g} kHz",
            ),
            ("Antennas", describe_choices(summary.antenna_counts)),
            ("Transmitters", describe_choices(summary.choices("transmitter")) or "not recorded"),
        ]
        if modes := summary.choices("mode"):
            rows.append(("Modes", describe_choices(modes)))
    elif isinstance(like, FmcwCapture):
        rows += [
            ("Chirp", f"{like.bandwidth / 1e9:.3g} GHz around {like.carrier / 1e9:.4g} GHz"),
            ("Range bin", f"{like.range_resolution * 100:.4g} cm"),
            ("Top speed", f"{like.max_speed:.3g} m/s"),
            ("Receivers", ", ".join(map(str, radio.receivers)) or "not recorded"),
            ("Transmitters", ", ".join(map(str, radio.transmitters[:_LISTED]))),
        ]
    elif isinstance(like, CirCapture):
        rows.append(("Carrier", f"{radio.carrier / 1e9:g} GHz"))
    return rows
