"""CARML (Jabri et al., 2019): `rl2` on tasks that it makes up from its own trajectories, and then on the real one.

Each round fits a mixture to where the policy has been, and each component is a task. The policy is not told which
one it has, and must find that out from its rewards. No reward of the real task is heard until fine-tuning.
"""

from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from curriculum.meta_env import MetaEnv
from curriculum.settings import Share
from curriculum.space import Array, Draws
from policies.learners.base import Iteration, Phase
from policies.learners.overlay import Overlay
from policies.learners.ppo import PpoSettings, Rl2
from policies.mixture import Mixture
from policies.networks import Normaliser
from policies.sequences import Sequences
from policies.trial import Episode, unblown

KEPT = 2048
"""Trajectories in the reservoir, which is an even sample of all so far."""


class CarmlSettings(PpoSettings):
    discovery_share: Share = 0.5
    """Of the budget, before fine-tuning."""
    rounds: PositiveInt = 6
    components: Annotated[int, Field(ge=2, le=256)] = 24
    matching: Share = 0.8
    """The weight of keeping to a component, against that of going where the whole mixture is thin."""


class Carml(Rl2):
    settings: CarmlSettings
    settings_class = CarmlSettings
    distributable = False
    env: Overlay
    reservoir: Tensor
    """(KEPT, 2, S): the mean and variance of each trajectory's states."""
    counts: Tensor
    """The trajectories seen, the rounds begun, and the batches of fine-tuning."""

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        overlay = Overlay(env)
        assert overlay.shown_size
        self._centres = torch.zeros(env.num_envs, overlay.shown_size)
        super().__init__(overlay, episodes, settings)
        self.mixture = Mixture(self.settings.components, overlay.shown_size)
        self.register_buffer("reservoir", torch.zeros(KEPT, 2, overlay.shown_size))
        self.register_buffer("counts", torch.zeros(3, dtype=torch.long))

    def recipe(self) -> list[Phase]:
        share = self.settings.discovery_share
        phases = Phase("discover", share, self.discover), Phase("ppo", 1 - share, self.fine_tune)
        return [phase for phase in phases if phase.share]

    def discover(self, draws: Draws, seed: int, progress: float) -> Iteration:
        s, noise, mixture = self.settings, torch.Generator().manual_seed(seed), self.mixture
        if self.counts[0] and self.counts[1] <= progress * s.rounds:
            self.refit(noise)
            self.counts[1] += 1
        component = torch.randint(s.components, (self.env.num_envs,), generator=noise)
        self._centres = ((mixture.mean - mixture.mean.mean(0)) / (mixture.mean.std(0) + 1e-6))[component]

        def reward(shown: Array) -> Array:
            # Far from its component a log-density falls without bound, and would drown the differences near it.
            return mixture.reward(torch.from_numpy(shown), component, s.matching).asinh().numpy()

        self.env.reward = reward
        trial = self.explore(draws, seed, noise)
        self._remember(np.array(self.env.watched[1:]), trial[-1].live, unblown(trial), noise)
        # The first batch only gives the first mixture something to fit.
        return Iteration(trial, self.learn(trial, noise, 1 - progress / 2) if self.counts[1] else {})

    def refit(self, noise: torch.Generator) -> None:
        means, variances = self.reservoir[: self.counts[0]].unbind(1)
        self.mixture.fit(means, variances, noise)

    def fine_tune(self, draws: Draws, seed: int, progress: float) -> Iteration:
        self.env.reward, self._centres = None, 0 * self._centres
        self.counts[2] += 1
        if self.counts[2] > 1 or not self.counts[1]:
            return self.iterate(draws, seed, progress)
        trial = self.explore(draws, seed, torch.Generator().manual_seed(seed))
        self._rescale(trial)
        return Iteration(trial, {})

    def _rescale(self, trial: list[Episode]) -> None:
        """So that the task's rewards reach the memory on the scale of those that it has learned to read."""
        steps, heard, normaliser = Sequences(trial, self.actor), Normaliser(1), self.actor.normaliser
        heard.update(steps.inputs[steps.live][:, -2:-1])
        normaliser.mean[-2], normaliser.variance[-2] = heard.mean[0], heard.variance[0]
        normaliser.count.clamp_(max=float(heard.count))
        self.value_scale.count.zero_()

    def _hidden(self) -> Tensor:
        """To the critic, a made-up task's centre is one more true parameter."""
        hidden = super()._hidden()
        return torch.cat([hidden * (self.env.reward is None), self._centres], 1)

    def _remember(self, shown: Array, live: Array, sound: Array, noise: torch.Generator) -> None:
        states, real = shown[:, sound], live[:, sound, None]
        moments = torch.from_numpy(np.stack([states.mean(0, where=real), states.var(0, where=real)], 1))
        seen = int(self.counts[0]) + torch.arange(len(moments))
        places = torch.where(seen < KEPT, seen, (torch.rand(len(seen), generator=noise) * (seen + 1)).long())
        self.reservoir[places[places < KEPT]] = moments[places < KEPT]
        self.counts[0] += len(moments)
