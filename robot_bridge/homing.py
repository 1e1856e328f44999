"""Slow moves that are checked against the scene and the arm itself."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from curriculum.errors import RobotFault
from curriculum.space import Array
from sim.rig import CONTROL_PERIOD, Rig

JOINT_SHARE = 0.25
"""The most of each joint's velocity and acceleration limits that a slow move uses."""
HEADROOM = 0.04
"""Metres above the object's top at which the tool travels, at full scale."""


@dataclass(frozen=True)
class Mover:
    """Each path is (T, J): one target a control period, from rest to rest."""

    rig: Rig
    tool_speed: float
    """m/s at the most."""
    pace: float = 1.0
    """The share of the velocity limits that the limiter allows."""

    def home(self, start: Array, end: Array | None = None) -> Array:
        """Up, across and down, so that the tool sweeps nothing off the table. `end` defaults to the start pose."""
        end = self.rig.home if end is None else end
        near = np.abs(start - end).max() < 0.01
        stops = [start, end] if near else [start, raised(self.rig, start), raised(self.rig, end), end]
        try:
            return self.through(stops)
        except RobotFault as fault:
            remedy = f"Jog the arm nearer to {(end.round(2) + 0.0).tolist()} rad."
            raise RobotFault(f"The way to the start pose is blocked. {fault} {remedy}") from None

    def through(self, stops: Sequence[Array]) -> Array:
        """Straight lines in joint space, with a halt at each stop (J,)."""
        path = np.concatenate([self._leg(*ends) for ends in pairwise(stops)])
        if conflict := obstruction(self.rig, path):
            raise RobotFault(conflict)
        return path

    def _leg(self, start: Array, end: Array) -> Array:
        arm, distance = self.rig.arm, np.abs(end - start)
        tool = self.rig.chain.frames(np.linspace(start, end, 51))[:, -1, :, 3]
        seconds = max(
            math.pi / 2 * 50 * np.linalg.norm(np.diff(tool, axis=0), axis=1).max() / self.tool_speed,
            math.pi / 2 * (distance / arm.limit("velocity")).max() / min(JOINT_SHARE, self.pace),
            math.pi * math.sqrt((distance / arm.limit("acceleration")).max() / (2 * JOINT_SHARE)),
        )
        share = np.sin(np.linspace(0, math.pi / 2, math.ceil(seconds / CONTROL_PERIOD) + 1)) ** 2
        return start + share[:, None] * (end - start)


def obstruction(rig: Rig, path: Array) -> str | None:
    """In words, what stands in the way of a path (T, J)."""
    outside = ((path < rig.arm.limit("lower")) | (path > rig.arm.limit("upper"))).any(0)
    if outside.any():
        return f"It would take {rig.arm.joint_names[outside.argmax()]} outside its limits."
    gaps = rig.clearance.gaps(path)
    # An arm that starts too close to something may still move away from it.
    worse = (gaps < np.minimum(gaps[0], 0) - 1e-4).any(0)
    return "On it, {} would touch {}.".format(*rig.clearance.names[worse.argmax()]) if worse.any() else None


def raised(rig: Rig, q: Array, headroom: float = HEADROOM) -> Array:
    """(J,): q with the tool lifted, if it is not already that far over the object's top."""
    scene = rig.scene
    level = scene.table.height + (scene.object.extent[2] if scene.object else 0) + headroom * rig.layout.scale
    return q if rig.chain.frames(q[None])[0, -1, 2, 3] >= level else at_height(rig, q, level)


def at_height(rig: Rig, q: Array, level: float) -> Array:
    """(J,): q with the tool moved straight up or down to `level` metres in the root frame."""
    pose = rig.chain.frames(q[None])[:, -1]
    pose[0, 2, 3] = level
    moved = rig.chain.solve(q[None], pose, lean=0.01)
    if rig.chain.misses(moved, pose)[0][0] > 0.002:
        raise RobotFault("The tool cannot go straight up or down from where it is. Jog it clear of the table.")
    return moved[0]
