"""The replay buffer: whole trials, on a pool of draws whose oldest make way for the curriculum's newest."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from curriculum.space import Array, Draws, Space
from policies.off_policy.moves import moves_in
from policies.trial import Episode

BRIEF = 8
"""An episode with fewer decisions is kept out of the batch while it is in the context."""
UNREWARDED = 0.2
"""The chance of a context with no reward, against 1 more for any other."""


class Replay(nn.Module):
    """P draws, each with its last V trials, newest first, of up to L moves. They are buffers, so a run can resume."""

    rows: Tensor
    """(P, V, L, W): each trial's episodes end to end."""
    ends: Tensor
    """(P, V, K): one past the last move of each episode; all 0 where there is no trial."""
    rewarded: Tensor
    """(P, K): whether the newest trial had earned anything by the end of each episode."""
    draws: Tensor
    """(P, parameters + scatter)."""
    added: Tensor

    def __init__(self, space: Space, pool: int, visits: int, episodes: int, horizon: int, width: int) -> None:
        super().__init__()
        self._space = space
        self.register_buffer("rows", torch.zeros(pool, visits, episodes * horizon, width))
        self.register_buffer("ends", torch.zeros(pool, visits, episodes, dtype=torch.long))
        self.register_buffer("rewarded", torch.zeros(pool, episodes, dtype=torch.bool))
        self.register_buffer("draws", torch.zeros(pool, len(space) + space.scatter, dtype=torch.float64))
        self.register_buffer("added", torch.zeros((), dtype=torch.long))

    def seat(self, offered: Draws, rng: np.random.Generator) -> tuple[Draws, Array, Array]:
        """The draws to run, their places in the pool (N,), and which are the offered ones (N,).

        Where a draw keeps several trials, up to half of the slots go back to old ones.
        """
        (pool, visits), count = self.rows.shape[:2], len(offered)
        held = np.flatnonzero(self.ends[:, 0, -1])
        old = np.setdiff1d(held, (int(self.added) + np.arange(count)) % pool)
        again = rng.choice(old, min(len(old), count // 2 if visits > 1 else 0), replace=False)
        new = (int(self.added) + np.arange(count - len(again))) % pool
        self.added += len(new)
        self.ends[new], self.draws[new] = 0, torch.from_numpy(np.hstack([offered.unit, offered.scatter])[: len(new)])
        places = np.concatenate([new, again])
        return self._space.at(*np.hsplit(self.draws[places].numpy(), [len(self._space)])), places, np.isin(places, new)

    def add(self, trial: Sequence[Episode], places: Array, sound: Array) -> Tensor:
        """Keep the trials of the `sound` slots (N,), and return their moves (M, W)."""
        rows, real = zip(*((each[sound] for each in moves_in(episode)) for episode in trial), strict=True)
        ends, places = torch.stack([each.sum(1) for each in real], 1).cumsum(1), places[sound]
        moves = torch.cat(rows, 1)[torch.cat(real, 1)]
        joined = torch.zeros(len(places), *self.rows.shape[2:])
        joined[torch.arange(joined.shape[1]) < ends[:, -1:]] = moves
        self.rows[places] = torch.cat([joined[:, None], self.rows[places, :-1]], 1)
        self.ends[places] = torch.cat([ends[:, None], self.ends[places, :-1]], 1)
        earned = np.column_stack([episode.reward[:, sound].any(0) for episode in trial])
        self.rewarded[places] = torch.from_numpy(earned.cumsum(1) > 0)
        return moves

    def spans(self, count: int, before: int, after: int, noise: torch.Generator) -> tuple[Tensor, Tensor]:
        """Places in the pool (count,), and moves drawn evenly with those around each (count, before + after, W + 1).

        The drawn one is at index `before`. As in a `window`, rows beyond a trial's ends are 0.
        """
        lengths = self.ends[:, 0, -1]
        totals = lengths.cumsum(0)
        drawn = torch.randint(int(totals[-1]), (count,), generator=noise)
        place = torch.searchsorted(totals, drawn, right=True)[:, None]
        times = drawn[:, None] - (totals - lengths)[place] + torch.arange(-before, after)
        real = ((times >= 0) & (times < lengths[place]))[..., None]
        return place[:, 0], torch.cat([self._take(place, 0, times * real[..., 0]) * real, real], -1)

    def apart(self, tasks: int, context: int, batch: int, noise: torch.Generator) -> tuple[Tensor, ...]:
        """For each of some draws, a context from the start of its newest trial, and a batch from all its trials.

        Returns their places; the context (tasks, C, 2, W), each move after its forerunner or itself; how many moves
        each stands for (tasks, C); and the batch.
        """
        episodes = self.ends.shape[2]
        ends, totals = self.ends[:, 0], self.ends[:, :, -1].cumsum(1)
        # Where an episode is a few moves, a context that held the batch would give its rewards away.
        brief = self.rows.shape[2] < BRIEF * episodes
        # Contexts with no reward are rarer, so that the policy takes any context for the truth, as sampling needs.
        chance = (self.rewarded + UNREWARDED) * (ends < totals[:, -1:] if brief else ends > 0)
        chosen = torch.multinomial(chance.flatten(), tasks, True, generator=noise)[:, None]
        place, size = chosen // episodes, ends.flatten()[chosen]
        # Evenly spaced, from a random start, so that a short context is taken whole.
        steps, stride = torch.arange(min(context, self.rows.shape[2])), (size / context).clamp(min=1)
        times = ((steps + 0.999 * torch.rand(tasks, 1, generator=noise)) * stride).long()
        first, totals = size * brief, totals[place[:, 0]]
        drawn = first + (torch.rand(tasks, batch, generator=noise) * (totals[:, -1:] - first)).long()
        visit = torch.searchsorted(totals, drawn, right=True)
        others = self._take(place, visit, drawn - nn.functional.pad(totals, (1, 0)).gather(1, visit))
        times, real = times * (times < size), times < size
        follows = (times > 0) & (times[..., None] != ends[place]).all(2)
        recent = torch.stack([self._take(place, 0, times - follows.long()), self._take(place, 0, times)], 2)
        return place[:, 0], recent, stride * real, others

    def _take(self, place: Tensor, visit: Tensor | int, time: Tensor) -> Tensor:
        _, visits, length, width = self.rows.shape
        return nn.functional.embedding((place * visits + visit) * length + time, self.rows.view(-1, width))
