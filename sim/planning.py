"""Fit a task to an arm: its size, its place, the tool's turn and the start pose. Or say why it does not fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, product
from typing import Any

import numpy as np

from curriculum.errors import InputError, Unfit
from curriculum.settings import parse
from curriculum.space import Array
from sim.arm import Arm
from sim.fitter import Fitter, Problem, Stage
from sim.kinematics import Chain
from sim.scene import Layout, Scene, SceneSettings
from sim.tasks.base import Task

PANDA_REACH, PANDA_MASS = 0.9475, 14.5
"""Metres from its first axis to its tip at the most, and the kilograms that move."""
DISTANCES = (0.5, 0.45, 0.4, 0.55, 0.35, 0.6, 0.7)
"""From the first axis to the work's centre, at full scale, in the order tried."""
QUARTERS = (0.0, math.pi, math.pi / 2, -math.pi / 2)
SHRINKING = (1.0, 0.85, 0.7, 0.55, 0.4)
SLOWING = (0.8, 0.65, 0.5, 0.4, 0.3, 0.2)
STARTS = 4
"""How many of the best start poses are tried at each place."""
REMEDIES = {
    Stage.NO_START: "Check --tip, scene.table.height and scene.tool, or set layout.centre or arm.posture.",
    Stage.OUT_OF_REACH: "Set a smaller layout.scale or another layout.centre, or check scene.table.height.",
    Stage.BLOCKED: "Move the work with layout.centre, set a smaller layout.scale, or change the scene.",
    Stage.TOO_SLOW: "Raise velocity and acceleration under arm.joints, if the arm allows it.",
}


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
    at_full_size = ""
    for shrink in (1.0,) if "scale" in given else SHRINKING:
        sizes = suited | {"scale": max(round(suited["scale"] * shrink, 2), 0.05)} | given
        fitters = [Fitter(kind, arm, each) for each in _scenes(kind, arm, scene, sizes["scale"])]
        layouts = [parse(Layout, place | sizes, "layout") for place in _places(base, size, scene, given)]
        found = _search(fitters, layouts, "speed" in given)
        if isinstance(found, Plan):
            shrunk = [f"At full size, {at_full_size}. So the task is {shrink:.0%} as large."] * (shrink < 1)
            return replace(found, notes=shrunk + found.notes)
        stage, reason = found
        at_full_size = at_full_size or reason
        # A smaller swing is no gentler, and an object does not get smaller because something is in the way.
        if not (stage == Stage.OUT_OF_REACH or (stage == Stage.BLOCKED and not fitters[0].scene.object)):
            break
    easier = " Or choose the task `track`, which asks least of an arm." * (name != "track")
    raise Unfit(f"`{name}` does not fit {arm.name}: {reason}. {REMEDIES[stage]}{easier}")


def _search(fitters: list[Fitter], layouts: list[Layout], fixed_speed: bool) -> Plan | Problem:
    """The first layout that works, or else the problem of the one that got furthest."""
    worst, slow = fitters[0].no_start(layouts[0]), []
    for heading, places in groupby(layouts, lambda layout: layout.heading):
        # Only an arm that cannot reach ahead works elsewhere. The user has not said that the room there is free.
        if worst.stage >= Stage.BLOCKED:
            break
        notes = [f"Ahead, {worst.reason}. So layout.heading is {heading:.2f}."] * (heading != layouts[0].heading)
        for layout in filter(fitters[0].gets_to_start, places):
            # A tool that need not be turned is easier to mount.
            starts = [(score + (f is fitters[0]), f, q) for f in fitters for score, q in f.starts(layout)]
            for _, fitter, start in sorted(starts, key=lambda each: -each[0])[:STARTS]:
                home = fitter.settled(layout, start)
                problem = fitter.unreachable(layout, home) or fitter.too_slow(layout, home)
                if problem is None:
                    return Plan(fitter.scene, layout, tuple(home.tolist()), notes)
                worst = max(worst, problem, key=lambda each: each.stage)
                # Only a path to be followed can be slowed. A strike needs its speed.
                if problem.stage == Stage.TOO_SLOW and not (fixed_speed or fitter.scene.object):
                    slow.append((fitter, layout, home, notes))
    for speed, (fitter, layout, home, notes) in product(SLOWING, slow):
        layout = layout.model_copy(update={"speed": speed})
        if not fitter.too_slow(layout, home):
            note = f"At full speed, {worst.reason}. So paths are {speed:.0%} as fast."
            return Plan(fitter.scene, layout, tuple(home.tolist()), [*notes, note])
    return worst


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
