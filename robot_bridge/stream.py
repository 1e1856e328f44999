"""The streaming process. It has no policy in it, so one that hangs, adapts or dies cannot starve it."""

import math
import os
import time
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from curriculum.errors import InputError, RobotFault
from robot_bridge.camera.watch import Watch
from robot_bridge.clock import Clock
from robot_bridge.driver import Driver, OwnDriver
from robot_bridge.findings import Finding, failures
from robot_bridge.grip import Grip
from robot_bridge.inspection import Inspection, silent_fingers
from robot_bridge.link import NEXT_TRIAL, RESET_OBJECT, Errand, Inspected, Notice, Request, Sample, StreamSettings
from robot_bridge.processes import NO_ROS, Parent, as_child, go_real_time
from robot_bridge.profile import STREAMS
from robot_bridge.recording import Recorder
from robot_bridge.sensors import Sensors
from robot_bridge.supervisor import State, Supervisor
from robot_bridge.wiring import Wiring

if TYPE_CHECKING:
    from robot_bridge.ros.panel import Panel

FRESH = 0.005
"""Seconds. What was polled no longer ago is not polled again before a command, where it would only add jitter."""
SERVICE_PERIOD = 0.019
"""Seconds for which a call may wait. Two looks fit in a control period, whatever the command rate."""
ERRAND_SECONDS = 5.0
IDLE_PERIOD = 0.02
"""Seconds between samples of an arm that is not being commanded."""


class Stream:
    def __init__(self, parent: Parent, settings: StreamSettings, cleanup: ExitStack) -> None:
        self._parent, self._settings, self._cleanup = parent, settings, cleanup
        self._wiring = wiring = Wiring(settings.profile, settings.rig, settings.sim_namespace)
        self._clock, self._sensors = Clock(settings.profile.use_sim_time), Sensors(wiring)
        self._supervisor = Supervisor(wiring, self._sensors, settings.pace)
        self._panel: Panel | None = None
        self._recorder: Recorder | None = None
        self._ros = None
        self._no_ros = ""
        try:
            from robot_bridge.ros import control, ears, node, panel
        except ImportError as error:
            self._no_ros = NO_ROS.format(error)
            # A driver class of the user's own can do without.
            if wiring.interface in STREAMS or settings.role == "serve" or settings.profile.use_sim_time:
                raise InputError(self._no_ros) from None
        else:
            self._ros = cleanup.enter_context(node.Ros(f"sealegs_{os.getpid()}", wiring.sim_namespace))
            self._ears = ears.Ears(self._ros, wiring, self._sensors, self._clock, settings.eye is None)
            if settings.role != "look":
                serving = settings.role == "serve"
                self._panel = panel.Panel(self._ros, wiring, self._sensors, self._supervisor, self, serving)
        if self._ros and wiring.interface in STREAMS:
            self._driver: Driver = control.RosControl(self._ros, wiring, self._sensors, self._ears)
        else:
            self._driver = cleanup.enter_context(closing(OwnDriver(wiring, self._sensors)))
        self._watch = settings.eye and cleanup.enter_context(closing(Watch(settings.eye, wiring, self._sensors)))
        self._inspection = Inspection(wiring, self._sensors, self._clock, self._driver)
        self._request: Request | None = None
        self._cancels = self._slowed = 0
        self._deaf_since = self._polled = self._asked = math.inf
        self._told = State.DISABLED
        self._error: str | None = None

    def run(self) -> None:
        go_real_time()
        findings = self._inspect(self._wiring.profile.connect_timeout)
        self._parent.tell(Inspected(findings, self._sensors.q))
        supervisor, tick, due = self._supervisor, 1 / self._wiring.profile.rate_hz, time.monotonic()
        while not (self._parent.leaving and supervisor.state in (State.DISABLED, State.STOPPED)):
            if time.monotonic() - self._polled > FRESH:
                self._poll()
            self._send(self._now())
            self._poll()
            self._answer()
            self._keep_house()
            due += tick
            time.sleep(max(due - time.monotonic(), 0))
            # After a late one the beat moves on, for two commands close together would only be more jitter.
            due = max(due, time.monotonic() - tick / 8)
        raise RobotFault(f"{supervisor.fault or 'The command stream was told to stop.'} The arm is at rest.")

    def cancel(self) -> None:
        """Brake, without a fault, until the policy's process has heard of it."""
        self._cancels += 1
        self.note({"event": "cancel"})
        if self._supervisor.active:
            self._supervisor.offer(None)

    def restart(self) -> str:
        """Begin again from the measured pose. Returns what stands in the way, if anything does."""
        if problem := failures(self._findings()):
            return problem
        self._supervisor.enable(now := self._now())
        # A policy that slept through the fault must not go on with its old episode.
        self._cancels += 1
        self._grip, self._deaf_since = Grip(self._wiring, self._sensors.others, now), math.inf
        return ""

    def note(self, event: dict[str, Any]) -> None:
        if self._recorder:
            self._recorder.event(self._now(), event)

    def _now(self) -> float:
        return self._clock.now(time.monotonic())

    def _send(self, now: float) -> None:
        if self._clock.problem:
            self._supervisor.stop(self._clock.problem)
        if now > self._deaf_since:
            self._sensors.arrived = [self._deaf_since] * len(self._sensors.arrived)
        if (command := self._supervisor.command(now)) is None:
            return
        if self._supervisor.active:
            self._grip.advance(now)
        try:
            positions = dict(zip(self._wiring.names, self._sensors.to_driver(command).tolist(), strict=True))
            self._driver.write(positions, self._grip)
        except RobotFault as fault:
            self._supervisor.stop(str(fault))
        if self._recorder:
            self._recorder.command(now, command, self._grip.positions)

    def _poll(self) -> None:
        if self._ros:
            self._ros.take()
        try:
            self._driver.poll(self._now())
            if self._watch:
                self._watch.poll(self._now())
            self._error = None
        except RobotFault as fault:
            self._error = str(fault)
            self._supervisor.stop(self._error)
        while (message := self._parent.listen()) is not None:
            if isinstance(message, Notice):
                self._hear(message)
            else:
                self._take(message)
        if self._parent.leaving:
            self._supervisor.stop("The command stream was told to stop.")
        self._polled = time.monotonic()

    def _hear(self, notice: Notice) -> None:
        if notice.kind == "stop":
            self._supervisor.forbid(notice.data)
        elif notice.kind == "cancel":
            self.cancel()
        elif notice.kind == "result" and self._panel:
            self._panel.report(notice.data)
        else:
            self.note(notice.data)

    def _take(self, request: Request) -> None:
        self._request, self._asked, self._started = request, time.monotonic(), False
        if self._supervisor.active:
            current = request.cancels == self._cancels
            self._supervisor.offer(request.target if current else None)
            if request.grip is not None and not math.isfinite(request.grip):
                self._supervisor.stop("The policy gave a grip that is not a finite number.")
            elif current and request.grip is not None:
                self._grip.aim(request.grip)

    def _answer(self) -> None:
        request, supervisor, sensors = self._request, self._supervisor, self._sensors
        if request is None or supervisor.state is State.STOPPING:
            return
        if request.errand and not self._run_errand(request.errand):
            return
        now = self._now()
        if not (supervisor.reading_due(now) if supervisor.active else time.monotonic() - self._asked > IDLE_PERIOD):
            return
        self._request, self._slowed = None, self._slowed + sensors.slowed
        sample = Sample(
            time=now + (self._recorder.epoch if self._recorder else 0),
            state=supervisor.state,
            fault=supervisor.fault,
            q=sensors.q,
            q_time=max(sensors.arrived),
            moment=supervisor.reading_time if supervisor.active else now,
            sent=supervisor.sent,
            opening=sensors.opening,
            object_pose=sensors.object_pose,
            object_age=now - sensors.object_arrived,
            late=supervisor.late,
            slowdowns=self._slowed + sensors.slowdowns,
            cancels=self._cancels,
            permitted=bool(self._panel and self._panel.permitted),
            goal=self._panel.take_goal() if self._panel and request.errand == "take_goal" else None,
        )
        self._parent.tell(sample)

    def _run_errand(self, errand: Errand) -> bool:
        """True once it is done. One that fails is answered with its fault."""
        first, self._started = not self._started, True
        try:
            if errand == "enable" and not self._supervisor.active:
                self._enable()
            elif errand == "await_enable":
                if self._panel is None:
                    raise InputError(self._no_ros)
                self._panel.await_enable()
            elif errand == "deafen" and first:
                self._deaf_since = self._now()
                self.note({"event": "deafened"})
            elif errand == "flush" and self._recorder:
                return self._flush(first)
            elif errand in (RESET_OBJECT, NEXT_TRIAL) and self._panel:
                if time.monotonic() - self._asked > ERRAND_SECONDS:
                    raise RobotFault(f"The simulated arm does not answer {errand}. Start it with `sealegs simulate`.")
                return self._panel.call(errand, first)
        except RobotFault as fault:
            self._request = None
            self._parent.tell(fault)
            return False
        return True

    def _enable(self) -> None:
        """Nothing is being sent, so this may take its time."""
        supervisor, deadline = self._supervisor, time.monotonic() + ERRAND_SECONDS
        # A restart answers the stops before it, but none that comes while it is under way.
        supervisor.forbidden &= not supervisor.started
        while not self._driver.engage():
            if self._parent.leaving or time.monotonic() > deadline:
                raise RobotFault("The controller does not connect to the commands. Check that it is running.")
            self._idle()
        settings, wiring = self._settings, self._wiring
        if settings.recording and not self._recorder:
            about = {"task": settings.task, "profile": wiring.profile.model_dump_json(exclude_defaults=True)}
            arm, fingers = wiring.rig.arm, list(wiring.fingers)
            try:
                recorder = Recorder(settings.recording, arm.joint_names, fingers, arm.root, about, self._now())
            except OSError as error:
                raise RobotFault(f"Cannot record to {settings.recording}: {error.strerror}. Give --record.") from None
            self._recorder = self._sensors.recorder = self._cleanup.enter_context(closing(recorder))
        self._inspect(ERRAND_SECONDS)
        if supervisor.forbidden or self._parent.leaving:
            raise RobotFault("The arm was told to stop before it had started.")
        if problem := self.restart():
            raise RobotFault(problem)

    def _inspect(self, seconds: float) -> list[Finding]:
        deadline = time.monotonic() + seconds
        self._inspection.begin()
        while True:
            self._idle()
            findings = self._findings()
            if self._parent.leaving or time.monotonic() > deadline or not any(each.pending for each in findings):
                return findings

    def _findings(self) -> list[Finding]:
        # First, because the description may name the frame that the object is in.
        described = self._ears.findings() if self._ros else []
        findings = self._inspection.findings(self._now(), self._settings.arm_alone or bool(self._watch)) + described
        findings += [self._watch.finding(self._now())] if self._watch else []
        return [*findings, Finding("driver", self._error, "Mend it, or check the arm.")] if self._error else findings

    def _idle(self) -> None:
        for _ in range(4):
            time.sleep(1 / self._wiring.profile.rate_hz)
            self._poll()
            if self._ros:
                self._ros.spin(SERVICE_PERIOD / 2)

    def _keep_house(self) -> None:
        supervisor = self._supervisor
        if silent := silent_fingers(self._wiring, self._sensors, self._now()):
            supervisor.stop(f"The state of {silent} is stale.")
        if self._ros:
            self._ros.spin(SERVICE_PERIOD)
        if supervisor.state is not self._told:
            self._told = supervisor.state
            self.note({"event": "state", "state": supervisor.state.value, "fault": supervisor.fault})
        if self._panel:
            self._panel.show()
        self._flush(False)

    def _flush(self, at_once: bool) -> bool:
        try:
            return self._recorder is None or self._recorder.flush(time.monotonic(), at_once)
        except OSError as error:
            self._supervisor.stop(f"The recording cannot be written: {error.strerror or error}.")
            return True


def main(parent: Parent, settings: StreamSettings) -> None:
    os.chdir(settings.folder)
    with ExitStack() as cleanup:
        Stream(parent, settings, cleanup).run()


if __name__ == "__main__":
    as_child(main)
