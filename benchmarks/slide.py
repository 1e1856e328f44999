"""The figures for `slide`, scored in PyBullet. Runs that exist are reused, so parts can be run alone.

python -m benchmarks.slide [--out runs/benchmark] [train] [scores] [corners] [ros]
"""

import json
import shutil
import statistics
import tempfile
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.common import DEFAULT_SLIDE, cells, outcomes, pool, run_parts, train_one
from benchmarks.scripted_rule import ScriptedRule
from curriculum.space import Array
from sealegs.evaluation import measure_in_simulation
from sealegs.run_folder import Stored
from sealegs.walkthrough import rehearse
from sim.world import World, WorldSettings

SEEDS = (0, 1, 2)
TRIALS, CORNER_TRIALS, ROS_TRIALS = 500, 25, 20


def train(out: Path) -> None:
    for seed in SEEDS:
        train_one(out / f"guided-{seed}", "--seed", seed)
    seconds = max(json.loads((out / f"guided-{seed}/history.json").read_text())[-1]["seconds"] for seed in SEEDS)
    for algo, curriculum in (("rl2", "adr"), ("dr", "adr"), ("dr", "uniform")):
        train_one(out / f"{algo}-{curriculum}", "--algo", algo, "--curriculum", curriculum, "--minutes", seconds / 60)


def shots(run: Path | None, trials: int, pins: dict[str, float], seed: int = 0) -> Array:
    """No run means the rule."""
    adapter = Stored.open(run).policy.adapter() if run else ScriptedRule()
    return outcomes(World.create(WorldSettings()), adapter, trials, pins, seed)


def scores(out: Path) -> None:
    runs = {run.name: run for run in sorted(out.iterdir())} | {"rule": None}
    with pool() as workers:
        futures = {name: workers.submit(shots, run, TRIALS, {}) for name, run in runs.items()}
    results = {name: future.result() for name, future in futures.items()}
    for name, (success, error) in results.items():
        print(f"{name:11}", cells(success, error))
    for seed in SEEDS:
        gaps = 1000 * (results[f"guided-{seed}"][1] - results["rule"][1])
        closer = [f"{gap.mean():+.1f} +- {1.96 * gap.std(ddof=1) / TRIALS**0.5:.1f}" for gap in gaps]
        print(f"guided-{seed} less the rule, mm of error on the same trials:", " | ".join(closer))


def corners(out: Path) -> None:
    ranges = World.create(WorldSettings()).space({}).ranges()
    pins = [dict(zip(ranges, ends, strict=True)) for ends in product(*ranges.values())]
    for name, run in (("guided-0", out / "guided-0"), ("rule", None)):
        with pool() as workers:
            futures = [workers.submit(shots, run, CORNER_TRIALS, corner, seed) for seed, corner in enumerate(pins)]
        success = np.array([future.result()[0].mean(1) for future in futures])
        print(f"{name}, {len(pins)} corners: mean {success.mean(0).round(3)}, worst {success.min(0)} by shot")
        print("  the worst at shot 3:", pins[success[:, 2].argmin()], flush=True)


def ros(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as folder:
        stored = Stored.open(shutil.copy(DEFAULT_SLIDE, folder))
        over_ros = rehearse(stored, ROS_TRIALS, 0, quiet=True, record=ROS_TRIALS)
    in_process = measure_in_simulation(stored, "pybullet", ROS_TRIALS, None, 0, {}, True, slots=1, record=ROS_TRIALS)
    ends = [
        np.array([[shot["object"][-1][:2] for shot in trial["episodes"]] for trial in result.recorded])
        for result in (over_ros, in_process)
    ]
    gaps = np.linalg.norm(ends[0] - ends[1], axis=-1).ravel() * 100
    print(over_ros.scores.table(), in_process.scores.table(), sep="\n")
    print(f"Gap in the puck's final position: median {statistics.median(gaps):.2f} cm, largest {gaps.max():.2f} cm")


if __name__ == "__main__":
    run_parts([train, scores, corners, ros], "runs/benchmark")
