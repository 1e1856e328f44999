"""A point on a plane that must find a hidden goal: the tasks on which most methods are proved."""

import math

import numpy as np
from gymnasium.spaces import Box

from curriculum.meta_env import MetaEnv
from curriculum.space import Array, Draws, Parameter, Space


class Navigation(MetaEnv):
    """That of Finn et al. (2017). The reward is minus the distance, and an episode ends on the goal."""

    SPACE = Space((Parameter("goal.x", -0.5, 0.5), Parameter("goal.y", -0.5, 0.5)))
    horizon = 100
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
        self._position = self._moved(self._position + self.STRIDE * np.clip(actions, -1, 1) * self.live[:, None])
        self._step += self.live
        distance = np.hypot(*(self._position - self._goal).T)
        arrived, out_of_time = distance < self.ARRIVED, self._step >= self.horizon
        over = self.live & (arrived | out_of_time)
        self.success[over], self.error[over] = distance[over] < self.NEAR, distance[over]
        return self._position.astype(np.float32), self._reward(distance, before), arrived, out_of_time & ~arrived

    def _moved(self, wanted: Array) -> Array:
        return wanted

    def _goals(self, draws: Draws) -> Array:
        return draws.values[:, :2]

    def _reward(self, distance: Array, before: Array) -> Array:
        return -distance


class Semicircle(Navigation):
    """The goal is on the upper half of the unit circle. A step earns 1 less its distance, but only when it is near."""

    SPACE = Space((Parameter("goal.angle", 0, math.pi, "rad"),))
    horizon = 30
    ARRIVED, NEAR = 0.0, 0.2
    discount = 0.95

    def _goals(self, draws: Draws) -> Array:
        return np.column_stack([np.cos(draws["goal.angle"]), np.sin(draws["goal.angle"])])

    def _reward(self, distance: Array, before: Array) -> Array:
        return (1 - distance) * (distance < self.NEAR)


class Corners(Navigation):
    """The goal is a corner of a square. A step earns its progress, but only in that quadrant, away from the start."""

    SPACE = Space((Parameter("corner.x", -1, 1), Parameter("corner.y", -1, 1)))
    horizon = 30
    ARRIVED, NEAR, QUIET = 0.0, 0.5, 0.5
    discount = 0.9

    def _goals(self, draws: Draws) -> Array:
        return np.copysign(2.0, draws.values)

    def _reward(self, distance: Array, before: Array) -> Array:
        counts = (self._position * self._goal > 0).all(1) & (np.hypot(*self._position.T) > self.QUIET)
        return (before - distance) * counts


class Heading(Semicircle):
    """A step earns its progress in a hidden direction, toward a goal that is out of reach."""

    SPACE = Space((Parameter("goal.angle", -math.pi, math.pi, "rad"),))
    horizon, discount = 10, 0.5
    NEAR = 9.3

    def _goals(self, draws: Draws) -> Array:
        return 10 * super()._goals(draws)

    def _reward(self, distance: Array, before: Array) -> Array:
        return before - distance


class Room(Navigation):
    """The goal is anywhere within walls, of which random steps from the middle reach little."""

    SPACE = Space((Parameter("goal.x", -1, 1), Parameter("goal.y", -1, 1)))
    horizon, discount = 20, 0.9
    ARRIVED, NEAR = 0.0, 0.25

    def _moved(self, wanted: Array) -> Array:
        return np.clip(wanted, -1, 1)


class Maze(Room):
    """A wall lies between the start and the goal. It has a gap at one end: the right, where `gap` is 0 or more."""

    SPACE = Space((Parameter("goal.x", -0.8, 0.8), Parameter("goal.y", 0.5, 0.8), Parameter("gap", 1, 1)))
    horizon, discount = 25, 0.95
    STRIDE, EDGE = 0.2, 0.3
    """The wall runs along y = 0, from one side of the room to this far past the middle."""

    def expert(self, observation: Array, draws: Draws) -> Array:
        side, goal = np.copysign(1, draws["gap"]), self._goals(draws)
        clear = observation[:, 0] * side > self.EDGE + 0.1
        gap = np.column_stack([side * (self.EDGE + 0.3), np.where(clear, 0.2, -0.1)])
        return np.clip((np.where(observation[:, 1:] > 0, goal, gap) - observation) / self.STRIDE, -1, 1)

    def _begin(self, rows: Array, seed: int | None) -> Array:
        super()._begin(rows, seed)
        self._position[rows] = self.np_random.uniform((-0.8, -0.8), (0.8, -0.3), (len(rows), 2))
        return self._position.astype(np.float32)

    def _moved(self, wanted: Array) -> Array:
        (x, y), side = self._position.T, np.copysign(1, self.draws["gap"])
        blocked = ((y > 0) != (wanted[:, 1] > 0)) & (np.minimum(x * side, wanted[:, 0] * side) < self.EDGE)
        return super()._moved(np.column_stack([wanted[:, 0], np.where(blocked, y, wanted[:, 1])]))
