"""An arm set up in its scene, and the servo model that both engines share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from curriculum.space import Array, Draws, Parameter
from sim.arm import Arm, Gripper
from sim.clearance import Clearance
from sim.kinematics import GRAVITY, Chain
from sim.limiter import Limiter
from sim.scene import Layout, Scene

CONTROL_PERIOD = 0.04
"""Seconds between the policy's steps."""
JOINT_SCATTER = 0.1
PAYLOAD_GYRATION = 0.03
"""Metres, at full scale: the payload is a compact lump at the tool's centre."""
SLUGGISHNESS = 0.5
"""The most that inertia over damping may be, in servo lags. Beyond it a heavy arm would ring."""
GRIP_FORCE, GRIP_SPEED = 40.0, 0.2
"""N and m/s, at full scale: the most that a gripper is asked for."""
GRIP_LAG = 0.03
"""Seconds by which a free pad trails its command."""

Contact = Literal["strike", "push", "grasp"]


def arm_parameters(layout: Layout) -> tuple[Parameter, ...]:
    return (
        Parameter("arm.gain", 0.67, 1.5, "x", valid=(0.05, 5)),
        Parameter("arm.delay", 0.0, 0.08, "s", valid=(0, 1)),
        Parameter("arm.friction", 0.0, 0.02, "of effort", valid=(0, 0.5)),
        Parameter("arm.payload", 0.0, layout.mass_scale, "kg", valid=(0, 50)),
    )


TASK_PARAMETERS = {
    "arm.backlash": ("rad", (0, 0.2)),
    "object.friction": ("", (1e-3, 5)),
    "object.mass": ("kg", (1e-5, 50)),
    "object.com": ("of half-width", (0, 0.9)),
    "object.size": ("m", (0.002, 0.5)),
}
"""What else the engines can vary, with its unit and the values that they can represent."""


class Rig:
    def __init__(self, arm: Arm, scene: Scene, layout: Layout, home: Array, contact: Contact = "push") -> None:
        """`home` (J,) is where the arm waits for an episode."""
        self.arm, self.scene, self.layout, self.home, self.contact = arm, scene, layout, home, contact
        self.chain, self.coupling = Chain(arm, scene.tool), arm.coupling
        self.turns = np.abs(self.coupling).T @ [not link.slides for link in arm.links] > 0
        """(J,) false for a sliding joint, which has no backlash: that is an angle."""
        self.payload_gyration = PAYLOAD_GYRATION * layout.scale

        effort, inertia = arm.limit("effort"), self.chain.mass_matrix(home)
        compliance = (self.chain.jacobian(home)[:3] ** 2 / effort).sum(1)
        # An arm that moves in a level plane has no sag to go by.
        stiffness = effort * layout.mass_scale * GRAVITY * max(compliance[2], compliance.mean() / 10) / arm.servo.sag
        stiffness *= max(_slowest(inertia, stiffness * arm.servo.lag) / (SLUGGISHNESS * arm.servo.lag), 1)
        self.stiffness = np.array([joint.stiffness or own for joint, own in zip(arm.joints, stiffness, strict=True)])
        """(J,) N m / rad: in proportion to each joint's strength."""
        self.damping = self.stiffness * arm.servo.lag
        """(J,) N m s / rad."""
        self.settling = _slowest(inertia, self.damping)
        """Seconds that the heaviest motion takes to reach the speed that the servos ask for."""

    @cached_property
    def clearance(self) -> Clearance:
        return Clearance(self.arm, self.scene)

    @cached_property
    def gripper(self) -> Gripper | None:
        """As the engines simulate it, where the task uses it."""
        gripper = self.arm.gripper
        if gripper is None or self.contact != "grasp":
            return None
        # The tool is the box around the open pads, and so says how far they open.
        opening = min(gripper.opening, self.scene.tool.size[1] - 2 * gripper.pad[1])
        force = min(gripper.force, GRIP_FORCE * self.layout.mass_scale)
        speed = min(gripper.speed, GRIP_SPEED * self.layout.scale)
        return gripper.model_copy(update={"opening": opening, "force": force, "speed": speed})

    def limiter(self, count: int, pace: float = 1.0) -> Limiter:
        return Limiter(self.arm, self.clearance, CONTROL_PERIOD, count, pace)

    def per_link(self, values: Array, power: int) -> Array:
        """Share (..., J) among each joint's links, (..., K). `power` is 1 for torques, and 2 for gains."""
        weights = np.abs(self.coupling) ** power
        return values / weights.sum(0) @ (weights > 0).T


def _slowest(inertia: Array, damping: Array) -> float:
    return float(np.linalg.eigvalsh(inertia / np.sqrt(np.outer(damping, damping)))[-1])


@dataclass(frozen=True)
class Physics:
    """N draws in the units that an engine needs."""

    stiffness: Array
    """(N, K) N m / rad."""
    joint_friction: Array
    """(N, K) N m."""
    delay: Array
    """(N,) s."""
    payload: Array
    """(N,) kg."""
    object_friction: Array
    """(N,) against the table and the tool."""
    object_mass: Array
    """(N,) kg."""
    object_half: Array
    """(N, 3) m: half the size of the box around it."""
    object_com: Array
    """(N, 3) m from its centre."""
    object_inertia: Array
    """(N, 3) kg m^2."""

    @classmethod
    def of(cls, rig: Rig, draws: Draws) -> "Physics":
        joints, thing = len(rig.home), rig.scene.object
        gain_scatter, friction_scatter = np.split(1 + JOINT_SCATTER * draws.scatter[:, : 2 * joints], 2, axis=1)
        mass = draws.get("object.mass", 0.2 * rig.layout.mass_scale)
        half = np.column_stack([draws.get("object.size", side) / 2 for side in (thing.extent if thing else [1.0] * 3)])
        squares = half**2 / ((4, 4, 3) if thing and thing.round else 3)
        bearing = np.pi * draws.scatter[:, -1]
        direction = np.column_stack([np.cos(bearing), np.sin(bearing), np.zeros_like(bearing)])
        return cls(
            stiffness=rig.per_link(draws["arm.gain"][:, None] * gain_scatter * rig.stiffness, 2),
            joint_friction=rig.per_link(draws["arm.friction"][:, None] * friction_scatter * rig.arm.limit("effort"), 1),
            delay=draws["arm.delay"],
            # Both engines need some mass in every body.
            payload=np.maximum(draws["arm.payload"], 1e-6),
            object_friction=draws.get("object.friction", 0.5),
            object_mass=mass,
            object_half=half,
            object_com=draws.get("object.com", 0.0)[:, None] * direction * half,
            object_inertia=mass[:, None] * (squares.sum(1, keepdims=True) - squares),
        )
