"""Look at an arm without moving it: what holds for any driver."""

import math
from collections.abc import Iterator

import numpy as np

from robot_bridge.clock import Clock
from robot_bridge.driver import Driver
from robot_bridge.findings import Finding
from robot_bridge.sensors import Sensors
from robot_bridge.wiring import Wiring

LEAST_RATE = 40.0
"""States a second. With fewer, one that is lost makes the arm hesitate."""
WATCH, LONG_WATCH = 0.7, 2.0
"""Seconds for which the states are watched; and before a failure that a hiccup could explain is believed."""
STILL_SECONDS = 0.3


class Inspection:
    def __init__(self, wiring: Wiring, sensors: Sensors, clock: Clock, driver: Driver) -> None:
        self._wiring, self._sensors, self._clock, self._driver = wiring, sensors, clock, driver
        self._since, self._counts = math.inf, sensors.counts.copy()
        self._fast_enough: Finding | None = None

    def begin(self) -> None:
        """Have patience anew."""
        self._since = math.inf

    def findings(self, now: float, arm_alone: bool = False) -> list[Finding]:
        """As things stand. Call it until none is pending."""
        wiring, sensors, profile = self._wiring, self._sensors, self._wiring.profile
        found = [*self._time(), self._names(now)]
        if not found[-1].passed:
            self._since = math.inf
        else:
            if self._since > now:
                self._since, self._counts = now, sensors.counts.copy()
            found += [self._rate(now), *self._pose(now)]
        found += self._driver.findings(now)
        if wiring.rig.scene.object and not arm_alone:
            found.append(self._object(now))
        if wiring.rig.gripper and profile.gripper.interface != "action":
            found.append(self._fingers(now))
        if profile.program_topic:
            found.append(self._program(now))
        if profile.speed_scaling_topic:
            found.append(self._scaling())
        return found

    def _time(self) -> Iterator[Finding]:
        if self._clock.problem:
            remedy = f"Have a simulator publish {self._wiring.topic('/clock')}, or turn use_sim_time off."
            yield Finding("clock", self._clock.problem, remedy, pending=True)
        elif self._clock.simulated:
            yield Finding("clock", "The simulator's clock runs.")

    def _names(self, now: float) -> Finding:
        sensors = self._sensors
        if not (silent := sensors.silent(now - max(self._wiring.profile.state_timeout, WATCH))):
            return Finding("names", f"Every joint's position comes {self._driver.source}.")
        if sensors.only_zeros:
            detail = "Every joint reads exactly zero, as drivers send before their first reading."
            remedy = "Check that the driver has reached the arm. For mock hardware, set zeros_are_real in the profile."
        elif trouble := sensors.trouble(now).get("state"):
            detail, remedy = trouble, "Then try again."
        else:
            detail = f"No state for {', '.join(silent)} came {self._driver.source}."
            remedy = self._driver.advice()
            if sensors.others:
                heard = ", ".join(list(sensors.others)[:20])
                remedy = f"The names that came are {heard}. Set joint_prefix or joint_names in the profile."
        return Finding("names", detail, remedy, pending=True)

    def _rate(self, now: float) -> Finding:
        if self._fast_enough:
            return self._fast_enough
        watched = now - self._since
        rate = np.subtract(self._sensors.counts, self._counts).min() / max(watched, 1e-3)
        if watched >= WATCH and rate >= LEAST_RATE:
            self._fast_enough = Finding("rate", f"States come at {rate:.0f} Hz.")
            return self._fast_enough
        detail = f"States come at {rate:.0f} Hz, and {LEAST_RATE:g} are needed."
        remedy = "Read the driver's own topic and not a slower copy, or raise its publish rate."
        return Finding("rate", detail, remedy, pending=watched < LONG_WATCH)

    def _pose(self, now: float) -> Iterator[Finding]:
        sensors, arm, young = self._sensors, self._wiring.rig.arm, now - self._since < LONG_WATCH
        if trouble := sensors.trouble(now).get("state"):
            yield Finding("sources", trouble, "Then try again.", pending=young)
            return
        yield Finding("sources", "The readings agree with one another.")
        q, lower, upper = sensors.q, arm.limit("lower"), arm.limit("upper")
        if silent := sensors.silent(now - self._wiring.profile.state_timeout):
            yield Finding("pose", f"The state of {', '.join(silent)} is stale.", "Check the driver.", pending=True)
        elif now - sensors.moved < STILL_SECONDS:
            yield Finding("pose", "The arm is moving.", "Stop whatever moves it.", pending=True)
        elif len(outside := np.flatnonzero((q < lower) | (q > upper))):
            j = outside[0]
            detail = f"{arm.joint_names[j]} reads {q[j]:.3f}, outside its limits of {lower[j]:.3f} to {upper[j]:.3f}."
            yield Finding("pose", detail, "Jog the arm inside them, or set its sign and offset in the profile.", young)
        else:
            yield Finding("pose", f"The arm is at rest inside its limits, at {(q.round(2) + 0.0).tolist()}.")

    def _object(self, now: float) -> Finding:
        sensors, profile = self._sensors, self._wiring.profile
        if trouble := sensors.trouble(now).get("frames"):
            # The arm's description may yet arrive with that frame.
            return Finding("frames", trouble, "Then try again.", pending=now - self._since < LONG_WATCH)
        if now - sensors.object_arrived > profile.object_timeout:
            detail = f"No object pose comes on {self._wiring.topic(profile.object_topic)}."
            return Finding("object", detail, "Start its publisher, or set object_topic in the profile.", pending=True)
        return Finding("frames", f"The object is at {sensors.object_pose[:3].round(3).tolist()} m in the root frame.")

    def _fingers(self, now: float) -> Finding:
        if silent := silent_fingers(self._wiring, self._sensors, now):
            remedy = "Set gripper.joints or gripper.state_topic in the profile."
            return Finding("fingers", f"No state comes for {silent}.", remedy, pending=True)
        return Finding("fingers", f"The gripper is open by {self._sensors.opening * 1000:.0f} mm.")

    def _program(self, now: float) -> Finding:
        topic = self._wiring.topic(self._wiring.profile.program_topic or "")
        if self._sensors.running is None:
            return Finding("program", f"Nothing came on {topic}.", "Start the driver, or mend program_topic.", True)
        if self._sensors.running and "program" not in self._sensors.trouble(now):
            return Finding("program", "The robot's program is running.")
        remedy = "Clear any protective stop, and start the program on the teach pendant."
        return Finding("program", "The robot's program is not running.", remedy, pending=self._sensors.running)

    def _scaling(self) -> Finding:
        topic, scaling = self._wiring.topic(self._wiring.profile.speed_scaling_topic or ""), self._sensors.scaling
        if scaling is None:
            return Finding("scaling", f"Nothing came on {topic}.", "Start the driver, or mend the profile.", True)
        advice = f" Slowed episodes are not learned from. (full_speed is {self._wiring.profile.full_speed:g}.)"
        return Finding("scaling", f"The arm runs at {scaling:.0%} of its speed.{advice * self._sensors.slowed}")


def silent_fingers(wiring: Wiring, sensors: Sensors, now: float) -> str:
    """The gripper's joints, if the task needs their state and none of them has a fresh one."""
    if not wiring.rig.gripper or wiring.profile.gripper.interface == "action":
        return ""
    arrived = max(sensors.others_arrived.get(name, -math.inf) for name in wiring.fingers)
    return ", ".join(wiring.fingers) if now - arrived > wiring.profile.object_timeout else ""
