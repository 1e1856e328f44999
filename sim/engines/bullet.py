"""PyBullet: the engine that no policy trains on, and so the stand-in for a real arm.

Its motors know no lag, sag, friction or delay, so the servo is solved here for each motor's velocity:

    stiffness * (delayed command - q) - damping * velocity = load + friction

The load is what the motor really exerted, less the gravity torque that the arm's controller expects.
"""

import math

import numpy as np
import pybullet
from scipy.spatial.transform import Rotation

from curriculum.space import Array, Draws, Space
from sim.kinematics import GRAVITY
from sim.rig import PAYLOAD_GYRATION, Physics, Rig

TIMESTEP = 0.004
LOAD_FILTER = 0.25
"""The share of a new load reading that each step takes in. Unfiltered, the feedback is unstable."""
TABLE, ARM, OBJECT = range(3)
UPRIGHT = (0, 0, 0, 1)


class BulletEngine:
    def __init__(self, rig: Rig, space: Space, count: int, period: float | None) -> None:
        self._rig, self.period = rig, period or TIMESTEP
        self._substeps = round(self.period / TIMESTEP)
        self._links = list(range(len(rig.home)))
        self._effort = rig.arm.limit("effort").tolist()
        self._worlds = [_build_world(rig) for _ in range(count)]
        self.q = np.zeros((count, len(rig.home)))
        self.object_pose = np.zeros((count, 7))
        self._load = np.zeros_like(self.q)
        # Newest first, one a physics step.
        self._commands = np.zeros((math.ceil(space["arm.delay"].high / TIMESTEP) + 2, *self.q.shape))

    def set_draws(self, draws: Draws) -> None:
        self._physics = physics = Physics.of(self._rig, draws)
        for n, world in enumerate(self._worlds):
            pybullet.changeDynamics(
                ARM,
                len(self._links),
                mass=physics.payload[n],
                localInertiaDiagonal=[physics.payload[n] * PAYLOAD_GYRATION**2] * 3,
                physicsClientId=world,
            )
            # PyBullet multiplies the coefficients of a pair; the table's and the tool's are 1.
            pybullet.changeDynamics(
                OBJECT,
                -1,
                mass=physics.object_mass[n],
                localInertiaDiagonal=physics.object_inertia[n].tolist(),
                lateralFriction=physics.object_friction[n],
                physicsClientId=world,
            )

    def reset(self, rows: Array, q: Array) -> None:
        for n in rows:
            for link in self._links:
                pybullet.resetJointState(ARM, link, q[link], 0, physicsClientId=self._worlds[n])
        self.q[rows] = self._commands[:, rows] = q
        self._load[rows] = 0

    def place_object(self, rows: Array, position: Array) -> None:
        for n, place in zip(rows, position, strict=True):
            # Lifted clear first, or contact points from the last episode would carry over into this one.
            pybullet.resetBasePositionAndOrientation(OBJECT, (0, 0, place[2] + 10), UPRIGHT, self._worlds[n])
            pybullet.performCollisionDetection(self._worlds[n])
            pybullet.resetBasePositionAndOrientation(OBJECT, place, UPRIGHT, self._worlds[n])
            self.object_pose[n] = *place, *UPRIGHT

    def step(self, command: Array, active: Array) -> Array:
        rows = np.flatnonzero(active)
        worlds = [self._worlds[n] for n in rows]
        stiffness, friction = self._physics.stiffness[rows], self._physics.joint_friction[rows]
        age, share = np.divmod(self._physics.delay[rows, None] / TIMESTEP, 1)
        age, own = age[:, 0].astype(int), np.arange(len(rows))
        # Implicit in the position that the step will reach, so that the lag is damping / stiffness.
        resistance = self._rig.damping + stiffness * TIMESTEP
        q, load, commands = self.q[rows], self._load[rows], self._commands[:, rows]
        rise = (command[rows] - commands[0]) / self._substeps
        for _ in range(self._substeps if worlds else 0):
            commands[1:] = commands[:-1]
            commands[0] += rise
            delayed = (1 - share) * commands[age, own] + share * commands[age + 1, own]
            drive = stiffness * (delayed - q) - load
            velocity = (drive - np.minimum(np.maximum(drive, -friction), friction)) / resistance
            expected = self._rig.chain.gravity_torque(q)
            states = [self._drive(*pair) for pair in zip(worlds, velocity.tolist(), strict=True)]
            q = np.array([[joint[0] for joint in arm] for arm in states])
            load += LOAD_FILTER * ([[joint[3] for joint in arm] for arm in states] - expected - load)
        self.q[rows], self._load[rows], self._commands[:, rows] = q, load, commands
        for n, world in zip(rows, worlds, strict=True):
            position, orientation = pybullet.getBasePositionAndOrientation(OBJECT, world)
            self.object_pose[n] = position + orientation
        return active & ~np.isfinite(self.q.sum(1) + self.object_pose.sum(1))

    def _drive(self, world: int, velocity: list[float]) -> list[tuple[float, ...]]:
        pybullet.setJointMotorControlArray(
            ARM,
            self._links,
            pybullet.VELOCITY_CONTROL,
            targetVelocities=velocity,
            forces=self._effort,
            physicsClientId=world,
        )
        pybullet.stepSimulation(world)
        return pybullet.getJointStates(ARM, self._links, world)

    def close(self) -> None:
        while self._worlds:
            pybullet.disconnect(self._worlds.pop())


def _build_world(rig: Rig) -> int:
    """A physics client of its own, with bodies TABLE, ARM and OBJECT."""
    world = pybullet.connect(pybullet.DIRECT)
    client = {"physicsClientId": world}
    scene, joints = rig.scene, rig.arm.joints
    pybullet.setGravity(0, 0, -GRAVITY, **client)
    pybullet.setPhysicsEngineParameter(fixedTimeStep=TIMESTEP, enableConeFriction=1, **client)

    plane = pybullet.createCollisionShape(pybullet.GEOM_PLANE, **client)
    pybullet.createMultiBody(0, plane, basePosition=(0, 0, scene.table.height), **client)

    box = pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=np.divide(scene.tool.size, 2), **client)
    moments, axes = zip(*(joint.inertial.principal() for joint in joints), strict=True)
    links = len(joints) + 1
    pybullet.createMultiBody(
        baseMass=0,
        linkMasses=[joint.inertial.mass for joint in joints] + [1],
        linkCollisionShapeIndices=[-1] * len(joints) + [box],
        linkVisualShapeIndices=[-1] * links,
        linkPositions=rig.chain.origins[:, :, 3].tolist(),
        linkOrientations=Rotation.from_matrix(rig.chain.origins[:, :, :3]).as_quat().tolist(),
        linkInertialFramePositions=[joint.inertial.com for joint in joints] + [(0, 0, 0)],
        linkInertialFrameOrientations=[*Rotation.from_matrix(axes).as_quat().tolist(), UPRIGHT],
        linkParentIndices=list(range(links)),
        linkJointTypes=[pybullet.JOINT_REVOLUTE] * len(joints) + [pybullet.JOINT_FIXED],
        linkJointAxis=[(0, 0, 1)] * links,
        **client,
    )
    for link, diagonal in enumerate(moments):
        pybullet.changeDynamics(ARM, link, localInertiaDiagonal=diagonal.tolist(), **client)

    cylinder = pybullet.createCollisionShape(
        pybullet.GEOM_CYLINDER, radius=scene.object.radius, height=scene.object.height, **client
    )
    pybullet.createMultiBody(1, cylinder, **client)

    for body, link in ((TABLE, -1), (ARM, len(joints))):
        pybullet.changeDynamics(body, link, lateralFriction=1, **client)
    for body in (ARM, OBJECT):
        pybullet.changeDynamics(body, -1, linearDamping=0, angularDamping=0, **client)
    return world
