"""An arm in real time as a plant: a batch of one, behind the streaming process."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from curriculum.errors import RobotFault
from curriculum.space import Array, Draws
from robot_bridge.findings import Finding
from robot_bridge.homing import Mover, at_height
from robot_bridge.link import Errand, Inspected, Notice, Request, Sample, StreamSettings
from robot_bridge.processes import START_SECONDS, Child
from robot_bridge.recording import Trace, read_trace
from robot_bridge.supervisor import State
from sim.plant import Reading
from sim.rig import CONTROL_PERIOD
from sim.tasks.base import Task
from sim.tasks.track import Track

ANSWER_SECONDS = 20
SETTLE_SECONDS = 0.5
"""Long enough for a slow servo to arrive."""
PLACE_TOLERANCE = np.array([0.005, 0.005, 0.015])
"""Metres by which the object may miss the region that training put it in. A camera is allowed twice that."""
STILL = 0.008
"""Metres that a resting object's measured position may wander."""
OPENING_SECONDS, OPEN_ENOUGH = 5.0, 0.8
HELD = 0.06
"""Metres from the tool, at full scale, within which a closed gripper is taken to hold the object."""


class Cancelled(Exception):
    """The operator has called off what the arm was doing. It is braking, and there is no fault."""


class LivePlant:
    count = 1

    def __init__(
        self, task: Task, settings: StreamSettings, environment: Mapping[str, str] | None, notify: Callable[[str], None]
    ) -> None:
        """Start the stream, which sends nothing yet. `notify` tells the operator what is needed of them."""
        self.stream = Child("robot_bridge.stream", settings, environment)
        self.settings, self._profile, self._notify = settings, settings.profile, notify
        self.task, self.rig = task, settings.rig
        self.mover = Mover(self.rig, self._profile.home_speed, settings.pace)
        # `track` slows its own path. Any other task is played in slow motion.
        self._pace = 1.0 if isinstance(self.task, Track) else settings.pace
        self._trials = self._cancels = 0
        self._owed = False
        self._gripped_at: float | None = None
        self.in_place = False
        """Whether the next episode begins where the arm is, and not at the start pose."""

    def inspect(self) -> list[Finding]:
        """Wait for the stream's look at the arm. Call it once, first."""
        inspected: Inspected = self.stream.receive(START_SECONDS + self._profile.connect_timeout)
        self.start = inspected.q
        if not any(finding.name == "pose" and finding.passed for finding in inspected.findings):
            return inspected.findings
        try:
            seconds = len(self.mover.home(self.start)) * CONTROL_PERIOD
            way = Finding("homing", f"The way to the start pose is clear, and takes {seconds:.1f} s.")
        except RobotFault as fault:
            way = Finding("homing", str(fault), "Then try again.")
        return [*inspected.findings, way]

    def ask(self, target: Array | None = None, grip: float | None = None, errand: Errand | None = None) -> Sample:
        """Spend a control period on a target (J,), or on braking. Raises `RobotFault` or `Cancelled`."""
        sample = self.look(target, grip, errand)
        if sample.fault:
            raise RobotFault(f"{sample.fault} The arm is at rest.")
        if sample.cancels != self._cancels:
            self._cancels = sample.cancels
            raise Cancelled
        return sample

    def look(self, target: Array | None = None, grip: float | None = None, errand: Errand | None = None) -> Sample:
        """The same, but a fault or a cancellation only shows in the sample."""
        if self._owed:
            self._owed = False
            self.stream.receive(ANSWER_SECONDS)
        self._owed, before = True, getattr(self, "sample", None)
        try:
            self.stream.send(Request(target, grip, errand, self._cancels))
            self.sample: Sample = self.stream.receive(ANSWER_SECONDS)
        except KeyboardInterrupt:
            self.tell("stop", "The program was interrupted.")
            raise
        except RobotFault:
            self._owed = False
            raise
        self._owed, self._before = False, before or self.sample
        return self.sample

    def tell(self, kind: Any, data: Any = None) -> None:
        """Send a `Notice`, from any thread."""
        self.stream.send(Notice(kind, data))

    def enable(self) -> None:
        """Start commanding, from the measured pose."""
        self._cancels = self.look(errand="enable").cancels

    def acknowledge(self) -> None:
        """Let the cancellations that the last sample shows be bygones."""
        self._cancels = self.sample.cancels

    def fail(self, reason: str) -> None:
        """Stop the arm, and raise the fault once it is at rest."""
        self.tell("stop", reason)
        self.ask()

    def run(self, path: Iterable[Array]) -> None:
        for target in path:
            self.ask(target)
        # The limiter may be a little behind.
        for _ in range(round(SETTLE_SECONDS / CONTROL_PERIOD)):
            if self.ask(target).state is not State.MOVING:
                break
        self.rest()

    def wait(self, seconds: float, cancellable: bool = True) -> None:
        """Brake, and hold for this long once at rest."""
        left = math.ceil(seconds / CONTROL_PERIOD)
        while left:
            with suppress(*() if cancellable else (Cancelled,)):
                left -= self.ask().state is not State.MOVING

    def trace(self, since: float = 0.0) -> Trace:
        """What has been recorded since a sample's time."""
        assert self.settings.recording
        self.look(errand="flush")
        return read_trace(self.settings.recording, len(self.rig.home), since)

    def misleading(self) -> str | None:
        """Why the episode just run says little of the arm at its own speed, if it does."""
        if self.sample.slowdowns != self._slowdowns:
            return "the robot's speed scaling slowed it"
        return "it ran in slow motion" if self._pace < 1 else None

    def set_draws(self, draws: Draws) -> None:
        if self.settings.sim_namespace and self._trials:
            self.ask(errand="next_trial")
        self._trials += 1

    def reset(self, rows: Array, seed: int | None) -> Reading:
        if not self.in_place:
            self.go_home()
        if thing := self.rig.scene.object:
            if self.settings.sim_namespace:
                self.ask(errand="reset_object")
            self._wait_for_object(thing.extent[2])
        self.tell("event", {"event": "episode_start"})
        self._last, self._phase, self._slowdowns = self.ask().sent, 0.0, self.sample.slowdowns
        return self._reading()

    def step(self, target: Array, active: Array, grip: Array | None = None) -> Reading:
        closing = None if grip is None else float(grip[0])
        if closing is not None and (closing > 0.5) == (self._gripped_at is None):
            self._gripped_at = self._tool()[2] if closing > 0.5 else None
        while self._phase + self._pace <= 1 + 1e-9:
            self._phase += self._pace
            self.ask(target[0] if self._pace == 1 else self._last + self._phase * (target[0] - self._last), closing)
        self._last, self._phase = target[0].copy(), self._phase - 1
        if self.rig.scene.object and self.sample.object_age > self._profile.object_timeout:
            cause = " It is hidden from the camera, or no images come." * bool(self.settings.eye)
            self.fail(f"The object's pose is stale: none for {self._profile.object_timeout:g} s.{cause}")
        return self._reading()

    def rest(self) -> None:
        self.wait(CONTROL_PERIOD)

    def go_home(self) -> None:
        self.put_down()
        self.run(self.mover.home(self.sample.sent))
        if self.rig.gripper:
            self._open()
        if not self.rig.scene.object:
            self.wait(SETTLE_SECONDS)

    def put_down(self) -> None:
        """Lower what the gripper holds to the height that it was taken from, and let go."""
        self.rest()
        if self._gripped_at is None:
            return
        if math.dist(self._tool(), self.sample.object_pose[:3]) < HELD * self.rig.layout.scale:
            self.run(self.mover.through([self.sample.sent, at_height(self.rig, self.sample.sent, self._gripped_at)]))
        self._open()
        self._gripped_at = None

    def close(self) -> None:
        """The stream slows the arm to rest, and ends."""
        self.stream.close()

    def _open(self) -> None:
        assert self.rig.gripper
        began, last = self.sample.time, -math.inf
        while (opening := self.ask(grip=0.0).opening) < OPEN_ENOUGH * self.rig.gripper.opening or opening > last + 2e-4:
            last = opening
            if self.sample.time - began > OPENING_SECONDS:
                self.fail(f"The gripper opens only {opening * 1000:.0f} mm. Check gripper.joints in the profile.")

    def _tool(self) -> Array:
        return self.rig.chain.frames(self.sample.q[None])[0, -1, :, 3]

    def _wait_for_object(self, height: float) -> None:
        region = self.task.object_region()
        region[:, 2] = self.rig.scene.table.height + height / 2
        low, high = region + np.outer((-1, 1), PLACE_TOLERANCE) * (2 if self.settings.eye else 1)
        place = f"at {((low + high) / 2).round(3).tolist()} m, within {(high - low)[0] / 2:.3f} m"
        if not self.settings.sim_namespace:
            self._notify(f"Put the object {place}, and stand clear.")
        began = since = self.sample.time
        anchor = self.sample.object_pose[:3]
        while self.sample.time - since < self._profile.settle:
            if since - began > self._profile.reset_timeout:
                self.fail(f"The object was not put back. It must lie still {place}.")
            position = self.ask().object_pose[:3]
            there = (low <= position).all() and (position <= high).all()
            fresh = self.sample.object_age <= min(self._profile.object_timeout, self._profile.settle)
            if not (there and fresh and np.linalg.norm(position - anchor) < STILL):
                anchor, since = position, self.sample.time

    def _reading(self) -> Reading:
        now, before = self.sample, self._before
        # States and readings beat against each other. At 50 Hz that alone would be 5 mm of noise on a moving tool.
        ahead = min(max(now.moment - now.q_time, 0), CONTROL_PERIOD)
        q = now.q + (now.q - before.q) * ahead / max(now.q_time - before.q_time, CONTROL_PERIOD / 2)
        unseen = np.array([now.object_age]) if self.rig.scene.object else None
        return Reading(
            q[None], now.object_pose[None], np.array([now.opening]), now.sent[None], np.zeros(1, bool), unseen
        )
