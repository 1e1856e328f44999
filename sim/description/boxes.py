"""Enclose a cloud of points in a few boxes: the lean shapes that the limiter checks."""

import warnings

import numpy as np
from scipy.spatial.transform import Rotation

from curriculum.space import Array
from sim.arm import Box

WORTHWHILE = 0.04
"""The share of the volume that one more box must save."""
CUTS = (0.15, 0.3, 0.5, 0.7, 0.85)
SEAM = 0.002
"""Metres by which the two sides of a cut overlap, so that no surface falls between them."""
JUDGED = 1500
"""Points on which cuts are compared. The boxes enclose all of them."""


def enclose(points: Array, most: int, axes: Array | None = None) -> tuple[Box, ...]:
    """Boxes around points (M, 3). With `axes` (3, 3), every box lies along them."""
    parts, cuts = [points], [_best_cut(points, axes)]
    while len(parts) < most:
        index = int(np.argmax([saved for saved, _, _ in cuts]))
        saved, normal, level = cuts[index]
        if saved <= WORTHWHILE * sum(_fit(_few(part), axes)[0] for part in parts):
            break
        height = parts[index] @ normal
        halves = [parts[index][height <= level + SEAM], parts[index][height >= level - SEAM]]
        parts[index : index + 1], cuts[index : index + 1] = halves, [_best_cut(half, axes) for half in halves]
    return tuple(_box(part, _fit(_few(part), axes)[1]) for part in parts)


def rod(start: Array, end: Array, thickness: float) -> Array:
    """(M, 3): points that fill a square bar between two points. It is solid, so that no cut finds a hollow to save."""
    turn = Rotation.align_vectors([end - start + 1e-9], [[0, 0, 1]])[0]
    corners = np.array(list(np.ndindex(2, 2, 2)))
    unit = np.vstack([corners, np.random.default_rng(0).random((JUDGED - 10, 3))]) - (0.5, 0.5, 0)
    return start + turn.apply(unit * np.array([thickness, thickness, np.linalg.norm(end - start)]))


def _few(points: Array) -> Array:
    return points[:: len(points) // JUDGED + 1]


def _fit(points: Array, axes: Array | None) -> tuple[float, Array]:
    """The volume and the axes of the tighter box: along the frame, or along the points' principal axes."""
    rows = np.ascontiguousarray((points - points.mean(0)).T)
    principal = np.linalg.eigh(rows @ rows.T)[1]
    options = [np.eye(3), principal * np.linalg.det(principal)] if axes is None else [axes]
    volumes = [np.prod(np.ptp(option.T @ rows, axis=1) + SEAM) for option in options]
    return float(min(volumes)), options[np.argmin(volumes)]


def _best_cut(points: Array, axes: Array | None) -> tuple[float, Array, float]:
    """The volume that it saves, and the plane's normal and level."""
    points = _few(points)
    whole, frame = _fit(points, axes)
    best = 0.0, frame[:, 0], 0.0
    for normal in frame.T:
        height = points @ normal
        for level in height.min() + np.ptp(height) * np.array(CUTS):
            below = height <= level
            # A handful of points are a shape's corners, and say nothing of what lies between them.
            if min(below.sum(), (~below).sum()) > 20:
                saved = whole - _fit(points[below], axes)[0] - _fit(points[~below], axes)[0]
                best = max(best, (saved, normal, level), key=lambda cut: cut[0])
    return best


def _box(points: Array, axes: Array) -> Box:
    with warnings.catch_warnings():
        # Gimbal lock leaves a choice of angles, all of them right.
        warnings.simplefilter("ignore")
        rpy = Rotation.from_matrix(axes).as_euler("xyz").round(6)
    low, high = (points @ axes).min(0), (points @ axes).max(0)
    return Box(
        centre=(axes @ (low + high) / 2).round(6).tolist(), size=(high - low + 1e-5).round(6).tolist(), rpy=rpy.tolist()
    )
