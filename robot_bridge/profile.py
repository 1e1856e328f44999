"""How to reach one arm."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from curriculum.errors import InputError, choose
from curriculum.own_code import own_class
from curriculum.settings import Settings, merged, parse, read_yaml
from curriculum.space import Array
from robot_bridge.hil.thresholds import Thresholds
from sim.arm import Vector, from_rpy, transform
from sim.vision.settings import Vision
from sim.vision.sight import PATIENCE

PROFILES = {path.stem: path for path in sorted(Path(__file__).with_name("profiles").glob("*.yaml"))}
STREAMS = ("forward", "trajectory")


def _ros_name(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII) or len(name) > 200:
        raise ValueError(f"{name!r} is not a ROS name. Use letters, digits and underscores between slashes.")
    return name


def _namespace(name: str) -> str:
    return f"/{_ros_name(name.strip('/'))}" if name.strip("/") else ""


def _interface(name: str) -> str:
    if name not in STREAMS and not own_class(name):
        raise ValueError(f"Unknown interface {name!r}. Use one of: {', '.join(STREAMS)}, FILE.py:CLASS.")
    return name


RosName = Annotated[str, AfterValidator(_ros_name)]
Seconds = Annotated[float, Field(gt=0, le=86400)]


class Limits(Settings):
    """The most that a policy may have been trained with: one number for all joints, or one for each by name."""

    velocity: PositiveFloat | dict[str, PositiveFloat] = Field(default_factory=dict)
    acceleration: PositiveFloat | dict[str, PositiveFloat] = Field(default_factory=dict)


class Frame(Settings):
    """Metres and radians, in the arm's root frame."""

    position: Vector
    rpy: Vector = (0.0, 0.0, 0.0)

    def matrix(self) -> Array:
        return transform(self.position, from_rpy(self.rpy))


class CameraProfile(Settings):
    topic: RosName = "camera/image_raw"
    """Of Image; or of CompressedImage, if it ends in /compressed."""
    info_topic: RosName | None = None
    """By default camera_info, beside it."""
    device: NonNegativeInt | str | None = None
    """A webcam's number or path, to read in place of the topics."""
    calibration: str | None = None
    """The file that `sealegs camera` writes."""


class GripperProfile(Settings):
    interface: Literal["joint", "forward", "trajectory", "action"] = "joint"
    """`joint` is one more value in the arm's own commands."""
    controller: RosName | None = None
    action: RosName = "gripper_cmd"
    state_topic: RosName | None = None
    joints: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """Each joint's closed and open position, as the driver has them. Without them, the description's."""
    max_effort: NonNegativeFloat | None = None

    @model_validator(mode="after")
    def _whole(self) -> "GripperProfile":
        if (self.interface == "joint") != (self.controller is None):
            raise ValueError("Give `controller` with the interface forward, trajectory or action, and not with joint.")
        if any(closed == wide for closed, wide in self.joints.values()):
            raise ValueError("A joint's closed and open positions are the same. Give [closed, open].")
        return self


class Profile(Settings):
    interface: Annotated[str, AfterValidator(_interface)]
    state_topic: RosName
    controller: RosName
    rate_hz: Annotated[float, Field(ge=50, le=1000)]
    """Commands a second. A control period needs two: one to send a reading, one to take up its answer."""
    table_height: float
    """Metres in the root frame."""
    joints: tuple[str, ...] | None = None
    """The controller's order. Without it, the controller is asked."""

    namespace: Annotated[str, AfterValidator(_namespace)] = ""
    joint_prefix: str = ""
    joint_names: dict[str, str] = Field(default_factory=dict)
    sign: dict[str, Literal[1, -1]] = Field(default_factory=dict)
    offset: dict[str, float] = Field(default_factory=dict)
    """The description's position is the driver's times its sign, plus this."""
    zeros_are_real: bool = False
    limits: Limits = Limits()
    gripper: GripperProfile = GripperProfile()
    frames: dict[str, Frame] = Field(default_factory=dict)
    use_sim_time: bool = False
    camera: CameraProfile | None = None
    vision: Vision | None = None
    """By default the policy's; or markers, if that has none and there is a camera."""

    object_topic: RosName = "object_pose"
    description_topic: RosName = "robot_description"
    controller_manager: RosName = "controller_manager"
    program_topic: RosName | None = None
    speed_scaling_topic: RosName | None = None
    full_speed: PositiveFloat = 100.0
    """What the speed-scaling topic reads when nothing slows the arm."""

    home_speed: Annotated[float, Field(ge=0.01, le=1)] = 0.25
    """The tool's peak m/s between episodes."""
    tracking_error: Annotated[float, Field(gt=0, le=1)] = 0.1
    tracking_window: Annotated[float, Field(ge=0.08, le=2)] = 0.32
    """A joint must be within `tracking_error` radians of somewhere that it was sent in this many seconds."""
    thinking_time: Annotated[float, Field(ge=0.002, le=0.035)] = 0.012
    """The least seconds from a reading to the moment when the policy's answer is needed."""
    state_timeout: Annotated[float, Field(gt=0, le=1)] = 0.1
    object_timeout: Seconds = PATIENCE
    settle: Seconds = 2.0
    """How long the object must lie still at its start, so that a hand can get clear."""
    connect_timeout: Seconds = 15.0
    confirm_timeout: Seconds = 300.0
    reset_timeout: Seconds = 120.0
    """For the object to be put back."""
    hil: Thresholds = Thresholds()

    @model_validator(mode="before")
    @classmethod
    def _needs_no_topics(cls, data: Any) -> Any:
        """An arm with a driver class of its own has topics only when it is simulated."""
        if isinstance(data, dict) and own_class(str(data.get("interface"))):
            return {"state_topic": "joint_states", "controller": "forward_position_controller"} | data
        return data

    @property
    def camera_file(self) -> str | None:
        return self.camera.calibration if self.camera else None

    def topic(self, name: str, sim_namespace: str) -> str:
        """As in ROS, only a relative name goes under the profile's namespace. All go under the simulated arm's."""
        return sim_namespace + (name if name.startswith("/") else f"{self.namespace}/{name}")


def load_profile(profile: str | Path, table_height: float = 0.0) -> Profile:
    """`table_height` is the policy's, which the profile `sim` takes for its own."""
    data: dict[str, Any] = {"extends": str(profile)}
    if str(profile) not in PROFILES and (Path(profile).suffix or Path(profile).is_file()):
        data = read_yaml(Path(profile))
        if own := own_class(str(data.get("interface"))):
            data["interface"] = f"{(Path(profile).parent / own[0]).absolute()}:{own[1]}"
        if isinstance(camera := data.get("camera"), dict) and isinstance(camera.get("calibration"), str):
            camera["calibration"] = str((Path(profile).parent / Path(camera["calibration"]).expanduser()).absolute())
    if (base := data.pop("extends", None)) is not None:
        path = choose("profile", str(base), PROFILES, also="the path of a YAML file" * (base == str(profile)))
        data = merged({"table_height": table_height} | read_yaml(path), data)
    loaded = parse(Profile, data, str(profile))
    if loaded.joints and len(set(loaded.joints)) < len(loaded.joints):
        raise InputError(f"{profile}: joints names one joint twice. List each once, in the controller's order.")
    return loaded
