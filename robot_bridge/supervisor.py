"""From the policy's targets to a supervised stream of commands. It knows neither ROS nor a clock."""

import math
from collections import deque
from enum import Enum

import numpy as np

from curriculum.space import Array
from robot_bridge.sensors import Sensors
from robot_bridge.wiring import Wiring
from sim.rig import CONTROL_PERIOD

HESITATION = 0.05
"""A period that begins with a state older than this brakes, whatever the profile lets pass before a fault."""
POLICY_TIMEOUT = 0.3
"""Seconds of silence after a target, beyond which the policy is not let go on."""
MOST_LATE, LATE_SECONDS = 10, 1.0
"""A policy that is late for this many periods in so long is too slow."""
LONGEST_STALL = 0.4
"""The most seconds between two commands in mid-motion, however long the profile waits for states."""
CATCH_UP = 0.015
"""Seconds by which a period may begin late before time slips."""
PARTING = 0.1
"""Seconds for which the pose at rest is repeated, so that it surely arrives."""
HISTORY = 100
"""The periods of commands along which a blocked joint's command may be taken back."""
EASING_SPEED, EASING_SECONDS, EASED = 0.5, 3.0, 0.02
"""rad/s at which it is, for how long at most, and the radians that are not worth it."""
STALE, SILENT_POLICY = "is stale: none for", f"The policy gave no target for {POLICY_TIMEOUT:g} s in mid-motion."
"""What the watchdogs' faults say."""
ONLY, ACTIVE = np.array([0]), np.array([True])


class State(str, Enum):
    DISABLED = "disabled"
    """Nothing has been sent yet."""
    HOLDING = "holding"
    MOVING = "moving"
    STOPPING = "stopping"
    STOPPED = "stopped"
    """Latched. Nothing is sent."""


class Supervisor:
    """A period without a target brakes the arm. A fault does too, and is latched until the next `enable`."""

    def __init__(self, wiring: Wiring, sensors: Sensors, pace: float = 1.0) -> None:
        self._names, self._profile, self._sensors = wiring.names, wiring.profile, sensors
        self._limiter, self._brake = wiring.rig.limiter(1, pace), np.full(len(wiring.names), np.nan)
        self._tick = 1 / wiring.profile.rate_hz
        self._lag = round(wiring.profile.tracking_window / CONTROL_PERIOD)
        # Load the compiled limiter now, and not in the middle of the stream.
        self._limiter.reset(ONLY, wiring.rig.home)
        self._limiter.step(self._brake[None], ACTIVE)
        self.state = State.DISABLED
        self.fault: str | None = None
        self.started = self.forbidden = False
        self.late = 0
        """Periods in mid-motion for which no target came in time."""
        self.slipped = 0.0
        """Seconds by which the commands have fallen behind the clock, because their own process was late."""

    @property
    def sent(self) -> Array:
        return self._limiter.waypoint[0].copy()

    @property
    def active(self) -> bool:
        return self.state in (State.HOLDING, State.MOVING)

    def enable(self, now: float) -> None:
        """Start at rest at the measured pose."""
        self._sensors.rebase()
        self._command = self._sensors.q
        self._limiter.reset(ONLY, self._command)
        self._history = np.tile(self._command, (HISTORY, 1))
        self._period_began = self._last_call = now
        self._target: Array | None = None
        self._lates: deque[float] = deque([-math.inf], MOST_LATE)
        self._abandoned = self._rested = math.inf
        self._blocked = self._promised = False
        self._easing: Array | None = None
        self.state, self.fault, self.started, self.forbidden = State.HOLDING, None, True, False

    @property
    def reading_time(self) -> float:
        """When to show the policy the arm: as late as leaves it its time to think."""
        return self._period_began + CONTROL_PERIOD - self._profile.thinking_time

    def reading_due(self, now: float) -> bool:
        return self._target is None and now + self._tick >= self.reading_time

    def offer(self, target: Array | None) -> None:
        """The target (J,) for the next period, which promises another; or None to brake and wait."""
        self._promised = target is not None
        if target is not None and not np.isfinite(target).all():
            self.stop("The policy gave a target that is not a finite number.")
        self._target = self._brake if target is None else target

    def stop(self, reason: str, blocked: bool = False) -> None:
        """`blocked` says that the arm may not have got to where it was sent."""
        if self.active:
            self.state, self.fault, self._blocked = State.STOPPING, reason, blocked

    def forbid(self, reason: str) -> None:
        """The operator's stop, which also holds for an arm that has yet to start."""
        self.stop(reason)
        self.forbidden = True
        if self.state is State.DISABLED:
            self.state, self.fault = State.STOPPED, reason

    def command(self, now: float) -> Array | None:
        """(J,) rad to publish at `now` (s), if any."""
        if self.state in (State.DISABLED, State.STOPPED):
            return None
        stalled, self._last_call = now - self._last_call, now
        if stalled > min(self._profile.state_timeout, LONGEST_STALL) + self._tick:
            # The arm has held the last command and stopped, so there is no speed left to brake from.
            if self.state is not State.HOLDING:
                self.stop(f"The command stream stalled for {stalled:.2f} s in mid-motion. Free up the CPU.")
                self._limiter.reset(ONLY, self._command)
            self._period_began = now - CONTROL_PERIOD
        elif min(self._sensors.arrived) < now - self._profile.state_timeout:
            silent = ", ".join(self._sensors.silent(now - self._profile.state_timeout))
            self.stop(f"The state of {silent} {STALE} {self._profile.state_timeout:g} s.")
        for kind, text in self._sensors.trouble(now).items():
            self.stop(text, blocked=kind == "program")
        if (overdue := now - self._period_began - CONTROL_PERIOD) >= 0:
            # Time slips rather than skip a period, which would be a leap.
            slip = max(overdue - max(CATCH_UP, 1.25 * self._tick), 0)
            self._period_began, self.slipped = now - overdue + slip, self.slipped + slip
            self._begin_period(now)
        self._command = self._limiter.command((now - self._period_began) / CONTROL_PERIOD)[0]
        return self._command

    def _begin_period(self, now: float) -> None:
        target, self._target = self._target, None
        if self.active:
            self._watch(now, target is None)
        if not self.active:
            target = self._wind_down(now)
        elif now - min(self._sensors.arrived) > HESITATION:
            target = None
        self._limiter.step((self._brake if target is None else target)[None], ACTIVE)
        self._history[1:], self._history[0] = self._history[:-1], self._limiter.waypoint[0]
        moving = (self._history[:3] != self._history[0]).any()
        if self.active:
            self.state = State.MOVING if moving else State.HOLDING
        self._rested = math.inf if moving else min(self._rested, now)

    def _watch(self, now: float, unanswered: bool) -> None:
        q, recent = self._sensors.q, self._history[: self._lag]
        astray = np.maximum(recent.min(0) - q, q - recent.max(0))
        if astray.max() > self._profile.tracking_error:
            name = self._names[astray.argmax()]
            self.stop(f"{name} is {astray.max():.2f} rad off its commands. Is it blocked, or is the arm stopped?", True)
        if not unanswered:
            self._abandoned = math.inf
        elif self._promised:
            self._abandoned = min(self._abandoned, now)
            if (self._history[0] != self._history[1]).any():
                self.late += 1
                self._lates.append(now)
        if now - self._abandoned > POLICY_TIMEOUT:
            self.stop(SILENT_POLICY)
        elif len(self._lates) == MOST_LATE and now - self._lates[0] < LATE_SECONDS:
            self.stop(f"The policy is too slow: its target was late {MOST_LATE} times in a second. Free up the CPU.")

    def _wind_down(self, now: float) -> Array | None:
        """Brake. Then take a blocked joint's command back to it, or it would leap there once it is free."""
        rested, sent = now - self._rested, self._history[0]
        if self._blocked and rested > self._profile.tracking_window:
            # No further than it came: a reading that is wrong must not lead the arm somewhere new.
            behind = np.clip(self._sensors.q, self._history.min(0), self._history.max(0))
            self._easing, self._eased_by = np.where(np.abs(behind - sent) > EASED, behind, sent), now + EASING_SECONDS
            self._blocked = False
        if self._easing is not None and now < self._eased_by and np.abs(self._easing - sent).max() > 1e-6:
            return sent + np.clip(self._easing - sent, -EASING_SPEED * CONTROL_PERIOD, EASING_SPEED * CONTROL_PERIOD)
        if rested > PARTING and not self._blocked:
            self.state = State.STOPPED
        return None
