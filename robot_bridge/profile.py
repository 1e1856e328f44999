"""How to reach one arm over ROS 2."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat

from curriculum.errors import choose
from curriculum.settings import Settings, parse, read_yaml

SIM_NAMESPACE = "/sealegs_sim"
"""Where the simulated arm lives, apart from any real controller."""


def _ros_name(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError(f"{name!r} is not a ROS name. Use letters, digits and underscores between slashes.")
    return name


RosName = Annotated[str, AfterValidator(_ros_name)]


class Profile(Settings):
    state_topic: RosName
    controller: RosName
    interface: Literal["forward"]
    rate_hz: Annotated[float, Field(ge=50, le=1000)]
    """Commands a second. A control period needs two: one to send a reading, one to take up its answer."""
    table_height: float
    """Metres in the root frame."""
    joints: tuple[str, ...] | None = None
    """The controller's order. Without it, the controller is asked."""
    object_topic: RosName = "/object_pose"
    state_timeout: Annotated[float, Field(gt=0, le=1)] = 0.1
    """Seconds without a joint's position that stop the arm."""
    object_timeout: PositiveFloat = 0.5
    """Seconds without the object's pose that end an episode in a fault."""
    settle: PositiveFloat = 2.0
    """Seconds that the object must lie still at its start, so that a hand can get clear."""
    connect_timeout: PositiveFloat = 15.0
    reset_timeout: PositiveFloat = 120.0
    """Seconds to wait for the object to be put back."""


PROFILES = {
    "sim": Profile(
        state_topic="/joint_states",
        controller="forward_position_controller",
        interface="forward",
        rate_hz=250,
        table_height=0.0,
        # The simulated arm shares the machine with everything else, and no hand puts its puck back.
        state_timeout=0.25,
        settle=0.3,
        reset_timeout=10,
    )
}


def load_profile(profile: str | Path) -> Profile:
    if str(profile) not in PROFILES and (Path(profile).suffix or Path(profile).is_file()):
        return parse(Profile, read_yaml(Path(profile)), str(profile))
    return choose("profile", str(profile), PROFILES, also="the path of a YAML file")


def under(namespace: str, name: str) -> str:
    """The absolute ROS name of `name` inside `namespace`, which is empty for a real arm."""
    return f"{namespace}/{name.lstrip('/')}"
