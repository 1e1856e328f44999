"""A profile applied to one policy's arm: the driver's names, topics and values."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from curriculum.errors import InputError, choose
from curriculum.space import Array
from robot_bridge.profile import STREAMS, Profile
from sim.arm import Arm
from sim.rig import Rig

SIM_NAMESPACE = "/sealegs_sim"
"""Where the simulated arm lives, apart from any real controller."""
T = TypeVar("T")


class JointNames:
    """A profile may call a joint by its name in the description, or by the driver's."""

    def __init__(self, profile: Profile, arm: Arm) -> None:
        self.profile, self._arm = profile, arm
        own = [*arm.joint_names, *(arm.gripper.joints if arm.gripper else ())]
        for name in profile.joint_names:
            choose("joint under joint_names", name, dict.fromkeys(own))
        self._renamed = {name: profile.joint_names.get(name, profile.joint_prefix + name) for name in own}
        if len(set(self._renamed.values())) < len(own):
            raise InputError("The profile's joint_names gives two joints one name. Mend it.")

    def renamed(self, name: str) -> str:
        """The driver's name."""
        return self._renamed.get(name, name)

    def by_joint(self, key: str, values: Mapping[str, T]) -> dict[str, T]:
        """A profile's mapping, by the description's names."""
        known = {theirs: ours for ours, theirs in self._renamed.items()} | {ours: ours for ours in self._renamed}
        return {choose(f"joint under {key}", name, known): value for name, value in values.items()}

    def limits(self) -> dict[str, Array]:
        """The profile's velocities and accelerations, each (J,). Infinite where it has none."""
        names, limits = self._arm.joint_names, {}
        for kind, given in self.profile.limits:
            most = self.by_joint(f"limits.{kind}", given) if isinstance(given, dict) else dict.fromkeys(names, given)
            limits[kind] = np.array([most.get(name, np.inf) for name in names])
        return limits


class Wiring(JointNames):
    def __init__(self, profile: Profile, rig: Rig, sim_namespace: str) -> None:
        """`sim_namespace` is empty for a real arm."""
        super().__init__(profile, arm := rig.arm)
        self.rig, self.sim_namespace = rig, sim_namespace
        fingers = arm.gripper.joints if arm.gripper else {}
        sign, offset = self.by_joint("sign", profile.sign), self.by_joint("offset", profile.offset)

        self.names = [self._renamed[name] for name in arm.joint_names]
        """The arm's joints, base to tip, as the driver calls them."""
        self.sign = np.array([sign.get(name, 1) for name in arm.joint_names], float)
        self.offset = np.array([offset.get(name, 0) for name in arm.joint_names], float)
        self.endless = np.isinf(arm.limit("lower")) & np.isinf(arm.limit("upper"))
        """(J,) the joints that turn without end, which a driver may report wrapped."""
        self.fingers = {self.renamed(name): ends for name, ends in profile.gripper.joints.items()} or {
            self._renamed[name]: (sign.get(name, 1) * (np.array(ends) - offset.get(name, 0))).tolist()
            for name, ends in fingers.items()
        }
        """Each of the gripper's joints, closed and open, as the driver has them."""
        self.order = [self.renamed(name) for name in profile.joints] if profile.joints else None
        # A rehearsal must never load the class that reaches the real arm.
        self.interface = profile.interface if profile.interface in STREAMS or not sim_namespace else "forward"

        self.frames = {arm.root: np.eye(4)} | {name: pose.matrix() for name, pose in arm.frames.items()}
        """(4, 4) of each frame that is known to be fixed, in the root frame."""
        self.frames |= {profile.joint_prefix + name: pose for name, pose in self.frames.items()}
        self.frames |= {name: frame.matrix() for name, frame in profile.frames.items()}

    def topic(self, name: str) -> str:
        return self.profile.topic(name, self.sim_namespace)

    def to_driver(self, q: Array) -> Array:
        return self.sign * (q - self.offset)

    def from_driver(self, positions: Array) -> Array:
        return self.sign * positions + self.offset

    def finger_positions(self, opening: float) -> dict[str, float]:
        """For metres between the pads."""
        assert self.rig.arm.gripper
        share = opening / self.rig.arm.gripper.opening
        return {name: closed + share * (wide - closed) for name, (closed, wide) in self.fingers.items()}

    def opening(self, positions: Mapping[str, float]) -> float:
        """The inverse. A gripper that has not told its position is taken to be open."""
        shares = [(positions[name] - a) / (b - a) for name, (a, b) in self.fingers.items() if name in positions]
        return (
            self.rig.arm.gripper.opening * (sum(shares) / len(shares) if shares else 1) if self.rig.arm.gripper else 0
        )
