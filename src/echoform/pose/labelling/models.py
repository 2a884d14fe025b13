"""The networks that label pictures: the image teacher, and torchvision's Keypoint R-CNN."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision.models.detection import KeypointRCNN, KeypointRCNN_ResNet50_FPN_Weights
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

from echoform.errors import EchoformError, FormatError
from echoform.files import writing
from echoform.pose.labelling.labeller import Labeller
from echoform.pose.labelling.video import Video
from echoform.pose.labels import People
from echoform.pose.rcnn.model import best_device
from echoform.pose.rcnn.teacher import Teacher

WEIGHTS_URL = KeypointRCNN_ResNet50_FPN_Weights.COCO_V1.url
_LEAST_LOGIT = 2.0  # of a keypoint that counts as seen; Detectron draws from the same
_REMEDY = f"Give torchvision's {WEIGHTS_URL.rpartition('/')[2]}, or use --download."


def teacher(path: Path) -> Labeller:
    opened = Teacher.open(path)

    def people(video: Video, frames: np.ndarray) -> Iterator[People]:
        return (opened.people([picture]) for picture in video.pictures(frames))

    kind = "echoform image teacher" if opened.model else "DensePose checkpoint"
    has_keypoints = opened.has_keypoints
    return Labeller(kind, path, opened.chart, has_keypoints, people, simulated=opened.simulated)


def download_weights() -> Path:
    """Into PyTorch's cache, unless they are there. Their name holds the start of their hash."""
    path = Path(torch.hub.get_dir(), "checkpoints", WEIGHTS_URL.rpartition("/")[2])
    if not path.exists():
        try:
            with writing(path) as draft:
                digest = re.split("[-.]", path.name)[-2]
                torch.hub.download_url_to_file(WEIGHTS_URL, str(draft), digest)
        except (OSError, RuntimeError) as error:
            remedy = "Fetch it on another computer, and give it as --keypoint-rcnn."
            raise EchoformError(f"the download failed ({error})", remedy, WEIGHTS_URL) from None
    return path


def keypoint_network() -> Any:
    """As torchvision builds it for its COCO weights, whose batch norm has no epsilon."""
    backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None)
    for module in backbone.modules():
        if hasattr(module, "eps"):
            module.eps = 0.0
    return KeypointRCNN(backbone, num_classes=2, box_score_thresh=0.2)


def keypoint_rcnn(path: Path) -> Labeller:
    with path.open("rb") as file:
        try:
            weights = torch.load(file, "cpu", weights_only=True)
        except Exception:  # damaged pickles raise errors of nearly every kind
            raise FormatError("it is not a whole file of weights", _REMEDY, path) from None
    network, device = keypoint_network(), best_device()
    try:
        network.load_state_dict(weights.get("model", weights))  # training scripts wrap them
    except RuntimeError, AttributeError, TypeError:
        raise FormatError("its layers are those of another network", _REMEDY, path) from None
    network.requires_grad_(False).eval().to(device)

    def people(video: Video, frames: np.ndarray) -> Iterator[People]:
        for picture in video.pictures(frames):
            (output,) = network([torch.from_numpy(picture).to(device).permute(2, 0, 1) / 255])
            found = {name: values.cpu().numpy() for name, values in output.items()}
            keypoints = found["keypoints"] * (found["keypoints_scores"] > _LEAST_LOGIT)[..., None]
            yield People(np.zeros(len(keypoints), int), found["boxes"], keypoints, found["scores"])

    return Labeller("torchvision Keypoint R-CNN", path, None, True, people)
