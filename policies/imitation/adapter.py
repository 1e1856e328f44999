"""The adapter of one-shot imitation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from curriculum.errors import InputError
from curriculum.settings import parse
from curriculum.space import Array
from policies.imitation.network import Form, Imitator, Steps
from policies.networks import load_weights
from policies.threads import one_torch_thread
from policies.trial import Episode


class ImitationAdapter:
    """It adapts once, before a trial. Without a demonstration it does what suits most draws."""

    kind = "imitation"
    exploring = False

    def __init__(self, policy: Imitator) -> None:
        self.policy = policy

    @classmethod
    def restore(cls, network: dict[str, Any], tensors: dict[str, Array]) -> "ImitationAdapter":
        policy = Imitator(parse(Form, network, "The policy's network"))
        load_weights(policy, tensors)
        return cls(policy)

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return self.policy.form.model_dump(), {name: each.numpy() for name, each in self.policy.state_dict().items()}

    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None:
        """Demonstrations of one slot serve for all."""
        if self.policy.form.with_actions and any(np.isnan(demo.action).any() for demo in demos):
            raise InputError(
                "This policy needs a demonstration's actions, which a recording lacks. Train without them."
            )
        with torch.no_grad(), one_torch_thread():
            weights = self.policy.adapt([Steps.watched(demo) for demo in demos]) if demos else self.policy.start
        self._weights = weights.detach().expand(count, -1).numpy().copy()
        self._action = np.zeros((count, self.policy.form.actions), np.float32)

    @torch.inference_mode()
    def act(self, observation: Array, reward: Array, live: Array, deciding: Array) -> Array:
        if deciding.any():
            weights, seen = torch.from_numpy(self._weights[deciding]), torch.from_numpy(observation[deciding, None])
            self._action[deciding] = self.policy(weights, seen)[:, 0].numpy()
        return self._action.copy()

    def update(self, episodes: Sequence[Episode]) -> None:
        """It learns nothing from its own episodes."""

    def settle(self) -> None:
        """It never explores."""

    def state(self) -> dict[str, Array]:
        return {"weights": self._weights.copy()}

    def load_state(self, state: dict[str, Array]) -> None:
        self._weights[:] = state["weights"]
