"""Procedural motion, and motion from BVH files."""

import json

import numpy as np
import pytest

from echoform.errors import EchoformError
from echoform.sim.actions import RATE
from echoform.sim.body import KEYPOINTS, Body
from echoform.sim.bvh import read_bvh, read_clips
from echoform.sim.choreography import ACTIVITIES, choreograph
from echoform.sim.room import Room

ROOM = Room.numbered(0)


@pytest.fixture(scope="module")
def actors():
    return [choreograph(ROOM, 1, 60, np.random.default_rng(seed))[0] for seed in range(50)]


def keypoints_of(body, poses):
    return dict(
        zip(KEYPOINTS, body.keypoints.pose(body.transforms(poses)).transpose(2, 0, 1), strict=True)
    )


def test_people_do_everything_and_roam_the_floor(actors):
    activity = np.concatenate([actor.activity for actor in actors])
    assert {ACTIVITIES[index] for index in activity} == set(ACTIVITIES) - {"clip"}
    assert np.mean(activity > ACTIVITIES.index("turn")) > 0.33
    places = np.concatenate([actor.poses.position[:, :2] for actor in actors])
    assert (np.ptp(places, axis=0) >= [3, 2.5]).all()


def test_motion_is_continuous_and_lying_is_low(actors):
    lowest_nose = np.inf
    for actor in actors:
        points = keypoints_of(actor.body, actor.poses)
        speeds = [
            np.linalg.norm(np.diff(track, axis=0), axis=1) * RATE for track in points.values()
        ]
        assert np.max(speeds) < 9  # m/s
        assert min(track[:, 2].min() for track in points.values()) > -0.02
        lying = actor.activity == ACTIVITIES.index("lie")
        lowest_nose = points["nose"][lying, 2].min(initial=lowest_nose)
    assert lowest_nose < 0.35


@pytest.mark.parametrize("seed", range(3))
def test_five_people_keep_apart(seed):
    crowd = choreograph(ROOM, 5, 20, np.random.default_rng(seed))
    places = np.array([actor.poses.position[:, :2] for actor in crowd])
    gaps = np.linalg.norm(places[:, None] - places, axis=-1)[np.triu_indices(5, 1)]
    assert gaps.min() > 0.4


def bvh(frames=60, arm_degrees=90):
    """A T-pose with Y up, whose left arm then rises."""

    def chain(names, offsets):
        if not names:
            return "End Site { OFFSET 0 1 0 }"
        head = (
            f"JOINT {names[0]}\n{{\nOFFSET {offsets[0]}\nCHANNELS 3 Zrotation Xrotation Yrotation"
        )
        return f"{head}\n{chain(names[1:], offsets[1:])}\n}}"

    limbs = [
        chain([f"{side}{name}" for name in names], offsets)
        for side, x in (("Left", ""), ("Right", "-"))
        for names, offsets in (
            (["Arm", "ForeArm", "Hand"], [f"{x}18 50 0", f"{x}28 0 0", f"{x}25 0 0"]),
            (["UpLeg", "Leg", "Foot"], [f"{x}9 0 0", "0 -42 0", "0 -42 0"]),
        )
    ]
    rows = np.zeros((frames, 39))
    rows[:, 1], rows[:, 3] = 90, np.linspace(0, arm_degrees, frames)
    lines = [
        "HIERARCHY",
        "ROOT Hips",
        "{",
        "OFFSET 0 0 0",
        "CHANNELS 3 Xposition Yposition Zposition",
    ]
    lines += [*limbs, "}", "MOTION", f"Frames: {frames}", "Frame Time: 0.0333333"]
    return "\n".join(lines + [" ".join(map(str, row)) for row in rows]) + "\n"


@pytest.mark.parametrize(
    "saved",
    [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: text[:-20]],
    ids=["clean", "from Windows", "cut"],
)
def test_a_bvh_arm_goes_where_the_file_says(tmp_path, saved):
    (tmp_path / "a.bvh").write_bytes(saved(bvh()).encode())
    (clip,) = read_bvh(tmp_path / "a.bvh")
    assert len(clip) / RATE == pytest.approx(2, abs=0.1)
    points = keypoints_of(Body(), clip)
    for side, first, last in [("left", [1, 0, 0], [0, 0, 1]), ("right", [-1, 0, 0], [-1, 0, 0])]:
        arm = (points[f"{side}_wrist"] - points[f"{side}_shoulder"])[[0, -1]]
        np.testing.assert_allclose(
            arm / np.linalg.norm(arm, axis=1)[:, None], [first, last], atol=0.1
        )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a whole BVH"),
        (bvh()[:500], "not a whole BVH"),
        (bvh().replace("90.0", "nan"), "finite"),
        (bvh().replace("LeftForeArm", "Wing"), "no joint for the left elbow"),
        (bvh(frames=5), "no BVH motion"),
    ],
    ids=["empty", "cut", "nan", "foreign", "short"],
)
def test_bad_bvh_files_are_named(tmp_path, text, cause):
    (tmp_path / "a.bvh").write_text(text)
    with pytest.raises(EchoformError, match=cause):
        read_clips(tmp_path)


def test_cmu_walkers_stand_upright_and_walk_forwards(real_data):
    clips = json.loads((real_data / "mocap/manifest.json").read_text())["clips"]
    pieces = {clip["file"]: read_bvh(real_data / "mocap" / clip["file"]) for clip in clips}
    assert all(pieces[clip["file"]] for clip in clips if clip["largest_joint_step_m"] < 0.4)
    walks = [clip for clip in clips if clip["what"] == "walk"]
    assert {clip["skeleton"] for clip in walks} == {"daz", "mb"}
    for clip in walks:
        piece = pieces[clip["file"]][0]
        points = keypoints_of(Body(), piece)
        assert (points["nose"] - points["left_ankle"])[:, 2].min() > 1.2
        ahead = np.cross((points["left_hip"] - points["right_hip"]).mean(0), [0, 0, 1])
        travel = piece.position[-1] - piece.position[0]
        assert ahead @ travel > 0.9 * np.linalg.norm(ahead) * np.linalg.norm(travel)
