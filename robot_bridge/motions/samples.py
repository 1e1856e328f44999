"""What every reader of a recording yields."""

from typing import NamedTuple

from curriculum.space import Array

KINDS = ("states", "commands", "grips", "poses")
"""The fields of a `Motion`."""
SPACING = 0.007
"""Seconds. Readings that are closer together add nothing to a replay, and are passed over."""


class Sample(NamedTuple):
    kind: str
    time: float
    value: Array | float
    """One row of that field."""
