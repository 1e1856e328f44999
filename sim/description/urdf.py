"""Read a URDF into a tree."""

import math
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np

from curriculum.errors import InputError
from curriculum.space import Array
from sim.arm import Inertial, from_rpy, transform
from sim.description import inertia
from sim.description.files import Finder
from sim.description.meshes import primitive, read_mesh
from sim.description.tree import Shape, Tree, TreeJoint, TreeLink


def read_urdf(robot: Element, finder: Finder) -> Tree:
    notes: list[str] = []
    narrowed: list[str] = []
    links, joints = [], []
    for element in robot:
        try:
            if element.tag == "link":
                links.append(_link(element, finder))
            elif element.tag == "joint":
                joints.append(_joint(element, notes, narrowed))
        except InputError as error:
            raise InputError(f"In {element.tag} {element.get('name', '(unnamed)')}: {error}") from None
    if narrowed:
        notes.append(f"The safety_controller's limits are the narrower, and hold, for {', '.join(narrowed)}.")
    return Tree(robot.get("name", "arm"), links, joints, notes)


def _text(element: Element, tag: str, name: str, default: str | None = None) -> str:
    child = element.find(tag)
    value = default if child is None else child.get(name, default)
    if value is None:
        raise InputError(f"<{element.tag if tag == '.' else tag}> has no `{name}`. Add it.")
    return value


def _numbers(element: Element, tag: str, name: str, count: int, default: str | None = None) -> Array:
    text = _text(element, tag, name, default)
    try:
        numbers = np.array(text.split(), float)
    except ValueError:
        numbers = np.empty(0)
    # Only a limit can be infinite.
    if len(numbers) != count or not (np.abs(numbers) <= (math.inf if "limit" in tag + name else 1e9)).all():
        raise InputError(f'{name}="{text:.60}" in <{tag}> is not {count} finite number{"s" * (count > 1)}. Mend it.')
    return numbers


def _number(element: Element, tag: str, name: str, default: str | None = None) -> float:
    return float(_numbers(element, tag, name, 1, default)[0])


def _origin(element: Element) -> Array:
    xyz, rpy = (_numbers(element, "origin", name, 3, "0 0 0") for name in ("xyz", "rpy"))
    return transform(xyz, from_rpy(rpy))


def _link(element: Element, finder: Finder) -> TreeLink:
    collisions, visuals = ([_shape(part, finder) for part in element.findall(tag)] for tag in ("collision", "visual"))
    return TreeLink(_text(element, ".", "name"), _inertial(element.find("inertial")), collisions, visuals)


def _inertial(element: Element | None) -> Inertial | None:
    if element is None:
        return None
    mass = _number(element, "mass", "value", "0")
    if mass < 0:
        raise InputError(f"Its mass is {mass:g} kg. Give 0 or more.")
    moments = [_number(element, "inertia", key, "0") for key in ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")]
    return inertia.moved(Inertial(mass=mass, com=(0, 0, 0), inertia=inertia.symmetric(moments)), _origin(element))


def _shape(element: Element, finder: Finder) -> Shape:
    pose, form = _origin(element), element.find("geometry/*")
    kind = "" if form is None else form.tag
    number = partial(_number, element, f"geometry/{kind}")
    try:
        if kind == "mesh":
            # Some exporters write one factor for all three axes.
            count = 1 if len(_text(element, "geometry/mesh", "scale", "").split()) == 1 else 3
            scale = _numbers(element, "geometry/mesh", "scale", count, "1 1 1")
            return Shape(pose, partial(read_mesh, finder.file(_text(element, "geometry/mesh", "filename")), scale))
        if kind == "box":
            size = _numbers(element, "geometry/box", "size", 3)
        elif kind in ("sphere", "cylinder", "capsule"):
            size = np.full(3, 2 * number("radius"))
            size[2] = (kind != "cylinder") * size[2] + (0 if kind == "sphere" else number("length"))
        else:
            raise InputError(f"<{element.tag}> has no box, cylinder, sphere or mesh.")
    except InputError as error:
        return Shape(pose, Shape.absent(str(error)), str(error))
    return Shape(pose, partial(primitive, kind, size))


def _joint(element: Element, notes: list[str], narrowed: list[str]) -> TreeJoint:
    name, kind = _text(element, ".", "name"), _text(element, ".", "type")
    joint = TreeJoint(
        name, "fixed", _text(element, "parent", "link"), _text(element, "child", "link"), _origin(element)
    )
    if kind in ("floating", "planar"):
        notes.append(f"Joint {name} is {kind}, and is taken as fixed.")
    elif kind == "spherical":
        joint.kind = "ball"
    elif kind in ("revolute", "continuous", "prismatic"):
        joint.kind = "slides" if kind == "prismatic" else "turns"
        axis = _numbers(element, "axis", "xyz", 3, "1 0 0")
        if not axis.any():
            raise InputError("Its axis is 0 0 0. Give it a direction.")
        joint.axis = axis / np.linalg.norm(axis)
        rates = (_number(element, "limit", key, "0") for key in ("velocity", "effort"))
        joint.velocity, joint.effort = (rate if 0 < rate < math.inf else None for rate in rates)
        if kind != "continuous":
            joint.lower, joint.upper = _position_limits(element, narrowed)
        if element.find("mimic") is not None:
            multiplier, offset = _number(element, "mimic", "multiplier", "1"), _number(element, "mimic", "offset", "0")
            joint.mimic = _text(element, "mimic", "joint"), multiplier, offset
    elif kind != "fixed":
        raise InputError(f"Its type is {kind!r}. Use revolute, continuous, prismatic or fixed.")
    return joint


def _position_limits(joint: Element, narrowed: list[str]) -> tuple[float, float]:
    lower, upper = (_number(joint, "limit", end, "0") for end in ("lower", "upper"))
    soft_lower = _number(joint, "safety_controller", "soft_lower_limit", "-inf")
    soft_upper = _number(joint, "safety_controller", "soft_upper_limit", "inf")
    # Exporters fill an unused safety_controller with zeros.
    if soft_lower < soft_upper and (soft_lower > lower or soft_upper < upper):
        narrowed.append(joint.attrib["name"])
        return max(lower, soft_lower), min(upper, soft_upper)
    return lower, upper
