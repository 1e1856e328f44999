"""Environments that a learner lays over its task, to add to its observations or replace its reward."""

from collections.abc import Callable
from typing import Any

import numpy as np

from curriculum.meta_env import MetaEnv
from curriculum.space import Array, Draws

Reward = Callable[[Array], Array]
"""From what an onlooker sees after a step (N, S), to its reward (N,)."""


class Overlay(MetaEnv):
    def __init__(self, env: MetaEnv, added: int = 0) -> None:
        super().__init__(env.space, env.num_envs, env.signature[0] + added, env.single_action_space)
        self._env, self.exploration, self.discount, self.horizon = env, env.exploration, env.discount, env.horizon
        self.image, self.shown_size = env.image, env.shown_size or env.signature[0]
        self.added = np.zeros((env.num_envs, added), np.float32)
        """(N, added): the end of each slot's observations."""
        self.reward: Reward | None = None
        """In place of the task's, which is then never passed on."""
        self.watched: list[Array] = []
        """With a `reward`: what was shown (N, S) at each moment of the latest episode."""

    @property
    def unwrapped(self) -> Any:
        return self._env

    @property
    def hidden(self) -> Array:
        return self._env.hidden

    def set_draws(self, draws: Draws) -> None:
        super().set_draws(draws)
        self._env.set_draws(draws)

    def _begin(self, rows: Array, seed: int | None) -> Array:
        mask = np.isin(range(self.num_envs), rows)
        observation, self._inner = self._env.reset(seed=seed, options={"reset_mask": mask})
        self.watched = [self._env.shown(observation)] if self.reward else []
        return np.hstack([observation, self.added])

    def _advance(self, actions: Array) -> tuple[Array, Array, Array, Array]:
        observation, reward, terminated, truncated, self._inner = self._env.step(actions)
        if self.reward:
            self.watched.append(self._env.shown(observation))
            reward = self.reward(self.watched[-1])
        return np.hstack([observation, self.added]), reward, terminated, truncated

    def _info(self) -> dict[str, Any]:
        return self._inner


class Revealed(Overlay):
    """With the true parameters at the end of each observation."""

    def __init__(self, env: MetaEnv) -> None:
        super().__init__(env, env.hidden.shape[1])

    def _begin(self, rows: Array, seed: int | None) -> Array:
        self.added = self.hidden
        return super()._begin(rows, seed)
