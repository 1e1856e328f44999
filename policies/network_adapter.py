"""The common part of adapters that have one network, and keep what they learn in arrays."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from curriculum.meta_env import MetaEnv
from curriculum.settings import Settings, parse
from curriculum.space import Array
from policies.file import OWN
from policies.memory import Width
from policies.networks import load_weights
from policies.threads import one_torch_thread
from policies.trial import Episode

Stray = Callable[[Tensor, Tensor, int], Tensor]
"""Training's exploration: from actions (M, A), their slots (M,) and the episode's index, to those that are taken."""


class Form(Settings):
    """All that is needed to rebuild a network around stored weights."""

    observations: Annotated[int, Field(ge=1, le=1_000_000)]
    actions: Width

    @classmethod
    def of(cls, env: MetaEnv, settings: Settings | None = None, **others: Any) -> Any:
        """With the sizes of `env`, and those of the settings that it has fields for."""
        shared = settings.model_dump(include=set(cls.model_fields), exclude_none=True) if settings else {}
        return cls(observations=env.signature[0], actions=env.signature[1], **others | shared)


class Network(nn.Module):
    """Its parameters and buffers are what a policy file keeps."""

    form: Any
    form_class: ClassVar[type[Form]] = Form

    def __init__(self, form: Any) -> None:
        super().__init__()
        self.form = form


class NetworkAdapter(ABC):
    """A subclass says what a trial begins with, how it decides, and what it learns from an episode."""

    kind = OWN
    network: Any
    network_class: ClassVar[type[Network]]
    learned: dict[str, Tensor]
    """All that the trials have learned, each (N, ...) and of a fixed size."""

    def __init__(self, network: Network, seed: int = 0, stray: Stray | None = None) -> None:
        self.network, self.noise, self._stray = network, torch.Generator().manual_seed(seed), stray

    @abstractmethod
    def blank(self, count: int) -> dict[str, Tensor]:
        """What `learned` is when `count` trials begin."""

    @abstractmethod
    def decide(self, observation: Tensor, rows: Tensor) -> Tensor:
        """Actions (M, A), for observations (M, D) in M of the slots."""

    @abstractmethod
    def learn(self, episode: Episode) -> None:
        """Change `learned`, after an episode."""

    @classmethod
    def restore(cls, network: dict[str, Any], tensors: dict[str, Array]) -> Any:
        made = cls.network_class(parse(cls.network_class.form_class, network, "The policy's network"))
        load_weights(made, tensors)
        return cls(made)

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        tensors = {name: tensor.numpy() for name, tensor in self.network.state_dict().items()}
        return self.network.form.model_dump(mode="json"), tensors

    @property
    def exploring(self) -> bool:
        return False

    @torch.no_grad()
    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None:
        self.learned, self._action = self.blank(count), np.zeros((count, self.network.form.actions), np.float32)
        self._episode = 0

    @torch.no_grad()
    def act(self, observation: Array, reward: Array, live: Array, deciding: Array) -> Array:
        if len(rows := np.flatnonzero(deciding)):
            with one_torch_thread():
                action = self.decide(torch.from_numpy(observation[rows]), slots := torch.from_numpy(rows))
            self._action[rows] = (self._stray(action, slots, self._episode) if self._stray else action).numpy()
        return self._action.copy()

    @torch.no_grad()
    def update(self, episodes: Sequence[Episode]) -> None:
        with one_torch_thread():
            self.learn(episodes[-1])
        self._episode += 1

    def settle(self) -> None:  # noqa: B027
        """For a subclass that explores."""

    def state(self) -> dict[str, Array]:
        return {name: tensor.numpy().copy() for name, tensor in self.learned.items()}

    def load_state(self, state: dict[str, Array]) -> None:
        for name, array in state.items():
            self.learned[name][...] = torch.tensor(array)
