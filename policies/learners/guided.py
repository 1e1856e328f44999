"""A recurrent student, taught by a teacher that sees the true parameters.

First PPO trains the teacher, which needs no memory. Then the student runs whole trials, and learns to
give the action that the teacher would have given in each state (DAgger). It can do so only by
working the parameters out from what it has seen. Unlike `rl2`, it never learns to act for information.
"""

from typing import Any

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from curriculum.meta_env import MetaEnv
from curriculum.space import Draws
from policies.learners.base import Iteration, Phase
from policies.learners.on_policy import Loss, OnPolicy, OnPolicySettings, Steps
from policies.learners.teacher import TaughtSettings, Teacher
from policies.sequences import Sequences
from policies.trial import Episode


class GuidedSettings(TaughtSettings, OnPolicySettings):
    learning_rate: PositiveFloat = 4e-3
    minibatches: PositiveInt = 8


class Guided(OnPolicy):
    settings: GuidedSettings
    settings_class = GuidedSettings

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, episodes, settings)
        self.teacher = Teacher(env, self.settings.teacher)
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
        answer[used] = self.teacher.answer(seen[used], hidden[used])

        def loss(features: Tensor, at: Steps) -> tuple[Tensor, dict[str, Tensor]]:
            imitation = self.actor.actions.distance(self.actor.head(features), answer[at]).mean()
            return imitation, {"imitation": imitation}

        return loss
