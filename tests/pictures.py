"""Photographs of flat things, made from geometry alone. They share no code with the product's renderers."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from sim.vision.lens import Lens

PINHOLE = Lens(width=640, height=480, focal=(600, 600), centre=(319.5, 239.5))
BARREL = Lens(width=640, height=480, focal=(602, 598), centre=(325, 236), distortion=(-0.2, 0.08, 0.001, -0.001, 0))
CAMERA = np.eye(4)
"""A metre from the work, 45 degrees above it, and facing the arm."""
CAMERA[:3] = np.column_stack([Rotation.from_euler("xyz", (-2.36, 0, np.pi / 2)).as_matrix(), (1.21, 0, 0.75)])


def lying(x, y, z, yaw):
    pose = np.eye(4)
    pose[:3] = np.column_stack([Rotation.from_euler("z", yaw).as_matrix(), (x, y, z)])
    return pose


def puck_label():
    """Marker 0 with its rim, and the metres across that for a puck of 8 cm."""
    marker = cv2.aruco.generateImageMarker(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50), 0, 48)
    return np.pad(marker, 6, constant_values=255), 0.08 / 2**0.5


def photograph(camera, paper, side, pose, ground=150):
    """(H, W, 3) of a square image, `side` metres across, whose frame has x to its right and y up it."""
    lens = camera.lens
    pixels = np.indices((lens.width, lens.height), np.float32).T.reshape(-1, 1, 2)
    flat = cv2.undistortPoints(pixels, lens.matrix, np.array(lens.distortion or (0.0,) * 4))
    onto = (np.linalg.inv(camera.pose) @ pose)[:3, [0, 1, 3]]
    onto = onto @ [
        [side / len(paper), 0, side * (0.5 / len(paper) - 0.5)],
        [0, -side / len(paper), side * (0.5 - 0.5 / len(paper))],
        [0, 0, 1],
    ]
    places = cv2.perspectiveTransform(flat.reshape(-1, 1, 2), np.linalg.inv(onto)).reshape(lens.height, lens.width, 2)
    image = cv2.remap(cv2.GaussianBlur(paper, (0, 0), 1), places, None, cv2.INTER_LINEAR, borderValue=ground)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
