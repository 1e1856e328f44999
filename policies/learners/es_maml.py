"""ES-MAML (Song et al., 2020): evolution strategies in both loops, so no gradient passes through the policy.

The policy is linear and has no noise on its actions. Each perturbation of its weights adapts by its own queries of
the context, and is scored on the episodes after that.
"""

import torch
from pydantic import PositiveFloat
from torch import Tensor

from curriculum.space import Array
from policies.gradient.adapter import GradientAdapter
from policies.gradient.network import Plastic
from policies.learners.evolving import Evolving, EvolvingSettings


class EsMamlSettings(EvolvingSettings):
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


class EsMaml(Evolving):
    settings: EsMamlSettings
    settings_class = EsMamlSettings
    latent = True

    def size(self) -> float:
        return self.settings.perturbation * self.settings.spread

    def population(self, seed: int, changes: Tensor, progress: float) -> Population:
        changes = changes.unflatten(1, (self.policy.plan.actions, -1))
        return Population(self.policy, seed, changes.repeat_interleave(self.settings.rollouts, 0))

    def ascend(self, ascent: Tensor) -> None:
        (weight, bias), ascent = self.weights(), ascent.unflatten(0, (self.policy.plan.actions, -1))
        weight.grad, bias.grad = -ascent[:, :-1].contiguous(), -ascent[:, -1].contiguous()
