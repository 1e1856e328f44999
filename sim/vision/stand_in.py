"""The stand-in for a real camera: PyBullet's renderer, which no network trains on.

It draws the arm's own meshes, among wood, marble and terrazzo. Training makes none of those. It casts no
shadows: those of this renderer can hardly be seen, and double its time.
"""

import colorsys
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pybullet
import trimesh
from scipy.spatial.transform import Rotation

from curriculum.space import Array
from sim.arm import transform
from sim.description.meshes import primitive
from sim.description.tree import Mesh
from sim.vision import markers
from sim.vision.framing import Framing
from sim.vision.lens import Camera
from sim.vision.looks import Part, placed, tool_parts
from sim.vision.surfaces import FAMILIES, surface

NEAR, FAR = 0.05, 20.0
"""Of what is drawn, in metres at full scale."""
CLUTTER = ("cylinder", "box", "sphere", "cylinder")
SURFACES = 9
NOISE, SOFTNESS = 2.0, 0.6
"""Of the sensor: levels out of 255, and pixels."""
INK = 10_000
"""Pixels a metre of a label, at full scale."""
GONE = (0, 0, -100)


@dataclass(frozen=True)
class Set:
    """How one trial's scene looks."""

    table: int
    """Which surface it has."""
    tint: tuple[float, ...]
    paint: tuple[float, ...]
    """The object's colour."""
    light: tuple[float, ...]
    ambient: float
    clutter: Array
    """(C, 3) m: where each piece stands."""
    colours: Array

    @classmethod
    def draw(cls, framing: Framing, rng: np.random.Generator) -> "Set":
        bearing, rise, heading = rng.uniform(0, math.tau), rng.uniform(0.7, 1.4), framing.rig.layout.heading
        # To the left and the right of the work.
        aside = heading + np.array([1, -1] * 2) * rng.uniform(1.2, 2.2, len(CLUTTER))
        way, half = np.column_stack([np.cos(aside), np.sin(aside)]), np.ptp(framing.points, axis=0)[:2] / 2
        room = framing.margin + framing.height * rng.uniform(1.5, 4, (len(CLUTTER), 1))
        places = framing.centre[:2] + way / np.abs(way).max(1, keepdims=True) * (half + room)
        return cls(
            table=int(rng.integers(SURFACES)),
            tint=tuple(rng.uniform(0.85, 1, 3)),
            paint=colorsys.hsv_to_rgb(*rng.uniform((0, 0.4, 0.5), (1, 1, 1))),
            light=(math.cos(rise) * math.cos(bearing), math.cos(rise) * math.sin(bearing), math.sin(rise)),
            ambient=rng.uniform(0.4, 0.65),
            clutter=np.column_stack([places, np.full(len(CLUTTER), framing.table + 0.8 * framing.height)]),
            colours=rng.uniform(0.1, 1, (len(CLUTTER), 3)),
        )


class StandIn:
    def __init__(self, framing: Framing, parts: Sequence[Part], marked: bool, card: Array | None = None) -> None:
        """A `marked` object bears its markers. `card` (4, 4) is the tool's own marker, if any, in its frame."""
        self._rig = rig = framing.rig
        parts = [*parts, *tool_parts(rig)]
        self._parts, self._scale = parts, rig.layout.scale
        self._world, self._folder, self._files = pybullet.connect(pybullet.DIRECT), TemporaryDirectory(), 0
        self._rng = np.random.default_rng(0)
        self._surfaces = [self._texture(surface(FAMILIES[n % len(FAMILIES)], n)) for n in range(SURFACES)]
        self._grain = self._texture(255 - (255 - surface("wood", SURFACES).max(2, keepdims=True).repeat(3, 2)) // 2)
        self._table = self._body(self._card(np.full(2, 1.5 * self._scale)))
        self._put(self._table, transform(middle := np.array([*framing.centre[:2], framing.table])))
        floor = self._body(self._card(np.full(2, 6 * self._scale)), self._surfaces[-1])
        self._put(floor, transform(middle - (0, 0, 0.7 * self._scale)))
        self._links = [self._body((part.vertices, part.faces)) for part in parts]
        for body, part in zip(self._links, parts, strict=True):
            small = np.ptp(part.vertices, axis=0).max() < 0.08 * self._scale
            self._look(body, (0.25, 0.25, 0.27) if small else (0.93, 0.93, 0.92))
        sizes = np.array([(1.4, 1.4, 1.6), (1.0, 2.2, 1.6), (1.6, 1.6, 1.6), (0.8, 0.8, 1.6)]) * framing.height
        self._clutter = [self._body(primitive(kind, size)) for kind, size in zip(CLUTTER, sizes, strict=True)]
        self._objects = dict[tuple[float, ...], int]()
        self._stickers = self._labelled() if marked else []
        self._tool_card = None
        if card is not None:
            self._tool_card = self._sticker(*markers.tool_label(self._scale, INK / self._scale)), card

    def render(self, camera: Camera, scene: Set, q: Array, opening: float, pose: Array, half: Array) -> Array:
        """(H, W, 3) bytes: red, green and blue. The object is at pose (7,), and is twice half (3,) across.

        The lens must be an ideal one.
        """
        for body, place in zip(
            self._links, placed(self._rig, self._parts, q[None], np.array([opening]))[0], strict=True
        ):
            self._put(body, place)
        for body, place, colour in zip(self._clutter, scene.clutter, scene.colours, strict=True):
            self._put(body, transform(place))
            self._look(body, colour)
        self._look(self._table, scene.tint, self._surfaces[scene.table])
        thing, frame = self._object(half), transform(pose[:3], Rotation.from_quat(pose[3:]).as_matrix())
        self._put(thing, frame)
        self._look(thing, scene.paint)
        for body, face in self._stickers:
            self._put(body, frame @ face)
        if self._tool_card:
            tool = self._rig.chain.frames(q[None])[0, -1]
            self._put(self._tool_card[0], transform(tool[:, 3], tool[:, :3]) @ self._tool_card[1])

        lens, (near, far) = camera.lens, (NEAR * self._scale, FAR * self._scale)
        # OpenGL looks along -z with y up. This renderer samples a pixel at its lower left corner.
        view = np.linalg.inv(camera.pose @ np.diag([1.0, -1, -1, 1]))
        projection = np.zeros((4, 4))
        projection[0, [0, 2]] = 2 * lens.focal[0] / lens.width, 1 - 2 * lens.centre[0] / lens.width
        projection[1, [1, 2]] = 2 * lens.focal[1] / lens.height, 2 * (lens.centre[1] + 1) / lens.height - 1
        projection[2:, 2:] = ((far + near) / (near - far), 2 * far * near / (near - far)), (-1, 0)
        pixels = pybullet.getCameraImage(
            lens.width,
            lens.height,
            view.T.ravel(),
            projection.T.ravel(),
            lightDirection=scene.light,
            lightAmbientCoeff=scene.ambient,
            lightDiffuseCoeff=1.1 - scene.ambient,
            renderer=pybullet.ER_TINY_RENDERER,
            flags=pybullet.ER_NO_SEGMENTATION_MASK,
            physicsClientId=self._world,
        )[2]
        pybullet.resetBasePositionAndOrientation(thing, GONE, (0, 0, 0, 1), self._world)
        image = cv2.GaussianBlur(np.reshape(pixels, (lens.height, lens.width, 4))[..., :3], (0, 0), SOFTNESS)
        return np.clip(image + NOISE * self._rng.standard_normal(image.shape, np.float32) + 0.5, 0, 255).astype(
            np.uint8
        )

    def close(self) -> None:
        pybullet.disconnect(self._world)
        self._folder.cleanup()

    def _object(self, half: Array) -> int:
        assert self._rig.scene.object
        if (key := tuple(half.round(4).tolist())) not in self._objects:
            kind = "cylinder" if self._rig.scene.object.round else "box"
            self._objects[key] = self._body(primitive(kind, 2 * np.array(key)), self._grain)
        return self._objects[key]

    def _labelled(self) -> list[tuple[int, Array]]:
        thing = self._rig.scene.object
        assert thing
        lift = transform((0, 0, 1e-4 * self._scale))
        return [
            (self._sticker(size, markers.face_label(thing, name, INK / self._scale)), frame @ lift)
            for name, (frame, size) in markers.faces(thing).items()
        ]

    def _sticker(self, size: Array, label: Array) -> int:
        # Printed black is dark grey.
        return self._body(self._card(size), self._texture(np.maximum(label, 25)[..., None].repeat(3, 2)))

    def _card(self, size: Array) -> Mesh:
        """In many triangles, because one that passes behind the camera is textured wrongly."""
        points = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, 9)] * 2, [0]), -1).reshape(-1, 3) * (*size, 0)
        firsts = np.arange(72).reshape(8, 9)[:, :8].reshape(-1, 1, 1)
        return points, (firsts + np.array([(0, 1, 10), (0, 10, 9)])).reshape(-1, 3)

    def _body(self, mesh: Mesh, texture: int = -1) -> int:
        vertices, client = mesh[0], {"physicsClientId": self._world}
        shaded = trimesh.graph.smooth_shade(trimesh.Trimesh(*mesh), 0.5, None)
        extent = np.ptp(vertices, axis=0)[:2] + 1e-9
        shaded.visual = trimesh.visual.TextureVisuals((shaded.vertices - vertices.min(0))[:, :2] / extent * 0.9999)
        text = trimesh.exchange.obj.export_obj(shaded, include_normals=True, write_texture=False)
        (path := self._file(".obj")).write_text("\n".join(line for line in text.splitlines() if line[:2] != "mt"))
        shape = pybullet.createVisualShape(pybullet.GEOM_MESH, fileName=str(path), rgbaColor=(1, 1, 1, 1), **client)
        body = pybullet.createMultiBody(baseVisualShapeIndex=shape, basePosition=GONE, **client)
        self._look(body, (1, 1, 1), texture)
        return body

    def _texture(self, image: Array) -> int:
        cv2.imwrite(str(path := self._file(".png")), image[..., ::-1])
        return pybullet.loadTexture(str(path), self._world)

    def _file(self, suffix: str) -> Path:
        """PyBullet takes meshes and textures from files, and remembers them by name."""
        self._files += 1
        return Path(self._folder.name, f"{self._files}{suffix}")

    def _look(self, body: int, colour: Sequence[float], texture: int = -1) -> None:
        textured = {"textureUniqueId": texture} if texture >= 0 else {}
        pybullet.changeVisualShape(body, -1, rgbaColor=(*colour, 1), physicsClientId=self._world, **textured)

    def _put(self, body: int, pose: Array) -> None:
        turn = Rotation.from_matrix(pose[:3, :3]).as_quat()
        pybullet.resetBasePositionAndOrientation(body, pose[:3, 3], turn, self._world)
