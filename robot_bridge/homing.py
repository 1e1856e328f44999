"""The slow move to the start pose."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from curriculum.errors import RobotFault
from curriculum.space import Array
from sim.rig import CONTROL_PERIOD, Rig

SPEED = 0.25
"""The peak, as a share of each joint's velocity limit."""
HEADROOM = 0.04
"""Metres above the object's top at which the tool travels, at full scale."""


def homing_targets(rig: Rig, start: Array) -> Iterator[Array]:
    """One target (J,) a control period: up, across and down, so that the tool sweeps nothing off the table."""
    stops = [start, raised(rig, start), raised(rig, rig.home), rig.home]
    if np.abs(start - rig.home).max() < 0.01:
        stops = [start, rig.home]
    path = np.concatenate([_leg(rig, *ends) for ends in pairwise(stops)])
    gaps = rig.clearance.gaps(path)
    # An arm that starts too close to something may still move away from it.
    worse = (gaps < np.minimum(gaps[0], 0) - 1e-4).any(0)
    if worse.any():
        part, obstacle = rig.clearance.names[worse.argmax()]
        raise RobotFault(
            f"On the way to the start pose, {part} would touch {obstacle}. "
            f"Jog the arm nearer to {rig.home.round(2).tolist()} rad."
        )
    return iter(path)


def raised(rig: Rig, q: Array) -> Array:
    """(J,): q with the tool lifted, if it is not already over the object's top."""
    pose, scene = rig.chain.frames(q[None])[:, -1], rig.scene
    level = scene.table.height + (scene.object.extent[2] if scene.object else 0) + HEADROOM * rig.layout.scale
    if pose[0, 2, 3] >= level:
        return q
    pose[0, 2, 3] = level
    lifted = rig.chain.solve(q[None], pose, lean=0.01)
    if rig.chain.misses(lifted, pose)[0][0] > 0.002:
        raise RobotFault("The tool cannot rise straight from where it is. Jog it clear of the table.")
    return lifted[0]


def _leg(rig: Rig, start: Array, end: Array) -> Array:
    """(T, J): a straight line in joint space, which starts and ends at rest."""
    distance = np.abs(end - start)
    for_speed = math.pi / 2 * distance / (SPEED * rig.arm.limit("velocity"))
    for_acceleration = math.pi * np.sqrt(distance / (2 * SPEED * rig.arm.limit("acceleration")))
    steps = math.ceil(np.maximum(for_speed, for_acceleration).max() / CONTROL_PERIOD)
    share = np.sin(np.linspace(0, math.pi / 2, steps + 1)) ** 2
    return start + share[:, None] * (end - start)
