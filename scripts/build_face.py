"""Build src/echoform/assets/face.npz from Anny: what a face needs beyond the body asset.

    pip install -e ".[train]" anny==0.6.2
    python scripts/build_face.py

The skin stays in body.npz. This adds eyeballs, and how each shape control and expression moves
the head's vertices.
"""

import re
from pathlib import Path

import anny
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from echoform.sim.body import KEYPOINTS, Body
from echoform.sim.head import OFFSET_UNIT, VERSION

ASSET = Path(__file__).parents[1] / "src/echoform/assets/face.npz"
FACE_CONTROL = re.compile(r"([lr]-)?(cheek|chin|ear|eye|eyebrows|forehead|head|mouth|nose)-")


def main():
    model = anny.Anny(
        local_changes="default", phenotypes="all", facial_actions="all", skinning_method="lbs"
    )
    rest, faces = model()["rest_vertices"][0].numpy(), model.faces.numpy()
    body = Body()
    edges = (faces.ravel(), np.roll(faces, 1, axis=1).ravel())
    _, shell = connected_components(sparse.coo_array((np.ones(faces.size), edges)))
    on_skin = shell == np.bincount(shell).argmax()
    skin = np.flatnonzero(on_skin)

    nose, ear = (body.rest_keypoints[KEYPOINTS.index(name)] for name in ("nose", "left_ear"))
    _, back, up = body.vertices.T
    in_head = np.flatnonzero((up > nose[2] - 0.115) & (back < ear[1] + 0.035))
    # Of the loose shells, the eyeballs lie above the tongue.
    eyes = np.flatnonzero(~on_skin & (rest[:, 2] > rest[~on_skin, 2].max() - 0.04))
    # Each sits in the body asset's socket as it does in Anny's.
    _, socket = KDTree(rest[skin]).query(rest[eyes], 60)
    eyeballs = rest[eyes] + (body.vertices - rest[skin])[socket].mean(1)

    chosen = np.r_[skin[in_head], eyes]
    renumbered = np.full(len(rest), -1)
    renumbered[chosen] = np.arange(len(chosen))
    faces = renumbered[faces]

    # Anny's last blend shapes are the expressions, then both directions of each control.
    labels = model.local_change_labels
    shapes = np.rint(model.blendshapes.numpy()[:, chosen] / OFFSET_UNIT).astype(np.int16)
    controls = shapes[-2 * len(labels) :].reshape(len(labels), 2, -1, 3)
    controls = controls[[bool(FACE_CONTROL.match(label)) for label in labels]]
    expressions = shapes[: -2 * len(labels)][-len(model.facial_action_labels) :]
    np.savez_compressed(
        ASSET,
        version=VERSION,
        skin=in_head.astype(np.uint16),
        eyeballs=eyeballs.astype(np.float32),
        faces=faces[(faces >= 0).all(1)].astype(np.uint16),
        controls=controls,
        expressions=expressions,
    )
    print(f"{ASSET.stat().st_size / 1e6:.2f} MB; {len(chosen)} vertices, {len(controls)} controls")


if __name__ == "__main__":
    main()
