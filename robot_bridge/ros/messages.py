"""Poses and times as ROS messages and back. A pose is a position in metres, then a quaternion x, y, z, w."""

from collections.abc import Sequence
from typing import Any

from geometry_msgs.msg import PoseStamped


def pose_message(pose: Sequence[float], frame: str) -> Any:
    message = PoseStamped()
    message.header.frame_id = frame
    p, o = message.pose.position, message.pose.orientation
    p.x, p.y, p.z, o.x, o.y, o.z, o.w = pose
    return message


def pose_of(pose: Any) -> tuple[float, ...]:
    p, o = pose.position, pose.orientation
    return p.x, p.y, p.z, o.x, o.y, o.z, o.w


def seconds_of(time: Any) -> float:
    """Of a time or a duration."""
    return time.sec + time.nanosec / 1e9


def set_seconds(time: Any, seconds: float) -> None:
    time.sec, time.nanosec = divmod(round(seconds * 1e9), 10**9)
