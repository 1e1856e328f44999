"""An arm that shares no code with the product: it is always at its last command, and logs what it hears.

Arguments: the log file, and one quirk. It lists its joints backwards, with a finger among them.
"""

import json
import sys
import time
from pathlib import Path

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

NAMES = [f"panda_joint{number}" for number in range(7, 0, -1)]
START = [0.5, 2.1, 0.1, -2.2, 0.1, -0.1, 0.4]


def main(log, quirk):
    rclpy.init()
    node = rclpy.create_node("arm_controller")
    node.declare_parameter("joints", NAMES)
    position, moved = list(START), 0

    def on_command(message):
        nonlocal position, moved
        position = list(message.data)
        moved += position != START
        print(json.dumps(position), file=log, flush=True)

    node.create_subscription(Float64MultiArray, "/arm_controller/commands", on_command, 1000)
    states = node.create_publisher(JointState, "/joint_states", qos_profile_sensor_data)
    poses = node.create_publisher(PoseStamped, "/object_pose", 10)
    if quirk == "rival":
        node.create_publisher(Float64MultiArray, "/arm_controller/commands", 10)
    pose = PoseStamped()
    pose.header.frame_id = "panda_link0"
    pose.pose.position.x, pose.pose.position.y, pose.pose.position.z = 0.5, 0.3 if quirk == "astray" else -0.1, 0.02

    def publish():
        if not (quirk == "silent" and moved > 40):
            states.publish(JointState(name=["finger", *NAMES], position=[0.0, *position], effort=[float("nan")] * 8))
        poses.publish(pose)

    node.create_timer(0.01, publish)
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        rclpy.spin_once(node, timeout_sec=0.1)


if __name__ == "__main__":
    with Path(sys.argv[1]).open("w") as file:
        main(file, sys.argv[2])
