"""Tell the arm from its gripper, and find the tip and the way that it points."""

import re

import numpy as np

from curriculum.errors import InputError, choose
from curriculum.space import Array
from sim.description.tree import Tree, TreeJoint

FINGER = re.compile(r"finger|jaw|claw|knuckle|thumb", re.IGNORECASE)
TIP_NAMES = (
    "tcp",
    "grasp|pinch",
    "gripper_?frame",
    "tool",
    r"(^|_)eef?($|_)|end_?effector",
    r"(^|_)tip",
    "flange|attach",
)
"""What makers call the frame that work is done with, best first."""
AXES = {
    f"{sign}{name}": int(f"{sign}1") * axis
    for name, axis in zip("zxy", np.eye(3)[[2, 0, 1]], strict=True)
    for sign in ("", "-")
}


def find_tip(tree: Tree, given: str | None) -> str:
    if given is not None:
        choose("tip link", given, tree.links)
        return given
    # The most commanded joints on any way down from each link.
    depth: dict[str, int] = {}
    for link in reversed(list(tree.subtree(tree.root))):
        depth[link] = max((depth[j.child] + (j.moves and not j.mimic) for j in tree.below[link]), default=0)
    tips = _tips(tree, depth, tree.root, 0)
    if len(tips) > 1:
        raise InputError(f"It has more than one arm. Choose one with --tip: {', '.join(tips[:20])}.")
    return tips[0]


def _tips(tree: Tree, depth: dict[str, int], link: str, joints: int) -> list[str]:
    """The tip of each arm that goes on from `link`, which has so many joints before it."""
    while True:
        onward = branches(tree, link)
        reach = {j.name: depth[j.child] + 1 for j in onward if not _finger(j)}
        deepest = max(reach.values(), default=0)
        if not reach or (joints >= 3 and len(onward) > 1 and (deepest <= 2 or len(reach) < len(onward))):
            return [_frame(tree, link)]
        # Wheels, a head or a parallel linkage's bars are shorter than any arm.
        arms = [j for j in onward if reach.get(j.name, 0) >= min(deepest, 3)]
        if len(arms) > 1:
            return [tip for joint in arms for tip in _tips(tree, depth, joint.child, joints + 1)]
        link, joints = arms[0].child, joints + 1


def branches(tree: Tree, link: str) -> list[TreeJoint]:
    """The moving joints on a link and on those fixed to it."""
    return [joint for part in tree.subtree(link, rigid=True) for joint in tree.below[part] if joint.moves]


def _finger(joint: TreeJoint) -> bool:
    return bool(FINGER.search(f"{joint.name} {joint.child}") or "grip" in joint.name.lower())


def _frame(tree: Tree, last: str) -> str:
    """Among the links that are fixed to the arm's last."""
    links = list(tree.subtree(last, rigid=True))
    for pattern in TIP_NAMES:
        if named := [link for link in links if re.search(pattern, link, re.IGNORECASE)]:
            return max(named, key=lambda link: len(tree.path(link)))
    fingers, leaves = branches(tree, last), [link for link in links if not tree.below[link]]
    return fingers[0].parent if fingers else leaves[0] if len(leaves) == 1 else last


def approach(tip: Array, joints: list[tuple[TreeJoint, Array]], bulk: Array | None) -> Array:
    """(3,): the tip's own axis that points most nearly out of the arm.

    Takes the tip's pose (4, 4), the chain's joints with their poses, and the middle of the last link's shapes.
    """
    last, pose = joints[-1]
    axis = pose[:3, :3] @ last.axis
    end = tip[:3, 3] if bulk is None or np.linalg.norm(tip[:3, 3] - pose[:3, 3]) > 1e-3 else bulk
    offset = end - pose[:3, 3]
    if last.kind == "turns" and np.linalg.norm(np.cross(offset, axis)) > abs(offset @ axis) + 0.01:
        # The last joint swings the tip, where on most arms it spins it.
        outward = offset - (offset @ axis) * axis
    else:
        along = [(tip[:3, 3] - before[:3, 3]) @ axis for _, before in reversed(joints)]
        outward = axis * next((value for value in along if abs(value) > 1e-3), 0)
    return max(AXES.values(), key=lambda own: (tip[:3, :3] @ own) @ outward)
