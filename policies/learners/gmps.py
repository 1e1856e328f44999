"""Guided meta-policy search (Mendonca et al., 2019): MAML's inner loop, with imitation for its outer loss.

The expert is a teacher that sees the true parameters. It labels the states that the adapted policies really visit,
and is not needed afterward. Imitation has so little noise that each batch serves for many outer steps.
"""

from dataclasses import replace
from typing import Any

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from curriculum.meta_env import MetaEnv
from curriculum.space import Array
from policies.gradient.inner import Batch
from policies.learners.base import Phase
from policies.learners.maml import Maml, MamlSettings, Stage
from policies.learners.ppo import PpoSettings
from policies.learners.teacher import Teacher


class GmpsSettings(MamlSettings):
    learning_rate: PositiveFloat = 3e-3
    epochs: PositiveInt = 4
    teacher_share: float = Field(default=0.3, gt=0, lt=1)
    """Of the budget."""
    teacher: PpoSettings = PpoSettings()


class Gmps(Maml):
    settings: GmpsSettings
    settings_class = GmpsSettings
    likelihood_ratio = True

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, episodes, settings)
        self.teacher = Teacher(env, self.settings.teacher)

    def recipe(self) -> list[Phase]:
        share = self.settings.teacher_share
        return [Phase("teacher", share, self.teacher.iterate), replace(super().recipe()[0], share=1 - share)]

    def reference(self, batch: Batch, acted: Tensor, tasks: Array) -> Tensor:
        hidden = torch.from_numpy(self.env.hidden[tasks * self.settings.rollouts])
        return self.teacher.answer(batch.observation, hidden[batch.task])

    def loss(self, stages: list[Stage], adapted: list[Tensor]) -> Tensor:
        losses = []
        for stage, each in zip(stages[1:], adapted[1:], strict=True):
            mean = self.policy(stage.batch.observation, each[:, 0].index_select(0, stage.batch.task))
            losses.append(self.teacher.actor.actions.distance(mean, stage.reference).mean())
        return self.over_stages(losses)
