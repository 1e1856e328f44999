"""Keeps joint commands inside their limits, in training and on the robot alike.

Targets become waypoints, one a control period, whose differences obey the limits. Commands follow
the quadratic B-spline of those waypoints, so they obey the same limits at any command rate.
"""

import numpy as np
from numba import njit

from curriculum.space import Array
from sim.arm import Arm
from sim.kinematics import Chain, place
from sim.scene import Scene

CLEARANCE = 0.003
"""Metres kept from the workspace's faces. It covers the spline's cutting of corners."""


class Limiter:
    def __init__(self, arm: Arm, scene: Scene, period: float, count: int) -> None:
        """For `count` arms that are each given a target every `period` seconds."""
        self._limits = np.array(
            [
                arm.limit("lower"),
                arm.limit("upper"),
                arm.limit("velocity") * period,
                arm.limit("acceleration") * period**2,
            ]
        )
        self._origins = Chain(arm, scene.tool.offset).origins
        low = np.maximum(scene.workspace.low, (-np.inf, -np.inf, scene.table.height))
        self._box = np.array(
            [low + CLEARANCE, np.subtract(scene.workspace.high, CLEARANCE), np.divide(scene.tool.size, 2)]
        )
        self._waypoints = np.zeros((3, count, len(arm.joints)))
        self._target = np.zeros((count, len(arm.joints)))

    @property
    def waypoint(self) -> Array:
        """(N, J) rad: the last target, as the limits left it."""
        return self._waypoints[2]

    def reset(self, rows: Array, q: Array) -> None:
        """Put the chosen arms at rest at q (J,)."""
        self._waypoints[:, rows] = self._target[rows] = q

    def step(self, target: Array, active: Array) -> None:
        """Begin a period toward target (N, J) rad. A row that is not finite brakes to rest."""
        _step(self._limits, self._origins, self._box, self._waypoints, self._target, target, active)

    def command(self, phase: float) -> Array:
        """(N, J) rad at `phase`, 0 to 1, of the current period."""
        before, middle, after = self._waypoints
        if phase == 1:
            return (middle + after) / 2
        return middle + (before - middle) * ((1 - phase) ** 2 / 2) + (after - middle) * (phase**2 / 2)

    def intrusion(self, q: Array) -> float:
        """Metres by which the tool at q (J,) is outside the workspace, less its clearance."""
        return _intrusion(self._origins, self._box, q, np.empty_like(self._origins))


@njit(cache=True, inline="always", error_model="numpy")
def _stoppable(distance: float, change: float) -> float:
    """The longest step after which slowing by `change` a step still stops within `distance`."""
    if distance <= change:
        return max(distance, 0.0)
    steps = np.floor((np.sqrt(1 + 8 * min(distance, 1e6) / change) - 1) / 2)
    return min(distance, 1e6) / (steps + 1) + change * steps / 2


@njit(cache=True, inline="always", error_model="numpy")
def _allowed(limits: Array, j: int, q: float, last: float, wanted: float) -> float:
    """The step of joint j nearest to `wanted` that its limits allow after the step `last`."""
    lower, upper, most, change = limits[0, j], limits[1, j], limits[2, j], limits[3, j]
    step = min(max(wanted, -most), most)
    room = most * (most / change + 1)
    if upper - q < room:
        step = min(step, _stoppable(upper - q, change))
    if q - lower < room:
        step = max(step, -_stoppable(q - lower, change))
    return min(max(step, last - change), last + change)


@njit(cache=True, inline="always", error_model="numpy")
def _brake(limits: Array, q: Array, step: Array) -> bool:
    """Slow all joints in proportion, in place. False once they are at rest."""
    steps = 0.0
    for j in range(len(q)):
        steps = max(steps, abs(step[j]) / limits[3, j])
    for j in range(len(q)):
        step[j] = _allowed(limits, j, q[j], step[j], step[j] * (1 - 1 / steps)) if steps > 1 else 0.0
        q[j] += step[j]
    return steps > 1


@njit(cache=True, error_model="numpy")
def _intrusion(origins: Array, box: Array, q: Array, frames: Array) -> float:
    place(origins, q, frames)
    depth = 0.0
    for axis in range(3):
        extent = 0.0
        for k in range(3):
            extent += abs(frames[-1, axis, k]) * box[2, k]
        centre = frames[-1, axis, 3]
        depth = max(depth, box[0, axis] - centre + extent, centre + extent - box[1, axis])
    return depth


@njit(cache=True, error_model="numpy")
def _step(
    limits: Array, origins: Array, box: Array, waypoints: Array, before: Array, target: Array, active: Array
) -> None:
    joints, frames = target.shape[1], np.empty_like(origins)
    q, step = np.empty(joints), np.empty(joints)
    for n in range(len(target)):
        if not active[n]:
            continue
        finite, moving = True, False
        for j in range(joints):
            finite = finite and np.isfinite(target[n, j])
            waypoints[0, n, j], waypoints[1, n, j] = waypoints[1, n, j], waypoints[2, n, j]
        safe = finite
        if finite:
            for j in range(joints):
                here = waypoints[1, n, j]
                # Move as the target does, and close any lag no faster than can be stopped.
                lag = before[n, j] - here
                wanted = target[n, j] - before[n, j] + np.copysign(_stoppable(abs(lag), limits[3, j]), lag)
                step[j] = _allowed(limits, j, here, here - waypoints[0, n, j], wanted)
                waypoints[2, n, j] = q[j] = here + step[j]
                moving = moving or step[j] != 0
            # Take the step only if a stop begun right after it would stay inside the workspace.
            while moving and safe:
                depth = _intrusion(origins, box, q, frames)
                safe = depth == 0 or depth <= _intrusion(origins, box, waypoints[1, n], frames)
                moving = _brake(limits, q, step)
        if not safe:
            for j in range(joints):
                step[j] = waypoints[1, n, j] - waypoints[0, n, j]
                waypoints[2, n, j] = waypoints[1, n, j]
            _brake(limits, waypoints[2, n], step)
        for j in range(joints):
            before[n, j] = target[n, j] if finite else waypoints[2, n, j]
