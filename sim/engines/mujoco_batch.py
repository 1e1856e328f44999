"""Many MuJoCo simulations on a thread pool: the engine that training uses."""

import os

import mujoco
import numpy as np
from mjbatch import Batch

from curriculum.space import Array, Draws, Space
from sim.engines.mujoco_model import build_model
from sim.rig import PAYLOAD_GYRATION, Physics, Rig


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class MujocoEngine:
    def __init__(self, rig: Rig, space: Space, count: int, period: float | None) -> None:
        # Blow-ups are counted here; MuJoCo's own handler would leave a log file in the user's folder.
        mujoco.set_mju_user_warning(lambda message: None)
        self._rig, self._joints, self._longest_delay = rig, len(rig.home), space["arm.delay"].high
        model = build_model(rig, self._longest_delay)
        self.period = period or model.opt.timestep
        self._substeps = round(self.period / model.opt.timestep)
        self.batch = Batch(model, count, usable_cores())
        self._state, self._qpos, self._qvel, self._act, self._ctrl, self._time = (
            self.batch.bind(name) for name in ("state", "qpos", "qvel", "act", "ctrl", "time")
        )
        self._blank = self._state[0].copy()
        self._command = np.zeros((count, self._joints))
        self._pose_columns = self._joints + np.array([0, 1, 2, 4, 5, 6, 3])

    @property
    def q(self) -> Array:
        return self._qpos[:, : self._joints]

    @property
    def object_pose(self) -> Array:
        return self._qpos[:, self._pose_columns]

    def set_draws(self, draws: Draws) -> None:
        physics, field, model = Physics.of(self._rig, draws), self.batch.expand, self.batch.model
        if physics.delay.max() > self._longest_delay + 1e-9:
            raise ValueError("A draw's delay is outside the space that this engine was built for.")
        field("actuator_gainprm")[:, :, 0] = physics.stiffness
        field("actuator_biasprm")[:, :, 1] = -physics.stiffness
        field("actuator_delay")[:] = physics.delay[:, None]
        field("dof_frictionloss")[:, : self._joints] = physics.joint_friction
        field("pair_friction")[:, :, :2] = physics.object_friction[:, None, None]
        tool, puck = model.body("tool").id, model.body("object").id
        field("body_mass")[:, tool] = physics.payload
        field("body_inertia")[:, tool] = physics.payload[:, None] * PAYLOAD_GYRATION**2
        field("body_mass")[:, puck] = physics.object_mass
        field("body_inertia")[:, puck] = physics.object_inertia
        self.batch.set_const()

    def reset(self, rows: Array, q: Array) -> None:
        self._state[rows] = self._blank
        self._qpos[rows, : self._joints] = self._act[rows] = self._command[rows] = q

    def place_object(self, rows: Array, position: Array) -> None:
        self._qpos[rows, self._joints : self._joints + 3] = position
        self._qpos[rows, self._joints + 3 :] = (1, 0, 0, 0)
        self._qvel[rows, self._joints :] = 0

    def step(self, command: Array, active: Array) -> Array:
        self._ctrl[:] = (command - self._command) / self.period
        self._command[:] = command
        due = self._time + self.period * (1 - 0.5 / self._substeps)
        self.batch.step(active, nstep=self._substeps)
        # MuJoCo restarts a simulation that diverges, and its clock shows it.
        return active & (self._time < due)

    def close(self) -> None:
        """The thread pool ends with the batch."""
