"""The HalfCheetah tasks of Finn et al. (2017), through EnvPool."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from curriculum.meta_env import MetaEnv
from curriculum.space import Array, Parameter, Space
from sim.envs.pools import make_pool

CONTROL_COST = 0.05


class CheetahDirection(MetaEnv):
    """A step earns the speed in the hidden direction, less the cost of its action."""

    SPACE = Space((Parameter("direction", -1, 1),))
    horizon, discount = 200, 0.97

    def __init__(self, space: Space, count: int) -> None:
        super().__init__(space, count, 17, Box(-1, 1, (6,)))
        self._pool = self._make(0)

    @property
    def hidden(self) -> Array:
        return np.copysign(1, self.draws.values).astype(np.float32)

    def _make(self, seed: int) -> Any:
        options = {"max_episode_steps": self.horizon, "ctrl_cost_weight": CONTROL_COST}
        return make_pool("HalfCheetah-v4", self.num_envs, seed=seed, **options)

    def _begin(self, rows: Array, seed: int | None) -> Array:
        # A pool takes a seed only when it is made. All episodes are as long, so all slots begin together.
        if seed is not None:
            self._pool = self._make(int(self.np_random.integers(2**30)))
        return self._pool.reset()[0].astype(np.float32)

    def _advance(self, actions: Array) -> tuple[Array, Array, Array, Array]:
        observation, _, terminated, truncated, info = self._pool.step(np.clip(actions, -1, 1).astype(float))
        return (
            observation.astype(np.float32),
            self._earned(info["x_velocity"]) + info["reward_ctrl"],
            terminated,
            truncated,
        )

    def _earned(self, velocity: Array) -> Array:
        return np.copysign(1, self.draws["direction"]) * velocity


class CheetahVelocity(CheetahDirection):
    """A step costs the distance of its speed from the hidden one."""

    SPACE = Space((Parameter("velocity", 0, 2, "m/s"),))
    hidden = MetaEnv.hidden

    def _earned(self, velocity: Array) -> Array:
        return -np.abs(velocity - self.draws["velocity"])
