"""PyBullet: the engine that no policy trains on, and so the stand-in for a real arm.

Its motors know no lag, sag, friction or delay, so the servo is solved here for each motor's velocity:

    stiffness * (delayed command - q) - damping * velocity = load + friction

The load is what the motor really exerted, less the gravity torque that the arm's controller expects.
"""

import math

import numpy as np
import pybullet
from scipy.spatial.transform import Rotation

from curriculum.space import Array, Space
from sim.engines.base import Engine
from sim.engines.bullet_world import ARM, OBJECT, TIMESTEP, UPRIGHT, build_world, rebuild_object
from sim.rig import GRIP_LAG, Physics, Rig

LOAD_FILTER = 0.25
"""The most of a new load reading that each step takes in. Unfiltered, the feedback is unstable."""


class BulletEngine(Engine):
    def __init__(self, rig: Rig, space: Space, count: int, period: float | None) -> None:
        super().__init__(rig, space, count)
        self.period = period or TIMESTEP
        self._substeps, self._links = round(self.period / TIMESTEP), len(rig.arm.links)
        self._motors = [*range(self._links), *range(self._links + 1, self._links + 1 + self.pads)]
        self._efforts = rig.per_link(rig.arm.limit("effort"), 1).tolist()
        self._efforts += [rig.gripper.force] * self.pads if rig.gripper else []
        self._damping = rig.per_link(rig.damping, 2)
        self._filter = min(LOAD_FILTER, TIMESTEP / rig.settling)
        self.worlds = [build_world(rig) for _ in range(count)]
        self._position = np.zeros((count, len(self._motors)))
        self.motion, self.closing = self._position[:, : self._links], self._position[:, self._links :]
        self._pose, self._built = np.zeros((count, 7)), np.full((count, 6), np.nan)
        self._load = np.zeros_like(self.motion)
        # Newest first, one a physics step.
        self._commands = np.zeros((math.ceil(self._longest_delay / TIMESTEP) + 2, *self._position.shape))

    @property
    def object_pose(self) -> Array:
        return self._pose

    def set_object(self, rows: Array, pose: Array, velocity: Array | None = None) -> None:
        self._pose[rows] = pose
        # PyBullet places and reports a body by its centre of mass.
        centres = pose[:, :3] + Rotation.from_quat(pose[:, 3:]).apply(self.physics.object_com[rows])
        for index, world in enumerate(self.worlds[n] for n in rows):
            # Lifted clear first, or contact points from the last episode would carry over into this one.
            pybullet.resetBasePositionAndOrientation(OBJECT, (0, 0, centres[index, 2] + 10), UPRIGHT, world)
            pybullet.performCollisionDetection(world)
            pybullet.resetBasePositionAndOrientation(OBJECT, centres[index], pose[index, 3:], world)
            if velocity is not None:
                pybullet.resetBaseVelocity(OBJECT, velocity[index].tolist(), physicsClientId=world)

    def close(self) -> None:
        while self.worlds:
            pybullet.disconnect(self.worlds.pop())

    def _apply(self, physics: Physics) -> None:
        thing, forms = self.rig.scene.object, np.hstack([physics.object_half, physics.object_com])
        for n, world in enumerate(self.worlds):
            pybullet.changeDynamics(
                ARM,
                self._links,
                mass=physics.payload[n],
                localInertiaDiagonal=[physics.payload[n] * self.rig.payload_gyration**2] * 3,
                physicsClientId=world,
            )
            if thing is None:
                continue
            if not np.array_equal(forms[n], self._built[n]):
                rebuild_object(world, thing.round, physics.object_half[n], physics.object_com[n])
                # Out of the arm's way, until it is placed.
                pybullet.resetBasePositionAndOrientation(
                    OBJECT, (0, 10, self.rig.scene.table.height + 1), UPRIGHT, world
                )
            pybullet.changeDynamics(
                OBJECT,
                -1,
                mass=physics.object_mass[n],
                localInertiaDiagonal=physics.object_inertia[n].tolist(),
                lateralFriction=physics.object_friction[n],
                physicsClientId=world,
            )
        self._built = forms

    def _reset(self, rows: Array, motion: Array) -> None:
        position = [*motion, *[0] * self.pads]
        for n in rows:
            for motor, value in zip(self._motors, position, strict=True):
                pybullet.resetJointState(ARM, motor, value, 0, physicsClientId=self.worlds[n])
        self._position[rows] = self._commands[:, rows] = position
        self._load[rows] = 0

    def _step(self, command: Array, closing: Array | None, active: Array) -> Array:
        rows, links, gripper = np.flatnonzero(active), self._links, self.rig.gripper
        if not len(rows):
            return active
        if closing is not None:
            command = np.column_stack([command, *[closing] * self.pads])
        worlds = [self.worlds[n] for n in rows]
        stiffness, friction = self.physics.stiffness[rows], self.physics.joint_friction[rows]
        age, share = np.divmod(self.physics.delay[rows, None] / TIMESTEP, 1)
        age, own = age[:, 0].astype(int), np.arange(len(rows))
        # Implicit in the position that the step will reach, so that the lag is damping / stiffness.
        resistance = self._damping + stiffness * TIMESTEP
        position, load, commands = self._position[rows], self._load[rows], self._commands[:, rows]
        rise, velocity = (command[rows] - commands[0]) / self._substeps, np.empty_like(position)
        for _ in range(self._substeps):
            commands[1:] = commands[:-1]
            commands[0] += rise
            behind = (1 - share) * commands[age, own] + share * commands[age + 1, own] - position
            drive = stiffness * behind[:, :links] - load
            velocity[:, :links] = (drive - np.minimum(np.maximum(drive, -friction), friction)) / resistance
            if gripper:
                velocity[:, links:] = np.clip(behind[:, links:] / GRIP_LAG, -gripper.speed, gripper.speed)
            expected = self.rig.chain.gravity_torque(np.ascontiguousarray(position[:, :links]))
            states = [self._drive(*pair) for pair in zip(worlds, velocity.tolist(), strict=True)]
            position = np.array([[joint[0] for joint in arm] for arm in states])
            load += self._filter * ([[joint[3] for joint in arm[:links]] for arm in states] - expected - load)
        self._position[rows], self._load[rows], self._commands[:, rows] = position, load, commands
        if self.rig.scene.object:
            for n, world in zip(rows, worlds, strict=True):
                centre, orientation = pybullet.getBasePositionAndOrientation(OBJECT, world)
                back = pybullet.rotateVector(orientation, self.physics.object_com[n].tolist())
                self._pose[n] = centre[0] - back[0], centre[1] - back[1], centre[2] - back[2], *orientation
        return active & ~np.isfinite(self._position.sum(1) + self._pose.sum(1))

    def _drive(self, world: int, velocity: list[float]) -> list[tuple[float, ...]]:
        pybullet.setJointMotorControlArray(
            ARM,
            self._motors,
            pybullet.VELOCITY_CONTROL,
            targetVelocities=velocity,
            forces=self._efforts,
            physicsClientId=world,
        )
        pybullet.stepSimulation(world)
        return pybullet.getJointStates(ARM, self._motors, world)
