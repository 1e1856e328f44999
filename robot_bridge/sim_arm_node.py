"""A simulated arm in real time, behind the topics of a forward position controller."""

import time
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from curriculum.seeds import Stream, derive
from curriculum.space import Array
from robot_bridge.homing import raised
from robot_bridge.link import NEXT_TRIAL, RESET_OBJECT, SimArmSettings
from robot_bridge.messages import pose_message
from robot_bridge.node import Process, serve
from robot_bridge.profile import under
from sim.engines import make_engine
from sim.plant import random_streams, sense

STATE_PERIOD = 0.008
"""Seconds between joint states and object poses."""
LONGEST_CATCH_UP = 0.5
"""Seconds of physics that a stalled process makes up for. The rest is dropped."""
ONLY, ACTIVE = np.array([0]), np.array([True])


class SimArmNode(Process):
    """Like the real controller, it neither interpolates nor limits, and holds its last command for ever."""

    def __init__(self, parent: Connection, settings: SimArmSettings) -> None:
        profile, namespace = settings.profile, settings.namespace
        controller = under(namespace, profile.controller)
        super().__init__(parent, *controller.rsplit("/", 1)[::-1])
        self._task, rig = settings.world.set_up()
        self._arm, self._space = rig.arm, settings.space
        names = list(profile.joints or rig.arm.joint_names)
        self._order = [names.index(name) for name in rig.arm.joint_names]
        self.node.declare_parameter("joints", names)

        # The streams of `sealegs eval`, so that one seed gives the same trials with and without ROS.
        self._draws = np.random.default_rng(derive(Stream.EVALUATION_DRAWS, settings.seed))
        self._places, self._noise = random_streams(derive(Stream.EVALUATION_EPISODES, settings.seed))
        self._engine = make_engine(settings.engine, rig, settings.space, 1)
        self._engine.set_draws(self._space.sample(self._draws, 1))
        self._held = raised(rig, rig.home).copy()
        self._engine.reset(ONLY, self._held)
        self._engine.place_object(ONLY, self._task.object_region().mean(0)[None])
        self._engine.step(self._held[None], ACTIVE)
        self._inbox: list[Array] = []
        self._timeline: list[tuple[float, Array]] = []

        self.subscribe(Float64MultiArray, f"{controller}/commands", self._on_command, 100)
        self._states = self.node.create_publisher(JointState, under(namespace, profile.state_topic), 10)
        self._poses = self.node.create_publisher(PoseStamped, under(namespace, profile.object_topic), 10)
        self.node.create_service(Trigger, under(namespace, RESET_OBJECT), self._reset_object)
        self.node.create_service(Trigger, under(namespace, NEXT_TRIAL), self._next_trial)

    def run(self) -> None:
        period = self._engine.period
        clock = polled = published = time.monotonic()
        self.tell("ready")
        while not self.leaving:
            self.listen()
            self.drain()
            now = time.monotonic()
            # Commands that queued while this process slept did not all arrive at its waking.
            for count, command in enumerate(self._inbox, 1):
                self._timeline.append((polled + (now - polled) * count / len(self._inbox), command))
            self._inbox.clear()
            polled, clock = now, max(clock, now - LONGEST_CATCH_UP)
            while clock + period <= now:
                if self._engine.step(self._mean_command(clock, period)[None], ACTIVE)[0]:
                    self.node.get_logger().error("The simulation diverged, and was reset.")
                    self._engine.reset(ONLY, self._held)
                    self._reset_object(None, Trigger.Response())
                clock += period
            if clock - published > STATE_PERIOD - period / 2:
                self._publish()
                published = clock
            self.wait(clock + period - time.monotonic())

    def _mean_command(self, start: float, period: float) -> Array:
        """Over one physics step. Sampling the newest instead would beat against the command rate."""
        mean = self._held.copy()
        while self._timeline and self._timeline[0][0] < start + period:
            arrival, command = self._timeline.pop(0)
            mean += (command - self._held) * min((start + period - arrival) / period, 1)
            self._held = command
        return mean

    def _publish(self) -> None:
        q, pose = (values[0].tolist() for values in sense(self._engine, ONLY, self._noise))
        state, message = JointState(name=self._arm.joint_names, position=q), pose_message(pose, self._arm.root)
        state.header.stamp = message.header.stamp = self.node.get_clock().now().to_msg()
        self._states.publish(state)
        if self._engine.rig.scene.object:
            self._poses.publish(message)

    def _on_command(self, message: Any) -> None:
        command = np.array(message.data)
        if len(command) == len(self._order) and np.isfinite(command).all():
            self._inbox.append(command[self._order])
        else:
            problem = f"Ignoring a command that is not {len(self._order)} finite numbers."
            self.node.get_logger().error(problem, throttle_duration_sec=1)

    def _reset_object(self, request: Any, response: Any) -> Any:
        self._engine.place_object(ONLY, self._task.place_object(self._places, 1))
        response.success = True
        return response

    def _next_trial(self, request: Any, response: Any) -> Any:
        self._engine.set_draws(self._space.sample(self._draws, 1))
        response.success = True
        return response


if __name__ == "__main__":
    serve(SimArmNode)
