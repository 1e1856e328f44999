"""`sealegs robot`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from curriculum.errors import InputError, Unfit
from sealegs.config import ConfigSource, published_description, resolve
from sealegs.run_folder import output_path
from sim.description.loading import describe
from sim.kinematics import Chain
from sim.planning import reach
from sim.world import World


@dataclass(frozen=True)
class Understood:
    """Metres and radians, in the root frame."""

    name: str
    root: str
    tip: str
    joints: list[dict[str, Any]]
    """Base to tip: `name`, and the limits, which are None where neither the file nor the config has one."""
    q: list[float]
    tip_position: list[float]
    """At `q`."""
    tip_rotation: list[list[float]]
    reach: float
    moving_mass: float
    boxes: int
    """How many enclose the arm."""
    gripper: dict[str, Any] | None
    task: str
    fit: dict[str, Any] | None
    """The task's `layout`, `tool`, `object`, `start` pose and servo `stiffness`; None if it is beyond the arm."""
    notes: list[str]
    """What was assumed, repaired or refused."""

    def text(self) -> str:
        keys = ("lower", "upper", "velocity", "acceleration", "effort")
        rows = [
            ["joint", *keys],
            *([j["name"], *("-" if j[k] is None else f"{j[k]:.4g}" for k in keys)] for j in self.joints),
        ]
        if self.fit:
            for key in ("start", "stiffness"):
                rows = [
                    [*row, cell]
                    for row, cell in zip(rows, [key, *(f"{round(v, 3) + 0:.4g}" for v in self.fit[key])], strict=True)
                ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            f"{self.name}: {len(self.joints)} joints from {self.root} to the tip, {self.tip}",
            f"Reach {self.reach:.2f} m; {self.moving_mass:.3g} kg move; {self.boxes} boxes enclose it",
            f"Tip at {_words(self.tip_position)} m, for q = {_words(self.q)}",
            f"Gripper: {_words(self.gripper) if self.gripper else 'none'}",
            "",
            *("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows),
            "",
        ]
        if self.fit:
            lines += [
                f"For {self.task}:",
                *(f"  {key}: {_words(self.fit[key])}" for key in ("layout", "tool", "object") if self.fit[key]),
            ]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes]).rstrip()


def robot(
    robot: str | Path | None = None,
    *,
    q: Sequence[float] | None = None,
    tip: str | None = None,
    xacro_args: Mapping[str, str] | None = None,
    packages: Mapping[str, str | Path] | None = None,
    task: str | None = None,
    config: ConfigSource = None,
    draw: str | Path | None = None,
) -> Understood:
    """Read a description as `train` would, and fit a task to it.

    `draw` saves a picture of the arm in its scene: at `q` if that is given, and else at its start pose.
    """
    settings = resolve(config, dict(robot=robot, tip=tip, xacro_args=xacro_args, packages=packages, task=task))
    picture = None if draw is None else output_path(draw, (".png", ".jpg"))
    described = describe(settings, published_description(settings))
    arm, notes, world, fit = described.arm, list(described.notes), None, None
    pose = np.zeros(len(arm.joints)) if q is None else np.array(q, float)
    if pose.shape != (len(arm.joints),) or not np.isfinite(pose).all():
        raise InputError(f"--q needs one finite number for each of {', '.join(arm.joint_names)}.")
    try:
        world = World.around(arm, settings, notes.append)
        _, rig = world.set_up()
        parts = {"layout": rig.layout, "tool": rig.scene.tool, "object": rig.scene.object}
        fit = {name: part and part.model_dump(exclude_none=True) for name, part in parts.items()}
        fit |= {"start": rig.home.tolist(), "stiffness": rig.stiffness.tolist()}
    except Unfit as error:
        notes.append(str(error))
    if picture:
        from sealegs.drawing.portrait import save_portrait

        shown = pose if q is not None or world is None else np.array(world.home)
        notes += save_portrait(described, settings.scene, world, shown, picture)

    joints = [joint.model_dump(exclude={"stiffness"}) for joint in arm.joints]
    for joint in joints:
        if described.tree.joints[joint["name"]].velocity is None and "velocity" not in settings.arm.joint(
            joint["name"]
        ):
            joint["velocity"] = None
    end = Chain(arm).frames(pose[None])[0, -1]
    return Understood(
        name=arm.name,
        root=arm.root,
        tip=arm.tip,
        joints=joints,
        q=pose.tolist(),
        tip_position=end[:, 3].tolist(),
        tip_rotation=end[:, :3].tolist(),
        reach=reach(arm),
        moving_mass=math.fsum(link.inertial.mass for link in arm.links),
        boxes=len(arm.base) + sum(len(link.boxes) for link in arm.links),
        gripper=arm.gripper.model_dump() if arm.gripper else None,
        task=settings.chosen_task,
        fit=fit,
        notes=notes,
    )


def _words(value: Any) -> str:
    """As YAML has it, so that it can be pasted into a config."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_words(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_words, value))}]"
    return f"{round(value, 4) + 0:g}" if isinstance(value, float) else str(value).lower()
