"""The joints' limits: as stated, as overridden, or assumed where the description has none worth believing."""

import math
from collections.abc import Sequence

import numpy as np

from curriculum.errors import InputError
from sim.arm import Arm, Joint
from sim.description.settings import ArmSettings
from sim.description.tree import Tree, TreeJoint
from sim.kinematics import Chain

ASSUMED = {"turns": {"velocity": 3.0, "acceleration": 7.5}, "slides": {"velocity": 0.5, "acceleration": 2.0}}
"""rad/s and rad/s^2, or m/s and m/s^2. 7.5 rad/s^2 is what the Panda's gentlest joint allows."""
ROUND_VELOCITIES = (1, 10)
"""The same on every joint, these are exporters' defaults, as is anything greater than the last."""
RESERVE = 3.0
"""An assumed effort limit, over the most that gravity asks of the joint."""
ABSURD = 8.0
"""No motor is this many times stronger than the strongest that would be assumed."""


def stated_joint(tree: Tree, joint: TreeJoint, followers: Sequence[TreeJoint], settings: ArmSettings) -> Joint:
    """With the limits of the chain's joints that mimic it folded in."""
    lower, upper, velocity = joint.lower, joint.upper, joint.velocity
    for follower in followers:
        _, ratio, offset = tree.driver(follower)
        if follower.lower < follower.upper:
            low, high = sorted((end - offset) / ratio for end in (follower.lower, follower.upper))
            # Files often copy the driver's limits to its follower, whatever the sign.
            if max(lower, low) < min(upper, high):
                lower, upper = max(lower, low), min(upper, high)
        if follower.velocity:
            velocity = min(velocity or math.inf, follower.velocity / abs(ratio))
    stated = {"lower": lower, "upper": upper, "velocity": velocity, "effort": joint.effort}
    fields = (
        ASSUMED[joint.kind] | {"effort": 1.0} | {k: v for k, v in stated.items() if v is not None and math.isfinite(v)}
    )
    fields |= settings.joint(joint.name)
    span = fields.get("upper", math.inf) - fields.get("lower", -math.inf)
    if not span > 0 or (joint.kind == "slides" and span == math.inf):
        raise InputError(
            f"Joint {joint.name} has no usable range of motion. "
            f"Set arm.joints.{joint.name}.lower and .upper in the config, or .locked."
        )
    return Joint.model_validate(fields | {"name": joint.name})


def without_placeholders(arm: Arm, tree: Tree, settings: ArmSettings) -> Arm:
    """Point out the limits that cannot be meant, and assume efforts that can at least carry the arm."""
    stated, guesses = [tree.joints[name] for name in arm.joint_names], list(arm.guesses)

    def doubt(limit: str, suspects: list[bool], why: str) -> list[bool]:
        suspects = [s and limit not in settings.joint(j.name) for s, j in zip(suspects, stated, strict=True)]
        if names := [joint.name for joint, suspect in zip(stated, suspects, strict=True) if suspect]:
            which = "every joint" if all(suspects) else ", ".join(names)
            tree.notes.append(f"The {limit} limit of {which} {why}. Set arm.joints.NAME.{limit} in the config.")
            # An effort limit shapes the simulation, but no command to a real arm depends on it.
            if limit != "effort":
                guesses.append(f"arm.joints.NAME.{limit}")
        return suspects

    def shared(values: list[float | None]) -> float:
        return (values[0] or 0) if len(values) > 2 and len(set(values)) == 1 else 0

    velocity, effort = shared([joint.velocity for joint in stated]), shared([joint.effort for joint in stated])
    invented = velocity in ROUND_VELOCITIES or velocity > ROUND_VELOCITIES[-1]
    doubt("velocity", [invented] * len(stated), f"is {velocity:g}, which looks like a placeholder")
    why = "is not stated, so {turns[velocity]:g} rad/s or {slides[velocity]:g} m/s is assumed".format(**ASSUMED)
    doubt("velocity", [joint.velocity is None for joint in stated], why)

    chain, poses = Chain(arm), arm.sample(300)
    load = np.abs(chain.gravity_torque(poses @ arm.coupling.T) @ arm.coupling)
    # A joint with an upright axis carries no weight, but must swing all that comes after it.
    needed = load.max(0) + np.diag(chain.mass_matrix(poses[0])) * arm.limit("acceleration")
    needed = RESERVE * np.maximum(np.maximum.accumulate(needed[::-1])[::-1], needed.max() / 10)
    # Friction is a share of the effort limit, so an absurd one would lock the simulated joint.
    unlikely = [
        not least < (j.effort or 0) < ABSURD * needed.max() for j, least in zip(stated, np.median(load, 0), strict=True)
    ]
    unlikely = doubt("effort", unlikely, "is missing or a placeholder, so one is assumed from the arm's weight")
    if effort and invented:
        doubt("effort", [not each for each in unlikely], f"is {effort:g}, which looks like a placeholder")
    joints = [
        joint.model_copy(update={"effort": float(f"{assumed:.2g}")}) if replace else joint
        for joint, assumed, replace in zip(arm.joints, needed, unlikely, strict=True)
    ]
    return arm.model_copy(update={"joints": tuple(joints), "guesses": tuple(dict.fromkeys(guesses))})
