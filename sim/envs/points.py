"""A point on a plane that must find a hidden goal: the tasks on which gradient-based methods are proved."""

import math
from typing import ClassVar

import numpy as np
from gymnasium.spaces import Box

from curriculum.meta_env import MetaEnv
from curriculum.space import Array, Draws, Parameter, Space


class Navigation(MetaEnv):
    """That of Finn et al. (2017). The reward is minus the distance, and an episode ends on the goal."""

    SPACE = Space((Parameter("goal.x", -0.5, 0.5), Parameter("goal.y", -0.5, 0.5)))
    HORIZON: ClassVar = 100
    STRIDE = 0.1
    """The longest step along each axis."""
    ARRIVED, NEAR = 0.01, 0.05
    """The distances that end an episode, and that count as a success at its end."""
    discount = 0.8

    def __init__(self, space: Space, count: int) -> None:
        super().__init__(space, count, 2, Box(-1, 1, (2,)))
        self._position, self._step = np.zeros((count, 2)), np.zeros(count, int)

    def expert(self, observation: Array, draws: Draws) -> Array:
        return np.clip((self._goals(draws) - observation) / self.STRIDE, -1, 1)

    def _begin(self, rows: Array, seed: int | None) -> Array:
        self._position[rows], self._step[rows], self._goal = 0, 0, self._goals(self.draws)
        return self._position.astype(np.float32)

    def _advance(self, actions: Array) -> tuple[Array, Array, Array, Array]:
        before = np.hypot(*(self._position - self._goal).T)
        self._position += self.STRIDE * np.clip(actions, -1, 1) * self.live[:, None]
        self._step += self.live
        distance = np.hypot(*(self._position - self._goal).T)
        arrived, out_of_time = distance < self.ARRIVED, self._step >= self.HORIZON
        over = self.live & (arrived | out_of_time)
        self.success[over], self.error[over] = distance[over] < self.NEAR, distance[over]
        return self._position.astype(np.float32), self._reward(distance, before), arrived, out_of_time & ~arrived

    def _goals(self, draws: Draws) -> Array:
        return draws.values

    def _reward(self, distance: Array, before: Array) -> Array:
        return -distance


class Semicircle(Navigation):
    """The goal is on the upper half of the unit circle. A step earns 1 less its distance, but only when it is near."""

    SPACE = Space((Parameter("goal.angle", 0, math.pi, "rad"),))
    HORIZON: ClassVar = 30
    ARRIVED, NEAR = 0.0, 0.2
    discount = 0.95

    def _goals(self, draws: Draws) -> Array:
        return np.column_stack([np.cos(draws["goal.angle"]), np.sin(draws["goal.angle"])])

    def _reward(self, distance: Array, before: Array) -> Array:
        return (1 - distance) * (distance < self.NEAR)


class Corners(Navigation):
    """The goal is a corner of a square. A step earns its progress, but only in that quadrant, away from the start."""

    SPACE = Space((Parameter("corner.x", -1, 1), Parameter("corner.y", -1, 1)))
    HORIZON: ClassVar = 30
    ARRIVED, NEAR, QUIET = 0.0, 0.5, 0.5
    discount = 0.9

    def _goals(self, draws: Draws) -> Array:
        return np.copysign(2.0, draws.values)

    def _reward(self, distance: Array, before: Array) -> Array:
        counts = (self._position * self._goal > 0).all(1) & (np.hypot(*self._position.T) > self.QUIET)
        return (before - distance) * counts
