"""What each hardware-in-the-loop figure must be."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import NonNegativeFloat

from curriculum.settings import Settings, Share

MARGIN = 0.25
"""The share by which a figure may be worse than in an earlier result."""


class Thresholds(Settings):
    """The most that each figure may be, or for those in `AT_LEAST` the least."""

    state_rate: NonNegativeFloat = 45.0
    state_jitter: NonNegativeFloat = 0.015
    delay: NonNegativeFloat = 0.1
    step_settling: NonNegativeFloat = 0.6
    step_overshoot: NonNegativeFloat = 0.15
    step_error: NonNegativeFloat = 0.02
    watchdog_reaction: NonNegativeFloat = 0.1
    watchdog_standstill: NonNegativeFloat = 0.6
    stopping_distance: NonNegativeFloat = 0.07
    model_gap: NonNegativeFloat = 0.002
    task_success: Share = 0.5


AT_LEAST = ("state_rate", "task_success")
UNITS = {
    "state_rate": ("Hz", 0.0),
    "state_jitter": ("s", 0.005),
    "delay": ("s", 0.01),
    "step_settling": ("s", 0.05),
    "step_overshoot": ("", 0.03),
    "step_error": ("rad", 0.003),
    "watchdog_reaction": ("s", 0.04),
    "watchdog_standstill": ("s", 0.08),
    "stopping_distance": ("m", 0.01),
    "model_gap": ("m", 0.0005),
    "task_success": ("", 0.0),
}
"""With the noise between two runs on one arm, which an earlier result allows besides its margin."""


@dataclass(frozen=True)
class Figure:
    kind: str
    """A key of `Thresholds`."""
    value: float
    subject: str = ""
    """The joint or the cause, where there are several of its kind."""
    note: str = ""

    @property
    def name(self) -> str:
        return f"{self.kind}[{self.subject}]" if self.subject else self.kind

    def limit(self, thresholds: Thresholds, earlier: Mapping[str, float]) -> float:
        """From an earlier result that has this figure, and else from the profile."""
        if self.name not in earlier:
            return float(getattr(thresholds, self.kind))
        way = -1 if self.kind in AT_LEAST else 1
        return earlier[self.name] * (1 + way * MARGIN) + way * UNITS[self.kind][1]

    def meets(self, limit: float) -> bool:
        return self.value >= limit if self.kind in AT_LEAST else self.value <= limit
