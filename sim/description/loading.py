"""From the user's settings to an arm, with an account of what was assumed and repaired."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from curriculum.errors import InputError
from curriculum.settings import merged, parse
from sim.arm import Arm
from sim.description.built_in import BUILT_IN
from sim.description.files import MAX_TEXT_MB, Finder, check_size, parse_xml
from sim.description.reduction import reduce_tree
from sim.description.settings import ALL, Robot
from sim.description.tree import Tree
from sim.description.urdf import read_urdf


@dataclass(frozen=True)
class Described:
    arm: Arm
    tree: Tree
    notes: list[str]


def describe(robot: Robot, text: str | None = None) -> Described:
    """`text` is the description itself, where `robot` names a topic and not a file."""
    if robot.robot in BUILT_IN:
        return _built_in(robot.model_dump_json(include=set(Robot.model_fields), exclude_defaults=True), robot.robot)
    path = Path(robot.robot).expanduser()
    if text is None and not path.is_file():
        raise InputError(
            f"Unknown robot {robot.robot!r}. Give a URDF, xacro or MJCF file, or one of: {', '.join(BUILT_IN)}."
        )
    try:
        tree = read_tree(robot, text)
        arm = reduce_tree(tree, robot.tip, robot.arm)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}. Check the path.") from None
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
    return Described(arm, tree, tree.notes)


@cache
def _built_in(settings: str, name: str) -> Described:
    """`settings` is the user's `Robot`, as JSON. The file never changes, so many environments share one reading."""
    preset, robot = BUILT_IN[name](), Robot.model_validate_json(settings)
    # What the user sets for all joints outranks what the preset has for each.
    for limits in preset["arm"]["joints"].values():
        limits |= robot.arm.joint(ALL)
    if robot.tip or any(joint.locked is not None for joint in robot.arm.joints.values()):
        del preset["arm"]["posture"]
    own = robot.model_dump(exclude={"robot"}, exclude_defaults=True)
    # Its repairs are known, and no news to the user.
    return replace(describe(parse(Robot, merged(preset, own), "")), notes=[])


def read_tree(robot: Robot, text: str | None = None) -> Tree:
    path = Path(robot.robot).expanduser()
    if text is None:
        check_size(path, MAX_TEXT_MB)
    root = parse_xml(path.read_bytes() if text is None else text, path)
    # A topic has no folder, so its packages are sought around the working one.
    finder = Finder(path if text is None else Path(path.name), robot.packages)
    if path.suffix.lower() == ".xacro" or any("xacro" in element.tag for element in root.iter()):
        from sim.description.xacro_file import expand

        root = parse_xml(expand(path, robot.xacro_args, finder), path)
    elif robot.xacro_args:
        raise InputError("It is not a xacro file, so it takes no arguments. Leave --xacro-arg out.")
    # A default namespace, as some exporters write, would hide every tag.
    namespace, brace, kind = root.tag.rpartition("}")
    for element in root.iter():
        element.tag = element.tag.removeprefix(namespace + brace)
    if kind == "mujoco":
        from sim.description.mjcf import read_mjcf

        return read_mjcf(root, path, finder)
    if kind != "robot":
        raise InputError(f"Its root element is <{kind}>. Give a URDF (<robot>), a xacro or an MJCF (<mujoco>) file.")
    return read_urdf(root, finder)
