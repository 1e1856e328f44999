"""MAESN (Gupta et al., 2018): MAML with a context that is drawn once an episode, and whose distribution adapts."""

import math

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from curriculum.space import Array
from policies.gradient.adapter import GradientAdapter
from policies.gradient.inner import Batch
from policies.learners.maml import Maml, MamlSettings, Stage
from policies.networks import gaussian_log_prob


class MaesnSettings(MamlSettings):
    epochs: PositiveInt = 3
    jitter: PositiveFloat = 0.2
    """Of the noise on the actions in training, as a share of `spread`. The network learns from it."""
    kl_weight: NonNegativeFloat = 1e-3


class Maesn(Maml):
    settings: MaesnSettings
    settings_class = MaesnSettings
    latent = True

    def explorer(self, seed: int) -> GradientAdapter:
        return GradientAdapter(self.policy, seed, True, self.settings.jitter * self.settings.spread)

    def reference(self, batch: Batch, acted: Tensor, tasks: Array) -> Tensor:
        return acted + self._of_actions(batch)

    def log_prob(self, batch: Batch, adapted: Tensor, stage: int) -> Tensor:
        return super().log_prob(batch, adapted, stage) + self._of_actions(batch)

    def loss(self, stages: list[Stage], adapted: list[Tensor]) -> Tensor:
        mean, widening = torch.stack(adapted).unbind(2)
        divergence = from_prior(mean, self.policy.log_spread[:, None] + widening, self.settings.spread)
        return super().loss(stages, adapted) + self.settings.kl_weight * divergence.mean()

    def _of_actions(self, batch: Batch) -> Tensor:
        log_jitter = torch.tensor(math.log(self.settings.jitter * self.settings.spread))
        return gaussian_log_prob(self.policy(batch.observation, batch.context), log_jitter, batch.action)


def from_prior(mean: Tensor, log_spread: Tensor, prior: float) -> Tensor:
    """(...): the KL divergence of Gaussians (..., A) from one about zero."""
    return (math.log(prior) - log_spread + ((2 * log_spread).exp() + mean**2) / (2 * prior**2) - 0.5).sum(-1)
