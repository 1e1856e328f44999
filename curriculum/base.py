"""The curriculum interface, and the two curricula that never move."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from curriculum.space import Array, Draws, Ranges, Space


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


class Curriculum:
    """Draws evenly inside a box of the parameter space. This one's box is the full ranges."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.bounds = np.array([np.zeros(len(space)), np.ones(len(space))])
        """(2, P) low and high, as positions 0 to 1 in each range."""

    def sample(self, rng: np.random.Generator, count: int) -> Draws:
        full = self.space.sample(rng, count)
        low, high = self.bounds
        return self.space.at(low + (high - low) * full.unit, full.scatter)

    def update(self, outcomes: Outcomes) -> None:
        """Hear how trials on sampled draws went."""

    def ranges(self) -> Ranges:
        return self.space.ranges(*self.bounds)

    def metrics(self) -> dict[str, float]:
        widths = (self.bounds[1] - self.bounds[0])[self.space.movable]
        if not len(widths):
            return {}
        # Nats a parameter, 0 at the full ranges. The floor keeps a closed range finite.
        return {"entropy": float(np.log(np.maximum(widths, 1e-3)).mean()), "width": float(widths.mean())}

    def state(self) -> dict[str, Any]:
        """Plain JSON data."""
        return {"bounds": self.bounds.tolist()}

    def load_state(self, state: dict[str, Any]) -> None:
        self.bounds = np.array(state["bounds"], float)


class Nominal(Curriculum):
    """No randomization at all."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.bounds[:] = 0.5

    def sample(self, rng: np.random.Generator, count: int) -> Draws:
        return self.space.nominal(count)
