"""The simulated arm's camera. It has a process of its own, because a frame takes many steps of the physics."""

import array
import os
import time
from contextlib import closing

import cv2
import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from robot_bridge.processes import Parent, as_child
from robot_bridge.ros.messages import set_seconds
from robot_bridge.ros.node import Ros
from robot_bridge.sim_arm.settings import SimCamera
from sim.vision.stand_in import Set, StandIn
from sim.vision.watching import FRAME_PERIOD

FRAME = "camera_optical_frame"


def main(parent: Parent, settings: SimCamera) -> None:
    """It asks for each state: a stamp, whether the lens is covered, and the arguments of `StandIn.render`."""
    # It must not starve the arm, or the policy, on a machine that they share.
    os.nice(5)
    source, lens = settings.source, settings.camera.lens
    scene = Set.draw(settings.framing, np.random.default_rng(settings.seed))
    info = CameraInfo(width=lens.width, height=lens.height, distortion_model="plumb_bob", d=[0.0] * 5)
    info.k, info.r, info.p = lens.matrix.ravel(), np.eye(3).ravel(), np.pad(lens.matrix, ((0, 0), (0, 1))).ravel()
    message = CompressedImage(format="rgb8; jpeg compressed bgr8")
    if not source.compressed:
        message = Image(width=lens.width, height=lens.height, encoding="rgb8", step=3 * lens.width)
    info.header.frame_id, message.header = FRAME, info.header
    stand_in = StandIn(settings.framing, settings.parts, settings.marked, settings.card)
    with closing(stand_in), Ros("camera", settings.namespace) as ros:
        images = ros.node.create_publisher(type(message), source.topic, 1)
        infos = ros.node.create_publisher(CameraInfo, source.info_topic, 1)
        while not parent.leaving:
            due = time.monotonic() + FRAME_PERIOD
            parent.tell("ready")
            if (state := parent.listen(wait=True)) is not None and images.get_subscription_count():
                stamp, covered, *rest = state
                image = stand_in.render(settings.camera, scene, *rest) * np.uint8(not covered)
                data = cv2.imencode(".jpg", image[..., ::-1])[1] if source.compressed else image
                message.data = array.array("B", data.tobytes())
                set_seconds(info.header.stamp, stamp)
                infos.publish(info)
                images.publish(message)
            time.sleep(max(due - time.monotonic(), 0))


if __name__ == "__main__":
    as_child(main)
