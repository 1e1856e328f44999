"""Joint targets in, readings out: the seam at which a real arm replaces a simulated one."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numba import njit

from curriculum.space import Array, Draws, Space
from sim.engines import make_engine
from sim.engines.base import Engine
from sim.rig import CONTROL_PERIOD, Rig
from sim.tasks.base import Task
from sim.vision.sight import PATIENCE, Sight, Watcher, turned

ENCODER_NOISE = 1e-4
"""Radians, one standard deviation."""
POSE_NOISE = 1e-3
"""Metres, one standard deviation. A box's yaw is as uncertain as its corners are."""


@dataclass(frozen=True)
class Reading:
    """What N arms can know about themselves."""

    q: Array
    """(N, J) rad, measured."""
    object_pose: Array
    """(N, 7): position in metres, then a quaternion x, y, z, w; root frame."""
    opening: Array
    """(N,) metres between the gripper's pads."""
    sent: Array
    """(N, J) rad: the last target, as the limiter let it through."""
    blown: Array
    """(N,) true where a simulation diverged in the last step, and was reset."""
    unseen: Array | None = None
    """(N,) seconds since the object's pose was new, where it can be old."""
    lost: Array | None = None
    """(N,) true where it has been too long, and a real arm would have been stopped."""
    truth: Array | None = None
    """(N, 7): where a simulated object really is, if that may differ by more than noise. It is only for scoring."""


class Plant(Protocol):
    count: int

    def set_draws(self, draws: Draws) -> None:
        """Begin new trials. A real arm keeps the parameters that it has."""

    def reset(self, rows: Array, seed: int | None) -> Reading:
        """Bring the given arms to their start pose, with the object at its start."""

    def step(self, target: Array, active: Array, grip: Array | None = None) -> Reading:
        """Move the active (N,) arms toward target (N, J) rad, through the limiter, for a control period.

        `grip` (N,) runs from 0, open, to 1, closed.
        """

    def rest(self) -> None:
        """No episode is under way any more, and the next target may be long in coming."""

    def close(self) -> None: ...


def random_streams(seed: int | None) -> list[np.random.Generator]:
    """One stream for placing objects and one for noise: the places do not depend on how often one looks."""
    return np.random.default_rng(seed).spawn(2)


def sense(engine: Engine, rows: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Joint positions (N, J) and object poses (N, 7), with the sensors' noise in the given rows."""
    q, pose = engine.q.copy(), engine.object_pose.copy()
    _add_noise(q, pose, rows, rng.standard_normal((len(rows), q.shape[1] + 3)))
    thing = engine.rig.scene.object
    if thing and not thing.round:
        yaw = 2 * rng.standard_normal(len(rows)) * POSE_NOISE / math.hypot(*thing.extent[:2])
        pose[rows, 3:] = turned(pose[rows, 3:], yaw)
    return q, pose


@njit(cache=True)
def _add_noise(q: Array, pose: Array, rows: Array, noise: Array) -> None:
    for index, row in enumerate(rows):
        for axis in range(3):
            pose[row, axis] += POSE_NOISE * noise[index, axis]
        for joint in range(q.shape[1]):
            q[row, joint] += ENCODER_NOISE * noise[index, 3 + joint]


class SimulatedPlant:
    def __init__(
        self, engine: str, rig: Rig, task: Task, space: Space, count: int, watcher: Watcher | None = None
    ) -> None:
        """With a `watcher`, the object's pose comes from its images."""
        self.count, self._rig, self._task = count, rig, task
        self.sight: Sight | None = None
        if rig.scene.object and (watcher or any(name.startswith("pose.") for name in space.names)):
            x, y, _ = task.object_region().mean(0)
            expected = np.array([x, y, rig.scene.table.height + rig.scene.object.extent[2] / 2, 0, 0, 0, 1])
            self.sight = Sight(space, count, expected, watcher)
        self.engine = make_engine(engine, rig, space, count, CONTROL_PERIOD)
        self._limiter = rig.limiter(count)
        self._places, self._noise = random_streams(None)
        self.set_draws(space.nominal(count))
        self._teleport(np.arange(count))

    def set_draws(self, draws: Draws) -> None:
        self.engine.set_draws(draws)
        if self.sight:
            # After the joints' scatter.
            self.sight.set_draws(draws, draws.scatter[:, 2 * len(self._rig.home) :][:, :1].sum(1))

    def reset(self, rows: Array, seed: int | None) -> Reading:
        if seed is not None:
            self._places, self._noise = random_streams(seed)
        self._teleport(rows)
        return self._read(np.arange(self.count), np.zeros(self.count, bool), rows)

    def step(self, target: Array, active: Array, grip: Array | None = None) -> Reading:
        self._limiter.step(target, active)
        blown = self.engine.step(self._limiter.command(1), active, grip)
        if len(rows := blown.nonzero()[0]):
            self._teleport(rows)
        return self._read(active.nonzero()[0], blown)

    def rest(self) -> None:
        """Its time stands still."""

    def close(self) -> None:
        self.engine.close()
        if self.sight and self.sight.watcher:
            self.sight.watcher.close()

    def _teleport(self, rows: Array) -> None:
        self._limiter.reset(rows, self._rig.home)
        self.engine.reset(rows, self._rig.home)
        self.engine.place_object(rows, self._task.place_object(self._places, len(rows)))

    def _read(self, rows: Array, blown: Array, begun: Array | None = None) -> Reading:
        engine, sight, sent = self.engine, self.sight, self._limiter.waypoint.copy()
        q, pose = sense(engine, rows, self._noise)
        if sight is None:
            return Reading(q, pose, engine.opening, sent, blown)
        sight.update(engine, rows if begun is None else begun, q, pose, begun is not None, self._noise)
        ages = sight.unseen.copy()
        return Reading(q, sight.pose.copy(), engine.opening, sent, blown, ages, ages > PATIENCE, pose)
