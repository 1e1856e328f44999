"""What an arm looks like: meshes on its links."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import trimesh

from curriculum.errors import InputError
from curriculum.space import Array
from sim.arm import Arm, Box, transform
from sim.description.loading import Described
from sim.description.meshes import merge, moved, primitive
from sim.description.tree import Mesh, TreeLink
from sim.kinematics import Chain
from sim.rig import Rig

FIELDS = ("link", "vertices", "faces", "poses")


@dataclass(frozen=True)
class Part:
    link: int
    """Which of the arm's links carries it; -1 for the root."""
    vertices: Array
    faces: Array
    poses: Array
    """(2, 4, 4) in that link's frame, with the gripper closed and open."""

    @classmethod
    def fixed(cls, link: int, mesh: Mesh, pose: Array) -> "Part":
        return cls(link, *mesh, np.array([pose, pose]))

    def hull(self) -> "Part":
        """A convex stand-in of some fifty triangles."""
        directions = trimesh.creation.icosphere(1).vertices / (np.ptp(self.vertices, axis=0) + 1e-6)
        extremes = self.vertices[np.unique((self.vertices @ directions.T).argmax(0))]
        hull = trimesh.convex.convex_hull(extremes, "QJ")
        return replace(self, vertices=np.asarray(hull.vertices), faces=np.asarray(hull.faces))


def link_mesh(link: TreeLink, notes: list[str]) -> Mesh | None:
    """A link whose visual mesh is lost is drawn by its collision shape."""
    for shapes in filter(None, (link.visuals, link.collisions)):
        try:
            return merge(shapes)
        except InputError as error:
            notes += [f"Link {link.name} is not drawn as described: {error}"] * (not any(s.missing for s in shapes))
    return None


def described_parts(described: Described) -> list[Part]:
    arm, tree = described.arm, described.tree
    q, fingers = arm.sample(1)[0], arm.gripper.joints if arm.gripper else {}
    joints, frames = dict(zip(arm.joint_names, q, strict=True)), _carriers(Chain(arm), q[None])[0]
    poses = [tree.poses(joints | {name: ends[end] for name, ends in fingers.items()}) for end in range(2)]
    moving, parts = [joint.child for joint in tree.path(arm.tip) if joint.moves], []
    for name, link in tree.links.items():
        if (mesh := link_mesh(link, [])) is not None and len(mesh[0]) > 3:
            carrier = sum(joint.child in moving for joint in tree.path(name)) - 1
            inverse = np.linalg.inv(frames[carrier])
            parts.append(Part(carrier, *mesh, np.array([inverse @ each[name] for each in poses])))
    return parts


def lean_parts(rig: Rig) -> list[Part]:
    """From the boxes that the limiter keeps clear, where no meshes are at hand."""
    arm = without_fingers(rig) if rig.gripper else rig.arm
    carried = [(-1, arm.base), *((k, link.boxes) for k, link in enumerate(arm.links))]
    parts = [Part.fixed(k, primitive("box", np.array(box.size)), box.matrix()) for k, boxes in carried for box in boxes]
    if gripper := rig.gripper:
        mount, sides = _square(rig.chain.origins[-1]), ((-1, 1), (-1, -1)) if gripper.one_sided else ((0, 1), (0, -1))
        for side in sides:
            ends = [transform((0, (way * gripper.opening + side[1] * gripper.pad[1]) / 2, 0)) for way in side]
            parts.append(Part(len(arm.links) - 1, *primitive("box", np.array(gripper.pad)), mount @ np.array(ends)))
    return parts


def tool_parts(rig: Rig) -> list[Part]:
    """The scene's tool, and a stem from the arm's tip. A gripper's pads are the arm's own."""
    if rig.gripper:
        return []
    tool, mount, last = rig.scene.tool, _square(rig.chain.origins[-1]), len(rig.arm.links) - 1
    length = float(np.linalg.norm(tool.offset))
    stem = primitive("cylinder", np.array([0.8 * min(tool.extent)] * 2 + [length + 1e-3]))
    return [
        Part.fixed(last, primitive(tool.shape, np.array(tool.extent)), mount),
        Part.fixed(last, stem, mount @ transform((0, 0, -length / 2))),
    ]


def without_fingers(rig: Rig) -> Arm:
    """The boxes around everywhere that the fingers can be would hide what they hold."""
    last, tool = rig.arm.links[-1], np.linalg.inv(_square(rig.chain.origins[-1]))

    def clear(box: Box) -> bool:
        return bool(moved(primitive("box", np.array(box.size))[0], tool @ box.matrix())[:, 2].max() < 0)

    kept = last.model_copy(update={"boxes": tuple(filter(clear, last.boxes))})
    return rig.arm.model_copy(update={"links": (*rig.arm.links[:-1], kept)})


def placed(rig: Rig, parts: Sequence[Part], q: Array, opening: Array) -> Array:
    """(N, P, 4, 4) in the root frame, at joints (N, J) and with the pads (N,) metres apart."""
    closed, wide = np.reshape([part.poses for part in parts], (-1, 2, 4, 4)).swapaxes(0, 1)
    share = opening / rig.arm.gripper.opening if rig.arm.gripper else 0 * opening
    own = closed + share[:, None, None, None] * (wide - closed)
    return _carriers(rig.chain, q)[:, [part.link for part in parts]] @ own


def as_arrays(parts: Sequence[Part]) -> dict[str, Array]:
    return {f"{n}/{name}": np.array(getattr(part, name), order="C") for n, part in enumerate(parts) for name in FIELDS}


def from_arrays(arrays: dict[str, Array]) -> list[Part]:
    rows = ([arrays[f"{n}/{name}"] for name in FIELDS] for n in range(len(arrays) // len(FIELDS)))
    return [Part(int(link), *rest) for link, *rest in rows]


def _carriers(chain: Chain, q: Array) -> Array:
    """(N, K + 1, 4, 4): each link, and last the root."""
    frames = _square(chain.frames(np.ascontiguousarray(q)))
    frames[:, -1] = np.eye(4)
    return frames


def _square(poses: Array) -> Array:
    """(..., 3, 4) -> (..., 4, 4)."""
    return np.concatenate([poses, np.broadcast_to((0, 0, 0, 1.0), (*poses.shape[:-2], 1, 4))], -2)
