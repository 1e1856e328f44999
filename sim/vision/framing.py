"""The square picture of the work that the networks read, and the way between its pixels and poses.

Whatever a camera's lens and aim, its image is warped to that of an upright pinhole in the same place, which looks at
the work's centre and just takes it all in. Only the camera's position is then left for training to vary.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from curriculum.errors import InputError
from curriculum.frames import Sighting
from curriculum.space import Array, Parameter
from sim.arm import Vector
from sim.rig import Rig
from sim.tasks.base import Task
from sim.tasks.motion import box_corners, yaw_of
from sim.vision.lens import Camera, facing, reach

ELEVATION, DISTANCE, STANDOFF = 0.6, 0.8, 2.4
"""Of the default camera, which faces the arm across the work: radians, metres at full scale, and radii of the work."""
OVER_THE_GOAL = 0.4, 0.95
"""Its bearing and elevation for a strike."""
PLACES = (
    Parameter("camera.bearing", -0.45, 0.45, "rad", (-math.pi, math.pi)),
    Parameter("camera.elevation", -0.2, 0.2, "rad", (-0.6, 0.6)),
    Parameter("camera.distance", 0.75, 1.33, "x", (0.5, 4)),
)
"""From the camera's nominal position, as seen from the work's centre."""
LOWEST = 0.15
"""Radians over the level, seen from the work's centre."""
FINEST = 8
"""The most samples of a camera's image along one pixel of the picture."""


class Framing:
    def __init__(self, task: Task, rig: Rig, position: Vector | None = None) -> None:
        """`position` is the camera's nominal one, in the root frame."""
        thing = rig.scene.object
        assert thing
        self.rig, self.table, self.height = rig, rig.scene.table.height, thing.extent[2]
        self.symmetry = 0 if thing.round else 4 if thing.extent[0] == thing.extent[1] else 2
        """How many of its yaws look alike; 0 for all."""
        starts = box_corners(*task.object_region() * (1, 1, 0) + (0, 0, self.table))
        self.points = np.vstack([starts, task.roaming()])
        """(M, 3) in the root frame: the extremes of where the object may be."""
        self.points[:, 2] = np.maximum(self.points[:, 2], self.table + self.height / 2)
        self.centre = (self.points.min(0) + self.points.max(0)) / 2
        self.margin = math.hypot(*thing.extent[:2]) * 0.6
        radius = np.linalg.norm(self.points - self.centre, axis=1).max()
        # A puck bears one marker, on its top, and at first the hand is beside that.
        aside, rise = OVER_THE_GOAL if rig.contact == "strike" else (0, ELEVATION)
        self._nominal = np.array(
            [rig.layout.heading + aside, rise, max(DISTANCE * rig.layout.scale, STANDOFF * radius)]
        )
        if position is not None:
            self._nominal = self._polar(np.array([position]))[0]
            if self._nominal[1] < LOWEST or self._nominal[2] < 1.5 * radius:
                raise InputError(
                    f"The camera at {list(position)} is too low or too near to take in the work, which is about "
                    f"{self.centre.round(2).tolist()} m. Move it up and back, or mend camera.position."
                )

    def positions(self, places: Array) -> Array:
        """(N, 3) in the root frame, from (N, 3) values of `PLACES`."""
        (bearing, rise), distance = (self._nominal[:2] + places[:, :2]).T, self._nominal[2] * places[:, 2:]
        rise = np.clip(rise, LOWEST, math.pi / 2 - 1e-3)
        level = np.cos(rise)
        return self.centre + distance * np.column_stack(
            [level * np.cos(bearing), level * np.sin(bearing), np.sin(rise)]
        )

    def places(self, positions: Array) -> Array:
        """The inverse."""
        polar = self._polar(positions)
        bearing = (polar[:, 0] - self._nominal[0] + math.pi) % math.tau - math.pi
        return np.column_stack([bearing, polar[:, 1] - self._nominal[1], polar[:, 2] / self._nominal[2]])

    def views(self, positions: Array) -> "Views":
        rotations = facing(self.centre - positions)
        seen = (self.points - positions[:, None]) @ rotations
        zoom = (seen[..., 2:] / (np.abs(seen[..., :2]) + self.margin)).min((1, 2))
        return Views(self, positions, rotations, zoom, self._polar(positions))

    def _polar(self, positions: Array) -> Array:
        x, y, z = (positions - self.centre).T
        return np.column_stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y)), np.sqrt(x**2 + y**2 + z**2)])


@dataclass(frozen=True)
class Views:
    """N pinholes."""

    framing: Framing
    positions: Array
    rotations: Array
    """(N, 3, 3) in the root frame."""
    zoom: Array
    """(N,) focal lengths, in half widths of the picture."""
    polar: Array
    """(N, 3): each one's bearing, elevation and distance from the work's centre."""

    def project(self, points: Array) -> Array:
        """(N, 3) -> (N, 2), -1 to 1 across the picture."""
        seen = np.einsum("ni,nij->nj", points - self.positions, self.rotations)
        return self.zoom[:, None] * seen[:, :2] / np.maximum(seen[:, 2:], 1e-3)

    def hints(self, tool: Array, opening: Array) -> Array:
        """(N, HINTS), from the tools' poses (N, 3, 4) and the metres (N,) between the pads."""
        framing, gripper = self.framing, self.framing.rig.gripper
        closed = 1 - opening / gripper.opening if gripper else 0 * opening
        raised = (tool[:, 2, 3] - framing.table) / framing.height
        turn = self._turn(np.arctan2(tool[:, 1, 0], tool[:, 0, 0]))
        size = 10 * self.zoom * framing.height / self.polar[:, 2]
        columns = self.project(tool[:, :, 3]), closed, np.tanh(raised), raised / 4, turn, self.polar[:, 1], size
        return np.column_stack(columns).astype(np.float32)

    def sighting(self, poses: Array, tool: Array, half_heights: Array) -> Sighting:
        """The true one, of objects at poses (N, 7)."""
        framing, z = self.framing, poses[:, 2]
        pixel, yaw = self.project(poses[:, :3]), np.array([yaw_of(pose) for pose in poses])
        heights = np.column_stack([half_heights, z - tool[:, 2, 3]]) / framing.height
        lifted = (z - framing.table - half_heights > 0.1 * framing.height) & (framing.rig.gripper is not None)
        return Sighting(pixel, self._turn(yaw), heights, 1.0 * lifted, 1.0 * (np.abs(pixel).max(1) < 1))

    def poses(self, sighting: Sighting, tool: Array) -> Array:
        """(N, 4): x, y, z and yaw in the root frame. NaN where the object is not seen."""
        framing = self.framing
        resting, carried = (framing.height * sighting.heights + (framing.table, 0)).T
        z = resting + sighting.lifted * np.maximum(carried + tool[:, 2, 3] - resting, 0)
        rays = np.einsum("nij,nj->ni", self.rotations, np.column_stack([sighting.pixel, self.zoom]))
        turn = np.arctan2(sighting.turn[:, 1], sighting.turn[:, 0])
        yaw = self.polar[:, 0] + turn / framing.symmetry if framing.symmetry else 0 * z
        places = reach(self.positions, rays, z)
        # What is beyond the work is some other thing, and the arm must not go for it.
        inside = np.abs(places - framing.centre) < np.ptp(framing.points, axis=0) / 2 + 1.5 * framing.margin
        seen = (sighting.present > 0.5) & inside[:, :2].all(1)
        return np.where(seen[:, None], np.column_stack([places, yaw]), np.nan)

    def _turn(self, yaw: Array) -> Array:
        angle = self.framing.symmetry * (yaw - self.polar[:, 0])
        return np.column_stack([np.cos(angle), np.sin(angle)])


class Warp:
    """From one camera's images to the picture."""

    def __init__(self, framing: Framing, camera: Camera, size: int) -> None:
        self.view, self._size = framing.views(camera.pose[None, :3, 3]), size
        zoom = self.view.zoom[0]
        fine = size * min(math.ceil(2 * max(camera.lens.focal) / zoom / size), FINEST)
        across = (np.arange(fine) + 0.5) * 2 / fine - 1
        rays = np.stack([*np.meshgrid(across, across), np.full((fine, fine), zoom)], -1).reshape(-1, 3)
        pixels = camera.project(camera.pose[:3, 3] + rays @ self.view.rotations[0].T)
        self._map = np.ascontiguousarray(pixels.T.reshape(2, fine, fine), np.float32)

    def __call__(self, image: Array) -> Array:
        """(H, W, 3) -> (S, S, 3)."""
        fine = cv2.remap(image, self._map[0], self._map[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return cv2.resize(fine, (self._size, self._size), interpolation=cv2.INTER_AREA)
