"""The curriculum interface, and the two curricula that never move."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from curriculum.errors import InputError
from curriculum.space import Array, Draws, Ranges, Space

QUARTILES = ("lower_quartile", "median", "upper_quartile")
"""Their names in a run's history."""


@dataclass(frozen=True)
class Outcomes:
    """How N trials went."""

    draws: Draws
    success: Array
    """(N,) of the last episode, 0 or 1; NaN where the task does not define it."""
    first: Array
    """(N, F) features of the first episode's trajectory."""
    last: Array
    """(N, F) the same for the last episode."""

    def at_the_ends(self) -> dict[str, float]:
        """The success rate in the lowest and the highest fifth of each parameter's draws."""
        rates, fifth = dict[str, float](), -(-len(self.success) // 5)
        for name in self.draws.names:
            if np.ptp(self.draws[name]):
                ordered = self.success[np.argsort(self.draws[name])]
                rates |= {f"low_end/{name}": ordered[:fifth].mean(), f"high_end/{name}": ordered[-fifth:].mean()}
        return {name: float(rate) for name, rate in rates.items()}


class Buffer:
    """Gathers arrays (N, ...) until there are enough rows."""

    def __init__(self, size: int) -> None:
        self._size, self._held = size, list[Array]()

    def add(self, *arrays: Array) -> list[Array]:
        """All that it holds once it is full, and else nothing."""
        held = [np.concatenate(pair) for pair in zip(self._held, arrays, strict=True)] if self._held else list(arrays)
        # As they come back from JSON, so that a resumed run rounds in the same way.
        held = [np.ascontiguousarray(array, float) for array in held]
        full, self._held = (held, []) if len(held[0]) >= self._size else ([], held)
        return full

    def state(self) -> list[Any]:
        return [array.tolist() for array in self._held]

    def load_state(self, state: list[Any]) -> None:
        self._held = [np.array(rows, float) for rows in state]


class Curriculum:
    """Draws evenly inside a box of the parameter space. This one's box is the full ranges."""

    needs_success = needs_adaptation = False

    def __init__(self, space: Space) -> None:
        self.space = space
        self.bounds = np.array([np.zeros(len(space)), np.ones(len(space))])
        """(2, P) low and high, as positions 0 to 1 in each range."""

    def sample(self, rng: np.random.Generator, count: int) -> Draws:
        full = self.space.sample(rng, count)
        low, high = self.bounds
        return self.space.at(low + (high - low) * full.unit, full.scatter)

    def update(self, outcomes: Outcomes) -> None:
        """Hear how trials on sampled draws went, in any order or number."""
        if not self.space.movable.any():
            return
        if self.needs_success and np.isnan(outcomes.success).any():
            raise InputError(
                "This curriculum needs to know which episodes succeed, and the task does not say. "
                "Give a success_return (gym.success_return in a config), or use the curriculum `uniform`."
            )
        self._hear(outcomes)

    def ranges(self) -> Ranges:
        return self.space.ranges(*self.bounds)

    def metrics(self) -> dict[str, float]:
        if not self.space.movable.any():
            return {}
        widths = (self.bounds[1] - self.bounds[0])[self.space.movable]
        return {"entropy": float(self.entropies().mean()), "width": float(widths.mean())}

    def entropies(self) -> Array:
        """Nats for each movable parameter, 0 where it is even over its range."""
        # The floor keeps a closed range finite.
        return np.log(np.maximum((self.bounds[1] - self.bounds[0])[self.space.movable], 1e-3))

    def state(self) -> dict[str, Any]:
        """Plain JSON data."""
        return {"bounds": self.bounds.tolist()}

    def load_state(self, state: dict[str, Any]) -> None:
        self.bounds = np.array(state["bounds"], float)

    def _hear(self, outcomes: Outcomes) -> None:
        """Move the distribution."""


class Nominal(Curriculum):
    """No randomization at all."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.bounds[:] = 0.5

    def sample(self, rng: np.random.Generator, count: int) -> Draws:
        return self.space.nominal(count)
