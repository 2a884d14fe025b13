"""Recognising a public data set from its folders, however much of it is there."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from echoform.errors import EchoformError
from echoform.learn.takes import INFO_NAME, LABEL_NAMES, folders_under
from echoform.pose.public.data_set import Clip, DataSet
from echoform.pose.public.mm_fi import MmFi
from echoform.pose.public.person_in_wifi import PersonInWifi
from echoform.pose.public.wi_pose import WiPose

DATA_SETS = {data_set.NAME: data_set for data_set in (MmFi(), WiPose(), PersonInWifi())}
_ARCHIVES = (".zip", ".rar", ".7z", ".tar", ".tar.gz", ".tgz", ".z01", ".zip.001")
# Besides the first, these hold millions of files that are of no use here.
_PASSED_OVER = {"__macosx", "rgb", "infra1", "infra2", "depth", "lidar", "mmwave", "smpl"}


@dataclass(frozen=True)
class Download:
    folder: Path
    data_set: DataSet
    clips: list[Clip]
    archives: list[Path]

    def notes(self) -> list[str]:
        frames, whole = sum(len(clip.frames) for clip in self.clips), self.data_set.FRAMES
        if frames >= whole:
            return []
        names = ", ".join(path.name for path in self.archives[:4])
        return [
            f"The folder holds {frames:,} of {self.data_set.NAME}'s {whole:,} frames."
            + (f" Archives are not read: {names}." if names else "")
        ]


def _joined(pieces: list[Clip]) -> list[Clip]:
    """A clip may have frames in the training folder and in the test folder."""
    by_name: dict[str, dict[bool, Clip]] = {}
    for piece in pieces:
        first = piece.frames[0]
        other = by_name.setdefault(piece.name, {}).setdefault(first.in_test_folder, piece)
        if other is not piece:
            cause = f"clip {piece.name} is also in {Path(other.frames[0].path).parent}"
            raise EchoformError(cause, "Move one copy elsewhere.", Path(first.path).parent)
    clips = []
    for name, sides in sorted(by_name.items()):
        frames = sorted(frame for piece in sides.values() for frame in piece.frames)
        if len({frame.number for frame in frames}) < len(frames) and len(sides) > 1:
            # Each folder counts its own clips. If they are copies, their content gives them away.
            clips += [sides[False], replace(sides[True], name=f"test/{name}")]
        else:
            clips.append(next(iter(sides.values())).only(frames))
    return clips


def find_download(data: Path) -> Download | None:
    """The public data set in or under `data`. None if there is no sign of one."""
    pieces: dict[str, list[Clip]] = {}
    archives = [data] if data.is_file() and data.name.lower().endswith(_ARCHIVES) else []
    has_takes, stray = False, None
    for folder, names in folders_under(Path(os.path.abspath(data)), _PASSED_OVER):  # noqa: PTH100
        archives += [folder / name for name in names if name.lower().endswith(_ARCHIVES)]
        has_takes |= any(name.lower() in (INFO_NAME, *LABEL_NAMES) for name in names)
        if folder.name == "wifi-csi" or "ground_truth.npy" in names:
            stray = stray or folder
        for name, data_set in DATA_SETS.items():
            if found := data_set.clips_in(folder, names):
                pieces.setdefault(name, []).extend(found)

    if len(kinds := [*pieces, *["takes"] * has_takes]) > 1:
        raise EchoformError(f"it holds {' and '.join(kinds)}", "Name the folder of one.", data)
    for name, found in pieces.items():
        return Download(data, DATA_SETS[name], _joined(found), archives)
    if stray and not has_takes:
        cause = "it looks like a piece of MM-Fi, without a path like S01/A01/wifi-csi/frame001.mat"
        raise EchoformError(cause, "Extract the whole archive, and keep its folders.", stray)
    if archives and not has_takes:
        raise EchoformError("it is an archive", "Extract it, and name the folder.", archives[0])
    return None
