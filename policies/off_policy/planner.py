"""CaDM's model and its adapter: dynamics given a context, and a planner that searches through them."""

from collections.abc import Callable
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from policies.memory import CLIP, TINY, Width
from policies.network_adapter import Form, Network
from policies.networks import mlp
from policies.off_policy.moves import Few, Moves, Recalling, Scales
from policies.trial import PENDING, Episode

Candidates = Annotated[int, Field(ge=16, le=4096)]


class ModelForm(Form):
    width: Width
    context: Width
    history: Few
    horizon: Few
    candidates: Candidates
    rounds: Few


def cross_entropy(
    score: Callable[[Tensor], Tensor], mean: Tensor, candidates: int, rounds: int, noise: torch.Generator
) -> Tensor:
    """The plans (N, T, A), within -1..1, that `score` likes best: (N, candidates, T, A) -> (N, candidates)."""
    spread = torch.full_like(mean, 0.5)
    for _ in range(rounds):
        drawn = torch.randn(len(mean), candidates, *mean.shape[1:], generator=noise)
        # Each plan's noise drifts, because a push must be kept up for a while to show its effect.
        drawn = drawn.cumsum(2) / torch.arange(1, mean.shape[1] + 1).sqrt()[:, None]
        drawn[:, 0] = 0
        plans = (mean[:, None] + spread[:, None] * drawn).clamp(-1, 1)
        elite = plans.take_along_dim(score(plans).topk(candidates // 8).indices[..., None, None], 1)
        mean, spread = elite.mean(1), 0.1 * spread + 0.9 * elite.std(1)
    return mean


class Model(Network):
    form: ModelForm
    form_class = ModelForm

    def __init__(self, form: ModelForm) -> None:
        super().__init__(form)
        size, self.scales = form.observations, Scales(form)
        self.encoder = mlp(form.history * (size + form.actions + 2), form.width, form.context, 0.3)
        self.ahead = mlp(size + form.actions + form.context, form.width, size + 2, 0.1)
        """The normalised change and reward, and the logit of an end."""

    def context(self, window: Tensor) -> Tensor:
        """(M, history, W + 1) -> (M, Z). It hears changes, and not the observations themselves."""
        moves, real = Moves.of(self.scales(window[..., :-1]), self.form.observations), window[..., -1:]
        heard = torch.cat([moves.after, moves.action, moves.reward, real], -1) * real
        return self.encoder(heard.flatten(1))

    def returns(self, observation: Tensor, context: Tensor, plans: Tensor) -> Tensor:
        """(N, C) predicted for plans (N, C, T, A), from observations (N, D) and contexts (N, Z)."""
        scales, count = self.scales, plans.shape[1]
        seen, context = (each[:, None].expand(-1, count, -1) for each in (scales.seen(observation), context))
        unit = (scales.observation.variance + TINY).rsqrt()
        gain, drift = (scales.change.variance + TINY).sqrt() * unit, scales.change.mean * unit
        outcomes = []
        for action in plans.unbind(2):
            output = self.ahead(torch.cat([seen, action, context], -1))
            seen = torch.addcmul(seen + drift, output[..., :-2], gain).clamp_(-CLIP, CLIP)
            outcomes.append(output[..., -2:])
        reward, ending = torch.stack(outcomes).unbind(-1)
        going = torch.cat([torch.ones_like(ending[:1]), (-ending[:-1]).sigmoid().cumprod(0)])
        return (going * scales.reward.restore(reward)).sum(0)


class PlanningAdapter(Recalling):
    kind = "planner"
    network: Model
    network_class = Model

    def blank(self, count: int) -> dict[str, Tensor]:
        form = self.network.form
        return super().blank(count) | {f"{PENDING}plan": torch.zeros(count, form.horizon, form.actions)}

    def decide(self, observation: Tensor, rows: Tensor) -> Tensor:
        form, plans, context = self.network.form, self.learned[f"{PENDING}plan"], self.context(rows)
        # An untrained model says nothing, and the task's own controller is then the best guess.
        if not self.network.scales.reward.count:
            return plans[rows, 0]

        def score(candidates: Tensor) -> Tensor:
            return self.network.returns(observation, context, candidates)

        plan = cross_entropy(score, plans[rows], form.candidates, form.rounds, self.noise)
        plans[rows, :-1] = plan[:, 1:]
        return plan[:, 0]

    def context(self, rows: Tensor) -> Tensor:
        return self.network.context(self.learned["window"][rows])

    def learn(self, episode: Episode) -> None:
        super().learn(episode)
        self.learned[f"{PENDING}plan"].zero_()
