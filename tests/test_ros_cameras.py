"""Cameras over real DDS: one that is not ours, and the simulated arm's."""

import array
import json
import threading
import time
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from pictures import BARREL, lying, photograph, puck_label
from rigging import Operator, OutsideArm, meanwhile, sim_profile, write_profile

import sealegs
from sim.arm import from_rpy, transform
from sim.vision.lens import Camera

pytestmark = pytest.mark.usefixtures("ros")
QUIETLY = {"yes": True, "quiet": True}
POSE = {"position": (1.0, -0.5, 0.7), "rpy": (-2.22, 0, 0.65)}
"""From behind the puck, so that it takes in the longest shot."""
CAMERA = transform(POSE["position"], from_rpy(POSE["rpy"]))


@contextmanager
def outside_camera(image, **info):
    """Best effort, as BGR in padded rows. The block may change what it is given."""
    from rclpy.qos import qos_profile_sensor_data
    from sensor_msgs.msg import CameraInfo, Image

    height, width, _ = image.shape
    frame = Image(width=width, height=height, encoding="bgr8", step=3 * width + 4)
    frame.data = array.array("B", np.pad(image[..., ::-1].reshape(height, -1), ((0, 0), (0, 4))).tobytes())
    messages, done = (
        {"image_raw": frame, "camera_info": CameraInfo(width=width, height=height, **info)},
        threading.Event(),
    )
    with Operator() as operator:
        publishers = {
            k: operator.node.create_publisher(type(m), f"/eye/{k}", qos_profile_sensor_data)
            for k, m in messages.items()
        }

        def publish():
            while not done.wait(0.2):
                for name, publisher in publishers.items():
                    publisher.publish(messages[name])

        (thread := threading.Thread(target=publish)).start()
        try:
            yield messages
        finally:
            done.set()
            thread.join()


def camera_finding(policy, profile):
    return next(row for row in sealegs.check(policy, profile=profile).checks if row["name"] == "camera")


def test_check_refuses_a_camera_info_of_zeros_and_with_a_lens_finds_the_puck(slide, tmp_path):
    image = photograph(Camera(BARREL, CAMERA), *puck_label(), lying(0.51, -0.09, 0.04, 1))
    (tmp_path / "camera.yaml").write_text(json.dumps({"pose": POSE}))
    camera = {"camera": {"topic": "/eye/image_raw", "calibration": "camera.yaml"}, "object_timeout": 2}
    # The arm's own topic has the puck elsewhere, and must not be heard.
    with OutsideArm(tmp_path, object=["panda_link0", 0.3, 0.3, 0.02]), outside_camera(image) as messages:
        refused = camera_finding(slide, write_profile(tmp_path, connect_timeout=15, **camera))
        messages["camera_info"].k, messages["camera_info"].d = BARREL.matrix.ravel(), list(BARREL.distortion)
        found = camera_finding(slide, write_profile(tmp_path, connect_timeout=40, **camera))
    assert not refused["passed"] and "all zeros" in refused["detail"], refused
    place = json.loads(found["detail"][found["detail"].index("[") : found["detail"].index("]") + 1])
    assert found["passed"] and place == pytest.approx([0.51, -0.09, 0.02], abs=0.003)


def test_a_webcam_is_read_with_no_topic(slide, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "cam.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (640, 480))
    for image in [photograph(Camera(BARREL, CAMERA), *puck_label(), lying(0.49, -0.1, 0.04, 0))] * 500:
        video.write(image)
    video.release()
    calibration = {"lens": BARREL.model_dump(), "pose": POSE}
    (tmp_path / "camera.yaml").write_text(json.dumps(calibration))
    camera = {"device": str(tmp_path / "cam.avi"), "calibration": "camera.yaml"}
    with OutsideArm(tmp_path):
        found = camera_finding(slide, write_profile(tmp_path, camera=camera, object_timeout=60, connect_timeout=40))
    assert found["passed"] and "[0.49, -0.1" in found["detail"], found


class TestSimulatedCamera:
    def test_push_runs_on_markers_and_stops_when_they_are_hidden(self, untrained, tmp_path):
        camera, run = {"topic": "camera/image_raw/compressed"}, untrained("push")
        profile = sim_profile(tmp_path, camera=camera, object_timeout=3, settle=3, reset_timeout=30, connect_timeout=60)
        with (
            sealegs.simulate(run, engine="mujoco", profile=profile) as arm,
            sealegs.connect(run, profile=profile, sim=True, record=tmp_path / "r.mcap", **QUIETLY) as session,
        ):
            session.go([0.5, 0.15, 0.04])
            assert session.trace().poses[-1, :2] == pytest.approx([0.5, 0.15], abs=0.06)
            reset, begun = session._plant.reset, []
            session._plant.reset = lambda *a: (reset(*a), begun.append(time.monotonic()))[0]
            with (
                meanwhile(lambda: begun, lambda: arm.inject(blind=True)),
                pytest.raises(sealegs.RobotFault, match="hidden from the camera"),
            ):
                session.go([0.5, -0.2, 0.04])
            assert time.monotonic() - begun[0] > 1 and session.state == "stopped"
