"""The outer loop of evolution strategies: each perturbation adapts by itself, and its reverse meets the same task."""

from abc import abstractmethod
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from curriculum.space import Array, Draws
from policies.gradient.adapter import GradientAdapter
from policies.learners.base import Iteration, Phase
from policies.learners.by_gradient import ByGradient, InnerSettings
from policies.losses import evolution_gradient
from policies.trial import run_trial, unblown


class EvolvingSettings(InnerSettings):
    width: Literal[0] = 0


class Evolving(ByGradient):
    def recipe(self) -> list[Phase]:
        return [Phase("evolution", 1.0, self.iterate, 2 * self.settings.rollouts)]

    @abstractmethod
    def size(self) -> float:
        """The spread of a perturbation on each weight."""

    @abstractmethod
    def population(self, seed: int, changes: Tensor, progress: float) -> GradientAdapter:
        """changes (G, weights) are one for each `rollouts` slots in a row, in the order of `ascend`."""

    @abstractmethod
    def ascend(self, ascent: Tensor) -> None:
        """Set the weights' gradients from the score's (weights,)."""

    def iterate(self, draws: Draws, seed: int, progress: float) -> Iteration:
        s, policy, size = self.settings, self.policy, self.size()
        pairs, weights = self.env.num_envs // (2 * s.rollouts), sum(each.numel() for each in self.weights())
        noise = torch.randn(pairs, weights, generator=torch.Generator().manual_seed(seed))
        population = self.population(seed, size * torch.stack([noise, -noise], 1).flatten(0, 1), progress)
        self.env.set_draws(draws)
        trial = run_trial(self.env, population, policy.plan.steps + 1, seed)
        sound: Array = unblown(trial).reshape(pairs, -1).min(1)
        if not sound.any():
            return Iteration(trial, {})
        returns = trial[-1].reward.sum(0) + s.earlier * sum(episode.reward.sum(0) for episode in trial[1:-1])
        scores = returns.reshape(pairs, 2, -1).mean(2)
        self.ascend(ascent := evolution_gradient(noise[sound], torch.from_numpy(scores[sound]), size))
        self.anneal(progress)
        self.optimiser.step()
        seen = [episode.observation[:-1][episode.deciding & sound.repeat(2 * s.rollouts)] for episode in trial]
        policy.normaliser.update(torch.from_numpy(np.concatenate(seen)))
        return Iteration(trial, {"gradient": ascent.norm().item()})
