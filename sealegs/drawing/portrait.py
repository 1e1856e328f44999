"""The picture of `sealegs robot`: the arm as its file draws it, beside the arm as the limiter sees it."""

from pathlib import Path

import cv2
import numpy as np

from curriculum.space import Array
from sealegs.drawing import solids
from sealegs.drawing.raster import Camera, Solid
from sealegs.run_folder import write_whole
from sim.description.loading import Described
from sim.description.meshes import moved
from sim.kinematics import Chain
from sim.scene import Surroundings
from sim.vision.looks import link_mesh
from sim.world import World

SIZE = (720, 640)


def save_portrait(described: Described, scene: Surroundings, world: World | None, q: Array, path: Path) -> list[str]:
    """At q (J,), with the task's tool, object and extremes where there is a `world`. Returns what was left out."""
    arm, extras, heading = described.arm, [], 0.0
    if world:
        task, rig = world.set_up()
        x, y, _ = task.object_region().mean(0)
        z = scene.table.height + (rig.scene.object.extent[2] / 2 if rig.scene.object else 0)
        extras = solids.tool(rig, q, rig.gripper.opening if rig.gripper else 0)
        extras += solids.thing(rig, np.array([x, y, z, 0, 0, 0, 1]))
        extras.append(solids.dots(task.reach()[:, :, 3], 0.008 * rig.layout.scale, solids.GOAL))
        heading = rig.layout.heading
    lean, (drawn, notes) = solids.LeanArm(arm).at(q), _as_drawn(described, q)
    points = np.vstack([Chain(arm).frames(q[None])[0, :, :, 3], *(part.reshape(-1, 3) for part, _ in lean + extras)])
    stage = solids.surroundings(scene, points)
    camera = Camera(np.vstack([points, *(part.reshape(-1, 3) for part, _ in stage)]), heading - 0.9, SIZE)
    views = (drawn, "As described"), (lean, "As kept clear")
    image = np.hstack([camera.render(stage + extras + parts, [title]) for parts, title in views])
    write_whole(path, cv2.imencode(path.suffix.lower(), image)[1].tobytes())
    return notes


def _as_drawn(described: Described, q: Array) -> tuple[list[Solid], list[str]]:
    arm, tree = described.arm, described.tree
    opened = {name: ends[1] for name, ends in arm.gripper.joints.items()} if arm.gripper else {}
    poses, notes = tree.poses(opened | dict(zip(arm.joint_names, q, strict=True))), list[str]()
    drawn: list[Solid] = []
    for name, link in tree.links.items():
        if mesh := link_mesh(link, notes):
            drawn.append((moved(mesh[0], poses[name])[mesh[1]], solids.LINKS[len(drawn) % 2]))
    return drawn, notes
