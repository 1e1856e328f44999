"""The adapter of learners whose weights are frozen at run time: it adapts in its memory, if at all."""

from typing import Any

import numpy as np
import torch

from curriculum.settings import parse
from curriculum.space import Array
from policies.memory import Remembering, Shape
from policies.networks import Actor, load_weights


class MemoryAdapter(Remembering):
    def __init__(self, actor: Actor, noise: torch.Generator | None = None) -> None:
        """With `noise` it explores; without, it takes its best action."""
        super().__init__(actor.shape)
        self.actor, self._noise = actor, noise

    @classmethod
    def restore(cls, network: dict[str, Any], tensors: dict[str, Array]) -> "MemoryAdapter":
        actor = Actor(parse(Shape, network, "The policy's network"))
        load_weights(actor, tensors)
        return cls(actor)

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        tensors = {name: tensor.numpy() for name, tensor in self.actor.state_dict().items()}
        return self.actor.shape.model_dump(), tensors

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
