"""The lean description of an arm that both engines, the kinematics and the limits come from."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator
from scipy.spatial.transform import Rotation

from curriculum.settings import Settings
from curriculum.space import Array

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]
Size = tuple[PositiveFloat, PositiveFloat, PositiveFloat]


def transform(position: Array | Vector = (0, 0, 0), rotation: Array | Matrix | None = None) -> Array:
    """(4, 4) homogeneous."""
    matrix = np.eye(4)
    matrix[:3, 3] = position
    if rotation is not None:
        matrix[:3, :3] = rotation
    return matrix


def from_rpy(rpy: Array | Vector) -> Array:
    """(3, 3) from roll, pitch and yaw about fixed axes, as URDF has them."""
    return Rotation.from_euler("xyz", rpy).as_matrix()


class Pose(Settings):
    """A child frame in its parent: metres, and a rotation matrix."""

    position: Vector
    rotation: Matrix

    @classmethod
    def of(cls, matrix: Array) -> "Pose":
        return cls(position=matrix[:3, 3].tolist(), rotation=matrix[:3, :3].tolist())

    def matrix(self) -> Array:
        return transform(self.position, self.rotation)


class Box(Settings):
    """Metres and radians, in the frame of whatever carries it."""

    centre: Vector
    size: Size
    rpy: Vector = (0.0, 0.0, 0.0)

    def matrix(self) -> Array:
        return transform(self.centre, from_rpy(self.rpy))


class Inertial(Settings):
    """Mass (kg), centre of mass (m) and inertia about it (kg m^2), in a link's frame."""

    mass: NonNegativeFloat
    com: Vector
    inertia: Matrix

    def principal(self) -> tuple[Array, Array]:
        """The principal moments (3,), and their axes as the columns of a rotation (3, 3)."""
        moments, axes = np.linalg.eigh(self.inertia)
        # A flat body is on the very edge of the triangle inequality, and rounding must not take it over.
        moments[2] = min(moments[2], moments[0] + moments[1])
        return moments, axes * np.sign(np.linalg.det(axes))


class Joint(Settings):
    """One value that the arm is commanded by. Radians and N m; for a sliding joint, metres and N."""

    name: str
    lower: float | None = None
    upper: float | None = None
    velocity: PositiveFloat
    acceleration: PositiveFloat
    effort: PositiveFloat
    stiffness: PositiveFloat | None = None
    """Of the nominal servo, where the user has given it."""


class Link(Settings):
    """A rigid part that turns about the z axis of its own frame, or slides along it."""

    name: str
    origin: Pose
    """In the previous link's frame, or the root frame for the first."""
    joint: NonNegativeInt
    """The index of the joint that moves it. A mimic joint's link shares its driver's."""
    ratio: float = 1.0
    """Its own motion for each unit of that joint's."""
    slides: bool = False
    inertial: Inertial
    boxes: tuple[Box, ...] = ()
    """Together they enclose it."""
    overlaps: tuple[NonNegativeFloat, ...] = ()
    """Metres by which each of its boxes may enter each of the link's two before it, with the surfaces still apart."""


class Gripper(Settings):
    """Two flat pads that close along the tool's y axis. Metres."""

    joints: dict[str, tuple[float, float]]
    """Each commanded joint's closed and open position."""
    opening: PositiveFloat
    centre: Vector
    """Midway between the open pads, in the tip's frame."""
    pad: Size
    """Width, thickness and height."""
    force: PositiveFloat
    """Newtons at each pad."""
    speed: PositiveFloat
    """m/s of a moving pad."""
    one_sided: bool = False
    """Only the pad on the +y side moves."""


class Servo(Settings):
    """The nominal position servo."""

    lag: Annotated[float, Field(ge=0.02, le=0.5)] = 0.06
    """Seconds by which it trails a ramp."""
    sag: Annotated[float, Field(ge=1e-5, le=0.05)] = 0.001
    """Metres that the tool yields, at the start pose, to the heaviest default payload."""


class Arm(Settings):
    name: str
    root: str
    tip: str
    joints: Annotated[tuple[Joint, ...], Field(min_length=1)]
    """Base to tip."""
    links: tuple[Link, ...]
    """Base to tip."""
    base: tuple[Box, ...] = ()
    """What does not move, in the root frame."""
    frames: dict[str, Pose] = Field(default_factory=dict)
    """The links that are fixed to the root, in its frame."""
    tip_origin: Pose
    """In the last link's frame."""
    tool_axes: Matrix
    """As columns, in the tip's frame: z points out of the arm, and a gripper closes along y."""
    gripper: Gripper | None = None
    servo: Servo = Servo()
    posture: tuple[float, ...] | None = None
    """Joint positions from which start poses are solved. Without them, a start pose is searched for."""
    guesses: tuple[str, ...] = ()
    """The settings that the description left to guesswork. A real arm is not driven until there are none."""

    @model_validator(mode="after")
    def _consistent(self) -> "Arm":
        if self.posture is not None and len(self.posture) != len(self.joints):
            raise ValueError(f"The posture needs one value for each of {', '.join(self.joint_names)}.")
        if (self.limit("lower") >= self.limit("upper")).any():
            raise ValueError("A joint's lower limit is not below its upper limit.")
        if {link.joint for link in self.links if link.ratio} != set(range(len(self.joints))):
            raise ValueError("Each joint must move a link, and each link must have a joint.")
        return self

    @property
    def joint_names(self) -> list[str]:
        return [joint.name for joint in self.joints]

    @property
    def coupling(self) -> Array:
        """(K, J): each link's motion for a unit of each joint's."""
        return np.array([link.ratio * (np.arange(len(self.joints)) == link.joint) for link in self.links])

    @property
    def overhang(self) -> float:
        """Metres by which the last link sticks out beyond the tip."""
        tip, farthest = self.tip_origin.matrix(), 0.0
        outward = tip[:3, :3] @ np.array(self.tool_axes)[:, 2]
        for box in self.links[-1].boxes:
            half_depth = np.abs(outward @ box.matrix()[:3, :3]) @ box.size / 2
            farthest = max(farthest, outward @ (box.centre - tip[:3, 3]) + half_depth)
        return float(farthest)

    def outward(self, distance: float) -> Vector:
        """The point that far out of the arm from the tip, in the tip's frame."""
        x, y, z = (round(distance * row[2], 6) + 0.0 for row in self.tool_axes)
        return x, y, z

    def limit(self, name: str) -> Array:
        """(J,) one limit of every joint; infinite where there is none."""
        absent = -np.inf if name == "lower" else np.inf
        values = [getattr(joint, name) for joint in self.joints]
        return np.array([absent if value is None else value for value in values])

    def sample(self, count: int) -> Array:
        """(count, J): always the same poses, spread over the joints' ranges but over no more than one turn."""
        lower, upper = self.limit("lower"), self.limit("upper")
        low = np.maximum(lower, np.minimum(-np.pi, upper - 2 * np.pi))
        return np.random.default_rng(0).uniform(low, np.minimum(upper, low + 2 * np.pi), (count, len(low)))
