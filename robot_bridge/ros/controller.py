"""One of ros2_control's position controllers: what can be learned of it, and commands to it."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from robot_bridge.findings import Finding
from robot_bridge.ros.messages import set_seconds
from robot_bridge.ros.node import NAMELESS, Ros, names_of

COMMAND_QOS = QoSProfile(depth=10)
"""Reliable reaches both kinds of subscriber. Never latched: a controller that starts later would leap."""
KINDS = {"forward": (Float64MultiArray, "commands"), "trajectory": (JointTrajectory, "joint_trajectory")}
FROM_DESIRED = ("interpolate_from_desired_state", "open_loop_control")
"""Either makes a trajectory start from the last command. Humble has only the second."""
ANSWER_SECONDS = 1.0
ENDLESS = 10**18
"""Nanoseconds. Each middleware has its own value for no deadline, and all are over this."""


class Asker:
    """Calls a service until it answers, without blocking. A call made during discovery can be lost."""

    def __init__(self, client: Any, request: Any) -> None:
        self._client, self._request = client, request
        self._futures: list[Any] = []
        self._sent = 0.0

    @property
    def offered(self) -> bool:
        return bool(self._client.service_is_ready())

    def reply(self) -> Any:
        # To any of the calls: a slow server may answer each only after the next was made.
        for future in self._futures:
            if future.done():
                return future.result()
        if self.offered and (not self._futures or time.monotonic() - self._sent > ANSWER_SECONDS):
            self._futures.append(self._client.call_async(self._request))
            self._sent = time.monotonic()
        return None

    def forget(self) -> None:
        self._futures = []


class Controller:
    def __init__(self, ros: Ros, name: str, interface: str, listed: Sequence[str] | None, streamed: bool) -> None:
        """`listed` is the profile's order of its joints. One that is not `streamed` is sent only whole moves."""
        self._node, self.name, self._listed = ros.node, name, list(listed or ())
        self._kind, suffix = KINDS[interface]
        self.topic, self.by_name = f"{name}/{suffix}", interface == "trajectory"
        self._interpolates = self.by_name and streamed
        client = ros.node.create_client(GetParameters, f"{name}/get_parameters")
        # One at a time: a request with any name that the node lacks gets no values at all.
        wanted = ("joints", *(*FROM_DESIRED, "interpolation_method") * self._interpolates)
        self._askers = {each: Asker(client, GetParameters.Request(names=[each])) for each in wanted}
        self._publisher: Any = None
        self.joints: list[str] = []
        """In its order, once they are known."""

    def findings(self, prefix: str = "") -> Iterator[Finding]:
        listeners = self._node.get_subscriptions_info_by_topic(self.topic)
        # A bag recorder listens too.
        listeners = [each for each in listeners if names_of([each]) == self.name] or listeners
        if not listeners:
            topics = self._node.get_topic_names_and_types()
            others = [t for t, _ in topics if t.endswith(("/commands", "/joint_trajectory")) and t != self.topic]
            remedy = "Load the controller, or mend `controller` and `interface` in the profile."
            remedy += f" Controllers found: {', '.join(others)}." if others else ""
            yield Finding(f"{prefix}controller", f"Nothing listens on {self.topic}.", remedy, pending=True)
            return
        yield self._order(f"{prefix}controller")
        yield self._qos(f"{prefix}qos", listeners)
        if self._interpolates:
            yield self._interpolation()
        if rivals := self.rivals():
            yield Finding(f"{prefix}rivals", rivals, "Stop it first.", pending=NAMELESS in rivals)
        else:
            yield Finding(f"{prefix}rivals", f"Nothing else publishes on {self.topic}.")

    def rivals(self) -> str | None:
        if self._node.count_publishers(self.topic) <= (self._publisher is not None):
            return None
        others = [
            p for p in self._node.get_publishers_info_by_topic(self.topic) if p.node_name != self._node.get_name()
        ]
        return f"Something else publishes on {self.topic}: {names_of(others)}." if others else None

    def engage(self) -> bool:
        self._publisher = self._publisher or self._node.create_publisher(self._kind, self.topic, COMMAND_QOS)
        # All that can hear, since the first to connect may be a bag recorder and not the controller.
        able = sum(self._qos("", [each]).passed for each in self._node.get_subscriptions_info_by_topic(self.topic))
        return self._publisher.get_subscription_count() >= max(able, 1)

    def write(self, positions: Mapping[str, float], seconds: float) -> None:
        """A trajectory controller is to get there in `seconds`."""
        values = [positions[name] for name in self.joints]
        if self.by_name:
            # What every release accepts: no stamp, every joint, positions only, and a time above zero.
            point = JointTrajectoryPoint(positions=values)
            set_seconds(point.time_from_start, seconds)
            self._publisher.publish(JointTrajectory(joint_names=self.joints, points=[point]))
        else:
            self._publisher.publish(Float64MultiArray(data=values))

    def _order(self, name: str) -> Finding:
        reply = self._askers["joints"].reply()
        told = [joint for value in reply.values for joint in value.string_array_value] if reply else []
        if told and self._listed and (sorted(told) != sorted(self._listed) if self.by_name else told != self._listed):
            detail = f"The joints of {self.name} are {told}, but the profile has {self._listed}."
            return Finding(name, detail, "Mend `joints` in the profile.")
        self.joints = told or self._listed
        if not self.joints:
            detail = f"{self.name} does not tell its joints."
            return Finding(name, detail, "List them under `joints` in the profile.", pending=reply is None)
        waiting = reply is None and self._askers["joints"].offered
        return Finding(name, f"{self.name} takes {', '.join(self.joints)}.", pending=waiting)

    def _qos(self, name: str, listeners: list[Any]) -> Finding:
        wanted = f"{self._kind.__module__.split('.')[0]}/msg/{self._kind.__name__}"
        for listener in listeners:
            # Not `qos_check_compatible`, which takes the endless deadline of a discovered endpoint for a demand.
            qos = listener.qos_profile
            timed = any(0 < span.nanoseconds < ENDLESS for span in (qos.deadline, qos.liveliness_lease_duration))
            if listener.topic_type != wanted:
                detail = f"{self.topic} is a {listener.topic_type}, not a {wanted}."
                return Finding(name, detail, "Mend `interface` in the profile.")
            if timed or qos.durability == DurabilityPolicy.TRANSIENT_LOCAL:
                detail = f"The QoS of {names_of([listener])} asks for latched or timed commands, and would hear none."
                return Finding(name, detail, "Give its subscription volatile durability, and no deadline.")
        return Finding(name, f"{self.name} can hear reliable, volatile commands.")

    def _interpolation(self) -> Finding:
        replies = {name: asker.reply() for name, asker in self._askers.items()}
        values = {name: reply.values[0] for name, reply in replies.items() if reply and reply.values}
        remedy = f"Set {FROM_DESIRED[0]}: true ({FROM_DESIRED[1]} on Humble) in its parameters, and load it again."
        if None in replies.values():
            return Finding("interpolation", f"{self.name} does not tell its parameters.", remedy, pending=True)
        if "interpolation_method" in values and values["interpolation_method"].string_value == "none":
            detail = f"{self.name} does not interpolate, so it would never reach a streamed point."
            return Finding("interpolation", detail, "Set interpolation_method: splines, and load it again.")
        if not any(values[name].bool_value for name in FROM_DESIRED if name in values):
            detail = f"{self.name} starts each trajectory from the measured state, so a stream would judder and stall."
            return Finding("interpolation", detail, remedy)
        return Finding("interpolation", f"{self.name} starts each trajectory from its last command.")
