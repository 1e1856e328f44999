"""Recorded trials as a video."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np

from curriculum.space import Array
from sealegs.drawing import solids
from sealegs.drawing.raster import Camera
from sealegs.run_folder import write_whole
from sim.rig import CONTROL_PERIOD
from sim.vision.looks import without_fingers
from sim.world import World

SIZE, TRIALS = (720, 540), 2
PAUSE = 15
"""Frames for which an episode's end stays in view."""


def save_video(world: World, recorded: Sequence[dict[str, Any]], path: Path) -> None:
    # OpenCV writes only to a file, and takes its name for a pattern.
    with TemporaryDirectory() as folder:
        scratch = Path(folder, "video.mp4")
        writer = cv2.VideoWriter(str(scratch), cv2.VideoWriter.fourcc(*"mp4v"), 1 / CONTROL_PERIOD, SIZE)
        if not writer.isOpened():
            raise OSError("This build of OpenCV cannot write MPEG-4 video")
        for frame in _frames(world, recorded[:TRIALS]):
            writer.write(frame)
        writer.release()
        write_whole(path, scratch.read_bytes())


def _frames(world: World, trials: Sequence[dict[str, Any]]) -> Iterator[Array]:
    task, rig = world.set_up()
    episodes = [episode for trial in trials for episode in trial["episodes"]]
    arm = solids.LeanArm(without_fingers(rig) if rig.gripper else rig.arm)
    parts = [part.reshape(-1, 3) for episode in episodes for q in episode["q"][::10] for part, _ in arm.at(np.array(q))]
    points = np.vstack([*parts, *(episode["goal"] for episode in episodes), task.ground()])
    stage, below = solids.surroundings(rig.scene, points), points * (1, 1, 0) + (0, 0, rig.scene.table.height)
    camera = Camera(np.vstack([points, below]), rig.layout.heading - 0.7, SIZE)
    ring = task.tolerance * np.array([(np.cos(angle), np.sin(angle), 0) for angle in np.linspace(0, 2 * np.pi, 48)])
    fine = 0.004 * rig.layout.scale
    for number, trial in enumerate(trials, 1):
        hidden = [f"{name} {value:.3g}" for name, value in trial["hidden"].items()]
        for index, episode in enumerate(trial["episodes"], 1):
            goals, title = np.array(episode["goal"]), f"Trial {number}, episode {index}"
            for step, q in enumerate(np.array(episode["q"])):
                last = step == len(goals) - 1
                verdict = f": {'hit' if episode['success'] else 'miss'}, {100 * episode['error']:.1f} cm" * last
                image = camera.render(
                    [
                        *stage,
                        *arm.at(q),
                        *solids.tool(rig, q, episode["opening"][step]),
                        *solids.thing(rig, np.array(episode["object"][step]), trial["hidden"].get("object.size")),
                        solids.dots(np.vstack([np.unique(goals, axis=0), goals[step] + ring]), fine, solids.GOAL),
                    ],
                    [title + verdict, *hidden],
                )
                yield from [image] * (PAUSE if last else 1)
