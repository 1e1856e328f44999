"""One-shot imitation (Finn, Yu et al., 2017): adapt on one demonstration of a task, and be scored on another.

The inner loss is learned, so a demonstration needs no actions. Each of a pair serves once in either place.
"""

from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from curriculum.meta_env import MetaEnv
from curriculum.space import Array, Draws
from policies.imitation.adapter import ImitationAdapter
from policies.imitation.demos import demonstrate
from policies.imitation.network import Form, Imitator, Steps
from policies.learners.base import Iteration, Learner, Phase
from policies.learners.teacher import TaughtSettings, expert_answer, teacher_for
from policies.losses import imitation
from policies.memory import Width
from policies.trial import run_episode, unblown

UNTAUGHT = 0.1
"""The weight of the policy before it has adapted, so that it is fit to run with no demonstration."""


class MilSettings(TaughtSettings):
    expert: Literal["teacher", "task"] | None = None
    """By default a teacher, but the task's own where observations are images."""
    width: Width = 48
    steps: Annotated[int, Field(ge=1, le=10)] = 1
    with_actions: bool = False
    learning_rate: PositiveFloat = 5e-3
    epochs: PositiveInt = 1
    minibatches: PositiveInt = 4


class Mil(Learner):
    settings: MilSettings
    settings_class = MilSettings
    adapts, continuous = False, True

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, episodes, settings)
        s = self.settings
        self.teacher = teacher_for(env, s.expert or ("task" if env.image else "teacher"), s.teacher)
        observations, actions = env.signature
        sizes = {"observations": observations, "actions": actions, "image": env.image, "shown": env.shown_size}
        self.policy = Imitator(Form(**sizes, **s.model_dump(include={"width", "steps", "with_actions"})))
        self.optimiser = torch.optim.Adam(self.policy.parameters(), fused=True)

    def recipe(self) -> list[Phase]:
        share = self.settings.teacher_share if self.teacher else 0
        phases = [Phase("teacher", share, self.teacher.iterate)] if self.teacher else []
        return [*phases, Phase("imitation", 1 - share, self.iterate)]

    def adapter(self) -> ImitationAdapter:
        return ImitationAdapter(self.policy)

    def iterate(self, draws: Draws, seed: int, progress: float) -> Iteration:
        def expert(observation: Array, slots: Array) -> Array:
            return expert_answer(self.env, self.teacher, torch.from_numpy(observation), slots).numpy()

        self.env.set_draws(draws)
        s, rng = self.settings, np.random.default_rng(seed)
        (first, shown), (second, reshown) = (
            demonstrate(self.env, expert, int(each)) for each in rng.integers(2**62, size=2)
        )
        demos = Steps.watched(shown), Steps.watched(reshown)
        scored = [Steps.of(each.observation[:-1], each.action, each.deciding) for each in (second, first)]
        self.policy.notice(torch.from_numpy(first.observation[:-1][first.live]), demos[0])

        # Before it has learned from them, so that the curriculum hears a fair score.
        (adapter := self.adapter()).reset(self.env.num_envs, [shown])
        own = run_episode(self.env, adapter)
        # An expert is soon at its goal, and there a policy that ignores the demonstration does as well as any.
        answers, steps = np.zeros_like(own.action), own.observation[:-1]
        answers[own.deciding] = expert(steps[own.deciding], own.deciding.nonzero()[1])
        pairs = [*zip(demos, scored, strict=True), (demos[0], Steps.of(steps, answers, own.deciding))]
        self.anneal(progress)
        losses, sound = [], np.flatnonzero(unblown([first, second, own]))
        for _ in range(s.epochs):
            for pair in pairs:
                for rows in filter(len, np.array_split(rng.permutation(sound), s.minibatches)):
                    self.improve(loss := self.loss(*(each.take(torch.from_numpy(rows)) for each in pair)), self.policy)
                    losses.append(loss.item())
        return Iteration([own], {"loss": float(np.mean(losses))}, int(first.live.sum() + second.live.sum()))

    def loss(self, demo: Steps, other: Steps) -> Tensor:
        def cloning(weights: Tensor) -> Tensor:
            return (imitation(self.policy(weights, other.observation), other.action) * other.share).sum(1).mean()

        return cloning(self.policy.adapt([demo])) + UNTAUGHT * cloning(self.policy.start.expand(len(demo.share), -1))
