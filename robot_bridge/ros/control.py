"""Stock ros2_control as the driver."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

from curriculum.errors import RobotFault
from robot_bridge.findings import Finding
from robot_bridge.grip import Grip
from robot_bridge.ros.controller import Asker, Controller
from robot_bridge.ros.ears import Ears
from robot_bridge.ros.gripper_action import GripperAction
from robot_bridge.ros.node import Ros, names_of
from robot_bridge.sensors import Sensors
from robot_bridge.wiring import Wiring

HORIZON = 1.5
"""Command periods in which a trajectory controller is to reach a point, so that a late message leaves no pause."""
PATROL = 0.1
"""Seconds between looks for a rival publisher."""


class RosControl:
    def __init__(self, ros: Ros, wiring: Wiring, sensors: Sensors, ears: Ears) -> None:
        self._node, self._wiring, self._sensors, profile = ros.node, wiring, sensors, wiring.profile
        self._states, gripper = wiring.topic(profile.state_topic), profile.gripper
        self.source = f"on {self._states}"
        for topic in {self._states, wiring.topic(gripper.state_topic or profile.state_topic)}:
            ears.listen_to_joints(topic)
        sensors.publishers = self._publishers
        self._arm = Controller(ros, wiring.topic(profile.controller), wiring.interface, wiring.order, streamed=True)
        self._gripper: Controller | GripperAction | None = None
        if wiring.rig.gripper and gripper.interface == "action":
            self._gripper = GripperAction(ros, wiring, sensors)
        elif wiring.rig.gripper and gripper.controller:
            listed = list(wiring.fingers) if gripper.joints else None
            self._gripper = Controller(ros, wiring.topic(gripper.controller), gripper.interface, listed, False)
        self._controllers = [each for each in (self._arm, self._gripper) if isinstance(each, Controller)]
        self._manager: Asker | None = None
        # Any machine with ros2_control has these messages. The bridge's own tests and demo need none.
        with suppress(ImportError):
            from controller_manager_msgs.srv import ListControllers

            service = wiring.topic(f"{profile.controller_manager}/list_controllers")
            self._manager = Asker(ros.node.create_client(ListControllers, service), ListControllers.Request())
        self._patrolled = 0.0
        self._gripped: dict[str, float] | None = None
        self._engaged = False

    def advice(self) -> str:
        start = "the simulated arm with `sealegs simulate`" if self._wiring.sim_namespace else "the arm's driver"
        topics = [topic for topic, _ in self._node.get_topic_names_and_types() if self._node.count_publishers(topic)]
        return f"Start {start}, or mend state_topic in the profile. Topics found: {', '.join(topics[:40])}."

    def findings(self, now: float) -> Iterator[Finding]:
        yield from self._arm.findings()
        if self._arm.joints:
            yield self._covers()
            yield self._active()
        if isinstance(self._gripper, Controller):
            yield from self._gripper.findings("gripper ")
        elif self._gripper:
            yield from self._gripper.findings()

    def poll(self, now: float) -> None:
        if isinstance(self._gripper, GripperAction) and (problem := self._gripper.problem):
            self._gripper.problem = None
            raise RobotFault(problem)
        if self._engaged and time.monotonic() - self._patrolled > PATROL:
            self._patrolled = time.monotonic()
            for controller in self._controllers:
                if rivals := controller.rivals():
                    raise RobotFault(rivals)

    def engage(self) -> bool:
        self._gripped = None
        if self._manager:
            # The operator may have taken minutes to confirm.
            self._manager.forget()
        self._engaged = all([each.engage() for each in (self._arm, self._gripper) if each])
        return self._engaged

    def write(self, positions: Mapping[str, float], grip: Grip) -> None:
        self._arm.write({**grip.positions, **positions}, HORIZON / self._wiring.profile.rate_hz)
        if self._gripper is None:
            return
        if self._wiring.profile.gripper.interface == "forward":
            self._gripper.write(grip.positions, 0)
        elif grip.goal and grip.goal != self._gripped:
            self._gripped = grip.goal
            self._gripper.write(grip.positions | grip.goal, grip.stroke)

    def close(self) -> None:
        """The node's end takes all with it."""

    def _covers(self) -> Finding:
        wiring, driven = self._wiring, [name for each in self._controllers for name in each.joints]
        if absent := [name for name in wiring.names if name not in self._arm.joints]:
            detail = f"{self._arm.name} does not drive {', '.join(absent)}."
            return Finding("joints", detail, "Choose the arm's controller, or set joint_prefix or joint_names.")
        known = all(each.joints for each in self._controllers) and not isinstance(self._gripper, GripperAction)
        if wiring.rig.gripper and known and not wiring.fingers.keys() & set(driven):
            detail = f"The task needs the gripper, and no controller has {' or '.join(wiring.fingers)}."
            return Finding("joints", detail, "Say how to reach it under `gripper` in the profile.")
        if unheard := [name for name in driven if name not in (*wiring.names, *self._sensors.others)]:
            detail = f"No state comes for {', '.join(unheard)}, so the controller cannot be told to hold it still."
            return Finding("joints", detail, "Publish it, or take it out of the controller.", pending=True)
        return Finding("joints", "The controllers have every joint that the task moves.")

    def _active(self) -> Finding:
        if not (self._manager and self._manager.offered):
            return Finding("active", "No controller manager answers, so the controller is taken to be active.")
        if (reply := self._manager.reply()) is None:
            return Finding("active", "The controller manager does not answer.", "Check that it runs.", pending=True)
        states = {controller.name: controller.state for controller in reply.controller}
        for name in (controller.name.rpartition("/")[2] for controller in self._controllers):
            if states.get(name) != "active":
                remedy = (
                    f"Run `ros2 control switch_controllers --activate {name}`, and deactivate any that has its joints."
                )
                return Finding("active", f"{name} is {states.get(name, 'not loaded')}, and ignores commands.", remedy)
        return Finding("active", "The controller manager has it active.")

    def _publishers(self) -> str:
        return f" {self._states} is published by {names_of(self._node.get_publishers_info_by_topic(self._states))}."
