"""Recorded episodes as geometry that the report's player can draw. It never loads a task, which may be code."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from curriculum.space import Array
from sealegs.scores import Measurement
from sim.arm import from_rpy
from sim.kinematics import Chain
from sim.rig import CONTROL_PERIOD
from sim.scene import Layout
from sim.tasks.base import Task
from sim.tasks.motion import box_corners
from sim.tasks.slide import FOUL_LINE
from sim.world import World, entry

CORNERS = box_corners((-0.5,) * 3, (0.5,) * 3)


def animation_data(world: World, results: Sequence[Measurement]) -> dict[str, Any] | None:
    """The newest result that recorded its trials, moved and scaled to where a Panda would do them."""
    result = next((result for result in reversed(results) if result.recorded), None)
    scene, layout = world.scene, world.layout
    if result is None or scene is None or world.arm is None:
        return None
    chain, thing = Chain(world.arm, scene.tool), scene.object

    def shown(points: Array) -> Any:
        centred = (points - np.array([*layout.centre, scene.table.height])) @ from_rpy((0, 0, layout.heading))
        return (centred / layout.scale + (*Layout().centre, 0)).round(3).tolist()

    def shot(episode: dict[str, Any], hidden: dict[str, float]) -> dict[str, Any]:
        frames, poses = chain.frames(np.array(episode["q"])), np.array(episode["object"])
        tool = CORNERS * np.maximum(scene.tool.extent, 0.015 * layout.scale)
        data = {
            "arm": shown(frames[..., 3]),
            "tool": shown(tool @ frames[:, -1, :, :3].swapaxes(1, 2) + frames[:, -1, None, :, 3]),
            "trail": shown(poses[:, :3] if thing else frames[:, -1, :, 3]),
            "goal": shown(np.array(episode["goal"])),
        }
        if thing and not thing.round:
            box = CORNERS * hidden.get("object.size", thing.extent)
            data["box"] = shown(box @ Rotation.from_quat(poses[:, 3:]).as_matrix().swapaxes(1, 2) + poses[:, None, :3])
        return data | {"success": episode["success"], "error": episode["error"]}

    return {
        "where": result.scores.where,
        "period": CONTROL_PERIOD,
        "puck": np.divide(thing.extent[1:], (2 * layout.scale, layout.scale)).tolist()
        if thing and thing.round
        else None,
        "tolerance": (entry(world.task).arm_task or Task).tolerance / layout.scale,
        "line": FOUL_LINE if world.task == "slide" else None,
        "trials": [
            {"hidden": trial["hidden"], "shots": [shot(episode, trial["hidden"]) for episode in trial["episodes"]]}
            for trial in result.recorded
        ],
    }
