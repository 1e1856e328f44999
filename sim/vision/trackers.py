"""From a camera's image to the object's pose."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from curriculum.frames import Sighting
from curriculum.space import Array
from sim.vision.framing import Framing, Warp
from sim.vision.lens import Camera

WARPS = 64
"""How many cameras' warps are kept."""


class Tracker(Protocol):
    def locate(self, camera: Camera, image: Array, tool: Array, opening: float) -> Array:
        """(4,): x, y, z and yaw in the root frame; NaN if the object is not seen.

        The image is (H, W, 3): red, green and blue. The tool's pose (3, 4) and the pads' opening are by the encoders.
        """


class LearnedTracker:
    def __init__(self, framing: Framing, size: int, sight: Callable[[Array, Array], Sighting]) -> None:
        """`sight` is the networks: it takes pictures (N, size, size, 3) and their hints."""
        self._framing, self._size, self._sight, self._warps = framing, size, sight, dict[object, Warp]()

    def warp(self, camera: Camera) -> Warp:
        if (key := (camera.lens, camera.pose.tobytes())) not in self._warps:
            self._warps = dict([*self._warps.items(), (key, Warp(self._framing, camera, self._size))][-WARPS:])
        return self._warps[key]

    def locate(self, camera: Camera, image: Array, tool: Array, opening: float) -> Array:
        warp = self.warp(camera)
        hints = warp.view.hints(tool[None], np.array([opening]))
        return warp.view.poses(self._sight(warp(image)[None], hints), tool[None])[0]
