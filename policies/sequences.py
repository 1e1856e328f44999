"""Lay a trial's episodes end to end in each slot, as a recurrent network met them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from curriculum.space import Array
from policies.networks import Actor
from policies.trial import Episode


class Sequences:
    """L is the longest trial's number of steps. Shorter trials are padded with zeros at their end."""

    def __init__(self, trial: Sequence[Episode], actor: Actor) -> None:
        self._trial = trial
        self.ends = np.cumsum([episode.length for episode in trial], 0)
        """(K, N) one past the last step of each episode."""
        self._places = []
        for episode, end in zip(trial, self.ends, strict=True):
            time, slot = np.nonzero(episode.live)
            self._places.append((time + (end - episode.length)[slot], slot))

        self.live = self.join([episode.live for episode in trial])
        self.deciding = self.join([episode.deciding for episode in trial])
        self.action = self.join([episode.action for episode in trial])
        observation = self.join([episode.observation[:-1] for episode in trial])
        reward = self.join([episode.reward for episode in trial])
        first = torch.zeros_like(reward)
        first[self.ends - [episode.length for episode in trial], np.arange(reward.shape[1])] = 1
        self.inputs = actor.inputs(observation, _delayed(self.action), _delayed(reward), first)
        """(L, N, input_size)."""

    def join(self, arrays: Sequence[Array]) -> Tensor:
        """One (T, N, ...) array an episode -> (L, N, ...)."""
        joined = np.zeros((self.ends.max(), *arrays[0].shape[1:]), arrays[0].dtype)
        for episode, array, places in zip(self._trial, arrays, self._places, strict=True):
            joined[places] = array[episode.live]
        return torch.from_numpy(joined)

    def episode(self, joined: Tensor, index: int) -> Array:
        """(L, N, ...) -> one episode's (T, N, ...)."""
        live, source = self._trial[index].live, joined.numpy()
        array = np.zeros((len(live), *source.shape[1:]), source.dtype)
        array[live] = source[self._places[index]]
        return array


def _delayed(steps: Tensor) -> Tensor:
    return torch.cat([torch.zeros_like(steps[:1]), steps[:-1]])
