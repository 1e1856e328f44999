"""`sealegs deploy` from start to end, on an arm that is not ours and in a process of its own."""

import json
import os
import pty
import signal
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, SEALEGS, run_cli
from rigging import START, Operator, OutsideArm, assert_slowed_to_rest, running, sim_profile, wait_until, write_profile
from rosbags.rosbag2 import Reader

import sealegs
from policies.trial import run_trial
from robot_bridge.recording import read_trace
from sealegs.aiming import Consent, aim
from sealegs.opening import open_plant
from sealegs.run_folder import Stored
from sim.envs.arm import ArmEnv

pytestmark = pytest.mark.usefixtures("ros")

FAR = START | {"panda_joint1": 1.0}
PUCK = ["panda_link0", 0.5, -0.1, 0.02]


@contextmanager
def terminal(*lines):
    keyboard, screen = pty.openpty()
    os.write(keyboard, "".join(f"{line}\n" for line in lines).encode())
    try:
        yield screen
    finally:
        os.close(keyboard)
        os.close(screen)


class TestMotion:
    def test_first_zeros_are_outwaited_and_the_way_to_the_start_is_slow(self, slide, tmp_path, rig):
        with OutsideArm(tmp_path, FAR, zeros_for=5, object=PUCK) as arm:
            profile = write_profile(tmp_path, home_speed=0.4)
            scores = sealegs.deploy(slide, profile=profile, episodes=1, yes=True, quiet=True)
            commands = arm.commands()
        assert commands[0].tolist() == list(FAR.values())
        arrival = np.argmax(np.abs(commands - rig.home).max(1) < 1e-9)
        tool = rig.chain.frames(commands)[:, -1, :, 3]
        assert np.linalg.norm(np.diff(tool[:arrival], axis=0), axis=1).sum() / (arrival / 100) < 0.4
        assert tool[:, 2].min() > 0.015 and tool[-1, 1] == pytest.approx(0.075, abs=0.01)
        assert scores.success == [0] and scores.error[0] >= 0.39

        trace = read_trace(Path(scores.recording), 7)
        assert np.array_equal(trace.commands, commands) and trace.poses[-1, :3].tolist() == PUCK[1:]
        assert {"state", "episode_start", "episode"} <= {event["event"] for event in trace.events}

    def test_no_swing_until_the_object_is_back(self, slide, tmp_path, rig):
        with OutsideArm(tmp_path, object=["panda_link0", 0.5, 0.3, 0.02]) as arm:
            with pytest.raises(sealegs.RobotFault, match="not put back"):
                sealegs.deploy(slide, profile=write_profile(tmp_path), yes=True, quiet=True)
            assert arm.commands()[-1] == pytest.approx(rig.home)

    def test_a_training_episode_gives_the_same_targets_by_name_through_a_driver_unlike_the_model(
        self, untrained, tmp_path
    ):
        stored = Stored.open(untrained("track"))
        world, names = stored.world, stored.world.arm.joint_names
        with closing(world.make_env(world.space({}), 1)) as env:
            step, sent = env.plant.step, []
            env.plant.step = lambda *given: (reading := step(*given), sent.append(reading.sent[0]))[0]
            run_trial(env, stored.policy.adapter(alone=True), 1, seed=3)

        # Permuted, prefixed, in a namespace, with one joint turned round, one offset and one more to hold.
        sign, offset, order = (
            np.array([1, -1, 1, 1, 1, 1, 1]),
            np.array([0, 0, 0, 1.57, 0, 0, 0]),
            [3, 0, 6, 2, 5, 1, 4],
        )
        start = {f"left_{names[j]}": (sign * (world.home - offset))[j] for j in order} | {"rail": 0.7}
        wiring = {"namespace": "left", "joint_prefix": "left_", "sign": {names[1]: -1}, "offset": {names[3]: 1.57}}
        target = aim(stored, write_profile(tmp_path, **wiring), "", "drive", speed=1)
        with OutsideArm(tmp_path, start, namespace="/left") as arm:
            with open_plant(target, Consent(yes=True), quiet=True) as plant:
                step, bridged = plant.step, []
                plant.step = lambda *given: (reading := step(*given), bridged.append(plant.sample))[0]
                env = ArmEnv(plant.task, plant.rig, world.space({}), plant)
                run_trial(env, stored.policy.adapter(alone=True), 1, seed=3)
            commands = arm.commands()
        # A period in which the machine was too busy for the policy bends all that follows.
        on_time = [sample.sent for sample in bridged if not sample.late][:25]
        assert len(on_time) >= 15 and np.array(on_time) == pytest.approx(np.array(sent[: len(on_time)]), abs=2e-3)
        heard = sign * commands[:, np.argsort(order)] + offset
        assert max(np.abs(heard - sample.sent).max(1).min() for sample in bridged) < 0.012
        assert np.ptp(heard, axis=0).max() > 0.3 and (commands[:, 7] == 0.7).all()

    def test_a_joint_that_is_reported_wrapped_turns_the_short_way_through_pi(self, untrained, tmp_path):
        start = {"pan": 0.1, "lift": 0.3, "elbow": 1.3, "wrist": 1.4, "roll": 3.1}
        options = {"profile": write_profile(tmp_path), "yes": True, "quiet": True}
        with (
            OutsideArm(tmp_path, start, wrapped=["roll"]) as arm,
            sealegs.connect(untrained("track", True), **options) as session,
        ):
            before = session.joints
            session.move(before + np.array([0, 0, 0, 0, 0.1]))
            assert session.joints - before == pytest.approx([0, 0, 0, 0, 0.1], abs=1e-6)
            assert arm.commands()[[0, -1], 4] == pytest.approx([3.1, 3.2]) and np.ptp(arm.commands()[:, 4]) < 0.11

    def test_a_ramp_through_a_trajectory_controller_into_a_lagging_arm_never_reverses(self, untrained, tmp_path):
        quirks = {"trajectory": True, "lag": 0.08, "parameters": {"interpolate_from_desired_state": True}}
        options = {"profile": write_profile(tmp_path, interface="trajectory"), "yes": True, "quiet": True}
        with OutsideArm(tmp_path, **quirks), sealegs.connect(untrained("track"), **options) as session:
            session.move(session.joints + 0.4 * np.eye(7)[0])
            motion = session.trace().states[:, 0]
        assert np.diff(motion).min() >= 0 and motion[-1] - motion[0] == pytest.approx(0.4, abs=0.002)

    def test_a_users_own_task_deploys_from_their_folder_and_takes_goals(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        Path("reach.py").write_bytes((ROOT / "examples/reach.py").read_bytes())
        run = sealegs.train("run", task="reach.py:Reach", steps=0, config={"slots": 1}, quiet=True).run
        options = {"task": "reach.py:Reach", "profile": sim_profile(tmp_path)}
        with (
            sealegs.simulate(run, engine="mujoco", **options),
            sealegs.connect(run, sim=True, yes=True, quiet=True, **options) as session,
        ):
            with pytest.raises(sealegs.InputError, match="outside the trained region"):
                session.go([0.9, 0, 0.2])
            # Untrained, it stays where it is.
            error = session.go(goal := [0.55, 0.05, 0.2]).error
            assert error == pytest.approx(np.linalg.norm(session.tool - goal), abs=0.005) and error > 0.03

    def test_track_is_slow_on_a_real_arm_unless_told_otherwise(self, untrained, tmp_path):
        run, peaks = untrained("track"), []
        chain, waypoints = Stored.open(run).world.set_up()[1].chain, [[0.5, 0.04, 0.2]]
        with OutsideArm(tmp_path):
            for speed in (None, 1):
                options = {"episodes": 1, "waypoints": waypoints, "speed": speed, "yes": True, "quiet": True}
                trace = read_trace(Path(sealegs.deploy(run, profile=write_profile(tmp_path), **options).recording), 7)
                began = next(event["time"] for event in trace.events if event["event"] == "episode_start")
                tool = chain.frames(trace.commands)[:, -1, 1, 3]
                crossing = [
                    trace.command_times[np.argmax((tool > y) & (trace.command_times > began))] for y in (0.01, 0.03)
                ]
                peaks.append(0.02 / np.diff(crossing)[0])
        assert peaks[0] / peaks[1] == pytest.approx(0.25, abs=0.08)


class TestEndings:
    @contextmanager
    def under_way(self, run, folder):
        command = [*SEALEGS, "deploy", run, "--profile", write_profile(folder), "--yes", "--record", folder / "a.mcap"]
        with (
            OutsideArm(folder, START | {"panda_joint1": 2.0}) as arm,
            running(command, stderr=subprocess.PIPE) as policy,
        ):
            wait_until(arm.has_moved(0.6))
            (stream,) = Path(f"/proc/{policy.pid}/task/{policy.pid}/children").read_text().split()
            yield arm, policy, int(stream)

    @pytest.mark.parametrize(
        ("number", "victim", "status"),
        [(signal.SIGKILL, 0, -9), (signal.SIGINT, 0, 130), (signal.SIGTERM, 1, 1)],
        ids=["kill", "interrupt", "terminate the stream"],
    )
    def test_a_signal_slows_the_arm_and_ends_both_processes(self, untrained, tmp_path, number, victim, status):
        with self.under_way(untrained("track"), tmp_path) as (arm, policy, stream):
            assert not any("torch" in Path(f"/proc/{pid}/maps").read_text() for pid in (stream, policy.pid))
            os.kill((policy.pid, stream)[victim], number)
            # The stream holds the same pipe, so this returns only when it has ended too.
            assert b"Traceback" not in policy.communicate(timeout=20)[1] and policy.returncode == status
            assert_slowed_to_rest(arm.commands())
            assert arm.commands()[-1, 0] > 0.5
            assert read_trace(tmp_path / "a.mcap", 7).events[-1]["state"] == "stopped"

    def test_when_every_process_is_killed_the_recording_still_opens(self, untrained, tmp_path):
        with self.under_way(untrained("track"), tmp_path) as (arm, policy, stream):
            os.kill(stream, signal.SIGKILL)
            policy.kill()
            time.sleep(0.5)
            commands = arm.commands()
        with Reader(tmp_path / "a.mcap") as bag:
            kept = sum(connection.topic == "/sealegs/joint_commands" for connection, _, _ in bag.messages())
        assert len(commands) > 110 and len(commands) - 100 < kept <= len(commands)
        assert np.abs(np.diff(commands, axis=0)).max() < 0.04


class TestConsent:
    def test_nothing_moves_without_a_yes(self, slide, tmp_path):
        command = ["deploy", slide, "--profile", write_profile(tmp_path)]
        with OutsideArm(tmp_path, object=PUCK) as arm:
            result = run_cli(*command)
            assert result.returncode == 2 and "--yes" in result.stderr
            with terminal("no") as screen:
                result = subprocess.run([*SEALEGS, *command], stdin=screen, capture_output=True, text=True, timeout=60)
            assert len(arm.commands()) == 0
        assert result.returncode == 2 and "REAL" in result.stderr and "a box of 8 x 2 x 2 cm" in result.stderr
        assert 1.0 < float(result.stderr.split("about ")[1].split()[0]) < 1.5
        assert 3 < float(result.stderr.split("Lowest clearance")[1].split()[0]) <= 10

    def test_a_dry_run_publishes_nothing(self, slide, tmp_path):
        with OutsideArm(tmp_path, object=PUCK) as arm, Operator() as operator:
            command = [*SEALEGS, "deploy", slide, "--profile", write_profile(tmp_path), "--dry-run", "--json"]
            with running(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL) as process:
                seen = set()
                while process.poll() is None:
                    seen |= {
                        t for t in ("/arm_controller/commands", "/diagnostics") if operator.node.count_publishers(t)
                    }
                    time.sleep(0.02)
                scores = json.loads(process.stdout.read())
        assert process.returncode == 0 and scores["where"].startswith("dry run") and scores["success"][-1] == 1
        assert not seen and len(arm.commands()) == 0 and not list(tmp_path.glob("slide-*"))

    @pytest.mark.parametrize("service", ["enable", "stop"])
    def test_the_enable_service_stands_for_the_prompt(self, untrained, tmp_path, service):
        command = [*SEALEGS, "deploy", untrained("track"), "--profile", write_profile(tmp_path), "--enable-service"]
        with OutsideArm(tmp_path) as arm, Operator() as operator, running(command, stdin=subprocess.DEVNULL) as process:
            operator.until(lambda: "/sealegs/enable" in dict(operator.node.get_service_names_and_types()))
            operator.idle(0.5)
            assert len(arm.commands()) == 0 and operator.call(f"/sealegs/{service}").success
            if service == "enable":
                wait_until(arm.has_moved(0.02))
                process.terminate()
            assert process.wait(20) == (130 if service == "enable" else 1)
            assert (len(arm.commands()) > 0) == (service == "enable")

    def test_a_rehearsal_cannot_reach_the_real_arm(self, slide, tmp_path):
        with OutsideArm(tmp_path, object=PUCK) as arm:
            with pytest.raises(
                sealegs.RobotFault, match=r"/sealegs_sim/joint_states.*sealegs simulate.* /joint_states"
            ):
                sealegs.deploy(
                    slide, profile=write_profile(tmp_path, connect_timeout=3), sim=True, yes=True, quiet=True
                )
            assert len(arm.commands()) == 0

    def test_a_guided_jog_tells_which_way_to_look_and_what_to_mend(self, untrained, tmp_path):
        start = {"pan": 0.0, "lift": 0.3, "elbow": 1.3, "wrist": 1.4, "roll": 0.1}
        command = [*SEALEGS, "jog", untrained("track", True), "--profile", write_profile(tmp_path, sign={"roll": -1})]
        answers = ["yes", "go", "yes", "go", "yes", "go", "no", "go", "yes", "go", "no"]
        with OutsideArm(tmp_path, start) as arm, terminal(*answers) as screen:
            result = subprocess.run(command, stdin=screen, capture_output=True, text=True, timeout=90)
            moved = arm.commands() - list(start.values())
        assert result.returncode == 1 and "{elbow: -1}" in result.stdout and "{roll: 1}" in result.stdout
        assert result.stdout.count("Remedy") == 2 and np.abs(moved[-1]).max() < 1e-9
        assert (np.abs(moved).max(0) > 0.03).all() and np.abs(moved).max() <= 0.081 and (moved != 0).sum(1).max() == 1
        assert moved[:, 0].max() > 0 and "anticlockwise, seen from above, and take the tool" in result.stderr
        assert "cm to the left (+y)" in result.stderr.split("pan should")[1].splitlines()[0]
