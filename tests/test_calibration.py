"""Calibration, against arms whose parameters are known: a plain lag, and PyBullet."""

import json
import re
import tracemalloc
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from conftest import POLICY, assert_refused, make_world
from hypothesis import given
from hypothesis import strategies as st
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.signal import lfilter

import sealegs
from benchmarks.recorded_arm import record, write_csv
from curriculum.settings import parse
from robot_bridge import motions
from robot_bridge.motions import read_motion
from robot_bridge.profile import Profile, load_profile
from robot_bridge.recording import Recorder
from robot_bridge.wiring import Wiring
from sealegs.run_folder import RunFolder, Stored
from sealegs.training import branch
from sim.calibration.clips import held_out, shots
from sim.calibration.estimates import Estimate
from sim.calibration.fit import fit
from sim.calibration.objects import fit_object
from sim.replay import Clip, Motion, Series

NOTHING = Series(np.empty(0), np.empty(0))
TRUTH = {"arm.gain": 0.8, "arm.delay": 0.13, "arm.friction": 0.01, "arm.payload": 0.7, "object.friction": 0.02}


def waves(rig, times):
    return rig.home + 0.05 * np.sin(times[:, None] * np.linspace(3, 7, 7)) + 0.1 * np.sin(times[:, None] * 1.1)


@pytest.fixture(scope="module")
def wiring(rig):
    return Wiring(load_profile("sim"), rig, "")


@pytest.fixture(scope="module")
def shooting(world):
    draw = world.space({}).pinned(TRUTH).nominal(1)
    return record(world, draw, 8, Stored.open(POLICY).policy.adapter(alone=True), "pybullet")


def table(rig, seconds=4.0, still=False):
    times = np.arange(0, seconds, 0.05)
    q = waves(rig, 0 * times if still else times)
    names = [f"{joint}.{part}" for part in ("command", "position") for joint in rig.arm.joint_names]
    rows = [",".join(f"{value:.5f}" for value in row) for row in np.column_stack([times, q + 0.01, q])]
    return "\n".join([",".join(["time", *names]), *rows]) + "\n"


def test_a_plain_delay_and_lag_are_found_joint_by_joint_on_uneven_samples(world, rig):
    fine, lags = np.arange(0, 9, 0.0005), np.array([0.06] * 6 + [0.1])
    late = waves(rig, fine - 0.055) - rig.home
    kept = np.exp(-0.0005 / lags)
    moved = np.transpose([lfilter([1 - k], [1, -k], column) for k, column in zip(kept, late.T, strict=True)])
    rows = np.unique(np.random.default_rng(0).integers(len(fine), size=900))
    states, commands = Series(fine[rows], rig.home + moved[rows]), Series(fine[rows], waves(rig, fine[rows]))
    found = fit(rig, space := world.space({}), Motion(states, commands, NOTHING, NOTHING))
    assert found.parameters["arm.delay"].value == pytest.approx(0.055, abs=0.006)
    gains = [each.value for each in found.joints["arm.gain"].values()]
    assert gains == pytest.approx(0.06 / lags, rel=0.12) and found.errors["tool"][1] < found.errors["tool"][0] / 3
    # Training's scatter is 10%, and must reach the slow joint.
    assert found.ranges(space)["arm.gain"][0] * 0.9 <= gains[-1]
    assert not found.parameters["object.friction"].determined


def test_a_pybullet_arm_is_fitted_explained_and_fine_tuned_for(cli, rig, shooting):
    write_csv(Path("arm.csv"), rig, shooting)
    status, out, err = cli("calibrate POLICY arm.csv --out mine --json")
    result, found = json.loads(out), json.loads(out)["parameters"]
    assert status == 0 and found["arm.delay"]["value"] == pytest.approx(0.13, abs=0.005), err
    assert found["object.friction"]["value"] == pytest.approx(0.02, rel=0.05)
    assert all(result["ranges"][name][0] < value < result["ranges"][name][1] for name, value in TRUTH.items())
    assert result["outside"] == ["arm.delay", "object.friction"] and result["undetermined"] == ["object.mass"]
    assert all(
        result["held_out"][part]["fitted"] < result["held_out"][part]["nominal"] / 3 for part in ("tool", "object")
    )
    assert Path(result["plot"]).read_bytes().startswith(b"\x89PNG")
    assert_refused(cli("calibrate POLICY arm.csv --out mine"), "already exists")

    tuned = sealegs.train("mine", resume=True, steps=1, quiet=True)
    assert tuned.ranges == {name: tuple(ends) for name, ends in result["ranges"].items()}
    # One iteration is the teacher's, so the policy still has the weights that it came with.
    before, after = (Stored.open(run).policy.tensors for run in (POLICY, "mine"))
    assert all(np.array_equal(before[name], after[name]) for name in before)
    sealegs.evaluate("mine", engine="mujoco", trials=1, quiet=True)
    assert "outside what the policy trained on in arm.delay" in sealegs.report("mine").read_text()


def test_a_rough_tables_friction_is_not_bent_to_make_up_for_the_strike(world, rig):
    """MuJoCo's strike is faster than PyBullet's, and a fit to where the puck ends up is a tenth too high."""
    arm = world.space({}).pinned({"object.friction": 0.14}).nominal(1)
    motion = record(world, arm, 0, Stored.open(POLICY).policy.adapter(alone=True), "pybullet")
    found = fit_object(rig, world.space({}), arm, motion, shots(rig, motion)[1:])[1]["object.friction"]
    assert found.value == pytest.approx(0.14, rel=0.04) and found.low < 0.14 < found.high


def test_an_object_fit_that_fails_on_the_held_out_shot_is_not_believed(world, rig, shooting, monkeypatch):
    """As if the fitted shots had been on a rough patch."""
    arm = world.space({}).pinned(TRUTH).nominal(1)
    wrong = world.space({}).pinned(TRUTH | {"object.friction": 0.6}).nominal(1)
    monkeypatch.setattr("sim.calibration.fit.Servos.fit", lambda _: (arm, {}, {}))
    claim = {"object.friction": Estimate(0.6, 0.5, 0.7)}
    monkeypatch.setattr("sim.calibration.fit.fit_object", lambda *_: (wrong, claim))
    found = fit(rig, world.space({}), shooting).parameters["object.friction"]
    assert (found.low, found.high, found.determined) == (0.03, 0.15, False)


def test_a_branch_keeps_the_teacher_and_what_its_inputs_mean(tmp_path):
    old = sealegs.train(
        tmp_path / "a.mcap", task="bandit", algo="guided", curriculum="uniform", steps=60_000, quiet=True
    )
    ranges = {f"payout.{arm}": (0.9, 1.0) if arm == 3 else (0.0, 0.1) for arm in range(5)}
    branch(Stored.open(old.run), RunFolder(tmp_path / "b"), ranges)
    sealegs.train(tmp_path / "b", resume=True, steps=1, quiet=True)
    # Scaled by the new ranges, all five would look alike, and a fifth of the pulls would be of the good one.
    assert json.loads((tmp_path / "b/history.json").read_text())[0]["success/teacher"] > 0.6


def test_only_what_the_tool_set_going_is_a_shot_and_the_last_is_held_out(rig, shooting):
    found = shots(rig, shooting)
    assert len(found) == 3 and held_out(found) == (found[:2], found[2:])
    by_hand = shooting.poses.values + np.array([0.3, 0, 0, 0, 0, 0, 0])
    assert not shots(rig, Motion(shooting.states, shooting.commands, NOTHING, Series(shooting.poses.times, by_hand)))


@given(st.integers(2, 16))
def test_no_clip_is_both_fitted_and_held_out(count):
    fitted, kept = held_out(clips := [Clip(start, 1, 1) for start in range(count)])
    assert sorted(fitted + kept, key=lambda clip: clip.start) == clips and len(fitted) >= len(kept) > 0


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")),
        lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
        lambda text: "\ufeffOur arm, time of day 9.30\r\n\r\n" + text.replace("\n", "\r\n,,,\r\n"),
        lambda text: text.upper().replace(",", "\t").replace("TIME", " Time (s) "),
        lambda text: text.replace("\n", ", note\n").replace(",", ", "),
    ],
    ids=["semicolons", "quoted commas", "title and empty rows", "case and tabs", "spaces and a note"],
)
def test_a_csv_as_people_save_it_reads_like_a_clean_one(rig, wiring, tmp_path, saved):
    (tmp_path / "a.csv").write_bytes(saved(table(rig)).encode())
    motion, times = read_motion(tmp_path / "a.csv", wiring), np.arange(0, 4, 0.05)
    assert motion.states.times == pytest.approx(times) and motion.commands.times == pytest.approx(times)
    assert motion.states.values == pytest.approx(waves(rig, times), abs=1e-5)
    assert motion.commands.values == pytest.approx(waves(rig, times) + 0.01, abs=1e-5)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda rig: table(rig, still=True), ["stands still", "sealegs excite"]),
        (lambda rig: table(rig, 2), ["under 3 s"]),
        (lambda rig: table(rig).replace("panda_joint4.position", "elbow"), ["no column panda_joint4.position"]),
        (lambda rig: table(rig).replace("panda_joint4.position", "Time"), ["2 columns time"]),
        (lambda rig: re.sub(r"(\d)\.(\d)", r"\1,\2", table(rig)), ["line 2", "more cells", "semicolons"]),
        (lambda rig: table(rig).replace(",", ";").replace("\n1.00000", "\n1,000"), ["line 22", "points and commas"]),
        (lambda rig: table(rig).replace("\n1.00000", "\n0.1"), ["line 22", "Sort"]),
        (lambda rig: table(rig).replace("\n1.00000", "\nnoon"), ["line 22", "time is 'noon'"]),
        (lambda rig: re.sub(r"\n(\d)\.(\d\d\d)", r"\n\1\2.", table(rig)), ["50 s apart", "seconds"]),
        (lambda rig: re.sub(r"(,-?\d)\.(\d\d)", r"\1\2.", table(rig)), ["outside its limits", "radians"]),
        (lambda rig: "\0\x89PNG" * 50_000, ["not a ROS 2 bag, nor a CSV"]),
        (lambda rig: "\x89MCAP0\r\nbroken", ["not a ROS 2 bag"]),
    ],
)
def test_a_recording_that_cannot_serve_is_refused_with_its_cause(cli, rig, make, words):
    text = make(rig)
    Path(name := "a.mcap" if "MCAP" in text else "a.csv").write_bytes(text.encode("latin-1"))
    assert_refused(cli(f"calibrate POLICY {name} --out run"), *words)


def test_an_arm_that_does_not_follow_its_commands_is_refused(world, rig):
    times = np.arange(0, 3.5, 0.02)
    series = Series(times, 2 * rig.home - waves(rig, times)), Series(times, waves(rig, times))
    with pytest.raises(sealegs.InputError, match=r"does not follow.*signs"):
        fit(rig, world.space({}), Motion(*series, NOTHING, NOTHING))


def test_a_long_recording_keeps_its_liveliest_part_in_bounded_memory(rig, wiring, tmp_path, monkeypatch):
    monkeypatch.setattr(motions, "PAGE_SECONDS", 1.0)
    heading, *rows = table(rig, 200, still=True).splitlines()
    rows[200:260] = table(rig, 13).splitlines()[201:]
    (tmp_path / "a.csv").write_text("\n".join([heading, *rows]))
    tracemalloc.start()
    times, peak = read_motion(tmp_path / "a.csv", wiring).states.times, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # All of its 8,000 samples would take over 2 MB.
    assert ((times > 9.99) & (times < 13)).sum() >= 55 and peak < 700_000


class BagWriter:
    def __init__(self, path, plugin):
        self.store, self._topics, self._rows = get_typestore(Stores.ROS2_HUMBLE), {}, []
        point = "trajectory_msgs/JointTrajectoryPoint"
        fields = f"string[] joint_names\n{point} reference\n{point} feedback"
        self.store.register(get_types_from_msg(fields, "control_msgs/msg/JointTrajectoryControllerState"))
        self._writer = Writer(path, version=8, storage_plugin=plugin)

    def make(self, kind, *fields):
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def header(self, frame=""):
        return self.make("std_msgs/Header", self.make("builtin_interfaces/Time", 0, 0), frame)

    def point(self, positions, seconds=0.0, velocities=()):
        time = self.make("builtin_interfaces/Duration", *divmod(round(seconds * 1e9), 10**9))
        arrays = (np.array(each, float) for each in (positions, velocities, (), ()))
        return self.make("trajectory_msgs/JointTrajectoryPoint", *arrays, time)

    def joints(self, topic, time, names, positions):
        arrays = (np.array(each, float) for each in (positions, (), ()))
        self.add(topic, time, "sensor_msgs/JointState", self.header(), list(names), *arrays)

    def add(self, topic, time, kind, *fields):
        self._rows.append((round((1000 + time) * 1e9), topic, self.make(kind, *fields)))

    def close(self):
        with self._writer as writer:
            for time, topic, message in sorted(self._rows, key=lambda row: row[0]):
                if topic not in self._topics:
                    self._topics[topic] = writer.add_connection(topic, message.__msgtype__, typestore=self.store)
                writer.write(self._topics[topic], time, self.store.serialize_cdr(message, message.__msgtype__))


@pytest.mark.parametrize("commands", ["array", "joints", "stream", "plan", "reference"])
def test_anyones_bag_gives_the_commands_and_states_by_name(rig, tmp_path, commands):
    """The driver has a prefix, a flipped joint and an order of its own, and sends its joints in three parts."""
    names, times = [f"left_{name}" for name in rig.arm.joint_names][::-1], np.arange(0, 2, 0.01)
    sign, plugin = (
        np.array([-1, 1, 1, 1, 1, 1, 1]),
        StoragePlugin.SQLITE3 if commands == "array" else StoragePlugin.MCAP,
    )

    def driver(time):
        return (sign * waves(rig, np.array([time]))[0])[::-1].copy()

    with closing(bag := BagWriter(tmp_path / "bag", plugin)):
        for time in times:
            bag.joints("/joint_states", time + 0.001, names[:3], driver(time - 0.02)[:3])
            bag.joints("/joint_states", time + 0.00101, names[3:], driver(time - 0.02)[3:])
            bag.joints("/joint_states", time + 0.009, ["left_finger"], [0.01])
            bag.joints("/right/joint_states", time, ["right_elbow"], [1])
            if commands == "array":
                layout = bag.make("std_msgs/MultiArrayLayout", [], 0)
                bag.add("/arm/commands", time, "std_msgs/Float64MultiArray", layout, driver(time))
            elif commands == "joints":
                bag.joints("/joint_commands", time, names, driver(time))
            elif commands == "stream":
                point = bag.point(driver(time + 0.01), 0.01)
                bag.add("/arm/joint_trajectory", time, "trajectory_msgs/JointTrajectory", bag.header(), names, [point])
            elif commands == "reference":
                points = bag.point(driver(time)), bag.point(driver(0))
                bag.add("/arm/controller_state", time, "control_msgs/JointTrajectoryControllerState", names, *points)
        if commands == "plan":
            points = [bag.point(driver(t), t, (driver(t + 1e-6) - driver(t)) / 1e-6) for t in np.arange(0.2, 2.1, 0.2)]
            bag.add("/arm/joint_trajectory", 0, "trajectory_msgs/JointTrajectory", bag.header(), names, points)
    profile = load_profile("sim").model_dump() | {"joint_prefix": "left_", "sign": {"panda_joint1": -1}, "joints": None}
    motion, at = read_motion(tmp_path / "bag", Wiring(parse(Profile, profile, ""), rig, "")), times[25:-5]
    assert motion.commands.at(1000 + at) == pytest.approx(waves(rig, at), abs=1e-3)
    assert motion.states.at(1000 + at) == pytest.approx(waves(rig, at - 0.021), abs=1e-4)


def test_a_lone_command_is_held_and_two_arms_need_a_choice(rig, wiring, tmp_path):
    with closing(bag := BagWriter(tmp_path / "bag", StoragePlugin.MCAP)):
        for time in np.arange(0, 2, 0.02):
            for side, shift in (("a", 0), ("b", 0.1)):
                bag.joints(f"/{side}/joint_states", time, rig.arm.joint_names, rig.home + shift)
        for time in (0, 1):
            bag.joints("/targets", time, rig.arm.joint_names, rig.home + time)
    with pytest.raises(sealegs.InputError, match=r"2 topics .*--states.* /a/joint_states, /b/joint_states"):
        read_motion(tmp_path / "bag", wiring)
    motion = read_motion(next((tmp_path / "bag").glob("*.mcap")), wiring, states="b/joint_states")
    assert motion.states.values[0] == pytest.approx(rig.home + 0.1)
    assert motion.commands.at(np.array([1000.9, 1001.1]))[:, 0] == pytest.approx(rig.home[0] + np.array([0, 1]))


def test_our_recording_reads_after_a_kill_with_its_own_gripper_and_a_damaged_one_is_refused(tmp_path):
    rig = make_world("pick").set_up()[1]
    profile = load_profile("sim").model_dump() | {"sign": {"panda_joint1": -1}, "gripper": {"joints": {"jaw": (1, 0)}}}
    recorder = Recorder(
        tmp_path / "a.mcap", rig.arm.joint_names, ["jaw"], rig.arm.root, {"profile": json.dumps(profile)}, 0
    )
    for time, q in zip(times := np.arange(0, 3, 0.01), waves(rig, times), strict=True):
        recorder.command(time + 0.005, q, {"jaw": 1})
        recorder.state(time, q, {})
    while not recorder.flush(0, at_once=not recorder._writes):
        pass
    killed, wiring = (tmp_path / "a.mcap").read_bytes(), Wiring(load_profile("sim"), rig, "")
    recorder.close()
    (path := tmp_path / "b.mcap").write_bytes(killed)
    motion = read_motion(path, wiring)
    assert motion.states.values == pytest.approx(waves(rig, times)) and (motion.grips.values == 1).all()
    assert motion.states.times - recorder.epoch == pytest.approx(times, abs=1e-5)
    for whole in (killed, (tmp_path / "a.mcap").read_bytes()):
        for damaged in (whole[:-3000], whole[:3000] + bytes(3000) + whole[6000:]):
            path.write_bytes(damaged)
            with pytest.raises(sealegs.InputError, match="damaged"):
                read_motion(path, wiring)
