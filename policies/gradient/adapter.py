"""The adapter of the gradient-based learners."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from curriculum.settings import parse
from curriculum.space import Array
from policies.gradient.inner import Batch, Rollouts, adapt, descend
from policies.gradient.network import Plastic
from policies.networks import load_weights
from policies.threads import one_torch_thread
from policies.trial import PENDING, Episode


class GradientAdapter:
    """A round explores for `rollouts` episodes before each of its inner steps, and then the policy does its best.

    It stays so while it succeeds. After a miss another round begins, from where it is.
    """

    kind = "gradient"
    policy_class: ClassVar[type[Plastic]] = Plastic

    def __init__(self, policy: Plastic, seed: int = 0, together: bool = False, jitter: float = 0.0) -> None:
        """The last two are for training. `together` runs each step's episodes side by side, and lets the last ones
        explore as well. `jitter` is the spread of noise on the actions of a policy that explores by its context."""
        self.policy, self._together, self._jitter, self._rng = policy, together, jitter, np.random.default_rng(seed)

    @classmethod
    def restore(cls, network: dict[str, Any], tensors: dict[str, Array]) -> "GradientAdapter":
        policy = cls.policy_class(parse(cls.policy_class.plan_class, network, "The policy's network"))
        load_weights(policy, tensors)
        # The first use of torch.func takes over a second, for which the arm should not wait.
        descend(torch.sum, torch.zeros(1), 0.0)
        return cls(policy)

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return self.policy.plan.model_dump(), {name: each.numpy() for name, each in self.policy.state_dict().items()}

    @property
    def exploring(self) -> bool:
        return bool((self._stage < self.policy.plan.steps).any())

    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None:
        actions = self.policy.plan.actions
        self._adapted, self._action = np.zeros((count, 2, actions), np.float32), np.zeros((count, actions), np.float32)
        self._stage, self._waited = np.zeros((2, count), int)
        self._noise = self._draw()
        self._contexts: list[Array] = []
        self.rollouts: list[Rollouts] = []
        """The episodes that the next inner step is for; or in training, all of them."""

    @torch.inference_mode()
    def act(self, observation: Array, reward: Array, live: Array, deciding: Array) -> Array:
        plan, context = self.policy.plan, self._adapted[:, 0]
        if deciding.any() or plan.latent:
            spread = np.exp(self.policy.log_spread.numpy(force=True)[self._stage] + self._adapted[:, 1])
            spread *= (self._together | (self._stage < plan.steps))[:, None]
            if plan.latent:
                context = (context + spread * self._noise).astype(np.float32)
                noise = self._jitter * self._rng.standard_normal(context.shape)
            else:
                noise = spread * (self._noise if plan.mirrored else self._rng.standard_normal(context.shape))
        if deciding.any():
            mean = self._mean(torch.from_numpy(observation[deciding]), torch.from_numpy(context[deciding]), deciding)
            self._action[deciding] = mean.numpy() + noise[deciding]
        self._contexts.append(context.copy())
        return self._action.copy()

    def update(self, episodes: Sequence[Episode]) -> None:
        plan, last = self.policy.plan, episodes[-1]
        self.rollouts.append(
            Rollouts(last.observation[:-1], np.array(self._contexts), last.action, last.reward, last.deciding)
        )
        self._contexts, exploring = [], self._stage < plan.steps
        if not self._together:
            del self.rollouts[: -plan.rollouts]
        self._waited += exploring
        due = exploring & (self._together | (self._waited == plan.rollouts))
        # Slots that missed at different times are at different stages.
        for stage, rows in [(stage, due & (self._stage == stage)) for stage in np.unique(self._stage[due])]:
            self._step(int(stage), np.flatnonzero(rows))
        again = ~exploring & (last.success == 0)
        self._stage[again], self._adapted[again, 1], self._waited[due] = 0, 0, 0
        self._noise = np.where(self._waited[:, None] % 2, -self._noise, self._draw())

    def settle(self) -> None:
        self._stage[:], self._waited[:] = self.policy.plan.steps, 0

    def state(self) -> dict[str, Array]:
        pending = {"waited": self._waited, "noise": self._noise}
        for number, rollouts in enumerate(self.rollouts):
            pending |= {f"{number}/{part}": array for part, array in rollouts._asdict().items()}
        state = {"adapted": self._adapted, "stage": self._stage} | {PENDING + name: pending[name] for name in pending}
        return {name: array.copy() for name, array in state.items()}

    def load_state(self, state: dict[str, Array]) -> None:
        self._adapted[:], self._stage[:], self._contexts = state["adapted"], state["stage"], []
        self._waited[:], self._noise[:] = state.get(f"{PENDING}waited", 0), state.get(f"{PENDING}noise", self._noise)
        numbers = range(sum(name.endswith("/reward") for name in state))
        self.rollouts = [Rollouts(*(state[f"{PENDING}{n}/{part}"] for part in Rollouts._fields)) for n in numbers]

    def _mean(self, observation: Tensor, context: Tensor, rows: Array) -> Tensor:
        return self.policy(observation, context)

    def _draw(self) -> Array:
        """(N, A) for one episode. Each is the reverse of the one beside it, or of the one before."""
        noise = self._rng.standard_normal(self._action.shape)
        if self._together:
            noise[1::2] = -noise[:-1:2]
        return np.sign(noise) if self.policy.plan.mirrored else noise

    def _step(self, stage: int, rows: Array) -> None:
        plan = self.policy.plan
        if self._together:
            rollouts, each = self.rollouts[-1], plan.rollouts
        else:
            rollouts, each = Rollouts(*(_side_by_side(parts, rows) for parts in zip(*self.rollouts, strict=True))), 1
        with torch.no_grad(), one_torch_thread():
            self._descend(rollouts, stage, rows, each)
        self._stage[rows] = stage + 1

    def _descend(self, rollouts: Rollouts, stage: int, rows: Array, each: int) -> None:
        """`each` of the `rows` in a row are one task's."""
        start, batch = torch.from_numpy(self._adapted[rows[::each]]), Batch.of(self.policy.plan, rollouts)
        self._adapted[rows] = adapt(self.policy, start, batch, stage).numpy().repeat(each, 0)


def _side_by_side(arrays: Sequence[Array], rows: Array) -> Array:
    """R of (T, N, ...), whatever their lengths -> (T, rows * R, ...), with each row's episodes together."""
    joined = np.zeros((max(map(len, arrays)), len(rows), len(arrays), *arrays[0].shape[2:]), arrays[0].dtype)
    for number, array in enumerate(arrays):
        joined[: len(array), :, number] = array[:, rows]
    return joined.reshape(len(joined), -1, *joined.shape[3:])
