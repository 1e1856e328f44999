"""The small moves that the checks and the guided jog make. Each is (T, J): one target a control period."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from curriculum.errors import RobotFault
from curriculum.space import Array
from robot_bridge.homing import JOINT_SHARE, Mover, obstruction, raised
from sim.rig import CONTROL_PERIOD

HEADROOM = 0.15
"""Metres over the object's top, at full scale, at which the tool waits."""
STEP, STEP_TRAVEL = 0.08, 0.05
"""The most radians of a step, which is less than a tracking error; and the most metres that it takes the tool."""
STEP_SECONDS = 0.8
SWEEP_SECONDS, RUN_UP = 0.6, 0.2
WAVE, WAVE_SECONDS = 0.05, 2.4


class Moves:
    def __init__(self, mover: Mover) -> None:
        self._mover, self._rig = mover, mover.rig

    @cached_property
    def perch(self) -> Array:
        """(J,): where each of the checks' moves begins."""
        return raised(self._rig, self._rig.home, HEADROOM)

    def nudge(self, start: Array, joint: int) -> Array:
        """(J,): start, with one joint turned a little."""
        size, axis = min(STEP, STEP_TRAVEL / max(self._levers(start)[joint], 1e-6)), np.eye(len(start))[joint]
        return self._clearest(np.linspace(start, start + way * size * axis, 10) for way in (1, -1))[-1]

    def step(self, joint: int) -> Array:
        return np.tile(self.nudge(self.perch, joint), (round(STEP_SECONDS / CONTROL_PERIOD), 1))

    def sweep(self) -> Array:
        """It ends in full flight, with the tool at the profile's `home_speed` if its joint allows that."""
        levers, arm = self._levers(self.perch), self._rig.arm
        times = np.arange(0, SWEEP_SECONDS + 0.4, CONTROL_PERIOD)
        turned = np.where(times < RUN_UP, times**2 / (2 * RUN_UP), times - RUN_UP / 2)
        rates = np.minimum(
            min(self._mover.tool_speed, 0.25 * self._rig.layout.scale) / np.maximum(levers, 1e-6),
            arm.limit("velocity") * min(JOINT_SHARE, self._mover.pace),
        )
        joints = np.flatnonzero(rates * levers > 0.7 * (rates * levers).max())
        axes = [way * rates[j] * np.eye(len(rates))[j] for j in joints for way in (1, -1)]
        # Checked for longer than it is run, so that there is room to stop in.
        path = self._clearest(self.perch + np.outer(turned, axis) for axis in axes)
        return path[: round(SWEEP_SECONDS / CONTROL_PERIOD)]

    def wave(self) -> Array:
        """Every joint at once, each at a frequency of its own."""
        phase = np.linspace(0, 1, round(WAVE_SECONDS / CONTROL_PERIOD))[:, None]
        cycles = 1.5 + 0.5 * (np.arange(len(self.perch)) % 3)
        shape = np.sin(math.pi * phase) ** 2 * np.sin(math.tau * cycles * phase)
        return self._clearest(self.perch + size * shape for size in (WAVE, -WAVE))

    def excitation(self, seconds: float) -> Array:
        """Each joint has a slow wave, which shows friction and play, and a quick one, which tells delay from lag."""
        arm, joints = self._rig.arm, np.arange(len(self.perch))
        times = np.arange(0, seconds, CONTROL_PERIOD)[:, None]
        # No two joints keep in step, so that each one's load on the others can be told apart.
        slow, quick = (np.sin(math.tau * low * (1 + 0.618 * joints % 1) * times + joints) for low in (0.16, 0.9))
        ease = np.sin(math.pi / 2 * np.minimum(np.minimum(times, times[-1] - times), 1)) ** 2
        sizes = np.minimum(STEP, STEP_TRAVEL * self._rig.layout.scale / 2 / np.maximum(self._levers(self.perch), 1e-6))
        shape = ease * sizes * (0.8 * slow + 0.2 * quick)
        tool = self._rig.chain.frames(self.perch + shape)[:, -1, :, 3]
        excess = max(
            np.linalg.norm(np.diff(tool, axis=0), axis=1).max() / CONTROL_PERIOD / self._mover.tool_speed,
            (np.abs(np.diff(shape, axis=0)) / CONTROL_PERIOD / arm.limit("velocity")).max()
            / min(JOINT_SHARE, self._mover.pace),
            (np.abs(np.diff(shape, 2, axis=0)) / CONTROL_PERIOD**2 / arm.limit("acceleration")).max() / JOINT_SHARE,
        )
        return self._clearest(self.perch + share * shape / max(excess, 1) for share in (1, -1, 0.5, -0.5))

    def _levers(self, q: Array) -> Array:
        return np.linalg.norm(self._rig.chain.jacobian(q)[:3], axis=0)

    def _clearest(self, paths: Iterable[Array]) -> Array:
        """The first that nothing obstructs and that keeps the tool about as high as any does."""
        tried = [(path, obstruction(self._rig, path)) for path in paths]
        free = [path for path, obstacle in tried if obstacle is None]
        if not free:
            raise RobotFault(f"There is no room for a small test move. {tried[0][1]}")
        heights = np.array([self._rig.chain.frames(path)[:, -1, 2, 3].min() for path in free])
        return free[int(np.argmax(heights >= heights.max() - 0.02 * self._rig.layout.scale))]
