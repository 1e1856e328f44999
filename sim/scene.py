"""What surrounds the arm, and where a task sits in it. Metres and radians, in the arm's root frame."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, model_validator

from curriculum.settings import Settings
from sim.arm import Box, Vector

Length = Annotated[float, Field(ge=0.001, le=1)]


class Table(Settings):
    """A level surface. Without a size it has no edges."""

    height: float = 0.0
    centre: tuple[float, float] | None = None
    size: tuple[PositiveFloat, PositiveFloat] | None = None

    @model_validator(mode="after")
    def _both_or_neither(self) -> "Table":
        if (self.centre is None) != (self.size is None):
            raise ValueError("A table with edges needs both `centre` and `size`.")
        return self


class Tool(Settings):
    """A shape fixed to the tip. A cylinder's or a sphere's diameter is the width."""

    shape: Literal["box", "cylinder", "sphere"] = "box"
    size: tuple[Length, Length, Length]
    """Width, thickness and height: along x, y and z of the tool's axes."""
    offset: Vector
    """Its centre, in the tip's frame."""
    yaw: float = 0.0
    """How it is turned about its height."""

    @property
    def extent(self) -> Vector:
        """The size of the box around it."""
        width, _, height = self.size
        return {"box": self.size, "cylinder": (width, width, height), "sphere": (width,) * 3}[self.shape]


class Object(Settings):
    """An upright cylinder, by `radius` and `height`, or a box, by `size`."""

    radius: Length | None = None
    height: Length | None = None
    size: tuple[Length, Length, Length] | None = None

    @model_validator(mode="after")
    def _one_shape(self) -> "Object":
        if [self.radius is None, self.height is None] != [self.size is not None] * 2:
            raise ValueError("Give `radius` and `height` for a cylinder, or `size` alone for a box.")
        return self

    @property
    def round(self) -> bool:
        return self.size is None

    @property
    def extent(self) -> Vector:
        """The size of the box around it."""
        return self.size or (2 * (self.radius or 0), 2 * (self.radius or 0), self.height or 0)


class Workspace(Settings):
    """A box that no corner of the tool may leave."""

    low: Vector = (-10.0, -10.0, -10.0)
    high: Vector = (10.0, 10.0, 10.0)

    @model_validator(mode="after")
    def _ordered(self) -> "Workspace":
        if any(low >= high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError("The box is empty. Make each of `low` less than `high`.")
        return self


class Surroundings(Settings):
    table: Table = Table()
    keep_out: Annotated[tuple[Box, ...], Field(max_length=100)] = ()
    workspace: Workspace = Workspace()


class SceneSettings(Surroundings):
    """As the user gives it. What `tool` and `object` leave out, the task fills in to suit the arm."""

    tool: dict[str, Any] = Field(default_factory=dict)
    object: dict[str, Any] = Field(default_factory=dict)


class Scene(Surroundings):
    tool: Tool
    object: Object | None = None


class Layout(Settings):
    """A task's place and size. The defaults are the Panda's."""

    centre: tuple[float, float] = (0.5, 0.0)
    """The middle of the work on the table."""
    heading: float = 0.0
    """The direction from the arm to the work, from the x axis."""
    scale: Annotated[float, Field(ge=0.05, le=10)] = 1.0
    """Of lengths, sizes and speeds."""
    mass_scale: Annotated[float, Field(ge=0.001, le=50)] = 1.0
    speed: Annotated[float, Field(ge=0.05, le=1)] = 1.0
    """A further factor on the speed of a path to be followed."""
