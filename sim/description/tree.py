"""A description as its file has it, whatever the format: links, joints and shapes. Metres and radians."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from curriculum.errors import InputError
from curriculum.space import Array
from sim.arm import Inertial, transform

MAX_LINKS = 2000
Mesh = tuple[Array, Array]
"""Vertices (V, 3) and triangles (F, 3)."""


@dataclass(frozen=True)
class Shape:
    pose: Array
    """(4, 4) in its link's frame."""
    load: Callable[[], Mesh]
    """Raises `InputError` where the mesh is missing or unreadable."""
    missing: str = ""
    """Why it cannot be loaded, where that is known without trying."""

    @staticmethod
    def absent(reason: str) -> "partial[Mesh]":
        def fail() -> Mesh:
            raise InputError(reason)

        return partial(fail)


@dataclass
class TreeLink:
    name: str
    inertial: Inertial | None = None
    collisions: list[Shape] = field(default_factory=list)
    visuals: list[Shape] = field(default_factory=list)


@dataclass
class TreeJoint:
    name: str
    kind: Literal["fixed", "turns", "slides", "ball"]
    parent: str
    child: str
    origin: Array
    """(4, 4): the child's frame in the parent's, with the joint at zero."""
    axis: Array = field(default_factory=lambda: np.array([0.0, 0, 1]))
    lower: float = -math.inf
    upper: float = math.inf
    velocity: float | None = None
    effort: float | None = None
    mimic: tuple[str, float, float] | None = None
    """The driver, a multiplier and an offset."""

    @property
    def moves(self) -> bool:
        return self.kind != "fixed"

    def pose(self, value: float) -> Array:
        """(4, 4): the child's frame in the parent's."""
        if self.kind == "turns":
            return self.origin @ transform(rotation=Rotation.from_rotvec(self.axis * value).as_matrix())
        return self.origin @ transform(self.axis * value) if self.kind == "slides" else self.origin


class Tree:
    def __init__(self, name: str, links: Sequence[TreeLink], joints: Sequence[TreeJoint], notes: list[str]) -> None:
        self.name, self.notes = name, notes
        if not links or len(links) > MAX_LINKS:
            raise InputError(f"It has {len(links)} links. Give a whole robot, of no more than {MAX_LINKS} links.")
        self.links, self.joints = {link.name: link for link in links}, {joint.name: joint for joint in joints}
        for kind, names in (("links", [link.name for link in links]), ("joints", [joint.name for joint in joints])):
            if len(set(names)) < len(names):
                raise InputError(f"Two {kind} are named {max(names, key=names.count)!r}. Rename one.")
        self.above: dict[str, TreeJoint] = {}
        self.below: dict[str, list[TreeJoint]] = {link: [] for link in self.links}
        for joint in joints:
            for link in (joint.parent, joint.child):
                if link not in self.links:
                    raise InputError(f"Joint {joint.name} names the link {link!r}, which is missing. Add the link.")
            if joint.child in self.above:
                raise InputError(
                    f"The joints {self.above[joint.child].name} and {joint.name} both lead to {joint.child}, "
                    "which makes a cycle. Remove one."
                )
            self.above[joint.child] = joint
            self.below[joint.parent].append(joint)
        roots = [link for link in self.links if link not in self.above]
        if looped := self.links.keys() - {link for root in roots for link in self.subtree(root)}:
            names = sorted(self.above[link].name for link in looped)
            raise InputError(f"There is a cycle among the joints {', '.join(names[:10])}. Remove one of them.")
        if len(roots) > 1:
            raise InputError(f"No joint connects the links {', '.join(roots[:10])}. Join them, or remove all but one.")
        self.root = roots[0]
        for joint in joints:
            self.driver(joint)

    def subtree(self, link: str, rigid: bool = False) -> Iterator[str]:
        """A link and those that it carries, parents first. With `rigid`, only those fixed to it."""
        waiting = [link]
        while waiting:
            yield (link := waiting.pop())
            waiting += [joint.child for joint in reversed(self.below[link]) if not (rigid and joint.moves)]

    def path(self, link: str) -> list[TreeJoint]:
        """The joints from the root to a link."""
        joints: list[TreeJoint] = []
        while link in self.above:
            joints.append(self.above[link])
            link = joints[-1].parent
        return joints[::-1]

    def driver(self, joint: TreeJoint) -> tuple[TreeJoint, float, float]:
        """The joint that is commanded in order to move this one, with the multiplier and offset from it."""
        name, ratio, offset = joint.name, 1.0, 0.0
        for _ in self.joints:
            if joint.mimic is None:
                return joint, ratio, offset
            driver, multiplier, shift = joint.mimic
            if driver not in self.joints:
                raise InputError(f"Joint {joint.name} mimics {driver!r}, which is missing. Name a joint of the file.")
            joint, ratio, offset = self.joints[driver], ratio * multiplier, offset + ratio * shift
        raise InputError(f"The mimic tags from joint {name} lead round in a cycle. Remove one.")

    def poses(self, values: Mapping[str, float]) -> dict[str, Array]:
        """Every link's (4, 4) in the root frame. A joint without a value is as near zero as its limits allow."""
        poses = {self.root: np.eye(4)}
        for link in list(self.subtree(self.root))[1:]:
            joint = self.above[link]
            driver, ratio, offset = self.driver(joint)
            value = values.get(driver.name, min(max(0.0, driver.lower), driver.upper))
            poses[link] = poses[joint.parent] @ joint.pose(ratio * value + offset)
        return poses

    def lock(self, name: str, value: float) -> None:
        """Fix a joint at a value, and with it those that mimic it."""
        for joint, (driver, ratio, offset) in [(joint, self.driver(joint)) for joint in self.joints.values()]:
            if name in (joint.name, driver.name):
                joint.origin = joint.pose(value if joint.name == name else ratio * value + offset)
                joint.kind, joint.mimic = "fixed", None
