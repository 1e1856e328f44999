"""Fit a task to an arm: its size, its place, the tool's turn and the start pose. Or say why it does not fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from curriculum.errors import InputError, Unfit
from curriculum.settings import parse
from curriculum.space import Array
from sim.arm import Arm
from sim.clearance import Clearance
from sim.kinematics import Chain
from sim.limiter import Limiter
from sim.rig import CONTROL_PERIOD
from sim.scene import Layout, Scene, SceneSettings
from sim.tasks.base import Task

PANDA_REACH, PANDA_MASS = 0.9475, 14.5
"""Metres from its first axis to its tip at the most, and the kilograms that move."""
DISTANCES = (0.5, 0.45, 0.4, 0.55, 0.35, 0.6, 0.7)
"""From the first axis to the work's centre, at full scale, in the order tried."""
QUARTERS = (0.0, math.pi, math.pi / 2, -math.pi / 2)
SHRINKING = (1.0, 0.85, 0.7, 0.55, 0.4)
SLOWING = (0.8, 0.65, 0.5, 0.4, 0.3, 0.2)
GUESSES, STARTS = 48, 4
"""Poses from which a start pose is sought, and how many of the best are tried."""
MISS = 0.001
TILT = {"firm": 0.02, "grasp": 0.35, "push": 0.35}
"""Radians by which the tool may miss its orientation, where it handles an object."""


@dataclass(frozen=True)
class Plan:
    scene: Scene
    layout: Layout
    home: tuple[float, ...]
    notes: list[str]


def reach(arm: Arm) -> float:
    """Metres from the first link's origin to the tip, on the level, at the most."""
    frames = Chain(arm).frames(arm.sample(20_000))
    return float(np.linalg.norm(frames[:, -1, :2, 3] - frames[:, 0, :2, 3], axis=1).max())


def plan(kind: type[Task], name: str, arm: Arm, scene: SceneSettings, given: dict[str, Any]) -> Plan:
    """`given` holds the keys of `Layout` that the user has fixed."""
    parse(Layout, given, "layout")
    size = max(round(reach(arm) / PANDA_REACH, 2), 0.05)
    weight = float(f"{sum(link.inertial.mass for link in arm.links) / PANDA_MASS:.2g}")
    suited = {"scale": min(size, 1.0), "mass_scale": min(max(weight, 0.001), 1.0)}
    base = Chain(arm).frames(arm.sample(100))[:, 0, :2, 3].mean(0)
    problems: list[tuple[int, str]] = []
    for shrink in (1.0,) if "scale" in given else SHRINKING:
        sizes = suited | {"scale": max(round(suited["scale"] * shrink, 2), 0.05)} | given
        fitters = [_Fitter(kind, arm, each) for each in _scenes(kind, arm, scene, sizes["scale"])]
        notes = [f"At full size, {max(problems, key=_stage)[1]}. So it is {shrink:.0%} as large."] if problems else []
        reachable: list[tuple[_Fitter, Layout, Array]] = []
        for place in _places(base, size, scene, given):
            # The work goes elsewhere around the arm only if it cannot be reached here at all.
            if reachable and place["heading"] != reachable[0][1].heading:
                break
            layout = parse(Layout, place | sizes, "layout")
            problems.append(
                (NO_START, f"the tool cannot point down at {_words(kind(fitters[0].scene, layout).start_pose())}")
            )
            # A tool that need not be turned is easier to mount.
            near = fitters[0].gets_to_start(layout)
            starts = [(score + (f is fitters[0]), f, q) for f in fitters if near for score, q in f.starts(layout)]
            for _, fitter, start in sorted(starts, key=lambda each: -each[0])[:STARTS]:
                home = fitter.settled(layout, start)
                problem = fitter.unreachable(layout, home) or fitter.too_slow(layout, home)
                if problem is None:
                    return Plan(fitter.scene, layout, tuple(home.tolist()), notes)
                problems.append(problem)
                reachable += [(fitter, layout, home)] * (problem[0] == TOO_SLOW)
        # Only a path to be followed can be slowed. A strike needs its speed.
        for speed, (fitter, layout, home) in product(() if "speed" in given else SLOWING, reachable):
            layout = layout.model_copy(update={"speed": speed})
            if fitter.scene.object is None and not fitter.too_slow(layout, home):
                notes.append(f"At full speed, {max(problems, key=_stage)[1]}. So paths are {speed:.0%} as fast.")
                return Plan(fitter.scene, layout, tuple(home.tolist()), notes)
        # A smaller swing is no gentler, and a scene is the user's to change: only reach is helped by shrinking.
        if max(problems, key=_stage)[0] != OUT_OF_REACH:
            break
    stage, reason = max(problems, key=_stage)
    raise Unfit(f"`{name}` does not fit {arm.name}: {reason}. {REMEDIES[stage]}")


NO_START, OUT_OF_REACH, BLOCKED, TOO_SLOW = range(4)
REMEDIES = (
    "Check --tip, scene.table.height and scene.tool; set layout.centre or arm.posture; or choose the task `track`.",
    "Set a smaller layout.scale or another layout.centre, check scene.table.height, or choose the task `track`.",
    "Move the work with layout.centre, set a smaller layout.scale, or change the scene.",
    "Raise velocity and acceleration under arm.joints if the arm allows it, or choose the task `track` or `push`.",
)


def _stage(problem: tuple[int, str]) -> int:
    return problem[0]


def _scenes(kind: type[Task], arm: Arm, settings: SceneSettings, scale: float) -> Iterator[Scene]:
    """One for each way that the tool may be turned."""
    defaults = kind.default_scene(arm, scale)
    thing = defaults.get("object", {})
    if settings.object and (not thing or "object.size" in kind.ranges):
        remedy = "Set `object.size` under `ranges` instead" if thing else "Leave it out"
        raise InputError(f"This task takes no scene.object. {remedy}.")
    if not thing and (idle := [name for name in kind.ranges if name.startswith("object.")]):
        raise InputError(f"The task varies {idle[0]}, but has no object. Give it one in `default_scene`.")
    # A size and a radius are different shapes, and one replaces the other.
    thing = (thing if ("size" in thing) == ("size" in settings.object) or not settings.object else {}) | settings.object
    turns = QUARTERS[:2] if kind.contact == "grasp" else QUARTERS
    for yaw in turns[:1] if "yaw" in settings.tool else turns:
        tool = defaults["tool"] | {"yaw": yaw} | settings.tool
        yield parse(Scene, settings.model_dump() | {"tool": tool, "object": thing or None}, "scene")


def _places(base: Array, size: float, scene: SceneSettings, given: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if "centre" in given:
        yield {"heading": math.atan2(*(given["centre"] - base)[::-1])}
        return
    headings = [given["heading"]] if "heading" in given else list(QUARTERS)
    if scene.table.centre and "heading" not in given:
        headings.sort(key=lambda h: -np.dot((math.cos(h), math.sin(h)), scene.table.centre - base))
    for heading, distance in product(headings, DISTANCES):
        centre = base + size * distance * np.array([math.cos(heading), math.sin(heading)])
        yield {"heading": heading, "centre": (centre.round(3) + 0.0).tolist()}


class _Fitter:
    """Tries layouts on one arm in one scene."""

    def __init__(self, kind: type[Task], arm: Arm, scene: Scene) -> None:
        self._kind, self._arm, self.scene, self._chain = kind, arm, scene, Chain(arm, scene.tool)
        self._built: Clearance | None = None
        self._tilt = math.inf if scene.object is None else TILT[kind.contact if kind.lean else "firm"]

    @property
    def _clearance(self) -> Clearance:
        self._built = self._built or Clearance(self._arm, self.scene)
        return self._built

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
        if self._kind.lean and not (chain.misses(q, poses)[0] < 1e-5).any():
            # An arm of few joints gets as near to pointing down as it can.
            q = chain.solve(q, poses, guesses.mean(0), 1e-3)
        lower, upper = arm.limit("lower"), arm.limit("upper")
        if arm.posture is None:
            unwound = np.where(np.abs(arm.coupling).sum(0) == 1, (q + math.pi) % (2 * math.pi) - math.pi, q)
            q = np.where((lower < unwound) & (unwound < upper), unwound, q)
        distance, angle = chain.misses(q, poses)
        q = q[(distance < MISS) & (angle < min(self._tilt, angle.min() + 0.02))]
        if not len(q):
            return []
        # Elbow up, facing the work, and with room in every joint.
        frames, room = chain.frames(q), np.minimum(np.minimum(q - lower, upper - q), 1.5)
        height = frames[:, :, 2, 3].mean(1) / np.linalg.norm(frames[0, -1, :, 3] - frames[0, 0, :, 3])
        score = 50 * height + room.sum(1) - 0.1 * np.abs(q).sum(1) - 100 * (self._clearance.gaps(q).min(1) < 0)
        q, score = q[np.argsort(-score)], -np.sort(-score)
        return [(score[i], q[i]) for i in range(len(q)) if (np.abs(q[:i] - q[i]).max(1) > 0.5).all()]

    def unreachable(self, layout: Layout, home: Array) -> tuple[int, str] | None:
        task = self._kind(self.scene, layout)
        poses = task.reach()
        q = self._chain.solve(np.tile(home, (len(poses), 1)), poses, home, task.lean)
        distance, angle = self._chain.misses(q, poses)
        if distance.max() > MISS:
            return OUT_OF_REACH, f"the tool cannot reach {_words(poses[distance.argmax()])}"
        if angle.max() > self._tilt:
            return OUT_OF_REACH, f"the tool cannot point down and turn as it must at {_words(poses[angle.argmax()])}"
        q = np.vstack([home, q, (home + q) / 2]) if self.scene.object is None else np.vstack([home, q])
        if conflict := self._clearance.conflict(q):
            own = "keep-out" not in conflict and "table" not in conflict
            return OUT_OF_REACH if own else BLOCKED, conflict
        table = self.scene.table
        if table.centre and table.size and self.scene.object:
            beyond = (np.abs(task.ground()[:, :2] - table.centre) - np.divide(table.size, 2)).max()
            if beyond > 0:
                return BLOCKED, f"the object would pass the table's edge by {beyond * 100:.0f} cm"
        return None

    def too_slow(self, layout: Layout, home: Array) -> tuple[int, str] | None:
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
        return (
            (TOO_SLOW, f"the joints' limits hold the tool {worst * 1000:.0f} mm behind its path")
            if worst > allowed
            else None
        )


def _words(pose: Array) -> str:
    return f"{(pose[:, 3].round(3) + 0.0).tolist()} m"
