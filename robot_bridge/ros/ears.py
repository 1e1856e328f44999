"""The topics that the bridge listens to."""

import time
from typing import Any

from geometry_msgs.msg import PoseStamped
from rosgraph_msgs.msg import Clock as ClockMessage
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, String

from robot_bridge.clock import Clock
from robot_bridge.findings import Finding
from robot_bridge.fit import against_description
from robot_bridge.ros.messages import pose_of, seconds_of
from robot_bridge.ros.node import HEARS_ALL, LATCHED, Ros
from robot_bridge.sensors import Sensors
from robot_bridge.wiring import Wiring

DESCRIPTION_SECONDS = 3.0
"""How long to wait for a description whose publisher has been seen."""


class Ears:
    def __init__(self, ros: Ros, wiring: Wiring, sensors: Sensors, clock: Clock, poses: bool) -> None:
        """Without `poses` the object's topic is not heard at all."""
        self._ros, self._wiring, self._sensors, self._clock = ros, wiring, sensors, clock
        profile = wiring.profile
        if profile.use_sim_time:
            ros.listen(ClockMessage, wiring.topic("/clock"), lambda m, t: clock.hear(seconds_of(m.clock), t), HEARS_ALL)
        if poses and wiring.rig.scene.object:
            ros.listen(PoseStamped, wiring.topic(profile.object_topic), self._on_object, HEARS_ALL)
        # Drivers differ in whether they latch these or repeat them, and no one QoS hears both.
        for qos in (LATCHED, HEARS_ALL):
            ros.listen(String, wiring.topic(profile.description_topic), self._on_description, qos)
            if profile.program_topic:
                ros.listen(Bool, wiring.topic(profile.program_topic), self._on_program, qos)
            if profile.speed_scaling_topic:
                topic = wiring.topic(profile.speed_scaling_topic)
                ros.listen(Float64, topic, lambda message, _: sensors.hear_scaling(message.data), qos)
        self._description: str | None = None
        self._described: Finding | None = None
        self._advertised: float | None = None

    def listen_to_joints(self, topic: str) -> None:
        self._ros.listen(JointState, topic, self._on_joints, HEARS_ALL)

    def findings(self) -> list[Finding]:
        topic = self._wiring.topic(self._wiring.profile.description_topic)
        if self._description is not None:
            if self._described is None:
                self._described, frames = against_description(self._wiring, self._description)
                self._sensors.hear_frames(frames)
            return [self._described]
        if self._ros.node.count_publishers(topic):
            self._advertised = self._advertised or time.monotonic()
        waiting = self._advertised is not None and time.monotonic() - self._advertised < DESCRIPTION_SECONDS
        return [Finding("description", f"None came on {topic}, so the arm's shape is not compared.", pending=waiting)]

    def _when(self, arrival: float) -> float:
        return self._clock.now(time.monotonic()) if self._clock.simulated else arrival

    def _on_joints(self, message: Any, arrival: float) -> None:
        self._sensors.hear_joints(message.name, message.position, self._when(arrival))

    def _on_object(self, message: Any, arrival: float) -> None:
        self._sensors.hear_object(message.header.frame_id, pose_of(message.pose), self._when(arrival))

    def _on_program(self, message: Any, arrival: float) -> None:
        self._sensors.hear_program(message.data, self._when(arrival))

    def _on_description(self, message: Any, arrival: float) -> None:
        if message.data != self._description:
            self._description, self._described = message.data, None
