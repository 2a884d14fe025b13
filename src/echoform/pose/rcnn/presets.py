"""The sizes of the networks. docs/paper-model.md says which of them the paper gives."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

SizeName = Literal["reduced", "full"]
Four = tuple[int, int, int, int]


class DetectorSize(BaseModel, frozen=True):
    """The defaults are detectron2's densepose_rcnn_R_50_FPN_s1x, with the paper's additions."""

    canvas: tuple[int, int] = (1280, 720)  # width and height
    blocks: Four = (3, 4, 6, 3)
    widths: Four = (64, 128, 256, 512)
    bottlenecks: bool = True
    pyramid: int = 256
    anchor_sizes: tuple[int, ...] = (32, 64, 128, 256, 512)
    anchor_ratios: tuple[float, ...] = (0.5, 1.0, 2.0)  # height over width
    middle_size: int = 224  # of a box that is pooled from P4
    proposals: int = 1000
    sampled_anchors: int = 256  # a picture, in training
    sampled_boxes: int = 512
    sampled_people: int = 16
    detailed_every: int = 1  # one in so many pictures of a batch trains the person heads
    good_proposal: float = 0.7  # the overlap from which a box trains them
    box_pooled: int = 7
    box_width: int = 1024
    most_people: int = 20
    decoder: bool = True  # pool people from one map that sums P2 to P5
    pooled: int = 28  # dense maps are four times as large, keypoint maps twice
    head_depth: int = 8
    head_width: int = 512
    coarse_classes: int = 2
    keypoints: bool = True
    refinement_width: int = 128  # zero for no refinement units
    largest_map: int = 4096  # larger boxes get an IUV map of this side, stretched


class TranslatorSize(BaseModel, frozen=True):
    inputs: int = 150 * 3 * 3  # of each encoder
    phase: bool = True
    width: int = 1024
    channels: tuple[int, ...] = (64, 128, 128, 64, 32)  # after each block and deconvolution
    strides: tuple[tuple[int, int], ...] = ((2, 3), (3, 3), (4, 4), (5, 6))  # down and across


@dataclass(frozen=True)
class Preset:
    detector: DetectorSize
    translator: TranslatorSize
    batch: int
    validation_batches: int


PRESETS: dict[SizeName, Preset] = {
    "full": Preset(DetectorSize(), TranslatorSize(), batch=16, validation_batches=32),
    "reduced": Preset(
        DetectorSize(
            canvas=(96, 64),
            blocks=(1, 1, 1, 1),
            widths=(16, 32, 48, 64),
            bottlenecks=False,
            pyramid=16,
            anchor_sizes=(15, 24, 36, 54, 81),
            anchor_ratios=(0.6, 2.6),
            middle_size=48,
            proposals=12,
            sampled_anchors=64,
            sampled_boxes=8,
            sampled_people=2,
            detailed_every=3,
            good_proposal=0.5,
            box_pooled=5,
            box_width=96,
            most_people=5,
            decoder=False,
            pooled=8,
            head_depth=3,
            head_width=32,
            refinement_width=16,
            largest_map=48,
        ),
        TranslatorSize(
            width=256, channels=(16, 32, 32, 16, 8), strides=((1, 2), (2, 2), (2, 2), (3, 2))
        ),
        batch=32,
        validation_batches=6,
    ),
}
