"""What the bridge's two ROS processes share."""

import gc
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from curriculum.errors import InputError, RobotFault


class Process:
    """One node, spun by hand, and the connection to the parent."""

    def __init__(self, parent: Connection, name: str, namespace: str) -> None:
        self.parent = parent
        self.node = Node(name, namespace=namespace, enable_rosout=False, use_global_arguments=False)
        self.leaving = False
        """Set by a signal, or when the parent has gone."""
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._heard = 0
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(self, "leaving", True))

    def subscribe(self, kind: Any, topic: str, callback: Callable[[Any], None], qos: Any) -> None:
        def counted(message: Any) -> None:
            self._heard += 1
            callback(message)

        self.node.create_subscription(kind, topic, counted, qos)

    def drain(self, most: int = 100) -> None:
        """Handle the messages that are waiting, without blocking."""
        for _ in range(most):
            heard = self._heard
            self._executor.spin_once(timeout_sec=0)
            if self._heard == heard:
                return

    def wait(self, seconds: float) -> None:
        """Sleep, but wake for the first message."""
        self._executor.spin_once(timeout_sec=max(seconds, 0))

    def listen(self) -> Any:
        """The parent's next message, if there is one."""
        try:
            return self.parent.recv() if self.parent.poll() else None
        except (EOFError, ConnectionError):
            self.leaving = True
            return None

    def tell(self, message: object) -> None:
        with suppress(ConnectionError):
            self.parent.send(message)

    def run(self) -> None:
        raise NotImplementedError


def serve(make: Callable[[Connection, Any], Process]) -> None:
    """The main function of a `Child`."""
    parent = Connection(int(sys.argv[1]))
    settings = parent.recv()
    # Our own handlers let the arm slow down before the process ends.
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        process = make(parent, settings)
        # A full collection over all that was imported would stall the loop for tens of milliseconds.
        gc.freeze()
        process.run()
        process.node.destroy_node()
    except (InputError, RobotFault) as error:
        with suppress(ConnectionError):
            parent.send(error)
    finally:
        rclpy.shutdown()
