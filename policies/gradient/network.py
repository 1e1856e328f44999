"""A policy of which only a few numbers adapt: its context."""

import math
from typing import Annotated, ClassVar

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn

from curriculum.settings import Settings, Share
from policies.memory import Width
from policies.networks import Normaliser, mlp


class Plan(Settings):
    """All that is needed to rebuild a `Plastic` around stored weights, and to adapt it."""

    observations: Annotated[int, Field(ge=1, le=1_000_000)]
    actions: Width
    width: Annotated[int, Field(ge=0, le=4096)]
    """0 for a linear policy."""
    steps: Annotated[int, Field(ge=1, le=100)]
    """Inner steps in a round."""
    rollouts: Annotated[int, Field(ge=2, le=1000)]
    """Episodes for each."""
    latent: bool
    """Explore by a draw of the context for each episode, and not by noise on the actions."""
    mirrored: bool
    """Explore by one spread up or down on each number, drawn once an episode and reversed in the next."""
    inner_rate: NonNegativeFloat
    """A factor on every inner step."""
    discount: Share
    noise_floor: NonNegativeFloat
    """Differences in return that are this small count for little."""


class Plastic(nn.Module):
    """The context, one number for each action, is added to the action and is also an input.

    What adapts is (2, A) a task, from zero: the context, and for a latent one the change in its spread's logarithm.
    """

    plan_class: ClassVar[type[Plan]] = Plan

    def __init__(self, plan: Plan, spread: float = 1.0, shrink: float = 1.0) -> None:
        super().__init__()
        self.plan, inputs = plan, plan.observations + plan.actions
        self.normaliser = Normaliser(plan.observations)
        self.head: nn.Module = (
            mlp(inputs, plan.width, plan.actions, 0.01) if plan.width else nn.Linear(inputs, plan.actions)
        )
        if not plan.width:
            nn.utils.vector_to_parameters(torch.zeros((inputs + 1) * plan.actions), self.head.parameters())
        schedule = math.log(spread) + math.log(shrink) * torch.arange(plan.steps + 1.0)
        self.log_spread = nn.Parameter(schedule[:, None].repeat(1, plan.actions))
        """(steps + 1, A): of the exploration, before each inner step and after the last."""
        self.log_rate = nn.Parameter(torch.zeros(plan.steps, 2, plan.actions))
        """(steps, 2, A): each inner step's learned size."""

    def inputs(self, observation: Tensor, context: Tensor) -> Tensor:
        return torch.cat([self.normaliser.clipped(observation), context], -1)

    def forward(self, observation: Tensor, context: Tensor) -> Tensor:
        """(M, D) and (M, A) -> the mean action (M, A)."""
        return context + self.head(self.inputs(observation, context))

    def rate(self, stage: int, adapted: Tensor) -> Tensor:
        """(tasks, 2, A). As for a natural gradient, so that a step is about as long as the exploration was wide."""
        variance = (2 * (self.log_spread[stage] + adapted[:, 1])).exp()
        return self.plan.inner_rate * self.log_rate[stage].exp() * torch.stack([variance, 0.5 + 0 * variance], 1)
