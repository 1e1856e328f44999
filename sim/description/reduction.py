"""Reduce a tree to an `Arm`: the chain from the root to one tip, with all else carried rigidly."""

import numpy as np
from scipy.spatial.transform import Rotation

from curriculum.errors import InputError, choose
from curriculum.settings import parse
from curriculum.space import Array
from sim.arm import Arm, Box, Gripper, Link, Pose, transform
from sim.description import inertia, limits
from sim.description.boxes import enclose, rod
from sim.description.gripper import measure_hand
from sim.description.links import inertias, surfaces
from sim.description.meshes import moved
from sim.description.overlaps import with_overlaps
from sim.description.settings import ALL, ArmSettings
from sim.description.tip import AXES, approach, branches, find_tip
from sim.description.tree import Tree, TreeJoint

MAX_JOINTS = 20
BOXES, HAND_BOXES = 3, 5
"""The most for one link."""
STOUTNESS = 0.07
"""The thickness of a link whose shape is not known, over the arm's length."""


def reduce_tree(tree: Tree, given_tip: str | None, settings: ArmSettings) -> Arm:
    """Adds to the tree's notes."""
    for name in settings.links:
        choose("link under arm.links", name, tree.links)
    for name, given in settings.joints.items():
        if name != ALL:
            choose("joint under arm.joints", name, tree.joints, ALL)
        if given.locked is not None:
            choose("joint to lock", name, tree.joints)
            tree.lock(name, given.locked)
    tip = find_tip(tree, given_tip)
    chain = _chain(tree, tip)
    drivers = list({driver.name: driver for driver, _, _ in map(tree.driver, chain)}.values())
    zero = {driver.name: 0.0 for driver in drivers}
    poses = tree.poses(zero)
    clouds, lost = surfaces(tree, settings.links)
    axes, gripper = _hand(tree, chain, tip, poses, clouds, settings)

    groups = _groups(tree, chain)
    frames = [np.eye(4), *(poses[joint.child] @ _z_onto(joint.axis) for joint in chain), poses[tip]]
    # Fingers are enclosed wherever they may be.
    grips = [{name: ends[end] for name, ends in gripper.joints.items()} for end in (0, 1)] if gripper else [{}]
    sweep = [tree.poses(zero | grip) for grip in grips]
    length = sum(np.linalg.norm(frames[k + 1][:3, 3] - frames[k][:3, 3]) for k in range(1, len(frames) - 1))
    parts = inertias(tree, [name for group in groups[1:] for name in group], settings.links, clouds)

    links: list[Link] = []
    base: tuple[Box, ...] = ()
    known: list[Array | None] = []
    for k, group in enumerate(groups):
        into = np.linalg.inv(frames[k])
        bar = rod(np.zeros(3), (into @ frames[k + 1])[:3, 3], STOUTNESS * max(length, 0.1))
        shaped, last = [name for name in group if name in clouds], k == len(chain)
        points = [moved(clouds[name], into @ each[name]) for name in shaped for each in (sweep if last else [poses])]
        guessed = k and (not clouds or set(lost) & set(group))
        known.append(np.concatenate(points) if points and not guessed else None)
        points += [bar] * bool(guessed)
        square = (into @ poses[tip])[:3, :3] @ axes if last else None
        most = HAND_BOXES if last else max(BOXES, len(shaped) * (k == 0))
        boxes = enclose(np.concatenate(points), min(most, 20), square) if points else ()
        if k == 0:
            base = boxes
            continue
        joint, body = chain[k - 1], inertia.combined([inertia.moved(parts[n], into @ poses[n]) for n in group])
        if body.mass < 1e-6:
            body = inertia.of_boxes(boxes or enclose(bar, 1))
            tree.notes.append(
                f"Link {joint.child} moves but has no mass, so {body.mass:.3g} kg is estimated from its size."
            )
        driver, ratio, _ = tree.driver(joint)
        origin, index = Pose.of(np.linalg.inv(frames[k - 1]) @ frames[k]), list(zero).index(driver.name)
        slides = joint.kind == "slides"
        links.append(
            Link(name=joint.child, origin=origin, joint=index, ratio=ratio, slides=slides, inertial=body, boxes=boxes)
        )
    if aside := [j.name for group in groups[:-1] for n in group for j in tree.below[n] if j.moves and j.child in group]:
        tree.notes.append(f"The joints {', '.join(aside)} do not move the tip, and are taken to stay at zero.")
    if not clouds and not lost:
        tree.notes.append("No link has a shape, so each is guessed to be a bar from its joint to the next.")

    followers = {name: [j for j in chain if j.mimic and tree.driver(j)[0].name == name] for name in zero}
    fields = {
        "name": tree.name,
        "root": tree.root,
        "tip": tip,
        "joints": [limits.stated_joint(tree, driver, followers[driver.name], settings) for driver in drivers],
        "links": links,
        "base": base,
        "frames": {name: Pose.of(poses[name]) for name in tree.subtree(tree.root, rigid=True)},
        "tip_origin": Pose.of(np.linalg.inv(frames[-2]) @ frames[-1]),
        "tool_axes": (axes.round(12) + 0.0).tolist(),
        "gripper": gripper,
        "servo": settings.servo,
        "posture": settings.posture,
        "guesses": ["arm.links.NAME.boxes"] * bool(lost or not clouds),
    }
    return with_overlaps(limits.without_placeholders(parse(Arm, fields, "arm"), tree, settings), known)


def _groups(tree: Tree, chain: list[TreeJoint]) -> list[list[str]]:
    """The links that none of the chain's joints moves, then those that each is the last to move."""
    order, carrier = {joint.name: k for k, joint in enumerate(chain, 1)}, {tree.root: 0}
    for name in list(tree.subtree(tree.root))[1:]:
        carrier[name] = order.get(tree.above[name].name, carrier[tree.above[name].parent])
    return [[name for name in carrier if carrier[name] == k] for k in range(len(chain) + 1)]


def _chain(tree: Tree, tip: str) -> list[TreeJoint]:
    chain = []
    for joint in tree.path(tip):
        driver, ratio, _ = tree.driver(joint)
        if joint.kind == "ball":
            raise InputError(
                f"Joint {joint.name} is a ball joint. Set arm.joints.{joint.name}.locked, or another --tip."
            )
        chain += [joint] * bool(joint.moves and driver.moves and ratio)
    if not 1 <= len(chain) <= MAX_JOINTS:
        raise InputError(
            f"{len(chain)} joints move {tip}. Choose a tip with 1 to {MAX_JOINTS} joints before it, by --tip."
        )
    return chain


def _hand(
    tree: Tree,
    chain: list[TreeJoint],
    tip: str,
    poses: dict[str, Array],
    clouds: dict[str, Array],
    settings: ArmSettings,
) -> tuple[Array, Gripper | None]:
    """The tool's axes (3, 3) in the tip's frame, and the gripper."""
    last = chain[-1].child
    shapes = [moved(clouds[name], poses[name]) for name in tree.subtree(last) if name in clouds]
    bulk = np.concatenate(shapes).mean(0) if shapes else None
    outward = AXES.get(settings.approach or "", approach(poses[tip], [(j, poses[j.child]) for j in chain], bulk))
    hand = None if settings.gripper is False else measure_hand(tree, last, tip, outward, clouds)
    across = AXES["z" if outward[1] else "y"]
    if hand:
        # A gripper that closes either way keeps the tip's own y axis.
        flip = not hand.gripper["one_sided"] and hand.closing @ across < -0.5
        across = (-hand.closing if flip else hand.closing).round(2)
        across = across / np.linalg.norm(across)
    elif settings.gripper == {} and (fingers := branches(tree, last)):
        names = ", ".join(joint.name for joint in fingers)
        tree.notes.append(
            f"The joints {names} are not understood as a gripper, and stay still. Describe arm.gripper to use one."
        )
    fields = (hand.gripper if hand else {}) | (settings.gripper or {})
    gripper = parse(Gripper, fields, "arm.gripper") if fields else None
    for name in gripper.joints if gripper else ():
        choose("joint under arm.gripper.joints", name, tree.joints)
    return np.column_stack([np.cross(across, outward), across, outward]), gripper


def _z_onto(axis: Array) -> Array:
    return transform(rotation=Rotation.align_vectors([axis], [[0, 0, 1]])[0].as_matrix())
