"""`sealegs check`, on arms that are not ours."""

import json

import numpy as np
import pytest
from arms import joint, link, write_arm
from conftest import run_cli
from rigging import PANDA, START, Operator, OutsideArm, write_profile

import sealegs
from sealegs.run_folder import Stored

pytestmark = pytest.mark.usefixtures("ros")

OWN = {"pan": 0.1, "lift": 0.3, "elbow": 1.3, "wrist": 1.4, "roll": 0.1}
TURNED = link("turned"), joint("turn", "base", "turned", "fixed", rpy=f"0 0 {np.pi}")


def failures(run, folder, quirks, **profile):
    with OutsideArm(folder, **quirks) as arm:
        checked = sealegs.check(run, profile=write_profile(folder, **profile))
        assert len(arm.commands()) == 0
    failed = {row["name"]: f"{row['detail']} {row['remedy']}" for row in checked.checks if not row["passed"]}
    assert checked.passed == (not failed)
    return failed


def test_a_sound_arm_passes_and_sees_no_publisher_come_or_go(untrained, tmp_path):
    with OutsideArm(tmp_path, reliable=True) as arm, Operator() as operator:
        seen = []
        operator.node.create_timer(
            0.02, lambda: seen.append(operator.node.count_publishers("/arm_controller/commands"))
        )
        result = run_cli("check", untrained("track"), "--profile", write_profile(tmp_path), "--json")
        operator.idle(0.1)
    report = json.loads(result.stdout)
    assert result.returncode == 0 and report["passed"] and not any(seen) and len(arm.commands()) == 0
    names = {row["name"] for row in report["checks"]}
    assert names >= {"arm", "table", "limits", "names", "rate", "qos", "controller", "rivals", "pose", "homing"}


def test_every_fault_is_named_at_once_with_its_remedy(slide, tmp_path):
    quirks = {"hz": 20, "rival": True, "wants_latched": True, "trajectory": True, "program": False}
    quirks |= {"start": START | {"panda_joint4": -0.01}, "object": ["camera", 0.5, -0.1, 0.02]}
    quirks["parameters"] = {"open_loop_control": False}
    profile = {"interface": "trajectory", "table_height": 0.05, "limits": {"velocity": 1}, "program_topic": "program"}
    failed = failures(slide, tmp_path, quirks, **profile)
    expected = {
        "table": ["0.05", "--profile"],
        "limits": ["velocity", "panda_joint1"],
        "rate": ["40 are needed", "publish rate"],
        "pose": ["panda_joint4", "Jog"],
        "qos": ["latched", "volatile"],
        "interpolation": ["measured state", "interpolate_from_desired_state", "open_loop_control"],
        "rivals": ["/somebody_else", "Stop it"],
        "frames": ["'camera'", "panda_link0", "`frames`"],
        "program": ["not running", "pendant"],
    }
    assert failed.keys() == expected.keys()
    assert not [(word, failed[name]) for name, words in expected.items() for word in words if word not in failed[name]]
    # Counted over two seconds, from an arm that shares the machine.
    assert int(failed["rate"].split(" Hz")[0].split()[-1]) == pytest.approx(20, abs=4)


def test_nothing_there_is_a_timed_error_that_lists_what_was_found(untrained, tmp_path):
    failed = failures(untrained("track"), tmp_path, {"namespace": "/left"}, connect_timeout=3)
    assert "found:" in failed["names"] and "/left/joint_states" in failed["names"]
    assert "/left/arm_controller/commands" in failed["controller"]


def test_other_names_are_listed(untrained, tmp_path):
    start = {f"left_{name}": value for name, value in START.items()}
    failed = failures(untrained("track"), tmp_path, {"start": start}, connect_timeout=3)
    assert "left_panda_joint1" in failed["names"] and "joint_prefix" in failed["names"]


def test_a_second_publisher_of_zeros_and_a_wrong_order_are_refused(untrained, tmp_path):
    failed = failures(untrained("track"), tmp_path, {"zero_publisher": True}, joints=PANDA)
    assert "/somebody_else" in failed["sources"] and "/arm_controller" in failed["sources"]
    assert "['panda_joint7', " in failed["controller"]


def test_an_arm_that_only_ever_reads_zero_is_not_believed(untrained, tmp_path):
    failed = failures(untrained("track"), tmp_path, {"zeros_for": 1000}, connect_timeout=3)
    assert "exactly zero" in failed["names"] and "zeros_are_real" in failed["names"]


def test_a_description_with_a_longer_link_is_another_arm(untrained, tmp_path):
    text = write_arm(tmp_path).read_text().replace('<origin xyz="0 0 0.4" rpy', '<origin xyz="0 0 0.41" rpy', 1)
    failed = failures(untrained("track", True), tmp_path, {"start": OWN, "description": text})
    assert list(failed) == ["description"] and "10 mm" in failed["description"] and "--robot" in failed["description"]


def test_the_published_description_trains_a_policy_and_gives_its_frames(tmp_path, untrained):
    text = write_arm(tmp_path, *TURNED).read_text()
    with OutsideArm(tmp_path, OWN, description=text, description_late=1.5, object=["turned", -0.4, 0.1, 0.03]):
        # This policy's own description has no such frame, and poses in it come before the one that has.
        checked = sealegs.check(untrained("push", True), profile=write_profile(tmp_path))
        run = sealegs.train(tmp_path / "run", robot="/robot_description", steps=0, quiet=True).run
    assert checked.passed and "[0.4, -0.1, 0.03]" in checked.table(), checked.table()
    arm = Stored.open(run).world.arm
    assert arm.joint_names == list(OWN) and arm.frames["turned"].matrix()[0, 0] == pytest.approx(-1)
