"""PEARL's networks and its adapter: a posterior over a context, from which each episode draws."""

import torch
from torch import Tensor

from policies.network_adapter import NetworkAdapter
from policies.networks import mlp
from policies.off_policy.actor_critic import ValuedForm
from policies.off_policy.moves import moves_in, row_size
from policies.off_policy.valued import Valued
from policies.trial import PENDING, Episode


def posterior(evidence: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and variance (..., Z) of a unit Gaussian prior times factors whose sums are `evidence` (..., 2, Z)."""
    weighted, precision = evidence.unbind(-2)
    return weighted / (1 + precision), 1 / (1 + precision)


def drawn(evidence: Tensor, noise: Tensor) -> Tensor:
    """A context (..., Z) from the posterior, given unit Gaussian noise (..., Z)."""
    mean, variance = posterior(evidence)
    return mean + variance.sqrt() * noise


class Inferring(Valued):
    def __init__(self, form: ValuedForm) -> None:
        super().__init__(form, soft=True)
        self.encoder = mlp(2 * row_size(form), form.width, 2 * form.context, 0.3)

    def sample(self, evidence: Tensor, noise: torch.Generator) -> Tensor:
        return drawn(evidence, torch.randn(evidence[:, 0].shape, generator=noise))

    def evidence(self, pairs: Tensor, weight: Tensor) -> Tensor:
        """(N, 2, Z) from moves after their forerunners (N, C, 2, W), each counted `weight` (N, C) times. It adds up."""
        before, move = self.scales(pairs).unbind(2)
        mean, log_precision = self.encoder(torch.cat([move, 3 * (move - before)], 2)).chunk(2, -1)
        # At first a whole episode says less than the prior does.
        precision = log_precision.clamp(max=12).exp() * weight[..., None] / (3 * self.form.horizon)
        return torch.stack([(precision * mean).sum(1), precision.sum(1)], 1)


class PosteriorAdapter(NetworkAdapter):
    kind = "posterior"
    network: Inferring
    network_class = Inferring

    @property
    def exploring(self) -> bool:
        """A draw from the prior is a guess."""
        return not self.learned["evidence"].any() and bool(self.learned[f"{PENDING}offset"].any())

    def blank(self, count: int) -> dict[str, Tensor]:
        size = self.network.form.context
        offset = torch.randn(count, size, generator=self.noise)
        return {"evidence": torch.zeros(count, 2, size), f"{PENDING}offset": offset}

    def decide(self, observation: Tensor, rows: Tensor) -> Tensor:
        context = drawn(self.learned["evidence"][rows], self.learned[f"{PENDING}offset"][rows])
        return self.network.brain.act(self.network.features(observation, context)[None], self.noise)[0]

    def learn(self, episode: Episode) -> None:
        rows, real = moves_in(episode)
        before = torch.cat([rows[:, :1], rows[:, :-1]], 1)
        self.learned["evidence"] += self.network.evidence(torch.stack([before, rows], 2), real)
        self.learned[f"{PENDING}offset"].normal_(generator=self.noise)

    def settle(self) -> None:
        self.learned[f"{PENDING}offset"].zero_()
