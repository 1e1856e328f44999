"""`sealegs eval`."""

import math
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from curriculum.errors import InputError, choose
from policies.trial import Episode
from sealegs.console import progress
from sealegs.run_folder import Stored
from sealegs.scores import RECORDED_TRIALS, Measurement, Scores, measure, trial_length
from sim.engines import ENGINES
from sim.world import entry

SLOTS = {"mujoco": 500, "pybullet": 25}
"""Trials at once. Each PyBullet slot is a physics client of its own, and costs memory."""


def evaluate(
    run: str | Path,
    *,
    engine: str = "pybullet",
    trials: int = 200,
    episodes: int | None = None,
    seed: int = 0,
    set: Mapping[str, float] | None = None,
    task: str | None = None,
    quiet: bool = False,
) -> Scores:
    """Score a policy on draws from its task's full ranges, with the parameters in `set` pinned.

    A trial is `episodes` episodes on one draw. A run folder keeps the result for its report.
    """
    stored = Stored.open(run, task)
    if task is None and stored.world.imports_module:
        raise InputError(
            f"This policy's task imports a module. If you trust it, name it again: --task {stored.world.task}"
        )
    measurement = measure_in_simulation(stored, engine, trials, episodes, seed, set or {}, quiet)
    measurement.keep(stored)
    return measurement.scores


def measure_in_simulation(
    stored: Stored,
    engine: str,
    trials: int,
    episodes: int | None,
    seed: int,
    pins: Mapping[str, float],
    quiet: bool,
    slots: int | None = None,
    record: int = RECORDED_TRIALS,
) -> Measurement:
    choose("engine", engine, ENGINES)
    length, world = trial_length(stored, trials, episodes, seed), stored.world
    space = world.evaluation_space(stored.policy.header.configured_ranges, pins)
    most = slots or (SLOTS[engine] if world.arm else entry(world.task).slots)
    count = math.ceil(trials / math.ceil(trials / most))
    where = f"{engine}, in process" if world.arm else world.task
    with closing(world.make_env(space, count, engine)) as env, progress("Evaluating", quiet) as show:

        def on_episode(done: int, index: int, episode: Episode) -> None:
            show((done + min(count, trials - done) * (index + 1) / length) / trials, where)

        stored.policy.check_fit(env)
        return measure(env, stored.policy.adapter(), where, trials, length, seed, on_episode, record=record)
