"""What a simulated arm is started with, and what can be made to go wrong with it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from curriculum.settings import Settings, Share
from curriculum.space import Array, Space
from robot_bridge.profile import Profile
from sim.world import World

if TYPE_CHECKING:
    from robot_bridge.camera.settings import Source
    from sim.vision.framing import Framing
    from sim.vision.lens import Camera
    from sim.vision.looks import Part


class Faults(Settings):
    delay: Annotated[float, Field(ge=0, le=10)] = 0.0
    """Seconds added to every command's way."""
    jitter: Annotated[float, Field(ge=0, le=10)] = 0.0
    """The most seconds by which each command and state is held up, at random. Their order is kept."""
    drop: Share = 0.0
    """Of commands and states."""
    freeze: str = ""
    """A joint that stays where it is."""
    protective_stop: bool = False
    """The arm halts and its controllers stop. Afterward they start again from where it is."""
    silent: bool = False
    """No joint states."""
    speed_scaling: Share = 1.0
    """Of each joint's velocity limit, and of a trajectory's pace."""
    from_measured: bool = False
    """A trajectory starts from the measured state, as it does in a controller left at its defaults."""
    blind: bool = False
    """The camera's lens is covered."""


@dataclass(frozen=True)
class SimCamera:
    source: "Source"
    camera: "Camera"
    framing: "Framing"
    parts: "list[Part]"
    marked: bool
    card: Array | None
    """As `StandIn` takes them."""
    namespace: str
    seed: int


@dataclass(frozen=True)
class SimArmSettings:
    world: World
    profile: Profile
    namespace: str
    engine: str
    space: Space
    seed: int
    faults: Faults = field(default_factory=Faults)
    controllers: bool = True
    """Without them it is bare hardware, for a real ros2_control to drive."""
    camera: SimCamera | None = None
