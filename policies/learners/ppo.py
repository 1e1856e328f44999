"""RL^2 (Duan et al., 2016) trained by PPO, and the baseline that is the same without memory.

The critic sees the true parameters. It has two outputs: the discounted value of the rest of this
episode, and the value of the trial's later episodes. Their sum is the objective, so an action gets
credit for what it teaches the memory, and ending an episode early is never a way to a fresh one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from curriculum.meta_env import MetaEnv
from curriculum.settings import Share
from curriculum.space import Array
from policies.learners.base import Phase
from policies.learners.on_policy import Loss, OnPolicy, OnPolicySettings, Steps
from policies.losses import advantages, clipped_surrogate
from policies.networks import Normaliser, mlp
from policies.sequences import Sequences
from policies.trial import Episode


class PpoSettings(OnPolicySettings):
    clip: PositiveFloat = 0.2
    discount: Share | None = None
    """The task's own, unless given."""
    trace: Share = 0.95
    """GAE's lambda inside an episode."""
    trial_trace: Share = 0.3
    """The same from one episode to the next."""
    entropy: NonNegativeFloat = 0.01
    """The entropy bonus at the start. It falls with the learning rate."""
    identify: NonNegativeFloat = 1.0
    """The weight of a side loss that asks the memory to predict the true parameters."""


@dataclass(frozen=True)
class Targets:
    """For each step of `Sequences`, (L, N, ...). Only the entries at decisions mean anything."""

    privileged: Tensor
    log_prob: Tensor
    advantage: Tensor
    value: Tensor


class Rl2(OnPolicy):
    settings: PpoSettings
    settings_class = PpoSettings
    privileged = True
    """Whether the critic sees the true parameters. If not, its loss also trains the memory."""

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, episodes, settings)
        features, width, hidden = self.actor.feature_size, self.settings.width, self._hidden().shape[1]
        self.critic = mlp(features + hidden + 1, width, 2, 0.1)
        self.value_scale = Normaliser(2)
        self.identifier = mlp(features, width, hidden, 0.1) if self.remembers and hidden else None
        self.optimiser = self._adam(self)

    def recipe(self) -> list[Phase]:
        return [Phase("ppo", 1.0, self.iterate)]

    def policy_loss(self, log_prob: Tensor, old_log_prob: Tensor, advantage: Tensor) -> Tensor:
        return clipped_surrogate(log_prob, old_log_prob, advantage, self.settings.clip)

    def _hidden(self) -> Tensor:
        return torch.from_numpy(self.env.hidden[:, : None if self.privileged else 0])

    def _loss(self, trial: list[Episode], steps: Sequences, used: Tensor, remaining: float) -> Loss:
        s, actions, targets = self.settings, self.actor.actions, self._targets(trial, steps, used)

        def loss(features: Tensor, at: Steps) -> tuple[Tensor, dict[str, Tensor]]:
            output, privileged = self.actor.head(features), targets.privileged[at]
            log_prob = actions.log_prob(output, steps.action[at])
            value = self.critic(torch.cat([features.detach() if self.privileged else features, privileged], -1))
            parts = {
                "policy": self.policy_loss(log_prob, targets.log_prob[at], targets.advantage[at]),
                "value": nn.functional.mse_loss(value, targets.value[at]),
                "entropy": actions.entropy(output).mean(),
                "kl": (log_prob - targets.log_prob[at]).square().mean() / 2,
            }
            total = parts["policy"] + parts["value"] - s.entropy * remaining * parts["entropy"]
            if self.identifier is not None:
                parts["identify"] = nn.functional.mse_loss(self.identifier(features), privileged[:, :-1])
                total = total + s.identify * parts["identify"]
            return total, parts

        return loss

    @torch.no_grad()
    def _targets(self, trial: list[Episode], steps: Sequences, used: Tensor) -> Targets:
        s, slots = self.settings, np.arange(self.env.num_envs)
        features, _ = self.actor.features(steps.inputs)
        left = steps.join([np.full(e.live.shape, len(trial) - 1 - k, np.float32) for k, e in enumerate(trial)])
        hidden = self._hidden().expand(len(left), -1, -1)
        privileged = torch.cat([hidden, left[..., None] / len(trial)], -1)

        deciding = steps.deciding
        value, log_prob = torch.zeros(*left.shape, 2), torch.zeros_like(left)
        value[deciding] = self._value(features[deciding], privileged[deciding])
        log_prob[deciding] = self.actor.actions.log_prob(self.actor.head(features[deciding]), steps.action[deciding])

        gains: list[Array] = []
        discount = self.env.discount if s.discount is None else s.discount
        later = np.zeros(len(slots), np.float32)
        for k, episode in reversed(list(enumerate(trial))):
            own, rest = np.moveaxis(steps.episode(value, k), -1, 0)
            # An episode that a time limit cut short is valued from its last observation.
            last = steps.ends[k] - 1, slots
            final = self.actor.with_observation(features[last], torch.from_numpy(episode.final_observation))
            cut_off = self._value(final, privileged[last])[:, 0].numpy() * ~episode.terminated
            gain = (
                advantages(episode.reward, own, episode.deciding, cut_off, discount, s.trace),
                advantages(np.zeros_like(own), rest, episode.deciding, later, 1, s.trace),
            )
            later = own[0] + rest[0] + s.trial_trace * (gain[0][0] + gain[1][0])
            gains.insert(0, np.stack(gain, -1))

        both = steps.join(gains)
        self.value_scale.update((value + both)[used])
        advantage = both.sum(-1)
        advantage = (advantage - advantage[used].mean()) / (advantage[used].std(correction=0) + 1e-8)
        return Targets(privileged, log_prob, advantage, self.value_scale(value + both))

    def _value(self, features: Tensor, privileged: Tensor) -> Tensor:
        return self.value_scale.restore(self.critic(torch.cat([features, privileged], -1)))


class DomainRandomization(Rl2):
    """No memory, so no adaptation, and nothing to gain from more than one episode on a draw."""

    adapts = remembers = False

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, 1, settings)
