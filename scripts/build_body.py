"""Build src/echoform/assets/body.npz from Anny.

    pip install -e ".[train]" anny==0.6.2 scikit-learn
    python scripts/build_body.py

Stored simulations and models depend on the chart and on the order of the builds, so a change
to either needs a new name in echoform.sim.chart.CHART.
"""

from pathlib import Path

import anny
import numpy as np
import torch
from anny.shape_distribution import SimpleShapeDistribution
from body_chart import draw_chart
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from echoform.sim.body import FACETS_PER_PATCH, PATCHES_PER_BLOB, area_vectors
from echoform.sim.skeleton import JOINT, JOINTS, SIDES

ASSET = Path(__file__).parents[1] / "src/echoform/assets/body.npz"
BUILD_COMPONENTS = 10
SURFACE_VERTICES = 2200
BLOBS = 6


def anny_bones() -> dict[str, str]:
    bones = {"pelvis": "root", "spine": "spine04", "chest": "spine02", "neck": "neck01"}
    bones["head"] = "head"
    limbs = {"collar": "clavicle", "shoulder": "upperarm01", "elbow": "lowerarm01"}
    limbs |= {"wrist": "wrist", "hip": "upperleg01", "knee": "lowerleg01", "ankle": "foot"}
    for number, finger in enumerate(("thumb", "index", "middle", "ring", "little"), 1):
        limbs |= {f"{finger}{n}": f"finger{number}-{n}" for n in (1, 2, 3)}
    for side in SIDES:
        bones |= {f"{side}_{ours}": f"{bone}.{side[0].upper()}" for ours, bone in limbs.items()}
    return bones


def merge_weights(model, bone_of_joint):
    """Hand the weight of every bone that we drop to its nearest kept ancestor."""
    weights = np.zeros((len(model.template_vertices), len(JOINTS)))
    for bone, column in enumerate(model.dense_vertex_bone_weights.numpy().T):
        while bone not in bone_of_joint:
            bone = model.bone_parents[bone]
        weights[:, bone_of_joint.index(bone)] += column
    return weights


def sample_adults(model, bone_of_joint, count=600):
    """Vertices, joints and keypoints of many adults, stacked, with the hips at the origin."""
    torch.manual_seed(0)
    ages = torch.distributions.Uniform(*torch.tensor([18.0, 75.0], dtype=model.dtype))
    _, phenotypes = SimpleShapeDistribution(model, ages).sample(count)
    regressor = anny.KeypointsRegressor.coco(model).regression_weights[:17].numpy()
    people = []
    for index in range(count):
        rest = model(phenotype_kwargs={k: v[index, None] for k, v in phenotypes.items()})
        vertices = rest["rest_vertices"][0].numpy()
        joints = rest["rest_bone_heads"][0].numpy()[bone_of_joint]
        joints[0] = joints[[JOINT["left_hip"], JOINT["right_hip"]]].mean(0)
        people.append(np.vstack([vertices, joints, regressor @ vertices]) - joints[0])
    return np.array(people), regressor


def edge_graph(vertices, faces, rings=1):
    ends = faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).T
    step = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(vertices),) * 2).tocsr()
    step = reach = step + step.T
    for _ in range(rings - 1):
        reach = reach + reach @ step
    rows, columns = reach.nonzero()
    lengths = np.linalg.norm(vertices[rows] - vertices[columns], axis=1)
    return sparse.csr_array((lengths, (rows, columns)), shape=step.shape)


def spread_seeds(graph, count):
    """Farthest-point sampling along the surface: the seeds, and each vertex's nearest one."""
    distance, nearest, seeds = np.full(graph.shape[0], 9.0), np.zeros(graph.shape[0], int), []
    for index in range(count):
        seeds.append(int(distance.argmax()))
        reach = dijkstra(graph, indices=seeds[-1], limit=distance.max())
        nearest[reach < distance] = index
        distance = np.minimum(distance, reach)
    return np.array(seeds), nearest


def coarse_surface(vertices, faces, weights):
    """An even mesh on a subset of the vertices, finer on the hands so that fingers survive."""
    on_hand = weights[:, [JOINT[f"{side}_wrist"] for side in SIDES]].sum(1)
    on_hand += weights[:, JOINT["left_thumb1"] :].sum(1)
    stretch = sparse.diags_array(np.sqrt(1 + 1.2 * on_hand))
    graph = stretch @ edge_graph(vertices, faces) @ stretch
    seeds, nearest = spread_seeds(graph, SURFACE_VERTICES)
    corners = nearest[faces]
    corners = corners[(corners != np.roll(corners, 1, axis=1)).all(1)]
    return seeds, corners[np.unique(np.sort(corners), axis=0, return_index=True)[1]]


def equal_groups(points, size, rng):
    """An order of the points in which every run of `size` lies close together."""
    best = (np.inf, None)
    for _ in range(4):
        centres = points[rng.choice(len(points), len(points) // size, replace=False)]
        for _ in range(15):
            cost = cdist(np.repeat(centres, size, axis=0), points, "sqeuclidean")
            slots, order = linear_sum_assignment(cost)
            centres = points[order].reshape(-1, size, points.shape[1]).mean(1)
        best = min(best, (cost[slots, order].sum(), order), key=lambda pair: pair[0])
    return best[1]


def scattering_facets(vertices, faces, weights):
    """The facet of each face, numbered so that patches and blobs are consecutive runs."""
    count = BLOBS * PATCHES_PER_BLOB * FACETS_PER_PATCH
    # A facet must be nearly flat, so distance also grows with the turn of the normal.
    centres, normals = vertices[faces].mean(1), area_vectors(vertices, faces)
    areas = np.linalg.norm(normals, axis=1)
    points = np.hstack([centres, 0.012 * normals / areas[:, None]])
    clusters = KMeans(count, n_init=1, random_state=0).fit(points, sample_weight=areas)
    middle = clusters.cluster_centers_[:, :3]
    # Limbs that lie side by side at rest part when they move.
    legs = [weights[:, JOINT[f"{s}_hip"] : JOINT[f"{s}_ankle"] + 1].sum(1) for s in SIDES]
    leg_side = np.bincount(clusters.labels_, (legs[0] - legs[1])[faces[:, 0]])
    middle[:, 0] += 0.08 * leg_side / np.bincount(clusters.labels_)
    rng = np.random.default_rng(0)
    patches = equal_groups(middle, FACETS_PER_PATCH, rng).reshape(-1, FACETS_PER_PATCH)
    order = patches[equal_groups(middle[patches].mean(1), PATCHES_PER_BLOB, rng)].ravel()
    return np.argsort(order)[clusters.labels_]


def main():
    model = anny.Anny(
        local_changes="default", phenotypes="all", facial_actions="all", skinning_method="lbs"
    )
    bones = anny_bones()
    bone_of_joint = [model.bone_labels.index(bones[joint]) for joint in JOINTS]
    people, regressor = sample_adults(model, bone_of_joint)
    weights, faces = merge_weights(model, bone_of_joint), model.faces.numpy()
    total = len(weights)

    # Eyes and tongue are separate shells.
    _, shell = connected_components(edge_graph(people[0, :total], faces))
    kept = shell == np.bincount(shell).argmax()
    faces = (np.cumsum(kept) - 1)[faces[kept[faces].all(1)]]
    people = people[:, np.r_[kept, np.ones(people.shape[1] - total, bool)]]
    keypoint_weights, weights = regressor @ weights, weights[kept]

    mean = people.mean(0)
    _, spread, axes = np.linalg.svd((people - mean).reshape(len(people), -1), full_matrices=False)
    builds = (spread[:, None] * axes)[:BUILD_COMPONENTS] / np.sqrt(len(people))
    vertices, joints = mean[: len(weights)], mean[len(weights) : -17]

    seeds, surface_faces = coarse_surface(vertices, faces, weights)
    parts, uv = draw_chart(vertices[seeds], surface_faces, weights[seeds], joints)
    # Two rings of shortcuts keep the paths from zigzagging along the mesh's edges.
    geodesics = dijkstra(edge_graph(vertices, faces, rings=2), indices=seeds)[:, seeds]
    np.savez_compressed(
        ASSET,
        points=mean.astype(np.float32),
        builds=builds.reshape(BUILD_COMPONENTS, -1, 3).astype(np.float16),
        faces=faces.astype(np.uint16),
        weights=weights.astype(np.float16),
        keypoint_weights=keypoint_weights.astype(np.float32),
        facet_of_face=scattering_facets(vertices, faces, weights).astype(np.uint16),
        surface_vertices=seeds.astype(np.uint16),
        surface_faces=surface_faces.astype(np.uint16),
        surface_parts=parts.astype(np.uint8),
        surface_uv=uv.astype(np.float32),
        geodesics_cm=np.triu(np.rint(100 * geodesics).clip(0, 255)).astype(np.uint8),
    )
    heights = np.ptp(people[..., 2], axis=1)
    megabytes = ASSET.stat().st_size / 1e6
    print(f"{megabytes:.1f} MB; heights {heights.mean():.2f} +- {heights.std():.2f} m")


if __name__ == "__main__":
    main()
