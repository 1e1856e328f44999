"""The arm and its scene as coloured triangles."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from curriculum.space import Array
from sealegs.drawing.raster import Colour, Solid
from sim.arm import Arm, Box, Vector, transform
from sim.description.meshes import moved, primitive
from sim.engines.base import pad_places
from sim.kinematics import Chain
from sim.rig import Rig
from sim.scene import Surroundings

LINKS = (225, 229, 235), (170, 180, 194)
TABLE, KEEP_OUT, TOOL, OBJECT, GOAL = (238, 228, 206), (226, 110, 110), (30, 120, 235), (255, 150, 70), (60, 190, 100)


@cache
def _unit(kind: str) -> Array:
    vertices, faces = primitive(kind, np.ones(3))
    return vertices[faces]


def shape(kind: str, size: Array | Vector, pose: Array, colour: Colour) -> Solid:
    return moved(_unit(kind) * size, pose), colour


def dots(points: Array, size: float, colour: Colour) -> Solid:
    """One at each of points (M, 3)."""
    return (_unit("box") * size + points[:, None, None]).reshape(-1, 3, 3), colour


def boxes(parts: Sequence[Box], colour: Colour) -> list[Solid]:
    """As one solid, or none."""
    triangles = [shape("box", box.size, box.matrix(), colour)[0] for box in parts]
    return [(np.concatenate(triangles), colour)] if triangles else []


class LeanArm:
    """The boxes that the limiter keeps clear."""

    def __init__(self, arm: Arm) -> None:
        self._chain, self._base = Chain(arm), boxes(arm.base, LINKS[1])
        self._links = [boxes(link.boxes, LINKS[k % 2]) for k, link in enumerate(arm.links)]

    def at(self, q: Array) -> list[Solid]:
        placed = zip(self._links, self._chain.frames(q[None])[0], strict=False)
        return self._base + [(moved(part, frame), colour) for parts, frame in placed for part, colour in parts]


def surroundings(scene: Surroundings, points: Array) -> list[Solid]:
    """A table without edges is drawn as far as points (M, 3) go."""
    low, high = points[:, :2].min(0), points[:, :2].max(0)
    centre, size = scene.table.centre or (low + high) / 2, scene.table.size or high - low + 0.25 * (high - low).max()
    table = Box(centre=(*centre, scene.table.height - 0.005), size=(*size, 0.01))
    return boxes([table], TABLE) + boxes(scene.keep_out, KEEP_OUT)


def tool(rig: Rig, q: Array, opening: float) -> list[Solid]:
    """The tool at q (J,), and its stem; or the gripper's pads."""
    frames = rig.chain.frames(q[None])[0]
    if gripper := rig.gripper:
        moving = (1, 0) if gripper.one_sided else (0.5, 0.5)
        places = [
            centre + way * share * (gripper.opening - opening)
            for (centre, way), share in zip(pad_places(rig), moving, strict=True)
        ]
        pads = [frames[-1] @ transform(place) for place in places]
        # Each on a finger from the wrist.
        fingers = np.vstack([np.linspace(pad[:, 3], frames[-2, :, 3], 40) for pad in pads])
        return [*(shape("box", gripper.pad, pad, TOOL) for pad in pads), dots(fingers, gripper.pad[1] / 2, LINKS[1])]
    tip = moved(np.array(rig.arm.tip_origin.position), frames[-2])
    size = np.maximum(rig.scene.tool.extent, 0.01 * rig.layout.scale)
    return [
        shape(rig.scene.tool.shape, size, frames[-1], TOOL),
        dots(np.linspace(tip, frames[-1, :, 3], 20), size.min() * 0.8, TOOL),
    ]


def thing(rig: Rig, pose: Array, size: float | None = None) -> list[Solid]:
    """The object at pose (7,), with a hidden `size` where it has one."""
    if (own := rig.scene.object) is None:
        return []
    frame = transform(pose[:3], Rotation.from_quat(pose[3:]).as_matrix())
    return [shape("cylinder" if own.round else "box", np.full(3, size) if size else own.extent, frame, OBJECT)]
