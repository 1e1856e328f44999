"""`sealegs demo`: train, evaluate, deploy and report in one go."""

import os
from itertools import count
from pathlib import Path

import numpy as np

from curriculum.errors import at_least
from curriculum.seeds import Stream, derive
from robot_bridge.processes import confined_environment, ros_problem
from robot_bridge.sim_arm.settings import SimArmSettings
from sealegs.aiming import Consent, aim
from sealegs.console import say
from sealegs.evaluation import measure_in_simulation
from sealegs.reporting import report
from sealegs.run_folder import Stored
from sealegs.scores import RECORDED_TRIALS, Measurement, Scores
from sealegs.session import open_session
from sealegs.simulation import simulated_arm
from sealegs.training import train

EVALUATION_TRIALS_EACH = 20
"""Trials in process for each one deployed. They are faster than real time, and narrow the intervals."""


def demo(
    out: str | Path | None = None,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    trials: int = 10,
    seed: int = 0,
    quiet: bool = False,
) -> Scores:
    """Train on `slide`, deploy to a PyBullet arm for `trials` trials, and write the report.

    Returns the deployment's scores. `out` defaults to the first of runs/demo, runs/demo-2, ... that is free.
    """
    at_least("trials", trials, 1)
    if out is None:
        names = (Path("runs", "demo" if number == 1 else f"demo-{number}") for number in count(1))
        out = next(name for name in names if not name.exists())
    say(f"1/4  Meta-training a Panda to slide a puck, in MuJoCo, into {out}", quiet)
    train(out, steps=steps, minutes=minutes, seed=seed, quiet=quiet)
    stored = Stored.open(out)

    say("2/4  Scoring it in PyBullet, which it has never met", quiet)
    evaluation = measure_in_simulation(stored, "pybullet", trials * EVALUATION_TRIALS_EACH, None, seed, {}, quiet)
    evaluation.keep(stored)
    say(evaluation.scores.table(), quiet)

    try:
        if problem := ros_problem():
            say(f"3/4  ROS 2 is not available ({problem}), so the PyBullet arm runs in process")
            deployment = measure_in_simulation(stored, "pybullet", trials, None, seed + 1, {}, quiet)
        else:
            say("3/4  Deploying through ROS 2 to a PyBullet arm in another process, in real time", quiet)
            deployment = rehearse(stored, trials, seed + 1, quiet)
        deployment.keep(stored)
    finally:
        # A deployment that is stopped still leaves the training to look at.
        say(f"4/4  The report is {report(out, quiet=quiet)}", quiet)
    return deployment.scores


def rehearse(stored: Stored, trials: int, seed: int, quiet: bool, record: int = RECORDED_TRIALS) -> Measurement:
    """Deploy to a simulated arm of our own, which no network and no real controller can meet."""
    target = aim(stored, "sim", f"/sealegs_demo_{os.getpid()}", role="drive")
    world, environment, stream = stored.world, confined_environment(), target.settings
    space = world.evaluation_space({}, {})
    settings = SimArmSettings(world, stream.profile, stream.sim_namespace, "pybullet", space, seed)
    with simulated_arm(settings, environment), open_session(target, Consent(yes=True), quiet, environment) as session:
        measurement = session.measure(trials, stored.policy.header.episodes, seed, record)
    # For the report's captions only: the arm drew these from the seed, and the policy never heard them.
    draws = space.sample(np.random.default_rng(derive(Stream.EVALUATION_DRAWS, seed)), trials)
    for index, trial in enumerate(measurement.recorded):
        trial["hidden"] = draws.row(index)
    return measurement
