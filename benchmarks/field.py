"""The figures of the learners that replay, plan, evolve a loss or make their own rewards. Runs that exist are reused.

python -m benchmarks.field [--out runs/field] [train] [scores] [navigation] [planner] [ros]
"""

import json
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

import sealegs
from benchmarks import gradient_proofs
from benchmarks.common import confine, run_parts, train_one
from benchmarks.trials import returns, trained
from policies.trial import run_episode
from sealegs.run_folder import Stored

ALGOS = "pearl", "mql", "cadm", "lstm-a2c", "nec", "epg", "pemirl", "carml"
MINUTES = {f"{algo}-5": (algo, 5) for algo in ALGOS} | {f"{algo}-20": (algo, 20) for algo in ("pearl", "cadm")}
SMOOTHING = 10
"""Iterations over which MAML's training returns are averaged: 200 goals."""


def train(out: Path) -> None:
    for name, (algo, minutes) in MINUTES.items():
        train_one(out / name, "--algo", algo, "--minutes", minutes)


def scores(out: Path, names: Sequence[str] = tuple(MINUTES)) -> None:
    for name in names:
        episodes = {"nec": 11, "epg": 11, "mql": 11, "pemirl": 1}.get(MINUTES[name][0], 3)
        print(name, sealegs.evaluate(out / name, episodes=episodes, quiet=True).table(), sep="\n", flush=True)


def maml_on_navigation(out: Path, seed: int) -> tuple[float, int]:
    """Its final return after three steps, and the steps at which training's first reached that; or else all of them."""
    train_one(run := out / f"navigation-{seed}", "--task", "navigation", "--curriculum", "uniform", "--seed", seed)
    final, history = (
        gradient_proofs.adapting(Stored.open(run), seed)[-1],
        json.loads((run / "history.json").read_text()),
    )
    curve = np.convolve([row["return/4"] for row in history], np.ones(SMOOTHING) / SMOOTHING, "valid")
    return final, history[np.argmax(curve >= final) + SMOOTHING - 1 if curve.max() >= final else -1]["steps"]


def navigation(out: Path, seeds: Sequence[int] = (0, 1, 2)) -> None:
    """MQL and PEARL get their default budgets, and are scored on each of four episodes. MAML explores for sixty."""
    for seed in seeds:
        final, steps = maml_on_navigation(out, seed)
        print(f"seed {seed}: maml ends at {final:.2f}, which it first reached after {steps:,} steps", flush=True)
        for algo in ("mql", "pearl"):
            stored = trained("navigation", algo, seed)
            print(
                f"  {algo}, {stored.policy.header.steps:,} steps:", returns(stored, 500, 4, seed).round(2), flush=True
            )


def planner(out: Path) -> None:
    """Milliseconds for one decision of one trial. A control period is 40."""
    for task in ("slide", "track", "push", "pick"):
        stored, times = trained(task, "cadm", 0, 1, slots=2, learner={"updates": 1}), []
        (adapter := stored.adapter(alone=True)).reset(1)

        class Timed:
            def act(self, *heard: np.ndarray) -> np.ndarray:
                began, action = time.perf_counter(), adapter.act(*heard)
                times.extend([time.perf_counter() - began] * int(heard[-1][0]))  # noqa: B023
                return action

        with closing(stored.world.make_env(stored.world.space({}), 1)) as env:
            while len(times) < 300:
                adapter.update([run_episode(env, Timed(), len(times))])
        print(f"{task}: median, p99 and worst {(1000 * np.quantile(times, (0.5, 0.99, 1))).round(1)} ms", flush=True)


def ros(out: Path) -> None:
    """Each policy on one simulated arm behind ROS 2. `pemirl` is shown the recording of `pearl`."""
    demo = None
    with sealegs.simulate(out / "pearl-5", seed=1):
        for algo in ALGOS:
            shown = demo if algo == "pemirl" else None
            result = sealegs.deploy(out / f"{algo}-5", profile="sim", episodes=3, demo=shown, yes=True, quiet=True)
            demo = demo or result.recording
            print(algo, "cm:", [round(100 * (error or 0), 1) for error in result.error], flush=True)


if __name__ == "__main__":
    confine()
    run_parts([train, scores, navigation, planner, ros], "runs/field")
