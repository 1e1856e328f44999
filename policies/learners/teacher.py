"""A policy that is trained with the true parameters in its observation, for others to imitate."""

import torch
from pydantic import Field
from torch import Tensor

from curriculum.errors import InputError
from curriculum.meta_env import MetaEnv
from curriculum.settings import Settings
from curriculum.space import Array
from policies.learners.overlay import Revealed
from policies.learners.ppo import DomainRandomization, PpoSettings


class TaughtSettings(Settings):
    teacher_share: float = Field(default=0.3, gt=0, lt=1)
    """Of the budget."""
    teacher: PpoSettings = PpoSettings()


class Teacher(DomainRandomization):
    def __init__(self, env: MetaEnv, settings: PpoSettings) -> None:
        if not env.hidden.shape[1]:
            raise InputError("This learner needs hidden parameters to tell its teacher. Set `ranges`, or use `rl2`.")
        super().__init__(Revealed(env), 1, settings.model_dump())

    @torch.no_grad()
    def answer(self, observation: Tensor, hidden: Tensor) -> Tensor:
        """Its network's output for observations (M, D) and true parameters (M, P)."""
        return self.actor.output(torch.cat([observation, hidden], -1))


def teacher_for(env: MetaEnv, expert: str, settings: PpoSettings) -> Teacher | None:
    """None where the expert is to be the task's own."""
    if expert == "task" and not env.has_expert:
        raise InputError("This task has no expert of its own. Give it one, or set learner.expert to `teacher`.")
    return Teacher(env, settings) if expert == "teacher" else None


def expert_answer(env: MetaEnv, teacher: Teacher | None, observation: Tensor, slots: Array) -> Tensor:
    """(M, A) for observations (M, D) in M of the environment's slots."""
    if teacher:
        return teacher.answer(observation, torch.from_numpy(env.hidden[slots]))
    return torch.as_tensor(env.own_expert(observation.numpy(), slots), dtype=torch.get_default_dtype())
