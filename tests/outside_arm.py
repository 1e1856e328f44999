"""An arm that shares no code with the product. It logs every command that it hears.

Arguments: the log file, and its quirks as JSON. Each line on stdin changes some of them, and its end ends the arm.
"""

import itertools
import json
import math
import os
import random
import select
import sys
import time
from pathlib import Path

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
QUIRKS = {
    "start": {},  # each joint's position, in the controller's order
    "namespace": "/",
    "trajectory": False,
    "parameters": {},
    "wants_latched": False,
    "reliable": False,
    "hz": 100,
    "lag": 0.0,
    "stamp": None,  # 0, or seconds added to the time
    "velocity": None,
    "mute": [],
    "poisoned": None,
    "wrapped": [],
    "zeros_for": 0.0,
    "zero_publisher": False,
    "rival": False,
    "frozen": False,
    "jog": {},
    "object": None,  # its frame, then its position
    "description": None,
    "description_late": 0.0,  # seconds for which its first listener waits
    "program": None,
    "scaling": None,
    "clock": None,  # how fast it runs
    "clock_jump": 0.0,
    "manager": None,  # the controller's state
}


class Arm:
    def __init__(self, log, quirks):
        self.log, self.quirks, self.born = log, QUIRKS | quirks, time.monotonic()
        quirks = self.quirks
        self.node = node = rclpy.create_node("arm_controller", namespace=quirks["namespace"])
        self.other = rclpy.create_node("somebody_else", namespace=quirks["namespace"], start_parameter_services=False)
        self.position, self.target = dict(quirks["start"]), dict(quirks["start"])
        self.ramp, self.then, self.clock, self.extra = None, time.monotonic(), 100.0, {}
        for name, value in ({"joints": list(self.position)} | quirks["parameters"]).items():
            node.declare_parameter(name, value)
        qos = LATCHED if quirks["wants_latched"] else 1000
        self.kind, self.topic = Float64MultiArray, "arm_controller/commands"
        if quirks["trajectory"]:
            self.kind, self.topic = JointTrajectory, "arm_controller/joint_trajectory"
        self.commands = node.create_subscription(self.kind, self.topic, self.hear, qos)
        self.states = node.create_publisher(
            JointState, "joint_states", 10 if quirks["reliable"] else qos_profile_sensor_data
        )
        self.poses = node.create_publisher(PoseStamped, "object_pose", 10)
        self.program = node.create_publisher(Bool, "program", LATCHED)
        self.scaling = node.create_publisher(Float64, "scaling", 10)
        self.clocks = node.create_publisher(Clock, "/clock", 10)
        if quirks["description"]:
            self.description = node.create_publisher(String, "robot_description", LATCHED)
            self.withheld = quirks["description_late"]
        if quirks["manager"]:
            from controller_manager_msgs.msg import ControllerState
            from controller_manager_msgs.srv import ListControllers

            def listed(request, response):
                response.controller = [ControllerState(name="arm_controller", state=quirks["manager"])]
                return response

            node.create_service(ListControllers, "controller_manager/list_controllers", listed)
        self.change({})

    def change(self, changes):
        self.quirks.update(changes)
        for name, by in changes.get("jog", {}).items():
            self.position[name] += by
            self.target[name] = self.position[name]
        self.clock += changes.get("clock_jump", 0)
        for key, kind, topic in (("rival", self.kind, self.topic), ("zero_publisher", JointState, "joint_states")):
            if self.quirks[key] and key not in self.extra:
                self.extra[key] = self.other.create_publisher(kind, topic, 10)
            elif not self.quirks[key] and key in self.extra:
                self.other.destroy_publisher(self.extra.pop(key))
        if self.quirks["program"] is not None:
            self.program.publish(Bool(data=self.quirks["program"]))

    def hear(self, message):
        now = time.monotonic()
        if self.quirks["trajectory"]:
            (point,) = message.points
            seconds = point.time_from_start.sec + point.time_from_start.nanosec / 1e9
            assert seconds > 0 and not point.velocities and not message.header.stamp.sec
            command = dict(zip(message.joint_names, point.positions, strict=True))
            from_desired = any(value is True for value in self.quirks["parameters"].values())
            self.follow_ramp(now)
            self.ramp = now, seconds, dict(self.target if from_desired else self.position), command
        else:
            command = dict(zip(self.position, message.data, strict=True))
            self.target = dict(self.target if self.quirks["frozen"] else command)
        print(json.dumps([now, [command[name] for name in self.position]]), file=self.log, flush=True)

    def follow_ramp(self, now):
        if self.ramp:
            began, seconds, start, end = self.ramp
            share = min((now - began) / seconds, 1)
            self.target = {name: start[name] + share * (end[name] - start[name]) for name in start}

    def tick(self):
        quirks, now = self.quirks, time.monotonic()
        elapsed, self.then = now - self.then, now
        self.follow_ramp(now)
        if quirks["description"] and self.withheld < math.inf:
            self.withheld -= elapsed * bool(self.description.get_subscription_count())
            if self.withheld <= 0:
                self.description.publish(String(data=quirks["description"]))
                self.withheld = math.inf
        share = 1 - math.exp(-elapsed / quirks["lag"]) if quirks["lag"] else 1
        self.position = {name: at + share * (self.target[name] - at) for name, at in self.position.items()}
        if quirks["clock"] is not None:
            self.clock += quirks["clock"] * elapsed
            message = Clock()
            message.clock.sec, message.clock.nanosec = divmod(round(self.clock * 1e9), 10**9)
            self.clocks.publish(message)

        seen = {name: at for name, at in self.position.items() if name not in quirks["mute"]}
        for name in quirks["wrapped"]:
            seen[name] = math.remainder(seen[name], math.tau)
        if quirks["poisoned"]:
            seen[quirks["poisoned"]] = math.nan
        if now - self.born < quirks["zeros_for"]:
            seen = dict.fromkeys(seen, 0.0)
        names = random.sample([*seen, "camera_tilt"], len(seen) + 1)
        # The gripper has a message of its own.
        for group in (names, ["finger"]):
            state = JointState(name=group, position=[float(seen.get(name, 0.01)) for name in group])
            state.effort = [math.nan] * len(group)
            state.velocity = [math.nan] * len(group) if quirks["velocity"] == "nan" else []
            state.header.stamp.sec = 0 if quirks["stamp"] == 0 else int(time.time() + (quirks["stamp"] or 0))
            self.states.publish(state)
        if "zero_publisher" in self.extra:
            self.extra["zero_publisher"].publish(JointState(name=list(seen), position=[0.0] * len(seen)))
        if quirks["object"]:
            pose = PoseStamped()
            pose.header.frame_id, pose.pose.position.x, pose.pose.position.y, pose.pose.position.z = quirks["object"]
            self.poses.publish(pose)
        if quirks["scaling"] is not None:
            self.scaling.publish(Float64(data=float(quirks["scaling"])))


def main(log, quirks):
    rclpy.init()
    arm, executor, deadline = Arm(log, quirks), SingleThreadedExecutor(), time.monotonic() + 400
    executor.add_node(arm.node)
    due = time.monotonic()
    # The executor only for services: it would cost more than all the rest.
    for tick in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count()):
        while taken := arm.commands.handle.take_message(arm.kind, False):
            arm.hear(taken[0])
        arm.tick()
        if tick % 5 == 0:
            executor.spin_once(timeout_sec=0)
        due = max(due + 1 / arm.quirks["hz"], time.monotonic())
        if select.select([0], [], [], max(due - time.monotonic(), 0))[0]:
            if not (line := os.read(0, 65536)):
                break
            arm.change(json.loads(line))
            print("done", flush=True)
    arm.node.destroy_node()
    arm.other.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    with Path(sys.argv[1]).open("w") as file:
        main(file, json.loads(sys.argv[2]))
