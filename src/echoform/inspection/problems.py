"""What is wrong with a capture, and what to do about it."""

from collections.abc import Iterator
from dataclasses import dataclass

from echoform.capture import WifiCapture, advise_choice, describe_choices
from echoform.formats import atheros, lines, pcap, records
from echoform.inspection.levels import DEAD_BELOW_DB, WEAK_BELOW_DB
from echoform.inspection.summary import Summary

_TOLERATED_LOSS = 0.02
_TOLERATED_CLIPPING = 0.001
_MOST_NULLS = 3  # around the carrier
_SLOWEST_RATE = 20  # packets a second
_HARMLESS = (records.NOT_CSI, pcap.NOT_CSI, atheros.NO_CSI)
_REMEDIES = {
    records.CUT_SHORT: "Every whole record was read. Stop the recorder before copying its file.",
    records.DAMAGED: "Reading went on at the next record. If this is a copy, copy it again.",
    lines.DAMAGED_LINE: "On a serial port, use 921600 baud at both ends, or send less often.",
}


@dataclass(frozen=True)
class Problem:
    what: str
    remedy: str


def find_problems(summary: Summary) -> list[Problem]:
    found = [*_skipped(summary), *_timing(summary), *_levels(summary)]
    if isinstance(summary.like, WifiCapture):
        found += [*_wifi(summary), *_band(summary, summary.like)]
    return found


def _skipped(summary: Summary) -> Iterator[Problem]:
    for reason, count in summary.like.skipped.items():
        if reason not in _HARMLESS:
            remedy = "The other records were read. See the notes, and docs/formats.md."
            yield Problem(f"Skipped: {reason} ({count:,}).", _REMEDIES.get(reason, remedy))


def _timing(summary: Summary) -> Iterator[Problem]:
    timing, is_wifi = summary.main_timing, isinstance(summary.like, WifiCapture)
    if timing.count > 1 and not timing.duration:
        yield Problem(
            "The clock never moves.",
            "Record again, or set `capture.time` yourself from the rate at which you sent.",
        )
    if summary.timing.backward_steps:
        yield Problem(
            f"Backward steps of the clock ({summary.timing.backward_steps:,}).",
            "The radio restarted, or captures were joined. Split it where `capture.time` drops.",
        )
    loss, basis = summary.loss
    if loss is not None and loss > _TOLERATED_LOSS:
        remedy = "Use a quieter channel, a shorter link or a lower rate."
        yield Problem(f"{loss:.1%} lost ({basis}).", remedy if is_wifi else "Lower the frame rate.")
    if timing.longest_gaps:
        longest = timing.longest_gaps[0]
        yield Problem(
            f"Gaps ({timing.gap_count:,}); the longest is {longest.duration:.2f} s, "
            f"at {longest.start:.2f} s.",
            "Nothing can be sensed in them. "
            + ("Send steady traffic, with power saving off." if is_wifi else "Use a faster disk."),
        )
    if summary.zero_filled:
        yield Problem(
            f"Frames with zeros in place of lost Ethernet packets ({summary.zero_filled:,}).",
            "Leave out the frames that `fields['zero_filled']` marks. Raise the packet delay.",
        )


def _levels(summary: Summary) -> Iterator[Problem]:
    levels = summary.levels
    if levels.is_silent:
        yield Problem("There is no signal in any sample.", "Check the firmware and record again.")
    elif levels.dead_antennas:
        yield Problem(
            f"Dead: {', '.join(levels.dead_antennas)} (over {DEAD_BELOW_DB:g} dB under the best).",
            "Check that antenna's cable and connector, or leave its row out.",
        )
    if levels.weak_antennas:
        yield Problem(
            f"Weak: {', '.join(levels.weak_antennas)} (over {WEAK_BELOW_DB:g} dB under the best).",
            "Its phase will be noisy. Tighten its connector, or move it out of the shadow.",
        )
    if (levels.clipping or 0) > _TOLERATED_CLIPPING:
        yield Problem(
            f"{levels.clipping:.2%} of the samples are clipped.",
            "Lower the gain or the transmit power, or move the antennas further apart.",
        )
    if levels.not_finite:
        yield Problem(
            f"Samples that are NaN or infinite ({levels.not_finite:,}).",
            "Mask them with `numpy.isfinite` before any transform.",
        )
    if levels.is_mirrored:
        yield Problem(
            "Most energy is in the farthest range bins, so range is probably mirrored.",
            "Read it with the other --iq-order.",
        )


def _wifi(summary: Summary) -> Iterator[Problem]:
    for name in summary.link_fields:
        if len(choices := summary.choices(name)) > 1:
            yield Problem(
                f"Mixed {name}s: {describe_choices(choices)}.", advise_choice(name, choices)
            )
    if len(summary.antenna_counts) > 1:
        yield Problem(
            f"Mixed antenna counts (rx x tx): {describe_choices(summary.antenna_counts)}.",
            "`capture.valid` marks what each packet has. "
            + advise_choice("antennas", summary.antenna_counts),
        )
    rate = summary.main_timing.rate
    if rate is not None and rate < _SLOWEST_RATE:
        yield Problem(
            f"{rate:.1f} packets a second is too slow to follow limbs.",
            "Send steady traffic at 100 or more a second, for example with `ping -i 0.01`.",
        )


def _band(summary: Summary, like: WifiCapture) -> Iterator[Problem]:
    if count := summary.levels.narrow_packets:
        yield Problem(
            f"Packets that fill only part of the band ({count:,} of {summary.timing.count:,}).",
            "Their other subcarriers hold noise. Leave those out, or record at the sender's "
            "bandwidth and filter by its address and frame type.",
        )
    blank = like.subcarriers[summary.levels.blank_subcarriers]
    if len(blank) > _MOST_NULLS:
        yield Problem(
            f"Subcarriers inside the band that are always zero ({len(blank):,}, "
            f"from {blank[0]} to {blank[-1]}).",
            "For an array, check --subcarriers: fft has DC first, centred has it in the middle.",
        )
