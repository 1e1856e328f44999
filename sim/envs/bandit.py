"""The bandits on which the learners with memory are proved."""

import numpy as np
from gymnasium.spaces import MultiDiscrete

from curriculum.meta_env import MetaEnv
from curriculum.space import Array, Parameter, Space

ARMS = 5


class Bandit(MetaEnv):
    """The five arms of Duan et al. (2016). An episode is one pull, and succeeds when it pays."""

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


class Informative(MetaEnv):
    """That of Wang et al. (2016), as one episode of five pulls. One of ten arms pays 5, and the others 1.

    An eleventh pays a tenth of the good arm's number. The observation is the last payout, one-hot.
    """

    SPACE = Space((Parameter("target", 0, 10, valid=(0, 10)),))
    PAYOUTS = np.array([*np.arange(1, 11) / 10, 5])
    horizon, discount = 5, 1.0

    def __init__(self, space: Space, count: int) -> None:
        super().__init__(space, count, len(self.PAYOUTS), MultiDiscrete([11]))
        self._pulls, self._seen = np.zeros(count, int), np.zeros((count, len(self.PAYOUTS)), np.float32)

    def _begin(self, rows: Array, seed: int | None) -> Array:
        self._pulls[rows] = self._seen[rows] = 0
        return self._seen.copy()

    def _advance(self, actions: Array) -> tuple[Array, Array, Array, Array]:
        arm, target = actions[:, 0], np.minimum(self.draws["target"], 9).astype(int)
        payout = np.select([arm == target, arm == 10], [10, target], 9)
        self._seen[self.live], self.success[self.live] = np.eye(11)[payout[self.live]], (arm == target)[self.live]
        self._pulls += self.live
        return self._seen.copy(), self.PAYOUTS[payout], self._pulls >= self.horizon, np.zeros(len(arm), bool)
