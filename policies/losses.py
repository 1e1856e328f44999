"""Advantage estimation and the losses that learners share, as pure functions."""

import numpy as np
import torch
from torch import Tensor

from curriculum.space import Array


def advantages(reward: Array, value: Array, deciding: Array, after: Array, discount: float, trace: float) -> Array:
    """Generalised advantage estimates (T, N) for one episode a slot, zero where nothing was decided.

    Time passes from one decision to the next: a decision earns every reward (T, N) up to the next one.
    `value` (T, N) is read at decisions; `after` (N,) is the value once the episode is over.
    """
    result = np.zeros_like(value)
    earned, advantage, ahead = np.zeros_like(after), np.zeros_like(after), after
    for t in reversed(range(len(reward))):
        earned = earned + reward[t]
        if deciding[t].any():
            estimate = earned + discount * ahead - value[t] + discount * trace * advantage
            result[t] = np.where(deciding[t], estimate, 0)
            advantage = np.where(deciding[t], estimate, advantage)
            ahead = np.where(deciding[t], value[t], ahead)
            earned = np.where(deciding[t], 0, earned)
    return result


def clipped_surrogate(log_prob: Tensor, old_log_prob: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """PPO's loss: no gain from moving an action's probability by more than `clip`."""
    ratio = (log_prob - old_log_prob).clamp(max=20).exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


def imitation(action: Tensor, expert: Tensor) -> Tensor:
    """(...) of (..., A): nearly the absolute difference, so that what cannot yet be known does not drown what can."""
    return torch.nn.functional.smooth_l1_loss(action, expert.clamp(-1, 1), reduction="none", beta=0.02).sum(-1)


def evolution_gradient(noise: Tensor, scores: Tensor, size: float) -> Tensor:
    """The gradient of a smoothed score, from scores (P, 2) at plus and at minus `size` times unit noise (P, ...)."""
    return torch.tensordot(scores[:, 0] - scores[:, 1], noise, 1) / (2 * size * len(noise))
