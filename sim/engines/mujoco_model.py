"""The lean MuJoCo model of a rig: primitive shapes, and only the pairs that can touch."""

import math

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from curriculum.space import Array, Space
from sim.engines.base import pad_places
from sim.kinematics import GRAVITY
from sim.rig import CONTROL_PERIOD, GRIP_LAG, Rig

GEOM, JOINT = mujoco.mjtGeom, mujoco.mjtJoint
TOOL_SPEED = 1.5
"""m/s, at full scale. In one physics step a striking tool must not get as far as the object's centre."""
DEAD_CONTACT = {"solref": (-100, -200), "solimp": (0.99, 0.99, 0.001, 0.5, 2)}
"""Nearly all damper: a spring would turn the depth of the first overlap, which is luck, into a bounce."""
FIRM_CONTACT = {"solimp": (0.99, 0.995, 0.001, 0.5, 2)}
"""A contact's give goes by the lighter body, and a gripper would sink into a light object."""


def build_spec(rig: Rig, space: Space) -> mujoco.MjSpec:
    """Its actuators take the rate of each position command, and integrate it at every physics step."""
    spec = mujoco.MjSpec()
    spec.option.timestep = CONTROL_PERIOD / _substeps(rig)
    spec.option.gravity = (0, 0, -GRAVITY)
    # The other integrators solve contacts without the servos' damping, and strikes come out erratic.
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE
    # The default pyramid lets an object slide too far along diagonals.
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    # Each saves about a tenth of the time, and moves no shot by a millimetre.
    spec.option.disableflags = mujoco.mjtDisableBit.mjDSBL_ISLAND
    spec.option.tolerance = 1e-4
    spec.default.geom.contype = spec.default.geom.conaffinity = 0
    delay = space["arm.delay"].high + spec.option.timestep / 2
    servo = {"delay": delay, "nsample": math.ceil(delay / spec.option.timestep) + 1, "interp": 1}

    body, gains = spec.worldbody, rig.per_link(np.array([rig.stiffness, rig.damping]), 2).T
    for k, (link, origin, (kp, kv)) in enumerate(zip(rig.arm.links, rig.chain.origins, gains, strict=False)):
        moments, axes = link.inertial.principal()
        body = body.add_body(
            pos=origin[:, 3],
            quat=_quaternion(origin[:, :3]),
            mass=link.inertial.mass,
            ipos=link.inertial.com,
            iquat=_quaternion(axes),
            inertia=moments,
            explicitinertial=True,
            gravcomp=1,
        )
        kind = JOINT.mjJNT_SLIDE if link.slides else JOINT.mjJNT_HINGE
        body.add_joint(name=f"joint{k}", type=kind, axis=(0, 0, 1), frictionloss=0.01)
        # No force range: a clamped servo loses its implicit damping, and the wrist then diverges.
        _add_servo(spec, f"joint{k}", kp, kv, **servo)

    # The payload has a body of its own, because gravity compensation does not know of it.
    mount = rig.chain.origins[-1]
    tool = _add_lump(body, "tool", pos=mount[:, 3], quat=_quaternion(mount[:, :3]))
    touching = _add_pads(spec, tool, rig, servo)
    if not touching:
        half, shape = np.divide(rig.scene.tool.extent, 2), rig.scene.tool.shape
        touching = [_add_geom(tool, "tool", shape, half)]
    if rig.scene.object:
        _add_object(spec, rig, space, touching)
    return spec


def geom_size(shape: str, half: Array) -> Array:
    """(..., 3) as MuJoCo has it, from half the size (..., 3) of the box around the shape."""
    return half if shape == "box" else half[..., [0, 2, 1]] * (1, shape == "cylinder", 0)


def _substeps(rig: Rig) -> int:
    thing = rig.scene.object
    if thing and rig.contact == "strike":
        return max(math.ceil(CONTROL_PERIOD * _strike_speed(rig) / (0.4 * thing.extent[0])), 2)
    return 4 if rig.gripper else 2


def _strike_speed(rig: Rig) -> float:
    return TOOL_SPEED * math.sqrt(rig.layout.scale)


def _add_servo(spec: mujoco.MjSpec, joint: str, kp: float, kv: float, **options: object) -> None:
    spec.add_actuator(
        target=joint,
        trntype=mujoco.mjtTrn.mjTRN_JOINT,
        dyntype=mujoco.mjtDyn.mjDYN_INTEGRATOR,
        biastype=mujoco.mjtBias.mjBIAS_AFFINE,
        gainprm=[kp] + [0] * 9,
        biasprm=[0, -kp, -kv] + [0] * 7,
        actearly=True,
        **options,
    )


def _add_pads(spec: mujoco.MjSpec, tool: mujoco.MjsBody, rig: Rig, servo: dict[str, float]) -> list[str]:
    gripper, names = rig.gripper, []
    for index, (centre, way) in enumerate(pad_places(rig)):
        assert gripper
        name, damping = f"pad{index}", gripper.force / gripper.speed
        # The fingers' mass is already the last link's.
        pad = _add_lump(tool, name, mass=1e-5, pos=centre, gravcomp=1)
        names.append(_add_geom(pad, name, "box", np.divide(gripper.pad, 2)))
        if not (index and gripper.one_sided):
            # At full force the damping leaves the gripper's own speed.
            pad.add_joint(name=name, type=JOINT.mjJNT_SLIDE, axis=way, damping=damping, armature=damping * 0.005)
            force = (-gripper.force, gripper.force)
            _add_servo(spec, name, damping / GRIP_LAG, 0, forcelimited=True, forcerange=force, **servo)
    if gripper and not gripper.one_sided:
        spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1="pad1", name2="pad0", data=[0, 1] + [0] * 9)
    if gripper:
        # Friction that is as soft as the contact lets a held object creep.
        spec.option.impratio = 10
    return names


def _add_object(spec: mujoco.MjSpec, rig: Rig, space: Space, touching: list[str]) -> None:
    thing = rig.scene.object
    assert thing
    spec.worldbody.add_geom(name="table", type=GEOM.mjGEOM_PLANE, size=(0, 0, 1), pos=(0, 0, rig.scene.table.height))
    # Bounds and shortcuts are fixed here for every simulation: so the largest size, and an offset centre of mass.
    half = np.full(3, space["object.size"].high / 2) if "object.size" in space.names else np.divide(thing.extent, 2)
    body = _add_lump(spec.worldbody, "object", ipos=half * (0.1, 0.1, 0) * ("object.com" in space.names))
    body.add_freejoint()
    _add_geom(body, "object", "cylinder" if thing.round else "box", half)
    spec.add_pair(geomname1="table", geomname2="object", condim=3)
    if rig.contact == "strike":
        # A paddle at half height meets a sphere just as it does the cylinder, and a deep overlap keeps its normal.
        _add_geom(body, "rim", "sphere", half)
        # A contact is found half a step late on average, which the margin gives back at a typical speed.
        margin = _strike_speed(rig) * spec.option.timestep / 3
        spec.add_pair(geomname1="tool", geomname2="rim", condim=3, margin=margin, **DEAD_CONTACT)
    else:
        for name in touching:
            spec.add_pair(geomname1=name, geomname2="object", condim=3, **FIRM_CONTACT)


def _add_geom(body: mujoco.MjsBody, name: str, shape: str, half: Array) -> str:
    body.add_geom(name=name, type=getattr(GEOM, f"mjGEOM_{shape.upper()}"), size=geom_size(shape, half))
    return name


def _add_lump(parent: mujoco.MjsBody, name: str, mass: float = 1, **frames: object) -> mujoco.MjsBody:
    """A compact body. Each simulation replaces the mass and inertia of the tool and the object."""
    options = {"ipos": (0, 0, 0), "inertia": [mass * 9e-4] * 3} | frames
    return parent.add_body(name=name, mass=mass, explicitinertial=True, **options)


def _quaternion(rotation: Array) -> Array:
    return Rotation.from_matrix(rotation).as_quat(scalar_first=True)
