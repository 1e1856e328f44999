"""Calibrate a camera: its lens from views of a board, and its pose from a marker that the arm carries."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from curriculum.errors import InputError
from curriculum.space import Array
from sim.arm import transform
from sim.vision.lens import Camera, Lens
from sim.vision.markers import SQUARE

BOARD_SQUARES, BOARD_SQUARE = (7, 9), 0.025
"""Across and down, and metres along each."""
FEWEST_VIEWS, FEWEST_CORNERS = 8, 12
LEAST_TILT = 0.15
"""Radians, RMS, between the views."""
WORST_FIT = 2.0
"""RMS pixels, in an image 640 wide."""
STRAY = 3.0
"""A view that is missed by this many times the usual is left out."""
WORST_FOCAL, WORST_PLACE = 0.015, 0.005
"""Standard deviations: a share of the focal length, and metres at the work's centre."""


@cache
def board() -> cv2.aruco.CharucoBoard:
    """Its markers are of another family than the object's."""
    family = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_100)
    return cv2.aruco.CharucoBoard(BOARD_SQUARES, BOARD_SQUARE, 0.72 * BOARD_SQUARE, family)


def find_board(image: Array) -> tuple[Array, Array] | None:
    """The corners that an image (H, W, 3) shows: (M, 3) on the board, and their pixels (M, 2)."""
    pixels, numbers, *_ = cv2.aruco.CharucoDetector(board()).detectBoard(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
    if numbers is None or len(numbers) < FEWEST_CORNERS:
        return None
    return np.reshape(board().getChessboardCorners(), (-1, 3))[np.ravel(numbers)], np.reshape(pixels, (-1, 2))


def fit_lens(views: Sequence[tuple[Array, Array]], width: int, height: int) -> tuple[Lens, float]:
    """The lens, and the RMS pixels by which it misses the corners."""
    remedy = "Keep it flat and sharp, tilt it in many ways, and bring it to every corner of the image."
    if len(views) < FEWEST_VIEWS:
        raise InputError(f"The board was found in {len(views)} views, and {FEWEST_VIEWS} are needed. {remedy}")
    points, pixels = zip(*views, strict=True)
    # The third radial term runs wild wherever the board has not been.
    fit = cv2.calibrateCameraExtended(points, pixels, (width, height), np.eye(3), np.zeros(5), flags=cv2.CALIB_FIX_K3)
    rms, matrix, distortion, doubt = fit[0], fit[1], fit[2], np.ravel(fit[5])[0] / fit[1][0, 0]
    normals = Rotation.from_rotvec(np.reshape(fit[3], (-1, 3))).as_matrix()[:, :, 2]
    # A board that always faces one way fits any focal length, and OpenCV's own doubt does not show that.
    if np.linalg.norm(normals.std(0)) < LEAST_TILT or not 0 < doubt < WORST_FOCAL:
        raise InputError(f"These views of the board are too much alike, and do not settle the lens. {remedy}")
    if not rms < WORST_FIT * max(width / 640, 1):
        raise InputError(f"No lens fits these views of the board: the best misses by {rms:.1f} pixels. {remedy}")
    terms = {"focal": matrix.diagonal()[:2], "centre": matrix[:2, 2], "distortion": np.ravel(distortion)}
    return Lens(width=width, height=height, **{k: v.round(6).tolist() for k, v in terms.items()}), rms


def fit_pose(lens: Lens, tools: Array, corners: Array, side: float, centre: Array) -> tuple[Array, float, float]:
    """From the tool's poses (M, 3, 4) and the pixels (M, 4, 2) of a marker, `side` metres wide, anywhere on it.

    Returns the camera's pose (4, 4), the RMS pixels missed, and the metres of doubt at the point `centre`.
    """
    if len(tools) < FEWEST_VIEWS:
        raise InputError(
            f"The tool's marker was seen from {len(tools)} poses, and {FEWEST_VIEWS} are needed. Fix it flat to the "
            "tool or the hand, where it faces the camera. `sealegs camera print` makes it."
        )
    frames, flat = np.array([transform(t[:, 3], t[:, :3]) for t in tools]), lens.rays(corners.reshape(-1, 2))[:, :2]
    flat = flat.reshape(-1, 4, 2)

    def misses(unknowns: Array) -> Array:
        # The marker's size is fitted too, for printers scale and edges blur.
        marker = np.column_stack([unknowns[12] * SQUARE, np.ones(4)]) @ _matrix(unknowns[6:12]).T
        seen = marker @ (_matrix(unknowns[:6]) @ frames).swapaxes(1, 2)
        return ((seen[..., :2] / seen[..., 2:3] - flat) * lens.focal).ravel()

    # To begin with, as if the marker were at the tool's centre. Its own pose may be flipped, so several are tried.
    into_camera = _resected(tools[:, :, 3], flat.mean(1))
    starts = [
        np.linalg.inv(_matrix(into_camera) @ f) @ _matrix(_resected(side * SQUARE, c))
        for f, c in zip(frames, flat, strict=True)
    ]
    fits = [least_squares(misses, [*into_camera, *_vector(start), side], loss="soft_l1") for start in starts[::2]]
    best = min(fits, key=lambda fit: fit.cost)
    # A corner at the image's edge, or against something dark, is found in the wrong place.
    worst = np.abs(best.fun).reshape(-1, 8).max(1)
    if worst.max() > STRAY * np.median(worst) and len(tools) > FEWEST_VIEWS:
        return fit_pose(lens, np.delete(tools, worst.argmax(), 0), np.delete(corners, worst.argmax(), 0), side, centre)
    rms, pose = float(np.sqrt(2 * np.square(best.fun).mean())), np.linalg.inv(_matrix(best.x[:6]))

    # A marker's four corners err together, and so count as one.
    covariance = 4 * np.linalg.pinv(best.jac.T @ best.jac) * np.square(best.fun).mean()
    pixel, draws = (
        Camera(lens, pose).project(centre[None]),
        np.random.default_rng(0).multivariate_normal(best.x, covariance, 100),
    )
    landed = [Camera(lens, np.linalg.inv(_matrix(draw[:6]))).on_planes(pixel, centre[2:]) for draw in draws]
    doubt = float(np.sqrt(np.square(np.vstack(landed) - centre).sum(1).mean()))
    if not (rms < WORST_FIT * max(lens.width / 640, 1) and doubt < WORST_PLACE):
        raise InputError(
            f"No pose of the camera fits what it saw: the best misses by {rms:.1f} pixels, and leaves the work "
            f"{doubt * 1000:.0f} mm in doubt. Fix the marker firmly, and check the lens and the joints' offsets."
        )
    return pose, rms, doubt


def _resected(points: Array, flat: Array) -> Array:
    """(6,) that takes points (M, 3) into the frame of a camera that sees them at (M, 2), at unit distance."""
    found = cv2.solvePnP(np.array(points), np.array(flat), np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP)
    return np.ravel(found[1:])


def _matrix(vector: Array) -> Array:
    """(4, 4) from a rotation vector and a shift."""
    return transform(vector[3:], cv2.Rodrigues(np.array(vector[:3]))[0])


def _vector(matrix: Array) -> Array:
    return np.array([*Rotation.from_matrix(matrix[:3, :3]).as_rotvec(), *matrix[:3, 3]])
