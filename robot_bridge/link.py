"""What passes between the bridge's processes."""

from dataclasses import dataclass

from curriculum.space import Array, Space
from robot_bridge.profile import Profile
from sim.world import World

RESET_OBJECT, NEXT_TRIAL = "reset_object", "next_trial"
"""The simulated arm's services, of type std_srvs/Trigger."""


@dataclass(frozen=True)
class StreamSettings:
    world: World
    profile: Profile
    namespace: str
    """The simulated arm's; empty for a real arm."""


@dataclass(frozen=True)
class SimArmSettings(StreamSettings):
    engine: str
    space: Space
    seed: int


@dataclass(frozen=True)
class Request:
    """Answered by a `Sample`, once the target has been taken up or the service has replied."""

    target: Array | None = None
    """(J,) rad."""
    service: str | None = None


@dataclass(frozen=True)
class Sample:
    q: Array
    """(J,) rad."""
    object_pose: Array
    """(7,) NaN until one is heard."""
    object_age: float
    sent: Array
    """(J,) rad."""
    late: int
