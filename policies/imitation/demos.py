"""Demonstrations: an expert's episode as an onlooker sees it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from curriculum.meta_env import MetaEnv
from curriculum.space import Array
from policies.keeping import Wrapped
from policies.trial import Adapter, Episode, run_episode

Expert = Callable[[Array, Array], Array]
"""Good actions (M, A), for observations (M, D) in M slots."""


class _Demonstrator:
    def __init__(self, env: MetaEnv, expert: Expert, rng: np.random.Generator, slip: float) -> None:
        self._env, self._expert, self.shown, self.answers = env, expert, list[Array](), list[Array]()
        # People and other policies miss too, each in a way of their own.
        spread = slip * env.exploration
        self._slip = spread * rng.random((env.num_envs, 1)) * rng.standard_normal(env.action_space.shape)

    def act(self, observation: Array, reward: Array, live: Array, deciding: Array) -> Array:
        answer = self.answers[-1].copy() if self.answers else np.zeros(self._slip.shape, np.float32)
        if deciding.any():
            answer[deciding] = self._expert(observation[deciding], np.flatnonzero(deciding))
        self.shown.append(self._env.shown(observation))
        self.answers.append(answer)
        return answer + self._slip


def demonstrate(env: MetaEnv, expert: Expert, seed: int, slip: float = 1.0) -> tuple[Episode, Episode]:
    """One episode on the environment's draws, with the actions that the expert meant: as run, and as it is shown."""
    demonstrator = _Demonstrator(env, expert, np.random.default_rng(seed), slip)
    episode = replace(run_episode(env, demonstrator, seed), action=np.array(demonstrator.answers))
    return episode, replace(episode, observation=np.array([*demonstrator.shown, demonstrator.shown[-1]]))


def recorded(shown: Array, actions: int) -> Episode:
    """The demonstration that a recording's steps (T, S) make. What was done, and how it went, are unknown."""
    steps, unknown = np.ones((len(shown), 1), bool), np.full(1, np.nan)
    observation, action = np.vstack([shown, shown[-1:]])[:, None], np.full((len(shown), 1, actions), np.nan)
    return Episode(observation, action, 0.0 * steps, steps, steps, steps[0], unknown, unknown, ~steps[0], [])


class Shown(Wrapped):
    """Begins every trial with demonstrations."""

    def __init__(self, inner: Adapter, demos: Callable[[], Sequence[Episode]]) -> None:
        super().__init__(inner)
        self._demos = demos

    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None:
        super().reset(count, demos or self._demos())
