"""A camera's calibration file, and what its process is started with."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from curriculum.errors import InputError
from curriculum.settings import Settings, parse, read_yaml
from curriculum.space import Array
from policies.file import Policy
from robot_bridge.findings import Finding
from robot_bridge.profile import CameraProfile, Frame, Profile
from sim.vision.framing import PLACES, Framing
from sim.vision.lens import Lens
from sim.vision.settings import Vision

BEYOND = 0.1
"""Of each range of the camera's place: how far outside it a camera may stand."""


class CameraFile(Settings):
    version: Literal[1] = 1
    lens: Lens | None = None
    pose: Frame | None = None
    """Of the optical frame, in the arm's root frame."""

    @classmethod
    def read(cls, path: str | Path | None) -> "CameraFile":
        """One that does not exist yet is empty."""
        return parse(cls, read_yaml(Path(path)), str(path)) if path and Path(path).exists() else cls()


@dataclass(frozen=True)
class Source:
    """Where images come from."""

    topic: str
    info_topic: str
    device: int | str | None
    lens: Lens | None
    """In place of the CameraInfo's."""

    @classmethod
    def of(cls, profile: Profile, sim_namespace: str) -> "Source":
        camera = profile.camera or CameraProfile()
        beside = camera.topic.removesuffix("/compressed").rpartition("/")
        info = camera.info_topic or f"{beside[0]}{beside[1]}camera_info"
        topics = profile.topic(camera.topic, sim_namespace), profile.topic(info, sim_namespace)
        if sim_namespace:
            return cls(*topics, None, None)
        return cls(*topics, camera.device, CameraFile.read(camera.calibration).lens)

    @property
    def compressed(self) -> bool:
        return self.topic.endswith("/compressed")

    def __str__(self) -> str:
        return self.topic if self.device is None else f"the device {self.device}"


@dataclass(frozen=True)
class EyeSettings:
    source: Source
    pose: Array
    """(4, 4) in the root frame."""
    vision: Vision
    framing: Framing
    policy: Policy

    def finding(self) -> Finding:
        """Whether the camera stands where the policy can use it."""
        position, trained = self.pose[:3, 3], self.policy.header.vision
        at = (position.round(2) + 0.0).tolist()
        places = self.framing.places(position[None])[0]
        for each, value in zip(PLACES, places, strict=True) if self.vision == "rcan" and trained else ():
            low, high = trained.ranges[each.name] if trained else (0, 0)
            if abs(np.clip(value, low, high) - value) > BEYOND * (each.high - each.low):
                detail = f"From {at} m, {each.name} is {value:.2f}, and training had {low:.2f} to {high:.2f}."
                return Finding("viewpoint", detail, f"Move the camera, or train with `camera: {{position: {at}}}`.")
        return Finding("viewpoint", f"The camera is at {at} m.")


def calibrated_pose(profile: Profile) -> Array | None:
    pose = CameraFile.read(profile.camera_file).pose
    return None if pose is None else pose.matrix()


def require_pose(pose: Array | None) -> Array:
    if pose is None:
        raise InputError(
            "The camera's pose is not known. Name a file as camera.calibration in the profile, and run "
            "`sealegs camera locate`; or set `vision: none` there to read the object's pose from a topic."
        )
    return pose
