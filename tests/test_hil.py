"""`sealegs hil` and the pytest plugin: a sound arm passes, and each check fails under its fault."""

import json
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, run_cli
from junitparser import JUnitXml
from rigging import sim_profile

import sealegs
from robot_bridge.recording import read_trace

pytestmark = pytest.mark.usefixtures("ros")
SOUND = {"arm.delay": 0.02, "arm.gain": 1, "arm.friction": 0.005, "arm.payload": 0.2}
NO_FAULTS = {"delay": 0, "jitter": 0, "drop": 0, "freeze": "", "speed_scaling": 1}
BUSY = {"state_jitter": 0.025, "watchdog_reaction": 0.15}
"""These two would also time the machine, which runs several tests at once."""


def outcomes(report, outcome):
    return {row.name for row in report.results if row.outcome == outcome}


@pytest.fixture(scope="class")
def bench(ros, untrained, tmp_path_factory):
    run, folder = untrained("push", True), tmp_path_factory.mktemp("hil")
    profile = sim_profile(folder, hil=BUSY)
    with sealegs.simulate(run, profile=profile, set=SOUND) as arm:

        def hil(faults, **options):
            arm.inject(**NO_FAULTS | faults)
            return sealegs.hil(
                run, **{"profile": profile, "sim": True, "trials": 1, "yes": True, "quiet": True} | options
            )

        yield hil


class TestSoundArm:
    def test_it_passes_every_check_and_then_holds_itself_to_that_result(self, bench, tmp_path):
        report = bench({}, junit=tmp_path / "hil.xml")
        assert report.passed and report.status == 0, report.table()
        figures = {row.name: row.value for row in report.results}
        assert figures["state_rate"] == pytest.approx(125, abs=6) and 0.02 <= figures["delay"] < 0.05
        # At 0.25 m/s: up to 40 ms of the period, the braking, the delay and 60 ms of lag.
        assert 0.02 < figures["stopping_distance"] < 0.05 and len(figures) == 2 + 3 * 5 + 2 + 4 + 2
        (suite,) = JUnitXml.fromfile(str(tmp_path / "hil.xml"))
        assert suite.tests == len(figures) and all(case.is_passed for case in suite)

        # Within the profile's threshold, but not what this arm used to do.
        worse = bench({"delay": 0.04}, only=["delay", "state"], baseline=report.file)
        assert outcomes(worse, "failed") == {"delay"} and worse.status == 1
        assert worse.results[-1].value - figures["delay"] == pytest.approx(0.04, abs=0.012)


class TestFaults:
    @pytest.mark.parametrize(
        ("faults", "only", "failing"),
        [
            ({"jitter": 0.08}, ["state"], {"state_jitter"}),
            ({"freeze": "elbow"}, ["steps"], {"step_error[elbow]", "step_settling[elbow]"}),
            (
                {"delay": 0.45},
                ["delay", "model", "watchdog", "stopping"],
                {
                    "delay",
                    "model_gap",
                    "watchdog_standstill[state]",
                    "watchdog_standstill[policy]",
                    "stopping_distance",
                },
            ),
        ],
        ids=["jitter", "frozen joint", "delay"],
    )
    def test_a_fault_fails_its_checks(self, bench, tmp_path, faults, only, failing):
        if "freeze" in faults:
            # From the pose of the checks, which a frozen joint could not reach.
            bench({}, only="delay")
        profile = sim_profile(tmp_path, hil=BUSY, tracking_window=1.2)
        report = bench(faults, only=only, junit=tmp_path / "hil.xml", profile=profile)
        assert outcomes(report, "failed") == failing and report.status == 1, report.table()
        (suite,) = JUnitXml.fromfile(str(tmp_path / "hil.xml"))
        assert {case.name for case in suite if case.is_failure} == failing and suite.errors == 0

    def test_lost_messages_fail_the_rate(self, bench, tmp_path):
        profile = sim_profile(tmp_path, hil={"state_rate": 110, "state_jitter": 1})
        assert outcomes(bench({"drop": 0.3}, only="state", profile=profile), "failed") == {"state_rate"}


class TestTask:
    def test_an_object_outside_training_fails_the_task(self, slide, tmp_path):
        profile = sim_profile(tmp_path)
        with sealegs.simulate(slide, profile=profile, set={"object.friction": 0.6}, engine="mujoco"):
            report = sealegs.hil(slide, profile=profile, sim=True, only="task", trials=1, yes=True, quiet=True)
        assert outcomes(report, "failed") == {"task_success"}

    def test_a_fault_fails_one_check_and_skips_the_rest(self, slide, tmp_path):
        profile = sim_profile(tmp_path)
        with sealegs.simulate(slide, profile=profile, faults={"freeze": "panda_joint2"}, engine="mujoco"):
            report = sealegs.hil(slide, profile=profile, sim=True, only=["model", "task"], yes=True, quiet=True)
        assert [row.outcome for row in report.results] == ["failed", "skipped"] and "panda_joint2" in report.table()

    def test_a_rig_that_is_off_is_an_error_and_no_failure(self, slide, tmp_path):
        profile = sim_profile(tmp_path, connect_timeout=1)
        result = run_cli("hil", slide, "--profile", profile, "--sim", "--yes", "--junit", tmp_path / "a.xml", "--json")
        (suite,) = JUnitXml.fromfile(str(tmp_path / "a.xml"))
        assert (result.returncode, suite.errors, suite.failures) == (2, 7, 0)
        assert "sealegs simulate" in json.loads(result.stdout)["results"][0]["note"]


class TestPlugin:
    def pytest(self, folder, *flags):
        (folder / "test_mine.py").write_bytes((ROOT / "examples/test_my_arm.py").read_bytes())
        command = [sys.executable, "-m", "pytest", "-q", "test_mine.py", *map(str, flags)]
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, timeout=120, stdin=subprocess.DEVNULL
        ).stdout

    def test_the_example_passes_skips_without_an_arm_and_errs_on_a_rig_that_is_off(self, untrained, tmp_path):
        given = f"--sealegs-run={untrained('track')}", f"--sealegs-profile={sim_profile(tmp_path, connect_timeout=4)}"
        assert "2 passed" in self.pytest(tmp_path, *given, "--sealegs-simulate")
        assert "2 skipped" in self.pytest(tmp_path)
        assert (
            "2 errors" in (output := self.pytest(tmp_path, *given)) and "REAL" in output and "--sealegs-yes" in output
        )
        assert "2 errors" in self.pytest(tmp_path, *given, "--sealegs-sim", "--sealegs-yes")


class TestExcite:
    def test_its_move_is_slow_and_small_and_calibrates_an_arm_that_has_no_policy(self, untrained, tmp_path):
        run, profile, file = untrained("push", True), sim_profile(tmp_path, home_speed=0.25), tmp_path / "wave.mcap"
        with sealegs.simulate(run, profile=profile, set=SOUND | {"arm.delay": 0.12}):
            sealegs.excite(run, profile=profile, sim=True, out=file, seconds=8, yes=True, quiet=True)
        trace = read_trace(file, 5)
        wave = trace.commands[trace.command_times > trace.command_times[-1] - 8]
        assert np.ptp(wave, axis=0).min() > 0.02 and np.ptp(wave, axis=0).max() <= 0.16
        result = sealegs.calibrate(run, file, out=tmp_path / "mine", quiet=True)
        # The busy machine adds delay of its own.
        assert 0.11 < result.parameters["arm.delay"]["value"] < 0.15 and "object.friction" in result.undetermined
