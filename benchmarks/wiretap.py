"""Processes beside the bridge: a bare rclpy timer, and a listener that notes what was published and when."""

import time
from array import array

import numpy as np
import rclpy
from std_msgs.msg import Float64MultiArray

from robot_bridge.processes import Parent, as_child, go_real_time


def bare_timer(parent: Parent, topic: str, hertz: float) -> None:
    node = rclpy.create_node("bare_timer")
    publisher = node.create_publisher(Float64MultiArray, topic, 10)
    node.create_timer(1 / hertz, lambda: publisher.publish(Float64MultiArray(data=[0.0] * 7)))
    executor = rclpy.executors.SingleThreadedExecutor()
    executor.add_node(node)
    # The same priority and garbage collection as the stream has.
    go_real_time()
    parent.tell("ready")
    while not parent.leaving:
        for _ in range(100):
            executor.spin_once()
        parent.listen()


def listener(parent: Parent, *topics: str) -> None:
    """Any message is answered with each topic's rows since the last: the sender's time, then the values."""
    node = rclpy.create_node("wiretap")
    taps = [node.create_subscription(Float64MultiArray, topic, print, 5000) for topic in topics]
    rows = [array("d") for _ in topics]
    parent.tell("ready")
    while not parent.leaving:
        time.sleep(0.1)
        asked = parent.listen()
        for tap, kept in zip(taps, rows, strict=True):
            while taken := tap.handle.take_message(Float64MultiArray, False):
                kept.extend([taken[1]["source_timestamp"] / 1e9, *taken[0].data])
        if asked:
            parent.tell([np.reshape(kept, (-1, 8)) for kept in rows])
            rows = [array("d") for _ in topics]


def main(parent: Parent, job: tuple[str, ...]) -> None:
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    {"timer": bare_timer, "listener": listener}[job[0]](parent, *job[1:])
    rclpy.shutdown()


if __name__ == "__main__":
    as_child(main)
