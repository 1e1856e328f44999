"""A pose as a ROS message and back: position in metres, then a quaternion x, y, z, w."""

from collections.abc import Sequence
from typing import Any

from geometry_msgs.msg import PoseStamped


def pose_message(pose: Sequence[float], frame: str) -> Any:
    message = PoseStamped()
    message.header.frame_id = frame
    p, o = message.pose.position, message.pose.orientation
    p.x, p.y, p.z, o.x, o.y, o.z, o.w = pose
    return message


def pose_of(message: Any) -> tuple[float, ...]:
    p, o = message.pose.position, message.pose.orientation
    return p.x, p.y, p.z, o.x, o.y, o.z, o.w
