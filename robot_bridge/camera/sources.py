"""The newest image of a ROS 2 topic or of a webcam."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

import cv2

from curriculum.errors import InputError
from curriculum.space import Array
from robot_bridge.camera.images import from_compressed, from_raw, lens_of
from robot_bridge.camera.settings import Source
from robot_bridge.processes import NO_ROS
from sim.vision.lens import Lens

if TYPE_CHECKING:
    from robot_bridge.ros.node import Ros

PAUSE = 0.002


class Frames(Protocol):
    def next(self) -> tuple[Array, float] | None:
        """An image (H, W, 3) that is new, if one comes in a moment; and its arrival by `time.monotonic`."""

    def lens(self) -> Lens: ...


class Topic:
    def __init__(self, ros: "Ros", source: Source) -> None:
        from sensor_msgs.msg import CameraInfo

        from robot_bridge.ros.node import HEARS_ALL, LATCHED

        self._ros, self._source, self._listening = ros, source, False
        self._heard: dict[str, Any] = {}
        for qos in (LATCHED, HEARS_ALL):
            ros.listen(CameraInfo, source.info_topic, lambda info, _: self._heard.update(info=info), qos)

    def next(self) -> tuple[Array, float] | None:
        self._listening = self._listening or self._subscribe()
        self._ros.take()
        if (heard := self._heard.pop("image", None)) is None:
            time.sleep(PAUSE)
            return None
        return (from_compressed if self._source.compressed else from_raw)(heard[0]), heard[1]

    def lens(self) -> Lens:
        source = self._source
        if source.lens is None and "info" not in self._heard:
            raise InputError(
                f"No CameraInfo comes on {source.info_topic}. Set camera.info_topic, or run `sealegs camera lens`."
            )
        return source.lens or lens_of(
            self._heard["info"], "rect" in source.topic.removesuffix("/compressed").split("/")[-1]
        )

    def _subscribe(self) -> bool:
        from rclpy.qos import QoSProfile
        from sensor_msgs.msg import CompressedImage, Image

        if not (publishers := self._ros.node.get_publishers_info_by_topic(self._source.topic)):
            return False
        # Reliable where the driver is: over UDP, best effort loses many images of this size.
        qos = QoSProfile(depth=1, reliability=publishers[0].qos_profile.reliability)
        kind = CompressedImage if self._source.compressed else Image
        self._ros.listen(kind, self._source.topic, lambda *heard: self._heard.update(image=heard), qos)
        return True


class Device:
    def __init__(self, capture: cv2.VideoCapture, source: Source) -> None:
        self._capture, self._lens = capture, source.lens
        if not capture.isOpened():
            raise InputError(f"The camera {source.device} cannot be opened. Check camera.device in the profile.")
        # Images that wait in a queue would be old.
        capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)

    def next(self) -> tuple[Array, float] | None:
        read, image = self._capture.read()
        if not read:
            time.sleep(PAUSE)
            return None
        return cv2.cvtColor(image, cv2.COLOR_BGR2RGB), time.monotonic()

    def lens(self) -> Lens:
        if self._lens is None:
            raise InputError("The camera's lens is not calibrated. Run `sealegs camera lens`.")
        return self._lens


@contextmanager
def opened(source: Source) -> Iterator[Frames]:
    if source.device is not None:
        capture = cv2.VideoCapture(source.device)
        try:
            yield Device(capture, source)
        finally:
            capture.release()
        return
    try:
        from robot_bridge.ros.node import Ros
    except ImportError as error:
        raise InputError(NO_ROS.format(error)) from None
    with Ros(f"sealegs_eye_{os.getpid()}", "") as ros:
        yield Topic(ros, source)
