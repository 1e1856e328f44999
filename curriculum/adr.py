"""Automatic domain randomization (Akkaya et al., 2019): every bound moves on its own evidence."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from curriculum.base import Curriculum, Outcomes
from curriculum.settings import Settings, Share
from curriculum.space import Draws, Space


class AdrSettings(Settings):
    probe_share: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The share of trials that pin one parameter to one bound."""
    buffer: PositiveInt = 16
    """Trials at a bound before it is judged."""
    widen_above: Share = 0.5
    shrink_below: Share = 0.2
    step: Annotated[float, Field(gt=0, le=0.5)] = 0.05
    """As a share of the configured range."""

    @model_validator(mode="after")
    def _ordered(self) -> "AdrSettings":
        if self.shrink_below >= self.widen_above:
            raise ValueError("The thresholds overlap. Make shrink_below less than widen_above.")
        return self


class Adr(Curriculum):
    needs_success = True

    def __init__(self, space: Space, settings: AdrSettings) -> None:
        super().__init__(space)
        self.settings = settings
        self.bounds[:] = 0.5
        self._movable = np.flatnonzero(space.movable)
        # The buffer of each bound, (2, P): only its length and its sum matter.
        self._trials, self._successes = np.zeros((2, 2, len(space)))

    def sample(self, rng: np.random.Generator, count: int) -> Draws:
        draws = super().sample(rng, count)
        if not len(self._movable):
            return draws
        rows = np.flatnonzero(rng.random(count) < self.settings.probe_share)
        side, column = rng.integers(2, size=len(rows)), rng.choice(self._movable, len(rows))
        draws.unit[rows, column] = self.bounds[side, column]
        return self.space.at(draws.unit, draws.scatter)

    def _hear(self, outcomes: Outcomes) -> None:
        # A probe is known by its value.
        probes = outcomes.draws.unit[:, None, :] == self.bounds
        self._trials += probes.sum(0)
        self._successes += np.tensordot(outcomes.success, probes, 1)

        full = self._trials >= self.settings.buffer
        rate = self._successes / np.maximum(self._trials, 1)
        widen = np.select([rate >= self.settings.widen_above, rate <= self.settings.shrink_below], [1, -1])
        moved = self.bounds + full * widen * np.array([[-1], [1]]) * self.settings.step
        self.bounds = np.clip(moved.round(12), [[0.0], [0.5]], [[0.5], [1.0]])
        self._trials[full] = self._successes[full] = 0

    def state(self) -> dict[str, Any]:
        return super().state() | {"trials": self._trials.tolist(), "successes": self._successes.tolist()}

    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        self._trials, self._successes = np.array([state["trials"], state["successes"]], float)
