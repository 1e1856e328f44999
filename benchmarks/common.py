"""What the benchmarks that train share."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from curriculum.space import Array
from policies.threads import one_torch_thread
from policies.trial import Adapter
from robot_bridge.processes import confined_environment
from sealegs.evaluation import SLOTS
from sealegs.scores import evaluation_trials, wilson
from sim.engines.mujoco_batch import usable_cores
from sim.world import World

DEFAULT_SLIDE = Path(__file__).parents[1] / "tests/data/slide-v1.safetensors"
"""A policy of the default learner."""
Result = tuple[str, bool]
"""A proof's figure, and whether it meets the mark."""


class Contest(NamedTuple):
    """A proof with no published mark."""

    scores: Callable[[int], Sequence[float]]
    """For a seed: the method's, its ablations', and then any rivals'."""
    gap: float
    """Between a random policy and an oracle."""
    ablations: int = 1


def train_one(run: Path, *flags: object) -> None:
    """Through the command line, as a user would. A run that exists is kept."""
    if run.exists():
        return
    command = [sys.executable, "-m", "sealegs", "train", "--json", "--out", run, *flags]
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    usage = os.wait4(process.pid, 0)[2]
    done = json.loads(process.communicate()[0])
    print(f"{run.name}: {done['steps']:,} steps, {done['seconds']:.0f} s, {usage.ru_maxrss / 1024:.0f} MB", flush=True)


def outcomes(
    world: World, adapter: Adapter, trials: int, pins: dict[str, float], seed: int = 0, engine: str = "pybullet"
) -> Array:
    """(2, 3, trials): the success and error of each episode, on the trials of `sealegs eval`."""
    batches, slots = [], min(SLOTS[engine], trials)
    with one_torch_thread(), closing(world.make_env(world.space({}).pinned(pins), slots, engine)) as env:
        for _, trial in evaluation_trials(env, adapter, trials, 3, seed):
            batches.append([[episode.success for episode in trial], [episode.error for episode in trial]])
    return np.concatenate(batches, -1)


def cells(success: Array, error: Array) -> str:
    """For each episode: the success rate, its 95% interval and the mean error."""
    return " | ".join(
        "{:.1%} ({:.1%} to {:.1%}), {:.1f} mm".format(share, *wilson(share, success.shape[1]), miss * 1000)
        for share, miss in zip(success.mean(1), error.mean(1), strict=True)
    )


def pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(usable_cores(), get_context("spawn"))


def run_parts(parts: list[Callable[[Path], None]], out: str) -> None:
    """Those that the command line names, or all."""
    by_name, parser = {part.__name__: part for part in parts}, argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(by_name))
    parser.add_argument("--out", type=Path, default=Path(out))
    arguments = parser.parse_args()
    for name in arguments.parts:
        by_name[name](arguments.out)


def confine() -> None:
    """Keep the ROS nodes that this process starts off the network."""
    confined = confined_environment()
    os.environ.clear()
    os.environ.update(confined)
