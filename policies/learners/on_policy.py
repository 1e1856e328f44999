"""What `rl2`, its family and `guided` share: run whole trials, then descend a loss over their decisions."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from curriculum.meta_env import MetaEnv
from curriculum.settings import Settings
from curriculum.space import Draws
from policies import ranks
from policies.adapters import MemoryAdapter
from policies.learners.base import Iteration, Learner
from policies.memory import Shape, Width
from policies.networks import Actor
from policies.sequences import Sequences
from policies.trial import Episode, run_trial, unblown

Steps = tuple[Tensor, Tensor]
"""M places in `Sequences`: their times and their slots."""
Loss = Callable[[Tensor, Steps], tuple[Tensor, dict[str, Tensor]]]
"""From the actor's features (M, F) at M decisions to the loss, and figures to log."""


class OnPolicySettings(Settings):
    width: Width = 64
    memory: Width = 48
    learning_rate: PositiveFloat = 2e-3
    """At the start. It falls in a line to nothing at the end of the phase."""
    epochs: PositiveInt = 4
    minibatches: PositiveInt = 4


class OnPolicy(Learner):
    settings: OnPolicySettings
    remembers = distributable = True

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, episodes, settings)
        s = self.settings
        self.actor = Actor(Shape.of(env, s.width, s.memory if self.remembers else 0), env.exploration)

    def adapter(self) -> MemoryAdapter:
        return MemoryAdapter(self.actor)

    def iterate(self, draws: Draws, seed: int, progress: float) -> Iteration:
        noise = torch.Generator().manual_seed(seed)
        trial = self.explore(draws, seed, noise)
        return Iteration(trial, self.learn(trial, noise, 1 - progress))

    def explore(self, draws: Draws, seed: int, noise: torch.Generator) -> list[Episode]:
        self.env.set_draws(draws)
        return run_trial(self.env, MemoryAdapter(self.actor, noise), self.episodes, seed)

    def learn(self, trial: list[Episode], noise: torch.Generator, remaining: float) -> dict[str, float]:
        sound = torch.from_numpy(unblown(trial))
        # Every rank must take as many steps.
        if not (minibatches := min(self.settings.minibatches, *ranks.gathered(int(sound.sum())))):
            return {}
        steps = Sequences(trial, self.actor)
        used = steps.deciding & sound
        loss = self._loss(trial, steps, used, remaining)
        # After the loss has seen the old policy, so that PPO's clipping also covers this change.
        self.actor.notice(steps.inputs, steps.live & sound)
        self.anneal(1 - remaining)
        slots, history = sound.nonzero()[:, 0], []
        for _ in range(self.settings.epochs):
            for batch in slots[torch.randperm(len(slots), generator=noise)].tensor_split(minibatches):
                time, column = used[:, batch].nonzero().T
                # Steps after the last decision have no gradient.
                features, _ = self.actor.features(steps.inputs[: int(time.max()) + 1, batch])
                total, parts = loss(features[time, column], (time, batch[column]))
                self.improve(total, self.actor)
                history.append({name: part.item() for name, part in parts.items()})
        return {name: float(np.mean([row[name] for row in history])) for name in history[0]}

    def _adam(self, module: nn.Module) -> torch.optim.Optimizer:
        return torch.optim.Adam(module.parameters(), self.settings.learning_rate, fused=True)

    @abstractmethod
    def _loss(self, trial: list[Episode], steps: Sequences, used: Tensor, remaining: float) -> Loss:
        """Prepare one batch's loss. `used` (L, N) marks the decisions; `remaining` falls from 1 to 0."""
