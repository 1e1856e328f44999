"""The bridge's real-time loops run in child processes, which end when their parent does."""

import gc
import os
import secrets
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from curriculum.errors import InputError, RobotFault

START_SECONDS = 120
"""For a child's imports. The first ever start also compiles the limiter."""
EXIT_SECONDS = 10
NO_ROS = "ROS 2 is not available ({}). Source your ROS 2 setup, or install the `ros` extra."
NICENESS = -10
"""Of a child, where the system allows it."""


@cache
def ros_problem() -> str | None:
    """Why ROS 2 cannot be used from this Python, or None if it can."""
    probe = subprocess.run([sys.executable, "-m", "robot_bridge.ros.node"], capture_output=True, text=True, cwd=_root())
    return (probe.stderr.strip().splitlines() or ["rclpy crashed"])[-1] if probe.returncode else None


def require_ros() -> None:
    if problem := ros_problem():
        raise InputError(NO_ROS.format(problem))


def confined_environment() -> dict[str, str]:
    """This process's environment, with ROS 2 kept to shared memory on this machine, in a domain of its own."""
    outward = {
        "ROS_STATIC_PEERS",
        "ROS_DISCOVERY_SERVER",
        "ROS_LOCALHOST_ONLY",
        "FASTDDS_DEFAULT_PROFILES_FILE",
        "FASTRTPS_DEFAULT_PROFILES_FILE",
    }
    environment = {name: value for name, value in os.environ.items() if name not in outward}
    if environment.get("ROS_DISTRO") == "humble":
        # Its Fast DDS may predate the transport setting below.
        environment["ROS_LOCALHOST_ONLY"] = "1"
    return environment | {
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "FASTDDS_BUILTIN_TRANSPORTS": "SHM?max_msg_size=1MB&sockets_size=4MB",
        "ROS_DOMAIN_ID": str(50 + secrets.randbelow(50)),
    }


class Child:
    """Runs a module as a process, and exchanges objects with it. An exception that it sends is raised here."""

    def __init__(self, module: str, settings: object, environment: Mapping[str, str] | None) -> None:
        self._name = module
        ours, theirs = socket.socketpair()
        with theirs:
            # A session of its own keeps Ctrl-C from it: it stops in good order when the socket closes.
            self.process = subprocess.Popen(
                [sys.executable, "-m", module, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env=environment,
                cwd=_root(),
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._connection, self._sending = Connection(ours.detach()), threading.Lock()
        self._waiting = _watching(self._connection)
        self.send(settings)

    def send(self, message: object) -> None:
        # If the child has gone, `receive` tells why.
        with self._sending, suppress(OSError):
            self._connection.send(message)

    def listen(self) -> Any:
        """Its next message, if there is one."""
        return self.receive(0) if self._waiting.poll(0) else None

    def receive(self, timeout: float | None) -> Any:
        try:
            if not self._connection.poll(timeout):
                raise RobotFault(f"The process {self._name} has not answered for {timeout:g} s.")
            message = self._connection.recv()
        except (EOFError, OSError):
            raise RobotFault(f"The process {self._name} has ended.") from None
        if isinstance(message, Exception):
            raise message
        return message

    def close(self) -> None:
        self._connection.close()
        try:
            self.process.wait(EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def fetch_description(topic: str) -> str:
    require_ros()
    with closing(Child("robot_bridge.ros.description", topic, None)) as child:
        return str(child.receive(START_SECONDS))


class Parent:
    """A child's end of the connection."""

    def __init__(self) -> None:
        self._connection = Connection(int(sys.argv[1]))
        self._waiting = _watching(self._connection)
        self.leaving = False
        """Set by a signal, or when the parent has gone. The child then ends in good order."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(self, "leaving", True))

    def listen(self, wait: bool = False) -> Any:
        """Its next message, if there is one."""
        try:
            return self._connection.recv() if wait or self._waiting.poll(0) else None
        except (EOFError, ConnectionError):
            self.leaving = True
            return None

    def tell(self, message: object) -> None:
        with suppress(ConnectionError):
            self._connection.send(message)


def as_child(main: Callable[[Parent, Any], None]) -> None:
    """Run `main` on the settings of this process's `Child`."""
    parent = Parent()
    try:
        if (settings := parent.listen(wait=True)) is not None:
            main(parent, settings)
    except (InputError, RobotFault) as error:
        parent.tell(error)


def go_real_time() -> None:
    """Call it once all is loaded."""
    # A full collection over all that was imported would stall the loop for tens of milliseconds.
    gc.freeze()
    with suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, 0, NICENESS)


def _watching(connection: Connection) -> Any:
    """`Connection.poll` builds a selector at every call, and a loop may look a thousand times a second."""
    waiting = select.poll()
    waiting.register(connection, select.POLLIN)
    return waiting


def _root() -> Path:
    """Children start here, so that a `sim.py` in the user's folder cannot shadow our package."""
    return Path(__file__).parents[1]
