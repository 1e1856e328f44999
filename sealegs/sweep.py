"""Spread an evaluation's trials over a grid of one or two hidden parameters."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from curriculum.errors import InputError
from curriculum.space import Array, Draws, Space

POINTS = {1: (9,), 2: (6, 6)}
"""Along each parameter, by how many there are."""


@dataclass(frozen=True)
class Grid:
    """Trial i takes point i, and round again. The other parameters are drawn as ever."""

    ranges: dict[str, tuple[float, float] | None]

    @classmethod
    def parse(cls, sweep: Sequence[str], pins: Mapping[str, float]) -> "Grid | None":
        ranges: dict[str, tuple[float, float] | None] = {}
        for name, given, ends in (text.partition("=") for text in sweep):
            if name in ranges or name in pins:
                raise InputError(f"{name} is swept and also given again. Name it once.")
            low, _, high = ends.partition(":")
            try:
                ranges[name] = (float(low), float(high)) if given else None
            except ValueError:
                raise InputError(f"Cannot sweep {name}={ends}. Write NAME or NAME=LOW:HIGH.") from None
        if len(ranges) > 2:
            raise InputError(f"A sweep has one or two parameters, not {len(ranges)}. Pin the others with --set.")
        return cls(ranges) if ranges else None

    @property
    def shape(self) -> tuple[int, ...]:
        return POINTS[len(self.ranges)]

    def whole(self, trials: int) -> int:
        """Rounded up, so that every point has as many."""
        return trials + -trials % math.prod(self.shape)

    def widen(self, space: Space) -> Space:
        return space.with_ranges(
            {name: ends or (space[name].low, space[name].high) for name, ends in self.ranges.items()}
        )

    def pin(self, space: Space, draws: Draws, first: int) -> Draws:
        """The draws of the trials from number `first` on."""
        points = np.unravel_index((first + np.arange(len(draws))) % math.prod(self.shape), self.shape)
        unit = draws.unit.copy()
        for name, index, count in zip(self.ranges, points, self.shape, strict=True):
            unit[:, space.names.index(name)] = index / (count - 1)
        return space.at(unit, draws.scatter)

    def summary(self, space: Space, success: Array, error: Array) -> dict[str, Any]:
        """From every trial's (N,) scores."""
        axes = zip(self.ranges, self.shape, strict=True)
        means = {
            name: scores.reshape(-1, *self.shape).mean(0) for name, scores in (("success", success), ("error", error))
        }
        return {
            "values": {name: space[name].value(np.linspace(0, 1, count)).tolist() for name, count in axes},
            "trials": len(success) // math.prod(self.shape),
            **{name: np.where(np.isnan(mean), np.array(None), mean).tolist() for name, mean in means.items()},
        }
