"""The bodies of one PyBullet simulation of a rig."""

import numpy as np
import pybullet
from scipy.spatial.transform import Rotation

from curriculum.space import Array
from sim.engines.base import pad_places
from sim.kinematics import GRAVITY
from sim.rig import Rig

TIMESTEP = 0.004
TABLE, ARM, OBJECT = range(3)
UPRIGHT = (0, 0, 0, 1)
PAD_MASS = 0.05
"""kg, at full scale. The solver cannot press with a pad that is far lighter than what it holds."""


def build_world(rig: Rig) -> int:
    """A physics client of its own, with bodies TABLE and ARM. The arm's links are its own, the tool, then any pads."""
    world = pybullet.connect(pybullet.DIRECT)
    client = {"physicsClientId": world}
    pybullet.setGravity(0, 0, -GRAVITY, **client)
    pybullet.setPhysicsEngineParameter(fixedTimeStep=TIMESTEP, enableConeFriction=1, **client)
    plane = pybullet.createCollisionShape(pybullet.GEOM_PLANE, **client)
    pybullet.createMultiBody(0, plane, basePosition=(0, 0, rig.scene.table.height), **client)

    # Each row: mass, shape, position, orientation, centre of mass, principal axes, parent, joint type and axis.
    rows, moments = [], []
    turns = Rotation.from_matrix(rig.chain.origins[:, :, :3]).as_quat().tolist()
    places, tool, gripper = rig.chain.origins[:, :, 3].tolist(), len(rig.arm.links), rig.gripper
    for k, link in enumerate(rig.arm.links):
        diagonal, axes = link.inertial.principal()
        kind = pybullet.JOINT_PRISMATIC if link.slides else pybullet.JOINT_REVOLUTE
        principal = Rotation.from_matrix(axes).as_quat().tolist()
        rows.append((link.inertial.mass, -1, places[k], turns[k], link.inertial.com, principal, k, kind, (0, 0, 1)))
        moments.append(diagonal.tolist())
    shape = -1 if gripper else _shape(world, rig.scene.tool.shape, np.divide(rig.scene.tool.extent, 2))
    rows.append((1, shape, places[-1], turns[-1], (0, 0, 0), UPRIGHT, tool, pybullet.JOINT_FIXED, (0, 0, 1)))
    for index, (centre, way) in enumerate(pad_places(rig)):
        assert gripper
        kind = pybullet.JOINT_FIXED if index and gripper.one_sided else pybullet.JOINT_PRISMATIC
        pad, mass = _shape(world, "box", np.divide(gripper.pad, 2)), PAD_MASS * rig.layout.mass_scale
        rows.append((mass, pad, centre.tolist(), UPRIGHT, (0, 0, 0), UPRIGHT, tool + 1, kind, way.tolist()))
    keys = "Masses CollisionShapeIndices Positions Orientations InertialFramePositions InertialFrameOrientations"
    keys += " ParentIndices JointTypes JointAxis"
    columns = {f"link{key}": column for key, column in zip(keys.split(), zip(*rows, strict=True), strict=True)}
    pybullet.createMultiBody(baseMass=0, linkVisualShapeIndices=[-1] * len(rows), **columns, **client)

    for k, diagonal in enumerate(moments):
        pybullet.changeDynamics(ARM, k, localInertiaDiagonal=diagonal, **client)
    for k in range(tool, len(rows)):
        # PyBullet multiplies the coefficients of a pair, so the object's is the one that counts.
        pybullet.changeDynamics(ARM, k, lateralFriction=1, **client)
        # As in MuJoCo: keeping off the table is the limiter's job.
        pybullet.setCollisionFilterPair(ARM, TABLE, k, -1, 0, **client)
    pybullet.changeDynamics(TABLE, -1, lateralFriction=1, **client)
    pybullet.changeDynamics(ARM, -1, linearDamping=0, angularDamping=0, **client)
    if gripper and not gripper.one_sided:
        origin = (0, 0, 0)
        gear = pybullet.createConstraint(
            ARM, tool + 1, ARM, tool + 2, pybullet.JOINT_GEAR, (0, 1, 0), origin, origin, **client
        )
        pybullet.changeConstraint(gear, gearRatio=-1, erp=0.2, maxForce=10 * gripper.force, **client)
    return world


def rebuild_object(world: int, round: bool, half: Array, com: Array) -> None:
    """Make the body OBJECT anew: PyBullet cannot change a shape or move a centre of mass."""
    if pybullet.getNumBodies(world) > OBJECT:
        pybullet.removeBody(OBJECT, world)
    shape = _shape(world, "cylinder" if round else "box", half)
    pybullet.createMultiBody(1, shape, baseInertialFramePosition=com.tolist(), physicsClientId=world)
    pybullet.changeDynamics(OBJECT, -1, linearDamping=0, angularDamping=0, physicsClientId=world)


def _shape(world: int, shape: str, half: Array) -> int:
    kind = getattr(pybullet, f"GEOM_{shape.upper()}")
    return pybullet.createCollisionShape(
        kind, radius=half[0], halfExtents=half, height=2 * half[2], physicsClientId=world
    )
