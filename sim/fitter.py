"""Try one layout of a task on one arm: find start poses, and see what stands in the way."""

import math
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from curriculum.space import Array
from sim.arm import Arm
from sim.clearance import Clearance
from sim.kinematics import Chain
from sim.limiter import Limiter
from sim.rig import CONTROL_PERIOD
from sim.scene import Layout, Scene
from sim.tasks.base import Task

GUESSES = 48
"""Poses from which a start pose is sought."""
MISS = 0.001
FIRM_TILT, LEANING_TILT = 0.02, 0.35
"""Radians by which the tool may miss its orientation, where it handles an object."""


class Stage(IntEnum):
    """How far a layout got."""

    NO_START, OUT_OF_REACH, BLOCKED, TOO_SLOW = range(4)


class Problem(NamedTuple):
    stage: Stage
    reason: str


class Fitter:
    def __init__(self, kind: type[Task], arm: Arm, scene: Scene) -> None:
        self._kind, self._arm, self.scene, self._chain = kind, arm, scene, Chain(arm, scene.tool)
        self._tilt = math.inf if scene.object is None else LEANING_TILT if kind.lean else FIRM_TILT

    @cached_property
    def _clearance(self) -> Clearance:
        return Clearance(self._arm, self.scene)

    def settled(self, layout: Layout, q: Array) -> Array:
        """The start pose near q (J,) that the task's controller would leave as it is."""
        pose = self._kind(self.scene, layout).start_pose()[None]
        for _ in range(20 if self._kind.lean else 0):
            q = self._chain.solve(q[None], pose, q, self._kind.lean)[0]
        return q

    def gets_to_start(self, layout: Layout) -> bool:
        """In any orientation."""
        guesses = self._arm.sample(GUESSES // 4)
        poses = np.tile(self._kind(self.scene, layout).start_pose(), (len(guesses), 1, 1))
        return bool(self._chain.misses(self._chain.solve(guesses, poses, lean=1.0), poses)[0].min() < 10 * MISS)

    def starts(self, layout: Layout) -> list[tuple[float, Array]]:
        """Different joint positions (J,) at the start pose, each with a score."""
        pose = self._kind(self.scene, layout).start_pose()
        arm, chain = self._arm, self._chain
        guesses = arm.sample(GUESSES) if arm.posture is None else np.array([arm.posture])
        poses = np.tile(pose, (len(guesses), 1, 1))
        q = chain.solve(guesses, poses)
        if arm.posture is None and len(arm.joints) > 6:
            # Spare joints go toward the middle of their ranges.
            q = chain.solve(chain.solve(q, poses, arm.sample(1000).mean(0), 0.01), poses)
        if self._kind.lean and not (np.maximum(*chain.misses(q, poses)) < 1e-4).any():
            # An arm of few joints gets as near to pointing down as it can.
            q = chain.solve(q, poses, guesses.mean(0), 1e-3)
        lower, upper = arm.limit("lower"), arm.limit("upper")
        if arm.posture is None:
            unwound = np.where(np.abs(arm.coupling).sum(0) == 1, (q + math.pi) % (2 * math.pi) - math.pi, q)
            q = np.where((lower < unwound) & (unwound < upper), unwound, q)
        distance, angle = chain.misses(q, poses)
        angle[distance > MISS] = np.inf
        q = q[angle < min(self._tilt, angle.min() + 0.02)]
        if not len(q):
            return []
        # Elbow up, facing the work, and with room in every joint.
        frames, room = chain.frames(q), np.minimum(np.minimum(q - lower, upper - q), 1.5)
        height = frames[:, :, 2, 3].mean(1) / np.linalg.norm(frames[0, -1, :, 3] - frames[0, 0, :, 3])
        wound = 0.1 * np.abs(q).sum(1) + 0.5 * np.abs(q[:, 0])
        score = 50 * height + room.sum(1) - wound - 100 * (self._clearance.gaps(q).min(1) < 0)
        q, score = q[np.argsort(-score)], -np.sort(-score)
        return [(score[i], q[i]) for i in range(len(q)) if (np.abs(q[:i] - q[i]).max(1) > 0.5).all()]

    def no_start(self, layout: Layout) -> Problem:
        return Problem(
            Stage.NO_START, f"the tool cannot point down at {_words(self._kind(self.scene, layout).start_pose())}"
        )

    def unreachable(self, layout: Layout, home: Array) -> Problem | None:
        task, table = self._kind(self.scene, layout), self.scene.table
        poses = task.reach()
        q = self._chain.solve(np.tile(home, (len(poses), 1)), poses, home, task.lean)
        distance, angle = self._chain.misses(q, poses)
        if distance.max() > MISS:
            return Problem(Stage.OUT_OF_REACH, f"the tool cannot reach {_words(poses[distance.argmax()])}")
        if angle.max() > self._tilt:
            place = _words(poses[angle.argmax()])
            return Problem(Stage.OUT_OF_REACH, f"the tool cannot point down and turn as it must at {place}")
        q = np.vstack([home, q])
        if conflict := self._clearance.conflict(q):
            own = self._clearance.inward[self._clearance.gaps(q).min(0).argmin()]
            return Problem(Stage.OUT_OF_REACH if own else Stage.BLOCKED, conflict)
        if self.scene.keep_out:
            # A box may also stand between the extremes.
            rng = np.random.default_rng(0)
            between = np.einsum("ni,nij->nj", rng.dirichlet(np.ones(3), 2000), rng.choice(q, (2000, 3)))
            if conflict := self._clearance.conflict(between, "keep-out"):
                return Problem(Stage.BLOCKED, conflict)
        if table.centre and table.size and self.scene.object:
            beyond = (np.abs(task.ground()[:, :2] - table.centre) - np.divide(table.size, 2)).max()
            if beyond > 0:
                return Problem(Stage.BLOCKED, f"the object would pass the table's edge by {beyond * 100:.0f} cm")
        return None

    def too_slow(self, layout: Layout, home: Array) -> Problem | None:
        task = self._kind(self.scene, layout)
        if (sprints := task.sprints()) is None:
            return None
        paths, allowed = sprints
        count = paths.shape[1]
        limiter, every = Limiter(self._arm, self._clearance, CONTROL_PERIOD, count), np.ones(count, bool)
        limiter.reset(np.arange(count), home)
        target, behind = np.empty((count, len(home))), []
        for poses in paths:
            self._chain.toward(limiter.waypoint, np.ascontiguousarray(poses), every, target, home, task.lean)
            limiter.step(target, every)
            behind.append(self._chain.misses(limiter.waypoint, poses)[0])
        worst = np.sqrt(np.square(behind).mean(0)).max() if self.scene.object is None else np.max(behind)
        if worst <= allowed:
            return None
        return Problem(Stage.TOO_SLOW, f"the joints' limits hold the tool {worst * 1000:.0f} mm behind its path")


def _words(pose: Array) -> str:
    return f"{(pose[:, 3].round(3) + 0.0).tolist()} m"
