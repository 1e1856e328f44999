"""The simulated arm: rehearsals on it, and that it behaves as ros2_control does."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from arms import TILTED, maker
from conftest import ROOT, SEALEGS, run_cli
from rigging import PANDA, Operator, OutsideArm, running, sim_profile, write_profile
from scipy.spatial.transform import Rotation

import sealegs
from robot_bridge.recording import read_trace
from sealegs.demonstrations import read_demos
from sealegs.evaluation import measure_in_simulation
from sealegs.run_folder import Stored
from sealegs.walkthrough import rehearse

pytestmark = pytest.mark.usefixtures("ros")
QUIETLY = {"sim": True, "yes": True, "quiet": True}


class TestRehearsals:
    def test_a_rehearsal_adapts_and_matches_the_same_trial_in_process(self, slide):
        stored = Stored.open(slide)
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

    def test_simulate_and_deploy_from_the_command_line_and_again_with_what_was_learned(self, slide, tmp_path):
        original, profile = slide.read_bytes(), sim_profile(tmp_path)
        command = [*SEALEGS, "simulate", slide, "--engine", "mujoco", "--set", "object.friction=0.14", "--json"]
        with running(command, stdout=subprocess.PIPE) as simulator:
            result = run_cli("deploy", slide, "--profile", profile, "--sim", "--yes", "--episodes", 2, "--json")
            scores = json.loads(result.stdout)
            with sealegs.connect(scores["adapted"], profile=profile, **QUIETLY) as session:
                with pytest.raises(sealegs.InputError, match="outside the trained region"):
                    session.go([0.5, 0.6, 0.02])
                again = session.go([0.55, 0.33, 0.0])
                puck = session.trace().poses[-1]
            mil = sealegs.train(tmp_path / "mil", algo="mil", steps=0, config={"slots": 1}, quiet=True).run
            shown = sealegs.deploy(mil, profile=profile, demo=scores["recording"], episodes=1, **QUIETLY)
            simulator.send_signal(signal.SIGINT)
            assert json.loads(simulator.communicate(timeout=20)[0]) == {"namespace": "/sealegs_sim"}
        demos, imitator = read_demos(Stored.open(mil).world, scores["recording"]), Stored.open(mil).policy.adapter()
        imitator.reset(1, demos)
        assert len(demos) == 2 and 0.3 < demos[1].observation[-1, 0, 10] < 0.7
        assert Stored.open(shown.adapted).policy.tensors["adapted/weights"] == pytest.approx(
            imitator.state()["weights"]
        )
        first, second = scores["error"]
        assert first > 0.1 and max(second, again.error) < first / 2 and "SIMULATED" in result.stderr
        assert np.linalg.norm(puck[:2] - [0.55, 0.33]) == pytest.approx(again.error, abs=0.01)
        assert Path(scores["adapted"]).parent == slide.parent and slide.read_bytes() == original
        assert len(list(tmp_path.glob("slide-adapted-*.safetensors"))) == 2

    def test_a_users_own_learner_and_a_planner_adapt_on_the_arm(self, tmp_path):
        own = f"{ROOT}/examples/my_learner.py:Hindsight"
        options = {"steps": 200, "config": {"slots": 2, "learner": {"updates": 2}}, "quiet": True}
        runs = {algo: sealegs.train(tmp_path / algo[-4:], algo=algo, **options).run for algo in (own, "cadm")}
        with sealegs.simulate(runs["cadm"], engine="mujoco"):
            saved = {
                algo: Stored.open(sealegs.deploy(run, algo=algo, profile="sim", episodes=1, **QUIETLY).adapted).policy
                for algo, run in runs.items()
            }
        # Each has kept how far its puck slid.
        assert saved[own].learned["ending"][0, 3] > 0.1 and saved["cadm"].learned["window"][0, -1, 19] > 0.1

    def test_a_gradient_step_on_the_arm_comes_after_its_exploring_episodes(self, tmp_path):
        run = sealegs.train(tmp_path / "run", task="track", algo="maml", steps=0, config={"slots": 4}, quiet=True).run
        profile, stages = sim_profile(tmp_path), []
        with (
            sealegs.simulate(run, profile=profile, engine="mujoco"),
            sealegs.connect(run, profile=profile, **QUIETLY) as arm,
        ):
            for y in (0.03, 0):
                arm.go([0.5, y, 0.2])
                stages.append(Stored.open(arm.save()).policy.tensors)
        assert [(each["adapted/stage"].item(), each["adapted/adapted"].any()) for each in stages] == [
            (0, False),
            (1, True),
        ]

    def test_push_in_slow_motion_on_a_users_arm_with_a_goal_of_the_users(self, untrained, tmp_path):
        run, profile = untrained("push", True), sim_profile(tmp_path, interface="trajectory", use_sim_time=True)
        layout = Stored.open(run).world.layout
        goal = [layout.centre[0], layout.centre[1] + 0.12 * layout.scale, 0]
        with sealegs.simulate(run, profile=profile), sealegs.connect(run, profile=profile, speed=0.6, **QUIETLY) as arm:
            with pytest.raises(sealegs.InputError, match="outside the trained region"):
                arm.go([*layout.centre, 0])
            assert arm.go(goal).success and arm.trace().poses[-1, :2] == pytest.approx(goal[:2], abs=0.02)
            assert arm.save() is None


class TestProfiles:
    @pytest.mark.parametrize("name", ["ur5e", "fr3", "so101"])
    def test_a_built_in_profile_rehearses_with_its_makers_description(self, name, tmp_path):
        run = sealegs.train(tmp_path / "run", profile=name, steps=0, quiet=True, **maker(name)).run
        assert not Stored.open(run).world.arm.guesses
        profile = write_profile(tmp_path, {"extends": name, "state_timeout": 0.4, "thinking_time": 0.03})
        with sealegs.simulate(run, profile=profile) as arm, sealegs.connect(run, profile=profile, **QUIETLY) as session:
            session.home()
            assert session.go(session.tool + np.array([0.01, 0, 0.01])).error < 0.01
            if name == "ur5e":
                arm.inject(protective_stop=True)
                with pytest.raises(sealegs.RobotFault, match="program has stopped"):
                    session.episode()
                arm.inject(protective_stop=False)
                session.reset()


@pytest.fixture
def with_interfaces(monkeypatch):
    """control_msgs and controller_manager_msgs, as `make test` builds them where ROS 2 is the wheels."""
    if (folder := Path(sys.prefix, "interfaces")).is_dir():
        monkeypatch.setenv("PYTHONPATH", sysconfig.get_path("purelib", vars={"base": folder}), prepend=":")
        monkeypatch.setenv("LD_LIBRARY_PATH", str(folder / "lib"), prepend=":")
    elif not os.environ.get("SEALEGS_REQUIRE_ROS"):
        pytest.importorskip("control_msgs")


class TestGrippers:
    @pytest.mark.parametrize("interface", ["joint", "forward", "trajectory", "action"])
    def test_pick_lifts_the_cube_and_puts_it_down_again(self, untrained, tmp_path, interface, request):
        if interface == "action":
            request.getfixturevalue("with_interfaces")
        gripper = {"interface": interface} | ({} if interface == "joint" else {"controller": "hand_controller"})
        run, profile = untrained("pick"), sim_profile(tmp_path, gripper=gripper)
        with sealegs.simulate(run, profile=profile, engine="mujoco"):
            scores = sealegs.deploy(run, profile=profile, episodes=1, **QUIETLY)
        trace = read_trace(Path(scores.recording), 8)
        heights, finger = trace.poses[:, 2], trace.states[:, 7]
        assert scores.success == [1] and heights.max() > 0.08 and heights[-1] < 0.03
        assert (heights[:-2] - heights[2:]).max() < 0.04, "it was dropped"
        assert finger.min() < 0.026 and finger[-1] > 0.035

    def test_a_gripper_that_no_controller_has_and_a_controller_that_is_inactive(
        self, untrained, tmp_path, with_interfaces
    ):
        with OutsideArm(tmp_path, manager="inactive", object=["panda_link0", 0.5, 0.0, 0.02]):
            table = sealegs.check(untrained("pick"), profile=write_profile(tmp_path, connect_timeout=4)).table()
        assert "no controller has panda_finger_joint1" in table and "--activate arm_controller" in table


class TestControllers:
    def positions(self, operator, heard):
        operator.idle(0.6)
        return np.array([heard[-1].position[heard[-1].name.index(name)] for name in PANDA])

    def test_a_trajectory_controller_rejects_what_the_real_one_does_and_goes_on(self, untrained, tmp_path, capfd):
        from sensor_msgs.msg import JointState
        from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

        def trajectory(q, seconds=(0.1,), names=PANDA, stamp=0, **fields):
            message = JointTrajectory(joint_names=names)
            for each in seconds:
                message.points.append(point := JointTrajectoryPoint(positions=q[: len(names)].tolist(), **fields))
                point.time_from_start.sec, point.time_from_start.nanosec = divmod(round(each * 1e9), 10**9)
            message.header.stamp.sec = stamp
            return message

        profile = sim_profile(tmp_path, interface="trajectory", controller="jtc")
        with sealegs.simulate(untrained("track"), profile=profile) as arm, Operator() as operator:
            heard = operator.listen(JointState, "/sealegs_sim/joint_states", 1)
            publisher = operator.publisher(JointTrajectory, "/sealegs_sim/jtc/joint_trajectory")
            start, turn = self.positions(operator, heard), np.eye(7)[0]
            publisher.publish(trajectory((start + 0.3 * turn)[::-1], [1.0], PANDA[::-1], velocities=[0.0] * 7))
            wrong = start - turn
            for message in (
                trajectory(wrong, names=PANDA[:6]),
                trajectory(wrong, seconds=()),
                trajectory(wrong, seconds=(0.2, 0.2)),
                trajectory(wrong, stamp=1),
                trajectory(wrong, velocities=[0.1] * 7),
                trajectory(wrong, velocities=[0.0]),
            ):
                publisher.publish(message)
            assert 0.03 < (self.positions(operator, heard) - start)[0] < 0.27
            operator.idle(0.5)
            assert self.positions(operator, heard) - start == pytest.approx(0.3 * turn, abs=0.012)
            assert "Rejecting" in capfd.readouterr().err

            # The same stream, started from the measured state, hardly gets anywhere.
            gone = []
            for from_measured in (False, True):
                arm.inject(from_measured=from_measured)
                start = self.positions(operator, heard)
                for step in range(1, 26):
                    publisher.publish(trajectory(start - 0.008 * step * turn, [0.1]))
                    operator.idle(0.01)
                gone.append(start[0] - heard[-1].position[0])
            assert gone[1] < 0.6 * gone[0]
            assert (
                "interpolate_from_desired_state" in sealegs.check(untrained("track"), profile=profile, sim=True).table()
            )

    def test_a_forward_controller_a_protective_stop_and_the_hardware_topics(self, untrained):
        from rcl_interfaces.srv import SetParameters
        from rclpy.parameter import Parameter
        from rclpy.qos import qos_profile_sensor_data
        from sensor_msgs.msg import JointState
        from std_msgs.msg import Float64MultiArray

        with sealegs.simulate(untrained("track"), set={"arm.backlash": 0}) as arm, Operator() as operator:
            heard = operator.listen(JointState, "/sealegs_sim/robot_joint_states", qos_profile_sensor_data)
            forward = operator.publisher(Float64MultiArray, "/sealegs_sim/forward_position_controller/commands")
            hardware = operator.publisher(JointState, "/sealegs_sim/robot_joint_commands")
            start = self.positions(operator, heard)

            def after(*commands):
                for command in commands:
                    forward.publish(Float64MultiArray(data=np.array(command).tolist()))
                return pytest.approx((self.positions(operator, heard) - start)[0], abs=0.004)

            def protective_stop(on):
                request = SetParameters.Request(parameters=[Parameter("protective_stop", value=on).to_parameter_msg()])
                assert operator.call("/sealegs_sim/faults/set_parameters", SetParameters, request).results[0].successful

            assert after(start + 0.05, start * np.nan) == 0.05
            assert after(start[:6], start) == 0.05, "a wrong length deactivates it"
            protective_stop(True)
            assert after(start) == 0.05
            protective_stop(False)
            assert after() == 0.05 and after(start) == 0
            hardware.publish(JointState(name=PANDA, position=[start[0] + 0.1]))
            assert after() == 0.1
            with pytest.raises(sealegs.InputError, match=r"elbow.*panda_joint1"):
                arm.inject(freeze="elbow")


def test_an_orientation_crosses_ros_as_its_convention_has_it():
    from rclpy.serialization import deserialize_message, serialize_message

    from robot_bridge.ros.messages import pose_message, pose_of

    message = pose_message([1.0, 2.0, 3.0, *Rotation.from_matrix(TILTED).as_quat().tolist()], "root")
    heard = deserialize_message(serialize_message(message), type(message))
    # Worked out by hand from the half angles of roll 0.3, pitch -0.5 and yaw 1.1.
    o = heard.pose.orientation
    assert (o.x, o.y, o.z, o.w) == pytest.approx((0.25130, -0.13287, 0.53227, 0.79742), abs=1e-4)
    assert Rotation.from_quat(pose_of(heard.pose)[3:]).as_matrix() == pytest.approx(TILTED)
