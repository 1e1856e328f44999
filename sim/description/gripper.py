"""Measure a two-fingered gripper from the shapes of its fingers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from curriculum.space import Array
from sim.description.meshes import moved
from sim.description.tip import branches
from sim.description.tree import Tree, TreeJoint

STOPS = 25
"""Positions at which a finger is looked at, over its range."""
PAD_SHARE = 0.3
"""The part of a finger's length, at its end, that grips."""
RETREAT = 0.25
"""A swinging finger is open once its end has drawn back by this share of its length."""
FORCE, SPEED = 20.0, 0.1
"""N and m/s, where the description has no limits."""


@dataclass(frozen=True)
class Hand:
    closing: Array
    """(3,): the direction in which the fingers open, in the tip's frame."""
    gripper: dict[str, Any]
    """The fields of a `Gripper`."""


def measure_hand(tree: Tree, last: str, tip: str, outward: Array, clouds: dict[str, Array]) -> Hand | None:
    """`last` is the arm's last link, `outward` (3,) is in the tip's frame, and `clouds` (M, 3) in their links'."""
    fingers = [link for joint in branches(tree, last) for link in tree.subtree(joint.child)]
    drivers = {driver.name: driver for link in fingers if (driver := tree.driver(tree.above[link])[0]).moves}
    shaped = [link for link in fingers if link in clouds]
    # A crank that only turns on the spot, as some files have for the motor, has no limits.
    drives = [
        joint for joint in drivers.values() if np.isfinite(joint.upper - joint.lower) and joint.upper > joint.lower
    ]
    if not shaped or not 1 <= len(drives) <= 2:
        return None

    def points(values: dict[str, float], links: list[str]) -> Array:
        poses = tree.poses(values)
        into_tip = np.linalg.inv(poses[tip])
        return np.concatenate([moved(clouds[link][:2000], into_tip @ poses[link]) for link in links])

    middle = {joint.name: (joint.lower + joint.upper) / 2 for joint in drives}
    palm = [link for link in tree.subtree(last, rigid=True) if link in clouds]
    found = points(middle, shaped)
    # Each drive opens toward the end of its range at which the fingers' ends are further from the tool's axis.
    ranges, closing = {}, np.zeros(3)
    for joint in drives:
        low, high = (points(middle | {joint.name: end}, shaped) for end in (joint.lower, joint.upper))
        ends = _distal(low @ outward) | _distal(high @ outward)
        sideways = [(cloud - np.outer(cloud @ outward, outward))[ends] for cloud in (low, high)]
        opens_up = np.square(sideways[1]).sum() > np.square(sideways[0]).sum()
        ranges[joint.name] = (joint.lower, joint.upper) if opens_up else (joint.upper, joint.lower)
        travel = (sideways[1] - sideways[0]) * (1 if opens_up else -1)
        closing = np.linalg.svd(travel, full_matrices=False)[2][0]
        closing *= np.sign(closing @ travel[np.abs(travel @ closing).argmax()])

    def at(share: float) -> dict[str, float]:
        return {name: closed + share * (wide - closed) for name, (closed, wide) in ranges.items()}

    shut = points(at(0), shaped)
    opening = (points(at(0.3), shaped) - shut) @ closing
    ends = _distal(shut @ outward)
    near, far = ends & (opening > 1e-4), ends & (opening < -1e-4)
    one_sided = not far.any()
    if not near.any() or (one_sided and not palm):
        return None
    length, across = np.ptp(shut @ outward), np.cross(closing, outward)
    thumb = points({}, palm) if one_sided else found[:0]
    thumb = thumb[thumb @ outward >= (shut[near] @ outward).min()]
    if one_sided and not len(thumb):
        return None

    # For each stop: the inner face of each pad, and how far out the fingers end.
    shares, faces = np.linspace(0, 1, STOPS), []
    for share in shares:
        cloud = points(at(share), shaped)
        other = thumb if one_sided else cloud[far]
        faces.append(((cloud[near] @ closing).min(), (other @ closing).max(), (cloud[near] @ outward).max()))
    inner, opposite, reach = np.transpose(faces)
    gaps = inner - opposite
    widest = int(np.argmax(np.where(reach >= reach.max() - RETREAT * length, gaps, -1)))
    if gaps[widest] < 0.005 or gaps[widest] < 2 * gaps[0]:
        return None

    pad, side = PAD_SHARE * length, shut[near] @ across
    centre = closing * (inner + opposite)[widest] / 2 + across * (side.min() + side.max()) / 2
    centre = centre + outward * (reach[0] - pad / 2)
    # Metres that a pad moves for a unit of its drive.
    drive: TreeJoint = drives[0]
    lever = (inner[widest] - inner[0]) / (shares[widest] * (drive.upper - drive.lower))
    closed = max(int(np.argmax(gaps > 0)) - 1, 0)
    fields = {
        "joints": {name: (at(shares[closed])[name], at(shares[widest])[name]) for name in ranges},
        "opening": round(gaps[widest], 4),
        "centre": (centre.round(4) + 0.0).tolist(),
        "pad": np.round([np.ptp(side), pad / 2, pad], 4).tolist(),
        "force": round(drive.effort / lever, 3) if drive.effort else FORCE,
        "speed": round(drive.velocity * lever, 3) if drive.velocity else SPEED,
        "one_sided": one_sided,
    }
    return Hand(closing, fields)


def _distal(height: Array) -> Array:
    return height >= height.max() - PAD_SHARE * np.ptp(height)
