"""Reduce a URDF to the chain of turning joints between its root and one tip."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from curriculum.errors import InputError, choose
from curriculum.space import Array
from sim.arm import Arm, Inertial, Joint, Pose

INERTIA_KEYS = ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")


def inertial(mass: float, com: Sequence[float], moments: Sequence[float]) -> Inertial:
    """From the six moments in the order of `INERTIA_KEYS`."""
    xx, xy, xz, yy, yz, zz = moments
    x, y, z = com
    return Inertial(mass=mass, com=(x, y, z), inertia=((xx, xy, xz), (xy, yy, yz), (xz, yz, zz)))


def load_urdf(
    path: Path,
    tip: str,
    accelerations: Sequence[float],
    posture: Sequence[float],
    inertials: Mapping[str, Inertial],
) -> Arm:
    """Links off the chain, such as fingers, are carried rigidly at their zero position.

    `accelerations` (rad/s^2) and `posture` (rad) run base to tip; `inertials` replace links' own.
    """
    robot = ElementTree.parse(path).getroot()
    links = {link.attrib["name"]: link for link in robot.findall("link")}
    choose("tip link", tip, links)
    joint_above = {_attribute(joint, "child", "link"): joint for joint in robot.findall("joint")}

    def joints_to(link: str) -> list[Element]:
        joint = joint_above.get(link)
        return [] if joint is None else [*joints_to(_attribute(joint, "parent", "link")), joint]

    chain = [joint for joint in joints_to(tip) if joint.get("type") != "fixed"]

    def locate(joints: list[Element]) -> tuple[int, Array]:
        """Which chain joint carries the end of `joints` (-1: none), and its pose in that joint's frame."""
        carrier, pose = -1, np.eye(4)
        for joint in joints:
            if joint in chain:
                carrier, pose = chain.index(joint), _z_onto_axis(joint).T
            else:
                pose = pose @ _origin(joint)
        return carrier, pose

    carried: dict[int, list[Inertial]] = {}
    for name, link in links.items():
        carrier, pose = locate(joints_to(name))
        carried.setdefault(carrier, []).append(_moved(inertials.get(name) or _inertial(link), pose))

    joints = []
    for index, (joint, acceleration) in enumerate(zip(chain, accelerations, strict=True)):
        _, parent = locate(joints_to(_attribute(joint, "parent", "link")))
        lower, upper = _position_limits(joint)
        joints.append(
            Joint(
                name=joint.attrib["name"],
                origin=Pose.of(parent @ _origin(joint) @ _z_onto_axis(joint)),
                inertial=_combined(carried[index]),
                lower=lower,
                upper=upper,
                velocity=float(_attribute(joint, "limit", "velocity")),
                acceleration=acceleration,
                effort=float(_attribute(joint, "limit", "effort")),
            )
        )
    return Arm(
        name=robot.attrib["name"],
        root=_attribute(joints_to(tip)[0], "parent", "link"),
        tip=tip,
        joints=tuple(joints),
        tip_origin=Pose.of(locate(joints_to(tip))[1]),
        posture=tuple(posture),
    )


def _attribute(element: Element, tag: str, name: str, default: str = "") -> str:
    child = element.find(tag)
    return default if child is None else child.get(name, default)


def _vector(element: Element, tag: str, name: str, default: str = "0 0 0") -> Array:
    return np.array(_attribute(element, tag, name, default).split(), float)


def _origin(element: Element) -> Array:
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xyz", _vector(element, "origin", "rpy")).as_matrix()
    pose[:3, 3] = _vector(element, "origin", "xyz")
    return pose


def _z_onto_axis(joint: Element) -> Array:
    pose = np.eye(4)
    rotation, _ = Rotation.align_vectors([_vector(joint, "axis", "xyz", "1 0 0")], [[0, 0, 1]])
    pose[:3, :3] = rotation.as_matrix()
    return pose


def _position_limits(joint: Element) -> tuple[float | None, float | None]:
    if joint.get("type") == "continuous":
        return None, None
    if joint.get("type") != "revolute":
        raise InputError(f"Joint {joint.get('name')} is {joint.get('type')}. Choose a tip above it.")
    lower, upper = (float(_attribute(joint, "limit", end, "0")) for end in ("lower", "upper"))
    return (
        max(lower, float(_attribute(joint, "safety_controller", "soft_lower_limit", "-inf"))),
        min(upper, float(_attribute(joint, "safety_controller", "soft_upper_limit", "inf"))),
    )


def _inertial(link: Element) -> Inertial:
    element = link.find("inertial")
    if element is None:
        return inertial(0, [0] * 3, [0] * 6)
    moments = [float(_attribute(element, "inertia", key, "0")) for key in INERTIA_KEYS]
    return _moved(inertial(float(_attribute(element, "mass", "value")), [0] * 3, moments), _origin(element))


def _moved(part: Inertial, pose: Array) -> Inertial:
    rotation = pose[:3, :3]
    com = rotation @ part.com + pose[:3, 3]
    return Inertial(mass=part.mass, com=com.tolist(), inertia=(rotation @ part.inertia @ rotation.T).tolist())


def _combined(parts: list[Inertial]) -> Inertial:
    # A massless link is only a frame, whatever inertia its file gives it.
    parts = [part for part in parts if part.mass > 0]
    masses = [part.mass for part in parts]
    com = np.average([part.com for part in parts], axis=0, weights=masses)
    inertia = np.zeros((3, 3))
    for part in parts:
        offset = part.com - com
        inertia += part.inertia + part.mass * (offset @ offset * np.eye(3) - np.outer(offset, offset))
    return Inertial(mass=sum(masses), com=com.tolist(), inertia=inertia.tolist())
