"""Many MuJoCo simulations on a thread pool: the engine that training uses."""

import os

import mujoco
import numpy as np
from mjbatch import Batch
from numba import njit

from curriculum.space import Array, Space
from sim.engines.base import Engine
from sim.engines.mujoco_model import build_spec, geom_size
from sim.rig import Physics, Rig


def usable_cores() -> int:
    """Under `torchrun`, this rank's share."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)


class MujocoEngine(Engine):
    def __init__(self, rig: Rig, space: Space, count: int, period: float | None) -> None:
        super().__init__(rig, space, count)
        # Blow-ups are counted here; MuJoCo's own handler would leave a log file in the user's folder.
        mujoco.set_mju_user_warning(lambda message: None)
        model = build_spec(rig, space).compile()
        self.period = period or model.opt.timestep
        self._substeps, self._varied = round(self.period / model.opt.timestep), space.names
        self.batch = Batch(model, count, usable_cores())
        self._state, self._qpos, self._qvel, self._act, self._ctrl, self._time = (
            self.batch.bind(name) for name in ("state", "qpos", "qvel", "act", "ctrl", "time")
        )
        self._blank = self._state[0].copy()
        self._links, self._servos = len(rig.arm.links), model.nu
        self.motion, self.closing = self._qpos[:, : self._links], self._qpos[:, self._links : self._servos]
        self._command, self._due = np.zeros((2, count, self._servos))
        self._pose_columns = self._servos + np.array([0, 1, 2, 4, 5, 6, 3])

    @property
    def object_pose(self) -> Array:
        return self._qpos[:, self._pose_columns] if self.rig.scene.object else np.zeros((len(self._qpos), 7))

    def set_object(self, rows: Array, pose: Array, velocity: Array | None = None) -> None:
        self._qpos[np.ix_(rows, self._pose_columns)] = pose
        self._qvel[rows, self._servos :] = 0
        if velocity is not None:
            self._qvel[rows, self._servos : self._servos + 3] = velocity

    def close(self) -> None:
        """The thread pool ends with the batch."""

    def _apply(self, physics: Physics) -> None:
        field, model, links = self.batch.expand, self.batch.model, self._links
        field("actuator_gainprm")[:, :links, 0] = physics.stiffness
        field("actuator_biasprm")[:, :links, 1] = -physics.stiffness
        # An implicit step acts half a step early and then lags half a step more. Undone, `delay` and `gain` are true.
        damping = self.rig.per_link(self.rig.damping, 2)
        less = np.minimum(physics.stiffness * model.opt.timestep / 2, damping / 2)
        field("actuator_biasprm")[:, :links, 2] = less - damping
        delay = physics.delay + (less / physics.stiffness).mean(1)
        # MuJoCo rounds a delay of less than one physics step up to a whole one. Such a delay is applied here instead.
        brief = np.where(delay < model.opt.timestep, delay, 0)
        self._held_back = brief / self.period
        field("actuator_delay")[:] = (delay - brief)[:, None]
        field("dof_frictionloss")[:, :links] = physics.joint_friction
        tool = model.body("tool").id
        field("body_mass")[:, tool] = physics.payload
        field("body_inertia")[:, tool] = physics.payload[:, None] * self.rig.payload_gyration**2
        if thing := self.rig.scene.object:
            body = model.body("object").id
            field("pair_friction")[:, :, :2] = physics.object_friction[:, None, None]
            field("body_mass")[:, body] = physics.object_mass
            field("body_inertia")[:, body] = physics.object_inertia
            if "object.com" in self._varied:
                field("body_ipos")[:, body] = physics.object_com
            if "object.size" in self._varied:
                shape = "cylinder" if thing.round else "box"
                field("geom_size")[:, model.geom("object").id] = geom_size(shape, physics.object_half)
        self.batch.set_const()

    def _reset(self, rows: Array, motion: Array) -> None:
        self._state[rows] = self._blank
        position = [*motion, *[0] * self.pads]
        self._qpos[rows, : self._servos] = self._act[rows] = self._command[rows] = self._due[rows] = position

    def _step(self, command: Array, closing: Array | None, active: Array) -> Array:
        if closing is not None:
            command = np.column_stack([command, *[closing] * self.pads])
        _rates(command, self._held_back, self.period, self._command, self._due, self._ctrl)
        end = self._time + self.period * (1 - 0.5 / self._substeps)
        self.batch.step(active, nstep=self._substeps)
        # MuJoCo restarts a simulation that diverges, and its clock shows it.
        return active & (self._time < end)


@njit(cache=True)
def _rates(command: Array, held_back: Array, period: float, last: Array, reached: Array, rates: Array) -> None:
    """Fill rates (N, U) that ramp from `reached` to the command, less a share (N,) of its change since `last`."""
    for n, u in np.ndindex(command.shape):
        due = command[n, u] + held_back[n] * (last[n, u] - command[n, u])
        rates[n, u], reached[n, u], last[n, u] = (due - reached[n, u]) / period, due, command[n, u]
