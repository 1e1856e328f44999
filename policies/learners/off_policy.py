"""What the learners share that run trials into a replay buffer, and then learn from all that it holds."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from curriculum.errors import InputError
from curriculum.meta_env import MetaEnv
from curriculum.settings import Settings, Share
from curriculum.space import Draws
from policies.learners.base import Iteration, Learner, Phase
from policies.memory import Width
from policies.network_adapter import Form, NetworkAdapter
from policies.off_policy.actor_critic import Replayed
from policies.off_policy.moves import row_size
from policies.off_policy.replay import Replay
from policies.trial import run_trial, unblown

DRIFT = 0.8
"""The correlation of the noise from one decision to the next."""
MOST_NUMBERS = 500_000_000
"""In a replay buffer: 2 GB."""


class OffPolicySettings(Settings):
    width: Width = 64
    learning_rate: PositiveFloat = 2e-3
    updates: PositiveInt = 200
    """After each batch of trials."""
    batch: PositiveInt = 256
    capacity: PositiveInt = 100_000
    """Decisions in the replay buffer. It always has room for two batches of trials."""
    noise: NonNegativeFloat = 1.0
    """On the actions of training, at the start, as a share of the task's exploration."""


class Wandering:
    """Noise that drifts over several decisions, for all but a trial's last episode, which the curriculum judges."""

    def __init__(self, spread: float, episodes: int, shape: tuple[int, ...], seed: int) -> None:
        self._noise, self._spreads = torch.Generator().manual_seed(seed), [spread] * max(episodes - 1, 1) + [0]
        self._drift = torch.randn(episodes, *shape, generator=self._noise)
        # Some trials have none, because a deployed policy must infer from episodes that have none.
        self._share = (2 * torch.rand(shape[0], 1, generator=self._noise) - 0.5).clamp(min=0)

    def __call__(self, action: Tensor, rows: Tensor, episode: int) -> Tensor:
        fresh = torch.randn(action.shape, generator=self._noise)
        self._drift[episode, rows] = drift = DRIFT * self._drift[episode, rows] + (1 - DRIFT**2) ** 0.5 * fresh
        return (action + self._spreads[episode] * self._share[rows] * drift).clamp(-1, 1)


class OffPolicy(Learner):
    settings: OffPolicySettings
    family, continuous = "off-policy", True
    explorer_class: Any = None
    """The adapter of training, where it is another."""
    hidden: Tensor
    """(pool, P): each draw's true parameters."""
    visits = 1
    """Trials that the pool keeps of each draw."""

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, episodes, settings)
        each, width = self.visits * episodes * env.horizon, row_size(Form.of(env))
        pool = max(self.settings.capacity // each, 2 * env.num_envs)
        if pool * each * width > MOST_NUMBERS:
            raise InputError("The replay buffer would take over 2 GB. Lower learner.capacity, `slots` or `episodes`.")
        self.replay = Replay(env.space, pool, self.visits, episodes, env.horizon, width)
        self.register_buffer("hidden", torch.zeros(pool, env.hidden.shape[1]))
        self.network = self.adapter_class.network_class(self.form())

    @classmethod
    def usual(cls, slots: int, episodes: int) -> dict[str, int]:
        return {"slots": min(slots, 16)}

    def recipe(self) -> list[Phase]:
        return [Phase("replay", 1.0, self.iterate)]

    def adapter(self) -> NetworkAdapter:
        return self.adapter_class(self.network)

    def explorer(self, seed: int, progress: float) -> NetworkAdapter:
        spread = self.settings.noise * self.env.exploration * (1 - 0.8 * progress)
        stray = Wandering(spread, self.episodes, (self.env.num_envs, self.env.signature[1]), seed + 1)
        return (self.explorer_class or self.adapter_class)(self.network, seed, stray)

    def iterate(self, draws: Draws, seed: int, progress: float) -> Iteration:
        draws, places, given = self.replay.seat(draws, np.random.default_rng(seed))
        self.env.set_draws(draws)
        self.hidden[places] = torch.from_numpy(self.env.hidden)
        trial = run_trial(self.env, self.explorer(seed, progress), self.episodes, seed)
        if not (sound := unblown(trial)).any():
            return Iteration(trial, {}, given=given)
        moves = self.replay.add(trial, places, sound)
        # Later the learning rate is too low for the networks to follow a change of scale.
        if progress < 0.5 or not self.network.scales.reward.count:
            self.network.scales.update(moves)
        self.anneal(progress)
        noise, history = torch.Generator().manual_seed(seed), dict[str, list[Tensor]]()
        for number in range(self.settings.updates):
            parts = self.losses(number, progress, noise)
            self.step(torch.stack(list(parts.values())).sum())
            for name, part in parts.items():
                history.setdefault(name, []).append(part.detach())
        return Iteration(trial, {name: torch.stack(each).mean().item() for name, each in history.items()}, given=given)

    def forget_draws(self) -> None:
        self.replay.ends.zero_()

    def history(self, most: int) -> int:
        """Short enough that training meets windows without the trial's first move, as a longer trial will."""
        return max(min(most, self.episodes * self.env.horizon - 2), 1)

    def step(self, loss: Tensor) -> None:
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()

    @abstractmethod
    def form(self) -> Form:
        """Of its network."""

    @abstractmethod
    def losses(self, number: int, progress: float, noise: torch.Generator) -> dict[str, Tensor]:
        """The terms of one update's loss."""


class ValuedSettings(OffPolicySettings):
    discount: Share | None = None
    """The task's own, unless given."""
    dither: NonNegativeFloat = 0.0
    """Noise that stays on its actions once deployed, as a share of the task's exploration."""
    identify: NonNegativeFloat = 0.0
    """The weight of a side loss that asks the context to predict the true parameters."""


class ByValue(OffPolicy):
    """With an actor-critic."""

    settings: ValuedSettings

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, episodes, settings)
        self.identifier = nn.Linear(self.network.form.context, max(env.hidden.shape[1], 1))
        self.optimiser = torch.optim.Adam(self.parameters(), fused=True)

    def form(self, **others: Any) -> Form:
        env, discount = self.env, self.env.discount if self.settings.discount is None else self.settings.discount
        span = float((discount ** np.arange(env.horizon)).sum())
        kind = self.adapter_class.network_class.form_class
        sizes = {"horizon": env.horizon, "discount": discount, "spread": env.exploration, "span": span}
        return kind.of(env, self.settings, **sizes, **others)

    def step(self, loss: Tensor) -> None:
        super().step(loss)
        self.network.brain.follow()

    def identified(self, context: Tensor, places: Tensor) -> dict[str, Tensor]:
        """The side loss, for contexts (M, Z) of the draws at these places in the pool (M,)."""
        if not (self.settings.identify and len(self.env.space)):
            return {}
        hidden = self.hidden[places]
        return {"identify": self.settings.identify * nn.functional.l1_loss(self.identifier(context), hidden)}

    def valued(self, batch: Replayed, number: int, entropy: float, noise: torch.Generator) -> dict[str, Tensor]:
        """The critics' loss for moves (M, ...), and at every other update the actor's."""
        brain, batch = self.network.brain, Replayed(*(each[None] for each in batch))
        critic = {"critic": brain.critic_loss(batch, entropy, noise).mean()}
        return critic | ({"actor": brain.actor_loss(batch, entropy, noise).mean()} if number % 2 else {})
