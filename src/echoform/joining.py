"""Putting the pieces of a stream together, although later ones may have wider axes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from echoform.capture import Capture, WifiCapture


def join[AnyCapture: Capture](pieces: Sequence[AnyCapture]) -> AnyCapture:
    """All rows, with the axes, radio and counts of the last piece, whose axes hold the others'."""
    last = pieces[-1]
    if len(pieces) == 1:
        return last
    fitted = [on_axes_of(piece, last) for piece in pieces]
    rows = [piece.row_arrays() for piece in fitted]
    arrays: dict[str, Any] = {name: np.concatenate([r[name] for r in rows]) for name in rows[0]}
    fields = {name: np.concatenate([p.fields[name] for p in fitted]) for name in last.fields}
    return replace(last, **arrays, fields=fields)


def same_axes(first: Capture, second: Capture) -> bool:
    return first.fields.keys() == second.fields.keys() and _same_samples(first, second)


def on_axes_of[AnyCapture: Capture](capture: AnyCapture, like: Capture) -> AnyCapture:
    """On the subcarriers, antennas and fields of `like`, without packets that reach beyond them."""
    if same_axes(capture, like):
        return capture
    fields = {
        name: capture.fields.get(name, np.zeros((len(capture), *kind.shape[1:]), kind.dtype))
        for name, kind in like.fields.items()
    }
    moved: Any = replace(capture, fields=fields)
    if isinstance(like, WifiCapture) and not _same_samples(capture, like):
        moved = _on_subcarriers_of(moved, like)
    return moved


def _same_samples(first: Capture, second: Capture) -> bool:
    if first.samples.shape[1:] != second.samples.shape[1:]:
        return False
    return not (isinstance(first, WifiCapture) and isinstance(second, WifiCapture)) or (
        first.radio.subcarrier_spacing == second.radio.subcarrier_spacing
        and first.subcarriers.tobytes() == second.subcarriers.tobytes()
    )


def _on_subcarriers_of(capture: WifiCapture, like: WifiCapture) -> WifiCapture:
    spacing = like.radio.subcarrier_spacing
    indices = capture.subcarriers * (capture.radio.subcarrier_spacing / spacing)
    _, own, theirs = np.intersect1d(indices, like.subcarriers, return_indices=True)
    rx, tx = np.minimum(capture.csi.shape[2:], like.csi.shape[2:])
    csi = np.zeros((len(capture), *like.csi.shape[1:]), capture.csi.dtype)
    valid = np.zeros(csi.shape, bool)
    csi[:, theirs, :rx, :tx] = capture.csi[:, own, :rx, :tx]
    valid[:, theirs, :rx, :tx] = capture.valid[:, own, :rx, :tx]
    whole = valid.sum((1, 2, 3)) == capture.valid.sum((1, 2, 3))
    radio = replace(capture.radio, subcarrier_spacing=spacing)
    moved = replace(capture, csi=csi, valid=valid, subcarriers=like.subcarriers, radio=radio)
    return moved if whole.all() else moved.take(whole)
