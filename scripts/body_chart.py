"""Draw the 24-part UV chart on the body's rest pose. Part ids are DensePose's."""

import numpy as np

from echoform.sim.body import area_vectors
from echoform.sim.skeleton import JOINT, JOINTS, SIDES

X, Y, Z = np.eye(3)  # the subject's left, back and up


def unit(vector):
    return vector / np.linalg.norm(vector, axis=-1, keepdims=True)


def frame(along, outward):
    """Orthonormal rows: along the bone, towards `outward`, and across."""
    along = unit(along)
    outward = unit(outward - along * (outward @ along))
    return np.array([along, outward, np.cross(along, outward)])


def stretch(uv):
    low, high = uv.min((0, 1)), uv.max((0, 1))
    return (uv - low) / (high - low)


def halves(corners, axes):
    """Cut a limb in two along its bone; U runs along the bone and V around it."""
    local = corners @ axes.T
    length = local[..., 0].mean(1)
    # The cut follows the middle of the flesh, which is not where the bone is.
    slices = np.linspace(length.min(), length.max(), 7)
    bands = [local[abs(length - at) <= np.ptp(length) / 6].reshape(-1, 3) for at in slices]
    middles = np.array([(band.min(0) + band.max(0)) / 2 for band in bands])
    for axis in (1, 2):
        local[..., axis] -= np.interp(local[..., 0], slices, middles[:, axis])
    local[..., 0] -= slices[3]
    local /= abs(local).max((0, 1))
    outer = local[..., 1].mean(1) > 0
    for half, sign in ((outer, 1), (~outer, -1)):
        along, height, across = np.moveaxis(local[half], -1, 0)
        # Polar angles also spread the closed ends, such as the crown and the shoulders.
        u = np.arctan2(along, np.hypot(height, across))
        yield half, stretch(np.stack([u, np.arctan2(across, np.maximum(sign * height, 0))], -1))


def two_sided(corners, normals, axes):
    """Lay a hand's or a foot's two sides next to each other, so that they do not overlap."""
    uv = stretch(corners @ axes[[0, 2]].T)
    upper = (normals @ axes[1] > 0)[:, None]
    uv[..., 1] = np.where(upper, 0.49 * uv[..., 1], 1 - 0.49 * uv[..., 1])
    return uv


def draw_chart(vertices, faces, weights, joints):
    """Each face's part id, and U and V at its three corners."""
    at = dict(zip(JOINTS, joints, strict=True))
    torso = ["pelvis", "spine", "chest", "left_collar", "right_collar"]
    # Joints that move the region, its axes, and its ids: the outward half first.
    regions = [(torso, frame(-Z, Y), (1, 2)), (["neck", "head"], frame(-Z, -X), (23, 24))]
    for side in SIDES:
        left = side == "left"

        def bone(start, end, side=side):
            return at[f"{side}_{end}"] - at[f"{side}_{start}"]

        outward = (X if left else -X) + Z
        hand = [j for j in JOINTS if j == f"{side}_wrist" or (j[-1].isdigit() and side in j)]
        palm = np.cross(bone("wrist", "index1"), bone("wrist", "little1"))
        regions += [
            (hand, frame(bone("wrist", "middle3"), palm), (3 + left,)),
            ([f"{side}_ankle"], frame(-Y - 0.4 * Z, Z), (6 - left,)),
            ([f"{side}_hip"], frame(bone("hip", "knee"), Y), (7 + left, 9 + left)),
            ([f"{side}_knee"], frame(bone("knee", "ankle"), Y), (11 + left, 13 + left)),
            (
                [f"{side}_shoulder"],
                frame(bone("shoulder", "elbow"), outward),
                (18 - left, 16 - left),
            ),
            ([f"{side}_elbow"], frame(bone("elbow", "wrist"), outward), (22 - left, 20 - left)),
        ]
    pull = [weights[:, [JOINT[j] for j in moved_by]].sum(1) for moved_by, _, _ in regions]
    region_of_face = np.array(pull)[:, faces].sum(2).argmax(0)

    parts, uv = np.zeros(len(faces), int), np.zeros((len(faces), 3, 2))
    for index, (_, axes, ids) in enumerate(regions):
        members = np.flatnonzero(region_of_face == index)
        corners = vertices[faces[members]]
        if len(ids) == 1:
            parts[members] = ids[0]
            uv[members] = two_sided(corners, area_vectors(vertices, faces[members]), axes)
            continue
        for part, (half, half_uv) in zip(ids, halves(corners, axes), strict=True):
            parts[members[half]], uv[members[half]] = part, half_uv
    return parts, uv
