"""An arm with no ROS driver, by `interface: FILE.py:CLASS`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from rigging import PATIENT, Operator, write_profile

import sealegs
from robot_bridge.recording import read_trace

pytestmark = pytest.mark.real_time

FLAKY = """
from pathlib import Path
from my_arm import MyArm

HERE = Path(__file__).parent

class Flaky(MyArm):
    def read(self):
        if self.bus.goals[0] > 6000:
            return {mishap}
        return super().read()

    def close(self):
        (HERE / "closed").touch()
"""


@pytest.fixture
def without_ros(monkeypatch, tmp_path_factory):
    (folder := tmp_path_factory.mktemp("hidden")).joinpath("rclpy.py").write_text("raise ImportError('no rclpy here')")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=":")


def profile_for(folder, source, name="Flaky"):
    shutil.copy(ROOT / "examples/my_arm.py", folder)
    (folder / "flaky.py").write_text(source)
    return write_profile(folder, PATIENT | {"interface": f"flaky.py:{name}", "rate_hz": 100, "table_height": 0})


def test_the_example_tracks_without_ros(untrained, without_ros):
    options = {"waypoints": [[0.55, 0.03, 0.2]], "episodes": 1, "frozen": True, "yes": True, "quiet": True}
    scores = sealegs.deploy(untrained("track"), profile=ROOT / "examples/my_arm.yaml", **options)
    assert scores.success == [1] and scores.where.startswith("real arm") and "at speed 0.25" in scores.where
    assert scores.where.endswith("frozen") and scores.adapted is None
    assert np.ptp(read_trace(Path(scores.recording), 7).states, axis=0).max() > 0.1


@pytest.mark.parametrize(
    ("mishap", "words"),
    [("None", "stale"), ("1 / 0", "Flaky.read failed: ZeroDivisionError")],
    ids=["silent", "raises"],
)
def test_the_same_supervisor_stops_it(untrained, tmp_path, without_ros, mishap, words):
    profile = profile_for(tmp_path, FLAKY.format(mishap=mishap))
    with sealegs.connect(untrained("track"), profile=profile, yes=True, quiet=True) as session:
        with pytest.raises(sealegs.RobotFault, match=words):
            session.move(session.joints + np.eye(7)[0])
        turn = session.trace().commands[:, 0]
    assert turn.max() < 0.5 and np.diff(turn).min() >= 0 and turn[-1] == turn[-5] and (tmp_path / "closed").exists()


@pytest.mark.parametrize(
    ("source", "words"),
    [("class Flaky: pass", "must define connect and read"), ("import no_such_sdk", "no_such_sdk"), ("x = 1", "Flaky")],
)
def test_a_broken_driver_file_gets_one_message(untrained, tmp_path, without_ros, source, words):
    with pytest.raises(sealegs.InputError, match=words):
        sealegs.check(untrained("track"), profile=profile_for(tmp_path, source))


def test_a_ros_profile_without_ros_gets_one_message(untrained, without_ros):
    with pytest.raises(sealegs.InputError, match=r"no rclpy here.*Source your ROS 2"):
        sealegs.check(untrained("track"), profile="sim")


def test_with_ros_it_has_the_stop_service_and_a_rehearsal_never_loads_it(untrained, tmp_path, ros):
    run, options = untrained("track"), {"yes": True, "quiet": True}
    with sealegs.connect(run, profile=ROOT / "examples/my_arm.yaml", **options) as session, Operator() as operator:
        operator.call("/sealegs/stop")
        assert "stop service" in session.fault
    profile = profile_for(tmp_path, "raise SystemExit('the real arm was reached')")
    with sealegs.simulate(run, profile=profile):
        assert sealegs.check(run, profile=profile, sim=True).passed
