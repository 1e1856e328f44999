"""The bridge's time, in seconds. It never runs backward, and never stands still for long."""

import math

PATIENCE = 0.5
"""Seconds for which a simulator's clock may stand still, and for which it must then run before it is trusted."""


class Clock:
    """The machine's, or a simulator's for as long as that behaves. `wall` is always `time.monotonic()`."""

    def __init__(self, simulated: bool) -> None:
        self.simulated = simulated
        self.problem: str | None = "No time has come on the clock topic." if simulated else None
        self._stamp, self._time = math.nan, 0.0
        self._advanced = self._troubled = self._read = -math.inf

    def hear(self, stamp: float, wall: float) -> None:
        step, self._stamp = stamp - self._stamp, stamp
        if step < 0:
            self.problem, self._troubled = f"The simulator's clock jumped back by {-step:.3g} s.", wall
        elif step > 0:
            self._advanced = wall
            if not self.problem:
                self._time, self._read = self._time + step, wall

    def now(self, wall: float) -> float:
        if not self.simulated:
            return wall
        if wall - self._advanced > PATIENCE:
            self._troubled = wall
            if not math.isnan(self._stamp):
                self.problem = "The simulator's clock is paused."
        if self.problem:
            # Its own time stands in, so that the arm can be stopped and nothing waits for ever.
            self._time, self._read = self._time + (wall - self._read if math.isfinite(self._read) else 0), wall
            if wall - self._troubled > PATIENCE:
                self.problem = None
        return self._time
