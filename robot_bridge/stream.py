"""From the policy's targets to a supervised stream of commands. It knows neither ROS nor a clock."""

from collections import deque

import numpy as np

from curriculum.errors import RobotFault
from curriculum.space import Array
from robot_bridge.profile import Profile
from robot_bridge.sensors import Sensors
from sim.limiter import Limiter
from sim.rig import CONTROL_PERIOD, Rig

THINKING_TIME = 0.025
"""Seconds from a reading to the moment when the policy's answer is needed."""
POLICY_TIMEOUT = 0.3
"""Seconds of silence in mid-motion after which the policy is not let go on."""
LAG_WINDOW, TRACKING_TOLERANCE = 0.6, 0.1
"""A joint must be within this many radians of somewhere that it was sent in the last so many seconds."""


class Stream:
    """A period without a target brakes the arm. A fault does too, and is latched."""

    def __init__(self, rig: Rig, limiter: Limiter, profile: Profile, sensors: Sensors, now: float) -> None:
        """Starts at rest at the measured pose."""
        q, arm = sensors.q, rig.arm
        outside = np.flatnonzero((q < arm.limit("lower")) | (q > arm.limit("upper")))
        if len(outside):
            raise RobotFault(
                f"{arm.joint_names[outside[0]]} reads {q[outside[0]]:.3f} rad, outside its limits. "
                "Check that the driver is running, and jog the arm inside them."
            )
        self._names, self._limiter, self._profile, self._sensors = arm.joint_names, limiter, profile, sensors
        self._recent = deque([q.copy()], round(LAG_WINDOW / CONTROL_PERIOD))
        self._period_began = self._last_call = now
        self._target: Array | None = None
        self._abandoned: float | None = None
        self._command = q.copy()
        limiter.reset(np.array([0]), q)
        self.fault: str | None = None
        self.late = 0
        """Periods in mid-motion for which no target came in time."""

    @property
    def sent(self) -> Array:
        return self._limiter.waypoint[0].copy()

    @property
    def at_rest(self) -> bool:
        return bool((self._limiter.command(0) == self._limiter.waypoint).all())

    def reading_due(self, now: float) -> bool:
        return self._target is None and now - self._period_began >= CONTROL_PERIOD - THINKING_TIME

    def offer(self, target: Array) -> None:
        """The target (J,) for the next period."""
        if not np.isfinite(target).all():
            self.stop("The policy gave a target that is not a finite number.")
        self._target = target

    def stop(self, reason: str) -> None:
        self.fault = self.fault or reason

    def command(self, now: float) -> Array:
        """(J,) rad to publish at `now` (s)."""
        stalled, self._last_call = now - self._last_call, now
        if stalled > self._profile.state_timeout + 1 / self._profile.rate_hz:
            # The arm has held the last command and stopped, so there is no speed left to brake from.
            if not self.at_rest:
                self.stop(f"The command stream stalled for {stalled:.2f} s in mid-motion. Free up the CPU.")
            self._limiter.reset(np.array([0]), self._command)
            self._period_began = now
        elif silent := self._sensors.silent(now - self._profile.state_timeout):
            self.stop(f"The state of {', '.join(silent)} is stale: none for {self._profile.state_timeout:g} s.")
        if self._sensors.problem:
            self.stop(self._sensors.problem)
        if now - self._period_began >= CONTROL_PERIOD:
            # Time slips rather than skip a period, which would be a leap.
            overdue = now - self._period_began - CONTROL_PERIOD
            self._period_began = now - min(overdue, CONTROL_PERIOD - THINKING_TIME)
            self._begin_period(now)
        self._command = self._limiter.command((now - self._period_began) / CONTROL_PERIOD)[0]
        return self._command

    def _begin_period(self, now: float) -> None:
        q = self._sensors.q
        astray = np.maximum(np.min(self._recent, 0) - q, q - np.max(self._recent, 0))
        if astray.max() > TRACKING_TOLERANCE:
            self.stop(f"{self._names[astray.argmax()]} is {astray.max():.2f} rad off its commands. Is it blocked?")
        if self._target is None and (self._limiter.command(1) != self._limiter.waypoint).any():
            self.late += 1
            self._abandoned = self._abandoned or now
        if self._abandoned and now - self._abandoned > POLICY_TIMEOUT:
            self.stop(f"The policy gave no target for {POLICY_TIMEOUT:g} s in mid-motion.")
        if self._target is None or self.fault:
            target = np.full_like(q, np.nan)
        else:
            target, self._abandoned = self._target, None
        self._limiter.step(target[None], np.ones(1, bool))
        self._recent.append(self.sent)
        self._target = None
