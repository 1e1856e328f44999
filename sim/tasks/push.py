"""Push a box across the table to a goal in any direction.

The nominal controller lowers a flat paddle behind the box, and drives it toward the goal. A paddle squares
the box up, where a finger would spin it. The action corrects the push's speed, its steering and its end.
"""

import math
from typing import Any, ClassVar

import numpy as np
from numba import njit

from curriculum.errors import InputError
from curriculum.space import Array
from sim.arm import Arm
from sim.rig import CONTROL_PERIOD
from sim.scene import Layout, Scene
from sim.tasks.base import TABLE_SLACK, Command, Measured, Task, Verdict
from sim.tasks.motion import folded, glide, toward, yaw_of

# The job, at full scale. Metres and seconds.
BOX = 0.08
START_SPREAD = 0.02
NEAREST, FARTHEST = 0.1, 0.2
TOLERANCE = 0.02
REST_STEPS = 10
"""The episode ends this long after the paddle has stopped."""

TRAVEL_SPEED, PUSH_SPEED, ACCELERATION = 0.3, 0.13, 1.2
TURN_RATE, STEER_RATE = 2.0, 0.8
"""rad/s of the paddle, in the air and against the box."""
ROOM = 0.012
"""Between the paddle and the box, going over it and coming down behind it."""
COMMITTED = 0.04
"""This near the goal, the bearing to it is mostly noise, and the heading holds."""
SPEED_SPAN, STEER_SPAN, END_SPAN = 0.7, 0.4, 0.015
"""A full action: the change in the speed's logarithm, in the heading (rad), and in where the push ends."""
TRAVEL, LOWER, PUSH, DONE = range(4)


class Push(Task):
    ranges: ClassVar = {"object.friction": (0.1, 0.9), "object.mass": (0.07, 1.0), "object.com": (0.0, 0.4)}
    seconds = 6.0
    exploration = 0.2
    discount = 0.97
    decision_steps = 5
    lean = 0.02
    tolerance = TOLERANCE
    notes = np.dtype(
        [
            ("goal", float, 3),
            ("aim", float, 3),
            ("velocity", float, 3),
            ("box", float, 2),
            ("heading", float),
            ("yaw", float),
            ("phase", int),
            ("rested", int),
        ],
        align=True,
    )

    def __init__(self, scene: Scene, layout: Layout) -> None:
        super().__init__(scene, layout)
        assert scene.object
        self._half, tool = np.divide(scene.object.extent, 2), np.divide(scene.tool.extent, 2)
        self._round, self._thickness = scene.object.round, tool[1]
        # Low on the box, or a high friction would tip it over; but with room for the paddle to tilt.
        self._low = scene.table.height + tool[2] + 0.005 + 0.13 * tool[0]
        self._high = scene.table.height + 2 * self._half[2] + tool[2] + ROOM * self.scale

    @classmethod
    def default_scene(cls, arm: Arm, scale: float) -> dict[str, dict[str, Any]]:
        paddle = {"size": np.multiply((0.14, 0.01, 0.02), scale).round(4).tolist()}
        return {
            "tool": paddle | {"offset": arm.outward(arm.overhang + 0.07 * scale)},
            "object": {"size": [BOX * scale] * 3},
        }

    def start_pose(self) -> Array:
        return self.down(np.array([*self.layout.centre, self._high]))

    def reach(self) -> Array:
        bearings = np.linspace(-math.pi, math.pi, 16, endpoint=False) + 1e-3
        ways = np.column_stack([np.cos(bearings), np.sin(bearings), np.zeros(16)])
        behind = math.hypot(*self._half[:2]) + self._thickness + (ROOM + START_SPREAD) * self.scale
        beyond = (FARTHEST + START_SPREAD) * self.scale - self._half[0] - self._thickness
        stops = (-behind, self._high), (-behind, self._low), (beyond, self._low)
        yaws = np.array([folded(bearing - self.layout.heading + math.pi / 2, math.pi) for bearing in bearings])
        return np.concatenate([self.down(ways * far + (*self.layout.centre, z), yaws) for far, z in stops])

    def ground(self) -> Array:
        beyond = FARTHEST + START_SPREAD + self._half[:2].max() / self.scale
        return self.at(beyond * np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)]))

    def object_region(self) -> Array:
        spread = START_SPREAD * self.scale
        return np.array([*self.layout.centre, 0]) + np.outer((-1, 1), (spread, spread, math.pi))

    def begin(self, object_pose: Array, rng: np.random.Generator) -> Array:
        notes = super().begin(object_pose, rng)
        notes["box"] = object_pose[:, :2]
        return notes

    def goals(self, object_pose: Array, rng: np.random.Generator) -> Array:
        distance, bearing = rng.uniform((NEAREST, -math.pi), (FARTHEST, math.pi), (len(object_pose), 2)).T
        goals = object_pose[:, :3].copy()
        goals[:, :2] += self.scale * distance[:, None] * np.column_stack([np.cos(bearing), np.sin(bearing)])
        return goals

    def admit(self, point: Array, name: str = "The goal") -> Array:
        goal = np.array([*point[:2], self.scene.table.height + self._half[2]])
        nearest, farthest = (NEAREST - START_SPREAD) * self.scale, (FARTHEST + START_SPREAD) * self.scale
        level = abs(point[2] - goal[2]) <= TABLE_SLACK * self.scale
        if not (level and nearest <= math.dist(point[:2], self.layout.centre) <= farthest):
            raise InputError(
                f"{name}, {point.tolist()}, is outside the trained region. "
                f"Keep on the table, {nearest:.3f} to {farthest:.3f} m from {np.round(self.layout.centre, 3).tolist()}."
            )
        return goal

    def control(self, notes: Array, now: Measured, action: Array) -> Command:
        sizes = self.scale, self.layout.heading, self._low, self._high, self._thickness
        _control(notes, now.live, now.tool, now.object_pose, action, self._half, self._round, *sizes)
        return Command(self.down(notes["aim"], notes["yaw"]))

    def judge(self, notes: Array, now: Measured) -> Verdict:
        error = np.linalg.norm((now.object_pose[:, :3] - notes["goal"])[:, :2], axis=1)
        over, success = (notes["rested"] >= REST_STEPS) | (now.step >= self.horizon), error < TOLERANCE
        # The logarithm pays for precision. Time costs a little, so that a push is no slower than it needs to be.
        reward = over * (0.5 * success - np.log1p(error / (TOLERANCE * self.scale))) - 0.1 * CONTROL_PERIOD
        return Verdict(reward, over, success, error)

    def observe(self, notes: Array, now: Measured) -> Array:
        return _observe(notes, now.live, now.step, now.tool, now.object_pose, self.scale, self.horizon)


@njit(cache=True)
def _control(
    notes: Array,
    live: Array,
    tool: Array,
    box: Array,
    action: Array,
    half: Array,
    round: bool,
    scale: float,
    facing: float,
    low: float,
    high: float,
    thickness: float,
) -> None:
    for n in np.flatnonzero(live):
        push = notes[n]
        for axis in range(2):
            push.box[axis] += 0.5 * (box[n, axis] - push.box[axis])
        ahead_x, ahead_y = push.goal[0] - push.box[0], push.goal[1] - push.box[1]
        bearing = math.atan2(ahead_y, ahead_x)
        if push.phase == TRAVEL:
            push.heading = bearing
        elif push.phase == PUSH and math.hypot(ahead_x, ahead_y) > COMMITTED * scale:
            turn = folded(bearing + STEER_SPAN * action[n, 1] - push.heading, 2 * math.pi)
            push.heading += toward(0.0, turn, STEER_RATE * CONTROL_PERIOD)
        x, y = math.cos(push.heading), math.sin(push.heading)
        # From the box's centre to the paddle's, when they touch.
        skew = push.heading - yaw_of(box[n])
        touch = thickness + (half[0] if round else half[0] * abs(math.cos(skew)) + half[1] * abs(math.sin(skew)))
        # Either face of the paddle will do, so it turns by no more than a quarter turn.
        unturned = folded(push.heading - facing + math.pi / 2 - push.yaw, math.pi)
        push.yaw += toward(0.0, unturned, TURN_RATE * CONTROL_PERIOD)

        if push.phase < PUSH:
            behind, height = touch + ROOM * scale, high if push.phase == TRAVEL else low
            target = push.box[0] - behind * x, push.box[1] - behind * y, height
            glide(push.aim, push.velocity, target, TRAVEL_SPEED * scale, ACCELERATION * scale)
            # By the encoders: how far the arm trails its commands is not known.
            off = math.hypot(math.hypot(tool[n, 0, 3] - target[0], tool[n, 1, 3] - target[1]), tool[n, 2, 3] - height)
            askew = abs(tool[n, 0, 0] * x + tool[n, 1, 0] * y)
            if off < 0.002 + 0.012 * scale and askew < 0.2:
                push.phase += 1
        else:
            left = (push.goal[0] - push.aim[0]) * x + (push.goal[1] - push.aim[1]) * y - touch
            left = max(left + END_SPAN * scale * action[n, 2], 0.0) * (push.phase == PUSH)
            target = push.aim[0] + left * x, push.aim[1] + left * y, low
            speed = PUSH_SPEED * scale * math.exp(SPEED_SPAN * action[n, 0])
            # Gently enough that the slipperiest box does not run on.
            glide(push.aim, push.velocity, target, speed, ACCELERATION * scale / 2)
            if left < 0.001 * scale:
                push.phase = DONE
                push.rested += 1


@njit(cache=True)
def _observe(notes: Array, live: Array, step: Array, tool: Array, box: Array, scale: float, horizon: int) -> Array:
    out = np.zeros((len(notes), 13), np.float32)
    for n in np.flatnonzero(live):
        push = notes[n]
        x, y = math.cos(push.heading), math.sin(push.heading)
        # Along the push and to its left, so that every direction looks alike.
        for index, (to_x, to_y) in enumerate(
            (
                (push.goal[0] - box[n, 0], push.goal[1] - box[n, 1]),
                (box[n, 0] - tool[n, 0, 3], box[n, 1] - tool[n, 1, 3]),
                (push.aim[0] - tool[n, 0, 3], push.aim[1] - tool[n, 1, 3]),
            )
        ):
            out[n, 2 * index], out[n, 2 * index + 1] = (to_x * x + to_y * y) / scale, (to_y * x - to_x * y) / scale
        # Before the first step there is no heading to go by.
        if step[n] == 0:
            out[n, :6] = 0
        skew = 4 * (yaw_of(box[n]) - push.heading) * (step[n] > 0)
        out[n, 6], out[n, 7] = math.sin(skew), math.cos(skew)
        out[n, 8] = math.hypot(push.velocity[0], push.velocity[1]) / scale
        out[n, 9], out[n, 10], out[n, 11] = push.phase == LOWER, push.phase == PUSH, push.phase == DONE
        out[n, 12] = step[n] / horizon
    return out
