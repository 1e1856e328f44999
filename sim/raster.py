"""Triangles through a depth buffer."""

import math

import numpy as np
from numba import njit

from curriculum.space import Array

EDGE = 1e-9
"""Of a pixel: a sample on an edge belongs to both triangles, so that no seam shows."""


@njit(cache=True, nogil=True, error_model="numpy")
def fill(triangles: Array, labels: Array, image: Array, depth: Array) -> None:
    """Write labels (F,) into image (H, W). Triangles (F, 3, 3) are in pixels, with the nearer at a greater depth."""
    height, width = depth.shape
    for f in range(len(triangles)):
        # From the top down.
        (ay, a), (by, b), (cy, c) = (triangles[f, 0, 1], 0), (triangles[f, 1, 1], 1), (triangles[f, 2, 1], 2)
        if ay > by:
            ay, a, by, b = by, b, ay, a
        if by > cy:
            by, b, cy, c = cy, c, by, b
        if ay > by:
            ay, a, by, b = by, b, ay, a
        ax, bx, cx, az = triangles[f, a, 0], triangles[f, b, 0], triangles[f, c, 0], triangles[f, a, 2]
        area, bz, cz = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax), triangles[f, b, 2] - az, triangles[f, c, 2] - az
        if abs(area) < 1e-9:
            continue
        along, down = (bz * (cy - ay) - cz * (by - ay)) / area, (cz * (bx - ax) - bz * (cx - ax)) / area
        long, upper, lower = (cx - ax) / (cy - ay), (bx - ax) / max(by - ay, EDGE), (cx - bx) / max(cy - by, EDGE)
        for y in range(max(math.ceil(ay), 0), min(math.floor(cy) + 1, height)):
            one, other = ax + long * (y - ay), bx + (upper if y < by else lower) * (y - by)
            left, right = math.ceil(min(one, other) - EDGE), math.floor(max(one, other) + EDGE) + 1
            start = az + down * (y - ay) - along * ax
            for column in range(max(left, 0), min(right, width)):
                # Unsigned, so that Numba does not look for negative indices.
                row, x, z = np.uint32(y), np.uint32(column), start + along * column
                if z > depth[row, x]:
                    depth[row, x], image[row, x] = z, labels[f]
