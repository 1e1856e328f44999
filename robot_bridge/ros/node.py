"""rclpy for a loop that keeps its own time. Running this module tries every import that the bridge needs."""

import time
from collections.abc import Callable
from typing import Any

import rclpy
import trajectory_msgs.msg  # noqa: F401
from rclpy.callback_groups import CallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

HEARS_ALL = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
"""Best effort hears both kinds of publisher."""
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
NAMELESS = "a node that has yet to give its name"
MOST_AT_ONCE = 200
"""Messages of one topic in one `take`, so that a flood cannot hold up the loop."""


class _ByHand(CallbackGroup):
    """Keeps subscriptions from the executor, which takes ten times as long over a message."""

    def can_execute(self, entity: Any) -> bool:
        return False

    def beginning_execution(self, entity: Any) -> bool:
        return False

    def ending_execution(self, entity: Any) -> None:
        pass


class Ros:
    def __init__(self, name: str, namespace: str) -> None:
        # Our own handlers let the arm slow down before the process ends.
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self._executor, self._by_hand = SingleThreadedExecutor(), _ByHand()
        self._listeners: list[tuple[Any, Callable[[Any, float], None]]] = []
        self._taken = self._spun = time.monotonic()
        self.node = self.add_node(f"{namespace}/{name}")

    def __enter__(self) -> "Ros":
        return self

    def __exit__(self, *_: object) -> None:
        for node in self._executor.get_nodes():
            node.destroy_node()
        rclpy.shutdown()

    def add_node(self, name: str, parameters: bool = False) -> Any:
        namespace, _, own = name.rpartition("/")
        options = {"enable_rosout": False, "use_global_arguments": False, "start_parameter_services": parameters}
        node = Node(own, namespace=namespace or "/", **options)
        self._executor.add_node(node)
        return node

    def listen(self, kind: Any, topic: str, hear: Callable[[Any, float], None], qos: Any, node: Any = None) -> None:
        """`take` gives `hear` each message, with its time of arrival by `time.monotonic`."""
        subscription = (node or self.node).create_subscription(
            kind, topic, lambda message: None, qos, callback_group=self._by_hand
        )
        self._listeners.append((subscription, hear))

    def take(self) -> None:
        """Handle the messages that are waiting."""
        before, self._taken = self._taken, time.monotonic()
        offset = self._taken - time.time()
        for subscription, hear in self._listeners:
            for _ in range(MOST_AT_ONCE):
                if (taken := subscription.handle.take_message(subscription.msg_type, False)) is None:
                    break
                # The middleware's stamp is on a clock that can be set, and some leave it at zero.
                hear(taken[0], min(max(taken[1]["received_timestamp"] / 1e9 + offset, before), time.monotonic()))

    def spin(self, period: float) -> None:
        """Serve one call or reply, unless that was done within `period` seconds: it is dear even when there is none."""
        if (now := time.monotonic()) - self._spun >= period:
            self._spun = now
            self._executor.spin_once(timeout_sec=0)


def names_of(endpoints: list[Any]) -> str:
    names = (f"{each.node_namespace.rstrip('/')}/{each.node_name}" for each in endpoints)
    return ", ".join(NAMELESS if "_UNKNOWN_" in name else name for name in names)
