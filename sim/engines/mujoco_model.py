"""The lean MuJoCo model of a rig: primitive shapes, and only the pairs that can touch."""

import math

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from curriculum.space import Array
from sim.kinematics import GRAVITY
from sim.rig import CONTROL_PERIOD, PAYLOAD_GYRATION, Rig

TOOL_SPEED = 1.5
"""m/s. In one physics step the tool must not get as far as the object's centre."""
DEAD_CONTACT = {"solref": (-100, -200), "solimp": (0.99, 0.99, 0.001, 0.5, 2)}
"""Nearly all damper: a spring would turn the depth of the first overlap, which is luck, into a bounce."""


def build_model(rig: Rig, longest_delay: float) -> mujoco.MjModel:
    """Its actuators take the rate of the position command, and integrate it at every physics step."""
    spec = mujoco.MjSpec()
    puck = rig.scene.object
    spec.option.timestep = CONTROL_PERIOD / max(math.ceil(CONTROL_PERIOD * TOOL_SPEED / (0.8 * puck.radius)), 2)
    spec.option.gravity = (0, 0, -GRAVITY)
    # The other integrators solve contacts without the servos' damping, and strikes come out erratic.
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE
    # The default pyramid lets an object slide too far along diagonals.
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    # Each saves about a tenth of the time, and moves no shot by a millimetre.
    spec.option.disableflags = mujoco.mjtDisableBit.mjDSBL_ISLAND
    spec.option.tolerance = 1e-4
    spec.default.geom.contype = spec.default.geom.conaffinity = 0

    body = spec.worldbody
    for joint, origin, kp, kv in zip(rig.arm.joints, rig.chain.origins, rig.stiffness, rig.damping, strict=False):
        moments, axes = joint.inertial.principal()
        body = body.add_body(
            pos=origin[:, 3],
            quat=_quaternion(origin[:, :3]),
            mass=joint.inertial.mass,
            ipos=joint.inertial.com,
            iquat=_quaternion(axes),
            inertia=moments,
            explicitinertial=True,
            gravcomp=1,
        )
        body.add_joint(name=joint.name, axis=(0, 0, 1), frictionloss=0.01 * joint.effort)
        # No force range: a clamped servo loses its implicit damping, and the wrist then diverges.
        spec.add_actuator(
            target=joint.name,
            trntype=mujoco.mjtTrn.mjTRN_JOINT,
            dyntype=mujoco.mjtDyn.mjDYN_INTEGRATOR,
            biastype=mujoco.mjtBias.mjBIAS_AFFINE,
            gainprm=[kp] + [0] * 9,
            biasprm=[0, -kp, -kv] + [0] * 7,
            actearly=True,
            delay=longest_delay,
            nsample=math.ceil(longest_delay / spec.option.timestep) + 1,
            interp=1,
        )

    # The payload has a body of its own, because gravity compensation does not know of it.
    mount = rig.chain.origins[-1]
    tool = _add_lump(body, "tool", pos=mount[:, 3], quat=_quaternion(mount[:, :3]))
    tool.add_geom(name="tool", type=mujoco.mjtGeom.mjGEOM_BOX, size=np.divide(rig.scene.tool.size, 2))

    spec.worldbody.add_geom(
        name="table", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), pos=(0, 0, rig.scene.table.height)
    )
    slider = _add_lump(spec.worldbody, "object", pos=(0, 0, 0), quat=(1, 0, 0, 0))
    slider.add_freejoint()
    slider.add_geom(name="object", type=mujoco.mjtGeom.mjGEOM_CYLINDER, size=(puck.radius, puck.height / 2, 0))
    # A paddle at half height meets a sphere just as it does the cylinder, and a deep overlap keeps its normal.
    slider.add_geom(name="rim", type=mujoco.mjtGeom.mjGEOM_SPHERE, size=(puck.radius, 0, 0))
    spec.add_pair(geomname1="table", geomname2="object", condim=3)
    # A contact is found half a step late on average, which the margin gives back at a typical speed.
    margin = TOOL_SPEED * spec.option.timestep / 3
    spec.add_pair(geomname1="tool", geomname2="rim", condim=3, margin=margin, **DEAD_CONTACT)
    return spec.compile()


def _add_lump(parent: mujoco.MjsBody, name: str, pos: object, quat: object) -> mujoco.MjsBody:
    """A body whose mass and inertia each simulation replaces."""
    inertia = [PAYLOAD_GYRATION**2] * 3
    return parent.add_body(
        name=name, pos=pos, quat=quat, mass=1, ipos=(0, 0, 0), inertia=inertia, explicitinertial=True
    )


def _quaternion(rotation: Array) -> Array:
    return Rotation.from_matrix(rotation).as_quat(scalar_first=True)
