"""How a policy comes by the object's pose."""

from typing import Literal, get_args

from curriculum.errors import InputError
from curriculum.settings import Settings
from curriculum.space import Parameter
from sim.arm import Vector
from sim.rig import Rig

Vision = Literal["none", "markers", "rcan"]
"""With `none` the pose is given, as by a motion-capture system."""
VISIONS: tuple[Vision, ...] = get_args(Vision)
POSE_PARAMETERS = (
    Parameter("pose.delay", 0.0, 0.12, "s", (0, 1)),
    Parameter("pose.bias", 0.0, 0.003, "m", (0, 0.1)),
    Parameter("pose.dropout", 0.0, 0.2, "of readings", (0, 0.7)),
)
"""A space has one only where it is asked for. These ranges are those of training for a camera."""


class CameraSettings(Settings):
    position: Vector | None = None
    """Metres in the root frame. By default it faces the arm across the work."""


def require_suitable(vision: Vision, rig: Rig | None) -> None:
    if vision != "none" and not (rig and rig.scene.object):
        raise InputError(f"This task has no object for a camera to find. Leave out --vision {vision}.")
    if vision == "markers" and rig and rig.gripper:
        raise InputError("Markers are read on the table's plane, and this task lifts its object. Use --vision rcan.")
    if vision == "rcan" and rig and rig.contact == "strike":
        raise InputError("A struck object may go too far for RCAN's small picture to follow. Use --vision markers.")
