"""Neural episodic control (Pritzel et al., 2017): N-step returns are written to dictionaries, one for each action.

Gradient steps then move the keys, the values and the embedding, so that looking up predicts other returns.
"""

from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from curriculum.meta_env import MetaEnv
from curriculum.settings import Settings, Share
from curriculum.space import Draws
from policies.learners.base import Iteration, Learner, Phase
from policies.memory import Width
from policies.off_policy.episodic import Dictionaries, DictionaryForm, Entries, EpisodicAdapter
from policies.off_policy.moves import moves_in
from policies.trial import run_trial, unblown


class NecSettings(Settings):
    width: Width = 32
    key: Width = 8
    entries: Entries = 512
    """In each action's dictionary."""
    neighbours: Width = 16
    lookahead: PositiveInt = 20
    """The N of the N-step returns."""
    discount: Share | None = None
    """The task's own, unless given."""
    write_rate: Share = 0.1
    own_weight: NonNegativeFloat = 10_000.0
    """Of a trial's own entries, against the shared ones, which came from other draws."""
    epsilon: Share = 0.5
    """The share of random actions in training, at the start."""
    learning_rate: PositiveFloat = 1e-3
    updates: PositiveInt = 20
    batch: PositiveInt = 128


class Nec(Learner):
    settings: NecSettings
    settings_class = NecSettings

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__(env, episodes, settings)
        actions = torch.from_numpy(env.action_set())
        self.network = Dictionaries(DictionaryForm.of(env, self.settings, choices=len(actions), discount=env.discount))
        self.network.action_set.copy_(actions)
        self.optimiser = torch.optim.Adam(self.network.parameters(), fused=True)

    @classmethod
    def usual(cls, slots: int, episodes: int) -> dict[str, int]:
        return {"slots": min(slots, 64)}

    def recipe(self) -> list[Phase]:
        return [Phase("episodic", 1.0, self.iterate)]

    def adapter(self) -> EpisodicAdapter:
        return EpisodicAdapter(self.network)

    def iterate(self, draws: Draws, seed: int, progress: float) -> Iteration:
        s, network, noise = self.settings, self.network, torch.Generator().manual_seed(seed)

        def stray(action: Tensor, rows: Tensor, episode: int) -> Tensor:
            share = s.epsilon * (1 - 0.8 * progress) * (episode == 0)
            other = network.action_set[torch.randint(network.form.choices, rows.shape, generator=noise)]
            return torch.where(torch.rand(len(rows), 1, generator=noise) < share, other, action)

        self.env.set_draws(draws)
        trial = run_trial(self.env, adapter := EpisodicAdapter(network, seed, stray), self.episodes, seed)
        # Only first episodes are shared. Later ones know their draw, and would make every action look too good.
        adapter.reset(len(draws))
        with torch.no_grad():
            rows, (entries, real) = moves_in(trial[0])[0], adapter.entries(trial[0])
        real &= torch.from_numpy(unblown(trial))[:, None]
        if not real.any():
            return Iteration(trial, {})
        order = torch.randperm(int(real.sum()), generator=noise)
        rows, (choice, returns) = rows[real][order], entries[real][order, -3:-1].T
        if not network.scales.reward.count:
            # Only once, because a key must keep its meaning.
            network.scales.update(rows)
        observation, choice, losses = rows[:, : network.form.observations], choice.long(), []
        self.anneal(progress)
        # Before they are written, or each return would simply find itself.
        for picks in torch.randint(len(rows), (s.updates * bool(network.used.any()), s.batch), generator=noise):
            loss = (network.value(network.embed(observation[picks]), choice[picks]) - returns[picks]).square().mean()
            self.improve(loss, network)
            losses.append(loss.item())
        network.write(network.embed(observation).detach(), choice, returns, s.write_rate)
        return Iteration(trial, {"loss": sum(losses) / max(len(losses), 1)})
