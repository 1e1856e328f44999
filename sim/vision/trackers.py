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
DOUBTS = 3
"""Images in a row that may be disbelieved. After them, the object has really been moved."""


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


class Steady:
    """One camera's places of the object, less the lone leaps. A head now and then takes some other thing for it."""

    def __init__(self, tracker: Tracker, leap: float) -> None:
        """`leap` is the metres that the object cannot go between two images, unless the tool takes it."""
        self._tracker, self._leap = tracker, leap
        self._last: Array | None = None
        """(2, 3): the last place that was believed, and the same from the tool."""
        self._doubted = 0

    def locate(self, camera: Camera, image: Array, tool: Array, opening: float) -> Array:
        place = self._tracker.locate(camera, image, tool, opening)
        if np.isnan(place[0]):
            return place
        now = np.array([place[:3], place[:3] - tool[:, 3]])
        leapt = self._last is not None and np.linalg.norm(now - self._last, axis=1).min() > self._leap
        if leapt and self._doubted < DOUBTS:
            self._doubted += 1
            return np.full(4, np.nan)
        self._last, self._doubted = now, 0
        return place


def steadied(tracker: Tracker, framing: Framing) -> Tracker:
    """For one run of images. A marker is never mistaken, and a struck puck does leap."""
    return Steady(tracker, framing.height) if isinstance(tracker, LearnedTracker) else tracker
