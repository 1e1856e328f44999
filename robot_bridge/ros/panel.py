"""What operators and their applications see of the bridge: services, diagnostics, goals and results."""

import json
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import PoseArray, PoseStamped
from std_msgs.msg import String
from std_srvs.srv import Trigger

from curriculum.errors import InputError
from robot_bridge.link import NEXT_TRIAL, RESET_OBJECT, Goal, unfinished
from robot_bridge.ros.messages import pose_of, seconds_of
from robot_bridge.ros.node import Ros
from robot_bridge.sensors import Sensors
from robot_bridge.supervisor import State, Supervisor
from robot_bridge.wiring import Wiring
from sim.tasks.track import MAX_WAYPOINTS

MOST_GOALS = 200
"""That may wait their turn."""
STATUS_PERIOD = 1.0


class Switches(Protocol):
    def cancel(self) -> None: ...

    def restart(self) -> str: ...

    def note(self, event: dict[str, Any]) -> None: ...


class Panel:
    def __init__(
        self, ros: Ros, wiring: Wiring, sensors: Sensors, supervisor: Supervisor, switches: Switches, serving: bool
    ) -> None:
        self._node, self._wiring, self._sensors = ros.node, wiring, sensors
        self._supervisor, self._switches = supervisor, switches
        self._diagnostics = ros.node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._shown: tuple[State | None, float] = None, 0.0
        self._offer("stop", self._stop)
        self.permitted = self._awaiting = False
        services = (RESET_OBJECT, NEXT_TRIAL) if wiring.sim_namespace else ()
        self._clients = {name: ros.node.create_client(Trigger, f"{wiring.sim_namespace}/{name}") for name in services}
        self._call: Any = None
        self._goals: deque[Goal] = deque()
        self._count = 0
        self._results: Any = None
        if serving:
            self._results = ros.node.create_publisher(String, wiring.topic("sealegs/result"), 2 * MOST_GOALS)
            self._offer("cancel", self._cancel)
            self._offer("reset", self._reset)
            ros.listen(PoseStamped, wiring.topic("sealegs/goal"), self._on_goal, 2 * MOST_GOALS)
            ros.listen(PoseArray, wiring.topic("sealegs/waypoints"), self._on_goal, 2 * MOST_GOALS)

    def await_enable(self) -> None:
        """The service exists only from now, so that no call can answer a question that was not yet asked."""
        if not self._awaiting:
            self._awaiting = True
            self._offer("enable", lambda: setattr(self, "permitted", True))

    def call(self, service: str, anew: bool) -> bool:
        """One of the simulated arm's. True once it has answered."""
        self._call = None if anew else self._call
        if self._call is None and self._clients[service].service_is_ready():
            self._call = self._clients[service].call_async(Trigger.Request())
        return bool(self._call and self._call.done())

    def take_goal(self) -> Goal | None:
        return self._goals.popleft() if self._goals and self._supervisor.active else None

    def report(self, result: dict[str, Any]) -> None:
        self._switches.note({"event": "result"} | result)
        if self._results:
            self._results.publish(String(data=json.dumps(result)))

    def show(self) -> None:
        """Call it often."""
        supervisor, now = self._supervisor, time.monotonic()
        if supervisor.fault:
            self._drop_goals(f"The arm was stopped. {supervisor.fault}")
        if supervisor.state is self._shown[0] and now - self._shown[1] < STATUS_PERIOD:
            return
        self._shown = supervisor.state, now
        level = DiagnosticStatus.WARN if self._sensors.slowed or not supervisor.active else DiagnosticStatus.OK
        values = {"state": supervisor.state.value, "fault": supervisor.fault or "", "late_periods": supervisor.late}
        values |= {"slowed": self._sensors.slowed, "goals_waiting": len(self._goals)}
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if supervisor.fault else level,
            name=self._wiring.topic("sealegs").lstrip("/"),
            message=": ".join(filter(None, [supervisor.state.value, supervisor.fault])),
            hardware_id=self._wiring.rig.arm.name,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._diagnostics.publish(message)

    def _offer(self, name: str, act: Callable[[], str | None]) -> None:
        """`act` returns why it could not, if it could not."""

        def answer(request: Any, response: Any) -> Any:
            response.message = act() or ""
            response.success = not response.message
            return response

        self._node.create_service(Trigger, self._wiring.topic(f"sealegs/{name}"), answer)

    def _stop(self) -> None:
        self._supervisor.forbid("The stop service was called.")

    def _cancel(self) -> None:
        self._drop_goals("It was cancelled while it waited.")
        self._switches.cancel()

    def _reset(self) -> str:
        if self._supervisor.state is not State.STOPPED or not self._supervisor.started:
            return f"The arm is {self._supervisor.state.value}. Only one that was running and has stopped is reset."
        return self._switches.restart()

    def _on_goal(self, message: Any, arrival: float) -> None:
        self._count += 1
        path, stamp = isinstance(message, PoseArray), seconds_of(message.header.stamp)
        try:
            if not self._supervisor.active:
                remedy = "Reset it first." if self._supervisor.fault else "Enable it first."
                raise InputError(f"The arm is {self._supervisor.state.value}. {remedy}")
            if len(self._goals) >= MOST_GOALS or (path and len(message.poses) > MAX_WAYPOINTS):
                raise InputError(f"No more than {MOST_GOALS} goals may wait, of up to {MAX_WAYPOINTS} waypoints each.")
            frame = self._sensors.frame(message.header.frame_id, "The goal")
        except InputError as error:
            self.report(unfinished(self._count, stamp, "refused", str(error)))
        else:
            points = np.reshape([pose_of(pose)[:3] for pose in (message.poses if path else [message.pose])], (-1, 3))
            with np.errstate(invalid="ignore"):
                self._goals.append(Goal(self._count, stamp, points @ frame[:3, :3].T + frame[:3, 3], path))

    def _drop_goals(self, reason: str) -> None:
        while self._goals:
            goal = self._goals.popleft()
            self.report(unfinished(goal.number, goal.stamp, "cancelled", reason))
