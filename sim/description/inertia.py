"""Move, add up, estimate and repair inertias."""

from collections.abc import Sequence

import numpy as np

from curriculum.space import Array
from sim.arm import Box, Inertial, Matrix

DENSITY = 800.0
"""kg/m^3 of the boxes around a link, where nothing tells its mass. Those of real arms lie near it."""
SMALLEST_GYRATION = 0.002
"""Metres. Engines cannot turn a point."""
NOTHING = Inertial(mass=0, com=(0, 0, 0), inertia=((0, 0, 0),) * 3)


def symmetric(moments: Sequence[float]) -> Matrix:
    """From ixx, ixy, ixz, iyy, iyz, izz."""
    xx, xy, xz, yy, yz, zz = moments
    return (xx, xy, xz), (xy, yy, yz), (xz, yz, zz)


def moved(part: Inertial, pose: Array) -> Inertial:
    rotation = pose[:3, :3]
    com = rotation @ part.com + pose[:3, 3]
    return Inertial(mass=part.mass, com=com.tolist(), inertia=(rotation @ part.inertia @ rotation.T).tolist())


def combined(parts: Sequence[Inertial]) -> Inertial:
    # A massless link is only a frame, whatever inertia its file gives it.
    parts = [part for part in parts if part.mass > 0]
    if not parts:
        return NOTHING
    masses = [part.mass for part in parts]
    com = np.average([part.com for part in parts], axis=0, weights=masses)
    inertia = np.zeros((3, 3))
    for part in parts:
        offset = part.com - com
        inertia += part.inertia + part.mass * (offset @ offset * np.eye(3) - np.outer(offset, offset))
    return Inertial(mass=sum(masses), com=com.tolist(), inertia=inertia.tolist())


def of_boxes(boxes: Sequence[Box], mass: float | None = None) -> Inertial:
    """Filled evenly."""
    volumes = np.array([np.prod(box.size) for box in boxes])
    masses = volumes * (DENSITY if mass is None else mass / volumes.sum())
    parts = []
    for box, share in zip(boxes, masses.tolist(), strict=True):
        squares = np.square(box.size)
        own = Inertial(mass=share, com=(0, 0, 0), inertia=np.diag(share * (squares.sum() - squares) / 12).tolist())
        parts.append(moved(own, box.matrix()))
    return combined(parts)


def possible(link: str, part: Inertial, notes: list[str]) -> Inertial:
    """The nearest inertia that a real body can have."""
    stated, axes = np.linalg.eigh(part.inertia)
    moments = np.maximum(stated, max(part.mass * SMALLEST_GYRATION**2, 1e-3 * stated[2] * (stated[0] <= 0)))
    moments[2] = min(moments[2], (moments[0] + moments[1]) * (1 - 1e-9))
    if part.mass > 1e-4 and not np.allclose(moments, stated, rtol=1e-3, atol=0):
        before, after = (", ".join(f"{value:.3g}" for value in values) for values in (stated, moments))
        notes.append(f"Link {link} has principal moments ({before}) that no body can have. They are now ({after}).")
    return part.model_copy(update={"inertia": tuple(map(tuple, (axes * moments @ axes.T).tolist()))})
