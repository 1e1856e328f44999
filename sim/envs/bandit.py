"""The five-armed Bernoulli bandit of Duan et al. (2016). An episode is one pull."""

import numpy as np
from gymnasium.spaces import MultiDiscrete

from curriculum.meta_env import MetaEnv
from curriculum.space import Array, Parameter, Space

ARMS = 5


class Bandit(MetaEnv):
    """A pull succeeds when it pays."""

    SPACE = Space(tuple(Parameter(f"payout.{arm}", 0, 1, valid=(0, 1)) for arm in range(ARMS)))

    def __init__(self, space: Space, count: int) -> None:
        super().__init__(space, count, 1, MultiDiscrete([ARMS]))

    def _begin(self, rows: Array, seed: int | None) -> Array:
        return np.zeros((self.num_envs, 1), np.float32)

    def _advance(self, actions: Array) -> tuple[Array, Array, Array, Array]:
        chance = np.take_along_axis(self.draws.values, actions.astype(int), 1)[:, 0]
        paid = self.np_random.random(self.num_envs) < chance
        self.success[self.live] = paid[self.live]
        return np.zeros((self.num_envs, 1), np.float32), paid, self.live, np.zeros_like(paid)
