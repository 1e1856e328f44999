"""ES-MAML (Song et al., 2020): evolution strategies in both loops, so no gradient passes through the policy.

The policy is linear and has no noise on its actions. Each perturbation of its weights adapts by its own queries of
the context, and is scored on the episodes after that. Its reverse meets the same task.
"""

from typing import Literal

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from curriculum.space import Array, Draws
from policies.gradient.adapter import GradientAdapter
from policies.gradient.network import Plastic
from policies.learners.base import Iteration, Phase
from policies.learners.by_gradient import ByGradient, InnerSettings
from policies.losses import evolution_gradient
from policies.trial import run_trial, unblown


class EsMamlSettings(InnerSettings):
    width: Literal[0] = 0
    perturbation: PositiveFloat = 0.2
    """Its spread on each weight, as a share of `spread`."""


class Population(GradientAdapter):
    def __init__(self, policy: Plastic, seed: int, changes: Tensor) -> None:
        """changes (N, A, inputs + 1) are to each slot's weights, with the bias last."""
        super().__init__(policy, seed, together=True)
        self._changes = changes

    def _mean(self, observation: Tensor, context: Tensor, rows: Array) -> Tensor:
        inputs = torch.nn.functional.pad(self.policy.inputs(observation, context), (0, 1), value=1)
        return super()._mean(observation, context, rows) + (self._changes[rows] * inputs[:, None]).sum(2)


class EsMaml(ByGradient):
    settings: EsMamlSettings
    settings_class = EsMamlSettings
    latent = True

    def recipe(self) -> list[Phase]:
        return [Phase("evolution", 1.0, self.iterate, 2 * self.settings.rollouts)]

    def iterate(self, draws: Draws, seed: int, progress: float) -> Iteration:
        s, policy, (weight, bias) = self.settings, self.policy, self.policy.head.parameters()
        pairs, size = self.env.num_envs // (2 * s.rollouts), s.perturbation * s.spread
        noise = torch.randn(pairs, len(bias), weight.shape[1] + 1, generator=torch.Generator().manual_seed(seed))
        changes = size * torch.stack([noise, -noise], 1).flatten(0, 1).repeat_interleave(s.rollouts, 0)
        self.env.set_draws(draws)
        trial = run_trial(self.env, Population(policy, seed, changes), policy.plan.steps + 1, seed)
        sound: Array = unblown(trial).reshape(pairs, -1).min(1)
        if not sound.any():
            return Iteration(trial, {})
        returns = trial[-1].reward.sum(0) + s.earlier * sum(episode.reward.sum(0) for episode in trial[1:-1])
        scores = returns.reshape(pairs, 2, -1).mean(2)
        ascent = evolution_gradient(noise[sound], torch.from_numpy(scores[sound]), size)
        weight.grad, bias.grad = -ascent[:, :-1].contiguous(), -ascent[:, -1].contiguous()
        self._anneal(progress)
        self.optimiser.step()
        seen = [episode.observation[:-1][episode.deciding & sound.repeat(2 * s.rollouts)] for episode in trial]
        policy.normaliser.update(torch.from_numpy(np.concatenate(seen)))
        return Iteration(trial, {"gradient": ascent.norm().item()})
