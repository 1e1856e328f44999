"""What surrounds the arm: the table, the tool and the object. Metres, in the arm's root frame."""

from typing import Annotated

from pydantic import Field, model_validator

from curriculum.settings import Settings
from sim.arm import Vector

Length = Annotated[float, Field(ge=0.002, le=1)]


class Table(Settings):
    """A level surface without edges."""

    height: float = 0.0


class Tool(Settings):
    """A box fixed to the tip. The default is a paddle whose faces look along y."""

    size: tuple[Length, Length, Length] = (0.08, 0.02, 0.02)
    offset: Vector = (0.0, 0.0, 0.04)
    """Its centre, in the tip's frame."""


class Puck(Settings):
    radius: Length = 0.04
    height: Length = 0.04


class Workspace(Settings):
    """A box that no corner of the tool may leave. The table is always its floor."""

    low: Vector = (-10.0, -10.0, -10.0)
    high: Vector = (10.0, 10.0, 10.0)

    @model_validator(mode="after")
    def _ordered(self) -> "Workspace":
        if any(low >= high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError("The box is empty. Make each of `low` less than `high`.")
        return self


class Scene(Settings):
    table: Table = Table()
    tool: Tool = Tool()
    object: Puck = Puck()
    workspace: Workspace = Workspace()
