"""The inner loop: a policy-gradient step on many tasks at once, through which gradients can pass."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from curriculum.space import Array
from policies.gradient.network import Plan, Plastic
from policies.losses import advantages
from policies.networks import gaussian_log_prob

WIDENING = -2.5, 0.5
"""The limits of a latent spread's change, as a logarithm. One lucky outlier would otherwise make it run away."""


class Rollouts(NamedTuple):
    """One episode in each of N slots. Each is (T, N, ...)."""

    observation: Array
    context: Array
    """As the network was given it."""
    action: Array
    reward: Array
    deciding: Array

    def earned(self) -> Array:
        """(T, N): at each decision, the rewards up to the next."""
        return advantages(self.reward, 0 * self.reward, self.deciding, 0 * self.reward[0], 0.0, 0.0)


@dataclass(frozen=True)
class Batch:
    """The M decisions of several tasks' episodes. Each is (M, ...)."""

    observation: Tensor
    context: Tensor
    action: Tensor
    advantage: Tensor
    """Against the task's other episodes at that time, over `scale`."""
    scale: Tensor
    """The spread of the task's advantages, in units of return."""
    share: Tensor
    """Its weight in the inner loss: those at which a task drew its exploration add up to 1."""
    task: Tensor

    @classmethod
    def of(cls, plan: Plan, rollouts: Rollouts) -> "Batch":
        """Each task has `plan.rollouts` slots in a row."""
        observation, context, action, reward, deciding = rollouts
        drawn = deciding.copy()
        if plan.latent:
            drawn[1:] &= (context[1:] != context[:-1]).any(2)
        returns = advantages(reward, 0 * reward, deciding, 0 * reward[0], plan.discount, 1.0)
        returns, counted, drawn = (each.reshape(len(reward), -1, plan.rollouts) for each in (returns, deciding, drawn))
        gain = (returns - returns.sum(2, keepdims=True) / np.maximum(counted.sum(2, keepdims=True), 1)) * counted
        draws, task = np.maximum(drawn.sum((0, 2)), 1), np.nonzero(deciding)[1] // plan.rollouts
        scale = np.sqrt(np.square(gain * drawn).sum((0, 2)) / draws + plan.noise_floor**2 + 1e-12)[task]
        columns = observation[deciding], context[deciding], action[deciding], gain[counted] / scale, scale
        tensors = [
            torch.as_tensor(each, dtype=torch.get_default_dtype()) for each in (*columns, drawn[counted] / draws[task])
        ]
        return cls(*tensors, task=torch.from_numpy(task))  # type: ignore[misc]

    def log_prob(self, policy: Plastic, adapted: Tensor, stage: int) -> Tensor:
        """(M,): of what was drawn in order to explore, given what each task has adapted (tasks, 2, A)."""
        context, widening = adapted.index_select(0, self.task).unbind(1)
        if policy.plan.latent:
            return gaussian_log_prob(context, policy.log_spread[stage] + widening, self.context) * (self.share > 0)
        return gaussian_log_prob(policy(self.observation, context), policy.log_spread[stage], self.action)


def descend(loss: Callable[[Tensor], Tensor], start: Tensor, rate: Tensor | float, first_order: bool = False) -> Tensor:
    """One gradient step. Each task's loss depends on its own row of `start` alone, so their sum serves all at once."""
    gradient = torch.func.grad(loss)(start)
    return start - rate * (gradient.detach() if first_order else gradient)


def adapt(
    policy: Plastic, adapted: Tensor, batch: Batch, stage: int, acted: Tensor | None = None, first_order: bool = False
) -> Tensor:
    """(tasks, 2, A) after the inner step of this stage.

    With `acted` (M,), the log-probabilities when the episodes ran, the loss is a likelihood ratio. Its gradient is
    then the same, but it stays right as the policy moves on, and its own gradient credits the exploration.
    """

    def loss(adapted: Tensor) -> Tensor:
        log_prob = batch.log_prob(policy, adapted, stage)
        return -((log_prob if acted is None else (log_prob - acted).clamp(max=2).exp()) * batch.advantage) @ batch.share

    context, widening = descend(loss, adapted, policy.rate(stage, adapted), first_order).unbind(1)
    return torch.stack([context, widening.clamp(*WIDENING)], 1)
