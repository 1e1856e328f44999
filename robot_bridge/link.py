"""What passes between the bridge's processes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from curriculum.space import Array
from robot_bridge.findings import Finding
from robot_bridge.profile import Profile
from robot_bridge.supervisor import State
from sim.rig import Rig

if TYPE_CHECKING:
    from robot_bridge.camera.settings import EyeSettings

RESET_OBJECT, NEXT_TRIAL = "reset_object", "next_trial"
"""The simulated arm's services, of type std_srvs/Trigger."""
Role = Literal["look", "drive", "serve"]
"""One that only looks publishes nothing, and offers no services."""
Errand = Literal["await_enable", "enable", "take_goal", "flush", "deafen", "reset_object", "next_trial"]


@dataclass(frozen=True)
class StreamSettings:
    """With the rig and not the task, so that no code of the user's task runs in the stream."""

    rig: Rig
    task: str
    pace: float
    profile: Profile
    sim_namespace: str
    """Empty for a real arm."""
    role: Role = "look"
    recording: Path | None = None
    arm_alone: bool = False
    """Whether the move can do without the object's pose."""
    eye: "EyeSettings | None" = None
    """Where the object's pose is to come from a camera."""
    folder: Path = field(default_factory=Path.cwd)
    """The user's working folder, for a driver class of theirs."""


@dataclass(frozen=True)
class Seen:
    """What the camera's process made of one image."""

    arrived: float
    """By `time.monotonic`."""
    pose: Array | None
    """(7,) of the object, in the root frame."""
    problem: str | None


@dataclass(frozen=True)
class Inspected:
    """The stream's first message."""

    findings: list[Finding]
    q: Array
    """(J,) rad; NaN where nothing was heard."""


@dataclass(frozen=True)
class Request:
    """Answered by a `Sample`, once the target has been taken up and the errand is done."""

    target: Array | None = None
    """(J,) rad. Without one, the arm brakes and holds."""
    grip: float | None = None
    errand: Errand | None = None
    cancels: int = 0
    """As many as the sender knows of. A target that was chosen before the last one is dropped."""


@dataclass(frozen=True)
class Notice:
    """Not answered, so any thread may send one."""

    kind: Literal["stop", "cancel", "event", "result"]
    data: Any = None


@dataclass(frozen=True)
class Goal:
    number: int
    stamp: float
    """Seconds, from its header, so that its sender can tell which result is whose."""
    points: Array
    """(W, 3) m in the root frame."""
    path: bool
    """Whether it came as waypoints."""


def unfinished(number: int, stamp: float, status: str, reason: str | None = None) -> dict[str, Any]:
    """The result of a goal that did not run to its end."""
    return {"id": number, "stamp": stamp, "status": status, "success": False, "error": None, "reason": reason}


@dataclass(frozen=True)
class Sample:
    time: float
    """Seconds, as the recording has them."""
    state: State
    fault: str | None
    q: Array
    """(J,) rad."""
    q_time: float
    """When it arrived, on the stream's clock."""
    moment: float
    """The time on that clock which this sample is meant for: the same point of every control period."""
    sent: Array
    """(J,) rad."""
    opening: float
    object_pose: Array
    """(7,) NaN until one is heard."""
    object_age: float
    late: int
    slowdowns: int
    """Grows for as long as the robot's own speed scaling slows it."""
    cancels: int
    permitted: bool
    """Whether the enable service has been called."""
    goal: Goal | None
