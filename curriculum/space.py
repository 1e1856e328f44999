"""Hidden parameters, their ranges, and draws from them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curriculum.errors import InputError, choose

Array = NDArray[Any]
Ranges = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Parameter:
    """One hidden parameter: uniform where its range includes zero, else log-uniform."""

    name: str
    low: float
    high: float
    unit: str = ""
    valid: tuple[float, float] = (-math.inf, math.inf)
    """The values that the simulation can represent."""

    def __post_init__(self) -> None:
        for value in (self.low, self.high):
            if not (math.isfinite(value) and self.valid[0] <= value <= self.valid[1]):
                allowed = f"{self.valid[0]:g} to {self.valid[1]:g} {self.unit}".strip()
                raise InputError(f"{self.name} cannot be {value:g}. Give a number from {allowed}.")
        if self.low > self.high:
            raise InputError(f"The range of {self.name} is reversed: write [{self.high:g}, {self.low:g}], low first.")

    @property
    def logarithmic(self) -> bool:
        return self.low > 0 or self.high < 0

    def value(self, unit: Array) -> Array:
        """Map 0..1 onto the range; 0.5 is the nominal value."""
        if self.logarithmic:
            value = self.low * (self.high / self.low) ** unit
        else:
            value = self.low + (self.high - self.low) * unit
        return np.where(unit >= 1, self.high, value)

    def position(self, value: Array) -> Array:
        """The inverse, also outside the range. A pinned parameter is always at 0.5."""
        if self.low == self.high:
            return np.full(np.shape(value), 0.5)
        if self.logarithmic:
            return np.log(np.maximum(value / self.low, 1e-9)) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Draws:
    """N draws of the hidden parameters, as plain data."""

    names: tuple[str, ...]
    values: Array
    """(N, P) in each parameter's unit."""
    unit: Array
    """(N, P) position in each range, 0 to 1."""
    scatter: Array
    """(N, S) in -1..1: small hidden differences, such as between joints, that no curriculum moves."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, name: str) -> Array:
        return self.values[:, self.names.index(name)]

    def get(self, name: str, default: float) -> Array:
        """(N,) a parameter that not every space has."""
        return self[name] if name in self.names else np.full(len(self), default)

    def take(self, rows: Array | slice) -> "Draws":
        """Select or repeat rows; repeated rows make slots share a draw."""
        return Draws(self.names, self.values[rows], self.unit[rows], self.scatter[rows])

    def row(self, index: int) -> dict[str, float]:
        return dict(zip(self.names, self.values[index].tolist(), strict=True))


@dataclass(frozen=True)
class Space:
    parameters: tuple[Parameter, ...] = ()
    scatter: int = 0

    def __len__(self) -> int:
        return len(self.parameters)

    def __getitem__(self, name: str) -> Parameter:
        return choose("parameter", name, {p.name: p for p in self.parameters})

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(p.name for p in self.parameters)

    @property
    def movable(self) -> Array:
        """(P,) false for the parameters that are pinned to one value."""
        return np.array([p.low < p.high for p in self.parameters], bool)

    def with_ranges(self, ranges: Mapping[str, tuple[float, float]]) -> "Space":
        new = {name: replace(self[name], low=low, high=high) for name, (low, high) in ranges.items()}
        return replace(self, parameters=tuple(new.get(p.name, p) for p in self.parameters))

    def pinned(self, values: Mapping[str, float]) -> "Space":
        return self.with_ranges({name: (value, value) for name, value in values.items()})

    def at(self, unit: Array, scatter: Array | None = None) -> Draws:
        """The draws at `unit` (N, P), each entry 0 to 1."""
        unit = np.where(self.movable, unit, 0.5)
        values = np.empty(unit.shape)
        for column, parameter in enumerate(self.parameters):
            values[:, column] = parameter.value(unit[:, column])
        if scatter is None:
            scatter = np.zeros((len(unit), self.scatter))
        return Draws(self.names, values, unit, scatter)

    def nominal(self, count: int) -> Draws:
        return self.at(np.full((count, len(self)), 0.5))

    def sample(self, rng: np.random.Generator, count: int) -> Draws:
        """Draws over the full ranges. One call for N gives the same as N calls for one."""
        random = rng.random((count, len(self) + self.scatter))
        return self.at(random[:, : len(self)], 2 * random[:, len(self) :] - 1)

    def ranges(self, low: Array | float = 0.0, high: Array | float = 1.0) -> Ranges:
        """The ranges between unit positions `low` and `high`, each (P,) or one for all."""
        ends = self.at(np.stack([np.full(len(self), low), np.full(len(self), high)]))
        return {name: (float(ends[name][0]), float(ends[name][1])) for name in self.names}
