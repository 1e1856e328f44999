"""Keeps joint commands inside their limits, in training and on the robot alike.

Targets become waypoints, one a control period, whose differences obey the limits. Commands follow
the quadratic B-spline of those waypoints, so they obey the same limits at any command rate.
"""

from typing import Any

import numpy as np
from numba import njit

from curriculum.space import Array
from sim.arm import Arm
from sim.clearance import BOUNDS, CLEARANCE, Checks, Clearance, gap, workbench
from sim.kinematics import place

UNKNOWN = -1.0
"""In place of the metres to spare, so that the gap is measured again."""


class Limiter:
    def __init__(self, arm: Arm, clearance: Clearance, period: float, count: int, pace: float = 1.0) -> None:
        """For `count` arms that are each given a target every `period` seconds. `pace` scales the velocity limits."""
        self._limits = np.array(
            [
                arm.limit("lower"),
                arm.limit("upper"),
                arm.limit("velocity") * period * pace,
                arm.limit("acceleration") * period**2,
            ]
        )
        self._clearance = clearance
        self._waypoints = np.zeros((3, count, len(arm.joints)))
        self._target = np.zeros((count, len(arm.joints)))
        # (N, C) metres that each check surely has to spare at the waypoint, so that far things cost nothing.
        self._spare = np.zeros((count, len(clearance.names)))
        # Room for the waypoints of one step and the longest stop after it.
        self._path = np.empty((int((self._limits[2] / self._limits[3]).max()) + 4, len(arm.joints)))

    @property
    def waypoint(self) -> Array:
        """(N, J) rad: the last target, as the limits left it."""
        return self._waypoints[2]

    def reset(self, rows: Array, q: Array) -> None:
        """Put the chosen arms at rest at q (J,)."""
        self._waypoints[:, rows] = self._target[rows] = q
        self._spare[rows] = self._clearance.gaps(q[None])

    def step(self, target: Array, active: Array) -> None:
        """Begin a period toward target (N, J) rad. A row that is not finite brakes to rest."""
        # Unpacked, because Numba takes longer to recognise a named tuple than to check an arm.
        _step(
            self._limits,
            self._waypoints,
            self._target,
            self._spare,
            self._path,
            target,
            active,
            *self._clearance.checks,
        )

    def command(self, phase: float) -> Array:
        """(N, J) rad at `phase`, 0 to 1, of the current period."""
        before, middle, after = self._waypoints
        if phase == 1:
            return (middle + after) / 2
        return middle + (before - middle) * ((1 - phase) ** 2 / 2) + (after - middle) * (phase**2 / 2)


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


@njit(cache=True, forceinline=True, fastmath=True)
def _travel(levers: Array, check: int, motion: Array) -> float:
    total = 0.0
    for j in range(len(motion)):
        total += levers[check, j] * abs(motion[j])
    return total


@njit(cache=True, error_model="numpy")
def _spare_at(checks: Checks, check: int, start: Array, motion: Array, share: float) -> float:
    frames, q = workbench(checks), np.empty(len(start))
    for j in range(len(q)):
        q[j] = start[j] + share * motion[j]
    place(checks.origins, checks.drives, q, frames)
    return gap(checks.boxes, checks.carriers, checks.pairs, checks.spans, checks.bounds, check, frames) - CLEARANCE


@njit(cache=True, error_model="numpy")
def _passable(checks: Checks, check: int, path: Array, leg: int, motion: Array, before: float, after: float) -> bool:
    """Look closer at one leg of the path, whose ends have `before` and `after` metres to spare."""
    # An arm that starts too close to something may still move away from it.
    least = min(_spare_at(checks, check, path[0], motion, 0.0), 0.0) if before < 0 else 0.0
    travel, covered, spare = _travel(checks.levers, check, motion), 0.0, before
    # A thin obstacle could lie between the ends. Advance by no more than is known to be free.
    while after >= least and checks.pairs[checks.spans[check], 1] != BOUNDS:
        covered += max(spare, 0.0) + CLEARANCE
        if covered + max(after, 0.0) + CLEARANCE >= travel:
            break
        spare = _spare_at(checks, check, path[leg], motion, covered / travel)
        if spare < least:
            return False
    return after >= least


@njit(cache=True, error_model="numpy")
def _step(
    limits: Array, waypoints: Array, before: Array, spare: Array, path: Array, target: Array, active: Array, *parts: Any
) -> None:
    checks = Checks(*parts)
    origins, drives, boxes, carriers, pairs, spans, levers, bounds = parts
    joints, frames = target.shape[1], workbench(checks)
    q, step, span = np.empty(joints), np.empty(joints), np.empty(joints)
    near, last = np.empty(len(levers), np.int64), np.empty(len(levers))
    for n in range(len(target)):
        if not active[n]:
            continue
        finite, moving, legs, watched = True, False, 0, 0
        for j in range(joints):
            finite = finite and np.isfinite(target[n, j])
            moving = moving or not target[n, j] == before[n, j] == waypoints[2, n, j] == waypoints[1, n, j]
            waypoints[0, n, j], waypoints[1, n, j] = waypoints[1, n, j], waypoints[2, n, j]
        if not moving:
            continue
        for j in range(joints if finite else 0):
            here = path[0, j] = waypoints[1, n, j]
            # Move as the target does, and close any lag no faster than can be stopped.
            lag = before[n, j] - here
            wanted = target[n, j] - before[n, j] + np.copysign(_stoppable(abs(lag), limits[3, j]), lag)
            step[j] = _allowed(limits, j, here, here - waypoints[0, n, j], wanted)
            waypoints[2, n, j] = q[j] = here + step[j]
            span[j], before[n, j] = 0.0, target[n, j]

        # Take the step only if a stop begun right after it would keep clear of everything.
        while finite and moving and legs + 1 < len(path):
            legs += 1
            for j in range(joints):
                path[legs, j] = q[j]
                span[j] += abs(step[j])
            moving = _brake(limits, q, step)
        for j in range(joints if finite else 0):
            step[j] = path[1, j] - path[0, j]
        for check in range(len(levers) if finite else 0):
            if spare[n, check] < _travel(levers, check, span):
                near[watched], last[watched] = check, spare[n, check]
                watched += 1
            spare[n, check] -= _travel(levers, check, step)
        safe = finite
        for leg in range(legs if watched else 0):
            placed = False
            for j in range(joints):
                step[j], q[j] = path[leg + 1, j] - path[leg, j], path[leg + 1, j] - path[1, j]
            for index in range(watched if safe else 0):
                check = near[index]
                travel = _travel(levers, check, step)
                now = last[index] - travel
                if now < 0:
                    if not placed:
                        place(origins, drives, path[leg + 1], frames)
                    now, placed = gap(boxes, carriers, pairs, spans, bounds, check, frames) - CLEARANCE, True
                    if now < 0 or (pairs[spans[check], 1] != BOUNDS and last[index] + now + 2 * CLEARANCE < travel):
                        safe = safe and _passable(checks, check, path, leg, step, last[index], now)
                    # What any leg finds also bounds the gap after the first, which is where the arm will be.
                    spare[n, check] = max(spare[n, check], now - _travel(levers, check, q))
                last[index] = now

        if not safe:
            for j in range(joints):
                step[j] = waypoints[1, n, j] - waypoints[0, n, j]
                waypoints[2, n, j] = waypoints[1, n, j]
            _brake(limits, waypoints[2, n], step)
            for j in range(0 if finite else joints):
                before[n, j] = waypoints[2, n, j]
            for check in range(len(levers)):
                spare[n, check] = UNKNOWN
