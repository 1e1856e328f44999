"""What an arm task must define. Metres, radians and seconds, in the arm's root frame."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from curriculum.errors import InputError, Unfit
from curriculum.space import Array
from sim.arm import Arm, Vector
from sim.rig import CONTROL_PERIOD, Contact
from sim.scene import Layout, Scene
from sim.tasks.motion import box_corners

GOAL_SLACK = 1e-3
"""Metres by which a goal may lie outside the trained region, for rounding."""
TABLE_SLACK = 0.05
"""At full scale: how far the height of a goal on the table may be from that of the object's centre."""


@dataclass(frozen=True)
class Measured:
    """What N arms know of this moment."""

    live: Array
    """(N,) the rows in play. What a task returns for the others is not used."""
    step: Array
    """(N,) control steps since the episode began."""
    tool: Array
    """(N, 3, 4) rotation, then position, from the encoders."""
    object_pose: Array
    """(N, 7) position, then a quaternion x, y, z, w."""
    q: Array
    """(N, J) measured joint positions."""
    sent: Array
    """(N, J) the last joint target, as the limiter let it through."""
    opening: Array
    """(N,) between the gripper's pads."""


@dataclass(frozen=True)
class Command:
    poses: Array
    """(N, 3, 4) where the tool is to be one step from now."""
    moving: Array | None = None
    """(N,) where the poses apply; the rest keep their last. All, unless given."""
    grip: Array | None = None
    """(N,) 0 to open the gripper, 1 to close it."""
    slack: Array | None = None
    """(N,) radians of backlash to take up in each joint, in the direction that it moves."""


@dataclass(frozen=True)
class Verdict:
    """Each (N,). Success and error (m) count only where the episode is over."""

    reward: Array
    over: Array
    success: Array
    error: Array


class Task(ABC):
    """Pure array functions of what a robot can measure. Lengths are given for a Panda, and scale with the arm."""

    revision: ClassVar[int] = 1
    """Raised with any change that would make a stored policy act differently."""
    ranges: ClassVar[Mapping[str, tuple[float, float]]] = {}
    """Its hidden parameters besides the arm's four, at full scale."""
    seconds: float = 4.0
    """An episode's longest."""
    action_size: ClassVar[int] = 3
    exploration: ClassVar[float] = 0.3
    """The first standard deviation of its actions."""
    action_set: ClassVar[Sequence[Sequence[float]]] = ()
    """For a learner that can only choose among actions. By default they move one axis at a time."""
    discount: ClassVar[float] = 0.99
    """From one decision to the next."""
    decision_steps: ClassVar[int] = 1
    """Control steps for which an action holds."""
    contact: ClassVar[Contact] = "push"
    """How the object is handled: with the tool, slowly; or with the gripper."""
    lean: ClassVar[float] = 0.3
    """How readily the tool tilts and turns to keep the arm near its start pose. At 0 it does not."""
    notes: np.dtype[Any] = np.dtype([("goal", float, 3), ("aim", float, 3)])
    """The record that the task keeps on each running episode, with its `goal`. Methods update it in place."""
    watched: ClassVar[tuple[str, ...]] = ()
    """The fields of `notes` in which `judge` keeps earlier poses of the object."""
    tolerance: ClassVar[float] = 0.02
    """Metres: the size at which the goal is drawn."""

    def __init__(self, scene: Scene, layout: Layout) -> None:
        self.scene, self.layout, self.scale = scene, layout, layout.scale
        self.goal: Array | None = None
        """(3,): the user's, in place of a random one."""

    @classmethod
    def default_scene(cls, arm: Arm, scale: float) -> dict[str, dict[str, Any]]:
        """The keys of `tool` and of `object`, where the user gives none. Here: the bare end or the pads."""
        if cls.contact == "grasp":
            return {"tool": _open_pads(arm, scale)}
        # A tip well inside the arm, such as a gripper's base, could not go near the table.
        return {"tool": {"size": (0.002,) * 3, "offset": arm.outward(arm.overhang * (arm.overhang > 0.03 * scale))}}

    @property
    def horizon(self) -> int:
        """`seconds`, in control steps."""
        return round(self.seconds / CONTROL_PERIOD)

    def at(self, offset: Array | Vector) -> Array:
        """(..., 3) root frame, from (..., 3) at full scale: away from the arm, left, and up from the work's centre."""
        cos, sin = math.cos(self.layout.heading), math.sin(self.layout.heading)
        turned = np.asarray(offset) @ np.array([(cos, sin, 0), (-sin, cos, 0), (0, 0, 1)])
        return self.scale * turned + (*self.layout.centre, self.scene.table.height)

    def within(self, points: Array) -> Array:
        """The inverse of `at`."""
        origin = self.at((0, 0, 0))
        return (points - origin) @ np.linalg.inv(self.at(np.eye(3)) - origin)

    def down(self, position: Array, yaw: Array | float = 0.0) -> Array:
        """(..., 3, 4): the tool pointing down at position (..., 3), turned by yaw (...) from facing away."""
        poses, angle = np.zeros((*np.shape(position), 4)), yaw + self.layout.heading
        poses[..., 0, 0] = np.cos(angle)
        poses[..., 0, 1] = poses[..., 1, 0] = np.sin(angle)
        poses[..., 1, 1], poses[..., 2, 2], poses[..., 3] = -poses[..., 0, 0], -1, position
        return poses

    def start_pose(self) -> Array:
        """(3, 4): where the tool waits."""
        return self.down(self.at((0, 0, 0.2)))

    def reach(self) -> Array:
        """(M, 3, 4): the extremes that the tool must get to. An arm that cannot is refused before training."""
        return self.start_pose()[None]

    def sprints(self) -> tuple[Array, float] | None:
        """The fastest paths from the start pose, (T, M, 3, 4), and the metres by which commands may trail them."""
        return None

    def ground(self) -> Array:
        """(M, 3): points that must be over the table, where there is an object."""
        return self.reach()[:, :, 3]

    def roaming(self) -> Array:
        """(M, 3): the extremes of where the object may get to, which a camera must see."""
        return self.ground()

    def object_region(self) -> Array:
        """(2, 3): the least and greatest x, y and yaw at which the object starts."""
        return np.array([(*self.layout.centre, 0.0)] * 2)

    def place_object(self, rng: np.random.Generator, count: int) -> Array:
        """(count, 3): x, y and yaw."""
        low, high = self.object_region()
        return rng.uniform(low, high, (count, 3))

    def begin(self, object_pose: Array, rng: np.random.Generator) -> Array:
        """The notes (M,) of new episodes, given where their objects (M, 7) lie."""
        notes = np.zeros(len(object_pose), self.notes)
        notes["goal"] = self.goals(object_pose, rng) if self.goal is None else self.goal
        notes["aim"] = self.start_pose()[:, 3]
        return notes

    def goals(self, object_pose: Array, rng: np.random.Generator) -> Array:
        """(M, 3) for new episodes."""
        return np.tile(self.start_pose()[:, 3], (len(object_pose), 1))

    def goal_region(self) -> Array:
        """(2, 3): the box that training's goals lie in, as `at` takes it. Here, that of a thousand."""
        rng, pose = np.random.default_rng(0), np.tile([0, 0, self.scene.table.height, 0, 0, 0, 1.0], (1000, 1))
        pose[:, :2] = self.place_object(rng, len(pose))[:, :2]
        pose[:, 2] += self.scene.object.extent[2] / 2 if self.scene.object else 0
        goals = self.within(self.goals(pose, rng))
        return np.array([goals.min(0), goals.max(0)])

    def admit(self, point: Array, name: str = "The goal") -> Array:
        """The goal (3,) that a user's point stands for. It is refused where training had none."""
        low, high = self.goal_region()
        inside = self.within(point)
        if not np.abs(np.clip(inside, low, high) - inside).max() * self.scale <= GOAL_SLACK:
            corners = self.at(box_corners(low, high)).round(3) + 0.0
            raise InputError(
                f"{name}, {point.tolist()}, is outside the trained region. "
                f"Keep within {corners.min(0).tolist()} to {corners.max(0).tolist()} m."
            )
        return point

    def control(self, notes: Array, now: Measured, action: Array) -> Command:
        """For action (N, A) in -1..1. Here the first three are the tool's velocity, up to 0.3 m/s along each axis."""
        leash = 0.1 * self.scale
        aim = notes["aim"] + 0.3 * self.scale * CONTROL_PERIOD * action[:, :3]
        # A tool that the limiter holds back must not be left ever further behind.
        notes["aim"] = np.clip(aim, now.tool[:, :, 3] - leash, now.tool[:, :, 3] + leash)
        return Command(self.down(notes["aim"]))

    def expert(self, observation: Array, parameters: Mapping[str, Array]) -> Array | None:
        """(M, A): good actions for observations (M, D), given the true parameters, each (M,). Only training asks."""
        return None

    @abstractmethod
    def judge(self, notes: Array, now: Measured) -> Verdict:
        """Called once after every step. An episode is also over once `seconds` have passed."""

    @abstractmethod
    def observe(self, notes: Array, now: Measured) -> Array:
        """(N, D)."""


def _open_pads(arm: Arm, scale: float) -> dict[str, Any]:
    """The box around a gripper's open pads, as the keys of a `Tool`."""
    if arm.gripper is None:
        raise Unfit(
            f"The task needs a gripper, and none was found on {arm.name}. "
            "Describe it under arm.gripper in the config, or choose the task `push` or `track`."
        )
    width, thickness, height = arm.gripper.pad
    # Down to the very ends of the fingers, which is what must stay off the table.
    height = max(height, 2 * (arm.overhang - float(np.dot(arm.gripper.centre, arm.outward(1)))))
    # Beside a fixed jaw, every millimetre of opening is one that an object is dragged.
    opening = min(arm.gripper.opening, 0.07 * scale) if arm.gripper.one_sided else arm.gripper.opening
    centre = arm.gripper.centre - np.array(arm.tool_axes)[:, 1] * (arm.gripper.opening - opening) / 2
    return {"size": (width, opening + 2 * thickness, height), "offset": centre.round(6).tolist()}
