"""Paired frames of a task: states like those of its episodes, dressed at random and rendered."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from curriculum.frames import Frames, Sighting
from curriculum.space import Array, Draws, Parameter, Space
from sim.description.meshes import primitive
from sim.engines.mujoco_batch import usable_cores
from sim.vision.framing import PLACES, Framing, Views
from sim.vision.looks import Part, placed, tool_parts
from sim.vision.painter import MATERIAL, SHOT, TEXELS, Meshes, paint, patterns

DISTRACTORS = ("box", "cylinder", "sphere", "box") * 3
LOOKS = Space(
    (
        *PLACES,
        Parameter("light.bearing", -math.pi, math.pi, "rad"),
        Parameter("light.elevation", 0.4, 1.5, "rad", (0.1, math.pi / 2)),
        Parameter("light.direct", 0.0, 0.85, "of the light", (0, 1)),
        Parameter("light.tint", 0.0, 0.2, valid=(0, 1)),
        Parameter("look.colour", 0.0, 1.0, "saturation", (0, 1)),
        Parameter("look.texture", 0.0, 0.2, "contrast", (0, 1)),
        Parameter("look.distractors", 0, len(DISTRACTORS), valid=(0, len(DISTRACTORS))),
        Parameter("look.blur", 0.0, 0.7, "pixels", (0, 4)),
        Parameter("look.noise", 0.0, 0.03, "of white", (0, 0.5)),
    )
)
MOVED, ABSENT = 0.6, 0.03
"""The shares of frames in which a resting object is put elsewhere, and in which there is none."""
CARRIED = 0.3
"""Frames of a lifted object, for each of a resting one."""


class States(NamedTuple):
    q: Array
    """(N, J) rad."""
    opening: Array
    """(N,) m."""
    poses: Array
    """(N, 7) of the object."""
    half: Array
    """(N, 3) m: half its size."""

    def take(self, rows: Array | slice) -> "States":
        return States(*(column[rows] for column in self))


class Studio:
    def __init__(
        self, framing: Framing, parts: Sequence[Part], space: Space, size: int, visited: Callable[[], States]
    ) -> None:
        """`visited` gives states of the task's episodes, and is called when they are first needed."""
        self.framing, self.space, self._size, self._visited = framing, space, size, visited
        self._rig = rig = framing.rig
        assert rig.scene.object
        self.tolerance, self._parts = 0.25 * framing.height, [part.hull() for part in (*parts, *tool_parts(rig))]
        shapes = [primitive(kind, np.full(3, 2.0)) for kind in ("box", "cylinder", "sphere")]
        box, cylinder, sphere = (Part.fixed(0, mesh, np.eye(4)) for mesh in shapes)
        props = {"box": box, "cylinder": cylinder.hull(), "sphere": sphere.hull()}
        every = [*self._parts, cylinder if rig.scene.object.round else box, *(props[kind] for kind in DISTRACTORS)]
        counts = [len(part.vertices) for part in every]
        faces = [part.faces + first for part, first in zip(every, np.cumsum([0, *counts]), strict=False)]
        vertices = np.vstack([part.vertices for part in every])
        self.meshes = Meshes(vertices, np.repeat(range(len(every)), counts), np.vstack(faces), len(self._parts))
        self._texels, self._pool = patterns(np.random.default_rng(0)), ThreadPoolExecutor(usable_cores())

    @cached_property
    def states(self) -> States:
        return self._visited()

    @cached_property
    def _resting(self) -> Array:
        return self.states.poses[:, 2] - self.states.half[:, 2] < self.framing.table + 0.1 * self.framing.height

    def seen_from(self, positions: Array) -> Draws:
        """Nominal looks, for cameras at (N, 3)."""
        draws = self.space.nominal(len(positions))
        for each, values in zip(PLACES, self.framing.places(positions).T, strict=True):
            draws[each.name][:] = values
        return draws

    def shoot(self, draws: Draws, seed: int) -> Frames:
        rng = np.random.default_rng(seed)
        return self.render(self.sample(rng, len(draws)), draws, rng, rng.random(len(draws)) < ABSENT)

    def sample(self, rng: np.random.Generator, count: int) -> States:
        """In episodes the tool goes to the object. A head that learned to count on that would follow the tool."""
        framing, resting = self.framing, self._resting
        # Most of an episode may be spent carrying, and all depends on what comes before.
        weights = np.where(resting, 1 / max(resting.sum(), 1), CARRIED / max((~resting).sum(), 1))
        states = self.states.take(chosen := rng.choice(len(weights), count, p=weights / weights.sum()))
        rows = np.flatnonzero(resting[chosen] & (rng.random(count) < MOVED))
        near = states.poses[rows, :2] + rng.normal(0, 0.4 * framing.height, (len(rows), 2))
        anywhere = rng.uniform(framing.points.min(0)[:2], framing.points.max(0)[:2], near.shape)
        states.poses[rows, :2] = np.where(rng.random((len(rows), 1)) < 0.5, near, anywhere)
        yaw = rng.uniform(-math.pi, math.pi, len(rows))
        states.poses[rows, 3:] = np.column_stack([0 * yaw, 0 * yaw, np.sin(yaw / 2), np.cos(yaw / 2)])
        return states

    def render(self, states: States, draws: Draws, rng: np.random.Generator, absent: Array | bool = False) -> Frames:
        count, rig, size = len(draws), self._rig, self._size
        views = self.framing.views(self.framing.positions(np.column_stack([draws[each.name] for each in PLACES])))
        tool = rig.chain.frames(states.q)[:, -1]
        truth = views.sighting(states.poses, tool, states.half[:, 2])
        truth = truth._replace(present=truth.present * np.logical_not(absent))
        self._last = views, tool, truth

        poses = self.poses(states, draws, rng)
        poses[:, self.meshes.arm, :3, :3] *= np.logical_not(np.reshape(absent, (-1, 1, 1)))
        shots, materials = self._shots(views, truth, draws, rng), self._materials(draws, rng)
        images, depths = np.empty((count, 3, size, size, 3), np.uint8), np.empty((count, size, size), np.float32)
        seeds = rng.integers(2**31, size=count).tolist()

        def expose(first: int) -> None:
            rows = slice(first, min(first + 16, count))
            levels = np.empty(images[rows].shape, np.float32)
            paint(self.meshes, poses[rows], shots[rows], materials[rows], self._texels, levels, depths[rows])
            for n, image in enumerate(levels[:, 0], first):
                _degrade(image, draws["look.blur"][n], draws["look.noise"][n], seeds[n])
            images[rows] = cv2.convertScaleAbs(levels.reshape(len(levels), -1), alpha=255).reshape(levels.shape)

        list(self._pool.map(expose, range(0, count, 16)))
        return Frames(images[:, 0], images[:, 1], images[:, 2], depths, views.hints(tool, states.opening), truth)

    def errors(self, sighting: Sighting) -> Array:
        views, tool, truth = self._last
        errors, order = views.poses(sighting, tool) - views.poses(truth, tool), max(self.framing.symmetry, 1)
        errors[:, 3] = ((order * errors[:, 3] + math.pi) % math.tau - math.pi) / order
        return errors

    def poses(self, states: States, draws: Draws, rng: np.random.Generator) -> Array:
        """(N, P, 4, 4) that place and stretch each of the meshes."""
        count, rig, framing = len(draws), self._rig, self.framing
        # A gripper that the task does not use may stand in any way.
        idle = rng.random(count) * (rig.arm.gripper.opening if rig.arm.gripper else 0)
        props = np.tile(np.eye(4), (count, 1 + len(DISTRACTORS), 1, 1))
        props[:, 0, :3, :3] = Rotation.from_quat(states.poses[:, 3:]).as_matrix() * states.half[:, None]
        props[:, 0, :3, 3] = states.poses[:, :3]
        # Around the work and never in it, where the arm would knock them over.
        shape, (low, high) = (count, len(DISTRACTORS)), (framing.points.min(0)[:2], framing.points.max(0)[:2])
        half = framing.height * np.exp(rng.uniform(-1.6, 0.3, (*shape, 1)) + rng.normal(0, 0.3, (*shape, 3)))
        half *= (np.arange(shape[1]) < draws["look.distractors"][:, None])[..., None]
        bearing, yaw = rng.uniform(0, math.tau, (2, *shape))
        way = np.stack([np.cos(bearing), np.sin(bearing)], -1)
        beyond = (
            1.5 * framing.margin + np.linalg.norm(half[..., :2], axis=2) + rng.exponential(2 * framing.height, shape)
        )
        outward = way / np.abs(way).max(2, keepdims=True) * ((high - low) / 2 + beyond[..., None])
        turns = Rotation.from_rotvec(np.outer(yaw, (0, 0, 1))).as_matrix().reshape(*shape, 3, 3)
        props[:, 1:, :3, :3] = turns * half[:, :, None]
        props[:, 1:, :2, 3], props[:, 1:, 2, 3] = (low + high) / 2 + outward, framing.table + half[..., 2]
        return np.hstack([placed(rig, self._parts, states.q, states.opening if rig.gripper else idle), props])

    def _shots(self, views: Views, truth: Sighting, draws: Draws, rng: np.random.Generator) -> Array:
        count, framing = len(draws), self.framing
        shots = np.zeros(count, SHOT)
        shots["position"], shots["rotation"], shots["zoom"] = views.positions, views.rotations, views.zoom
        shots["distance"], shots["table"][:, 0] = views.polar[:, 2], framing.table
        ends = np.column_stack([framing.points.min(0), framing.points.max(0)])[:2].ravel()
        room = framing.margin + rng.exponential(0.3 * framing.rig.layout.scale, (count, 4))
        shots["table"][:, 1:] = ends + room * (-1, 1, -1, 1)
        bearing, rise = views.polar[:, 0] + draws["light.bearing"], draws["light.elevation"]
        shots["light"] = np.column_stack([np.cos(rise) * np.cos(bearing), np.cos(rise) * np.sin(bearing), np.sin(rise)])
        direct, exposure = draws["light.direct"][:, None], rng.uniform(0.6, 1.5, (count, 1))
        for name, share in (("direct", direct), ("ambient", 1 - direct)):
            shots[name] = exposure * share * np.exp(draws["light.tint"][:, None] * rng.standard_normal((count, 3)))
        shots["shadow"], shots["gloss"] = np.clip(rng.uniform((-0.4, -0.4), (1.4, 0.3), (count, 2)), 0, 1).T
        # The object's colour tells its yaw, which a few pixels of outline would tell poorly.
        shots["colour"] = np.column_stack([np.ones(count), 0.45 + 0.4 * truth.turn])
        return shots

    def _materials(self, draws: Draws, rng: np.random.Generator) -> Array:
        arm = self.meshes.arm
        shape, saturation = (len(draws), arm + len(DISTRACTORS) + 3), draws["look.colour"][:, None, None]
        materials, grey = np.zeros(shape, MATERIAL), rng.uniform(0.1, 0.95, (*shape, 1))
        materials["colour"] = grey + np.sqrt(saturation * rng.random(grey.shape)) * (rng.random((*shape, 3)) - grey)
        materials["pattern"] = rng.integers(len(self._texels), size=(*shape, 2))
        density = np.exp(rng.uniform(-2, 0.7, (*shape, 2, 1, 1))) * 6 / self.framing.height
        materials["map"][..., :3] = density * rng.standard_normal((*shape, 2, 2, 3))
        materials["map"][..., 3] = TEXELS * rng.uniform(1000, 1001, (*shape, 2, 2))
        tints = 1 + saturation[..., None] * rng.standard_normal((*shape, 2, 3))
        materials["tint"] = draws["look.texture"][:, None, None, None] * rng.random((*shape, 2, 1)) ** 1.5 * tints
        # Many arms are all of one colour.
        plain = rng.random(len(draws)) < 0.4
        materials[plain, 1:arm] = materials[plain, :1]
        return materials


def _degrade(image: Array, blur: float, noise: float, seed: int) -> None:
    """In place."""
    if blur > 0.2:
        cv2.GaussianBlur(image, (0, 0), blur, image)
    # Even noise takes a fifth of the time of normal noise, and at these levels looks the same.
    image += np.float32(noise * math.sqrt(12)) * (np.random.default_rng(seed).random(image.shape, np.float32) - 0.5)
    np.maximum(image, 0, out=image)
