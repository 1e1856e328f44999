"""PEMIRL (Yu et al., 2019): adversarial inverse RL, given a context that is inferred from an unlabelled demonstration.

The mutual information between a context and the paths that it leads to trains both the encoder and the reward.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from curriculum.errors import InputError
from curriculum.meta_env import MetaEnv
from curriculum.space import Draws, Ranges
from policies.adapters import MemoryAdapter
from policies.imitation.demos import demonstrate
from policies.imitation.inverse import DOUBT, Inverse, InverseForm, Paths, Practice, Pupil, RewardAdapter
from policies.learners.base import Iteration, Learner, Phase
from policies.learners.overlay import Overlay
from policies.learners.ppo import PpoSettings
from policies.memory import Width
from policies.networks import mlp
from policies.trial import Episode, run_trial, unblown

PATHS = 32
"""Pairs of the policy's paths in one update."""


class PemirlSettings(PpoSettings):
    context: Width = 3
    information: NonNegativeFloat = 1.0
    """The weight of the mutual information."""
    updates: PositiveInt = 10
    """Of the reward and the encoder, after each batch."""
    practice: Practice = 400_000
    """Simulated steps of retraining, once a demonstration is shown."""
    practice_ranges: Ranges = Field(default_factory=dict)
    """Laid over the trained ranges, for that retraining."""


def identified(context: Tensor, inferred: Tensor) -> Tensor:
    """(N,): the log-probability with which each context (N, Z) picks its own path's inference (N, Z) out of all.

    Its mean bounds the mutual information from below, but for a constant.
    """
    return (-(context[:, None] - inferred).square().sum(2) / (2 * DOUBT**2)).log_softmax(1).diagonal()


def information_surrogate(score: Tensor, returns: Tensor) -> Tensor:
    """Its gradient is that of the mean `score`, where paths are drawn in proportion to the exponent of their return.

    Both are (N, 2): pairs of paths that had the same context.
    """
    return ((score[:, 0] - score[:, 1]).detach() * (returns[:, 0] - returns[:, 1])).mean() / 2


class Pemirl(Learner):
    settings: PemirlSettings
    settings_class = PemirlSettings
    adapts, continuous, reads_demos = False, True, True

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, episodes, settings)
        s = self.settings
        if not (env.demos or env.has_expert):
            raise InputError("`pemirl` learns from demonstrations, and this task has no expert. Give --demos FILE.")
        if env.num_envs % 2:
            raise InputError("`pemirl` compares pairs of episodes. Give an even number of `slots`.")
        env.space.with_ranges(s.practice_ranges)
        self.pupil = Pupil(Overlay(env, s.context), 1, s.model_dump(include=set(PpoSettings.model_fields)))
        self.network = Inverse(InverseForm.of(env, s, shown=self.pupil.env.shown_size, image=env.image))
        self.network.actor = self.pupil.actor
        self.shaper = mlp(self.network.form.shown + s.context, s.width, 1, 0.1)
        parts = nn.ModuleList([self.network.encoder, self.network.rewarder, self.shaper])
        self.optimiser = torch.optim.Adam(parts.parameters(), fused=True)

    def recipe(self) -> list[Phase]:
        return [Phase("inverse", 1.0, self.iterate, together=2)]

    def adapter(self) -> RewardAdapter:
        return RewardAdapter(self.network)

    def iterate(self, draws: Draws, seed: int, progress: float) -> Iteration:
        network, overlay, noise = self.network, self.pupil.env, torch.Generator().manual_seed(seed)
        overlay.set_draws(draws)
        # Each pair of slots follows one demonstration.
        if self.env.demos:
            picks = torch.randint(len(self.env.demos), (len(draws) // 2,), generator=noise)
            expert, demos = None, Paths.of(self.env.demos).take(picks)
        else:
            expert, shown = demonstrate(self.env, self.env.own_expert, seed + 1, slip=0.3)
            demos = Paths.of([shown]).take(torch.arange(0, len(draws), 2))
        network.normaliser.update(demos.shown[1:][demos.live])
        with torch.no_grad():
            mean = network.infer(demos)
            context = mean + DOUBT * torch.randn(mean.shape, generator=noise)
        each = context.repeat_interleave(2, 0)
        overlay.added, overlay.reward = each.numpy(), network.paying(each)
        (own,) = trial = run_trial(overlay, MemoryAdapter(self.pupil.actor, noise), 1, seed)
        paths = Paths.of([replace(own, observation=np.array(overlay.watched))])
        network.normaliser.update(paths.shown[1:][paths.live])

        own_log_prob = self._log_prob(own, each)
        # A recording has no actions, so they are taken to be as likely as the policy's own.
        usual = own_log_prob[paths.live].mean().expand(demos.live.shape)
        demo_log_prob = usual if expert is None else self._log_prob(expert, each)[:, ::2]
        sound = torch.from_numpy(unblown([own, expert or own]).reshape(-1, 2).all(1)).nonzero()[:, 0]
        self.anneal(progress)
        parts: dict[str, Tensor] = {}
        for _ in range(self.settings.updates if len(sound) else 0):
            pairs = sound[torch.randperm(len(sound), generator=noise)[:PATHS]]
            slots = torch.stack([2 * pairs, 2 * pairs + 1], 1).flatten()
            theirs, ours = (demos.take(pairs), demo_log_prob[:, pairs]), (paths.take(slots), own_log_prob[:, slots])
            parts = self.losses(context[pairs], theirs, ours, noise)
            self.improve(parts["discriminator"] - self.settings.information * parts["information"], network.encoder)
        metrics = self.pupil.learn(trial, noise, 1 - progress) | {name: part.item() for name, part in parts.items()}
        return Iteration(trial, metrics, int(expert.live.sum()) if expert else 0)

    def losses(
        self, context: Tensor, demos: tuple[Paths, Tensor], own: tuple[Paths, Tensor], noise: torch.Generator
    ) -> dict[str, Tensor]:
        """For contexts (N, Z): their N demonstrations and 2N paths, each with its actions' log-probabilities (T, N)."""
        each = context.repeat_interleave(2, 0)
        # Other contexts' paths count as well. Else the reward forgets whatever the policy already does right.
        fake = torch.cat([self._logits(*own, each), self._logits(*own, each.roll(2, 0))])
        real, returns = self._logits(*demos, context), self.network.level(own[0], each)
        inferred, shown = self.network.infer(own[0]).unflatten(0, (-1, 2)), self.network.infer(demos[0])
        score = torch.stack([identified(context, each) for each in inferred.unbind(1)], 1)
        # The demonstrations' own term gives contexts a meaning before the policy can tell them apart.
        apart = identified(shown + DOUBT * torch.randn(shown.shape, generator=noise), shown).mean()
        return {
            "discriminator": nn.functional.softplus(-real).mean() + nn.functional.softplus(fake).mean(),
            "information": apart + 0.1 * (score.mean() + information_surrogate(score.tanh(), returns.view(-1, 2))),
        }

    def _logits(self, paths: Paths, log_prob: Tensor, context: Tensor) -> Tensor:
        """(M,): AIRL's, that each step is an expert's."""
        time, slot = paths.live.nonzero().T
        everywhere = context.expand(len(paths.shown), -1, -1)
        potential = self.shaper(torch.cat([self.network.normaliser.clipped(paths.shown), everywhere], 2))[..., 0]
        reward = self.network.reward(paths.shown[time + 1, slot], context[slot])
        return reward + self.env.discount * potential[time + 1, slot] - potential[time, slot] - log_prob[time, slot]

    @torch.no_grad()
    def _log_prob(self, episode: Episode, context: Tensor) -> Tensor:
        """(T, N) under the policy, 0 where nothing was decided."""
        actor, (time, slot) = self.pupil.actor, torch.from_numpy(episode.deciding).nonzero().T
        seen = torch.from_numpy(episode.observation)[time, slot, : self.network.form.observations]
        output = actor.output(torch.cat([seen, context[slot]], 1))
        log_prob = actor.actions.log_prob(output, torch.from_numpy(episode.action)[time, slot].float())
        # A far-fetched action would otherwise settle the matter, and leave the reward nothing to learn.
        return torch.zeros(episode.live.shape).index_put_((time, slot), log_prob.clamp(-5, 5))
