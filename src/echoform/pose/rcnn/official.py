"""The official DensePose checkpoints: R50 and R101, `s1x` and `s1x_legacy`."""

import re
from pathlib import Path

import numpy as np
import torch

from echoform.errors import FormatError
from echoform.pose.pickles import read_entry
from echoform.pose.rcnn.detector import Detector
from echoform.pose.rcnn.pictures import SPREAD
from echoform.pose.rcnn.presets import DetectorSize

_REMEDY = (
    "Give a file that `echoform pose train --arch teacher` wrote, or DensePose's checkpoint of "
    "R_50_FPN or R_101_FPN, s1x or s1x_legacy."
)
_UNUSED = r"pixel_(mean|std)|.*\.cell_anchors\.\d|.*\.num_batches_tracked"
_PREDICTORS = ("ann_index", "index_uv", "u", "v")
_RENAMES = [
    (r"bottom_up\.(stem\.)?", "body."),
    (r"res(\d)", lambda m: f"layer{int(m[1]) - 1}"),
    (r"conv(\d)\.norm", r"bn\1"),
    (r"shortcut\.norm", "downsample.1"),
    (r"shortcut", "downsample.0"),
    (r"fpn_lateral(\d)", lambda m: f"fpn.inner_blocks.{int(m[1]) - 2}.0"),
    (r"fpn_output(\d)", lambda m: f"fpn.layer_blocks.{int(m[1]) - 2}.0"),
    (r"proposal_generator\.rpn_head", "rpn.head"),
    (r"rpn\.head\.conv", "rpn.head.conv.0.0"),
    (r"objectness_logits", "cls_logits"),
    (r"anchor_deltas", "bbox_pred"),
    (r"box_head\.fc(\d)", lambda m: f"box_head.fc{int(m[1]) + 5}"),
    (r"roi_heads\.decoder\.(p\d)\.(\d)", lambda m: f"heads.decoder.{m[1]}.{int(m[2]) // 2 * 3}"),
    (r"roi_heads\.decoder", "heads.decoder"),
    (r"roi_heads\.densepose_head\.body_conv_fcn(\d)", lambda m: f"heads.dense.{2 * int(m[1]) - 2}"),
]


def _renamed(name: str) -> str:
    for old, new in _RENAMES:
        name = re.sub(old, new, name)  # type: ignore[call-overload]
    return name


def _converted(weights: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    weights = {_renamed(k): v for k, v in weights.items() if not re.fullmatch(_UNUSED, k)}
    weights["widening"] = np.zeros((), np.float32)
    stem = "backbone.body.conv1.weight"
    weights[stem] = weights[stem][:, ::-1] * SPREAD  # it took BGR, undivided
    for kind, axis in (("weight", 1), ("bias", 0)):
        # detectron2 puts the background last, and regresses no box for it.
        scores, shifts = (f"roi_heads.box_predictor.{n}.{kind}" for n in ("cls_score", "bbox_pred"))
        weights[scores] = weights[scores][::-1]
        weights[shifts] = np.concatenate([np.zeros_like(weights[shifts]), weights[shifts]])
        names = [f"roi_heads.densepose_predictor.{n}_lowres.{kind}" for n in _PREDICTORS]
        weights[f"heads.dense_maps.{kind}"] = np.concatenate([weights.pop(n) for n in names], axis)
    return weights


def official_size(is_deep: bool, is_legacy: bool) -> DetectorSize:
    return DetectorSize(
        canvas=(1333, 800),
        blocks=(3, 4, 23 if is_deep else 6, 3),
        most_people=100,
        decoder=not is_legacy,
        pooled=14 if is_legacy else 28,
        coarse_classes=15 if is_legacy else 2,
        keypoints=False,
        refinement_width=0,
    )


def read_checkpoint(path: Path) -> Detector:
    """Which of the four it is follows from its layers."""
    entry = read_entry(path, "model", _REMEDY)
    try:
        weights = {k: torch.from_numpy(v.copy()) for k, v in _converted(entry).items()}
        is_deep = "backbone.body.layer3.22.conv1.weight" in weights
        detector = Detector(official_size(is_deep, "heads.decoder.predictor.bias" not in weights))
        detector.load_state_dict(weights)
    except KeyError as error:
        raise FormatError(f"it has no layer {error}", _REMEDY, path) from None
    except RuntimeError, AttributeError, TypeError, ValueError, IndexError:
        raise FormatError("its layers are those of another network", _REMEDY, path) from None
    return detector.eval()
