"""The stream's end of the camera. It only ever handles poses."""

import math
import time
from typing import TYPE_CHECKING

from curriculum.errors import InputError, RobotFault
from robot_bridge.findings import Finding
from robot_bridge.link import Seen
from robot_bridge.processes import Child
from robot_bridge.sensors import Sensors
from robot_bridge.wiring import Wiring

if TYPE_CHECKING:
    from robot_bridge.camera.settings import EyeSettings

UNSEEN = {
    "markers": "Put it where the camera sees its markers, which `sealegs camera print` makes.",
    "rcan": "Put it in the work area, in the camera's view.",
}


class Watch:
    def __init__(self, settings: "EyeSettings", wiring: Wiring, sensors: Sensors) -> None:
        self._settings, self._wiring, self._sensors = settings, wiring, sensors
        self._eye = Child("robot_bridge.camera.eye", settings, None)
        self._last, self._ended = Seen(-math.inf, None, None), ""

    def poll(self, now: float) -> None:
        """A camera that fails is as one that sees nothing: the pose goes stale."""
        while (seen := self._listen()) is not None:
            self._last = seen
            # One reply to each, so that a process that has hung is sent nothing that could pile up.
            self._eye.send((self._sensors.q, self._sensors.opening))
            if seen.pose is not None:
                arrived = now - max(time.monotonic() - seen.arrived, 0)
                self._sensors.hear_object(self._wiring.rig.arm.root, seen.pose.tolist(), arrived)

    def finding(self, now: float) -> Finding:
        source, patience = self._settings.source, self._wiring.profile.object_timeout
        if self._ended:
            return Finding("camera", self._ended, "Then try again.")
        if time.monotonic() - self._last.arrived > patience:
            remedy = "Start its driver, or mend `camera` in the profile."
            return Finding("camera", f"No images come from {source}.", remedy, pending=True)
        if self._last.problem:
            return Finding("camera", self._last.problem, "Then try again.", pending=True)
        if now - self._sensors.object_arrived > patience:
            detail = f"Images come from {source}, and the object is not seen in them."
            return Finding("camera", detail, UNSEEN[self._settings.vision], pending=True)
        at = self._sensors.object_pose[:3].round(3).tolist()
        return Finding("camera", f"By {self._settings.vision}, the object is at {at} m in the root frame.")

    def close(self) -> None:
        self._eye.close()

    def _listen(self) -> Seen | None:
        try:
            return None if self._ended else self._eye.listen()
        except (InputError, RobotFault) as error:
            self._ended = str(error)
            return None
