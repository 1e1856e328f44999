"""A recurrent student, taught by a teacher that sees the true parameters.

First PPO trains the teacher, which needs no memory. Then the student runs whole trials, and learns to
give the action that the teacher would have given in each state (DAgger). It can do so only by
working the parameters out from what it has seen. Unlike `rl2`, it never learns to act for information.
"""

from typing import Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from curriculum.errors import InputError
from curriculum.meta_env import MetaEnv
from curriculum.settings import parse
from curriculum.space import Array, Draws
from policies.learners.base import Iteration, Phase
from policies.learners.on_policy import Loss, OnPolicy, OnPolicySettings, Steps
from policies.learners.ppo import DomainRandomization, PpoSettings
from policies.sequences import Sequences
from policies.trial import Episode


class GuidedSettings(OnPolicySettings):
    learning_rate: PositiveFloat = 4e-3
    minibatches: PositiveInt = 8
    teacher_share: float = Field(default=0.3, gt=0, lt=1)
    """Of the budget."""
    teacher: PpoSettings = PpoSettings()


class Revealed(MetaEnv):
    """An environment with its true parameters at the end of each observation."""

    def __init__(self, env: MetaEnv) -> None:
        super().__init__(env.space, env.num_envs, env.signature[0] + len(env.space), env.single_action_space)
        self._env, self.exploration, self.discount = env, env.exploration, env.discount

    def set_draws(self, draws: Draws) -> None:
        super().set_draws(draws)
        self._env.set_draws(draws)

    def _begin(self, rows: Array, seed: int | None) -> Array:
        observation, self._inner = self._env.reset(
            seed=seed, options={"reset_mask": np.isin(range(self.num_envs), rows)}
        )
        return np.hstack([observation, self.hidden])

    def _advance(self, actions: Array) -> tuple[Array, Array, Array, Array]:
        observation, reward, terminated, truncated, self._inner = self._env.step(actions)
        return np.hstack([observation, self.hidden]), reward, terminated, truncated

    def _info(self) -> dict[str, Any]:
        return self._inner


class Guided(OnPolicy):
    settings: GuidedSettings

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        if not len(env.space):
            raise InputError("`guided` needs hidden parameters to tell its teacher. Set `ranges`, or use `rl2`.")
        super().__init__(env, episodes, parse(GuidedSettings, settings, "learner"), remembers=True)
        self.teacher = DomainRandomization(Revealed(env), 1, self.settings.teacher.model_dump())
        self.optimiser = self._adam(self.actor)

    def recipe(self) -> list[Phase]:
        share = self.settings.teacher_share
        return [Phase("teacher", share, self.teacher.iterate), Phase("student", 1 - share, self.iterate)]

    def iterate(self, draws: Draws, seed: int, progress: float) -> Iteration:
        # The student strays as far as its teacher did, which is where the teacher's answers can be trusted.
        self.actor.actions.load_state_dict(self.teacher.actor.actions.state_dict())
        return super().iterate(draws, seed, progress)

    def _loss(self, trial: list[Episode], steps: Sequences, used: Tensor, remaining: float) -> Loss:
        seen = steps.inputs[..., : self.actor.shape.observations]
        hidden = torch.from_numpy(self.env.hidden).expand(len(seen), -1, -1)
        answer = torch.zeros(*used.shape, self.actor.actions.code_size)
        with torch.no_grad():
            teacher = self.teacher.actor
            answer[used] = teacher.head(teacher.features(torch.cat([seen[used], hidden[used]], -1))[0])

        def loss(features: Tensor, at: Steps) -> tuple[Tensor, dict[str, Tensor]]:
            imitation = self.actor.actions.distance(self.actor.head(features), answer[at]).mean()
            return imitation, {"imitation": imitation}

        return loss
