"""The simulated arm's process: its topics, its faults and its real-time loop."""

import random
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, nullcontext
from typing import Any

from geometry_msgs.msg import PoseStamped
from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64
from std_srvs.srv import Trigger

from curriculum.errors import InputError, choose
from curriculum.settings import parse
from curriculum.space import Array
from robot_bridge.link import NEXT_TRIAL, RESET_OBJECT
from robot_bridge.processes import START_SECONDS, Child, Parent, as_child, go_real_time
from robot_bridge.ros.controller import FROM_DESIRED, KINDS
from robot_bridge.ros.messages import pose_message, set_seconds
from robot_bridge.ros.node import HEARS_ALL, LATCHED, Ros
from robot_bridge.sim_arm.body import Body
from robot_bridge.sim_arm.controllers import Forward, Hardware, Trajectory
from robot_bridge.sim_arm.gripper_action import GripperServer
from robot_bridge.sim_arm.settings import Faults, SimArmSettings

STATE_PERIOD = 0.008
"""Seconds between joint states and object poses."""
SERVICE_PERIOD = 0.03
LONGEST_CATCH_UP = 0.5
"""Seconds of physics that a stalled process makes up for. The rest is dropped."""


class SimArm:
    def __init__(self, settings: SimArmSettings, body: Body, ros: Ros) -> None:
        self._body, self._ros, self._wiring, self._faults = body, ros, body.wiring, Faults()
        wiring, profile, namespace = body.wiring, settings.profile, settings.namespace
        self._chance, self._epoch = random.Random(settings.seed), time.time() - time.monotonic()
        self._inbox: deque[tuple[float, Forward, Any, Any]] = deque()
        self._outbox: deque[tuple[float, Any]] = deque()
        self._controllers: list[Forward] = []
        self._nodes: list[Any] = []
        self._action: GripperServer | None = None

        def publisher(kind: Any, topic: str | None, qos: Any = 10) -> Any:
            return topic and ros.node.create_publisher(kind, wiring.topic(topic), qos)

        self._hardware = publisher(JointState, "/robot_joint_states", qos_profile_sensor_data)
        self._states = publisher(JointState, profile.state_topic if settings.controllers else None)
        self._poses = publisher(PoseStamped, profile.object_topic if wiring.rig.scene.object else None)
        self._program = publisher(Bool, profile.program_topic, LATCHED)
        self._scaling = publisher(Float64, profile.speed_scaling_topic)
        self._clock = publisher(Clock, "/clock" if profile.use_sim_time else None)
        if profile.use_sim_time:
            self._epoch = -time.monotonic()
        self._listen(Hardware(body.names, body), JointState, wiring.topic("/robot_joint_commands"))
        if settings.controllers:
            self._add_controllers()
        for name, act in ((RESET_OBJECT, body.reset_object), (NEXT_TRIAL, body.next_trial)):
            ros.node.create_service(Trigger, f"{namespace}/{name}", _answering(act))

        self._knobs = ros.add_node(f"{namespace}/faults", parameters=True)
        self._knobs.declare_parameters("", list(Faults()))
        self._knobs.add_on_set_parameters_callback(self._on_parameters)
        self.inject(settings.faults.model_dump())

    def inject(self, changes: dict[str, Any]) -> None:
        faults = parse(Faults, self._faults.model_dump() | changes, "The fault")
        result = self._knobs.set_parameters_atomically([Parameter(name, value=value) for name, value in faults])
        if not result.successful:
            raise InputError(result.reason)

    def run(self, parent: Parent, camera: Child | None) -> None:
        body, period = self._body, self._body.period
        if camera:
            camera.receive(START_SECONDS)
            camera.send(None)
        go_real_time()
        clock = published = time.monotonic()
        parent.tell("ready")
        while not parent.leaving:
            if (changes := parent.listen()) is not None:
                try:
                    self.inject(changes)
                    parent.tell("done")
                except InputError as error:
                    parent.tell(error)
            now = time.monotonic()
            self._ros.take()
            clock = max(clock, now - LONGEST_CATCH_UP)
            while clock + period <= now:
                if body.step(self._mean_command(clock, period), self._faults):
                    self._ros.node.get_logger().error("The simulation diverged, and was reset.")
                clock += period
                if self._action:
                    self._action.advance(period)
            if camera and camera.listen():
                camera.send((clock + self._epoch, self._faults.blind, *body.appearance()))
            if self._clock:
                set_seconds((message := Clock()).clock, clock + self._epoch)
                self._clock.publish(message)
            if clock - published > STATE_PERIOD - period / 2:
                self._sense(published := clock)
            while self._outbox and self._outbox[0][0] <= now:
                state = self._outbox.popleft()[1]
                for publisher in (self._states, self._hardware):
                    if publisher and publisher.get_subscription_count():
                        publisher.publish(state)
            self._ros.spin(SERVICE_PERIOD)
            time.sleep(max(clock + period - time.monotonic(), 0))

    def _add_controllers(self) -> None:
        wiring, gripper = self._wiring, self._wiring.profile.gripper
        together = list(wiring.fingers) if wiring.rig.gripper and gripper.interface == "joint" else []
        self._add_controller(wiring.profile.controller, wiring.interface, wiring.order or wiring.names + together)
        if wiring.rig.gripper and gripper.interface == "action":
            name = wiring.topic(f"{gripper.controller}/{gripper.action}")
            self._action = GripperServer(self._ros.node, name, self._body)
        elif wiring.fingers and gripper.controller and gripper.interface in KINDS:
            self._add_controller(gripper.controller, gripper.interface, list(wiring.fingers))

    def _add_controller(self, name: str, interface: str, joints: list[str]) -> None:
        body, (kind, suffix), name = self._body, KINDS[interface], self._wiring.topic(name)
        node = self._ros.add_node(name, parameters=True)
        node.declare_parameter("joints", joints)
        controller = (Trajectory if interface == "trajectory" else Forward)(joints, body)
        if interface == "trajectory":
            node.declare_parameter(FROM_DESIRED[0], True)
            self._nodes.append(node)
        self._listen(controller, kind, f"{name}/{suffix}", node)

    def _listen(self, controller: Forward, kind: Any, topic: str, node: Any = None) -> None:
        def hear(message: Any, arrival: float) -> None:
            if (due := self._passage(arrival + self._faults.delay)) is not None:
                self._inbox.append((due, controller, message, node or self._ros.node))

        self._controllers.append(controller)
        self._ros.listen(kind, topic, hear, HEARS_ALL, node)

    def _passage(self, sent: float) -> float | None:
        """When a message gets through, if it does."""
        if self._chance.random() < self._faults.drop:
            return None
        return sent + self._faults.jitter * self._chance.random()

    def _mean_command(self, start: float, period: float) -> Array:
        """Over one physics step. Sampling the newest instead would beat against the command rate."""
        body, end = self._body, start + period
        mean = 0 * body.command
        while start < end:
            until = min(max(self._inbox[0][0], start), end) if self._inbox else end
            for half in range(2 * (until > start)):
                for controller in self._controllers:
                    controller.advance((until - start) / 2 * self._faults.speed_scaling)
                if half == 0:
                    mean += body.command * (until - start) / period
            if (start := until) < end:
                _, controller, message, node = self._inbox.popleft()
                if self._faults.protective_stop:
                    continue
                lagging = node in self._nodes and not node.get_parameter(FROM_DESIRED[0]).value
                if problem := controller.take(message, start + self._epoch, body.measured if lagging else None):
                    node.get_logger().error(f"Rejecting a command. {problem}", throttle_duration_sec=1)
        return mean

    def _sense(self, now: float) -> None:
        body, faults = self._body, self._faults
        body.read()
        # As joint_state_broadcaster does: an order of its own, and NaN for what the hardware lacks.
        positions = sorted(zip(body.names, body.measured.tolist(), strict=True))
        state = JointState(name=[name for name, _ in positions], position=[value for _, value in positions])
        state.effort = [float("nan")] * len(positions)
        set_seconds(state.header.stamp, now + self._epoch)
        if not faults.silent and (due := self._passage(now)) is not None:
            self._outbox.append((due, state))
        if self._poses:
            pose = pose_message(body.object_pose.tolist(), self._wiring.rig.arm.root)
            pose.header.stamp = state.header.stamp
            self._poses.publish(pose)
        if self._scaling:
            share = faults.speed_scaling * (not faults.protective_stop)
            self._scaling.publish(Float64(data=share * self._wiring.profile.full_speed))

    def _on_parameters(self, parameters: list[Any]) -> Any:
        changes = {each.name: each.value for each in parameters if each.name in Faults.model_fields}
        try:
            faults = parse(Faults, self._faults.model_dump() | changes, "The fault")
            if faults.freeze:
                choose("joint to freeze", self._wiring.renamed(faults.freeze), dict.fromkeys(self._wiring.names))
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if faults.protective_stop != self._faults.protective_stop:
            self._body.halt()
            for controller in self._controllers:
                controller.restart()
        if faults.from_measured != self._faults.from_measured:
            for node in self._nodes:
                node.set_parameters([Parameter(FROM_DESIRED[0], value=not faults.from_measured)])
        self._faults = faults
        if self._program:
            self._program.publish(Bool(data=not faults.protective_stop))
        return SetParametersResult(successful=True)


def _answering(act: Callable[[], None]) -> Callable[[Any, Any], Any]:
    def answer(request: Any, response: Any) -> Any:
        act()
        response.success = True
        return response

    return answer


def main(parent: Parent, settings: SimArmSettings) -> None:
    body = Body(settings)
    camera = closing(Child("robot_bridge.sim_arm.camera", settings.camera, None)) if settings.camera else nullcontext()
    with Ros("arm", settings.namespace) as ros, camera as child:
        SimArm(settings, body, ros).run(parent, child)


if __name__ == "__main__":
    as_child(main)
