"""How far the boxes of nearby links may overlap before their real surfaces meet.

Boxes are fatter than links, most of all around a joint. Without this, an elbow could not bend fully.
"""

from itertools import product

import numpy as np
from scipy.spatial import KDTree

from curriculum.space import Array
from sim.arm import Arm, Box
from sim.clearance import CLEARANCE, NEVER, separations
from sim.description.meshes import moved
from sim.kinematics import Chain

POSES = 600
"""Only two joints lie between the links, so this covers their ranges closely."""
PROBES = 500
NEAR = 0.04
"""Surfaces count as meeting within this share of the smaller box's diagonal. It covers the gaps between points."""


def with_overlaps(arm: Arm, surfaces: list[Array | None]) -> Arm:
    """`surfaces` has points (M, 3) for the base and then each link, in its frame, or None where they are guessed."""
    root = np.broadcast_to(np.eye(4)[:3], (POSES, 1, 3, 4))
    frames = np.concatenate([root, Chain(arm).frames(arm.sample(POSES))], 1)
    boxes, links = [arm.base, *(link.boxes for link in arm.links)], list(arm.links)
    for outer in range(2, len(boxes)):
        inner, near, far = outer - 2, surfaces[outer - 2], surfaces[outer]
        if near is None or far is None:
            continue
        own = frames[:, inner, :, :3].swapaxes(1, 2)
        relative = own @ frames[:, outer]
        relative[..., 3] -= np.einsum("nij,nj->ni", own, frames[:, inner, :, 3])
        depths = [_harmless(a, near, b, far, relative) for b, a in product(boxes[outer], boxes[inner])]
        links[outer - 1] = links[outer - 1].model_copy(update={"overlaps": tuple(depths)})
    return arm.model_copy(update={"links": tuple(links)})


def _harmless(fixed: Box, near: Array, carried: Box, far: Array, poses: Array) -> float:
    """Metres of overlap short of which the surfaces met at none of the poses (N, 3, 4) of the carried box's link."""
    depth = CLEARANCE - separations(fixed, carried, poses)
    if depth.max() <= 0:
        return 0.0
    surface, probes = KDTree(_inside(fixed, near, 8 * PROBES)), _inside(carried, far, PROBES)
    reach = NEAR * min(np.linalg.norm(box.size) for box in (fixed, carried))
    for index in np.argsort(depth)[(depth <= 0).sum() :]:
        if np.isfinite(surface.query(moved(probes, poses[index]), distance_upper_bound=reach)[0]).any():
            return round(max(float(depth[index]) - CLEARANCE, 0.0), 4)
    return round(float(depth.max()) + 2 * NEVER, 4)


def _inside(box: Box, points: Array, most: int) -> Array:
    points = points[(np.abs(moved(points, np.linalg.inv(box.matrix()))) <= np.divide(box.size, 2) + 1e-4).all(1)]
    return points[:: len(points) // most + 1]
