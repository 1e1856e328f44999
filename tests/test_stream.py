"""The command stream's logic, on a clock that the test turns."""

import numpy as np
import pytest
from conftest import make_world

from curriculum.errors import RobotFault
from robot_bridge.homing import homing_targets
from robot_bridge.profile import PROFILES
from robot_bridge.sensors import Sensors
from robot_bridge.stream import Stream
from sim.rig import CONTROL_PERIOD

TICK = 0.002
PROFILE = PROFILES["sim"].model_copy(update={"rate_hz": 500, "state_timeout": 0.1})
AWAY = np.array([2.0, 0, 0, 0, 0, 0, 0])


class Bench:
    """An arm that is always exactly at its last command."""

    def __init__(self, rig):
        self.names, self.now, self.commands = rig.arm.joint_names, 1.0, [rig.home]
        self.sensors = Sensors(self.names, "root")
        self.sensors.hear_joints(self.names, rig.home, self.now)
        self.stream = Stream(rig, rig.limiter(1), PROFILE, self.sensors, self.now)

    def run(self, seconds, target=None, hear=lambda names, q: (names, q)):
        for _ in range(round(seconds / TICK)):
            self.now += TICK
            self.sensors.hear_joints(*hear(self.names, self.commands[-1]), self.now)
            if target is not None and self.stream.reading_due(self.now):
                self.stream.offer(target)
            self.commands.append(self.stream.command(self.now))

    def assert_stopped_smoothly(self, rig, words):
        assert words in self.stream.fault and self.stream.at_rest
        assert (np.abs(np.diff(self.commands, 2, axis=0)) / TICK**2 <= rig.arm.limit("acceleration") * 1.001).all()
        stopped = self.commands[-1]
        self.run(0.3, rig.home)
        assert np.array_equal(self.commands[-1], stopped)


@pytest.fixture
def moving(rig):
    bench = Bench(rig)
    bench.run(0.3, rig.home + AWAY)
    assert (bench.commands[-1] - bench.commands[-2])[0] / TICK > 2 and bench.stream.fault is None
    return bench


@pytest.mark.parametrize(
    ("hear", "words"),
    [
        (lambda names, q: ([], []), "stale"),
        (lambda names, q: (names[1:], q[1:]), "panda_joint1 is stale"),
        (lambda names, q: (names, q * np.nan), "is nan"),
        (lambda names, q: (names, q - AWAY), "panda_joint1 is"),
    ],
    ids=["silent", "one joint silent", "nan", "astray"],
)
def test_bad_state_brakes_the_arm_and_latches(rig, moving, hear, words):
    moving.run(0.5, rig.home + AWAY, hear)
    assert moving.commands[-1][0] < rig.home[0] + 1
    moving.assert_stopped_smoothly(rig, words)


def test_a_nan_target_stops_the_arm(rig, moving):
    moving.run(0.5, rig.home * np.nan)
    moving.assert_stopped_smoothly(rig, "not a finite number")


def test_a_hung_policy_stops_the_arm(rig, moving):
    moving.run(0.5)
    moving.assert_stopped_smoothly(rig, "no target")


def test_one_late_target_is_counted_and_forgiven(rig, moving):
    moving.run(2 * CONTROL_PERIOD)
    moving.run(1.5, rig.home + AWAY)
    moving.run(1)
    assert moving.stream.fault is None and moving.stream.late in (1, 2)
    assert moving.commands[-1] == pytest.approx(rig.home + AWAY)


def test_a_stalled_stream_does_not_leap(rig, moving):
    held = moving.commands[-1]
    moving.now += 1
    moving.run(0.2, rig.home + AWAY)
    assert "stalled" in moving.stream.fault and np.array_equal(moving.commands[-1], held)


def test_joints_are_matched_by_name():
    sensors = Sensors(["a", "b"], "root")
    sensors.hear_joints(["finger", "b", "a"], [np.nan, 2, 1], 0)
    assert sensors.q.tolist() == [1, 2] and sensors.problem is None


def test_an_object_pose_in_another_frame_is_refused():
    sensors = Sensors(["a"], "root")
    sensors.hear_object("camera", [0] * 7, 0)
    assert "'camera'" in sensors.problem and np.isnan(sensors.object_pose).all()


def test_a_pose_outside_the_limits_does_not_start(rig):
    sensors = Sensors(rig.arm.joint_names, "root")
    sensors.hear_joints(rig.arm.joint_names, [0] * 7, 0)
    with pytest.raises(RobotFault, match="panda_joint4"):
        Stream(rig, rig.limiter(1), PROFILE, sensors, 0)


def test_homing_is_slow_and_crosses_the_table_above_the_object(rig):
    start = rig.home + np.array([1.0, 0, 0, 0, 0, 0, 0])
    path = np.array(list(homing_targets(rig, start)))
    assert np.array_equal(path[0], start) and path[-1] == pytest.approx(rig.home)
    assert (np.abs(np.diff(path, axis=0)) / CONTROL_PERIOD <= 0.25 * rig.arm.limit("velocity")).all()
    tool = rig.chain.frames(path)[:, -1, :, 3]
    travelling = np.minimum(*(np.linalg.norm((tool - tool[end])[:, :2], axis=1) for end in (0, -1))) > 0.01
    assert tool[travelling, 2].min() > 0.06


def test_homing_through_a_keep_out_box_is_refused():
    post = {"centre": [0, 0.5, 0.3], "size": [0.02, 0.1, 0.6]}
    rig = make_world("track", scene={"keep_out": [post]}).set_up()[1]
    with pytest.raises(RobotFault, match="would touch keep-out box 1"):
        homing_targets(rig, rig.home + np.array([2.6, 0, 0, 0, 0, 0, 0]))
