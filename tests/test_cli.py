import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import yaml
from conftest import POLICY, ROOT, assert_refused
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from robot_bridge.profile import load_profile

PROFILE = "state_topic: /joint_states\ncontroller: c\ninterface: forward\nrate_hz: 100\ntable_height: 0.0\n"


def rewrite(change):
    with safe_open(POLICY, "numpy") as file:
        header = json.loads(file.metadata()["sealegs"])
    change(header)
    save_file(load_file(POLICY), "policy", {"sealegs": json.dumps(header)})


def test_json_output_has_the_documented_keys(cli):
    names = json.loads(cli("list --json")[1])
    assert {"dr", "rl2"} <= set(names["algos"]) and "slide" in names["tasks"]
    assert {"none", "uniform", "adr"} <= set(names["curricula"]) and "sim" in names["profiles"]
    trained = json.loads(cli("train --out run --steps 0 --curriculum uniform --json")[1])
    assert (trained["steps"], trained["seconds"], trained["ranges"]["object.mass"]) == (0, 0, [0.07, 0.6])
    scores = json.loads(
        cli("--json eval run --trials 2 --episodes 1 --set arm.gain=2 arm.delay=0.2 --set object.mass=1")[1]
    )
    assert (len(scores["success"]), len(scores["error"]), scores["trials"]) == (1, 1, 2)
    assert [scores["ranges"][name] for name in ("arm.delay", "object.mass")] == [[0.2, 0.2], [1, 1]]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", ["COMMAND"]),
        ("trian", ["trian", "train"]),
        ("train", ["--out"]),
        ("train --out run --algo ppo", ["ppo", "rl2"]),
        ("train --out run --task slid", ["slid", "slide", "gym:ID"]),
        ("train --out run --task gym:Nope-v0", ["Nope-v0"]),
        ("train --out run --task gym:", ["Gymnasium"]),
        ("train --out run --task gym:a:b:c", ["a:b:c"]),
        ("train --out run --task gym:CartPole-v1 --algo guided", ["hidden parameters", "rl2"]),
        ("train --out run --curriculum x", ["adr"]),
        ("train --out run --robot x", ["panda"]),
        ("train --out run --steps -1", ["steps"]),
        ("train --out run --steps 1.5", ["--steps"]),
        ("train --out run --minutes nan", ["minutes"]),
        ("train --out run --steps 1 --minutes 1", ["steps", "minutes"]),
        ("train --out run --seed -1", ["seed"]),
        ("train --out run --config missing.yaml", ["missing.yaml"]),
        ("train --out run --resume", ["no run", "--resume"]),
        ("demo --out run --trials 0", ["trials"]),
        ("eval run", ["no policy"]),
        ("eval .", ["no policy"]),
        ("eval POLICY --engine gazebo", ["gazebo", "pybullet"]),
        ("eval POLICY --trials 0", ["trials"]),
        ("eval POLICY --episodes 0", ["episodes"]),
        ("eval POLICY --seed -1", ["seed"]),
        ("eval POLICY --set object.mass=-1", ["object.mass", "-1"]),
        ("eval POLICY --set object.mass=nan", ["object.mass"]),
        ("eval POLICY --set mass=1", ["mass", "object.mass"]),
        ("eval POLICY --set object.mass", ["NAME=NUMBER"]),
        ("eval POLICY --sweep mass", ["mass", "object.mass"]),
        ("eval POLICY --sweep arm.gain arm.delay object.mass", ["one or two"]),
        ("eval POLICY --sweep arm.gain=1", ["LOW:HIGH"]),
        ("eval POLICY --sweep arm.gain --set arm.gain=1", ["arm.gain", "once"]),
        ("eval POLICY --sweep arm.gain --plot a.doc", ["a.doc", ".png"]),
        ("eval POLICY --plot a.png", ["--sweep"]),
        ("eval POLICY --video a.txt", ["a.txt", ".mp4"]),
        ("eval POLICY --video nowhere/a.mp4", ["nowhere", "folder"]),
        ("robot panda --q 0 0", ["--q", "panda_joint7"]),
        ("robot panda --tip hand", ["hand", "panda_hand"]),
        ("robot panda --xacro-arg a", ["NAME=VALUE"]),
        ("robot panda --package a=nowhere", ["nowhere"]),
        ("train --out run --task none.py:Mine", ["none.py"]),
        ("simulate POLICY --set arm.delay=-1", ["arm.delay"]),
        ("deploy POLICY --profile ur", ["ur", "sim"]),
        ("deploy POLICY --profile sim --speed 2", ["speed", "0.05 to 1"]),
        ("deploy POLICY --profile sim --speed nan", ["speed"]),
        ("deploy POLICY --profile sim --serve --trials 2", ["--serve", "--trials"]),
        ("deploy POLICY --profile sim --record a.bag", [".mcap"]),
        ("simulate POLICY --fault dely=1", ["dely", "delay"]),
        ("simulate POLICY --fault drop=2", ["drop"]),
        ("hil POLICY --profile sim --only stpes", ["stpes", "steps"]),
        ("hil POLICY --profile sim --baseline POLICY", ["not a result"]),
        ("train --out run --profile ur", ["ur", "ur5e"]),
        ("report run", ["no policy"]),
    ],
)
def test_bad_arguments_get_one_message(cli, line, words):
    assert_refused(cli(line), *words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("rangez: {}", ["rangez", "ranges"]),
        ("scene: {table: {hieght: 1}}", ["scene.table", "hieght", "height"]),
        ("learner: {lr: 1}", ["lr", "learning_rate"]),
        ("ranges: {object.friction: [0.2, 0.1]}", ["object.friction", "reversed"]),
        ("ranges: {object.mass: [-1, 1]}", ["object.mass", "-1"]),
        ("ranges: {object.colour: [0, 1]}", ["object.colour", "object.mass"]),
        ("ranges: {object.mass: 3}", ["object.mass"]),
        ("ranges: {object.mass: [1]}", ["object.mass"]),
        ("scene: {table: {height: 3}}", ["cannot point down", "scene.table.height"]),
        ("scene: {tool: {size: [0.1, 0.02, 0.2]}}", ["the tool would touch the table"]),
        ("scene: {table: {size: [1, 1]}}", ["centre", "size"]),
        ("scene: {table: {centre: [0.5, 0], size: [0.6, 0.4]}}", ["table's edge", "layout.centre"]),
        ("scene: {keep_out: [{centre: [0.5, 0, 0], size: [0.7, 0.3, 0.3]}]}", ["keep-out box 1", "layout.centre"]),
        (
            "task: pick\nlayout: {centre: [0.5, 0]}\n"
            "scene: {keep_out: [{centre: [0.5, 0, 0], size: [0.01, 0.01, 0.1]}]}",
            ["keep-out"],
        ),
        ("scene: {object: {size: [0.1, 0.1, 0.1]}}", ["needs a puck"]),
        ("scene: {tool: {sise: 1}}", ["scene", "sise", "size"]),
        ("task: track\nscene: {object: {radius: 0.1}}", ["no scene.object"]),
        ("task: pick\narm: {gripper: false}", ["needs a gripper", "push"]),
        ("task: pick\narm: {gripper: {opening: 0.04}}", ["opens 0.04", "object.size"]),
        ("task: push\nlayout: {scale: 4, centre: [0.5, 0]}", ["does not fit", "layout."]),
        ("layout: {scale: 0}", ["layout", "scale"]),
        ("arm: {joints: {all: {acceleration: 2}}}", ["behind its path", "acceleration", "`track`"]),
        ("arm: {joints: {elbow: {velocity: 1}}}", ["elbow", "panda_joint4"]),
        ("arm: {links: {hand: {mass: 1}}}", ["'hand'", "panda_hand"]),
        ("arm: {posture: [0, 0]}", ["posture", "panda_joint7"]),
        ("adr: {widen_above: 0.1}", ["shrink_below"]),
        ("task: gym:CartPole-v1\nranges: {lenght: [1, 2]}", ["lenght", "length"]),
        ("seed: 1\nseed: 2", ["seed", "duplicate"]),
        ("version: 2", ["version", "Upgrade"]),
        ("a: [", ["not valid YAML"]),
        ("- 1", ["key: value"]),
        ("!!python/object/apply:os.getpid []", ["not valid YAML"]),
        pytest.param("#" * 1_000_001, ["1 MB"], id="huge"),
    ],
)
def test_bad_configs_get_one_message(cli, text, words):
    Path("c.yaml").write_text(text)
    assert_refused(cli("train --out run --steps 0 --config c.yaml"), *words)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_reads_as_people_save_it(cli, encoding):
    text = "# réglages\nsteps: 1e3\nscene:\nlearner:\n  learning_rate: 1e-3\nranges:\n  arm.delay: [0, 5e-2]\n"
    Path("c.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert cli("train --out run --minutes 0 --config c.yaml")[0] == 0
    saved = yaml.safe_load(Path("run/config.yaml").read_text())
    assert (saved["learner"]["learning_rate"], saved["ranges"], saved["steps"]) == (
        0.001,
        {"arm.delay": [0, 0.05]},
        None,
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PROFILE.replace("0.0", "0.1"), ["table_height", "0.1"]),
        (PROFILE.replace("forward", "effort"), ["interface", "forward"]),
        (PROFILE.replace("controller: c\n", ""), ["controller", "missing"]),
        (PROFILE.replace(": c", ": my-arm"), ["my-arm", "ROS name"]),
        (PROFILE + "joints: [a, b]", ["panda_joint1"]),
        (PROFILE + "joints: [a, a]", ["twice"]),
        (PROFILE + "sign: {elbow: -1}", ["sign", "elbow", "panda_joint4"]),
        (PROFILE + "sign: {panda_joint1: 2}", ["sign.panda_joint1"]),
        (PROFILE + "joint_names: {panda_joint1: panda_joint2}", ["two joints"]),
        (PROFILE + "limits: {acceleration: 10}", ["acceleration", "panda_joint1", "15", "--profile"]),
        (PROFILE + "limits: {velocity: {panda_joint7: 1}}", ["velocity", "panda_joint7"]),
        (PROFILE + "gripper: {interface: action}", ["gripper", "controller"]),
        (PROFILE + "hil: {dealy: 1}", ["dealy", "delay"]),
        ("extends: ur10", ["ur10", "ur5e"]),
        ("extends: ur5e", ["panda", "joint_prefix"]),
    ],
)
def test_bad_profiles_get_one_message(cli, text, words):
    Path("p.yaml").write_text(text)
    assert_refused(cli("deploy POLICY --profile p.yaml --yes"), *words)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:100], lambda data: data[:-1], lambda data: data[:-9] + b"\1" * 9],
    ids=["empty", "header", "tensors", "overwritten"],
)
def test_a_damaged_policy_is_refused(cli, damage):
    Path("policy").write_bytes(damage(POLICY.read_bytes()))
    assert_refused(cli("eval policy"), "truncated", "Copy it again")


def test_the_examples_are_valid(cli, rig):
    Path("c.yaml").write_bytes((ROOT / "examples/config.yaml").read_bytes())
    trained = json.loads(cli("train --out run --steps 0 --curriculum uniform --config c.yaml --json")[1])
    assert trained["ranges"]["object.friction"] == [0.05, 0.12]
    assert list(load_profile(ROOT / "examples/profile.yaml").joints) == rig.arm.joint_names


def test_foreign_files_are_refused_and_never_run(cli):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("run",)

    Path("pickled").write_bytes(pickle.dumps(Trap()))
    save_file({"weight": np.zeros(3)}, "other")
    for name in ("pickled", "other"):
        assert_refused(cli(f"eval {name}"), "not a sealegs policy")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda header: header.update(format_version=2), ["version 2", "Upgrade"]),
        (lambda header: header["world"].update(revision=9), ["revision 9", "Upgrade"]),
        (lambda header: header["network"].update(width=5), ["do not fit"]),
        (lambda header: header["world"].update(task="bandit", arm=None), ["does not fit"]),
        (lambda header: header["world"]["arm"].update(posture=[0]), ["posture"]),
        (lambda header: header["world"].update(task="gym:this:Env-v0"), ["runs Python code", "--task"]),
    ],
)
def test_a_policy_that_this_release_cannot_honour_is_refused(cli, change, words):
    rewrite(change)
    assert_refused(cli("eval policy --trials 1"), *words)
