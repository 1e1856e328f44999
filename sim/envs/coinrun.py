"""Procgen's CoinRun on its easy levels, through EnvPool. A trial is on one level."""

from typing import Any

import numpy as np
from gymnasium.spaces import MultiDiscrete

from curriculum.meta_env import MetaEnv
from curriculum.space import Array, Draws, Parameter, Space
from sim.envs.pools import make_pool

TRAINING_LEVELS = 200
SIDE = 64


class CoinRun(MetaEnv):
    """An episode succeeds when it reaches the coin."""

    SPACE = Space((Parameter("level", 0, TRAINING_LEVELS - 1, valid=(0, 2**31 - 2)),))
    HELD_OUT = Space((Parameter("level", 10**6, 2 * 10**6, valid=(0, 2**31 - 2)),))
    image, horizon = (SIDE, SIDE, 3), 1000

    def __init__(self, space: Space, count: int) -> None:
        super().__init__(space, count, 3 * SIDE**2, MultiDiscrete([15]))
        self._seen = np.zeros((count, 3 * SIDE**2), np.float32)
        self.set_draws(self.draws)

    @property
    def hidden(self) -> Array:
        """A level's number says nothing about it."""
        return np.zeros((self.num_envs, 0), np.float32)

    def set_draws(self, draws: Draws) -> None:
        super().set_draws(draws)
        # A pool cannot give each of its environments a level, so each slot has its own.
        options: dict[str, Any] = {"num_levels": 1, "channel_first": False}
        self._pools = [make_pool("CoinrunEasy-v0", 1, start_level=round(each), **options) for each in draws["level"]]

    def _begin(self, rows: Array, seed: int | None) -> Array:
        for row in rows:
            self._seen[row] = self._pools[row].reset()[0].ravel()
        return self._seen / 255

    def _advance(self, actions: Array) -> tuple[Array, Array, Array, Array]:
        reward, (terminated, truncated) = np.zeros(self.num_envs), np.zeros((2, self.num_envs), bool)
        for row in (rows := np.flatnonzero(self.live)):
            self._pools[row].send(actions[row].astype(np.int32))
        for row in rows:
            image, *outcome, _ = self._pools[row].recv()
            self._seen[row], (reward[row], terminated[row], truncated[row]) = image.ravel(), np.ravel(outcome)
        self.success[rows] = reward[rows] > 0
        return self._seen / 255, reward, terminated, truncated
