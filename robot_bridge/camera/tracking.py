"""From a live camera's image to the object's pose."""

import numpy as np

from curriculum.errors import InputError
from curriculum.space import Array
from policies.file import Policy
from robot_bridge.camera.settings import EyeSettings
from sim.vision.framing import Framing
from sim.vision.lens import Camera, Lens
from sim.vision.markers import MarkerTracker
from sim.vision.settings import Vision
from sim.vision.sight import upright
from sim.vision.trackers import LearnedTracker, Tracker, steadied


def make_tracker(vision: Vision, framing: Framing, policy: Policy) -> Tracker:
    if vision == "markers":
        return MarkerTracker(framing.rig.scene)
    eyes = policy.eyes()
    return LearnedTracker(framing, eyes.sizes.size, eyes.sight)


class Eye:
    def __init__(self, settings: EyeSettings) -> None:
        self._settings, self._cameras = settings, dict[tuple[Lens, tuple[int, ...]], Camera]()
        self._tracker = steadied(make_tracker(settings.vision, settings.framing, settings.policy), settings.framing)

    def locate(self, image: Array, lens: Lens, q: Array, opening: float) -> Array | None:
        """The object's pose (7,), if it is seen."""
        framing = self._settings.framing
        if (camera := self._cameras.get(key := (lens, image.shape))) is None:
            camera = Camera(lens.sized(image.shape[1], image.shape[0]), self._settings.pose)
            if len(outside := framing.points[~camera.sees(framing.points)]):
                raise InputError(
                    f"The camera's image leaves out {(outside[0].round(2) + 0.0).tolist()} m, where the object may go. "
                    "Aim it at the work or move it back, and run `sealegs camera locate` again."
                )
            self._cameras = {key: camera}
        place = self._tracker.locate(camera, image, framing.rig.chain.frames(q[None])[0, -1], opening)
        return upright(place[None])[0] if np.isfinite(place).all() else None
