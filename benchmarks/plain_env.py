"""`slide` as Gymnasium environments are usually written: one model an environment, stepped from Python.

It has the same MuJoCo model, swing, randomization and sensor noise, and uses MuJoCo's own kinematics.
It does less than the product: one IK step and not two, clipped commands, and no clearance checks.
"""

import math
from collections import deque
from typing import Any

import gymnasium
import mujoco
import numpy as np

from curriculum.space import Array
from sim.engines.mujoco_model import build_spec
from sim.plant import ENCODER_NOISE, POSE_NOISE
from sim.rig import CONTROL_PERIOD, PAYLOAD_GYRATION, Physics
from sim.tasks import slide, swing
from sim.world import World


class PlainSlide(gymnasium.Env[Array, Array]):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (13,))
    action_space = gymnasium.spaces.Box(-1, 1, (2,))

    def __init__(self, world: World) -> None:
        (self._task, self._rig), self._space = world.set_up(), world.space({})
        self._model = build_spec(self._rig, self._space).compile()
        self._data, self._scratch = mujoco.MjData(self._model), mujoco.MjData(self._model)
        self._tool, self._puck = self._model.body("tool").id, self._model.body("object").id
        self._most = self._rig.arm.limit("velocity") * CONTROL_PERIOD
        self._change = self._rig.arm.limit("acceleration") * CONTROL_PERIOD**2
        self._jacobian, self._damping = np.zeros((6, self._model.nv)), 1e-4 * np.eye(6)
        self._episodes = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        if self._episodes % 3 == 0:
            self._randomize()
        self._episodes += 1
        mujoco.mj_resetData(self._model, self._data)
        self._data.qpos[:7] = self._data.act[:] = self._rig.home
        self._data.qpos[7:10] = *self._task.place_object(self.np_random, 1)[0, :2], 0.02
        self._start = self._data.qpos[7:9].copy()
        self._goal = self._start + self.np_random.uniform(slide.GOAL_LOW, slide.GOAL_HIGH)
        self._command, self._last = self._rig.home.copy(), np.zeros(7)
        self._step, self._speed, self._heading, self._ends = 0, 1.0, 0.0, 0.0
        self._trail = deque([self._start], slide.REST_STEPS)
        return self._observe()[0], {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if self._step == 0:
            side, ahead = self._goal - self._start
            speed = slide.nominal_speed(np.hypot(side, ahead)) * math.exp(slide.SPEED_SPAN * action[0])
            self._speed = speed = min(max(float(speed), swing.SLOWEST), swing.FASTEST)
            self._heading = math.atan2(-side, ahead) + slide.AIM_SPAN * float(action[1])
            self._length = swing.RUN_UP + self._rig.scene.object.radius + slide.FOUL_LINE - 0.02
            self._ends = swing.LINE_UP + self._length / speed + speed * (1 / swing.ACCELERATION + 1 / swing.BRAKING) / 2
        wanted = self._toward_swing() if self._step * CONTROL_PERIOD < self._ends else 0 * self._last
        step = np.minimum(np.maximum(wanted, self._last - self._change), self._last + self._change)
        step = np.minimum(np.maximum(step, -self._most), self._most)
        self._data.ctrl[:] = (step + self._last) / (2 * CONTROL_PERIOD)
        self._command += step
        self._last = step
        mujoco.mj_step(self._model, self._data, round(CONTROL_PERIOD / self._model.opt.timestep))
        self._step += 1

        observation, puck = self._observe()
        still = math.dist(puck, self._trail[0]) < slide.REST_TRAVEL and self._step * CONTROL_PERIOD > self._ends
        self._trail.append(puck)
        over = still or self._step >= slide.HORIZON
        reward = -math.log1p(math.dist(puck, self._goal) / slide.TOLERANCE) if over else 0.0
        return observation, reward, over, False, {}

    def _randomize(self) -> None:
        model, physics = self._model, Physics.of(self._rig, self._space.sample(self.np_random, 1))
        model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1] = physics.stiffness[0], -physics.stiffness[0]
        model.actuator_delay[:], model.dof_frictionloss[:7] = physics.delay[0], physics.joint_friction[0]
        model.pair_friction[:, :2] = physics.object_friction[0]
        model.body_mass[[self._tool, self._puck]] = physics.payload[0], physics.object_mass[0]
        model.body_inertia[self._tool] = physics.payload[0] * PAYLOAD_GYRATION**2
        model.body_inertia[self._puck] = physics.object_inertia[0]
        mujoco.mj_setConst(model, self._data)

    def _toward_swing(self) -> Array:
        time, speed = (self._step + 1) * CONTROL_PERIOD, self._speed
        rising, left = min(max(time - swing.LINE_UP, 0), speed / swing.ACCELERATION), max(self._ends - time, 0)
        along = speed * max(time - swing.LINE_UP - rising, 0) + swing.ACCELERATION * rising**2 / 2 - swing.RUN_UP
        if left < speed / swing.BRAKING:
            along = self._length - swing.BRAKING * left**2 / 2 - swing.RUN_UP
        heading = self._heading * math.sin(min(time / swing.LINE_UP, 1) * math.pi / 2) ** 2
        ahead, aside = along - 0.05, swing.CURVATURE * min(along, 0) ** 2 / 2
        sin, cos, yaw = math.sin(heading), math.cos(heading), heading + swing.TURN * along
        position = self._start[0] - ahead * sin - aside * cos, self._start[1] + ahead * cos - aside * sin, 0.02

        data, error, inverse, turn = self._scratch, np.empty(6), np.empty(4), np.empty(4)
        data.qpos[:7] = self._command
        mujoco.mj_kinematics(self._model, data)
        mujoco.mj_comPos(self._model, data)
        mujoco.mj_jacBody(self._model, data, self._jacobian[:3], self._jacobian[3:], self._tool)
        error[:3] = position - data.xpos[self._tool]
        mujoco.mju_negQuat(inverse, data.xquat[self._tool])
        mujoco.mju_mulQuat(turn, np.array([0, math.cos(yaw / 2), math.sin(yaw / 2), 0]), inverse)
        mujoco.mju_quat2Vel(error[3:], turn, 1)
        jacobian = self._jacobian[:, :7]
        return jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + self._damping, error)

    def _observe(self) -> tuple[Array, Array]:
        self._scratch.qpos[:7] = self._data.qpos[:7] + self.np_random.normal(0, ENCODER_NOISE, 7)
        mujoco.mj_kinematics(self._model, self._scratch)
        puck = self._data.qpos[7:9] + self.np_random.normal(0, POSE_NOISE, 2)
        side, ahead = puck - self._start
        observation = [
            *(self._goal - self._start),
            side,
            ahead,
            *(self._scratch.xpos[self._tool, :2] - self._start),
            *(self._start - self._rig.layout.centre - slide.PUCK_START),
            math.log(math.hypot(side, ahead) + slide.TOLERANCE),
            math.atan2(-side, ahead + slide.TOLERANCE),
            math.log(self._speed),
            self._heading,
            self._step / slide.HORIZON,
        ]
        return np.array(observation, np.float32), puck
