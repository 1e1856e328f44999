"""Strike a puck so that it comes to rest on a goal.

The nominal controller swings a paddle once, at the speed that suits the nominal friction. The action
corrects that swing's speed and aim. It is taken at an episode's first step and then holds, so there
is no way to nudge the puck first.
"""

import math

import numpy as np
from numba import njit

from curriculum.space import Array, Parameter
from sim.kinematics import GRAVITY
from sim.rig import CONTROL_PERIOD
from sim.scene import Scene
from sim.tasks import swing
from sim.tasks.base import Measured, Task, Verdict

# The job. Metres in the root frame, and seconds.
PUCK_START = (0.5, -0.1)
START_SPREAD = 0.015
GOAL_LOW, GOAL_HIGH = (-0.08, 0.4), (0.08, 0.55)
FOUL_LINE = 0.2
TOLERANCE = 0.05
HORIZON = round(4.0 / CONTROL_PERIOD)
REST_STEPS, REST_TRAVEL = 5, 0.005
"""The puck is at rest once it has moved less than this far in this many steps."""
FRICTION = Parameter("object.friction", 0.03, 0.15, valid=(1e-3, 5))
MASS = Parameter("object.mass", 0.07, 0.6, "kg", valid=(1e-3, 50))

NOMINAL_SLOWING = math.sqrt(FRICTION.low * FRICTION.high) * GRAVITY
CARRY = 0.14
"""How far the paddle takes the puck at nominal speed before letting go."""
LINE_ROOM = 0.009
"""How far short of the line the swing ends. It covers the noise in the puck's measured start."""
SPEED_SPAN, AIM_SPAN = 0.8, 0.1
"""A full action: the change in the speed's logarithm, and in the heading (rad)."""


class Slide(Task):
    revision = 1
    parameters = (FRICTION, MASS)
    action_size = 2
    observation_size = 13
    exploration = 0.1
    notes = np.dtype(
        [
            ("start", float, 2),
            ("goal", float, 2),
            ("speed", float),
            ("heading", float),
            ("follow_through", float),
            ("swing_ends", float),
            ("trail", float, (REST_STEPS, 2)),
            ("fouled", bool),
        ],
        align=True,
    )

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._height = scene.table.height + scene.object.height / 2
        self._half_tool = np.divide(scene.tool.size, 2)

    def start_pose(self) -> Array:
        pose, gap = np.empty((3, 4)), self.scene.object.radius + self._half_tool[1]
        swing.paddle_pose((*PUCK_START, self._height), gap, 0.0, -swing.RUN_UP, pose)
        return pose

    def object_region(self) -> Array:
        return np.array([*PUCK_START, self._height]) + np.outer((-1, 1), (START_SPREAD, START_SPREAD, 0))

    def begin(self, object_pose: Array, rng: np.random.Generator) -> Array:
        notes = np.zeros(len(object_pose), self.notes)
        notes["start"], notes["speed"] = object_pose[:, :2], 1
        notes["goal"] = notes["start"] + rng.uniform(GOAL_LOW, GOAL_HIGH, (len(notes), 2))
        return notes

    def deciding(self, step: Array) -> Array:
        return step == 0

    def control(self, notes: Array, now: Measured, action: Array) -> tuple[Array, Array]:
        return _control(notes, now.step, action, self._height, self.scene.object.radius, self._half_tool)

    def judge(self, notes: Array, now: Measured) -> Verdict:
        return Verdict(*_judge(notes, now.live, now.step, now.tool, now.object_pose, self._half_tool))

    def observe(self, notes: Array, now: Measured) -> Array:
        observation = np.zeros((len(notes), self.observation_size), np.float32)
        _observe(notes, now.live, now.step, now.tool, now.object_pose, observation)
        return observation


@njit(cache=True)
def nominal_speed(distance: float | Array) -> float | Array:
    """m/s that send a puck of nominal friction this far (m)."""
    return np.sqrt(2 * NOMINAL_SLOWING * (distance - CARRY))


@njit(cache=True)
def _control(
    notes: Array, step: Array, action: Array, height: float, radius: float, half_tool: Array
) -> tuple[Array, Array]:
    poses, moving = np.empty((len(notes), 3, 4)), np.zeros(len(notes), np.bool_)
    for n, shot in enumerate(notes):
        x, y = shot.start[0], shot.start[1]
        if step[n] == 0:
            side, ahead = shot.goal[0] - x, shot.goal[1] - y
            speed = nominal_speed(math.hypot(side, ahead)) * math.exp(SPEED_SPAN * action[n, 0])
            shot.speed = min(max(speed, swing.SLOWEST), swing.FASTEST)
            shot.heading = min(math.atan2(-side, ahead) + AIM_SPAN * action[n, 1], swing.LEFTMOST)
            shot.follow_through = swing.longest_follow_through(
                FOUL_LINE - LINE_ROOM, radius, half_tool[0], shot.heading
            )
            shot.swing_ends = swing.duration(shot.speed, shot.follow_through)
        moving[n] = step[n] * CONTROL_PERIOD < shot.swing_ends
        if moving[n]:
            lined_up, along = swing.progress((step[n] + 1) * CONTROL_PERIOD, shot.speed, shot.follow_through)
            x, y = x + (1 - lined_up) * (PUCK_START[0] - x), y + (1 - lined_up) * (PUCK_START[1] - y)
            swing.paddle_pose((x, y, height), radius + half_tool[1], lined_up * shot.heading, along, poses[n])
    return poses, moving


@njit(cache=True)
def _judge(
    notes: Array, live: Array, step: Array, tool: Array, puck: Array, half_tool: Array
) -> tuple[Array, Array, Array, Array]:
    reward, error = np.zeros(len(notes)), np.zeros(len(notes))
    over, success = np.zeros(len(notes), np.bool_), np.zeros(len(notes), np.bool_)
    for n in np.flatnonzero(live):
        shot, x, y, oldest = notes[n], puck[n, 0], puck[n, 1], step[n] % REST_STEPS
        front = tool[n, 1, 3]
        for axis in range(3):
            front += abs(tool[n, 1, axis]) * half_tool[axis]
        shot.fouled = shot.fouled or front > shot.start[1] + FOUL_LINE
        at_rest = (
            step[n] * CONTROL_PERIOD > shot.swing_ends
            and math.hypot(x - shot.trail[oldest, 0], y - shot.trail[oldest, 1]) < REST_TRAVEL
            # A delayed arm may not have reached the puck yet when its command ends.
            and math.hypot(x - shot.start[0], y - shot.start[1]) > 4 * REST_TRAVEL
        )
        shot.trail[oldest, 0], shot.trail[oldest, 1] = x, y
        error[n] = math.hypot(x - shot.goal[0], y - shot.goal[1])
        over[n] = at_rest or step[n] >= HORIZON
        if over[n]:
            success[n] = at_rest and error[n] < TOLERANCE and not shot.fouled
            # The logarithm pays for precision near the goal without letting a wild miss swamp a batch.
            reward[n] = 0.5 * success[n] - math.log1p(error[n] / TOLERANCE) - shot.fouled
    return reward, over, success, error


@njit(cache=True)
def _observe(notes: Array, live: Array, step: Array, tool: Array, puck: Array, out: Array) -> None:
    for n in np.flatnonzero(live):
        shot = notes[n]
        for axis in range(2):
            out[n, axis] = shot.goal[axis] - shot.start[axis]
            out[n, 2 + axis] = puck[n, axis] - shot.start[axis]
            out[n, 4 + axis] = tool[n, axis, 3] - shot.start[axis]
            out[n, 6 + axis] = shot.start[axis] - PUCK_START[axis]
        side, ahead = out[n, 2], out[n, 3]
        out[n, 8] = math.log(math.hypot(side, ahead) + TOLERANCE)
        out[n, 9] = math.atan2(-side, ahead + TOLERANCE)
        out[n, 10], out[n, 11], out[n, 12] = math.log(shot.speed), shot.heading, step[n] / HORIZON
