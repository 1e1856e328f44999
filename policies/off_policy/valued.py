"""What the networks of PEARL and MQL share: an actor-critic that reads a context beside the observation."""

from typing import ClassVar

import torch
from torch import Tensor

from policies.memory import TINY
from policies.network_adapter import Network
from policies.off_policy.actor_critic import ActorCritic, Replayed, ValuedForm
from policies.off_policy.moves import Moves, Scales


class Valued(Network):
    form: ValuedForm
    form_class: ClassVar[type[ValuedForm]] = ValuedForm

    def __init__(self, form: ValuedForm, soft: bool) -> None:
        super().__init__(form)
        self.scales, self.brain = Scales(form), ActorCritic(form, soft)

    def features(self, observation: Tensor, context: Tensor) -> Tensor:
        return torch.cat([self.scales.seen(observation), context], -1)

    def replayed(self, rows: Tensor, context: Tensor, context_after: Tensor) -> Replayed:
        """Moves (..., W) with their contexts (..., Z), and with rewards on a scale at which values are near 1."""
        moves, rewards = Moves.of(rows, self.form.observations), self.scales.reward
        reward = moves.reward / ((rewards.variance + rewards.mean**2 + TINY) * self.form.span).sqrt()
        features, after = self.features(moves.observation, context), self.features(moves.after, context_after.detach())
        return Replayed(features, moves.action, reward, after, moves.ended)
