"""An evolved loss and its adapter, which trains a fresh linear policy on it in every trial."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from curriculum.space import Array
from policies.gradient.adapter import GradientAdapter
from policies.gradient.inner import Batch, Rollouts, descend
from policies.gradient.network import Plan, Plastic
from policies.networks import gaussian_log_prob
from policies.trial import Episode

Channels = Annotated[int, Field(ge=1, le=64)]
REACH = 1
"""Decisions on either side that the convolution sees."""


class LossPlan(Plan):
    channels: Channels


class Evolved(Plastic):
    """Its own weights stay at zero, where each fresh policy starts. All that is learned is `genes`."""

    plan: LossPlan
    plan_class = LossPlan

    def __init__(self, plan: LossPlan, spread: float = 1.0, shrink: float = 1.0) -> None:
        super().__init__(plan, spread, shrink)
        inputs, outputs = plan.observations + 2 * plan.actions + 2, 1 + plan.actions
        self._shapes = ((2 * REACH + 1) * inputs, plan.channels), (inputs + 2 * plan.channels, outputs)
        first, last = (torch.randn(shape).flatten() for shape in self._shapes)
        self.genes = nn.Parameter(torch.cat([first, 0.1 * last]))

    def linear_inputs(self, observation: Tensor) -> Tensor:
        """Scaled so that a step on the weights moves an action no more than one on the bias does."""
        seen = self.normaliser.clipped(observation) / (2 * observation.shape[-1] ** 0.5)
        return nn.functional.pad(seen, (0, 1), value=1)

    def loss(self, genes: Tensor, heard: Tensor, real: Tensor, terms: Tensor) -> Tensor:
        """(G, T) for each of G learners' decisions in order, of which `real` (G, T) count.

        A convolution over what was `heard` (G, T, I), and its mean over time, weigh the policy's `terms` (G, T, 1 + A).
        """
        parts = genes.split([math.prod(shape) for shape in self._shapes], 1)
        first, last = (p.unflatten(1, shape) / shape[0] ** 0.5 for p, shape in zip(parts, self._shapes, strict=True))
        windows = nn.functional.pad(heard, (0, 0, REACH, REACH)).unfold(1, 2 * REACH + 1, 1).flatten(2)
        local = (windows @ first).tanh() * real[..., None]
        whole = (local.sum(1, keepdim=True) / real.sum(1)[:, None, None]).expand_as(local)
        return (torch.cat([heard, local, whole], 2) @ last * terms).sum(2) * real


class EvolvedAdapter(GradientAdapter):
    kind = "evolved"
    policy: Evolved
    policy_class = Evolved
    genes: Tensor | None = None
    """(G, genes): in training, each learner's own."""
    helper = 0.0
    """In training, the share of the loss that is a plain policy gradient."""

    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None:
        super().reset(count, demos)
        self._weights = np.zeros((count, self.policy.plan.observations + 1, self.policy.plan.actions), np.float32)

    def state(self) -> dict[str, Array]:
        return super().state() | {"weights": self._weights.copy()}

    def load_state(self, state: dict[str, Array]) -> None:
        super().load_state(state)
        self._weights[:] = state["weights"]

    def _mean(self, observation: Tensor, context: Tensor, rows: Array) -> Tensor:
        return (self.policy.linear_inputs(observation)[:, None] @ torch.from_numpy(self._weights[rows]))[:, 0]

    def _descend(self, rollouts: Rollouts, stage: int, rows: Array, each: int) -> None:
        policy, plan, batch = self.policy, self.policy.plan, Batch.of(self.policy.plan, rollouts)
        time, slot = np.nonzero(rollouts.deciding)
        order, counts = np.lexsort((time, slot)), rollouts.deciding.sum(0)
        sizes = torch.from_numpy(counts.reshape(-1, plan.rollouts).sum(1))[:, None]
        real = torch.arange(int(sizes.max())) < sizes

        def in_order(values: Tensor) -> Tensor:
            """(M, F) -> (G, T, F): each learner's episodes end to end."""
            return values.new_zeros(*real.shape, values.shape[1]).index_put_((real,), values[order])

        def column(values: Array) -> Tensor:
            return torch.from_numpy(values).float()[:, None]

        inputs, action = in_order(self.policy.linear_inputs(batch.observation)), in_order(batch.action)
        reward = in_order(column(rollouts.earned()[time, slot]))
        reward = (reward - reward.sum(1, keepdim=True) / sizes[..., None]) * real[..., None]
        reward = reward / (reward.square().sum(1, keepdim=True) / sizes[..., None] + plan.noise_floor**2 + 1e-12).sqrt()
        ended = in_order(column(rollouts.deciding.cumsum(0)[time, slot] == counts[slot]))
        start, log_spread = torch.from_numpy(self._weights[rows[::each]]), policy.log_spread[stage]
        acted, spread = inputs @ start, log_spread.exp()
        heard = torch.cat([inputs[..., :-1], acted, (action - acted) / spread, reward, ended], 2)
        genes = policy.genes.expand(len(real), -1) if self.genes is None else self.genes
        advantage = in_order(batch.advantage[:, None])[..., 0]

        def loss(weights: Tensor) -> Tensor:
            log_prob = gaussian_log_prob(mean := inputs @ weights, log_spread, action)
            evolved = policy.loss(genes, heard, real, torch.cat([log_prob[..., None], mean / spread], 2))
            return (((1 - self.helper) * evolved - self.helper * advantage * log_prob) / sizes).sum()

        self._weights[rows] = descend(loss, start, plan.inner_rate * spread**2).numpy().repeat(each, 0)
