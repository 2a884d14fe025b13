"""What a score must beat: answers that do not come from the take's own signal."""

import numpy as np

from echoform.pose.labels import Labels, People
from echoform.pose.model import Settings

TITLES = {
    "mean_pose": "mean pose",
    "other_take": "another take's signal",
    "nearest_label": "nearest training label",
}


def mean_pose(settings: Settings, frames: int) -> People:
    """The training set's mean person, in every frame."""
    keypoints = np.tile(settings.mean_keypoints, (frames, 1, 1))
    boxes = np.tile(settings.mean_box, (frames, 1))
    return People(np.arange(frames), boxes, keypoints, np.ones(frames))


def other_takes(is_occupied: list[bool]) -> list[int]:
    """For each take, the next one with people in it: itself if there is no other."""
    occupied = np.flatnonzero(is_occupied)
    following = occupied.searchsorted(np.arange(len(is_occupied)), "right")
    return occupied.take(following, mode="wrap").tolist()


def nearest_label(training: Labels, time: np.ndarray) -> People:
    """The people of the training frame that is nearest to each `time`."""
    middles = (training.time[1:] + training.time[:-1]) / 2
    return training.people[~training.crowd].rearranged(middles.searchsorted(time))
