"""Build src/echoform/assets/postures.npy, the postures that surfaces are looked up in."""

from pathlib import Path

import numpy as np
from scipy.cluster.vq import kmeans2, vq
from scipy.spatial.transform import Rotation

from echoform.pose.scene import Scene
from echoform.sim.body import Body
from echoform.sim.choreography import choreograph
from echoform.sim.room import Room
from echoform.sim.skeleton import Poses

ASSET = Path(__file__).parents[1] / "src/echoform/assets/postures.npy"
POSTURES = 500


def main():
    rng, room, body = np.random.default_rng(0), Room.numbered(0), Body()
    takes = [choreograph(room, 1, 60, rng)[0].poses[::15] for _ in range(100)]
    quaternions = Poses.join(takes).quaternions
    hips = Rotation.from_quat(quaternions[:, 0]).apply([1, 0, 0])
    headings = np.repeat(np.arctan2(hips[:, 1], hips[:, 0]), quaternions.shape[1])
    to_front = Rotation.from_rotvec(np.outer(-headings, [0, 0, 1]))
    turned = (to_front * Rotation.from_quat(quaternions.reshape(-1, 4))).as_quat()
    poses = Poses(np.zeros((len(quaternions), 3)), turned.reshape(quaternions.shape))
    keypoints = body.keypoints.pose(body.transforms(poses)).reshape(len(poses), -1)
    centres, _ = kmeans2(keypoints, POSTURES, minit="++", seed=0)
    np.save(ASSET, Scene.packed(poses.quaternions[vq(centres, keypoints)[0]]))


if __name__ == "__main__":
    main()
