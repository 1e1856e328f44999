"""What the tests that run in real time share: an arm that is not ours, and an operator's node."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
from conftest import ROOT

PANDA = [f"panda_joint{number}" for number in range(1, 8)]
START = dict(zip(PANDA, [0.15, 0.05, 0.02, -2.35, 0.02, 2.4, 0.8], strict=True))
"""Near the start pose of `track`."""
PATIENT = {"state_timeout": 0.4, "thinking_time": 0.03, "tracking_window": 0.6, "home_speed": 1, "settle": 0.2}
"""For a machine that runs several tests at once."""
PROFILE = PATIENT | {
    "state_topic": "joint_states",
    "controller": "arm_controller",
    "interface": "forward",
    "rate_hz": 100,
    "table_height": 0,
    "reset_timeout": 1,
}


def write_profile(folder, base=PROFILE, **changes):
    path = folder / f"profile{len(list(folder.glob('profile*')))}.yaml"
    path.write_text(json.dumps(base | changes))
    return path


def sim_profile(folder, **changes):
    return write_profile(folder, PATIENT | {"extends": "sim", "rate_hz": 125}, **changes)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


@contextmanager
def running(command, **options):
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def meanwhile(condition, act):
    """Calls `act` from another thread, as soon as `condition` holds."""
    thread = threading.Thread(target=lambda: (wait_until(condition, 30), act()))
    thread.start()
    try:
        yield
    finally:
        thread.join()


class OutsideArm:
    def __init__(self, folder, start=None, **quirks):
        """Its controller has the joints backward, unless `start` gives them."""
        self._backward, self._log = start is None, folder / f"commands{time.monotonic_ns()}"
        self._log.touch()
        quirks["start"] = start or dict(reversed(START.items()))
        self._width, self._rows, self._read = len(quirks["start"]), [], 0
        self._lock = threading.Lock()
        command = [sys.executable, ROOT / "tests/outside_arm.py", self._log, json.dumps(quirks)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __enter__(self):
        self.change()
        return self

    def __exit__(self, *_):
        with self._process:
            self._process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            self._process.kill()

    def change(self, **quirks):
        self._process.stdin.write(json.dumps(quirks) + "\n")
        self._process.stdin.flush()
        assert self._process.stdout.readline() == "done\n"

    def commands(self, since=0):
        """(C, J), base to tip."""
        with self._lock, self._log.open("rb") as file:
            file.seek(self._read)
            lines = file.read().split(b"\n")[:-1]
            self._read += sum(map(len, lines)) + len(lines)
            self._rows += [json.loads(line)[1] for line in lines]
            commands = np.reshape(self._rows[since:], (-1, self._width))
        return commands[:, ::-1] if self._backward else commands

    def has_moved(self, radians, since=0):
        return lambda: len(sent := self.commands(since)) and np.abs(sent[-1] - sent[0]).max() > radians


def assert_slowed_to_rest(commands):
    """The speed came down over several commands, and ended at none."""
    speed = np.abs(np.diff(commands, axis=0)).max(1)
    moving = speed[speed > 0]
    assert moving[-1] < 0.4 * np.median(np.sort(moving)[-10:]) and speed[-1] == 0


class Operator:
    """A node in the tests' own process."""

    def __init__(self):
        import rclpy
        from rclpy.executors import SingleThreadedExecutor

        self._context = rclpy.Context()
        self._context.init(args=[], domain_id=int(os.environ["ROS_DOMAIN_ID"]))
        self.node = rclpy.create_node("operator", context=self._context, start_parameter_services=False)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.node.destroy_node()
        self._executor.shutdown()
        self._context.shutdown()

    def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "it never happened"
            self._executor.spin_once(timeout_sec=0.02)
        return result

    def idle(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def listen(self, kind, topic, qos=1000):
        heard = []
        self.node.create_subscription(kind, topic, heard.append, qos)
        return heard

    def publisher(self, kind, topic):
        publisher = self.node.create_publisher(kind, topic, 1000)
        self.until(publisher.get_subscription_count)
        # The other side may match a moment later.
        self.idle(0.3)
        return publisher

    def call(self, service, kind=None, request=None):
        from std_srvs.srv import Trigger

        client = self.node.create_client(kind or Trigger, service)
        self.until(client.service_is_ready)
        future = client.call_async(request or Trigger.Request())
        self.until(future.done, 10)
        self.node.destroy_client(client)
        return future.result()
