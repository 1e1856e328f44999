"""The streaming process. It has no torch in it, so a policy that hangs or dies cannot starve it."""

import math
import os
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rcl_interfaces.srv import GetParameters
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from curriculum.errors import RobotFault
from robot_bridge.link import NEXT_TRIAL, RESET_OBJECT, Request, Sample, StreamSettings
from robot_bridge.messages import pose_of
from robot_bridge.node import Process, serve
from robot_bridge.profile import under
from robot_bridge.sensors import Sensors
from robot_bridge.stream import Stream

STILL_SECONDS, STILL_RADIANS = 0.3, 0.005
"""The arm must stand this still before the first command."""
PARTING_SECONDS = 0.1
"""How long the pose at rest is repeated before the process ends, so that it surely arrives."""


class StreamNode(Process):
    def __init__(self, parent: Connection, settings: StreamSettings) -> None:
        super().__init__(parent, f"sealegs_stream_{os.getpid()}", settings.namespace or "/")
        self._profile, self._namespace = profile, namespace = settings.profile, settings.namespace
        _, self._rig = settings.world.set_up()
        self._limiter = self._rig.limiter(1)
        # Load the compiled limiter now, and not in the middle of the stream.
        self._limiter.step(self._rig.home[None], np.ones(1, bool))
        self._sensors = Sensors(self._rig.arm.joint_names, self._rig.arm.root)
        self._state_topic = under(namespace, profile.state_topic)
        self._controller = under(namespace, profile.controller)
        # Best effort hears both kinds of publisher; a reliable publisher reaches both kinds of subscriber.
        self.subscribe(JointState, self._state_topic, self._on_joints, qos_profile_sensor_data)
        if self._rig.scene.object:
            topic = under(namespace, profile.object_topic)
            self.subscribe(PoseStamped, topic, self._on_object, qos_profile_sensor_data)
        self._commands = self.node.create_publisher(Float64MultiArray, f"{self._controller}/commands", 10)
        services = (RESET_OBJECT, NEXT_TRIAL) if namespace else ()
        self._clients = {name: self.node.create_client(Trigger, under(namespace, name)) for name in services}

    def run(self) -> None:
        order = self._connect()
        stream = Stream(self._rig, self._limiter, self._profile, self._sensors, time.monotonic())
        owed, call, due = True, None, time.monotonic()
        leave_at = math.inf
        while time.monotonic() < leave_at:
            self.drain()
            request: Request | None = self.listen()
            if self.leaving:
                stream.stop("The command stream was told to stop.")
            elif request:
                owed = True
                if request.target is not None:
                    stream.offer(request.target)
                if request.service:
                    call = self._clients[request.service].call_async(Trigger.Request())
            now = time.monotonic()
            self._commands.publish(Float64MultiArray(data=stream.command(now)[order].tolist()))
            if owed and not stream.fault and stream.reading_due(now) and (call is None or call.done()):
                sensors, owed = self._sensors, False
                self.tell(
                    Sample(sensors.q, sensors.object_pose, now - sensors.object_arrived, stream.sent, stream.late)
                )
            if stream.fault and stream.at_rest:
                leave_at = min(leave_at, now + PARTING_SECONDS)
            due = max(due + 1 / self._profile.rate_hz, now)
            time.sleep(max(due - time.monotonic(), 0))
        raise RobotFault(f"{stream.fault} The arm was brought to rest.")

    def _connect(self) -> list[int]:
        """Wait until the arm is there and still. Returns the joints' indices in the controller's order."""
        self._deadline = time.monotonic() + self._profile.connect_timeout
        sensors, topic = self._sensors, f"{self._controller}/commands"
        start = "Start the simulated arm with `sealegs simulate`" if self._namespace else "Start the arm's driver"
        self._wait(
            lambda: not sensors.silent(0),
            lambda: (
                f"No state for {', '.join(sensors.silent(0))} came on {self._state_topic}. {start}, "
                f"or mend the profile. Topics found: {', '.join(t for t, _ in self.node.get_topic_names_and_types())}."
            ),
        )
        self._wait(
            lambda: self._commands.get_subscription_count() > 0,
            lambda: f"Nothing listens on {topic}. Activate the controller, or mend the profile.",
        )
        self._wait(
            lambda: all(client.service_is_ready() for client in self._clients.values()),
            lambda: f"The arm in {self._namespace} does not offer {' and '.join(self._clients)}. {start}.",
        )
        names, ours = self._profile.joints or self._ask_for_joints(), self._rig.arm.joint_names
        if sorted(names) != sorted(ours):
            raise RobotFault(
                f"The controller's joints are {list(names)}, but the policy's are {ours}. "
                "Give the controller just those."
            )
        self._wait(
            lambda: self._rig.scene.object is None or math.isfinite(sensors.object_arrived),
            lambda: (
                f"No object pose came on {under(self._namespace, self._profile.object_topic)}. "
                "Start its publisher, or set object_topic in the profile."
            ),
        )
        self._wait_until_still()
        if self.node.count_publishers(topic) > 1:
            raise RobotFault(f"Something else publishes on {topic}. Stop it first.")
        return [ours.index(name) for name in names]

    def _ask_for_joints(self) -> list[str]:
        client = self.node.create_client(GetParameters, f"{self._controller}/get_parameters")
        problem = f"{self._controller} does not tell its joints. List them under `joints` in the profile."
        self._wait(client.service_is_ready, lambda: problem)
        reply = client.call_async(GetParameters.Request(names=["joints"]))
        self._wait(reply.done, lambda: problem)
        names = [name for value in reply.result().values for name in value.string_array_value]
        self.node.destroy_client(client)
        if not names:
            raise RobotFault(problem)
        return names

    def _wait_until_still(self) -> None:
        pose, since = self._sensors.q.copy(), time.monotonic()

        def still() -> bool:
            nonlocal pose, since
            now, sensors = time.monotonic(), self._sensors
            if np.abs(sensors.q - pose).max() > STILL_RADIANS or sensors.silent(now - self._profile.state_timeout):
                pose, since = sensors.q.copy(), now
            return now - since >= STILL_SECONDS

        self._wait(still, lambda: "The arm is moving, or its state comes too rarely. Stop it, and check state_topic.")

    def _wait(self, ready: Callable[[], bool], problem: Callable[[], str]) -> None:
        while True:
            self.drain()
            self.listen()
            if self.leaving or self._sensors.problem:
                raise RobotFault(self._sensors.problem or "The command stream was told to stop.")
            if ready():
                return
            if time.monotonic() > self._deadline:
                raise RobotFault(problem())
            time.sleep(0.005)

    def _on_joints(self, message: Any) -> None:
        self._sensors.hear_joints(message.name, message.position, time.monotonic())

    def _on_object(self, message: Any) -> None:
        self._sensors.hear_object(message.header.frame_id, pose_of(message), time.monotonic())


if __name__ == "__main__":
    serve(StreamNode)
