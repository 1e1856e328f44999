"""The stand-in camera and a tracker, at work on simulated arms in process."""

import math
from collections.abc import Sequence

import numpy as np

from curriculum.space import Array, Draws, Space
from sim.arm import from_rpy, transform
from sim.engines.base import Engine
from sim.rig import CONTROL_PERIOD
from sim.vision.framing import PLACES, Framing
from sim.vision.lens import Camera, Lens, facing
from sim.vision.looks import Part
from sim.vision.settings import Vision
from sim.vision.sight import upright
from sim.vision.stand_in import Set, StandIn
from sim.vision.trackers import Tracker, steadied

FRAME_PERIOD = 0.08
"""Seconds. A webcam is twice as fast, and PyBullet's renderer is not."""
WIDTHS = {"markers": 640, "rcan": 320}
FOCAL = 0.96
"""In image widths: 55 degrees across."""
MISJUDGED = 0.001, 0.001
"""Metres and radians, one standard deviation: the error of the camera's calibrated pose."""


def stand_in_lens(vision: Vision) -> Lens:
    return Lens.ideal(width := WIDTHS[vision], width * 3 // 4, FOCAL * width)


def mounted(framing: Framing, lens: Lens, rng: np.random.Generator | None = None) -> Camera:
    """In its nominal place; or anywhere that training allows for, and aimed by hand."""
    space = Space(PLACES)
    position = framing.positions((space.sample(rng, 1) if rng else space.nominal(1)).values)[0]
    askew = from_rpy(rng.normal(0, (0.02, 0.02, 0.05))) if rng else np.eye(3)
    return Camera(lens, transform(position, facing(framing.centre - position) @ askew))


class StandInWatcher:
    """Each trial has a camera, a table, a light and an object of its own."""

    def __init__(self, framing: Framing, parts: Sequence[Part], vision: Vision, tracker: Tracker, seed: int) -> None:
        self.stand_in, self._tracker = StandIn(framing, parts, vision == "markers"), tracker
        self._framing, self._lens, self._rng = framing, stand_in_lens(vision), np.random.default_rng(seed)
        self._trackers: dict[int, Tracker] = {}

    def set_draws(self, draws: Draws) -> None:
        self._trials, self._steps = [self.trial() for _ in range(len(draws))], np.zeros(len(draws), int)

    def trial(self) -> tuple[Camera, Camera, Set]:
        """The camera, the same as its calibration has it, and the scene."""
        camera, (shift, turn) = mounted(self._framing, self._lens, self._rng), self._rng.normal(0, MISJUDGED, (3, 2)).T
        error = transform(shift * self._framing.rig.layout.scale, from_rpy(turn))
        return camera, Camera(self._lens, camera.pose @ error), Set.draw(self._framing, self._rng)

    def restart(self, rows: Array) -> None:
        self._steps[rows] = 0
        self._trackers |= {row: steadied(self._tracker, self._framing) for row in rows}

    def look(self, engine: Engine, rows: Array, q: Array) -> Array:
        found, tools = np.full((len(rows), 4), math.nan), engine.rig.chain.frames(q)[:, -1]
        for index, row in enumerate(rows):
            if self._steps[row] % round(FRAME_PERIOD / CONTROL_PERIOD) == 0:
                _, calibrated, _ = self._trials[row]
                found[index] = self._trackers[row].locate(
                    calibrated, self.image(engine, row), tools[row], engine.opening[row]
                )
        self._steps[rows] += 1
        return upright(found)

    def image(self, engine: Engine, row: int) -> Array:
        camera, _, scene = self._trials[row]
        state = engine.q[row], engine.opening[row], engine.object_pose[row], engine.physics.object_half[row]
        return self.stand_in.render(camera, scene, *state)

    def close(self) -> None:
        self.stand_in.close()
