"""Pieces that the nominal controllers share."""

import math

import numpy as np
from numba import njit

from curriculum.space import Array
from sim.rig import CONTROL_PERIOD


@njit(cache=True)
def glide(aim: Array, velocity: Array, target: tuple[float, float, float], speed: float, acceleration: float) -> float:
    """Move aim (3,) and its velocity (3,) a step toward the target, to stop on it. Returns the metres left."""
    left = math.sqrt((target[0] - aim[0]) ** 2 + (target[1] - aim[1]) ** 2 + (target[2] - aim[2]) ** 2)
    change = acceleration * CONTROL_PERIOD
    pace = min(speed, math.sqrt(2 * acceleration * left + change**2) - change) / max(left, 1e-9)
    wanted = (pace * (target[0] - aim[0]), pace * (target[1] - aim[1]), pace * (target[2] - aim[2]))
    jump = math.sqrt((wanted[0] - velocity[0]) ** 2 + (wanted[1] - velocity[1]) ** 2 + (wanted[2] - velocity[2]) ** 2)
    for axis in range(3):
        velocity[axis] += (wanted[axis] - velocity[axis]) * min(1.0, 1.5 * change / max(jump, 1e-9))
        aim[axis] += velocity[axis] * CONTROL_PERIOD
    return left


@njit(cache=True)
def toward(value: float, target: float, most: float) -> float:
    return value + min(max(target - value, -most), most)


@njit(cache=True)
def folded(angle: float, period: float) -> float:
    """The angle nearest zero that differs from this one by whole periods."""
    return (angle + period / 2) % period - period / 2


@njit(cache=True)
def yaw_of(pose: Array) -> float:
    """Of a box at pose (7,), whichever face it stands on: the bearing of its more level of two axes."""
    x, y, z, w = pose[3], pose[4], pose[5], pose[6]
    if abs(x * z - w * y) < 0.35:
        return math.atan2(2 * (x * y + w * z), 1 - 2 * (y * y + z * z))
    return math.atan2(1 - 2 * (x * x + z * z), 2 * (x * y - w * z)) - math.pi / 2


def box_corners(low: tuple[float, ...] | Array, high: tuple[float, ...] | Array) -> Array:
    """(2^D, D)."""
    return np.stack(np.meshgrid(*zip(low, high, strict=True), indexing="ij"), -1).reshape(-1, len(low))
