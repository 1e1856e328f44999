"""MAML (Finn et al., 2017), and ProMP (Rothfuss et al., 2019), which differs only in its two losses.

Each iteration adapts to a batch of tasks just as the robot will, with fresh episodes after every inner step. The
outer loss then takes those steps again with gradients on, and improves the episodes that followed each of them.
"""

from dataclasses import dataclass

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from curriculum.space import Array, Draws
from policies import ranks
from policies.gradient.adapter import GradientAdapter
from policies.gradient.inner import Batch, Rollouts, adapt
from policies.learners.base import Iteration, Phase
from policies.learners.by_gradient import ByGradient, InnerSettings
from policies.losses import clipped_surrogate
from policies.trial import run_trial, unblown


class MamlSettings(InnerSettings):
    first_order: bool = False
    epochs: PositiveInt = 1
    minibatches: PositiveInt = 2
    clip: PositiveFloat = 0.2


class PrompSettings(MamlSettings):
    epochs: PositiveInt = 3
    kl_penalty: NonNegativeFloat = 0.05


@dataclass(frozen=True)
class Stage:
    """The episodes between two inner steps."""

    batch: Batch
    acted: Tensor
    """(M,) log-probabilities of its exploration, as it was run."""
    reference: Tensor
    """(M, ...) what the outer loss compares with."""


class Maml(ByGradient):
    settings: MamlSettings
    settings_class = MamlSettings
    distributable = True
    likelihood_ratio = False

    def recipe(self) -> list[Phase]:
        return [Phase("meta", 1.0, self.iterate, self.settings.rollouts)]

    def iterate(self, draws: Draws, seed: int, progress: float) -> Iteration:
        s, policy, rng, adapter = self.settings, self.policy, np.random.default_rng(seed), self.explorer(seed)
        self.env.set_draws(draws)
        trial = run_trial(self.env, adapter, policy.plan.steps + 1, seed)
        tasks = np.flatnonzero(unblown(trial).reshape(-1, s.rollouts).all(1))
        # Every rank must take as many steps.
        if not (minibatches := min(s.minibatches, *ranks.gathered(len(tasks)))):
            return Iteration(trial, {})
        parts = [self.stages(adapter.rollouts, part) for part in np.array_split(tasks, minibatches)]
        self.anneal(progress)
        losses = []
        for index in np.concatenate([rng.permutation(len(parts)) for _ in range(s.epochs)]):
            loss = self.loss(parts[index], self.readapt(parts[index]))
            self.improve(loss, policy)
            losses.append(loss.item())
        policy.normaliser.update(torch.cat([stage.batch.observation for stages in parts for stage in stages]))
        return Iteration(trial, {"loss": float(np.mean(losses)), "spread": policy.log_spread[-1].exp().mean().item()})

    def explorer(self, seed: int) -> GradientAdapter:
        return GradientAdapter(self.policy, seed, together=True)

    @torch.no_grad()
    def stages(self, run: list[Rollouts], tasks: Array) -> list[Stage]:
        plan, stages = self.policy.plan, []
        slots = (tasks[:, None] * plan.rollouts + np.arange(plan.rollouts)).ravel()
        adapted = torch.zeros(len(tasks), 2, plan.actions)
        for number, rollouts in enumerate(run):
            batch = Batch.of(plan, Rollouts(*(array[:, slots] for array in rollouts)))
            acted = batch.log_prob(self.policy, adapted, number)
            stages.append(Stage(batch, acted, self.reference(batch, acted, tasks)))
            if number < plan.steps:
                adapted = adapt(self.policy, adapted, batch, number)
        return stages

    def readapt(self, stages: list[Stage]) -> list[Tensor]:
        """What the tasks have adapted at each stage, (tasks, 2, A), as a function of the weights."""
        adapted = [torch.zeros(int(stages[0].batch.task.max()) + 1, 2, self.policy.plan.actions)]
        for number, stage in enumerate(stages[:-1]):
            acted = stage.acted if self.likelihood_ratio else None
            adapted.append(adapt(self.policy, adapted[-1], stage.batch, number, acted, self.settings.first_order))
        return adapted

    def reference(self, batch: Batch, acted: Tensor, tasks: Array) -> Tensor:
        return acted

    def loss(self, stages: list[Stage], adapted: list[Tensor]) -> Tensor:
        losses = []
        for number, stage in list(enumerate(stages))[1:]:
            # Each task counts by what is at stake in it, as in its return.
            advantage = stage.batch.advantage * stage.batch.scale / stage.batch.scale.mean()
            log_prob = self.log_prob(stage.batch, adapted[number], number)
            losses.append(clipped_surrogate(log_prob, stage.reference, advantage, self.settings.clip))
        return self.over_stages(losses)

    def over_stages(self, losses: list[Tensor]) -> Tensor:
        weights = torch.tensor([self.settings.earlier] * (len(losses) - 1) + [1.0])
        return torch.stack(losses) @ weights / weights.sum()

    def log_prob(self, batch: Batch, adapted: Tensor, stage: int) -> Tensor:
        """(M,) of all that was drawn at each decision."""
        return batch.log_prob(self.policy, adapted, stage)


class Promp(Maml):
    settings: PrompSettings
    settings_class = PrompSettings
    likelihood_ratio = True

    def loss(self, stages: list[Stage], adapted: list[Tensor]) -> Tensor:
        # The inner steps' ratios hold only while the policies that explored stay near those that really did.
        shifts = [self.log_prob(stage.batch, adapted[k], k) - stage.acted for k, stage in enumerate(stages[:-1])]
        return super().loss(stages, adapted) + self.settings.kl_penalty * torch.cat(shifts).square().mean() / 2
