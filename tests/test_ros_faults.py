"""What stops an arm that is not ours, over real rclpy and DDS. One connection meets every fault, and is reset."""

import time

import numpy as np
import pytest
from rigging import PANDA, START, Operator, OutsideArm, assert_slowed_to_rest, meanwhile, wait_until, write_profile

import sealegs
from policies.alone import LoneMemoryAdapter
from sealegs.run_folder import Stored

HEALTHY = {"mute": [], "poisoned": None, "zero_publisher": False, "rival": False, "frozen": False, "program": True}
HEALTHY |= {"scaling": 100, "stamp": None, "velocity": None}
NEAR, FAR = [0.45, 0.05, 0.2], [0.6, -0.18, 0.28]


def memory(session):
    return np.concatenate([array.ravel() for array in session._adapter.state().values()])


@pytest.fixture(scope="class")
def connected(ros, untrained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    profile = write_profile(folder, program_topic="program", speed_scaling_topic="scaling")
    options = {"profile": profile, "speed": 1, "yes": True, "quiet": True}
    with OutsideArm(folder, lag=0.05, **HEALTHY) as arm, sealegs.connect(untrained("track"), **options) as session:
        yield arm, session


class TestOneConnection:
    @pytest.fixture
    def pair(self, connected):
        arm, session = connected
        yield connected
        arm.change(**HEALTHY)
        if session.state == "stopped":
            session.reset()

    def fault(self, pair, act, words):
        """`act` breaks into a long, slow move. Returns the commands from that move on."""
        arm, session = pair
        since, start = len(arm.commands()), session.joints
        end = start + np.eye(7)[0] * (1.2 if start[0] < 0 else -1.2)
        with meanwhile(arm.has_moved(0.15, since), act), pytest.raises(sealegs.RobotFault, match=words):
            session.move(end)
        # For the arm to log the last commands.
        time.sleep(0.2)
        commands = arm.commands(since)
        assert_slowed_to_rest(commands)
        assert np.abs(commands - end).max(1).min() > 0.2
        with pytest.raises(sealegs.RobotFault, match=words):
            session.go(NEAR)
        assert session.state == "stopped" and len(arm.commands(since)) == len(commands)
        return commands

    def test_the_first_command_is_the_measured_pose_and_it_holds_still(self, pair):
        commands = wait_until(lambda: len(sent := pair[0].commands()) > 20 and [sent])[0]
        assert (commands == list(START.values())).all()

    @pytest.mark.parametrize("quirks", [{"stamp": 0, "velocity": "nan"}, {"stamp": -60}])
    def test_shuffled_names_odd_stamps_and_missing_velocities_change_nothing(self, pair, quirks):
        arm, session = pair
        arm.change(**quirks)
        assert session.go(NEAR if quirks["stamp"] else FAR).error < 0.02
        assert session.joints == pytest.approx(arm.commands()[-1], abs=1e-3)

    @pytest.mark.parametrize(
        ("quirks", "words"),
        [
            ({"mute": PANDA}, "panda_joint1, .* is stale"),
            ({"mute": PANDA[3:4]}, "of panda_joint4 is stale"),
            ({"poisoned": "panda_joint2"}, "panda_joint2 is nan"),
            ({"zero_publisher": True}, "conflict.*somebody_else"),
            ({"rival": True}, "Something else publishes.*somebody_else"),
            ({"program": False}, "program has stopped"),
        ],
        ids=["only the gripper goes on", "one joint", "nan", "zeros", "rival", "program"],
    )
    def test_a_fault_slows_the_arm_and_latches(self, pair, quirks, words):
        self.fault(pair, lambda: pair[0].change(**quirks), words)

    def test_the_stop_service_stops_it_and_diagnostics_say_so(self, pair):
        from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

        with Operator() as operator:
            heard = operator.listen(DiagnosticArray, "/diagnostics")
            operator.until(lambda: heard)
            self.fault(pair, lambda: operator.call("/sealegs/stop"), "stop service")
            operator.until(lambda: heard[-1].status[0].message.startswith("stopped"))
        ours = [message.status[0] for message in heard if message.status[0].name == "sealegs"]
        states = dict.fromkeys(status.message.split(":")[0] for status in ours)
        assert list(states) == ["holding", "moving", "stopping", "stopped"]
        assert (ours[0].level, ours[-1].level) == (DiagnosticStatus.OK, DiagnosticStatus.ERROR)

    def test_a_fault_that_lasts_refuses_a_reset(self, pair):
        arm, session = pair
        arm.change(program=False)
        wait_until(lambda: session.state == "stopped")
        with pytest.raises(sealegs.RobotFault, match=r"not running.*teach pendant"):
            session.reset()
        assert session.state == "stopped"

    def test_a_frozen_arm_that_is_jogged_and_released_does_not_leap_and_teaches_nothing(self, pair):
        arm, session = pair
        session.go(NEAR)
        before, since = memory(session), len(arm.commands())
        with (
            meanwhile(arm.has_moved(0.03, since), lambda: arm.change(frozen=True)),
            pytest.raises(sealegs.RobotFault, match="off its commands"),
        ):
            session.go(FAR)
        assert arm.commands()[-1] == pytest.approx(session.joints, abs=0.021)
        time.sleep(1)
        arm.change(jog={"panda_joint1": 0.5})
        since = len(arm.commands())
        time.sleep(1)
        arm.change(frozen=False)
        time.sleep(0.3)
        assert session.state == "stopped" and len(arm.commands(since)) == 0
        assert np.array_equal(memory(session), before)
        jogged = session.joints
        session.reset()
        assert wait_until(lambda: arm.commands(since).tolist())[0] == pytest.approx(jogged, abs=1e-9)

    def test_an_episode_that_the_robot_slowed_is_not_learned_from(self, pair):
        arm, session = pair
        before = memory(session)
        arm.change(scaling=50)
        session.go(NEAR)
        assert np.array_equal(memory(session), before)
        arm.change(scaling=100)
        time.sleep(0.1)
        session.go([0.46, 0.05, 0.2])
        assert not np.array_equal(memory(session), before)

    def test_a_policy_that_flips_between_its_extremes_stays_within_the_limits(self, pair, monkeypatch, untrained):
        _, session = pair
        flips = iter(np.resize([1e6] * 5 + [-1e6] * 5, 1000))
        monkeypatch.setattr(LoneMemoryAdapter, "act", lambda *_: np.full((1, 4), next(flips)))
        since = time.time()
        session.go(FAR)
        trace, limits = session.trace(), Stored.open(untrained("track")).world.arm.limit
        times, commands = trace.command_times[trace.command_times > since], trace.commands[trace.command_times > since]
        gaps = np.diff(times)
        velocity = np.diff(commands, axis=0) / gaps[:, None]
        acceleration = np.diff(velocity, axis=0) / ((gaps[1:] + gaps[:-1]) / 2)[:, None]
        on_time = np.maximum(gaps[1:], gaps[:-1]) < 0.015
        assert (np.abs(velocity) <= limits("velocity") * 1.001).all()
        assert 0.9 < (np.abs(acceleration[on_time]) / limits("acceleration")).max() < 1.02

    @pytest.mark.parametrize(
        ("mishap", "words"),
        [(lambda: np.nan, "not a finite number"), (lambda: time.sleep(1) or 0, "no target"), (lambda: 1 / 0, "Zero")],
        ids=["nan", "hangs", "raises"],
    )
    def test_a_policy_that_fails_in_mid_motion_stops_the_arm(self, pair, monkeypatch, mishap, words):
        arm, session = pair
        session.go(NEAR)
        since = len(arm.commands())
        moved = arm.has_moved(0.1, since)
        monkeypatch.setattr(LoneMemoryAdapter, "act", lambda *_: np.full((1, 4), mishap() if moved() else 0.0))
        with pytest.raises(sealegs.RobotFault, match=words):
            session.go(FAR)
        assert_slowed_to_rest(arm.commands(since))
        assert np.linalg.norm(session.tool - FAR) > 0.05

    def test_another_thread_can_cancel_a_goal_and_the_next_one_runs(self, pair):
        arm, session = pair
        session.go(NEAR)
        before, since = memory(session), len(arm.commands())
        with meanwhile(arm.has_moved(0.05, since), session.cancel):
            assert session.go(FAR).status == "cancelled"
        assert_slowed_to_rest(arm.commands(since))
        assert np.linalg.norm(session.tool - FAR) > 0.05 and np.array_equal(memory(session), before)
        session.cancel()
        assert session.follow([NEAR, FAR]).error < 0.02 and session.tool == pytest.approx(FAR, abs=0.005)

    def test_bad_goals_and_moves_are_refused_and_nothing_moves(self, pair):
        arm, session = pair
        since = len(arm.commands())
        for call, value, words in [
            (session.go, [0.5, 0, 0.01], "outside the trained region"),
            (session.go, [0.5, np.nan, 0.2], "finite"),
            (session.go, [0.5, 0], "waypoints"),
            (session.follow, [NEAR, [2, 0, 0.2]], "Waypoint 2"),
            (session.move, [0, 1.7, 0, -2.3, 0, 2.4, 0.8], "touch the table"),
            (session.move, [0, 0, 0, 0, 0, 2.4, 0.8], "panda_joint4 outside its limits"),
            (session.move, [0, 0], "one finite number for each"),
        ]:
            with pytest.raises(sealegs.InputError, match=words):
                call(value)
        assert session.state == "holding" and np.ptp(arm.commands(since), axis=0).max() == 0


@pytest.mark.usefixtures("ros")
class TestSimulatedTime:
    def test_a_clock_that_pauses_or_jumps_back_stops_the_arm(self, untrained, tmp_path):
        options = {"profile": write_profile(tmp_path, use_sim_time=True), "yes": True, "quiet": True}
        with OutsideArm(tmp_path, clock=1.0) as arm, sealegs.connect(untrained("track"), **options) as session:
            took = []
            for rate, way in ((1.0, 0.1), (0.5, -0.1)):
                arm.change(clock=rate)
                began = time.monotonic()
                session.move(session.joints + way * np.eye(7)[0])
                took.append(time.monotonic() - began)
            assert took[1] > 1.6 * took[0]
            for change, words in (({"clock": 0.0}, "paused"), ({"clock_jump": -50}, "jumped back")):
                arm.change(clock=1.0)
                session.reset()
                since = len(arm.commands())
                with (
                    meanwhile(arm.has_moved(0.05, since), lambda change=change: arm.change(**change)),
                    pytest.raises(sealegs.RobotFault, match=words),
                ):
                    session.move(session.joints + np.eye(7)[0])
                assert np.abs(np.diff(arm.commands(since), axis=0)).max() < 0.04

    def test_no_clock_is_an_error_and_no_hang(self, untrained, tmp_path):
        profile = write_profile(tmp_path, use_sim_time=True, connect_timeout=3)
        with OutsideArm(tmp_path) as arm, pytest.raises(sealegs.RobotFault, match=r"/clock.*use_sim_time"):
            sealegs.deploy(untrained("track"), profile=profile, yes=True, quiet=True)
        assert len(arm.commands()) == 0
