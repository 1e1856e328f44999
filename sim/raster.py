"""Triangles through a depth buffer."""

import math

from numba import njit

from curriculum.space import Array


@njit(cache=True, nogil=True)
def fill(triangles: Array, labels: Array, image: Array, depth: Array) -> None:
    """Write labels (F,) into image (H, W). Triangles (F, 3, 3) are in pixels, with the nearer at a greater depth."""
    for index in range(len(triangles)):
        corners = triangles[index]
        ax, ay, az = corners[0, 0], corners[0, 1], corners[0, 2]
        bx, by, bz = corners[1, 0] - ax, corners[1, 1] - ay, corners[1, 2] - az
        cx, cy, cz = corners[2, 0] - ax, corners[2, 1] - ay, corners[2, 2] - az
        area = bx * cy - by * cx
        if abs(area) < 1e-9:
            continue
        share = 1 / area
        left, right = max(math.ceil(ax + min(0, bx, cx)), 0), min(math.floor(ax + max(0, bx, cx)) + 1, depth.shape[1])
        for y in range(max(math.ceil(ay + min(0, by, cy)), 0), min(math.floor(ay + max(0, by, cy)) + 1, len(depth))):
            for x in range(left, right):
                b, c = ((x - ax) * cy - (y - ay) * cx) * share, (bx * (y - ay) - by * (x - ax)) * share
                z = az + b * bz + c * cz
                if min(b, c, 1 - b - c) >= -1e-9 and z > depth[y, x]:
                    depth[y, x], image[y, x] = z, labels[index]
