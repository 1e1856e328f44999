"""Strike a puck so that it comes to rest on a goal.

The nominal controller swings a flat paddle once, at the speed that suits the nominal friction. The
action corrects that swing's speed and aim. It is taken at an episode's first step and then holds,
so there is no way to nudge the puck first.
"""

import math

import numpy as np

from curriculum.space import Array, Parameter
from sim.kinematics import GRAVITY
from sim.rig import CONTROL_PERIOD
from sim.tasks.base import Measured, State, Task, Verdict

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

# The swing. Distances run along the paddle's path, from where it meets the puck.
LINE_UP = 0.32
"""Seconds to move from the start pose to the head of the run-up."""
RUN_UP = 0.19
"""The servos lag, so they need this much to reach speed before the puck."""
FOLLOW_THROUGH = FOUL_LINE - 0.025
"""How far the paddle's face ends past the puck's centre. The rest is room for its corners."""
ACCELERATION, BRAKING = 7.0, 9.5
SLOWEST, FASTEST = 0.25, 1.5
CURVATURE = 1 / PUCK_START[0]
"""The run-up bends about the arm's base, the direction in which an arm is quickest."""
TURN = 0.7
"""rad/m that the paddle turns. Held square, it would need more speed than the last joint has."""
CARRY = 0.14
"""How far the paddle takes the puck at nominal speed before letting go."""
SPEED_SPAN, AIM_SPAN = 0.8, 0.1
"""A full action: the change in the speed's logarithm, and in the heading (rad)."""


class Slide(Task):
    revision = 1
    parameters = (FRICTION, MASS)
    action_size = 2
    observation_size = 13
    exploration = 0.1

    def start_pose(self) -> Array:
        return self._paddle(np.array([PUCK_START]), np.zeros(1), np.array([-RUN_UP]))[0]

    def object_region(self) -> Array:
        centre = np.array([*PUCK_START, self._height])
        return centre + np.outer((-1, 1), (START_SPREAD, START_SPREAD, 0))

    def begin(self, object_pose: Array, rng: np.random.Generator) -> State:
        count, start = len(object_pose), object_pose[:, :2].copy()
        return {
            "start": start,
            "goal": start + rng.uniform(GOAL_LOW, GOAL_HIGH, (count, 2)),
            "speed": np.ones(count),
            "heading": np.zeros(count),
            "swing_ends": np.zeros(count),
            "trail": np.repeat(start[:, None], REST_STEPS, 1),
            "fouled": np.zeros(count, bool),
        }

    def deciding(self, step: Array) -> Array:
        return step == 0

    def control(self, state: State, now: Measured, action: Array) -> tuple[Array, Array]:
        new = np.flatnonzero(now.step == 0)
        if len(new):
            self._plan(state, new, action[new])
        # One step past the end, so that the last target is the end of the swing.
        moving = now.step * CONTROL_PERIOD < state["swing_ends"]
        poses = np.empty_like(now.tool)
        rows = np.flatnonzero(moving)
        if len(rows):
            time, speed = (now.step[rows] + 1) * CONTROL_PERIOD, state["speed"][rows]
            rising = np.minimum(np.maximum(time - LINE_UP, 0), speed / ACCELERATION)
            time_left = np.maximum(state["swing_ends"][rows] - time, 0)
            along = np.where(
                time_left < speed / BRAKING,
                self._swing_length - BRAKING * time_left**2 / 2,
                speed * np.maximum(time - LINE_UP - rising, 0) + ACCELERATION * rising**2 / 2,
            )
            lined_up = np.sin(np.minimum(time / LINE_UP, 1) * (math.pi / 2)) ** 2
            puck = PUCK_START + lined_up[:, None] * (state["start"][rows] - PUCK_START)
            poses[rows] = self._paddle(puck, lined_up * state["heading"][rows], along - RUN_UP)
        return poses, moving

    def judge(self, state: State, now: Measured) -> Verdict:
        puck, trail = now.object_pose[:, :2], state["trail"]
        front = now.tool[:, 1, 3] + np.abs(now.tool[:, 1, :3]) @ np.divide(self.scene.tool.size, 2)
        state["fouled"] |= front > state["start"][:, 1] + FOUL_LINE
        oldest = np.arange(len(puck)), now.step % REST_STEPS
        still = np.hypot(*(puck - trail[oldest]).T) < REST_TRAVEL
        trail[oldest] = puck
        # A delayed arm may not have reached the puck yet when its command ends.
        struck = np.hypot(*(puck - state["start"]).T) > 4 * REST_TRAVEL
        at_rest = still & struck & (now.step * CONTROL_PERIOD > state["swing_ends"])
        over = at_rest | (now.step >= HORIZON)
        error = np.hypot(*(puck - state["goal"]).T)
        success = at_rest & ~state["fouled"] & (error < TOLERANCE)
        # The logarithm pays for precision near the goal without letting a wild miss swamp a batch.
        reward = over * (0.5 * success - np.log1p(error / TOLERANCE) - state["fouled"])
        return Verdict(reward, over, success, error)

    def observe(self, state: State, now: Measured) -> Array:
        start = state["start"]
        travel = now.object_pose[:, :2] - start
        observation = np.empty((len(start), self.observation_size), np.float32)
        observation[:, 0:2] = state["goal"] - start
        observation[:, 2:4] = travel
        observation[:, 4:6] = now.tool[:, :2, 3] - start
        observation[:, 6:8] = start - PUCK_START
        observation[:, 8] = np.log(np.hypot(*travel.T) + TOLERANCE)
        observation[:, 9] = np.arctan2(-travel[:, 0], travel[:, 1] + TOLERANCE)
        observation[:, 10] = np.log(state["speed"])
        observation[:, 11] = state["heading"]
        observation[:, 12] = now.step / HORIZON
        return observation

    @property
    def _height(self) -> float:
        return self.scene.table.height + self.scene.object.height / 2

    @property
    def _swing_length(self) -> float:
        return RUN_UP + self.scene.object.radius + FOLLOW_THROUGH

    def _plan(self, state: State, rows: Array, action: Array) -> None:
        side, ahead = (state["goal"][rows] - state["start"][rows]).T
        speed = nominal_speed(np.hypot(side, ahead)) * np.exp(SPEED_SPAN * action[:, 0])
        state["speed"][rows] = speed = np.clip(speed, SLOWEST, FASTEST)
        state["heading"][rows] = np.arctan2(-side, ahead) + AIM_SPAN * action[:, 1]
        ramps = speed / ACCELERATION + speed / BRAKING
        state["swing_ends"][rows] = LINE_UP + self._swing_length / speed + ramps / 2

    def _paddle(self, puck: Array, heading: Array, along: Array) -> Array:
        """(M, 3, 4) poses `along` (M,) the paths that meet puck (M, 2) at heading (M,), rad left of +y."""
        ahead = along - self.scene.object.radius - self.scene.tool.size[1] / 2
        left = CURVATURE * np.minimum(along, 0) ** 2 / 2
        sin, cos, yaw = np.sin(heading), np.cos(heading), heading + TURN * along
        pose = np.zeros((len(along), 3, 4))
        pose[:, 0, 3] = puck[:, 0] - ahead * sin - left * cos
        pose[:, 1, 3] = puck[:, 1] + ahead * cos - left * sin
        pose[:, 2, 3] = self._height
        # The tool points down.
        pose[:, 0, 0] = np.cos(yaw)
        pose[:, 1, 1] = -pose[:, 0, 0]
        pose[:, 0, 1] = pose[:, 1, 0] = np.sin(yaw)
        pose[:, 2, 2] = -1
        return pose


def nominal_speed(distance: Array) -> Array:
    """m/s that send a puck of nominal friction this far (m)."""
    return np.sqrt(2 * math.sqrt(FRICTION.low * FRICTION.high) * GRAVITY * (distance - CARRY))
