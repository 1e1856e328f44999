"""ros2_control's position controllers, as Jazzy and Kilted have them, and the topic-based hardware under them.

Each writes into one array of commands over all the driver's joints. `take` returns why it rejects a message.
"""

import math
from bisect import bisect_right
from typing import Any

import numpy as np

from curriculum.space import Array
from robot_bridge.ros.messages import seconds_of
from robot_bridge.sim_arm.body import Body


class Forward:
    """It neither interpolates nor limits, and its last command holds for ever."""

    def __init__(self, joints: list[str], body: Body) -> None:
        self.joints, self._columns, self._command = joints, [body.names.index(name) for name in joints], body.command
        self._endless, self.active = body.endless[self._columns], True

    def take(self, message: Any, now: float, measured: Array | None) -> str | None:
        """`now` is on the clock of ROS stamps. `measured` is where a trajectory starts, if not at the last command."""
        if not self.active:
            return "The controller is not active."
        if not np.isfinite(message.data).all():
            return "A value is not finite."
        if len(message.data) != len(self.joints):
            self.active = False
            return f"It has {len(message.data)} values for {len(self.joints)} joints. The controller is deactivated."
        self._command[self._columns] = self._nearest(np.array(message.data))
        return None

    def advance(self, seconds: float) -> None:
        pass

    def restart(self) -> None:
        self.active = True

    def _nearest(self, positions: Array) -> Array:
        """(..., J): an endless joint takes the short way to the first of them."""
        away = np.atleast_2d(positions)[0] - self._command[self._columns]
        return positions - self._endless * np.round(away / math.tau) * math.tau


class Hardware(Forward):
    def take(self, message: Any, now: float, measured: Array | None) -> str | None:
        # Its arrays can be shorter than its names.
        given = dict(zip(message.name, message.position, strict=False))
        positions = np.array([given.get(name, math.nan) for name in self.joints])
        self._command[:] = self._nearest(np.where(np.isfinite(positions), positions, self._command))
        return None


class Trajectory(Forward):
    """Linear between positions, and cubic where the points have velocities. A rejection leaves the old one running."""

    def __init__(self, joints: list[str], body: Body) -> None:
        super().__init__(joints, body)
        self._times: list[float] = []

    def take(self, message: Any, now: float, measured: Array | None) -> str | None:
        if problem := self._problem(message, now):
            return problem
        order, points = [message.joint_names.index(name) for name in self.joints], message.points
        positions = self._nearest(np.array([point.positions for point in points])[:, order])
        start = self._nearest((self._command if measured is None else measured)[self._columns])
        lead = seconds_of(message.header.stamp) - now if seconds_of(message.header.stamp) else 0
        self._times = [0.0, *(max(lead + seconds_of(point.time_from_start), 0) for point in points)]
        self._positions, self._velocities, self._elapsed = np.vstack([start, positions]), None, 0.0
        if all(point.velocities for point in points):
            self._velocities = np.vstack([0 * start, np.array([point.velocities for point in points])[:, order]])
        return None

    def advance(self, seconds: float) -> None:
        if not self._times:
            return
        self._elapsed += seconds
        k, times = bisect_right(self._times, self._elapsed), self._times
        if k == len(times):
            self._command[self._columns], self._times = self._positions[-1], []
            return
        span, (a, b) = times[k] - times[k - 1], self._positions[k - 1 : k + 1]
        u = (self._elapsed - times[k - 1]) / span
        self._command[self._columns] = a + u * (b - a)
        if self._velocities is not None:
            leaving, arriving = self._velocities[k - 1 : k + 1] * span - (b - a)
            self._command[self._columns] += u * (1 - u) * ((1 - u) * leaving - u * arriving)

    def restart(self) -> None:
        self._times = []

    def _problem(self, message: Any, now: float) -> str | None:
        points, count, stamp = message.points, len(self.joints), seconds_of(message.header.stamp)
        times = [seconds_of(point.time_from_start) for point in points]
        if sorted(message.joint_names) != sorted(self.joints):
            return "Its joints are not the controller's."
        if not points:
            return "It is empty."
        if any(len(p.positions) != count or {len(p.velocities), len(p.accelerations)} - {0, count} for p in points):
            return "A point does not have one value for each joint."
        if any(point.effort for point in points):
            return "It has efforts."
        if any(abs(velocity) > 1e-7 for velocity in points[-1].velocities):
            return "It does not end at rest."
        if (np.diff(times) <= 0).any():
            return "Its times do not rise."
        if stamp and stamp + times[-1] < now:
            return "It ends in the past."
        return (
            None if all(np.isfinite([*p.positions, *p.velocities]).all() for p in points) else "A value is not finite."
        )
