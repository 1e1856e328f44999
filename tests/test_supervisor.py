"""The command stream's logic, on a clock that the test turns."""

import numpy as np
import pytest
from arms import write_arm
from conftest import make_world
from hypothesis import given
from hypothesis import strategies as st

from curriculum.errors import RobotFault
from curriculum.settings import parse
from robot_bridge.clock import Clock
from robot_bridge.homing import Mover
from robot_bridge.profile import Profile
from robot_bridge.sensors import Sensors
from robot_bridge.supervisor import State, Supervisor
from robot_bridge.wiring import Wiring
from sim.rig import CONTROL_PERIOD

TICK = 0.002
PROFILE = {"interface": "forward", "state_topic": "s", "controller": "c", "rate_hz": 500, "table_height": 0}
AWAY = np.array([2.0, 0, 0, 0, 0, 0, 0])


def wire(rig, **changes):
    return Wiring(parse(Profile, PROFILE | changes, ""), rig, "")


class Bench:
    """An arm that is always exactly at its last command."""

    def __init__(self, rig, pace=1.0):
        self.names, self.now, self.commands, self.times = rig.arm.joint_names, 1.0, [rig.home], [1.0]
        self.sensors = Sensors(wiring := wire(rig))
        self.sensors.hear_joints(self.names, rig.home, self.now)
        self.supervisor = Supervisor(wiring, self.sensors, pace)
        self.supervisor.enable(self.now)
        self.own_times = [1.0]

    def run(self, seconds, target=None, hear=lambda names, q: (names, q), tick=TICK):
        for _ in range(max(round(seconds / tick), 1)):
            self.now += tick
            self.sensors.hear_joints(*hear(self.names, self.commands[-1]), self.now)
            if target is not None and self.supervisor.reading_due(self.now):
                self.supervisor.offer(target)
            if (command := self.supervisor.command(self.now)) is not None:
                self.commands.append(command)
                self.times.append(self.now)
                self.own_times.append(self.now - self.supervisor.slipped)

    def assert_stopped_smoothly(self, rig, words):
        assert words in self.supervisor.fault and self.supervisor.state is State.STOPPED
        assert (np.abs(np.diff(self.commands, 2, axis=0)) / TICK**2 <= rig.arm.limit("acceleration") * 1.001).all()
        assert np.array_equal(self.commands[-1], self.commands[-20])
        sent = len(self.commands)
        self.run(0.3, rig.home)
        assert len(self.commands) == sent


@pytest.fixture
def moving(rig):
    bench = Bench(rig)
    bench.run(0.3, rig.home + AWAY)
    assert (bench.commands[-1] - bench.commands[-2])[0] / TICK > 2 and bench.supervisor.state is State.MOVING
    return bench


@pytest.mark.parametrize(
    ("hear", "words"),
    [
        (lambda names, q: ([], []), "stale"),
        (lambda names, q: (names[1:], q[1:]), "panda_joint1 is stale"),
        (lambda names, q: (names, q[:6]), "panda_joint7 is stale"),
        (lambda names, q: (names, q * np.nan), "is nan"),
        (lambda names, q: (names, q - AWAY), "panda_joint1 jumped"),
        (lambda names, q: (names, q * 0), "exactly zero"),
    ],
    ids=["silent", "one joint silent", "short array", "nan", "jump", "zeros"],
)
def test_bad_state_brakes_the_arm_and_latches(rig, moving, hear, words):
    moving.run(0.7, rig.home + AWAY, hear)
    assert moving.commands[-1][0] < rig.home[0] + 1
    moving.assert_stopped_smoothly(rig, words)


@pytest.mark.parametrize("phase", range(20))
def test_the_slowdown_begins_within_100_ms_of_silence(rig, moving, phase):
    moving.run(phase * TICK, rig.home + AWAY)
    heard = len(moving.commands)
    moving.run(0.1, rig.home + AWAY, lambda names, q: ([], []))
    speed = np.diff(moving.commands, axis=0)[:, 0]
    assert speed[-1] < 0.99 * speed[heard - 2]


def test_a_short_gap_in_the_state_is_a_hesitation_and_no_fault(rig, moving):
    moving.run(0.096, rig.home + AWAY, lambda names, q: ([], []))
    moving.run(2, rig.home + AWAY)
    assert moving.supervisor.fault is None and moving.commands[-1] == pytest.approx(rig.home + AWAY)


def test_a_blocked_joint_has_its_command_taken_back_so_that_it_cannot_leap(rig, moving):
    stuck = moving.commands[-1]
    moving.run(4, rig.home + AWAY, lambda names, q: (names, stuck))
    assert max(command[0] for command in moving.commands) > stuck[0] + 0.5
    assert moving.commands[-1] == pytest.approx(stuck, abs=1e-5)
    moving.assert_stopped_smoothly(rig, "panda_joint1 is")


def test_a_reading_that_drifts_away_does_not_lead_the_arm_anywhere_new(rig):
    bench, drift = Bench(rig), iter(np.linspace(0, 1, 10_000))
    bench.run(5, None, lambda names, q: (names, rig.home + next(drift) * AWAY))
    assert "off its commands" in bench.supervisor.fault and np.ptp(bench.commands, axis=0).max() == 0


def test_a_nan_target_stops_the_arm(rig, moving):
    moving.run(0.7, rig.home * np.nan)
    moving.assert_stopped_smoothly(rig, "not a finite number")


def test_a_hung_policy_stops_the_arm(rig, moving):
    moving.run(0.7)
    moving.assert_stopped_smoothly(rig, "no target")


def test_a_policy_that_is_always_late_stops_the_arm(rig, moving):
    for _ in range(20):
        moving.run(CONTROL_PERIOD)
        moving.run(CONTROL_PERIOD, rig.home + AWAY)
    moving.assert_stopped_smoothly(rig, "too slow")


def test_one_late_target_is_counted_and_forgiven(rig, moving):
    moving.run(2 * CONTROL_PERIOD)
    moving.run(1.5, rig.home + AWAY)
    moving.supervisor.offer(None)
    moving.run(1)
    assert moving.supervisor.state is State.HOLDING and moving.supervisor.late in (1, 2)
    assert moving.commands[-1] == pytest.approx(rig.home + AWAY)


def test_a_policy_that_hangs_with_the_arm_at_rest_may_not_go_on_later(rig):
    bench = Bench(rig)
    bench.run(0.2, rig.home)
    bench.run(0.7)
    bench.assert_stopped_smoothly(rig, "no target")


def test_a_stalled_stream_does_not_leap(rig, moving):
    held = moving.commands[-1]
    moving.now += 1
    moving.run(0.2, rig.home + AWAY)
    assert "stalled" in moving.supervisor.fault and np.array_equal(moving.commands[-1], held)


def test_a_restart_begins_from_the_measured_pose(rig, moving):
    moving.supervisor.stop("Enough.")
    moving.run(1)
    moving.run(1, None, lambda names, q: (names, rig.home - AWAY / 4))
    moving.supervisor.enable(moving.now)
    moving.run(TICK, None, lambda names, q: (names, rig.home - AWAY / 4))
    assert moving.supervisor.fault is None and np.array_equal(moving.commands[-1], rig.home - AWAY / 4)


ANY = st.one_of(st.floats(-4, 4), st.sampled_from([-1e9, 1e9, 1e-300]))
SCENES = st.lists(
    st.tuples(
        st.one_of(st.lists(ANY, min_size=7, max_size=7), st.sampled_from([None, [np.nan] * 7, [np.inf] * 7])),
        st.floats(0.002, 0.4),
        st.one_of(st.sampled_from([0.001, TICK, 0.01]), st.floats(0.0005, 0.1), st.floats(0.1, 0.6)),
        st.sampled_from(["plain"] * 6 + ["silent", "frozen", "stop"]),
    ),
    min_size=1,
    max_size=12,
)


@given(SCENES, st.sampled_from([1.0, 0.25]))
def test_no_actions_and_no_timings_take_a_command_past_a_limit(rig, scenes, pace):
    bench, arm = Bench(rig, pace), rig.arm
    for target, seconds, tick, quirk in [*scenes, (None, 4.5, 0.01, "stop")]:
        stuck = bench.commands[-1]
        hear = {"silent": lambda names, q: ([], []), "frozen": lambda names, q, stuck=stuck: (names, stuck)}
        if quirk == "stop":
            bench.supervisor.stop("Enough.")
        bench.run(seconds, None if target is None else np.array(target), hear.get(quirk, lambda *heard: heard), tick)
    commands, times = np.array(bench.commands), np.array(bench.times)
    assert bench.supervisor.state is State.STOPPED and np.array_equal(commands[-1], commands[-2])
    assert (arm.limit("lower") - 1e-9 <= commands).all() and (commands <= arm.limit("upper") + 1e-9).all()
    assert rig.clearance.gaps(commands).min() > -0.003
    assert (arm.limit("velocity") * pace * 1.000001 >= np.abs(np.diff(commands, axis=0).T / np.diff(times)).T).all()
    # Nothing can smooth over a gap in which the controller held still, so acceleration goes by the stream's own time.
    stalls = np.diff(times) > 0.1 + TICK
    gaps = np.diff(bench.own_times)
    velocity = np.diff(commands, axis=0) / gaps[:, None]
    acceleration = np.abs(np.diff(velocity, axis=0)) / ((gaps[1:] + gaps[:-1]) / 2)[:, None]
    assert (acceleration[~(stalls[1:] | stalls[:-1])] <= arm.limit("acceleration") * 1.001).all()
    assert bench.supervisor.slipped == 0 or np.diff(times).max() > 0.015


def test_an_endless_joint_that_wraps_has_hardly_moved(tmp_path):
    rig = make_world("track", robot=str(write_arm(tmp_path))).set_up()[1]
    sensors = Sensors(wire(rig, sign={"pan": -1}))
    sensors.hear_joints(rig.arm.joint_names, [3.141, *rig.home[1:]], 0)
    sensors.rebase()
    before = sensors.q
    sensors.hear_joints(["pan"], [-3.141], 0.01)
    assert (sensors.q - before)[0] == pytest.approx(-0.00118, abs=1e-5) and not sensors.trouble(0.01)
    assert sensors.to_driver(sensors.q)[0] == pytest.approx(3.14218, abs=1e-5)
    sensors.hear_joints(["roll"], [rig.home[4] + 4 * np.pi], 0.02)
    sensors.rebase()
    assert sensors.q[4] == pytest.approx(rig.home[4]) and sensors.to_driver(sensors.q)[0] == pytest.approx(-3.141)


def test_an_object_pose_is_turned_into_the_root_frame(rig):
    sensors = Sensors(wire(rig, frames={"camera": {"position": [1, 0, 0.5], "rpy": [0, 0, np.pi / 2]}}))
    sensors.hear_object("camera", [0.2, 0.1, -0.5, 0, 0, 0, 1], 0)
    assert sensors.object_pose == pytest.approx([0.9, 0.2, 0, 0, 0, 0.5**0.5, 0.5**0.5])
    sensors.hear_object("map", [0] * 7, 0)
    assert "'map'" in sensors.trouble(0)["frames"] and sensors.object_pose[0] == pytest.approx(0.9)


def test_a_simulators_clock_sets_the_pace_and_its_faults_do_not_stop_time():
    clock, seen = Clock(simulated=True), {}
    stamps = [0.5 * step for step in range(200)] + [99.5] * 100 + [100 + step for step in range(100)] + [5.0, 6.0]
    for step, stamp in enumerate(stamps):
        clock.hear(stamp / 100, step / 100)
        seen[step] = clock.now(step / 100), clock.problem
    times = [time for time, _ in seen.values()]
    assert (np.diff(times) >= 0).all() and times[199] - times[99] == pytest.approx(0.5)
    assert "paused" in seen[299][1] and times[299] - times[199] == pytest.approx(1)
    assert seen[199][1] is seen[399][1] is None and "jumped back" in seen[401][1]


def test_homing_is_slow_and_crosses_the_table_above_the_object(rig):
    start = rig.home + np.array([1.0, 0, 0, 0, 0, 0, 0])
    path = Mover(rig, 0.25).home(start)
    assert np.array_equal(path[0], start) and path[-1] == pytest.approx(rig.home)
    assert (np.abs(np.diff(path, axis=0)) / CONTROL_PERIOD <= 0.25 * rig.arm.limit("velocity")).all()
    tool = rig.chain.frames(path)[:, -1, :, 3]
    assert 0.2 < np.linalg.norm(np.diff(tool, axis=0), axis=1).max() / CONTROL_PERIOD <= 0.25
    travelling = np.minimum(*(np.linalg.norm((tool - tool[end])[:, :2], axis=1) for end in (0, -1))) > 0.01
    assert tool[travelling, 2].min() > 0.06


def test_homing_through_a_keep_out_box_is_refused():
    post = {"centre": [0, 0.5, 0.3], "size": [0.02, 0.1, 0.6]}
    rig = make_world("track", scene={"keep_out": [post]}).set_up()[1]
    with pytest.raises(RobotFault, match="would touch keep-out box 1"):
        Mover(rig, 0.25).home(rig.home + np.array([2.6, 0, 0, 0, 0, 0, 0]))


def test_a_move_through_the_arm_itself_is_refused(rig):
    with pytest.raises(RobotFault, match=r"would touch (the base|panda_link)"):
        Mover(rig, 0.25).through([np.array([0, -0.8, 0, -2, 0, 1.5, 0]), np.array([0, -0.8, 0, -3.05, 0, 0.3, 0])])
