"""Guided meta-policy search (Mendonca et al., 2019): MAML's inner loop, with imitation for its outer loss.

The expert sees the true parameters: it is a teacher that is trained first, or the task's own. It labels the states that
the adapted policies really visit, and is not needed afterward. Imitation has so little noise that each batch serves
for many outer steps.
"""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from curriculum.errors import InputError
from curriculum.meta_env import MetaEnv
from curriculum.space import Array
from policies.gradient.inner import Batch
from policies.learners.base import Phase
from policies.learners.maml import Maml, MamlSettings, Stage
from policies.learners.teacher import TaughtSettings, Teacher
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
        self.teacher = Teacher(env, self.settings.teacher) if self.settings.expert == "teacher" else None
        if self.teacher is None and env.expert(np.zeros((env.num_envs, env.signature[0])), env.draws) is None:
            raise InputError("This task has no expert of its own. Give it one, or set learner.expert to `teacher`.")

    def recipe(self) -> list[Phase]:
        if self.teacher is None:
            return super().recipe()
        share = self.settings.teacher_share
        return [Phase("teacher", share, self.teacher.iterate), replace(super().recipe()[0], share=1 - share)]

    def reference(self, batch: Batch, acted: Tensor, tasks: Array) -> Tensor:
        slots = tasks[batch.task.numpy()] * self.settings.rollouts
        if self.teacher is None:
            answer = self.env.expert(batch.observation.numpy(), self.env.draws.take(slots))
            return torch.as_tensor(answer, dtype=torch.get_default_dtype())
        return self.teacher.answer(batch.observation, torch.from_numpy(self.env.hidden[slots]))

    def loss(self, stages: list[Stage], adapted: list[Tensor]) -> Tensor:
        losses = []
        for stage, each in zip(stages[1:], adapted[1:], strict=True):
            mean = self.policy(stage.batch.observation, each[:, 0].index_select(0, stage.batch.task))
            losses.append(imitation(mean, stage.reference).mean())
        return self.over_stages(losses)
