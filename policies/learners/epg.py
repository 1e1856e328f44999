"""Evolved policy gradients (Houthooft et al., 2018): evolution strategies search for a loss that teaches well.

Each perturbation of the loss trains a fresh policy, and is scored by it. A plain policy gradient helps at first.
"""

from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from policies.gradient.evolved import Channels, Evolved, EvolvedAdapter
from policies.learners.evolving import Evolving, EvolvingSettings


class EpgSettings(EvolvingSettings):
    channels: Channels = 4
    perturbation: PositiveFloat = 0.3
    learning_rate: PositiveFloat = 0.1
    helper_share: float = Field(default=0.3, gt=0, le=1)
    """Of the budget, over which the helper fades to nothing."""


class Epg(Evolving):
    settings: EpgSettings
    settings_class = EpgSettings
    policy: Evolved
    adapter_class = EvolvedAdapter

    def weights(self) -> list[nn.Parameter]:
        return [self.policy.genes]

    def size(self) -> float:
        return self.settings.perturbation

    def population(self, seed: int, changes: Tensor, progress: float) -> EvolvedAdapter:
        adapter = EvolvedAdapter(self.policy, seed, together=True)
        adapter.genes = self.policy.genes.detach() + changes
        adapter.helper = max(1 - progress / self.settings.helper_share, 0)
        return adapter

    def ascend(self, ascent: Tensor) -> None:
        self.policy.genes.grad = -ascent
