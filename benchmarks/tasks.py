"""The figures for `track`, `push` and `pick` on three arms, scored in PyBullet. Runs that exist are reused.

python -m benchmarks.tasks --ur5e .../ur_description/urdf/ur.urdf.xacro --so101 .../so101_new_calib.urdf [TASK ...]
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import cells, outcomes, pool, train_one
from curriculum.space import Array
from policies.trial import Episode
from sealegs.run_folder import Stored
from sim.tasks.track import NOMINAL, SPAN

TRIALS = 200


class Constant:
    """An adapter that always takes one action."""

    def __init__(self, action: Array) -> None:
        self._action = action

    def reset(self, count: int, demos: Sequence[Episode] = ()) -> None: ...

    def act(self, observation: Array, reward: Array, live: Array, deciding: Array) -> Array:
        return np.tile(self._action, (len(observation), 1))

    def update(self, episodes: Sequence[Episode]) -> None: ...

    def state(self) -> dict[str, Array]:
        return {}

    def load_state(self, state: dict[str, Array]) -> None: ...


def look_ahead(seconds: float) -> Array:
    """The action of `track` that streams the path's own points, so far ahead, and does nothing else."""
    return (np.array([seconds, 0, 0, 0]) - NOMINAL) / SPAN


def score(run: Path, action: Array | None, engine: str = "pybullet") -> Array:
    stored = Stored.open(run)
    adapter = stored.policy.adapter() if action is None else Constant(action)
    return outcomes(stored.world, adapter, TRIALS, {}, engine=engine)


def rivals(run: Path) -> dict[str, Array | None]:
    stored = Stored.open(run)
    actions = {"policy": None, "nominal controller": np.zeros(stored.policy.header.signature[1])}
    if stored.world.task != "track":
        return actions
    # Found roughly in MuJoCo. Its neighbours are then scored too, so that the best is chosen on the very trials.
    best = min(np.arange(0.1, 0.145, 0.01), key=lambda ahead: score(run, look_ahead(ahead), "mujoco")[1].mean())
    tried = {f"look-ahead {ahead * 1000:.0f} ms": look_ahead(ahead) for ahead in best + np.array([-0.005, 0, 0.005])}
    return actions | {"plain IK": look_ahead(0)} | tried


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("tasks", nargs="*", default=["track", "push", "pick"])
    parser.add_argument("--ur5e", help="Universal Robots' ur.urdf.xacro")
    parser.add_argument("--so101", help="The Robot Studio's so101_new_calib.urdf")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark-tasks"))
    arguments = parser.parse_args()
    arms = {
        "panda": ["panda"],
        "ur5e": [arguments.ur5e, "--xacro-arg", "ur_type=ur5e", "name=ur"],
        "so101": [arguments.so101],
    }
    for task in arguments.tasks:
        runs = {arguments.out / f"{task}-{name}": flags for name, flags in arms.items() if flags[0]}
        runs = dict(list(runs.items())[: 1 if task == "pick" else None])
        for run, flags in runs.items():
            train_one(run, "--task", task, "--robot", *flags)
        jobs = [(run, name, action) for run in runs for name, action in rivals(run).items()]
        with pool() as workers:
            futures = [workers.submit(score, run, action) for run, _, action in jobs]
        for (run, name, _), future in zip(jobs, futures, strict=True):
            success, error = future.result()
            pooled = 1000 * np.sqrt(np.mean(error[-1] ** 2))
            print(f"{run.name:12} {name:19} {cells(success, error)}; pooled RMS {pooled:.2f} mm", flush=True)


if __name__ == "__main__":
    main()
