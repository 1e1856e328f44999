"""MQL's networks and its adapter: a recurrent context, and updates on new moves and on old ones that resemble them."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn

from curriculum.logistic import log_odds
from policies.off_policy.actor_critic import ActorCritic, Replayed, ValuedForm
from policies.off_policy.moves import Few, Recalling, appended, moves_in, row_size
from policies.off_policy.valued import Valued
from policies.trial import Episode

RIDGE = 0.1
Updates = Annotated[int, Field(ge=0, le=1000)]
SAMPLE, KEPT, BATCH = 1024, 256, 64
"""The old moves in a policy file, the new ones that a trial keeps, and those of one update."""


class ReplayingForm(ValuedForm):
    history: Few
    new_updates: Updates
    old_updates: Updates
    adapt_rate: NonNegativeFloat
    proximal: NonNegativeFloat


def propensities(old: Tensor, new: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """For N trials, from the features of old moves (M, F) and of new ones (N, H, F), of which `real` (N, H) count.

    Returns the ratio of new to old density at each old move (N, M), and the effective share of those moves (N,).
    """
    odds = []
    for own in (each[kept] for each, kept in zip(new, real > 0, strict=True)):
        label = np.arange(len(old) + len(own)) >= len(old)
        # Each side weighs the same in all, so that the odds are the ratio itself.
        weight = np.where(label, 1, len(own) / len(old))
        odds.append(log_odds(torch.cat([old, own]).numpy(), label, weight, RIDGE)[: len(old)])
    ratio = torch.tensor(np.clip(odds, -20, 20), dtype=torch.float32).exp()
    return ratio, ratio.mean(1) ** 2 / ratio.square().mean(1)


class Replaying(Valued):
    form: ReplayingForm
    form_class = ReplayingForm
    sample: Tensor
    """(SAMPLE, ...) from the replay buffer, as `packed` gives them."""

    def __init__(self, form: ReplayingForm) -> None:
        super().__init__(form, soft=False)
        self.core = nn.GRU(row_size(form) + 1, form.context, batch_first=True)
        features = form.observations + form.context
        self._sizes = [features, form.actions, 1, features, 1]
        self.register_buffer("sample", torch.zeros(SAMPLE, sum(self._sizes)))

    def context(self, window: Tensor) -> Tensor:
        """(M, history, W + 1) -> (M, Z)."""
        real = window[..., -1:]
        return self.core(torch.cat([self.scales(window[..., :-1]) * real, real], -1))[1][0]

    def batch(self, spans: Tensor) -> Replayed:
        """Each (M, ...), from moves that follow their windows (M, history + 1, W + 1)."""
        with torch.no_grad():
            after = self.context(spans[:, 1:])
        return self.replayed(spans[:, -1, :-1], self.context(spans[:, :-1]), after)

    def packed(self, spans: Tensor) -> Tensor:
        return torch.cat(self.batch(spans), -1)

    def unpacked(self, rows: Tensor) -> Replayed:
        return Replayed(*rows.split(self._sizes, -1))


class ContextAdapter(Recalling):
    """It adapts by its context alone, as in meta-training."""

    network: Replaying
    network_class = Replaying

    def decide(self, observation: Tensor, rows: Tensor) -> Tensor:
        return self.network.brain.act(self._features(observation, rows)[None], self.noise)[0]

    def _features(self, observation: Tensor, rows: Tensor) -> Tensor:
        return self.network.features(observation, self.network.context(self.learned["window"][rows]))


class PropensityAdapter(ContextAdapter):
    """Each trial has an actor and critics of its own. They learn after an episode that did not succeed."""

    kind = "propensity"

    def blank(self, count: int) -> dict[str, Tensor]:
        with torch.random.fork_rng(devices=[]):
            self._own = ActorCritic(self.network.form, False, count)
        self._own.load_state_dict(self._meta(count))
        # As (N, twins, ...) views, through which the weights themselves are saved and restored.
        weights = {k: v.unflatten(0, (-1, count)).swapaxes(0, 1) for k, v in self._own.state_dict().items()}
        learned, new = super().blank(count), torch.zeros(count, KEPT, self.network.sample.shape[1] + 1)
        return learned | weights | {"new": new, "before": learned["window"].clone()}

    def decide(self, observation: Tensor, rows: Tensor) -> Tensor:
        features = torch.zeros(len(self._action), 1, self.network.form.observations + self.network.form.context)
        features[rows, 0] = self._features(observation, rows)
        return self._own.act(features, self.noise)[rows, 0]

    def learn(self, episode: Episode) -> None:
        super().learn(episode)
        network, (rows, real), learned = self.network, moves_in(episode), self.learned
        trail = torch.cat([learned["before"], torch.cat([rows, real[..., None]], -1)], 1)
        spans = trail.unfold(1, network.form.history + 1, 1).swapaxes(2, 3)
        new = torch.ones(*real.shape, learned["new"].shape[2])
        new[real, :-1] = network.packed(spans[real])
        learned["new"], learned["before"] = appended(learned["new"], new, real), learned["window"].clone()
        if (missed := torch.from_numpy(episode.success != 1)).any():
            kept = {name: learned[name][~missed] for name in self._own.state_dict()}
            self._adapt(learned["new"][:, -int(learned["new"][..., -1].sum(1).max()) :])
            for name, weights in kept.items():
                learned[name][~missed] = weights

    def weigh(self, new: Tensor) -> tuple[Tensor, Tensor]:
        """`propensities`, by the moves' actions and rewards, and the contexts that they led to."""

        def features(rows: Tensor) -> Tensor:
            moves, form = self.network.unpacked(rows), self.network.form
            return torch.cat([moves.after[..., form.observations :], moves.action, moves.reward * form.span**0.5], -1)

        return propensities(features(self.network.sample), features(new[..., :-1]), new[..., -1])

    def _adapt(self, new: Tensor) -> None:
        form, own, old = self.network.form, self._own, self.network.sample
        (ratio, effective), meta = self.weigh(new), self._meta(len(new))
        optimiser = torch.optim.Adam([*own.actor.parameters(), *own.critic.parameters()], form.adapt_rate, fused=True)
        for update in range(form.new_updates + form.old_updates):
            if update < form.new_updates:
                picks = torch.multinomial(new[..., -1], min(BATCH, 2 * new.shape[1]), True, generator=self.noise)
                rows, weight = new[..., :-1].take_along_dim(picks[..., None], 1), torch.ones(1)
            else:
                picks = torch.randint(len(old), (BATCH,), generator=self.noise)
                rows, weight = old[picks].expand(len(new), -1, -1), ratio[:, picks, None].clamp(max=1)
            batch = self.network.unpacked(rows)
            with torch.enable_grad():
                losses = own.critic_loss(batch, 0, self.noise) + own.actor_loss(batch, 0, self.noise)
                optimiser.zero_grad()
                (weight * losses).mean(1).sum().backward()
            for name, weights in own.named_parameters():
                if weights.grad is not None:
                    pull = (form.proximal * (1 - effective)).repeat(len(weights) // len(new))
                    weights.grad.addcmul_(pull[:, None, None], weights - meta[name])
            optimiser.step()
            own.follow()

    def _meta(self, count: int) -> dict[str, Tensor]:
        return {name: each.repeat_interleave(count, 0) for name, each in self.network.brain.state_dict().items()}
