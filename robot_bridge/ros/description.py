"""A process that fetches a description from its topic."""

import os
import time

from rclpy.exceptions import InvalidTopicNameException
from rclpy.validate_topic_name import validate_topic_name
from std_msgs.msg import String

from curriculum.errors import InputError
from robot_bridge.processes import Parent, as_child
from robot_bridge.ros.node import HEARS_ALL, LATCHED, Ros

WAIT_SECONDS = 10


def main(parent: Parent, topic: str) -> None:
    heard: list[str] = []
    try:
        validate_topic_name(topic)
    except InvalidTopicNameException:
        raise InputError(f"There is no file {topic}, and that is no topic's name. Check the path.") from None
    with Ros(f"sealegs_{os.getpid()}", "") as ros:
        for qos in (LATCHED, HEARS_ALL):
            ros.listen(String, topic, lambda message, _: heard.append(message.data), qos)
        deadline = time.monotonic() + WAIT_SECONDS
        while not heard and not parent.leaving and time.monotonic() < deadline:
            time.sleep(0.01)
            ros.take()
    if not heard:
        raise InputError(f"There is no file {topic}, and nothing came on that topic. Start robot_state_publisher.")
    parent.tell(heard[0])


if __name__ == "__main__":
    as_child(main)
