"""Whether a policy was trained for this arm, this table and this profile's limits."""

import math
from collections.abc import Iterator

import numpy as np

from curriculum.errors import InputError
from curriculum.space import Array
from robot_bridge.findings import Finding
from robot_bridge.wiring import Wiring
from sim.kinematics import Chain

TABLE_TOLERANCE = 0.002
"""Metres by which a profile's table may differ from the policy's."""
SHAPE_TOLERANCE = 0.005
"""Metres by which the arm's own description may put the tip elsewhere."""
RETRAIN = "train again with --profile"


def against_profile(wiring: Wiring) -> Iterator[Finding]:
    """All that can be told without the arm."""
    profile, arm, height = wiring.profile, wiring.rig.arm, wiring.rig.scene.table.height
    if absent := [name for name in wiring.names if name not in (wiring.order or wiring.names)]:
        detail = f"The policy is for {arm.name}, and the profile's joints lack {', '.join(absent)}."
        yield Finding("arm", detail, "Train for this arm, or set joint_prefix or joint_names in the profile.")
    elif arm.guesses and not wiring.sim_namespace:
        detail = f"The description of {arm.name} left some things to guesswork, so a real arm is not driven."
        yield Finding("arm", detail, f"Set {' and '.join(arm.guesses)} in a config, and train again.")
    else:
        yield Finding("arm", f"The policy is for {arm.name}, with {len(arm.joints)} joints.")

    if abs(profile.table_height - height) > TABLE_TOLERANCE:
        detail = f"The profile's table_height is {profile.table_height:g} m, but the policy's is {height:g} m."
        yield Finding("table", detail, f"Mend the profile, or {RETRAIN}.")
    else:
        yield Finding("table", f"It is at {height:g} m, as in training.")

    excess = [
        f"The policy's {kind} limit for {name} is {trained:g}, over the profile's {most:g}."
        for kind, allowed in wiring.limits().items()
        for name, trained, most in zip(arm.joint_names, arm.limit(kind), allowed, strict=True)
        if trained > most
    ]
    if excess:
        yield Finding("limits", excess[0], f"Raise `limits` if the arm allows it, or {RETRAIN}.")
    else:
        yield Finding("limits", "The policy's velocities and accelerations are within the profile's.")


def against_description(wiring: Wiring, text: str) -> tuple[Finding, dict[str, Array]]:
    """For the URDF that the arm publishes. Also gives its fixed frames, (4, 4) in the policy's root frame."""
    # Only now, because the mesh library is slow to load.
    from sim.description.loading import read_tree
    from sim.description.settings import Robot

    arm, topic = wiring.rig.arm, wiring.topic(wiring.profile.description_topic)
    remedy = f"Train with --robot {topic}, or set description_topic in the profile if that is another robot's."

    def differs(how: str) -> tuple[Finding, dict[str, Array]]:
        return Finding("description", f"The arm on {topic} is not the policy's: {how}.", remedy), {}

    try:
        tree = read_tree(Robot(robot=topic), text)
    except InputError as error:
        return Finding("description", f"{topic} cannot be read: {error}", "Mend what publishes it."), {}

    def link(name: str) -> str | None:
        return next((each for each in (wiring.profile.joint_prefix + name, name) if each in tree.links), None)

    names = [
        theirs if theirs in tree.joints else ours for theirs, ours in zip(wiring.names, arm.joint_names, strict=True)
    ]
    if absent := [name for name in names if name not in tree.joints]:
        return differs(f"it has no joint {absent[0]}")
    for name, ours in zip(names, arm.joints, strict=True):
        theirs = tree.joints[name]
        lower, upper = -math.inf if ours.lower is None else ours.lower, math.inf if ours.upper is None else ours.upper
        if lower < theirs.lower - 0.01 or upper > theirs.upper + 0.01:
            return differs(
                f"{name} turns from {theirs.lower:.3f} to {theirs.upper:.3f}, not {lower:.3f} to {upper:.3f}"
            )
        if ours.velocity > 1.01 * (theirs.velocity or math.inf):
            return differs(f"the velocity limit of {name} is {theirs.velocity:g}, not {ours.velocity:g}")

    # A driver's description may lack the user's tool, or stand the arm on a `world` of its own.
    anchor = next((name for name in (arm.root, *arm.frames) if link(name)), None)
    end, last = (link(arm.tip), -1) if link(arm.tip) else (link(arm.links[-1].name), -2)
    if anchor is None or end is None:
        return differs(f"it has no link {arm.root if anchor is None else arm.links[-1].name}")
    samples, still, held = arm.sample(20), tree.poses({}), link(anchor) or ""
    into_root = wiring.frames[anchor] @ np.linalg.inv(still[held])
    ends = [(into_root @ tree.poses(dict(zip(names, q, strict=True)))[end])[:3, 3] for q in samples]
    gap = np.linalg.norm(Chain(arm).frames(samples)[:, last, :, 3] - ends, axis=1).max()
    if gap > SHAPE_TOLERANCE:
        return differs(f"it puts {end} up to {gap * 1000:.0f} mm from where the policy has it")
    frames = {name: into_root @ still[name] for name in tree.subtree(tree.root, rigid=True)}
    return Finding("description", f"{topic} puts {end} within {gap * 1000:.1f} mm of where the policy has it."), frames
