"""What the runner asks of a learner."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from gymnasium.spaces import Box
from torch import nn

from curriculum.errors import InputError
from curriculum.meta_env import MetaEnv
from curriculum.settings import Settings, parse
from curriculum.space import Array, Draws
from policies import ranks
from policies.trial import Episode, StorableAdapter


@dataclass(frozen=True)
class Iteration:
    trial: list[Episode]
    """What was run, one slot for each draw."""
    metrics: dict[str, float]
    other_steps: int = 0
    """Of the environment, besides the trial's."""
    given: Array | bool = True
    """(N,) false for slots that ran on draws of the learner's own choice, of which the curriculum does not hear."""


@dataclass(frozen=True)
class Phase:
    """One part of a recipe, such as a teacher's training or a student's."""

    name: str
    share: float
    """Of the whole budget."""
    iterate: Callable[[Draws, int, float], Iteration]
    """Given draws, a seed and the progress through this phase (0 to 1), learn from one batch."""
    together: int = 1
    """How many slots in a row share each draw."""


class Trainable(nn.Module):
    """Its state is its modules and its optimiser, and those of any other inside it."""

    optimiser: torch.optim.Optimizer

    def state(self) -> dict[str, Array]:
        tensors = {f"learner/{name}": tensor for name, tensor in self.state_dict().items()}
        for owner, optimiser in self._optimisers().items():
            for index, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser/{owner}/{index}/{name}": tensor for name, tensor in moments.items()}
        return {name: tensor.numpy() for name, tensor in tensors.items()}

    def load_state(self, arrays: dict[str, Array]) -> None:
        weights, saved = {}, {owner: optimiser.state_dict() for owner, optimiser in self._optimisers().items()}
        for key, array in arrays.items():
            match key.split("/"):
                case ["learner", name]:
                    weights[name] = torch.from_numpy(array)
                case ["optimiser", owner, index, name]:
                    saved[owner]["state"].setdefault(int(index), {})[name] = torch.from_numpy(array)
        self.load_state_dict(weights)
        for owner, optimiser in self._optimisers().items():
            optimiser.load_state_dict(saved[owner])

    def _optimisers(self) -> dict[str, torch.optim.Optimizer]:
        return {name: module.optimiser for name, module in self.named_modules() if isinstance(module, Trainable)}


class Learner(Trainable, ABC):
    """Made as `Learner(env, episodes, settings)`, which refuses a task that lacks what it needs.

    All randomness comes from each iteration's seed.
    """

    env: MetaEnv
    settings: Any
    settings_class: ClassVar[type[Settings]] = Settings
    """What a config's section `learner` is read as."""
    adapter_class: ClassVar[Any] = None
    """Of a user's own learner: the class of its adapter, where that is its own too."""
    family = ""
    """Tasks bring defaults for some families."""
    adapts = True
    continuous = False
    """Whether it needs continuous actions."""
    distributable = False
    """Whether all its learning goes through `improve` and normalisers, and as often on every rank of `torchrun`."""
    reads_demos = False
    """Whether it trains on `env.demos`, where there are any."""

    def __init__(self, env: MetaEnv, episodes: int, settings: dict[str, Any]) -> None:
        super().__init__()
        self.env, self.episodes, self.settings = env, episodes, parse(self.settings_class, settings, "learner")
        if self.continuous and not isinstance(env.single_action_space, Box):
            raise InputError("This learner needs continuous actions, and the task has choices. Use `rl2`.")

    @classmethod
    def usual(cls, slots: int, episodes: int) -> dict[str, int]:
        """Its own default `slots` and `episodes`, given the task's."""
        return {}

    @abstractmethod
    def recipe(self) -> list[Phase]: ...

    @abstractmethod
    def adapter(self) -> StorableAdapter:
        """The policy as it would be deployed now."""

    def forget_draws(self) -> None:
        """Called when its state goes on in a run with other ranges."""

    def anneal(self, progress: float) -> None:
        """Let `settings.learning_rate` fall in a line to nothing."""
        self.optimiser.param_groups[0]["lr"] = self.settings.learning_rate * (1 - progress)

    def improve(self, loss: torch.Tensor, policy: nn.Module) -> None:
        """One step of the optimiser, with the policy's gradient clipped."""
        self.optimiser.zero_grad()
        loss.backward()
        ranks.average([each.grad for each in self.parameters() if each.grad is not None] if ranks.count() > 1 else [])
        nn.utils.clip_grad_norm_(policy.parameters(), 1.0, foreach=True)
        self.optimiser.step()
