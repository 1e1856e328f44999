"""Smooth 3-D paths from rest, as uniform cubic B-splines. A spline stays inside its control points' hull."""

import math

import numpy as np
from numba import njit

from curriculum.space import Array

POINTS = 16
"""Of a random path. At full speed it never gets to the last."""
WAYPOINT_KNOTS = 0.02
LEAD_IN, LEAD_OUT = 0.3, 0.5
"""Seconds at rest around a path through waypoints. No look-ahead can start before the episode does."""
STRIDE = 1 / 16
"""Of an interval: how closely a random path is looked over."""


@njit(cache=True)
def evaluate(points: Array, interval: float, time: float, axis: int) -> tuple[float, float, float]:
    """Position, velocity and acceleration along one axis, for points (K, 3) that are `interval` seconds apart."""
    along = min(max(time / interval, 0.0), len(points) - 3.0)
    first = min(int(along), len(points) - 4)
    u = along - first
    a, b, c, d = points[first, axis], points[first + 1, axis], points[first + 2, axis], points[first + 3, axis]
    slope, bend, jerk = (c - a) / 2, a - 2 * b + c, d - a + 3 * (b - c)
    position = b + bend / 6 + u * (slope + u * (bend / 2 + u * jerk / 6))
    return position, (slope + u * (bend + u * jerk / 2)) / interval, (bend + u * jerk) / interval**2


@njit(cache=True)
def draw(
    rng: np.random.Generator, low: Array, high: Array, seconds: float, speed: float, acceleration: float
) -> tuple[Array, float]:
    """Points (POINTS, 3) and the interval of a path from the middle of a box, whose first `seconds` peak at `speed`.

    A path that would bend harder than `acceleration` at that speed is drawn again, not slowed.
    """
    points = np.empty((POINTS, 3))
    while True:
        for index, axis in np.ndindex(POINTS, 3):
            points[index, axis] = low[axis] + (high[axis] - low[axis]) * (rng.random() if index > 2 else 0.5)
        fastest = hardest = along = 0.0
        while fastest * (along + STRIDE) / seconds <= speed and along < POINTS - 3:
            along += STRIDE
            pace = bend = 0.0
            for axis in range(3):
                _, velocity, change = evaluate(points, 1.0, along + STRIDE, axis)
                pace, bend = pace + velocity**2, bend + change**2
            fastest, hardest = max(fastest, math.sqrt(pace)), max(hardest, math.sqrt(bend))
        if along < POINTS - 4 and hardest * (along / seconds) ** 2 <= acceleration:
            return points, seconds / (along - STRIDE)


def through(waypoints: Array, speed: float, acceleration: float) -> tuple[Array, float]:
    """Control points (K, 3), WAYPOINT_KNOTS apart, of a path through waypoints (W, 3) to rest; and its seconds."""
    # Only now: every process that runs a task would wait a seventh of a second for it.
    from scipy.interpolate import CubicSpline

    if len(waypoints) == 1:
        return np.tile(waypoints, (4, 1)), LEAD_IN + LEAD_OUT
    # Square roots of the distances keep a spline from swinging wide between uneven waypoints.
    knots = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(waypoints, axis=0), axis=1) ** 0.5)])
    spline, dense = CubicSpline(knots, waypoints, bc_type="clamped"), np.linspace(0, knots[-1], 50 * len(knots))
    fastest, hardest = (np.linalg.norm(spline(dense, order), axis=1).max() for order in (1, 2))
    seconds = knots[-1] * max(fastest / speed, math.sqrt(hardest / acceleration))
    times = np.arange(-LEAD_IN, seconds + LEAD_OUT, WAYPOINT_KNOTS)
    return spline(np.clip(times / seconds, 0, 1) * knots[-1]), float(times[-1] - times[0])
