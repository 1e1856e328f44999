"""ArUco markers: where they go on the object, and the object's pose from an image of them."""

import math
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from curriculum.space import Array
from sim.arm import from_rpy, transform
from sim.scene import Object, Scene
from sim.vision.lens import Camera

FAMILY = cv2.aruco.DICT_4X4_50
TOOL_MARKER, TOOL_MARKER_SIDE = 49, 0.06
"""Its number, and metres along its black edge at full scale."""
INKED = 0.8
"""The share of its label's width that a marker takes. The rest is the white rim that sets it off."""
SQUARE = np.array([(-1, 1, 0), (1, 1, 0), (1, -1, 0), (-1, -1, 0)]) / 2
"""A marker's corners in OpenCV's order, with x to the right, y up and z out of the paper."""
STRAY = 4.0
"""Pixels by which a marker may miss where the best pose puts it. One that is further off is not on the object."""
QUARTER = math.pi / 2


@cache
def dictionary() -> cv2.aruco.Dictionary:
    return cv2.aruco.getPredefinedDictionary(FAMILY)


def faces(thing: Object) -> dict[str, tuple[Array, Array]]:
    """For each marked face: its frame (4, 4) in the object's, as for `SQUARE`; and its width and height (2,)."""
    x, y, z = thing.extent
    if thing.round:
        return {"top": (transform((0, 0, z / 2)), np.full(2, x / math.sqrt(2)))}
    sides = {
        f"side {n + 1}": (from_rpy((QUARTER, 0, QUARTER * (n + 1))), (x, y)[n % 2], (y, x)[n % 2]) for n in range(4)
    }
    upright = {
        name: (transform(turn[:, 2] * deep / 2, turn), np.array([wide, z]))
        for name, (turn, deep, wide) in sides.items()
    }
    return {"top": (transform((0, 0, z / 2)), np.array([x, y]))} | upright


def labels(thing: Object) -> dict[int, tuple[str, Array, float]]:
    """For each marker's number: its face, its centre (3,) on that, and its side.

    A box has four on each face, because the tool or the hand hides a part of whichever face is toward the camera.
    """
    placed = []
    for name, (_, size) in faces(thing).items():
        spots = np.zeros((1, 3)) if thing.round else SQUARE * (*size / 2, 0)
        placed += [(name, spot, INKED * size.min() / (1 if thing.round else 2)) for spot in spots]
    return dict(enumerate(placed))


def face_label(thing: Object, face: str, density: float) -> Array:
    """(H, W) bytes, at `density` pixels a metre."""
    marks = [(number, spot, side) for number, (name, spot, side) in labels(thing).items() if name == face]
    return _printed(faces(thing)[face][1], marks, density)


def tool_label(scale: float, density: float) -> tuple[Array, Array]:
    """Its size (2,) in metres, and its image."""
    size = np.full(2, TOOL_MARKER_SIDE * scale / INKED)
    return size, _printed(size, [(TOOL_MARKER, np.zeros(3), TOOL_MARKER_SIDE * scale)], density)


def _printed(size: Array, marks: Sequence[tuple[int, Array, float]], density: float) -> Array:
    """White paper of `size` (2,), with markers by number, centre and side."""
    paper = np.full(np.round(size[::-1] * density).astype(int), 255, np.uint8)
    for number, centre, side in marks:
        left, top = np.round((size / 2 + centre[:2] * (1, -1) - side / 2) * density).astype(int)
        pixels = round(side * density)
        paper[top : top + pixels, left : left + pixels] = dictionary().generateImageMarker(number, pixels)
    return paper


def detect(image: Array) -> dict[int, list[Array]]:
    """The corners (4, 2) of every marker in an image (H, W, 3), by number."""
    corners, numbers, _ = _detector().detectMarkers(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
    found = dict[int, list[Array]]()
    for each, number in zip(corners, [] if numbers is None else np.ravel(numbers).tolist(), strict=True):
        found.setdefault(int(number), []).append(each.reshape(4, 2))
    return found


@cache
def _detector() -> cv2.aruco.ArucoDetector:
    options = cv2.aruco.DetectorParameters()
    options.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    # The defaults are for markers that fill more of the picture, and would merge a small one with its label's edge.
    options.minMarkerPerimeterRate, options.minMarkerDistanceRate = 0.02, 0.03
    options.perspectiveRemovePixelPerCell, options.perspectiveRemoveIgnoredMarginPerCell = 6, 0.25
    return cv2.aruco.ArucoDetector(dictionary(), options)


class MarkerTracker:
    """Each corner's height is known, so its ray gives its place. A marker's own pose would be tens of times worse."""

    def __init__(self, scene: Scene) -> None:
        assert scene.object
        self._height, frames = scene.table.height + scene.object.extent[2] / 2, faces(scene.object)
        self._corners = {
            number: (spot + side * SQUARE) @ frames[face][0][:3, :3].T + frames[face][0][:3, 3]
            for number, (face, spot, side) in labels(scene.object).items()
        }
        """(4, 3) in the object's frame."""

    def locate(self, camera: Camera, image: Array, tool: Array, opening: float) -> Array:
        found = [(self._corners[n], each) for n, seen in detect(image).items() if n in self._corners for each in seen]
        while found:
            own, pixels = map(np.concatenate, zip(*found, strict=True))
            places = camera.on_planes(pixels, self._height + own[:, 2])[:, :2] @ (1, 1j)
            offsets = own[:, :2] @ (1, 1j)
            # As complex numbers, the best turn of one set of points onto another is an angle of one sum.
            yaw = float(np.angle(np.vdot(offsets - offsets.mean(), places - places.mean())))
            centre = places.mean() - offsets.mean() * np.exp(1j * yaw)
            position = np.array([centre.real, centre.imag, self._height])
            expected = camera.project(position + own @ from_rpy((0, 0, yaw)).T)
            misses = np.linalg.norm(expected - pixels, axis=1).reshape(-1, 4).max(1)
            if misses.max() <= STRAY * max(camera.lens.width / 640, 1):
                return np.array([*position, yaw])
            del found[misses.argmax()]
        return np.full(4, np.nan)
