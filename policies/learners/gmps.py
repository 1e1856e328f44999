"""Guided meta-policy search (Mendonca et al., 2019): MAML's inner loop, with imitation for its outer loss.

The expert sees the true parameters: it is a teacher that is trained first, or the task's own. It labels the states that
the adapted policies really visit, and is not needed afterward. Imitation has so little noise that each batch serves
for many outer steps.
"""

from dataclasses import replace
from typing import Any, Literal

from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from curriculum.meta_env import MetaEnv
from curriculum.space import Array
from policies.gradient.inner import Batch
from policies.learners.base import Phase
from policies.learners.maml import Maml, MamlSettings, Stage
from policies.learners.teacher import TaughtSettings, expert_answer, teacher_for
from policies.losses import imitation


class GmpsSettings(TaughtSettings, MamlSettings):
    learning_rate: PositiveFloat = 3e-3
    epochs: PositiveInt = 4
    expert: Literal["teacher", "task"] = "teacher"


class Gmps(Maml):
    settings: GmpsSettings
    settings_class = GmpsSettings
    likelihood_ratio = True

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, episodes, settings)
        self.teacher = teacher_for(env, self.settings.expert, self.settings.teacher)

    def recipe(self) -> list[Phase]:
        if self.teacher is None:
            return super().recipe()
        share = self.settings.teacher_share
        return [Phase("teacher", share, self.teacher.iterate), replace(super().recipe()[0], share=1 - share)]

    def reference(self, batch: Batch, acted: Tensor, tasks: Array) -> Tensor:
        return expert_answer(
            self.env, self.teacher, batch.observation, tasks[batch.task.numpy()] * self.settings.rollouts
        )

    def loss(self, stages: list[Stage], adapted: list[Tensor]) -> Tensor:
        losses = []
        for stage, each in zip(stages[1:], adapted[1:], strict=True):
            mean = self.policy(stage.batch.observation, each[:, 0].index_select(0, stage.batch.task))
            losses.append(imitation(mean, stage.reference).mean())
        return self.over_stages(losses)
