"""The figures of `sealegs calibrate`. Run it on an idle machine.

python -m benchmarks.calibration [--out runs/calibration] [ros] [coverage] [outside] [long]
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import sealegs
from benchmarks.common import DEFAULT_SLIDE, pool, run_parts
from benchmarks.recorded_arm import record
from curriculum.seeds import Stream, derive
from robot_bridge.processes import confined_environment
from robot_bridge.recording import Recorder
from sealegs.run_folder import Stored
from sim.calibration.fit import fit

DRAWS, ROS_SEEDS = 20, (1, 2, 3)


def _calibrate(run: Path, recording: Path, out: Path) -> dict[str, Any]:
    """Through the command line, so that its start is timed too."""
    command = [sys.executable, "-m", "sealegs", "calibrate", "--json", run, recording, "--out", out]
    began, process = time.monotonic(), subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE)
    assert process.stdout
    result, usage = json.load(process.stdout), os.wait4(process.pid, 0)[2]
    errors = [f"{k} {e['fitted'] * 1000:.2f} of {e['nominal'] * 1000:.2f} mm" for k, e in result["held_out"].items()]
    print(f"{recording.name}: {time.monotonic() - began:.0f} s, {usage.ru_maxrss / 1024:.0f} MB;", *errors, flush=True)
    return result


def _policy(out: Path) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    os.environ.update(confined_environment())
    return Path(shutil.copy(DEFAULT_SLIDE, out))


def ros(out: Path) -> None:
    """A PyBullet arm behind ROS 2: from `excite` alone, and from three shots alone."""
    policy = _policy(out)
    for seed in ROS_SEEDS:
        wave, shots = out / f"wave-{seed}.mcap", out / f"shots-{seed}.mcap"
        with sealegs.simulate(policy, seed=seed):
            sealegs.excite(policy, profile="sim", out=wave, yes=True, quiet=True)
            sealegs.deploy(policy, profile="sim", record=shots, yes=True, quiet=True)
        truth = (
            Stored.open(policy).world.space({}).sample(np.random.default_rng(derive(Stream.EVALUATION_DRAWS, seed)), 1)
        )
        for recording in (wave, shots):
            for name, found in _calibrate(policy, recording, recording.with_suffix(""))["parameters"].items():
                print(
                    "  {:16} {:.4f}: {value:.4f} ({low:.4f} to {high:.4f}) {determined}".format(
                        name, truth[name][0], **found
                    )
                )


def _covered(seed: int) -> dict[str, tuple[bool, bool]]:
    """For each parameter: whether its interval holds the truth, and whether it is called determined."""
    stored = Stored.open(DEFAULT_SLIDE)
    draw = (space := stored.world.space({})).sample(np.random.default_rng(seed), 1)
    motion = record(stored.world, draw, 30, stored.policy.adapter(alone=True), seed=seed)
    found = fit(stored.world.set_up()[1], space, motion).parameters
    return {name: (each.low <= draw[name][0] <= each.high, each.determined) for name, each in found.items()}


def coverage(out: Path) -> None:
    with pool() as workers:
        results = list(workers.map(_covered, range(DRAWS)))
    for name in results[0]:
        covered, determined = np.sum([result[name] for result in results], 0)
        print(f"{name:16} covered in {covered} and determined in {determined} of {DRAWS}")


def outside(out: Path) -> None:
    """Three shots at a friction that training never had, then a calibration and three minutes of training."""
    policy, pins, tuned = _policy(out), {"object.friction": 0.02}, out / "tuned"
    with sealegs.simulate(policy, set=pins):
        sealegs.deploy(policy, profile="sim", record=out / "slick.mcap", yes=True, quiet=True)
    print(_calibrate(policy, out / "slick.mcap", tuned)["parameters"]["object.friction"])
    sealegs.train(tuned, resume=True, minutes=3, quiet=True)
    arm = Stored.open(policy).world.space({}).sample(np.random.default_rng(derive(Stream.EVALUATION_DRAWS, 0)), 1)
    for run, held in ((policy, pins), (tuned, pins), (tuned, arm.row(0) | pins)):
        print(run.name, sealegs.evaluate(run, set=held, episodes=1, quiet=True).table(), flush=True)


def long(out: Path) -> None:
    """A minute and an hour of states and commands at 500 Hz."""
    policy = _policy(out)
    world = Stored.open(policy).world
    motion, rig = record(world, world.space({}).sample(np.random.default_rng(0), 1), 56), world.set_up()[1]
    times = np.arange(0, 60, 0.002)
    rows = list(zip(times, motion.states.at(times), motion.commands.at(times), strict=True))
    for minutes in (1, 60):
        recorder = Recorder(path := out / f"{minutes}-min.mcap", rig.arm.joint_names, [], rig.arm.root, {}, 0)
        for start in range(0, 61 * minutes, 61):
            for moment, state, command in rows:
                recorder.state(start + moment, state, {})
                recorder.command(start + moment, command, {})
                recorder.flush(start + moment)
        recorder.close()
        _calibrate(policy, path, path.with_suffix(""))


if __name__ == "__main__":
    run_parts([ros, coverage, outside, long], "runs/calibration")
