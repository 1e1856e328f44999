"""The bridge over real rclpy and DDS, with the arm in a process of its own."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from arms import TILTED, write_arm
from conftest import POLICY, ROOT, SEALEGS, run_cli
from scipy.spatial.transform import Rotation

import sealegs
from sealegs.evaluation import measure_in_simulation
from sealegs.run_folder import Stored
from sealegs.walkthrough import rehearse

pytestmark = pytest.mark.usefixtures("ros")

START = [0.4, -0.1, 0.1, -2.2, 0.1, 2.1, 0.5]
PROFILE = {
    "state_topic": "/joint_states",
    "controller": "arm_controller",
    "interface": "forward",
    "rate_hz": 100,
    "table_height": 0,
    "state_timeout": 0.3,
    "settle": 0.2,
    "reset_timeout": 1,
}


@contextmanager
def running(command, **options):
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def profile(tmp_path):
    (tmp_path / "arm.yaml").write_text(json.dumps(PROFILE))
    return tmp_path / "arm.yaml"


@pytest.fixture
def arm(request, tmp_path):
    """Starts the outside arm, and gives a function that reads its commands so far, base to tip."""
    log = tmp_path / "commands"
    log.touch()
    with running([sys.executable, ROOT / "tests/outside_arm.py", log, getattr(request, "param", "plain")]):
        yield lambda: np.array([json.loads(line)[::-1] for line in log.read_text().split("\n")[:-1]]).reshape(-1, 7)


def assert_slowed_to_rest(commands):
    """In mid-motion: the speed came down over several commands, and ended at none."""
    speed = np.abs(np.diff(commands, axis=0)).max(1)
    moving = speed[speed > 0]
    assert np.abs(commands[-1] - START).max() > 0.01
    assert moving[-1] < 0.4 * moving.max() and speed[-1] == 0


def test_a_rehearsal_adapts_and_matches_the_same_trial_in_process():
    stored = Stored.open(POLICY)
    over_ros = rehearse(stored, trials=2, seed=5, quiet=True)
    in_process = measure_in_simulation(stored, "pybullet", 2, None, 5, {}, quiet=True, slots=1)
    pairs = [
        shots
        for trials in zip(over_ros.recorded, in_process.recorded, strict=True)
        for shots in zip(*(trial["episodes"] for trial in trials), strict=True)
    ]
    assert max(np.linalg.norm(np.subtract(a["goal"][0], b["goal"][0])) for a, b in pairs) < 0.008
    assert np.median([np.linalg.norm(np.subtract(a["object"][-1], b["object"][-1])[:2]) for a, b in pairs]) < 0.04
    assert np.median([a["error"] for a, _ in pairs[1:3] + pairs[4:]]) < 0.05


@pytest.mark.parametrize(("task", "limit"), [("track", 0.015), ("push", 0.02)])
def test_the_other_tasks_rehearse_on_a_users_arm(tmp_path, task, limit):
    run = sealegs.train(
        tmp_path / "run", robot=write_arm(tmp_path), task=task, steps=0, config={"episodes": 1}, quiet=True
    ).run
    assert rehearse(Stored.open(run), trials=1, seed=0, quiet=True).scores.error[0] < limit


def test_an_orientation_crosses_ros_as_its_convention_has_it():
    from rclpy.serialization import deserialize_message, serialize_message

    from robot_bridge.messages import pose_message, pose_of

    message = pose_message([1.0, 2.0, 3.0, *Rotation.from_matrix(TILTED).as_quat().tolist()], "root")
    heard = deserialize_message(serialize_message(message), type(message))
    # Worked out by hand from the half angles of roll 0.3, pitch -0.5 and yaw 1.1.
    o = heard.pose.orientation
    assert (o.x, o.y, o.z, o.w) == pytest.approx((0.25130, -0.13287, 0.53227, 0.79742), abs=1e-4)
    assert Rotation.from_quat(pose_of(heard)[3:]).as_matrix() == pytest.approx(TILTED)


def test_simulate_and_deploy_from_the_command_line():
    command = [*SEALEGS, "simulate", POLICY, "--engine", "mujoco", "--set", "object.friction=0.14", "--json"]
    with running(command, stdout=subprocess.PIPE) as simulator:
        result = run_cli("deploy", POLICY, "--profile", "sim", "--sim", "--yes", "--episodes", 2, "--json")
        simulator.send_signal(signal.SIGINT)
        assert json.loads(simulator.communicate(timeout=20)[0]) == {"namespace": "/sealegs_sim"}
    first, second = json.loads(result.stdout)["error"]
    assert first > 0.1 and second < first / 2


def test_an_outside_arm_starts_from_its_measured_pose_and_gets_commands_by_name(arm, profile, rig):
    scores = sealegs.deploy(POLICY, profile=profile, episodes=1, yes=True, quiet=True)
    commands = arm()
    assert commands[0].tolist() == START
    assert np.abs(commands - rig.home).max(1).min() < 1e-9
    tool = rig.chain.frames(commands)[:, -1, :, 3]
    assert tool[:, 2].min() > 0.015 and tool[-1, 1] == pytest.approx(0.075, abs=0.01)
    assert scores.success == [0] and scores.error[0] >= 0.39


@pytest.mark.parametrize("arm", ["silent"], indirect=True)
def test_stale_state_stops_the_arm(arm, profile, rig):
    result = run_cli("deploy", POLICY, "--profile", profile, "--yes")
    assert result.returncode == 1 and "stale" in result.stderr and "Traceback" not in result.stderr
    assert_slowed_to_rest(arm())
    assert np.abs(arm()[-1] - rig.home).max() > 0.1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_when_the_policy_dies_the_stream_stops_the_arm_and_ends(arm, profile, rig, number):
    with running([*SEALEGS, "deploy", POLICY, "--profile", profile, "--yes"], stderr=subprocess.PIPE) as policy:
        wait_until(lambda: len(arm()) and np.abs(arm()[-1] - START).max() > 0.3)
        (stream,) = Path(f"/proc/{policy.pid}/task/{policy.pid}/children").read_text().split()
        assert "torch" not in Path(f"/proc/{stream}/maps").read_text()
        policy.send_signal(number)
        # The stream holds the same pipe, so this returns only when it has ended too.
        assert b"Traceback" not in policy.communicate(timeout=20)[1]
    assert_slowed_to_rest(arm())
    assert np.abs(arm()[-1] - rig.home).max() > 0.1


@pytest.mark.parametrize("arm", ["rival"], indirect=True)
def test_a_rival_publisher_is_refused_before_any_command(arm, profile):
    with pytest.raises(sealegs.RobotFault, match="Something else publishes"):
        sealegs.deploy(POLICY, profile=profile, yes=True)
    assert len(arm()) == 0


@pytest.mark.parametrize("arm", ["astray"], indirect=True)
def test_no_swing_until_the_object_is_back(arm, profile, rig):
    with pytest.raises(sealegs.RobotFault, match="not put back"):
        sealegs.deploy(POLICY, profile=profile, yes=True)
    assert arm()[-1] == pytest.approx(rig.home)


def test_a_rehearsal_cannot_reach_the_real_arm(arm, profile):
    profile.write_text(json.dumps(PROFILE | {"connect_timeout": 5}))
    with pytest.raises(
        sealegs.RobotFault, match=r"/sealegs_sim/joint_states.*sealegs simulate.*found:.* /joint_states"
    ):
        sealegs.deploy(POLICY, profile=profile, sim=True, yes=True)
    assert len(arm()) == 0


def test_nothing_moves_without_a_yes(arm, profile):
    result = run_cli("deploy", POLICY, "--profile", profile)
    assert result.returncode == 2 and "--yes" in result.stderr
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"no\n")
    command = [*SEALEGS, "deploy", POLICY, "--profile", profile]
    result = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert result.returncode == 2 and "REAL" in result.stderr
    assert len(arm()) == 0
