"""Recorded shots as geometry that the report's player can draw."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from sealegs.scores import Measurement
from sim.rig import CONTROL_PERIOD, Rig
from sim.tasks.slide import FOUL_LINE, TOLERANCE
from sim.world import World


def animation_data(world: World, results: Sequence[Measurement]) -> dict[str, Any] | None:
    """The newest result that recorded its trials. Metres, root frame."""
    result = next((result for result in reversed(results) if result.recorded), None)
    if result is None:
        return None
    _, rig = world.set_up()
    return {
        "where": result.scores.where,
        "period": CONTROL_PERIOD,
        "table": world.scene.table.height,
        "puck": world.scene.object.model_dump(),
        "tolerance": TOLERANCE,
        "line": FOUL_LINE,
        "trials": [
            {"hidden": trial["hidden"], "shots": [_shot(rig, episode) for episode in trial["episodes"]]}
            for trial in result.recorded
        ],
    }


def _shot(rig: Rig, episode: dict[str, Any]) -> dict[str, Any]:
    frames = rig.chain.frames(np.array(episode["q"]))
    corners = np.array([(*signs, 1) for signs in product((-1, 1), repeat=3)]) * (*np.divide(rig.scene.tool.size, 2), 1)
    return {
        "arm": frames[..., 3].round(3).tolist(),
        "tool": (corners @ frames[:, -1].swapaxes(1, 2)).round(3).tolist(),
        "puck": [pose[:2] for pose in episode["object"]],
        "goal": episode["goal"][0],
        "success": episode["success"],
        "error": episode["error"],
    }
