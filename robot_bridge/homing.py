"""The slow move to the start pose."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from curriculum.errors import InputError, RobotFault
from curriculum.space import Array
from sim.rig import CONTROL_PERIOD, Rig

SPEED = 0.25
"""The peak, as a share of each joint's velocity limit."""
HEADROOM = 0.04
"""Metres above the object's top at which the tool travels."""


def homing_targets(rig: Rig, start: Array) -> Iterator[Array]:
    """One target (J,) a control period: up, across and down, so that the tool sweeps nothing off the table."""
    stops = [start, _raised(rig, start), _raised(rig, rig.home), rig.home]
    if np.abs(start - rig.home).max() < 0.01:
        stops = [start, rig.home]
    path = np.concatenate([_leg(rig, *ends) for ends in pairwise(stops)])
    limiter = rig.limiter(1)
    if max(map(limiter.intrusion, path)) > limiter.intrusion(start):
        raise RobotFault(
            "The way to the start pose would take the tool into the table or out of the workspace. "
            f"Jog the arm nearer to {rig.home.round(2).tolist()} rad."
        )
    return iter(path)


def _raised(rig: Rig, q: Array) -> Array:
    pose, scene = rig.chain.frames(q[None])[0, -1], rig.scene
    pose[2, 3] = max(pose[2, 3], scene.table.height + scene.object.height + HEADROOM)
    try:
        return rig.chain.solve(q, pose)
    except InputError:
        raise RobotFault("The tool cannot rise straight from where it is. Jog it clear of the table.") from None


def _leg(rig: Rig, start: Array, end: Array) -> Array:
    """(T, J): a straight line in joint space, which starts and ends at rest."""
    distance = np.abs(end - start)
    for_speed = math.pi / 2 * distance / (SPEED * rig.arm.limit("velocity"))
    for_acceleration = math.pi * np.sqrt(distance / (2 * SPEED * rig.arm.limit("acceleration")))
    steps = math.ceil(np.maximum(for_speed, for_acceleration).max() / CONTROL_PERIOD)
    share = np.sin(np.linspace(0, math.pi / 2, steps + 1)) ** 2
    return start + share[:, None] * (end - start)
