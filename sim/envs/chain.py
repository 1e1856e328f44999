"""A row of cells with a prize at one end: the task on which episodic control is proved."""

import numpy as np
from gymnasium.spaces import MultiDiscrete

from curriculum.meta_env import MetaEnv
from curriculum.space import Array, Draws, Parameter, Space

HALF = 5
"""Steps from the middle, where an episode starts, to either end."""


class Chain(MetaEnv):
    """An action is a step left or right. Both ends finish the episode, and the hidden one pays 1."""

    SPACE = Space((Parameter("end", -1, 1),))
    horizon, discount = 2 * HALF, 0.9

    def __init__(self, space: Space, count: int) -> None:
        super().__init__(space, count, 1, MultiDiscrete([2]))
        self._cell, self._step = np.zeros((2, count), int)

    def expert(self, observation: Array, draws: Draws) -> Array:
        return (draws.values >= 0).astype(np.float32)

    def _begin(self, rows: Array, seed: int | None) -> Array:
        self._cell[rows] = self._step[rows] = 0
        return self._cell[:, None].astype(np.float32)

    def _advance(self, actions: Array) -> tuple[Array, Array, Array, Array]:
        self._cell += np.where(actions[:, 0], 1, -1) * self.live
        self._step += self.live
        paid, ended = self._cell == np.copysign(HALF, self.draws["end"]), np.abs(self._cell) == HALF
        self.success[self.live] = paid[self.live]
        return self._cell[:, None].astype(np.float32), paid, ended, (self._step >= self.horizon) & ~ended
