"""What the arm and the scene last said, how long ago, and whether it can be believed."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from curriculum.errors import InputError
from curriculum.space import Array
from robot_bridge.recording import Recorder
from robot_bridge.wiring import Wiring

MEMORY = 0.5
"""Seconds for which a bad message counts against the arm."""
STILL = 0.005
"""Radians that a joint at rest may wander."""
JUMP_SLACK, JUMP_SECONDS = 0.05, 0.1
"""Two readings conflict if they differ by these radians more than full speed explains, with this long to spare."""
MOST_NAMES = 500
SLOWED = 0.99
"""The share of full speed below which the arm counts as slowed."""


class Sensors:
    """Joints are matched by name. Age goes by arrival, because drivers' stamps cannot be trusted."""

    def __init__(self, wiring: Wiring) -> None:
        self._wiring, self._index = wiring, {name: j for j, name in enumerate(wiring.names)}
        count = len(wiring.names)
        # Lists, because a thousand messages a second touch them one element at a time.
        self._raw, self._anchor = [math.nan] * count, [math.nan] * count
        self._endless, self._fastest = wiring.endless.tolist(), wiring.rig.arm.limit("velocity").tolist()
        self._turns, self._rebased = np.zeros(count), np.zeros(count)
        self.arrived, self.counts = [-math.inf] * count, [0] * count
        self.moved = -math.inf
        """When a joint last did."""
        self.others: dict[str, float] = {}
        """The positions of the driver's other joints, the gripper's among them."""
        self.others_arrived: dict[str, float] = {}
        self.only_zeros = False
        self.frames = dict(wiring.frames)
        self.object_pose, self.object_arrived = np.full(7, np.nan), -math.inf
        """(7,) in the root frame."""
        self.running: bool | None = None
        """Whether the robot's program is, where it says."""
        self.scaling: float | None = None
        self.slowdowns = 0
        """How many messages have said that the arm is slowed."""
        self.recorder: Recorder | None = None
        self.publishers: Callable[[], str] = lambda: ""
        """Names the sources of joint states."""
        self._trouble: dict[str, tuple[str, float]] = {}

    @property
    def q(self) -> Array:
        """(J,) rad, as the description has them."""
        return self._wiring.from_driver(self._raw + math.tau * (self._turns + self._rebased))

    @property
    def opening(self) -> float:
        return self._wiring.opening(self.others)

    def rebase(self) -> None:
        """Count the endless joints' turns afresh, so that each is within half a turn of the start pose."""
        self._turns[:] = self._rebased[:] = 0
        away = self._wiring.sign * (self._wiring.rig.home - self.q)
        self._rebased = np.where(self._wiring.endless, np.round(away / math.tau), 0)

    def to_driver(self, q: Array) -> Array:
        """(J,): commands run on without wrapping, from what the driver reported at the last `rebase`."""
        return self._wiring.to_driver(q) - math.tau * self._rebased

    def hear_joints(self, names: Sequence[str], positions: Sequence[float], now: float) -> None:
        heard = []
        for name, position in zip(names, positions, strict=False):
            if name in self._index:
                heard.append((self._index[name], position))
            elif math.isfinite(position) and (name in self.others or len(self.others) < MOST_NAMES):
                self.others[name], self.others_arrived[name] = position, now
        # No encoders all read exactly zero, but drivers send that before their first reading.
        if len(heard) > 2 and not any(position for _, position in heard) and not self._wiring.profile.zeros_are_real:
            self.only_zeros = not any(self.counts)
            if not self.only_zeros:
                self._conflict("Every joint read exactly zero between true readings", now)
            return
        for j, position in heard:
            self._hear_joint(j, position, now)
        if heard:
            self.only_zeros = False
            if self.recorder:
                self.recorder.state(now, self.q, self.others)

    def hear_object(self, frame: str, pose: Sequence[float], now: float) -> None:
        if not all(map(math.isfinite, pose)):
            return
        try:
            matrix = self.frame(frame, "The object's pose")
        except InputError as error:
            self._trouble["frames"] = str(error), now
            return
        # A source of positions alone may leave the quaternion at zero.
        turn = np.array(pose[3:] if any(pose[3:]) else (0, 0, 0, 1.0))
        if frame != self._wiring.rig.arm.root:
            turn = (Rotation.from_matrix(matrix[:3, :3]) * Rotation.from_quat(turn)).as_quat()
        self.object_pose = np.concatenate([matrix[:3, :3] @ pose[:3] + matrix[:3, 3], turn / math.hypot(*turn)])
        self.object_arrived = now
        if self.recorder:
            self.recorder.pose(now, self.object_pose)

    def hear_frames(self, frames: dict[str, Array]) -> None:
        """Each (4, 4) in the root frame. A pose that came before them is no longer held against the arm."""
        self.frames = frames | self.frames
        self._trouble.pop("frames", None)

    def hear_program(self, running: bool, now: float) -> None:
        if self.running and not running:
            self._trouble["program"] = "The robot's program has stopped.", now
        self.running = running

    def hear_scaling(self, value: float) -> None:
        self.scaling = value / self._wiring.profile.full_speed
        self.slowdowns += self.slowed

    @property
    def slowed(self) -> bool:
        return self.scaling is not None and not self.scaling >= SLOWED

    def frame(self, name: str, what: str) -> Array:
        """(4, 4) in the root frame."""
        if (matrix := self.frames.get(name.lstrip("/"))) is None:
            raise InputError(
                f"{what} is in the frame {name!r}, which is not known. Publish it in "
                f"{self._wiring.rig.arm.root!r}, or give that frame's place under `frames` in the profile."
            )
        return matrix

    def silent(self, since: float) -> list[str]:
        """The joints that have not been heard from since that time."""
        return [name for name, arrived in zip(self._index, self.arrived, strict=True) if arrived < since]

    def trouble(self, now: float) -> dict[str, str]:
        """What was heard of late that the arm must not run on, under "state", "frames" or "program"."""
        return {kind: text for kind, (text, when) in self._trouble.items() if now - when < MEMORY}

    def _hear_joint(self, j: int, position: float, now: float) -> None:
        name = self._wiring.names[j]
        if not math.isfinite(position):
            self._trouble["state"] = f"The position of {name} is {position}. Check the arm's driver.", now
            return
        change = position - self._raw[j]
        if self._endless[j] and abs(change) > math.pi:
            self._turns[j] -= (turns := round(change / math.tau))
            self._anchor[j] += math.tau * turns
            change -= math.tau * turns
        if abs(change) > JUMP_SLACK + self._fastest[j] * (now - self.arrived[j] + JUMP_SECONDS):
            self._conflict(f"{name} jumped by {change:.2f} rad, faster than it can move", now)
        if not abs(position - self._anchor[j]) <= STILL:
            self._anchor[j], self.moved = position, now
        self._raw[j], self.arrived[j] = position, now
        self.counts[j] += 1

    def _conflict(self, sign: str, now: float) -> None:
        text = f"{sign}, so its sources conflict.{self.publishers()} Leave one publisher for each joint."
        self._trouble["state"] = text, now
