"""The positions that a gripper's joints, and any other joint of the arm's controller, are sent."""

from collections.abc import Mapping

from robot_bridge.wiring import Wiring


class Grip:
    """They stay as they were measured until the task opens or closes the gripper, which then moves at its speed."""

    def __init__(self, wiring: Wiring, measured: Mapping[str, float], now: float) -> None:
        self._wiring, self._then = wiring, now
        self.positions = {name: wide for name, (_, wide) in wiring.fingers.items()} | dict(measured)
        self.goal: dict[str, float] | None = None
        self.stroke = 0.0
        """Seconds from open to closed."""
        if (gripper := wiring.rig.gripper) and (whole := wiring.rig.arm.gripper):
            self.stroke = whole.opening / gripper.speed / (1 if gripper.one_sided else 2)

    def aim(self, grip: float) -> None:
        """From 0, open, to 1, closed."""
        if gripper := self._wiring.rig.gripper:
            self.goal = self._wiring.finger_positions(gripper.opening * (1 - min(max(grip, 0), 1)))

    def advance(self, now: float) -> None:
        elapsed, self._then = now - self._then, now
        for name, goal in (self.goal or {}).items():
            closed, wide = self._wiring.fingers[name]
            most = abs(wide - closed) * elapsed / self.stroke
            self.positions[name] += min(max(goal - self.positions[name], -most), most)
