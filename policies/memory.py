"""What a policy that adapts in its memory has, whichever code runs its network."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from curriculum.meta_env import MetaEnv
from curriculum.settings import Settings
from curriculum.space import Array
from policies.trial import Episode

Width = Annotated[int, Field(ge=1, le=4096)]
TINY, CLIP = 1e-8, 10.0
"""What is added to an input's variance, and the most standard deviations that are let through."""
MISFIT = "The policy's weights do not fit its network. Copy the file again."


class Shape(Settings):
    """All that is needed to rebuild an `Actor` around stored weights."""

    observations: Annotated[int, Field(ge=1, le=1_000_000)]
    actions: Width
    options: tuple[Width, ...] = ()
    """For discrete actions, how many options each has."""
    image: tuple[Width, Width, Width] | None = None
    """The height, width and channels of an image with which each observation begins."""
    width: Width
    memory: Annotated[int, Field(ge=0, le=4096)]

    @classmethod
    def of(cls, env: MetaEnv, width: int, memory: int) -> "Shape":
        observations, actions, *options = env.signature
        sizes = {"observations": observations, "actions": actions, "width": width, "memory": memory}
        return cls(**sizes, options=tuple(options), image=env.image)


class Remembering:
    """All of an `Adapter` but `act`."""

    kind = "memory"
    exploring = False

    def __init__(self, shape: Shape) -> None:
        self._shape = shape

    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None:
        self._state: dict[str, Array] = {
            "memory": np.zeros((2, 1, count, self._shape.memory), np.float32),
            "action": np.zeros((count, self._shape.actions), np.float32),
            "reward": np.zeros(count, np.float32),
            "first": np.ones(count, np.float32),
        }

    def update(self, episodes: Sequence[Episode]) -> None:
        last = episodes[-1]
        self._state["reward"][:] = last.reward[last.length - 1, np.arange(len(last.success))]
        self._state["first"][:] = 1

    def settle(self) -> None:
        """It never explores."""

    def state(self) -> dict[str, Array]:
        return {name: array.copy() for name, array in self._state.items()} if self._shape.memory else {}

    def load_state(self, state: dict[str, Array]) -> None:
        for name, array in state.items():
            self._state[name][...] = array
