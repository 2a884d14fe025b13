"""Plain arrays, whose axes and radio the user gives."""

import re
from collections.abc import Callable, Mapping
from math import prod
from typing import Any

import numpy as np

from echoform.capture import Capture, CirCapture, CirRadio, FmcwCapture, WifiCapture, WifiRadio
from echoform.errors import FormatError
from echoform.formats import intel5300, plans
from echoform.formats.chirps import read_chirp_settings
from echoform.formats.records import CUT_SHORT
from echoform.formats.source import SlicedSource, join_parts, require_room
from echoform.formats.stored import Array
from echoform.options import ReadOptions

PLANS = {
    **{
        f"{mode.lower()}{width}": (indices, plans.spacing_of(mode), width * 1e6)
        for (mode, width), indices in sorted(plans.USED.items())
    },
    **{
        f"intel{width / 1e6:.0f}": (tones.indices, tones.spacing, width)
        for width, tones in intel5300.TONES.items()
    },
}
_PAIRS = ("real-imag", "imag-real")
_KINDS: dict[str, type[Capture]] = {
    "subcarrier": WifiCapture,
    "sample": FmcwCapture,
    "tap": CirCapture,
}
_AXES_HELP = (
    "--axes, naming its axes in order from packet,subcarrier,rx,tx (WiFi; also give "
    "--subcarriers), frame,rx,chirp,sample (FMCW; also give --config) or frame,tx,rx,tap "
    "(impulse responses), and --rate or --time"
)


def open_arrays(format: str, arrays: Mapping[str, Array], options: ReadOptions) -> SlicedSource:
    chosen = _choose(arrays, options)
    shape, names = _name_axes(chosen[0].shape, arrays, options)
    kind = next(_KINDS[name] for name in names if name in _KINDS)
    sizes = dict(zip(names, shape, strict=True))
    if options.values in _PAIRS and "part" not in names and len(chosen) == 1:
        paired = next(name for name in names if name in _KINDS)
        if sizes[paired] % 2:
            raise FormatError(
                f"{sizes[paired]} numbers are not pairs", "Check --axes and --values."
            )
        sizes[paired] //= 2
    row_axis = kind.AXES[0]
    length, row_shape = sizes.get(row_axis, 1), [sizes.get(name, 1) for name in kind.AXES[1:]]
    missing = getattr(chosen[0], "missing_rows", 0)
    if missing and names[0] != row_axis:
        raise FormatError(f"it is cut short in its {names[0]} axis", "Copy or save it again.")
    if not length * prod(row_shape):
        raise FormatError(f"its array is empty: the shape is {shape}", "Save it again.")
    if (
        kind is not FmcwCapture
        and chosen[0].dtype.kind != "c"
        and len(chosen) == 1
        and not options.values
    ):
        raise FormatError(
            f"its numbers are {chosen[0].dtype}, not complex",
            "Say what they are with --values (amplitude, decibels, real-imag or imag-real), "
            "or name two arrays with --variable AMPLITUDE,PHASE.",
        )
    build = _builder(kind, row_shape, arrays, options)
    times = _clock(length, arrays, options)
    clock_start = float(times(slice(0, 1))[0])
    skipped = {CUT_SHORT: missing} if missing else {}
    no_phase = len(chosen) == 1 and options.values in ("amplitude", "decibels")

    def load(rows: slice) -> Capture:
        index = tuple(rows if name == row_axis else slice(None) for name in names)
        padding = (None,) * (len(names) - len(chosen[0].shape))
        pieces = [array[index[: len(array.shape)]][(..., *padding)] for array in chosen]
        pieces = [_arrange(piece, names, (*kind.AXES, "part")) for piece in pieces]
        samples, finite = _samples(pieces, kind, options.values)
        return build(
            samples,
            times(rows) - clock_start,
            finite,
            skipped=skipped,
            clock_start=clock_start,
            notes=("The file holds amplitudes only; every phase is zero.",) if no_phase else (),
        )

    return SlicedSource(format, length, prod(row_shape) * max(chosen[0].dtype.itemsize, 8), load)


def _inventory(arrays: Mapping[str, Array]) -> str:
    listed = [f"{name} {array.shape}" for name, array in arrays.items() if prod(array.shape) != 1]
    return ", ".join(listed[:12]) + (", ..." if len(listed) > 12 else "") or "no array"


def _variable(arrays: Mapping[str, Array], name: str) -> Array:
    if name not in arrays:
        raise FormatError(f"it has no array named {name!r}", f"It holds {_inventory(arrays)}.")
    array = arrays[name]
    if array.dtype.kind not in "iufc":
        raise FormatError(f"{name} holds {array.dtype}", "Save plain arrays of numbers.")
    return array


def _choose(arrays: Mapping[str, Array], options: ReadOptions) -> list[Array]:
    if options.variable:
        names = [name.strip() for name in options.variable.split(",")]
    else:
        names = [name for name, array in arrays.items() if sum(n > 1 for n in array.shape) > 1]
        names = names or list(arrays)
        if len(names) != 1:
            more = "" if options.axes else f", {_AXES_HELP}"
            raise FormatError(
                f"it holds {_inventory(arrays)}, and does not say which are the samples",
                f"Give --variable NAME (or AMPLITUDE,PHASE){more}.",
            )
    chosen = [_variable(arrays, name) for name in names]
    is_pair = len(chosen) > 1 or options.values
    if (
        len(chosen) > 2
        or chosen[0].shape != chosen[-1].shape
        or (is_pair and any(a.dtype.kind == "c" for a in chosen))
    ):
        raise FormatError(
            f"{', '.join(names)} cannot be read as asked",
            "Name one complex array without --values, or one or two real arrays of one shape.",
        )
    return chosen


def _name_axes(
    shape: tuple[int, ...], arrays: Mapping[str, Array], options: ReadOptions
) -> tuple[tuple[int, ...], list[str]]:
    if not options.axes:
        raise FormatError(
            f"it holds {_inventory(arrays)}, and does not say what the axes are",
            f"Give {_AXES_HELP}.",
        )
    names = options.axes.lower().replace(",", " ").split()
    kinds = [_KINDS[name] for name in names if name in _KINDS]
    allowed = {*kinds[0].AXES, *["part"] * (options.values in _PAIRS)} if kinds else set()
    if not names or not allowed.issuperset(names) or len(set(names)) < len(names):
        raise FormatError(f"{options.axes!r} are not the axes of a capture", f"Give {_AXES_HELP}.")
    # MATLAB leaves out trailing axes of length one.
    padded = (*shape, *[1] * (len(names) - len(shape))) if len(shape) > 1 else shape
    if len(padded) != len(names) or ("part" in names and padded[names.index("part")] != 2):
        raise FormatError(
            f"its array has shape {shape}, which does not fit the axes {','.join(names)}",
            "Name each axis once, in the file's order.",
        )
    return padded, names


def _arrange(values: np.ndarray, names: list[str], wanted: tuple[str, ...]) -> np.ndarray:
    absent = [name for name in wanted if name not in names]
    expanded = values[(..., *[None] * len(absent))]
    return expanded.transpose([[*names, *absent].index(name) for name in wanted])


def _samples(
    pieces: list[np.ndarray], kind: type[Capture], meaning: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Pieces have a last axis for parts. Returns the samples, and which were finite."""
    if meaning in _PAIRS:
        pairs = np.concatenate(pieces, axis=-1)
        if pairs.shape[-1] == 1:  # they alternate along the subcarriers, samples or taps
            axis = 1 if kind is WifiCapture else 3
            along = np.moveaxis(pairs[..., 0], axis, -1)
            pairs = np.moveaxis(along.reshape(*along.shape[:-1], -1, 2), -2, axis)
        samples = join_parts(pairs if meaning == "real-imag" else pairs[..., ::-1])
        finite = np.isfinite(samples)
    else:
        samples, *phase = (piece[..., 0] for piece in pieces)
        finite = np.isfinite(samples)
        with np.errstate(all="ignore"):
            samples = 10 ** (samples / 20) if meaning == "decibels" else samples
            samples = samples * np.exp(1j * phase[0]) if phase else samples
        finite &= np.isfinite(samples)
    return np.ascontiguousarray(samples, samples.dtype.newbyteorder("=")), finite


def _clock(
    length: int, arrays: Mapping[str, Array], options: ReadOptions
) -> Callable[[slice], np.ndarray]:
    if options.time:
        variable = _variable(arrays, options.time)
        if prod(variable.shape) != length or variable.dtype.kind == "c":
            raise FormatError(
                f"{options.time} has shape {variable.shape}, but there are {length} rows",
                "Name an array with one time in seconds for each packet or frame.",
            )
        require_room(length * 8)
        return np.ravel(variable[()]).astype(float).__getitem__
    period = 1 / options.rate if options.rate else None
    if period is None and options.config:
        period = read_chirp_settings(options.config).frame_period
    if period is None and length > 1:
        raise FormatError(
            f"it does not say when its {length:,} rows were taken",
            "Give --rate in packets or frames a second, or --time with the name of an array.",
        )
    return lambda rows: np.arange(rows.start, rows.stop) * (period or 0.0)


def _builder(
    kind: type[Capture], row_shape: list[int], arrays: Mapping[str, Array], options: ReadOptions
) -> Callable[..., Capture]:
    if kind is CirCapture:
        cir_radio = CirRadio(
            options.carrier or CirRadio.carrier, options.tap_rate or CirRadio.sample_rate
        )
        return lambda cir, time, finite, **rest: CirCapture(cir, time, cir_radio, **rest)
    if kind is FmcwCapture:
        if options.config is None:
            raise FormatError(
                "an array of radar samples does not say what the chirp was",
                "Give --config with the Infineon JSON, TI .cfg or mmWave Studio log.",
            )
        radio = read_chirp_settings(options.config).radio_for(tuple(row_shape))
        return lambda adc, time, finite, **rest: FmcwCapture(adc, time, radio, **rest)

    indices, usable, wifi_radio = _subcarriers(row_shape[0], arrays, options)
    order = np.argsort(indices) if (np.diff(indices) < 0).any() else slice(None)

    def build(csi: np.ndarray, time: np.ndarray, finite: np.ndarray, **rest: Any) -> WifiCapture:
        valid = usable.reshape(1, -1, 1, 1)
        if not finite.all():
            csi, valid = np.where(finite, csi, 0), valid & finite
        return WifiCapture(csi[:, order], time, indices[order], wifi_radio, valid[:, order], **rest)

    return build


def _subcarriers(
    count: int, arrays: Mapping[str, Array], options: ReadOptions
) -> tuple[np.ndarray, np.ndarray, WifiRadio]:
    """The indices in the file's order, which of them carry something, and the radio."""
    text = (options.subcarriers or "").strip()
    spacing, bandwidth, usable = plans.SPACING, None, np.ones(count, bool)
    if text.lower() in PLANS:
        indices, spacing, bandwidth = PLANS[text.lower()]
    elif text in ("fft", "centred"):
        indices = plans.centred(count) if text == "centred" else plans.from_dc(count)
        if (used := plans.USED.get(("VHT", count * 5 // 16))) is not None and count % 64 == 0:
            usable, bandwidth = np.isin(indices, used), count * spacing
    elif text in arrays and prod(arrays[text].shape) == count:
        indices = np.ravel(_variable(arrays, text)[()])
    elif re.fullmatch(r"(-?\d{1,4}(\.\.-?\d{1,4})?(, *|$))+", text):
        bounds = [part.split("..") for part in text.split(",") if part]
        indices = np.concatenate([np.arange(int(ends[0]), int(ends[-1]) + 1) for ends in bounds])
    else:
        indices = np.empty(0, int)
    if len(indices) != count:
        fitting = [name for name, (plan, _, _) in PLANS.items() if len(plan) == count]
        raise FormatError(
            f"it has {count} subcarriers, and "
            + (f"{text!r} gives {len(indices)}" if text else "does not say which"),
            f"Give --subcarriers: {''.join(f'{name}, ' for name in fitting)}fft (DC first), "
            "centred, the name of an array, or indices such as --subcarriers=-28..-1,1..28.",
        )
    return indices, usable, WifiRadio(None, options.carrier, bandwidth, spacing)
