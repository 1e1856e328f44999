"""An arm set up in its scene, and the servo model that both engines share."""

from dataclasses import dataclass

import numpy as np

from curriculum.errors import InputError
from curriculum.space import Array, Draws, Parameter
from sim.arm import Arm
from sim.kinematics import GRAVITY, Chain
from sim.limiter import Limiter
from sim.scene import Scene

CONTROL_PERIOD = 0.04
"""Seconds between the policy's steps."""
SERVO_LAG = 0.06
"""Seconds by which the nominal servo trails a ramp."""
SERVO_SAG = 0.001
"""Metres that the nominal servo yields to 1 kg at the start pose."""
JOINT_SCATTER = 0.1
PAYLOAD_GYRATION = 0.03
"""Metres: the payload is a compact lump at the tool's centre."""

ARM_PARAMETERS = (
    Parameter("arm.gain", 0.67, 1.5, "x", valid=(0.05, 5)),
    Parameter("arm.delay", 0.0, 0.08, "s", valid=(0, 1)),
    Parameter("arm.friction", 0.0, 0.02, "of effort", valid=(0, 0.5)),
    Parameter("arm.payload", 0.0, 1.0, "kg", valid=(0, 50)),
)


class Rig:
    def __init__(self, arm: Arm, scene: Scene, start_pose: Array) -> None:
        """`start_pose` (3, 4) is where the tool waits for an episode."""
        self.arm, self.scene = arm, scene
        self.chain = Chain(arm, scene.tool.offset)
        self.home = self.chain.solve(np.array(arm.posture), start_pose)
        """(J,) rad."""
        if self.limiter(1).intrusion(self.home) > 0:
            raise InputError(
                f"At its start, {start_pose[:, 3].round(3).tolist()} m, the tool touches the table or "
                "leaves the workspace. Check scene.tool.size, scene.object and scene.workspace."
            )
        frames = self.chain.frames(self.home[None])[0]
        rise = np.cross(frames[:-1, :, 2], frames[-1, :, 3] - frames[:-1, :, 3])[:, 2]
        effort = arm.limit("effort")
        self.stiffness = effort * GRAVITY * np.sum(rise**2 / effort) / SERVO_SAG
        """(J,) N m / rad: in proportion to each joint's strength."""
        self.damping = self.stiffness * SERVO_LAG
        """(J,) N m s / rad."""

    def limiter(self, count: int) -> Limiter:
        return Limiter(self.arm, self.scene, CONTROL_PERIOD, count)


@dataclass(frozen=True)
class Physics:
    """N draws in the units that an engine needs."""

    stiffness: Array
    """(N, J) N m / rad."""
    joint_friction: Array
    """(N, J) N m."""
    delay: Array
    """(N,) s."""
    payload: Array
    """(N,) kg."""
    object_friction: Array
    """(N,) against the table and the tool."""
    object_mass: Array
    """(N,) kg."""
    object_inertia: Array
    """(N, 3) kg m^2."""

    @classmethod
    def of(cls, rig: Rig, draws: Draws) -> "Physics":
        gain_scatter, friction_scatter = np.split(1 + JOINT_SCATTER * draws.scatter, 2, axis=1)
        puck = rig.scene.object
        across = puck.radius**2 / 4 + puck.height**2 / 12
        return cls(
            stiffness=draws["arm.gain"][:, None] * gain_scatter * rig.stiffness,
            joint_friction=draws["arm.friction"][:, None] * friction_scatter * rig.arm.limit("effort"),
            delay=draws["arm.delay"],
            # Both engines need some mass in every body.
            payload=np.maximum(draws["arm.payload"], 1e-6),
            object_friction=draws["object.friction"],
            object_mass=draws["object.mass"],
            object_inertia=np.outer(draws["object.mass"], (across, across, puck.radius**2 / 2)),
        )
