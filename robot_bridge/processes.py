"""The bridge's ROS nodes run in child processes, which end when their parent does."""

import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from curriculum.errors import InputError, RobotFault

START_SECONDS = 120
"""For a child's imports. The first ever start also compiles the limiter."""
EXIT_SECONDS = 10
IMPORTS = "import rclpy.node, geometry_msgs.msg, sensor_msgs.msg, std_msgs.msg, std_srvs.srv"


def ros_problem() -> str | None:
    """Why ROS 2 cannot be used from this Python, or None if it can."""
    probe = subprocess.run([sys.executable, "-c", IMPORTS], capture_output=True, text=True, cwd=_root())
    return (probe.stderr.strip().splitlines() or ["rclpy crashed"])[-1] if probe.returncode else None


def require_ros() -> None:
    if problem := ros_problem():
        raise InputError(f"ROS 2 is not available ({problem}). Source your ROS 2 setup, or install the `ros` extra.")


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
        self._connection = Connection(ours.detach())
        self.send(settings)

    def send(self, message: object) -> None:
        # If the child has gone, `receive` tells why.
        with suppress(ConnectionError):
            self._connection.send(message)

    def receive(self, timeout: float | None) -> Any:
        try:
            if not self._connection.poll(timeout):
                raise RobotFault(f"The process {self._name} has not answered for {timeout:g} s.")
            message = self._connection.recv()
        except (EOFError, ConnectionError):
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


def _root() -> Path:
    """Children start here, so that a `sim.py` in the user's folder cannot shadow our package."""
    return Path(__file__).parents[1]
