"""The lean description of an arm that both engines, the kinematics and the limits come from."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from curriculum.settings import Settings
from curriculum.space import Array

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]


class Pose(Settings):
    """A child frame in its parent: metres, and a rotation matrix."""

    position: Vector
    rotation: Matrix

    @classmethod
    def of(cls, matrix: Array) -> "Pose":
        return cls(position=matrix[:3, 3].tolist(), rotation=matrix[:3, :3].tolist())

    def matrix(self) -> Array:
        """(4, 4) homogeneous transform."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.rotation, self.position
        return matrix


class Inertial(Settings):
    """Mass (kg), centre of mass (m) and inertia about it (kg m^2), in a link's frame."""

    mass: NonNegativeFloat
    com: Vector
    inertia: Matrix

    def principal(self) -> tuple[Array, Array]:
        """The principal moments (3,), and their axes as the columns of a rotation (3, 3)."""
        moments, axes = np.linalg.eigh(self.inertia)
        # Identified figures can miss the triangle inequality that every real body obeys.
        moments[2] = min(moments[2], moments[0] + moments[1])
        return moments, axes * np.sign(np.linalg.det(axes))


class Joint(Settings):
    """A joint that turns about the z axis of its own frame. Radians, seconds and N m."""

    name: str
    origin: Pose
    """In the previous joint's frame, or the root frame for the first."""
    inertial: Inertial
    """Everything that moves rigidly with this joint."""
    lower: float | None = None
    upper: float | None = None
    velocity: PositiveFloat
    acceleration: PositiveFloat
    effort: PositiveFloat


class Arm(Settings):
    name: str
    root: str
    tip: str
    joints: Annotated[tuple[Joint, ...], Field(min_length=1)]
    """Base to tip."""
    tip_origin: Pose
    """In the last joint's frame."""
    posture: tuple[float, ...]
    """A comfortable pose (rad), from which start poses are solved."""

    @model_validator(mode="after")
    def _consistent(self) -> "Arm":
        if len(self.posture) != len(self.joints):
            raise ValueError("The posture needs one value for each joint.")
        if (self.limit("lower") >= self.limit("upper")).any():
            raise ValueError("A joint's lower limit is not below its upper limit.")
        return self

    @property
    def joint_names(self) -> list[str]:
        return [joint.name for joint in self.joints]

    def limit(self, name: str) -> Array:
        """(J,) one limit of every joint; infinite where there is none."""
        absent = -np.inf if name == "lower" else np.inf
        values = [getattr(joint, name) for joint in self.joints]
        return np.array([absent if value is None else value for value in values])
