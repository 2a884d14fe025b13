"""What the camera saw, and what a model says: people in pictures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from echoform.sim.body import KEYPOINTS


@dataclass(frozen=True)
class Surface:
    """A person's IUV map over their box."""

    origin: tuple[int, int]  # x and y of its first pixel in the picture
    iuv: np.ndarray  # uint8 [y, x, 3]: part (0 is background), 255 U, 255 V

    @cached_property
    def mask(self) -> np.ndarray:
        return self.iuv[..., 0] > 0


@dataclass(frozen=True)
class DenseLabel:
    """Labelled points on one person, and their outline."""

    points: np.ndarray  # [point, 2], x and y in the picture
    parts: np.ndarray  # int [point]
    uv: np.ndarray  # [point, 2], from 0 to 1
    mask: Surface | None  # only where its part is not zero matters


@dataclass(frozen=True)
class People:
    """Boxes and keypoints over many frames, ordered by frame."""

    frame: np.ndarray  # int [person]
    boxes: np.ndarray  # [person, 4]: left, top, right, bottom in pixels
    keypoints: np.ndarray  # [person, 17, 3]: x, y, and COCO's visibility
    scores: np.ndarray  # [person]; one for labels
    maps: np.ndarray | None = None  # object [person]: IUV over each box, if a model paints them

    @classmethod
    def nobody(cls) -> People:
        return cls(
            np.zeros(0, int), np.zeros((0, 4)), np.zeros((0, len(KEYPOINTS), 3)), np.zeros(0)
        )

    @classmethod
    def join(cls, parts: list[People]) -> People:
        parts = [part for part in parts if len(part)] or parts
        columns = zip(*(part.columns() for part in parts), strict=False)
        return cls(*map(np.concatenate, columns))

    def columns(self) -> list[np.ndarray]:
        return [column for column in vars(self).values() if column is not None]

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: slice | np.ndarray) -> People:
        return People(*(column[rows] for column in self.columns()))

    def rows_of(self, frame: int) -> slice:
        return slice(*self.frame.searchsorted([frame, frame + 1]))

    def at(self, frame: int) -> People:
        return self[self.rows_of(frame)]

    def rearranged(self, sources: np.ndarray) -> People:
        """Frame k gets the people of frame `sources[k]`; a negative source gives nobody."""
        starts, stops = self.frame.searchsorted(sources), self.frame.searchsorted(sources + 1)
        frame = np.repeat(np.arange(len(sources)), stops - starts)
        chosen = self[starts[frame] + np.arange(len(frame)) - frame.searchsorted(frame)]
        return replace(chosen, frame=frame)

    def scaled(self, x: float, y: float) -> People:
        return replace(self, boxes=self.boxes * [x, y, x, y], keypoints=self.keypoints * [x, y, 1])


@dataclass(frozen=True)
class Labels:
    time: np.ndarray  # [frame], seconds from the capture's first packet, ascending
    size: tuple[int, int]  # width and height of the pictures
    people: People
    areas: np.ndarray  # [person], pixels
    crowd: np.ndarray  # bool [person]: a region that is neither learnt nor scored
    empty: np.ndarray  # bool [frame]: nobody is in the room
    chart: str | None = None  # of the dense labels
    dense: Callable[[int], list[DenseLabel | None]] | None = None  # a frame's people, in order
    picture: Callable[..., np.ndarray] | None = None  # see `Scene.picture`

    def only(self, frames: np.ndarray) -> Labels:
        """These frames, which ascend, numbered anew."""
        rows, dense, picture = np.isin(self.people.frame, frames), self.dense, self.picture
        return replace(
            self,
            time=self.time[frames],
            people=self.people.rearranged(frames),
            areas=self.areas[rows],
            crowd=self.crowd[rows],
            empty=self.empty[frames],
            dense=dense and (lambda frame: dense(frames[frame])),
            picture=picture and (lambda frame, *scenery: picture(frames[frame], *scenery)),
        )

    def pieces(self, length: int = 300) -> Iterator[tuple[Labels, np.ndarray]]:
        """Runs of frames, with their numbers. Each keeps the dense labels that it has decoded."""
        for start in range(0, len(self.time), length):
            frames = np.arange(start, min(start + length, len(self.time)))
            piece = self.only(frames)
            yield replace(piece, dense=piece.dense and cache(piece.dense)), frames


def map_size(box: np.ndarray) -> tuple[int, int]:
    """The width and height of the IUV map over a box."""
    return max(int(box[2] - box[0]), 1), max(int(box[3] - box[1]), 1)


def box_areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def corners_to_coco(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2], boxes[..., 2:] - boxes[..., :2]], axis=-1)
