"""RL^2 (Duan et al., 2016) trained by PPO, and the baseline that is the same without memory.

The critic sees the true parameters. It has two outputs: the discounted value of the rest of this
episode, and the value of the trial's later episodes. Their sum is the objective, so an action gets
credit for what it teaches the memory, and ending an episode early is never a way to a fresh one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from curriculum.meta_env import MetaEnv
from curriculum.settings import Settings, Share, parse
from curriculum.space import Array, Draws
from policies.adapters import MemoryAdapter
from policies.learners.base import Iteration, Learner, Phase
from policies.losses import advantages, clipped_surrogate
from policies.networks import Actor, Normaliser, Shape, Width, mlp
from policies.sequences import Sequences
from policies.trial import Episode, run_trial


class PpoSettings(Settings):
    width: Width = 64
    memory: Width = 48
    learning_rate: PositiveFloat = 2e-3
    """At the start. It falls in a line to nothing at the end of the budget."""
    epochs: PositiveInt = 4
    minibatches: PositiveInt = 4
    clip: PositiveFloat = 0.2
    discount: Share = 0.99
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
    """For each step of `Sequences`, (L, N, ...). Only the entries where `used` is true mean anything."""

    used: Tensor
    privileged: Tensor
    log_prob: Tensor
    advantage: Tensor
    value: Tensor


class Rl2(Learner):
    settings: PpoSettings
    remembers = True

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, episodes, settings)
        self.settings = s = parse(PpoSettings, settings, "learner")
        self.actor = Actor(Shape.of(env, s.width, s.memory if self.remembers else 0), env.exploration)
        self.critic = mlp(self.actor.feature_size + len(env.space) + 1, s.width, 2, 0.1)
        self.value_scale = Normaliser(2)
        identifies = self.remembers and len(env.space) > 0
        self.identifier = mlp(self.actor.feature_size, s.width, len(env.space), 0.1) if identifies else None
        self.optimiser = torch.optim.Adam(self.parameters(), s.learning_rate, fused=True)

    def recipe(self) -> list[Phase]:
        return [Phase("ppo", 1.0, self.iterate)]

    def adapter(self) -> MemoryAdapter:
        return MemoryAdapter(self.actor)

    def iterate(self, draws: Draws, seed: int, progress: float) -> Iteration:
        noise = torch.Generator().manual_seed(seed)
        self.env.set_draws(draws)
        trial = run_trial(self.env, MemoryAdapter(self.actor, noise), self.episodes, seed)
        return Iteration(trial, self.learn(trial, noise, 1 - progress))

    def learn(self, trial: list[Episode], noise: torch.Generator, remaining: float) -> dict[str, float]:
        sound = torch.from_numpy(~np.any([episode.blown for episode in trial], 0))
        if not sound.any():
            return {}
        steps = Sequences(trial, self.actor)
        targets = self._targets(trial, steps, sound)
        # After the old probabilities are known, so that clipping also covers this change.
        self.actor.normaliser.update(steps.inputs[steps.live & sound])
        self.optimiser.param_groups[0]["lr"] = self.settings.learning_rate * remaining
        slots, history = sound.nonzero()[:, 0], []
        for _ in range(self.settings.epochs):
            for batch in slots[torch.randperm(len(slots), generator=noise)].chunk(self.settings.minibatches):
                history.append(self._descend(steps, targets, batch, remaining))
        return {name: float(np.mean([row[name] for row in history])) for name in history[0]}

    @torch.no_grad()
    def _targets(self, trial: list[Episode], steps: Sequences, sound: Tensor) -> Targets:
        s, slots = self.settings, np.arange(self.env.num_envs)
        features, _ = self.actor.features(steps.inputs)
        left = steps.join([np.full(e.live.shape, len(trial) - 1 - k, np.float32) for k, e in enumerate(trial)])
        hidden = torch.from_numpy(self.env.hidden).expand(len(left), -1, -1)
        privileged = torch.cat([hidden, left[..., None] / len(trial)], -1)

        deciding = steps.deciding
        value, log_prob = torch.zeros(*left.shape, 2), torch.zeros_like(left)
        value[deciding] = self._value(features[deciding], privileged[deciding])
        log_prob[deciding] = self.actor.actions.log_prob(self.actor.head(features[deciding]), steps.action[deciding])

        gains: list[Array] = []
        later = np.zeros(len(slots), np.float32)
        for k, episode in reversed(list(enumerate(trial))):
            own, rest = np.moveaxis(steps.episode(value, k), -1, 0)
            # An episode that a time limit cut short is valued from its last observation.
            last = steps.ends[k] - 1, slots
            final = self.actor.with_observation(features[last], torch.from_numpy(episode.final_observation))
            cut_off = self._value(final, privileged[last])[:, 0].numpy() * ~episode.terminated
            gain = (
                advantages(episode.reward, own, episode.deciding, cut_off, s.discount, s.trace),
                advantages(np.zeros_like(own), rest, episode.deciding, later, 1, s.trace),
            )
            later = own[0] + rest[0] + s.trial_trace * (gain[0][0] + gain[1][0])
            gains.insert(0, np.stack(gain, -1))

        used, both = deciding & sound, steps.join(gains)
        self.value_scale.update((value + both)[used])
        advantage = both.sum(-1)
        advantage = (advantage - advantage[used].mean()) / (advantage[used].std(correction=0) + 1e-8)
        return Targets(used, privileged, log_prob, advantage, self.value_scale(value + both))

    def _value(self, features: Tensor, privileged: Tensor) -> Tensor:
        return self.value_scale.restore(self.critic(torch.cat([features, privileged], -1)))

    def _descend(self, steps: Sequences, targets: Targets, batch: Tensor, remaining: float) -> dict[str, float]:
        time, column = targets.used[:, batch].nonzero().T
        at = time, batch[column]
        # Steps after the last decision have no gradient.
        features = self.actor.features(steps.inputs[: int(time.max()) + 1, batch])[0][time, column]
        output, privileged = self.actor.head(features), targets.privileged[at]
        log_prob = self.actor.actions.log_prob(output, steps.action[at])
        value = self.critic(torch.cat([features.detach(), privileged], -1))
        parts = {
            "policy": clipped_surrogate(log_prob, targets.log_prob[at], targets.advantage[at], self.settings.clip),
            "value": nn.functional.mse_loss(value, targets.value[at]),
            "entropy": self.actor.actions.entropy(output).mean(),
        }
        loss = parts["policy"] + parts["value"] - self.settings.entropy * remaining * parts["entropy"]
        if self.identifier is not None:
            parts["identify"] = nn.functional.mse_loss(self.identifier(features), privileged[:, :-1])
            loss = loss + self.settings.identify * parts["identify"]
        self.optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.actor.parameters(), 1.0, foreach=True)
        self.optimiser.step()
        parts["kl"] = (log_prob - targets.log_prob[at]).square().mean() / 2
        return {name: part.item() for name, part in parts.items()}


class DomainRandomization(Rl2):
    """No memory, so no adaptation, and nothing to gain from more than one episode on a draw."""

    remembers = False

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, 1, settings)
