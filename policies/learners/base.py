"""What the runner asks of a learner."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from curriculum.meta_env import MetaEnv
from curriculum.settings import Settings
from curriculum.space import Array, Draws
from policies.trial import Episode, StorableAdapter


@dataclass(frozen=True)
class Iteration:
    trial: list[Episode]
    """What was run, one slot for each draw."""
    metrics: dict[str, float]


@dataclass(frozen=True)
class Phase:
    """One part of a recipe, such as a teacher's training or a student's."""

    name: str
    share: float
    """Of the whole budget."""
    iterate: Callable[[Draws, int, float], Iteration]
    """Given draws, a seed and the progress through this phase (0 to 1), learn from one batch."""


class Learner(nn.Module, ABC):
    """Its state is its modules and its optimiser. All randomness comes from each iteration's seed."""

    settings: Settings
    optimiser: torch.optim.Optimizer

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__()
        self.env, self.episodes = env, episodes

    @abstractmethod
    def recipe(self) -> list[Phase]: ...

    @abstractmethod
    def adapter(self) -> StorableAdapter:
        """The policy as it would be deployed now."""

    def state(self) -> dict[str, Array]:
        tensors = {f"learner/{name}": tensor for name, tensor in self.state_dict().items()}
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in moments.items()}
        return {name: tensor.numpy() for name, tensor in tensors.items()}

    def load_state(self, tensors: dict[str, Array]) -> None:
        weights, optimiser = {}, self.optimiser.state_dict()
        for key, tensor in tensors.items():
            match key.split("/"):
                case ["learner", name]:
                    weights[name] = torch.from_numpy(tensor)
                case ["optimiser", index, name]:
                    optimiser["state"].setdefault(int(index), {})[name] = torch.from_numpy(tensor)
        self.load_state_dict(weights)
        self.optimiser.load_state_dict(optimiser)
