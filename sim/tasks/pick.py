"""Grasp a cube by friction, and hold it at a goal above the table.

The nominal controller hovers over the cube, lowers the open gripper, closes it and carries the cube to the
goal. It starts again if the cube is lost. The action shifts where the gripper goes, and changes its speed.
"""

import math
from typing import Any, ClassVar

import numpy as np
from numba import njit

from curriculum.space import Array
from sim.arm import Arm
from sim.rig import CONTROL_PERIOD
from sim.scene import Layout, Scene
from sim.tasks.base import Command, Measured, Task, Verdict
from sim.tasks.motion import box_corners, folded, glide, toward, yaw_of

# The job, at full scale. Metres from the work's centre, and seconds.
HALF_SQUARE = 0.125
GOAL_LOW, GOAL_HIGH = (-0.125, -0.125, 0.1), (0.125, 0.125, 0.25)
TOLERANCE = 0.03

HOVER, FUNNEL = 0.075, 8.0
"""How far over its lowest the gripper waits, and how much higher it stays for each metre off the cube."""
SPEED, ACCELERATION, TURN_RATE = 0.3, 1.2, 1.5
SHIFT_SPAN, SPEED_SPAN = 0.015, 0.5
"""A full action: metres along each axis, and the change in the speed's logarithm."""
GRIPPED_STEPS = 3
"""The pads have stopped on the cube once they have not closed for this long."""
HOVERING, LOWERING, CLOSING, CARRYING = range(4)


class Pick(Task):
    ranges: ClassVar = {"object.friction": (0.4, 1.2), "object.mass": (0.05, 0.5), "object.size": (0.03, 0.05)}
    seconds = 6.0
    action_size = 4
    exploration = 0.15
    discount = 0.95
    decision_steps = 5
    contact = "grasp"
    lean = 0.005
    tolerance = TOLERANCE
    notes = np.dtype(
        [
            ("goal", float, 3),
            ("aim", float, 3),
            ("velocity", float, 3),
            ("cube", float, 3),
            ("held", float, 3),
            ("yaw", float),
            ("narrowest", float),
            ("phase", int),
            ("stalled", int),
        ],
        align=True,
    )

    def __init__(self, scene: Scene, layout: Layout) -> None:
        super().__init__(scene, layout)
        self._lowest = scene.table.height + scene.tool.extent[2] / 2 + 0.005

    @classmethod
    def default_scene(cls, arm: Arm, scale: float) -> dict[str, dict[str, Any]]:
        return super().default_scene(arm, scale) | {"object": {"size": [0.04 * scale] * 3}}

    def start_pose(self) -> Array:
        return self.down(self.at((0, 0, 0.15)))

    def reach(self) -> Array:
        grasps = self.at(box_corners((-HALF_SQUARE, -HALF_SQUARE, 0), (HALF_SQUARE, HALF_SQUARE, HOVER)))
        grasps[:, 2] += self._lowest - self.scene.table.height
        turned = [self.down(grasps, yaw) for yaw in (-math.pi / 4, math.pi / 4)]
        return np.concatenate([*turned, self.down(self.at(box_corners(GOAL_LOW, GOAL_HIGH)))])

    def object_region(self) -> Array:
        spread = HALF_SQUARE * self.scale
        return np.array([*self.layout.centre, 0]) + np.outer((-1, 1), (spread, spread, math.pi))

    def begin(self, object_pose: Array, rng: np.random.Generator) -> Array:
        notes = super().begin(object_pose, rng)
        notes["cube"] = object_pose[:, :3]
        return notes

    def goals(self, object_pose: Array, rng: np.random.Generator) -> Array:
        return self.at(rng.uniform(GOAL_LOW, GOAL_HIGH, (len(object_pose), 3)))

    def goal_region(self) -> Array:
        return np.array([GOAL_LOW, GOAL_HIGH])

    def control(self, notes: Array, now: Measured, action: Array) -> Command:
        sizes = self.scale, self.layout.heading, self._lowest
        _control(notes, now.live, now.tool, now.object_pose, now.opening, action, *sizes)
        return Command(self.down(notes["aim"], notes["yaw"]), grip=1.0 * (notes["phase"] >= CLOSING))

    def judge(self, notes: Array, now: Measured) -> Verdict:
        error = np.linalg.norm(now.object_pose[:, :3] - notes["goal"], axis=1)
        reward = -np.log1p(error / (TOLERANCE * self.scale)) * CONTROL_PERIOD
        return Verdict(reward, now.step >= self.horizon, error < TOLERANCE, error)

    def observe(self, notes: Array, now: Measured) -> Array:
        cube, tool = now.object_pose[:, :3], now.tool[:, :, 3]
        lengths = [
            notes["goal"] - cube,
            cube - tool,
            notes["aim"] - tool,
            cube[:, 2] - self.scene.table.height,
            now.opening,
        ]
        phases = notes["phase"][:, None] == (LOWERING, CLOSING, CARRYING)
        return np.column_stack([np.column_stack(lengths) / self.scale, phases, now.step / self.horizon])


@njit(cache=True)
def _control(
    notes: Array,
    live: Array,
    tool: Array,
    cube: Array,
    opening: Array,
    action: Array,
    scale: float,
    facing: float,
    lowest: float,
) -> None:
    target = np.empty(3)
    for n in np.flatnonzero(live):
        pick = notes[n]
        for axis in range(3):
            pick.cube[axis] += 0.3 * (cube[n, axis] - pick.cube[axis])
            target[axis] = pick.cube[axis]
        across = math.hypot(cube[n, 0] - tool[n, 0, 3], cube[n, 1] - tool[n, 1, 3])
        hover = lowest + HOVER * scale

        if pick.phase <= LOWERING:
            # Any of the cube's faces will do. The last choice holds until another is clearly nearer the middle.
            unturned = folded(yaw_of(cube[n]) - facing - pick.yaw, math.pi / 2)
            if abs(pick.yaw + unturned) > 0.3 * math.pi:
                unturned -= math.copysign(math.pi / 2, pick.yaw + unturned)
            pick.yaw += toward(0.0, 0.5 * unturned, TURN_RATE * CONTROL_PERIOD)
            target[2] = hover
            if pick.phase == LOWERING:
                # Down a funnel, so that no pad comes down on the cube.
                target[2] = min(pick.cube[2] + FUNNEL * max(across - 0.002 - 0.008 * scale, 0.0), hover)
        elif pick.phase == CARRYING:
            for axis in range(3):
                pick.held[axis] += 0.2 * (cube[n, axis] - tool[n, axis, 3] - pick.held[axis])
                target[axis] = pick.goal[axis] - pick.held[axis]
            if math.hypot(across, cube[n, 2] - tool[n, 2, 3]) > 0.06 * scale:
                pick.phase = HOVERING
        for axis in range(3):
            target[axis] = (
                pick.aim[axis] if pick.phase == CLOSING else target[axis] + SHIFT_SPAN * scale * action[n, axis]
            )
        speed = SPEED * scale * math.exp(SPEED_SPAN * action[n, 3])
        goal = target[0], target[1], max(target[2], lowest)
        left = glide(pick.aim, pick.velocity, goal, speed, ACCELERATION * scale)

        # By the encoders: how far the arm trails its commands is not known.
        trailing = math.hypot(
            math.hypot(tool[n, 0, 3] - pick.aim[0], tool[n, 1, 3] - pick.aim[1]), tool[n, 2, 3] - pick.aim[2]
        )
        askew = abs(folded(math.atan2(tool[n, 1, 0], tool[n, 0, 0]) - yaw_of(cube[n]), math.pi / 2))
        if pick.phase == HOVERING and left + trailing < 0.002 + 0.02 * scale and askew < 0.2:
            pick.phase = LOWERING
        elif (
            pick.phase == LOWERING
            and left + trailing < 0.002 + 0.012 * scale
            and target[2] < pick.cube[2] + 0.02 * scale
        ):
            pick.phase, pick.narrowest, pick.stalled = CLOSING, opening[n], -10
        elif pick.phase == CLOSING:
            # The count starts below zero, to outwait the delay before the pads first move.
            pick.stalled = 0 if opening[n] < pick.narrowest - 0.0005 * scale else pick.stalled + 1
            pick.narrowest = min(pick.narrowest, opening[n])
            if pick.stalled >= GRIPPED_STEPS:
                pick.phase = CARRYING
