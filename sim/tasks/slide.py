"""Strike a puck so that it comes to rest on a goal.

The nominal controller swings a paddle once, at the speed that suits the nominal friction. The action
corrects that swing's speed and aim. It is taken at an episode's first step and then holds, so there
is no way to nudge the puck first.

Gravity does not scale with the arm, so on a smaller one times and speeds go by the root of the scale.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numba import njit

from curriculum.errors import InputError
from curriculum.space import Array
from sim.arm import Arm
from sim.kinematics import GRAVITY
from sim.rig import CONTROL_PERIOD
from sim.scene import Layout, Scene
from sim.tasks import swing
from sim.tasks.base import TABLE_SLACK, Command, Measured, Task, Verdict
from sim.tasks.motion import box_corners

# The job, at full scale. Metres from the work's centre, away from the arm and to its left; and seconds.
PUCK_START = (0.0, -0.1)
START_SPREAD = 0.015
GOAL_LOW, GOAL_HIGH = (-0.08, 0.4), (0.08, 0.55)
FOUL_LINE = 0.2
TOLERANCE = 0.05
HORIZON = round(4.0 / CONTROL_PERIOD)
REST_STEPS, REST_TRAVEL = 5, 0.005
"""The puck is at rest once it has moved less than this far in this many steps."""
FRICTION = (0.03, 0.15)

NOMINAL_SLOWING = math.sqrt(FRICTION[0] * FRICTION[1]) * GRAVITY
CARRY = 0.14
"""How far the paddle takes the puck at nominal speed before letting go."""
LINE_ROOM = 0.009
"""How far short of the line the swing ends. It covers the noise in the puck's measured start."""
TRAILING = 0.03
"""How far the limiter may hold the paddle behind its fastest swing."""
SPEED_SPAN, AIM_SPAN = 0.8, 0.1
"""A full action: the change in the speed's logarithm, and in the heading (rad)."""


class Slide(Task):
    ranges: ClassVar = {"object.friction": FRICTION, "object.mass": (0.07, 0.6)}
    action_size = 2
    exploration = 0.1
    action_set = tuple((step / 10, 0.0) for step in range(-5, 6))
    decision_steps = HORIZON + 1
    contact = "strike"
    lean = 0.0
    watched = ("trail",)
    tolerance = TOLERANCE
    notes = np.dtype(
        [
            ("goal", float, 3),
            # At full scale, in the work's own frame.
            ("start", float, 2),
            ("end", float, 2),
            ("speed", float),
            ("heading", float),
            ("follow_through", float),
            ("swing_ends", float),
            ("trail", float, (REST_STEPS, 2)),
            ("fouled", bool),
        ],
        align=True,
    )

    def __init__(self, scene: Scene, layout: Layout) -> None:
        super().__init__(scene, layout)
        if not (scene.object and scene.object.round):
            raise InputError("`slide` needs a puck. Give scene.object a radius and a height, and no size.")
        self._radius, self._height = (side / 2 / self.scale for side in scene.object.extent[1:])
        self._half_tool = np.divide(scene.tool.extent, 2 * self.scale)
        self._frame = np.array(
            [*layout.centre, scene.table.height, math.cos(layout.heading), math.sin(layout.heading), self.scale]
        )

    @classmethod
    def default_scene(cls, arm: Arm, scale: float) -> dict[str, dict[str, Any]]:
        paddle = {"size": np.multiply((0.08, 0.02, 0.02), scale).round(4).tolist()}
        offset = arm.outward(max(0.04 * scale, arm.overhang + 0.03 * scale))
        return {"tool": paddle | {"offset": offset}, "object": {"radius": 0.04 * scale, "height": 0.04 * scale}}

    def start_pose(self) -> Array:
        pose = np.empty((3, 4))
        swing.paddle_pose((*PUCK_START, self._height), self._radius + self._half_tool[1], 0.0, -swing.RUN_UP, pose)
        _into_root(self._frame, pose)
        return pose

    def reach(self) -> Array:
        return self._swings()[::3].reshape(-1, 3, 4)

    def sprints(self) -> tuple[Array, float]:
        return self._swings(), TRAILING * self.scale

    def ground(self) -> Array:
        return self.at(box_corners((GOAL_LOW[0], PUCK_START[1], 0), (GOAL_HIGH[0], PUCK_START[1] + GOAL_HIGH[1], 0)))

    def roaming(self) -> Array:
        # A first shot at the farthest goal, on the slickest table.
        farthest = CARRY + (GOAL_HIGH[1] - CARRY) * NOMINAL_SLOWING / GRAVITY / FRICTION[0]
        return np.vstack([self.ground(), self.at((0, PUCK_START[1] + farthest, 0))])

    def object_region(self) -> Array:
        return np.array([*self.at((*PUCK_START, 0))[:2], 0]) + np.outer((-1, 1), (1, 1, 0)) * START_SPREAD * self.scale

    def begin(self, object_pose: Array, rng: np.random.Generator) -> Array:
        if self.goal is not None:
            return self._shots(object_pose, (self.within(self.goal) - self.within(object_pose[:, :3]))[:, :2])
        return self._shots(object_pose, rng.uniform(GOAL_LOW, GOAL_HIGH, (len(object_pose), 2)))

    def goal_region(self) -> Array:
        # The goal is measured from the puck, wherever in its square that starts.
        places = np.add((GOAL_LOW, GOAL_HIGH), PUCK_START) + np.array([[-START_SPREAD], [START_SPREAD]])
        return np.column_stack([places, (self._height - TABLE_SLACK, self._height + TABLE_SLACK)])

    def control(self, notes: Array, now: Measured, action: Array) -> Command:
        return Command(*_control(notes, now.step, action, self._frame, self._height, self._radius, self._half_tool))

    def judge(self, notes: Array, now: Measured) -> Verdict:
        return Verdict(*_judge(notes, now.live, now.step, now.tool, now.object_pose, self._frame, self._half_tool))

    def observe(self, notes: Array, now: Measured) -> Array:
        return _observe(notes, now.live, now.step, now.tool, now.object_pose, self._frame)

    def expert(self, observation: Array, parameters: Mapping[str, Array]) -> Array:
        # The speed that stops in a given distance goes by the root of the friction.
        faster = np.log(parameters["object.friction"] * GRAVITY / NOMINAL_SLOWING) / 2
        return np.column_stack([faster / SPEED_SPAN, 0 * faster])

    def _shots(self, pucks: Array, travel: Array) -> Array:
        notes = np.zeros(len(pucks), self.notes)
        notes["start"], notes["speed"] = np.transpose(_in_work(self._frame, pucks[:, 0], pucks[:, 1])), 1
        notes["end"] = notes["start"] + travel
        notes["goal"] = self.at(np.column_stack([notes["end"], np.full(len(notes), self._height)]))
        return notes

    def _swings(self) -> Array:
        """(T, 2, 3, 4): to the far corners of the goals, at the speed that the highest friction needs."""
        notes = self._shots(
            np.tile(self.at((*PUCK_START, 0)), (2, 1)), np.array([(GOAL_LOW[0], GOAL_HIGH[1]), GOAL_HIGH])
        )
        action, poses = np.tile((math.log(FRICTION[1] / FRICTION[0]) / 4 / SPEED_SPAN, 0), (2, 1)), []
        for step in range(HORIZON):
            pose, moving = _control(
                notes, np.full(2, step), action, self._frame, self._height, self._radius, self._half_tool
            )
            if not moving.all():
                break
            poses.append(pose)
        return np.array(poses)


@njit(cache=True, inline="always")
def _in_work(frame: Array, x: Any, y: Any) -> tuple[Any, Any]:
    """From the root frame to the work's own, at full scale. `frame` is its origin, a cosine, a sine and the scale."""
    x, y = (x - frame[0]) / frame[5], (y - frame[1]) / frame[5]
    return frame[3] * x + frame[4] * y, frame[3] * y - frame[4] * x


@njit(cache=True)
def _into_root(frame: Array, pose: Array) -> None:
    for column in range(4):
        x, y = pose[0, column], pose[1, column]
        pose[0, column], pose[1, column] = frame[3] * x - frame[4] * y, frame[4] * x + frame[3] * y
    for axis in range(3):
        pose[axis, 3] = frame[axis] + frame[5] * pose[axis, 3]


@njit(cache=True)
def nominal_speed(distance: float | Array) -> float | Array:
    """m/s that send a puck of nominal friction this far (m)."""
    return np.sqrt(2 * NOMINAL_SLOWING * (distance - CARRY))


@njit(cache=True)
def _control(
    notes: Array, step: Array, action: Array, frame: Array, height: float, radius: float, half_tool: Array
) -> tuple[Array, Array]:
    poses, moving = np.empty((len(notes), 3, 4)), np.zeros(len(notes), np.bool_)
    period = CONTROL_PERIOD / math.sqrt(frame[5])
    for n, shot in enumerate(notes):
        x, y = shot.start[0], shot.start[1]
        if step[n] == 0:
            side, ahead = shot.end[0] - x, shot.end[1] - y
            speed = nominal_speed(math.hypot(side, ahead)) * math.exp(SPEED_SPAN * action[n, 0])
            shot.speed = min(max(speed, swing.SLOWEST), swing.FASTEST)
            shot.heading = min(math.atan2(-side, ahead) + AIM_SPAN * action[n, 1], swing.LEFTMOST)
            shot.follow_through = swing.longest_follow_through(
                FOUL_LINE - LINE_ROOM, radius, half_tool[0], shot.heading
            )
            shot.swing_ends = swing.duration(shot.speed, shot.follow_through)
        moving[n] = step[n] * period < shot.swing_ends
        if moving[n]:
            lined_up, along = swing.progress((step[n] + 1) * period, shot.speed, shot.follow_through)
            x, y = x + (1 - lined_up) * (PUCK_START[0] - x), y + (1 - lined_up) * (PUCK_START[1] - y)
            swing.paddle_pose((x, y, height), radius + half_tool[1], lined_up * shot.heading, along, poses[n])
            _into_root(frame, poses[n])
    return poses, moving


@njit(cache=True)
def _judge(
    notes: Array, live: Array, step: Array, tool: Array, puck: Array, frame: Array, half_tool: Array
) -> tuple[Array, Array, Array, Array]:
    reward, error = np.zeros(len(notes)), np.zeros(len(notes))
    over, success = np.zeros(len(notes), np.bool_), np.zeros(len(notes), np.bool_)
    for n in np.flatnonzero(live):
        shot, (x, y), oldest = notes[n], _in_work(frame, puck[n, 0], puck[n, 1]), step[n] % REST_STEPS
        front = _in_work(frame, tool[n, 0, 3], tool[n, 1, 3])[1]
        for axis in range(3):
            front += abs(frame[3] * tool[n, 1, axis] - frame[4] * tool[n, 0, axis]) * half_tool[axis]
        shot.fouled = shot.fouled or front > shot.start[1] + FOUL_LINE
        at_rest = (
            step[n] * CONTROL_PERIOD > shot.swing_ends * math.sqrt(frame[5])
            and math.hypot(x - shot.trail[oldest, 0], y - shot.trail[oldest, 1]) * frame[5] < REST_TRAVEL
            # A delayed arm may not have reached the puck yet when its command ends.
            and math.hypot(x - shot.start[0], y - shot.start[1]) > 4 * REST_TRAVEL
        )
        shot.trail[oldest, 0], shot.trail[oldest, 1] = x, y
        error[n] = math.hypot(x - shot.end[0], y - shot.end[1]) * frame[5]
        over[n] = at_rest or step[n] >= HORIZON
        if over[n]:
            success[n] = at_rest and error[n] < TOLERANCE and not shot.fouled
            # The logarithm pays for precision near the goal without letting a wild miss swamp a batch.
            reward[n] = 0.5 * success[n] - math.log1p(error[n] / TOLERANCE) - shot.fouled
    return reward, over, success, error


@njit(cache=True)
def _observe(notes: Array, live: Array, step: Array, tool: Array, puck: Array, frame: Array) -> Array:
    out = np.zeros((len(notes), 13), np.float32)
    for n in np.flatnonzero(live):
        shot, slider, paddle = (
            notes[n],
            _in_work(frame, puck[n, 0], puck[n, 1]),
            _in_work(frame, tool[n, 0, 3], tool[n, 1, 3]),
        )
        for axis in range(2):
            out[n, axis] = shot.end[axis] - shot.start[axis]
            out[n, 2 + axis] = slider[axis] - shot.start[axis]
            out[n, 4 + axis] = paddle[axis] - shot.start[axis]
            out[n, 6 + axis] = shot.start[axis] - PUCK_START[axis]
        side, ahead = out[n, 2], out[n, 3]
        out[n, 8] = math.log(math.hypot(side, ahead) + TOLERANCE)
        out[n, 9] = math.atan2(-side, ahead + TOLERANCE)
        out[n, 10], out[n, 11], out[n, 12] = math.log(shot.speed), shot.heading, step[n] / HORIZON
    return out
