"""The simulated gripper's `GripperCommand` action."""

from typing import Any

from rclpy.action import ActionServer

from robot_bridge.ros.gripper_action import gripper_command
from robot_bridge.sim_arm.body import Body

STALL_SECONDS = 0.5
REACHED = 0.02
"""A share of the stroke."""


class GripperServer:
    """A new goal takes the place of the one before. A goal ends when it is reached, or when the fingers stall."""

    def __init__(self, node: Any, name: str, body: Body) -> None:
        finger, (closed, wide) = next(iter(body.wiring.fingers.items()))
        self._body, self._kind, self._column = body, gripper_command(), body.names.index(finger)
        self._tolerance = REACHED * abs(wide - closed)
        self._goal: Any = None
        self._anchor = self._still = 0.0
        self._server = ActionServer(node, self._kind, name, self._conclude, handle_accepted_callback=self._begin)

    def advance(self, seconds: float) -> None:
        if self._goal is None:
            return
        position, self._still = self._body.measured[self._column], self._still + seconds
        if abs(position - self._anchor) > self._tolerance:
            self._anchor, self._still = position, 0.0
        if self._reached(self._goal) or self._still > STALL_SECONDS:
            self._goal.execute()
            self._goal = None

    def _begin(self, goal: Any) -> None:
        if self._goal:
            self._goal.execute()
        self._goal, self._anchor, self._still = goal, self._body.measured[self._column], 0.0
        self._body.command[self._column] = goal.request.command.position

    def _reached(self, goal: Any) -> bool:
        return bool(abs(self._body.measured[self._column] - goal.request.command.position) < self._tolerance)

    def _conclude(self, goal: Any) -> Any:
        reached = self._reached(goal)
        (goal.succeed if reached else goal.abort)()
        position = float(self._body.measured[self._column])
        return self._kind.Result(position=position, reached_goal=reached, stalled=not reached)
