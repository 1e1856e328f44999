"""What a fit says of one parameter, and where it looks."""

from dataclasses import dataclass

import numpy as np

from curriculum.space import Array, Parameter

LEVEL = 0.9
"""Of every interval."""
VAGUE = 2 / 3
"""An interval that covers this much of the task's range has told nothing."""


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    determined: bool = True
    """If not, the interval is at least the task's whole range."""

    @classmethod
    def unknown(cls, task: Parameter) -> "Estimate":
        return cls(float(task.value(np.array(0.5))), task.low, task.high, False)

    @classmethod
    def of(cls, figures: Array, task: Parameter) -> "Estimate":
        """From the value and its interval's ends."""
        value, low, high = figures.tolist()
        if np.ptp(np.clip(task.position(figures), 0, 1)) > VAGUE:
            return cls(value, min(low, task.low), max(high, task.high), False)
        return cls(value, min(low, value), max(high, value))


def searched(task: Parameter) -> Array:
    """(2,): the positions in the task's range between which a fit looks. They go far outside 0 to 1."""
    reach = np.array([task.low / 6, task.high * 4] if task.logarithmic else [0, task.high * 6])
    if task.name == "object.size":
        reach = np.array([task.low / 1.5, task.high * 1.2])
    return task.position(np.clip(reach, *task.valid))


def values_at(task: Parameter, position: Array) -> Array:
    """As `Parameter.value`, but past the range's ends too."""
    value = task.low * (task.high / task.low) ** position if task.logarithmic else task.high * position
    return np.clip(value, *task.valid)
