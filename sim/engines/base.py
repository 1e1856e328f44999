"""What both engines share: joint coupling, backlash and the gripper's command."""

from abc import ABC, abstractmethod

import numpy as np

from curriculum.space import Array, Draws, Space
from sim.rig import Physics, Rig


class Engine(ABC):
    """N arms with position servos, each with the scene's object on a table. It applies no limits and no noise.

    Subclasses work link by link. A mimic joint is coupled here, and nowhere else.
    """

    period: float
    """Seconds that one `step` advances."""
    motion: Array
    """(N, K) rad or m of each link."""
    closing: Array
    """(N, pads) metres by which each moving pad has closed."""

    def __init__(self, rig: Rig, space: Space, count: int) -> None:
        self.rig, self._longest_delay = rig, space["arm.delay"].high
        self.pads = 0 if rig.gripper is None else 1 if rig.gripper.one_sided else 2
        self._coupled = not np.array_equal(rig.coupling, np.eye(len(rig.home)))
        self._joints_of = np.linalg.pinv(rig.coupling).T
        self._has_play = "arm.backlash" in space.names
        self._output = np.zeros((count, len(rig.home)))

    @property
    def q(self) -> Array:
        """(N, J) rad, on the link's side of any backlash."""
        return self.motion @ self._joints_of if self._coupled else self.motion

    @property
    def opening(self) -> Array:
        """(N,) metres between the gripper's pads; 0 without one."""
        return self.rig.gripper.opening - self.closing.sum(1) if self.rig.gripper else np.zeros(len(self._output))

    @property
    @abstractmethod
    def object_pose(self) -> Array:
        """(N, 7): its centre in metres, then a quaternion x, y, z, w; root frame."""

    def set_draws(self, draws: Draws) -> None:
        self.physics = Physics.of(self.rig, draws)
        if self.physics.delay.max() > self._longest_delay + 1e-9:
            raise ValueError("A draw's delay is outside the space that this engine was built for.")
        self._half_play = np.outer(draws.get("arm.backlash", 0.0) / 2, self.rig.turns)
        self._apply(self.physics)

    def reset(self, rows: Array, q: Array) -> None:
        """For M row indices, put the arm at rest at q (J,), with its gripper open. `place_object` must follow."""
        self._output[rows] = q
        self._reset(rows, self.rig.coupling @ q)

    def place_object(self, rows: Array, places: Array) -> None:
        """For M row indices, stand the object at rest on the table at places (M, 3): x, y and yaw."""
        if self.rig.scene.object:
            pose = np.zeros((len(rows), 7))
            pose[:, :2], pose[:, 2] = places[:, :2], self.rig.scene.table.height + self.physics.object_half[rows, 2]
            pose[:, 5], pose[:, 6] = np.sin(places[:, 2] / 2), np.cos(places[:, 2] / 2)
            self.set_object(rows, pose)

    def step(self, command: Array, active: Array, grip: Array | None = None) -> Array:
        """Advance the active (N,) rows a period, as their commands ramp to command (N, J) rad.

        `grip` (N,) runs from 0, open, to 1, closed. Returns (N,), true where the simulation blew up.
        """
        if self._has_play:
            # As an extra joint, backlash chatters. Here the gears only follow once their play is taken up.
            command = self._output = np.clip(self._output, command - self._half_play, command + self._half_play)
        closing = None
        if gripper := self.rig.gripper:
            closing = np.zeros(len(command)) if grip is None else np.clip(grip, 0, 1) * gripper.opening / self.pads
        return self._step(command @ self.rig.coupling.T if self._coupled else command, closing, active)

    @abstractmethod
    def set_object(self, rows: Array, pose: Array, velocity: Array | None = None) -> None:
        """For M row indices: pose (M, 7), and the velocity (M, 3) in m/s with which it leaves, unspun."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _apply(self, physics: Physics) -> None: ...

    @abstractmethod
    def _reset(self, rows: Array, motion: Array) -> None: ...

    @abstractmethod
    def _step(self, command: Array, closing: Array | None, active: Array) -> Array:
        """command (N, K), and the metres (N,) by which each moving pad is to close."""


def pad_places(rig: Rig) -> list[tuple[Array, Array]]:
    """Each open pad's centre (3,) and the way it closes (3,), in the tool's frame. The first always moves."""
    if rig.gripper is None:
        return []
    side = np.array([0.0, np.sign(np.cos(rig.scene.tool.yaw)), 0.0])
    return [(way * (rig.gripper.opening + rig.gripper.pad[1]) / 2, -way) for way in (side, -side)]
