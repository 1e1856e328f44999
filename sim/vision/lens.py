"""A camera's geometry, as OpenCV has it: x is right, y is down and z is ahead. Pixels' centres are whole numbers."""

from dataclasses import dataclass
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field, PositiveFloat, field_validator

from curriculum.errors import InputError
from curriculum.settings import Settings
from curriculum.space import Array

LONGEST_SIDE = 8192
Side = Annotated[int, Field(ge=1, le=LONGEST_SIDE)]


class Lens(Settings):
    """In pixels."""

    width: Side
    height: Side
    focal: tuple[PositiveFloat, PositiveFloat]
    centre: tuple[float, float]
    distortion: tuple[float, ...] = ()
    model: Literal["plumb_bob", "rational_polynomial", "equidistant"] = "plumb_bob"
    """As in CameraInfo."""

    @field_validator("distortion")
    @classmethod
    def _known(cls, terms: tuple[float, ...]) -> tuple[float, ...]:
        if len(terms) not in (0, 4, 5, 8, 12, 14):
            raise ValueError(f"No model has {len(terms)} terms. Give 4, 5 or 8, in OpenCV's order.")
        return terms

    @classmethod
    def ideal(cls, width: int, height: int, focal: float) -> "Lens":
        return cls(width=width, height=height, focal=(focal, focal), centre=((width - 1) / 2, (height - 1) / 2))

    @property
    def matrix(self) -> Array:
        return np.array([(self.focal[0], 0, self.centre[0]), (0, self.focal[1], self.centre[1]), (0, 0, 1)])

    def sized(self, width: int, height: int) -> "Lens":
        """For the same picture at another resolution."""
        factor = width / self.width
        if abs(height - factor * self.height) > 1:
            raise InputError(
                f"The image is {width}x{height}, and the lens was calibrated at {self.width}x{self.height}, which is "
                "another shape. Set the camera to that shape, or run `sealegs camera lens` again."
            )
        centre = tuple((np.add(self.centre, 0.5) * factor - 0.5).tolist())
        changes = {"width": width, "height": height, "focal": (factor * self.focal[0], factor * self.focal[1])}
        return self.model_copy(update=changes | {"centre": centre})

    def project(self, points: Array) -> Array:
        """(M, 3) ahead of the camera, in its frame -> (M, 2)."""
        still, shaped = np.zeros(3), np.ascontiguousarray(points, float)[:, None]
        if self.model == "equidistant":
            return cv2.fisheye.projectPoints(shaped, still, still, self.matrix, self._terms[:4])[0].reshape(-1, 2)
        return cv2.projectPoints(shaped, still, still, self.matrix, self._terms)[0].reshape(-1, 2)

    def rays(self, pixels: Array) -> Array:
        """(M, 2) -> (M, 3) in the camera's frame, with z at 1."""
        shaped = np.ascontiguousarray(pixels, float)[:, None]
        if self.model == "equidistant":
            flat = cv2.fisheye.undistortPoints(shaped, self.matrix, self._terms[:4])
        else:
            flat = cv2.undistortPoints(shaped, self.matrix, self._terms)
        return np.column_stack([flat.reshape(-1, 2), np.ones(len(pixels))])

    @property
    def _terms(self) -> Array:
        return np.array(self.distortion or (0.0,) * 4)


@dataclass(frozen=True)
class Camera:
    lens: Lens
    pose: Array
    """(4, 4) in the root frame."""

    def project(self, points: Array) -> Array:
        """(M, 3) in the root frame -> (M, 2) pixels."""
        return self.lens.project((points - self.pose[:3, 3]) @ self.pose[:3, :3])

    def sees(self, points: Array) -> Array:
        """(M,) for (M, 3) in the root frame."""
        pixels, ahead = self.project(points), (points - self.pose[:3, 3]) @ self.pose[:3, 2] > 0
        return ahead & ((pixels >= 0) & (pixels < (self.lens.width, self.lens.height))).all(1)

    def on_planes(self, pixels: Array, heights: Array) -> Array:
        """(M, 3): where the rays of pixels (M, 2) meet level planes at heights (M,)."""
        return reach(self.pose[:3, 3], self.lens.rays(pixels) @ self.pose[:3, :3].T, heights)


def reach(origins: Array, rays: Array, heights: Array) -> Array:
    """(M, 3): where rays (M, 3) from origins (M, 3) or (3,) come to heights (M,)."""
    return origins + rays * ((heights - origins[..., 2]) / rays[:, 2])[:, None]


def facing(ahead: Array) -> Array:
    """(..., 3, 3): the rotation of an upright camera that looks along (..., 3)."""
    ahead = ahead / np.linalg.norm(ahead, axis=-1, keepdims=True)
    bearing = np.arctan2(ahead[..., 1], ahead[..., 0])
    right = np.stack([np.sin(bearing), -np.cos(bearing), 0 * bearing], -1)
    return np.stack([right, np.cross(ahead, right), ahead], -1)
