"""Environment steps a second on `slide`, beside the engine's limit and a plain vector environment.

python -m benchmarks.speed
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from benchmarks.plain_env import PlainSlide
from curriculum.meta_env import MetaEnv
from sim.defaults import TASKS
from sim.engines.mujoco_batch import usable_cores
from sim.rig import CONTROL_PERIOD
from sim.world import World, WorldSettings

REPEATS = 5
ACTIONS = 0.3
"""Random actions of this size spread the shots as an early policy does."""


def trial(env: MetaEnv) -> int:
    """One training iteration's work: new draws, and three whole episodes. Returns the steps really run."""
    rng, steps = np.random.default_rng(0), 0
    env.set_draws(env.space.sample(rng, env.num_envs))
    for episode in range(3):
        env.reset(seed=episode)
        action = rng.uniform(-ACTIONS, ACTIONS, (env.num_envs, 2))
        while env.live.any():
            steps += int(env.live.sum())
            env.step(action)
    return steps


def sealegs_rate(env: MetaEnv) -> float:
    began = time.perf_counter()
    return trial(env) / (time.perf_counter() - began)


def bare_rate(env: Any) -> Callable[[], float]:
    """Nothing but `mj_step` on the same model, threads, draws, states and commands, in full batches."""
    batch, recorded = env.plant.engine.batch, []
    state, step = batch.bind("state"), batch.step

    def record(active: np.ndarray, nstep: int) -> None:
        recorded.append((state.copy(), active))
        step(active, nstep=nstep)

    batch.step = record
    steps = trial(env)
    batch.step = step
    # Every slot keeps its own parameters, so its states are packed down its own column.
    columns = [[rows[slot] for rows, active in recorded if active[slot]] for slot in range(env.num_envs)]
    packed = []
    for turn in range(max(map(len, columns))):
        active = np.array([turn < len(column) for column in columns])
        packed.append((np.array([column[min(turn, len(column) - 1)] for column in columns]), active))

    def rate() -> float:
        spent = 0.0
        for rows, active in packed:
            state[:] = rows
            began = time.perf_counter()
            step(active, nstep=round(CONTROL_PERIOD / batch.model.opt.timestep))
            spent += time.perf_counter() - began
        return steps / spent

    return rate


def plain_rate(env: Any, steps: int = 8000) -> float:
    rng, rounds = np.random.default_rng(0), steps // env.num_envs
    began = time.perf_counter()
    for _ in range(rounds):
        env.step(rng.uniform(-ACTIONS, ACTIONS, (env.num_envs, 2)))
    return rounds * env.num_envs / (time.perf_counter() - began)


def main() -> None:
    world, cores, slots = World.create(WorldSettings()), usable_cores(), TASKS["slide"].slots
    plain = {f"plain, sync x {n}": SyncVectorEnv([partial(PlainSlide, world)] * n) for n in (8, 64)}
    plain |= {f"plain, async x {n}": AsyncVectorEnv([partial(PlainSlide, world)] * n) for n in (cores, 4 * cores)}
    for vector in plain.values():
        vector.reset(seed=0)
    runs: dict[str, Callable[[], float]] = {name: lambda v=v: plain_rate(v) for name, v in plain.items()}
    envs = {count: world.make_env(world.space({}), count) for count in (16, slots, 2048)}
    runs |= {f"sealegs x {count}": lambda env=env: sealegs_rate(env) for count, env in envs.items()}
    runs["bare mj_step"] = bare_rate(envs[slots])

    # In turns, so that a slow minute of the machine falls on all alike.
    samples = [{name: run() for name, run in runs.items()} for _ in range(REPEATS)]
    rates = {name: statistics.median(sample[name] for sample in samples) for name in runs}
    for name, rate in rates.items():
        print(f"{name:22}{rate:9,.0f} steps/s")
    ours = rates[f"sealegs x {slots}"]
    print(f"On {cores} threads: {ours / rates['bare mj_step']:.0%} of bare mj_step, ", end="")
    print(f"{ours / max(rates[name] for name in plain):.1f}x the fastest plain environment")
    for env in (*plain.values(), *envs.values()):
        env.close()


if __name__ == "__main__":
    main()
