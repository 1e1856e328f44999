"""The object's pose as simulated arms learn it: late, biased, and at times not at all."""

import math
from typing import Protocol

import numpy as np

from curriculum.space import Array, Draws, Space
from sim.engines.base import Engine
from sim.rig import CONTROL_PERIOD

PATIENCE = 0.5
"""Seconds for which the last pose stands in for a hidden object. It is also a profile's default."""
LONGEST_DROPOUT = 4
"""Control steps."""
LINGERING = 0.2
"""The chance that a head's error changes in a step. It goes with the scene, which changes slowly."""


class Watcher(Protocol):
    """A camera and its tracker."""

    def set_draws(self, draws: Draws) -> None: ...

    def look(self, engine: Engine, rows: Array, q: Array) -> Array:
        """(M, 7) for M row indices, given every arm's measured joints (N, J). NaN where nothing new is seen."""

    def restart(self, rows: Array) -> None: ...

    def close(self) -> None: ...


def upright(places: Array) -> Array:
    """(N, 4) x, y, z and yaw -> (N, 7) poses."""
    half = places[:, 3] / 2
    return np.column_stack([places[:, :3], 0 * half, 0 * half, np.sin(half), np.cos(half)])


def turned(quaternions: Array, yaw: Array) -> Array:
    """(M, 4) after a further (M,) radians about the root's z axis."""
    half = yaw[:, None] / 2
    return np.cos(half) * quaternions + np.sin(half) * quaternions[:, [1, 0, 3, 2]] * (-1, 1, 1, -1)


class Sight:
    def __init__(self, space: Space, count: int, expected: Array, watcher: Watcher | None) -> None:
        """`expected` (7,) stands in for an object that has not been seen yet."""
        self.watcher, self._expected = watcher, expected
        self.errors = np.zeros((1, 4))
        """(E, 4): x, y, z and yaw. One of them is added to each pose, where there is no real tracker to make them."""
        self.pose, self.unseen = np.tile(expected, (count, 1)), np.zeros(count)
        """(N, 7) as last heard, and (N,) the seconds since."""
        longest = space["pose.delay"].high if "pose.delay" in space.names else 0
        # Newest first, one a control step.
        self._past = np.zeros((math.ceil(longest / CONTROL_PERIOD) + 2, count, 7))
        self._error, self._dropped = np.zeros((2, count), int)

    def set_draws(self, draws: Draws, bearing: Array) -> None:
        """`bearing` (N,) is the bias's, in half turns."""
        self._delay, share = draws.get("pose.delay", 0.0) / CONTROL_PERIOD, draws.get("pose.dropout", 0.0)
        way = np.column_stack([np.cos(math.pi * bearing), np.sin(math.pi * bearing)])
        self._bias, self._dropping = draws.get("pose.bias", 0.0)[:, None] * way, share / (1 - share)
        if self.watcher:
            self.watcher.set_draws(draws)

    def update(self, engine: Engine, rows: Array, q: Array, pose: Array, fresh: bool, rng: np.random.Generator) -> None:
        """For M row indices, given the measured joints and poses of all. `fresh` begins their episodes."""
        if self.watcher:
            if fresh:
                self.watcher.restart(rows)
            new = self.watcher.look(engine, rows, q)
        else:
            changing = rows[fresh | (rng.random(len(rows)) < LINGERING)]
            self._error[changing] = rng.integers(len(self.errors), size=len(changing))
            error = self.errors[self._error[rows] % len(self.errors)]
            new = np.column_stack([pose[rows, :3] + error[:, :3], turned(pose[rows, 3:], error[:, 3])])
        new[:, :2] += self._bias[rows]
        self._past[1:, rows] = new if fresh else self._past[:-1, rows]
        self._past[0, rows] = new
        if fresh:
            self.pose[rows], self.unseen[rows], self._dropped[rows] = self._expected, 0, 0

        age, share = np.divmod(self._delay[rows], 1)
        newer, older = self._past[age.astype(int), rows], self._past[age.astype(int) + 1, rows]
        newer[:, :3] += share[:, None] * np.nan_to_num(older - newer)[:, :3]
        seen = np.isfinite(newer[:, 0]) & (self._dropped[rows] == 0)
        begins = rng.random(len(rows)) < self._dropping[rows] * 2 / (1 + LONGEST_DROPOUT)
        lengths = rng.integers(1, LONGEST_DROPOUT + 1, len(rows))
        self._dropped[rows] = np.where(self._dropped[rows] > 0, self._dropped[rows] - 1, begins * lengths)
        self.pose[rows[seen]] = newer[seen]
        self.unseen[rows] = np.where(seen, 0, self.unseen[rows] + CONTROL_PERIOD)
