"""A mixture over trajectories: all states of one trajectory come from the same diagonal Gaussian."""

import math

import torch
from torch import Tensor, nn

from policies.networks import gaussian_log_prob

ROUNDS = 10
NARROWEST = 0.4
"""Of a component's variance, as a share of that of all states."""


class Mixture(nn.Module):
    """Its components weigh the same, as the tasks that they stand for do."""

    mean: Tensor
    variance: Tensor

    def __init__(self, components: int, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(components, size))
        self.register_buffer("variance", torch.ones(components, size))

    def log_density(self, states: Tensor, spread: Tensor | float = 0.0) -> Tensor:
        """(M, C) under each component, for states (M, S); or its mean over states with that mean and variance."""
        distance = ((states[:, None] - self.mean).square() + spread) / self.variance
        return -(distance + self.variance.log() + math.log(2 * math.pi)).sum(2) / 2

    def fit(self, means: Tensor, variances: Tensor, noise: torch.Generator) -> None:
        """By expectation-maximisation, to M trajectories whose states have these moments (M, S)."""
        overall = means.var(0, correction=0) + variances.mean(0) + 1e-8
        # Seeds far from one another, as in k-means++, so that rarely visited places get components too.
        nearest = torch.ones(len(means))
        for number in range(len(self.mean)):
            self.mean[number] = means[torch.multinomial(nearest + 1e-12, 1, generator=noise)[0]]
            distance = ((means - self.mean[number]).square() / overall).sum(1)
            nearest = torch.minimum(nearest, distance) if number else distance
        self.variance[:] = NARROWEST * overall
        for _ in range(ROUNDS):
            # A trajectory's many states leave no doubt about its component.
            member = nn.functional.one_hot(self.log_density(means, variances[:, None]).argmax(1), len(self.mean)).T
            used, share = member.any(1), member / member.sum(1, keepdim=True).clamp(min=1)
            self.mean[used] = (share @ means)[used]
            spread = share @ variances + torch.einsum("cm,cms->cs", share, (means - self.mean[:, None]).square())
            self.variance[used] = spread.clamp(min=NARROWEST * overall)[used]

    def reward(self, states: Tensor, component: Tensor, matching: float) -> Tensor:
        """(M,): for states (M, S) that are likely under their own component (M,), and unlikely under the whole."""
        logs = self.log_density(states)
        own, whole = logs.gather(1, component[:, None])[:, 0], logs.logsumexp(1) - math.log(len(self.mean))
        # One Gaussian of the mixture's whole spread is added. Without it, the reward is flat beyond the mixture's edge.
        centre, wide = self.mean.mean(0), self.mean.var(0, correction=0) + self.variance.mean(0)
        background = gaussian_log_prob(centre, wide.log() / 2, states)
        return matching * own - torch.logaddexp(whole, background)
