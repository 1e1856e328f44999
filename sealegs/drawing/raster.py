"""Flat-shaded triangles through a depth buffer."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from curriculum.space import Array
from sim.raster import fill

Colour = tuple[int, int, int]
"""Red, green and blue."""
Solid = tuple[Array, Colour]
"""Triangles (F, 3, 3) in metres, in the root frame."""
PAPER, INK = (246, 248, 250), (28, 37, 48)
FINE = 2
"""Samples along each side of a pixel."""


class Camera:
    def __init__(self, points: Array, bearing: float, size: tuple[int, int]) -> None:
        """Looks down on points (M, 3) from a bearing (rad), without perspective, and has them fill `size` pixels."""
        sin, cos, rise = math.sin(bearing), math.cos(bearing), 0.45
        toward = np.array([cos * math.cos(rise), sin * math.cos(rise), math.sin(rise)])
        self._axes = np.array([(-sin, cos, 0), np.cross((-sin, cos, 0), toward), toward])
        seen = points @ self._axes.T
        self._zoom = 0.85 * FINE * np.min(np.divide(size, np.ptp(seen[:, :2], axis=0) + 1e-6))
        self._centre, self._size = (seen.min(0) + seen.max(0)) / 2, size

    def render(self, solids: Sequence[Solid], caption: Sequence[str] = ()) -> Array:
        """(H, W, 3) bytes in OpenCV's order: blue, green, red."""
        width, height = (FINE * side for side in self._size)
        image = np.full((height, width), _packed(np.array([PAPER]))[0])
        depth = np.full((height, width), -np.inf, np.float32)
        for triangles, colour in solids:
            seen = (triangles @ self._axes.T - self._centre) * self._zoom + (width / 2, height / 2, 0)
            normals = np.cross(seen[:, 1] - seen[:, 0], seen[:, 2] - seen[:, 0])
            light = np.abs(normals @ (-0.3, -0.65, 0.7)) / (np.linalg.norm(normals, axis=1) + 1e-12)
            fill(seen, _packed(np.outer(0.55 + 0.45 * np.minimum(light, 1), colour)), image, depth)
        image = cv2.resize(image.view(np.uint8).reshape(height, width, 4), self._size, interpolation=cv2.INTER_AREA)
        image = cv2.cvtColor(image, cv2.COLOR_RGBA2BGR)
        for row, line in enumerate(caption):
            cv2.putText(image, line, (12, 24 + 22 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.5, INK[::-1], 1, cv2.LINE_AA)
        return image


def _packed(colours: Array) -> Array:
    """(M, 3) -> (M,), with a colour's bytes in each number."""
    return np.pad(colours.astype(np.uint8), ((0, 0), (0, 1))).view(np.int32)[:, 0].copy()
