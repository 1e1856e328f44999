"""A gripper behind a `GripperCommand` action. Only this needs control_msgs."""

from collections.abc import Iterator, Mapping
from typing import Any

from rclpy.action import ActionClient

from curriculum.errors import InputError
from robot_bridge.findings import Finding
from robot_bridge.ros.node import Ros
from robot_bridge.sensors import Sensors
from robot_bridge.wiring import Wiring


def gripper_command() -> Any:
    try:
        from control_msgs.action import GripperCommand
    except ImportError:
        raise InputError("A gripper action needs control_msgs. Install it, and source your ROS 2 setup.") from None
    return GripperCommand


class GripperAction:
    def __init__(self, ros: Ros, wiring: Wiring, sensors: Sensors) -> None:
        kind = gripper_command()
        gripper = wiring.profile.gripper
        assert wiring.rig.gripper
        self._name = wiring.topic(f"{gripper.controller}/{gripper.action}")
        self._client, self._goal = ActionClient(ros.node, kind, self._name), kind.Goal
        self._effort = wiring.rig.gripper.force if gripper.max_effort is None else gripper.max_effort
        self._finger, self._sensors = next(iter(wiring.fingers)), sensors
        self.problem: str | None = None

    def findings(self) -> Iterator[Finding]:
        if self._client.server_is_ready():
            yield Finding("gripper", f"{self._name} takes {self._finger}.")
        else:
            remedy = "Start the gripper's controller, or mend gripper.controller and gripper.action in the profile."
            yield Finding("gripper", f"There is no GripperCommand action {self._name}.", remedy, pending=True)

    def engage(self) -> bool:
        return bool(self._client.server_is_ready())

    def write(self, positions: Mapping[str, float], seconds: float) -> None:
        goal = self._goal()
        goal.command.position, goal.command.max_effort = positions[self._finger], float(self._effort)
        sent = self._client.send_goal_async(goal, lambda message: self._hear(message.feedback.position))
        sent.add_done_callback(self._on_answer)

    def _on_answer(self, future: Any) -> None:
        if not future.result().accepted:
            self.problem = f"{self._name} rejected a command. Check gripper.joints and gripper.max_effort."
            return
        # A gripper that stalls on the object may call that an abort, so only the position is of use.
        future.result().get_result_async().add_done_callback(lambda done: self._hear(done.result().result.position))

    def _hear(self, position: float) -> None:
        """For a gripper that tells its position nowhere else."""
        if self._finger not in self._sensors.others_arrived:
            self._sensors.others[self._finger] = position
