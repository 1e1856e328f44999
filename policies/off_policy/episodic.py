"""Neural episodic control's dictionaries and its adapter: an action is worth what it earned in like states."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from curriculum.meta_env import MOST_CHOICES
from curriculum.settings import Share
from policies.memory import TINY, Width
from policies.network_adapter import Form, Network, NetworkAdapter
from policies.networks import mlp
from policies.off_policy.moves import Moves, Scales, appended, moves_in
from policies.trial import Episode

SOFTENING = 1e-3
"""Added to a squared distance, in the kernel that is one over it."""
SAME = 1e-3
"""The squared distance within which two keys are the same."""
OWN = 256
"""The entries that one trial keeps."""
Entries = Annotated[int, Field(ge=1, le=65536)]


class DictionaryForm(Form):
    choices: Annotated[int, Field(ge=1, le=MOST_CHOICES)]
    width: Width
    key: Width
    entries: Entries
    neighbours: Width
    lookahead: PositiveInt
    discount: Share
    own_weight: NonNegativeFloat


def kernel(squared: Tensor) -> Tensor:
    return 1 / (squared + SOFTENING)


def n_step_returns(reward: Tensor, ended: Tensor, ahead: Tensor, real: Tensor, steps: int, discount: float) -> Tensor:
    """(N, H): the next `steps` rewards, and then the value `ahead` of the last of those moves. All are (N, H)."""
    more, returns = nn.functional.pad(real[:, 1:], (0, 1)), reward + discount * (1 - ended) * ahead
    for _ in range(min(steps, reward.shape[1]) - 1):
        returns = torch.where(more, reward + discount * returns.roll(-1, 1), returns)
    return returns


def _merged(keys: Tensor, returns: Tensor) -> tuple[Tensor, Tensor]:
    """Equal keys (M, K) as one, with the mean of their returns, in the order in which they came."""
    _, first, group = np.unique(keys.numpy(), return_index=True, return_inverse=True, axis=0)
    means, order = np.bincount(group.ravel(), returns.numpy()) / np.bincount(group.ravel()), first.argsort()
    return keys[first[order]], torch.from_numpy(means[order]).float()


class Dictionaries(Network):
    """One for each of C actions, of E entries."""

    form: DictionaryForm
    form_class = DictionaryForm
    action_set: Tensor
    """(C, A)."""
    used: Tensor
    """(C, E): when each entry was last written or a neighbour; 0 where it is empty."""

    def __init__(self, form: DictionaryForm) -> None:
        super().__init__(form)
        self.scales, self.encoder = Scales(form), mlp(form.observations, form.width, form.key, 1.0)
        self._neighbours = min(form.neighbours, form.entries)
        self.keys = nn.Parameter(torch.zeros(form.choices, form.entries, form.key))
        self.values = nn.Parameter(torch.zeros(form.choices, form.entries))
        self.register_buffer("action_set", torch.zeros(form.choices, form.actions))
        self.register_buffer("used", torch.zeros(form.choices, form.entries, dtype=torch.long))

    def embed(self, observation: Tensor) -> Tensor:
        return self.encoder(self.scales.seen(observation))

    def choice_of(self, action: Tensor) -> Tensor:
        """(...) of (..., A): the nearest of the set."""
        return (action[..., None, :] - self.action_set).square().sum(-1).argmin(-1)

    @torch.no_grad()
    def nearest(self, keys: Tensor, choice: int | slice = slice(None)) -> tuple[Tensor, Tensor]:
        """The squared distances and the places (C, M, neighbours) for keys (M, K). Empty ones are infinitely far."""
        stored, empty = self.keys[choice], self.used[choice] == 0
        offset = stored.square().sum(-1).masked_fill(empty, torch.inf)
        found = (offset[..., None, :] - 2 * keys @ stored.mT).topk(self._neighbours, largest=False)
        return (found.values + keys.square().sum(1, keepdim=True)).clamp(min=0), found.indices

    def sums(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """For keys (M, K): the neighbours' weighted values and their weights, each summed to (M, C)."""
        squared, places = self.nearest(keys)
        weight = kernel(squared)
        return (weight * self.values[:, None].take_along_dim(places, 2)).sum(2).T, weight.sum(2).T

    def value(self, keys: Tensor, choice: Tensor) -> Tensor:
        """(M,) of one action each, with gradients to the keys, the neighbours' keys and their values."""
        places = torch.zeros(len(keys), self._neighbours, dtype=torch.long)
        for each in choice.unique().tolist():
            places[choice == each] = self.nearest(keys[choice == each], each)[1]
        at = choice[:, None], places
        weight = kernel((keys[:, None] - self.keys[at]).square().sum(2)) * (self.used[at] > 0)
        self.used[at] = self.used[at].sign() * self.used.max()
        return (weight * self.values[at]).sum(1) / (weight.sum(1) + TINY)

    @torch.no_grad()
    def write(self, keys: Tensor, choice: Tensor, returns: Tensor, rate: float) -> None:
        """A key that is there moves its value by `rate`. Any other takes the place that has longest gone unused."""
        now = self.used.max() + 1
        for each in choice.unique().tolist():
            own, wanted = _merged(keys[choice == each], returns[choice == each])
            squared, places = (part[:, 0] for part in self.nearest(own, each))
            known, mean = squared < SAME, self.values[each].clone()
            mean.scatter_reduce_(0, places[known], wanted[known], "mean", include_self=False)
            self.values[each].lerp_(mean, rate)
            self.used[each, places[known]] = now
            # A quarter at most, so that one batch does not sweep the dictionary clean.
            new = (~known).nonzero()[: -(-self.form.entries // 4), 0]
            places = self.used[each].argsort(stable=True)[: len(new)]
            self.keys[each, places], self.values[each, places], self.used[each, places] = own[new], wanted[new], now


class EpisodicAdapter(NetworkAdapter):
    """Each trial writes entries of its own, beside the shared ones. It takes no gradient step."""

    kind = "episodic"
    network: Dictionaries
    network_class = Dictionaries

    def blank(self, count: int) -> dict[str, Tensor]:
        # A key, its action, its return, and 1 once it is written. The newest is last.
        return {"entries": torch.zeros(count, OWN, self.network.form.key + 3)}

    def decide(self, observation: Tensor, rows: Tensor) -> Tensor:
        worth = self.worth(self.network.embed(observation)[:, None], rows)[:, 0]
        # Of equals the gentlest, so that an untrained policy leaves the task's controller alone.
        return self.network.action_set[(worth - 1e-7 * self.network.action_set.abs().sum(1)).argmax(1)]

    def worth(self, keys: Tensor, rows: Tensor) -> Tensor:
        """(M, H, C) for keys (M, H, K) in M of the slots."""
        form, entries = self.network.form, self.learned["entries"]
        entries = entries[rows, OWN - int(entries[..., -1].sum(1).max()) :]
        total, weight = (each.unflatten(0, keys.shape[:2]) for each in self.network.sums(keys.flatten(0, 1)))
        own = form.own_weight * kernel(torch.cdist(keys, entries[..., :-3]).square()) * entries[:, None, :, -1]
        chosen = nn.functional.one_hot(entries[..., -3].long(), form.choices).float()
        return (total + own * entries[:, None, :, -2] @ chosen) / (weight + own @ chosen + TINY)

    def entries(self, episode: Episode) -> tuple[Tensor, Tensor]:
        """What an episode writes (N, H, K + 3), and which of those are real (N, H)."""
        form, (rows, real) = self.network.form, moves_in(episode)
        moves = Moves.of(rows, form.observations)
        ahead = self.worth(self.network.embed(moves.after), torch.arange(len(rows))).amax(2)
        returns = n_step_returns(moves.reward[..., 0], moves.ended[..., 0], ahead, real, form.lookahead, form.discount)
        rest = torch.stack([self.network.choice_of(moves.action), returns, real], -1)
        return torch.cat([self.network.embed(moves.observation), rest], -1), real

    def learn(self, episode: Episode) -> None:
        self.learned["entries"] = appended(self.learned["entries"], *self.entries(episode))
