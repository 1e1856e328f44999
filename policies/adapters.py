"""The adapter of learners whose weights are frozen at run time: it adapts in its memory, if at all."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from curriculum.errors import InputError, choose
from curriculum.settings import parse
from curriculum.space import Array
from policies.networks import Actor, Shape
from policies.trial import Adapter, Episode


class MemoryAdapter:
    kind = "memory"

    def __init__(self, actor: Actor, noise: torch.Generator | None = None) -> None:
        """With `noise` it explores; without, it takes its best action."""
        self.actor, self._noise = actor, noise

    @classmethod
    def restore(cls, network: dict[str, Any], tensors: dict[str, Array]) -> "MemoryAdapter":
        actor = Actor(parse(Shape, network, "The policy's network"))
        try:
            actor.load_state_dict({name: torch.from_numpy(array) for name, array in tensors.items()})
        except RuntimeError:
            raise InputError("The policy's weights do not fit its network. Copy the file again.") from None
        return cls(actor)

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        tensors = {name: tensor.numpy() for name, tensor in self.actor.state_dict().items()}
        return self.actor.shape.model_dump(), tensors

    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None:
        shape = self.actor.shape
        self._state: dict[str, Array] = {
            "memory": np.zeros((2, 1, count, shape.memory), np.float32),
            "action": np.zeros((count, shape.actions), np.float32),
            "reward": np.zeros(count, np.float32),
            "first": np.ones(count, np.float32),
        }

    @torch.inference_mode()
    def act(self, observation: Array, reward: Array, live: Array, deciding: Array) -> Array:
        state, rows = self._state, np.flatnonzero(live)
        # An episode's first step hears the reward that ended the episode before.
        reward = np.where(state["first"], state["reward"], reward).astype(np.float32)
        heard = observation, state["action"], reward, state["first"]
        inputs = self.actor.inputs(*(torch.from_numpy(array[rows]) for array in heard))
        hidden, cell = torch.from_numpy(state["memory"].take(rows, 2))
        features, memory = self.actor.features(inputs[None], (hidden, cell))
        if memory is not None:
            state["memory"][:, :, rows] = torch.stack(memory).numpy()
        state["first"][rows] = 0
        if deciding.any():
            output = self.actor.head(features[0, torch.from_numpy(deciding[rows])])
            state["action"][deciding] = self.actor.actions.choose(output, self._noise).numpy()
        return state["action"].copy()

    def update(self, episodes: Sequence[Episode]) -> None:
        last = episodes[-1]
        self._state["reward"][:] = last.reward[last.length - 1, np.arange(len(last.success))]
        self._state["first"][:] = 1

    def state(self) -> dict[str, Array]:
        return {name: array.copy() for name, array in self._state.items()}

    def load_state(self, state: dict[str, Array]) -> None:
        self._state = {name: array.copy() for name, array in state.items()}


ADAPTERS = {MemoryAdapter.kind: MemoryAdapter}


def load_adapter(kind: str, network: dict[str, Any], tensors: dict[str, Array]) -> Adapter:
    return choose("adapter", kind, ADAPTERS).restore(network, tensors)
