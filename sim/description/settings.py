"""Which description to read, and what the user lays over it."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from curriculum.settings import Settings
from sim.arm import Box, Servo, Vector

ALL = "all"
"""In place of a joint's name."""


class JointSettings(Settings):
    lower: float | None = None
    upper: float | None = None
    velocity: PositiveFloat | None = None
    acceleration: PositiveFloat | None = None
    effort: PositiveFloat | None = None
    stiffness: PositiveFloat | None = None
    locked: float | None = None
    """Hold the joint at this position, and never command it."""


class LinkSettings(Settings):
    """In the link's frame, as the description has it."""

    mass: NonNegativeFloat | None = None
    com: Vector | None = None
    inertia: tuple[float, float, float, float, float, float] | None = None
    """ixx, ixy, ixz, iyy, iyz, izz."""
    boxes: tuple[Box, ...] | None = None
    """In place of its collision shapes."""


class ArmSettings(Settings):
    joints: dict[str, JointSettings] = Field(default_factory=dict)
    links: dict[str, LinkSettings] = Field(default_factory=dict)
    gripper: dict[str, Any] | Literal[False] = Field(default_factory=dict)
    """Keys of `Gripper`, or false for none."""
    approach: Literal["x", "y", "z", "-x", "-y", "-z"] | None = None
    """The tip's axis that points out of the arm."""
    posture: tuple[float, ...] | None = None
    servo: Servo = Servo()

    def joint(self, name: str) -> dict[str, float]:
        """What is set for one joint, by its name or for all."""
        layers = (self.joints.get(key, JointSettings()).model_dump(exclude_none=True) for key in (ALL, name))
        return {key: value for layer in layers for key, value in layer.items()}


def is_topic(robot: str | Path) -> bool:
    return Path(robot).name == "robot_description" and not Path(robot).is_file()


class Robot(Settings):
    robot: str = "panda"
    """A file, a built-in arm's name, or a topic."""
    tip: str | None = None
    xacro_args: dict[str, str] = Field(default_factory=dict)
    packages: dict[str, str] = Field(default_factory=dict)
    arm: ArmSettings = ArmSettings()

    @field_validator("xacro_args", mode="before")
    @classmethod
    def _as_text(cls, arguments: Any) -> Any:
        """YAML reads `hand: false` as a truth value, and xacro wants the word."""
        if not isinstance(arguments, dict):
            return arguments
        return {k: str(v).lower() if isinstance(v, bool | int | float) else v for k, v in arguments.items()}
