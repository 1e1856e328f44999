"""Small descriptions, written for the tests, and where the makers' own are."""

from pathlib import Path

import numpy as np
import pybullet_data
import pytest
from conftest import ROOT

BULLET = Path(pybullet_data.getDataPath())
MAKERS = ROOT.parent / "shared" / "robots"
ARMS = {
    "iiwa": {"robot": BULLET / "kuka_iiwa/model.urdf"},
    "xarm": {"robot": BULLET / "xarm/xarm6_with_gripper.urdf"},
    "ur5e": {"robot": MAKERS / "ur_description/urdf/ur.urdf.xacro", "xacro_args": {"ur_type": "ur5e", "name": "ur"}},
    "fr3": {"robot": MAKERS / "franka_description/robots/fr3/fr3.urdf.xacro"},
    "so101": {"robot": MAKERS / "so101/so101_new_calib.urdf"},
    "so101 as MJCF": {"robot": MAKERS / "so101/so101_new_calib.xml"},
}


def maker(name):
    if not ARMS[name]["robot"].exists():
        pytest.skip("The makers' descriptions are not beside the repository.")
    return ARMS[name] | {"robot": str(ARMS[name]["robot"])}


def turned(axis, angle):
    """(3, 3) about x, y or z, written out."""
    c, s = np.cos(angle), np.sin(angle)
    rows = {
        "x": [[1, 0, 0], [0, c, -s], [0, s, c]],
        "y": [[c, 0, s], [0, 1, 0], [-s, 0, c]],
        "z": [[c, -s, 0], [s, c, 0], [0, 0, 1]],
    }
    return np.array(rows[axis])


TILTED = turned("z", 1.1) @ turned("y", -0.5) @ turned("x", 0.3)
"""Roll 0.3, pitch -0.5 and yaw 1.1."""


def inertial(mass, moments=None, xyz="0 0 0"):
    xx, yy, zz = moments or [mass * 0.001] * 3
    return (
        f'<inertial><origin xyz="{xyz}"/><mass value="{mass}"/><inertia ixx="{xx}" iyy="{yy}" izz="{zz}"/></inertial>'
    )


def shape(geometry, xyz="0 0 0", tag="collision"):
    return f'<{tag}><origin xyz="{xyz}"/><geometry>{geometry}</geometry></{tag}>'


def link(name, *parts):
    return f'<link name="{name}">{"".join(parts)}</link>'


def joint(name, parent, child, kind="revolute", xyz="0 0 0", rpy="0 0 0", axis="0 0 1", ends=(-3, 3), extra=""):
    limit = f'<limit lower="{ends[0]}" upper="{ends[1]}" velocity="3.1" effort="60"/>' * (kind != "fixed")
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{xyz}" rpy="{rpy}"/><axis xyz="{axis}"/>{limit}{extra}</joint>'
    )


def robot(*parts):
    return '<?xml version="1.0"?>\n<robot name="ours">\n' + "\n".join(parts) + "\n</robot>\n"


def five_joints(prefix="", base="base", at="0 0 0.1"):
    """An arm that stands straight up at zero, which its elbow's limits forbid. Two joints are continuous."""
    rows = [
        ("pan", "continuous", "0 0 1", 0.1, 2.0, (0, 0)),
        ("lift", "revolute", "0 1 0", 0.4, 2.5, (-1.6, 1.6)),
        ("elbow", "revolute", "0 1 0", 0.4, 1.5, (0.2, 2.7)),
        ("wrist", "revolute", "0 1 0", 0.08, 0.6, (-2.2, 2.2)),
        ("roll", "continuous", "0 0 1", 0.04, 0.3, (0, 0)),
    ]
    parts, parent = [], base
    for name, kind, axis, length, mass, ends in rows:
        child, middle = f"{prefix}{name}_link", f"0 0 {length / 2}"
        parts += [link(child, inertial(mass, xyz=middle), shape(f'<box size="0.05 0.05 {length}"/>', middle))]
        parts += [joint(prefix + name, parent, child, kind, at, axis=axis, ends=ends)]
        parent, at = child, f"0 0 {length}"
    return [*parts, link(f"{prefix}tcp"), joint(f"{prefix}mount", parent, f"{prefix}tcp", "fixed", at)]


def write_arm(folder, *extra, name="arm.urdf"):
    """With its joints declared tip first."""
    path = Path(folder, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    base = link("base", shape('<cylinder radius="0.06" length="0.1"/>', "0 0 0.05"))
    path.write_text(robot(*extra, *five_joints()[::-1], base), encoding="utf-8")
    return path
