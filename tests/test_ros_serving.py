"""`sealegs deploy --serve`, as a user's application meets it."""

import json
import shutil
import signal
import subprocess

import numpy as np
import pytest
from conftest import SEALEGS
from rigging import PANDA, Operator, OutsideArm, assert_slowed_to_rest, running, write_profile

from sealegs.run_folder import Stored

pytestmark = pytest.mark.usefixtures("ros")


class Application:
    def __init__(self, operator):
        from geometry_msgs.msg import PoseArray, PoseStamped
        from std_msgs.msg import String

        self.operator, self.sent = operator, 0
        self._heard = operator.listen(String, "/sealegs/result")
        self._goals = operator.publisher(PoseStamped, "/sealegs/goal")
        self._paths = operator.publisher(PoseArray, "/sealegs/waypoints")

    def send(self, *points, frame="panda_link0", path=False):
        from geometry_msgs.msg import Point, Pose, PoseArray, PoseStamped

        poses = [Pose(position=Point(x=float(x), y=float(y), z=float(z))) for x, y, z in points]
        message = PoseArray(poses=poses) if path else PoseStamped(pose=poses[0])
        self.sent += 1
        message.header.frame_id, message.header.stamp.sec = frame, self.sent
        (self._paths if path else self._goals).publish(message)

    def results(self, last=1, seconds=30):
        """Once every goal has its one result."""
        self.operator.until(lambda: len(self._heard) >= self.sent, seconds)
        results = sorted((json.loads(message.data) for message in self._heard), key=lambda result: result["stamp"])
        assert [result["stamp"] for result in results] == list(range(1, self.sent + 1))
        return results[-last:]


def serving(run, folder, **profile):
    command = [*SEALEGS, "deploy", run, "--profile", write_profile(folder, **profile), "--serve", "--yes", "--json"]
    return running([*command, "--speed", 1], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


class TestEndurance:
    def test_a_hundred_goals_in_a_row(self, untrained, tmp_path):
        run = shutil.copytree(untrained("track"), tmp_path / "run", ignore=shutil.ignore_patterns("*-adapted-*"))
        angles, chain = np.arange(100) * 0.12, Stored.open(run).world.set_up()[1].chain
        goals = np.column_stack([0.45 + 0.05 * np.cos(angles), 0.05 * np.sin(angles), 0.2 + angles / 200])
        with OutsideArm(tmp_path, lag=0.06) as arm, Operator() as operator, serving(run, tmp_path) as process:
            application = Application(operator)
            operator.until(lambda: len(arm.commands()))
            for goal in goals:
                application.send(goal)
            results = application.results(100, seconds=300)
            tool = chain.frames(arm.commands())[:, -1, :, 3]
            process.send_signal(signal.SIGINT)
            scores = json.loads(process.communicate(timeout=20)[0])
        assert [(result["id"], result["status"]) for result in results] == [(n, "succeeded") for n in range(1, 101)]
        assert max(np.linalg.norm(tool - goal, axis=1).min() for goal in goals) < 0.004
        assert np.linalg.norm(np.diff(tool, axis=0), axis=1).sum() < 1.5, "it went home between goals"
        assert process.returncode == 0 and scores["success"] == [1] * 100
        assert Stored.open(scores["adapted"]).policy.header.adapted_episodes == 100


class TestService:
    def test_refusals_cancels_faults_and_resets(self, untrained, tmp_path):
        run, near, far = untrained("track"), (0.45, 0.15, 0.15), (0.6, -0.18, 0.3)
        chain, frames = Stored.open(run).world.set_up()[1].chain, {"table": {"position": [0.5, 0, 0]}}
        with (
            OutsideArm(tmp_path, lag=0.06) as arm,
            Operator() as operator,
            serving(run, tmp_path, frames=frames) as process,
        ):
            application = Application(operator)
            operator.until(lambda: len(arm.commands()))
            application.send((0.5, 0, 0.01))
            application.send((np.nan, 0, 0.2))
            application.send(near, frame="camera")
            application.send(near, (0.9, 0, 0.2), path=True)
            application.send(path=True)
            refusals = application.results(5)
            assert {result["status"] for result in refusals} == {"refused"} and np.ptp(
                arm.commands(), axis=0
            ).max() == 0
            words = ["outside the trained region", "outside", "'camera'", "Waypoint 2", "0 waypoints"]
            assert all(word in result["reason"] for word, result in zip(words, refusals, strict=True))
            assert not operator.call("/sealegs/reset").success

            application.send((0, 0, 0.25), (-0.05, 0.15, 0.15), frame="table", path=True)
            assert application.results()[0]["error"] < 0.02
            assert chain.frames(arm.commands()[-1:])[0, -1, :, 3] == pytest.approx(near, abs=0.005)

            for interrupt, status in (
                (lambda: operator.call("/sealegs/cancel"), "cancelled"),
                (lambda: arm.change(mute=PANDA), "fault"),
            ):
                since = len(arm.commands())
                application.send(far)
                application.send(near)
                operator.until(arm.has_moved(0.05, since))
                interrupt()
                assert [result["status"] for result in application.results(2)] == [status, "cancelled"]
                assert_slowed_to_rest(arm.commands(since))

            application.send(near)
            assert "Reset it" in application.results()[0]["reason"]
            assert (
                "No state" in operator.call("/sealegs/reset").message
                or "stale" in operator.call("/sealegs/reset").message
            )
            arm.change(mute=[])
            operator.until(lambda: operator.call("/sealegs/reset").success)
            application.send(near)
            assert application.results()[0]["error"] < 0.02

            # A policy that hangs, and wakes only after the reset.
            since = len(arm.commands())
            application.send(far)
            operator.until(arm.has_moved(0.05, since))
            process.send_signal(signal.SIGSTOP)
            operator.until(lambda: operator.call("/sealegs/reset").success)
            operator.idle(0.2)
            since = len(arm.commands())
            process.send_signal(signal.SIGCONT)
            assert application.results()[0]["status"] == "cancelled" and np.ptp(arm.commands(since), axis=0).max() == 0
            process.terminate()
            assert len(json.loads(process.communicate(timeout=20)[0])["error"]) == 2 and process.returncode == 0
