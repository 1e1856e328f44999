"""ROS 2's camera messages as arrays and lenses, without cv_bridge."""

from typing import Any

import cv2
import numpy as np

from curriculum.errors import InputError, choose
from curriculum.settings import parse
from curriculum.space import Array
from sim.vision.lens import Lens

ENCODINGS: dict[str, tuple[int, int | None]] = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "8UC1": (1, cv2.COLOR_GRAY2RGB),
    "8UC3": (3, cv2.COLOR_BGR2RGB),
    **dict.fromkeys(("yuv422", "uyvy"), (2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (2, cv2.COLOR_YUV2RGB_YUY2)),
    **{f"bayer_{p}8": (1, getattr(cv2, f"COLOR_Bayer{p.upper()}2RGB")) for p in ("rggb", "bggr", "gbrg", "grbg")},
}
"""Bytes a pixel, and the conversion to red, green and blue."""


def from_raw(message: Any) -> Array:
    """(H, W, 3) red, green and blue, of an Image."""
    depth, conversion = choose("image encoding", message.encoding, ENCODINGS)
    width, height, step, data = message.width, message.height, message.step, np.frombuffer(message.data, np.uint8)
    if min(width, height) < 2 or step < width * depth or len(data) < height * step or (depth == 2 and width % 2):
        raise InputError(
            f"An image says that it is {width}x{height} {message.encoding} with {step} bytes a row, which its "
            f"{len(data)} bytes cannot be. Mend the camera's driver."
        )
    pixels = data[: height * step].reshape(height, step)[:, : width * depth].reshape(height, width, depth)
    return np.ascontiguousarray(pixels) if conversion is None else cv2.cvtColor(pixels, conversion)


def from_compressed(message: Any) -> Array:
    """The same, of a CompressedImage."""
    return decoded(message.data, f"A compressed image ({message.format})", message.format.endswith("compressed rgb8"))


def decoded(data: Any, name: str, swapped: bool = False) -> Array:
    """The same, of a file's bytes. A `swapped` one was saved with red and blue in each other's place."""
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    if not len(data) or (image := cv2.imdecode(np.frombuffer(data, np.uint8), flags)) is None:
        raise InputError(f"{name} cannot be decoded. Give JPEG or PNG.")
    return image if swapped else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def lens_of(info: Any, rectified: bool) -> Lens:
    """Of a CameraInfo."""
    matrix = np.reshape(info.p, (3, 4)) if rectified else np.reshape(info.k, (3, 3))
    if not matrix[0, 0]:
        raise InputError(
            "The camera's CameraInfo is all zeros, as a driver sends it for a lens that is not calibrated. "
            "Run `sealegs camera lens`."
        )
    if (info.roi.width or info.width, info.roi.height or info.height) != (info.width, info.height):
        raise InputError("The camera sends only a region of its image. Turn that off, or run `sealegs camera lens`.")
    lens = {"width": info.width, "height": info.height, "focal": matrix.diagonal()[:2].tolist()}
    if not rectified and (any(info.d) or info.distortion_model == "equidistant"):
        lens |= {"distortion": list(info.d), "model": info.distortion_model or "plumb_bob"}
    return parse(Lens, lens | {"centre": matrix[:2, 2].tolist()}, "The camera's CameraInfo")
