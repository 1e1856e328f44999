"""An arm behind ROS 2 as a plant: a batch of one, in real time."""

import time
from collections.abc import Callable, Mapping

import numpy as np

from curriculum.errors import RobotFault
from curriculum.space import Array, Draws
from robot_bridge.homing import homing_targets
from robot_bridge.link import NEXT_TRIAL, RESET_OBJECT, Request, Sample, StreamSettings
from robot_bridge.processes import START_SECONDS, Child
from sim.plant import Reading
from sim.rig import CONTROL_PERIOD

ANSWER_SECONDS = 10
SETTLE_SECONDS = 0.5
PLACE_TOLERANCE = np.array([0.005, 0.005, 0.015])
"""Metres by which the object may miss the region that training put it in."""
STILL = 0.008
"""Metres that a resting object's measured position may wander."""


class RosPlant:
    count = 1

    def __init__(
        self, settings: StreamSettings, environment: Mapping[str, str] | None, notify: Callable[[str], None]
    ) -> None:
        """Connect, and hold the arm where it is. `notify` tells the operator what is needed of them."""
        self._task, self._rig = settings.world.set_up()
        self._profile, self._simulated, self._notify = settings.profile, bool(settings.namespace), notify
        self._trials = 0
        self.stream = Child("robot_bridge.stream_node", settings, environment)
        try:
            self._sample: Sample = self.stream.receive(START_SECONDS + self._profile.connect_timeout)
        except BaseException:
            self.close()
            raise

    @property
    def late(self) -> int:
        """Control periods in which the arm braked because the policy's target came too late."""
        return self._sample.late

    def set_draws(self, draws: Draws) -> None:
        if self._simulated and self._trials:
            self._ask(Request(service=NEXT_TRIAL))
        self._trials += 1

    def reset(self, rows: Array, seed: int | None) -> Reading:
        for target in homing_targets(self._rig, self._sample.sent):
            self._ask(Request(target))
        # Twice, so that the stream sees the arm at rest before the targets pause.
        for _ in range(2):
            self._ask(Request(self._rig.home))
        if self._rig.scene.object:
            if self._simulated:
                self._ask(Request(service=RESET_OBJECT))
            self._wait_for_object(self._rig.scene.object.extent[2])
        else:
            # Long enough for a slow servo to arrive.
            for _ in range(round(SETTLE_SECONDS / CONTROL_PERIOD)):
                self._ask(Request(self._rig.home))
        return self._reading()

    def step(self, target: Array, active: Array, grip: Array | None = None) -> Reading:
        self._ask(Request(target[0]))
        if self._rig.scene.object and self._sample.object_age > self._profile.object_timeout:
            raise RobotFault(f"The object's pose is stale: none for {self._profile.object_timeout:g} s.")
        return self._reading()

    def close(self) -> None:
        """The stream slows the arm to rest, and ends."""
        self.stream.close()

    def _wait_for_object(self, height: float) -> None:
        region = self._task.object_region()
        region[:, 2] = self._rig.scene.table.height + height / 2
        low, high = region + np.outer((-1, 1), PLACE_TOLERANCE)
        place = f"at {((low + high) / 2).round(3).tolist()} m, within {(high - low)[0] / 2:.3f} m"
        if not self._simulated:
            self._notify(f"Put the object {place}, and stand clear.")
        began = since = time.monotonic()
        anchor = self._sample.object_pose[:3]
        while time.monotonic() - since < self._profile.settle:
            if since - began > self._profile.reset_timeout:
                raise RobotFault(f"The object was not put back. It must lie still {place}.")
            self._ask(Request(self._rig.home))
            position = self._sample.object_pose[:3]
            there = (low <= position).all() and (position <= high).all()
            fresh = self._sample.object_age <= min(self._profile.object_timeout, self._profile.settle)
            if not (there and fresh and np.linalg.norm(position - anchor) < STILL):
                anchor, since = position, time.monotonic()

    def _ask(self, request: Request) -> None:
        self.stream.send(request)
        self._sample = self.stream.receive(ANSWER_SECONDS)

    def _reading(self) -> Reading:
        sample = self._sample
        return Reading(sample.q[None], sample.object_pose[None], np.zeros(1), sample.sent[None], np.zeros(1, bool))
