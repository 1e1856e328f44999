"""Moves: what happened from one decision to the next, each packed as one row of 2D + A + 2 numbers."""

from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from curriculum.space import Array
from policies.memory import CLIP
from policies.network_adapter import Form, NetworkAdapter
from policies.networks import Normaliser
from policies.trial import PENDING, Episode

Few = Annotated[int, Field(ge=1, le=100)]
REMEMBERED = 5
"""Batches that the statistics rest on."""


class Moves(NamedTuple):
    observation: Tensor
    """(..., D)."""
    action: Tensor
    """(..., A)."""
    reward: Tensor
    """(..., 1): all that was earned up to the next decision."""
    after: Tensor
    """(..., D): the observation at the next decision, or at the episode's end."""
    ended: Tensor
    """(..., 1): 1 where nothing can follow. A time limit does not count."""

    @classmethod
    def of(cls, rows: Tensor, observations: int) -> "Moves":
        return cls(*rows.split([observations, rows.shape[-1] - 2 * observations - 2, 1, observations, 1], -1))


def row_size(form: Form) -> int:
    return 2 * form.observations + form.actions + 2


def moves_in(episode: Episode) -> tuple[Tensor, Tensor]:
    """The rows (N, H, W) of each slot's moves, padded with zeros, and which of them are real (N, H)."""
    slot, time = np.nonzero(episode.deciding.T)
    last = np.append(slot[1:] != slot[:-1], True)
    until = np.where(last, episode.length[slot], np.roll(time, -1))
    earned = np.vstack([0 * episode.reward[:1], episode.reward.cumsum(0, float)])
    columns = episode.observation[time, slot], episode.action[time, slot], earned[until, slot] - earned[time, slot]
    counts = episode.deciding.sum(0)
    real = np.arange(counts.max()) < counts[:, None]
    flat = np.column_stack([*columns, episode.observation[until, slot], last & episode.terminated[slot]])
    rows = np.zeros((*real.shape, flat.shape[1]), np.float32)
    rows[real] = flat
    return torch.from_numpy(rows), torch.from_numpy(real)


def appended(kept: Tensor, rows: Tensor, real: Tensor) -> Tensor:
    """The newest of `kept` (N, L, W), oldest first, followed by the real ones of `rows` (N, H, W)."""
    places = torch.arange(kept.shape[1]) + real.sum(1, keepdim=True)
    return torch.cat([kept, rows], 1).take_along_dim(places[..., None], 1)


class Scales(nn.Module):
    """The running statistics of observations, of their changes, and of rewards."""

    def __init__(self, form: Form) -> None:
        super().__init__()
        self.size = form.observations
        self.observation, self.change, self.reward = Normaliser(self.size), Normaliser(self.size), Normaliser(1)

    def update(self, rows: Tensor) -> None:
        moves = Moves.of(rows, self.size)
        self.observation.update(moves.observation)
        self.change.update(moves.after - moves.observation)
        self.reward.update(moves.reward)
        # The wild moves of early training would otherwise dwarf all later ones.
        for each in (self.observation, self.change, self.reward):
            each.count.clamp_(max=REMEMBERED * len(rows))

    def seen(self, observation: Tensor) -> Tensor:
        return self.observation.clipped(observation)

    def forward(self, rows: Tensor) -> Tensor:
        """Rows for a network to read: normalised, and with the change in place of the later observation."""
        observation, action, reward, after, ended = Moves.of(rows, self.size)
        parts = self.observation(observation), action, self.reward(reward), self.change(after - observation), ended
        return torch.cat(parts, -1).clamp(-CLIP, CLIP)


class Recalling(NetworkAdapter):
    """Keeps each trial's last `history` moves, also from earlier episodes, as `window` (N, history, W + 1).

    The oldest comes first. The last column is 1 for a real move; before the trial's first, all is 0.
    """

    def blank(self, count: int) -> dict[str, Tensor]:
        form = self.network.form
        # The move under way: its observation, action and reward so far, and 1 if there is one.
        begun = torch.zeros(count, form.observations + form.actions + 2)
        return {"window": torch.zeros(count, form.history, row_size(form) + 1), f"{PENDING}begun": begun}

    def act(self, observation: Array, reward: Array, live: Array, deciding: Array) -> Array:
        begun = self.learned[f"{PENDING}begun"].numpy()
        begun[:, -2] += reward
        self._finish(np.flatnonzero(deciding & (begun[:, -1] > 0)), observation, 0 * live)
        action = super().act(observation, reward, live, deciding)
        begun[deciding] = np.column_stack([observation, action, 0 * live, live])[deciding]
        return action

    def learn(self, episode: Episode) -> None:
        begun = self.learned[f"{PENDING}begun"].numpy()
        # `act` was not called after the very last step.
        begun[:, -2] += episode.reward[-1]
        self._finish(np.arange(len(begun)), episode.final_observation, episode.terminated)
        begun[:] = 0

    def _finish(self, rows: Array, after: Array, ended: Array) -> None:
        window, begun = self.learned["window"].numpy(), self.learned[f"{PENDING}begun"].numpy()
        window[rows, :-1] = window[rows, 1:]
        window[rows, -1] = np.column_stack([begun[:, :-1], after, ended, begun[:, -1]])[rows]
