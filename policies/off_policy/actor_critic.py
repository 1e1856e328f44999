"""The off-policy actor-critic: SAC's or TD3's, for G copies at once."""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from curriculum.settings import Share
from policies.memory import Width
from policies.network_adapter import Form
from policies.networks import gaussian_log_prob

FOLLOWING = 0.02
"""The share of the way that the target critic moves to the critic at each update."""


class ValuedForm(Form):
    width: Width
    context: Width
    horizon: PositiveInt
    discount: Share
    spread: float
    """The task's first standard deviation of actions."""
    dither: NonNegativeFloat
    span: float
    """About how many decisions' rewards a value sums."""


class Replayed(NamedTuple):
    """M moves for each of G copies, each (G, M, ...). Features are the normalised observation and the context."""

    features: Tensor
    action: Tensor
    reward: Tensor
    after: Tensor
    ended: Tensor


class Stack(nn.Module):
    """G perceptrons with two hidden layers, run as one: (G, M, inputs) -> (G, M, outputs)."""

    def __init__(self, copies: int, inputs: int, width: int, outputs: int, last_gain: float) -> None:
        super().__init__()
        self.names = []
        for number, (before, after) in enumerate(pairwise((inputs, width, width, outputs))):
            weight = torch.randn(copies, before, after) * (last_gain if number == 2 else 1) / math.sqrt(before)
            self.register_parameter(f"weight{number}", nn.Parameter(weight))
            self.register_parameter(f"bias{number}", nn.Parameter(torch.zeros(copies, 1, after)))
            self.names.append((f"weight{number}", f"bias{number}"))

    def forward(self, x: Tensor, fixed: bool = False) -> Tensor:
        """With `fixed`, gradients reach only the input."""
        for number, names in enumerate(self.names):
            weight, bias = (getattr(self, name).detach() if fixed else getattr(self, name) for name in names)
            x = torch.baddbmm(bias, x.relu_() if number else x, weight)
        return x


class ActorCritic(nn.Module):
    """A `soft` actor has a spread of its own, and is paid for its entropy. The other's target is smoothed by noise."""

    def __init__(self, form: ValuedForm, soft: bool, copies: int = 1) -> None:
        super().__init__()
        self.form, self.soft, inputs = form, soft, form.observations + form.context
        self.actor = Stack(copies, inputs, form.width, form.actions * (1 + soft), 0.01)
        self.critic, self.target = (Stack(2 * copies, inputs + form.actions, form.width, 1, 0.1) for _ in range(2))
        self.target.requires_grad_(False).load_state_dict(self.critic.state_dict())

    def best(self, features: Tensor) -> Tensor:
        return self.actor(features)[..., : self.form.actions].tanh()

    def act(self, features: Tensor, noise: torch.Generator) -> Tensor:
        """As it is deployed."""
        action = self.best(features)
        return (action + self.form.dither * self.form.spread * torch.randn(action.shape, generator=noise)).clamp(-1, 1)

    def sample(self, features: Tensor, noise: torch.Generator) -> tuple[Tensor, Tensor | float]:
        """An action (G, M, A), and its log-probability (G, M, 1)."""
        output = self.actor(features)
        drawn = torch.randn(*output.shape[:-1], self.form.actions, generator=noise)
        if not self.soft:
            return (output.tanh() + 0.2 * self.form.spread * drawn.clamp(-2.5, 2.5)).clamp(-1, 1), 0.0
        mean, change = output.chunk(2, -1)
        log_std = (math.log(self.form.spread) + change).clamp(-6, 1)
        action = (raw := mean + log_std.exp() * drawn).tanh()
        log_prob = gaussian_log_prob(mean, log_std, raw) - (1 + 1e-6 - action**2).log().sum(-1)
        return action, log_prob[..., None]

    def critic_loss(self, batch: Replayed, entropy: float, noise: torch.Generator) -> Tensor:
        """(G, M, 1)."""
        with torch.no_grad():
            wanted = batch.reward
            if not batch.ended.all():
                action, log_prob = self.sample(batch.after, noise)
                ahead = self._values(self.target, batch.after, action).amin(0) - entropy * log_prob
                wanted = wanted + self.form.discount * (1 - batch.ended) * ahead
        return (self._values(self.critic, batch.features, batch.action) - wanted).square().mean(0)

    def actor_loss(self, batch: Replayed, entropy: float, noise: torch.Generator) -> Tensor:
        """(G, M, 1). Only the actor learns from it."""
        features = batch.features.detach()
        if self.soft:
            action, log_prob = self.sample(features, noise)
            cost = entropy * log_prob
        else:
            # Far into the tanh there is no gradient, and a new task could never turn the action round.
            action, cost = (raw := self.actor(features)).tanh(), (raw.abs() - 2).relu().square().sum(-1, keepdim=True)
        return cost - self._values(self.critic, features, action, fixed=True).amin(0)

    @torch.no_grad()
    def follow(self) -> None:
        for target, weight in zip(self.target.parameters(), self.critic.parameters(), strict=True):
            target.lerp_(weight, FOLLOWING)

    def _values(self, critic: Stack, features: Tensor, action: Tensor, fixed: bool = False) -> Tensor:
        """(2, G, M, 1): each twin's."""
        inputs = torch.cat([features, action / self.form.spread], -1)
        return critic(torch.cat([inputs, inputs]), fixed).unflatten(0, (2, -1))
