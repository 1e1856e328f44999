"""A driver for an arm that has no ROS driver. my_arm.yaml names it.

`Bus` stands for your maker's library, and is a pretend Panda so that this runs as it is. No physical arm has run it.
"""

import math
import time

JOINTS = [f"panda_joint{number}" for number in range(1, 8)]
TICKS = 2**17 / math.tau
"""Encoder counts in a radian."""


class Bus:
    """Servos that count in ticks, and trail their goals by 60 ms."""

    def __init__(self) -> None:
        self.goals = [round(angle * TICKS) for angle in (0.1, 0.0, 0.0, -2.3, 0.0, 2.4, 0.8)]
        self._ticks, self._then = [float(goal) for goal in self.goals], time.monotonic()

    def positions(self) -> list[int]:
        now = time.monotonic()
        share, self._then = 1 - math.exp((self._then - now) / 0.06), now
        self._ticks = [at + share * (goal - at) for at, goal in zip(self._ticks, self.goals, strict=True)]
        return [round(at) for at in self._ticks]


class MyArm:
    def connect(self) -> None:
        """Open the port. It must not move the arm."""
        self.bus = Bus()

    def read(self) -> dict[str, float] | None:
        """Each joint's position in radians, or None if there is no new reading. Never repeat an old one."""
        return {name: ticks / TICKS for name, ticks in zip(JOINTS, self.bus.positions(), strict=True)}

    def write(self, positions: dict[str, float]) -> None:
        """Send each joint's command in radians, and return at once."""
        self.bus.goals = [round(positions[name] * TICKS) for name in JOINTS]

    def close(self) -> None:
        """The arm is at rest by now. Leave its torque on, or it will fall."""
